//! Numbers the benchmarks that have the same name in one report, so that their results are not
//! pooled.

use std::collections::HashMap;

#[derive(Default)]
pub struct DistinctNames {
    uses: HashMap<String, usize>,
}

impl DistinctNames {
    /// `name` the first time, and then `name #2`, `name #3` and so on.
    pub fn next(&mut self, name: &str) -> String {
        let mut distinct = name.to_owned();
        while self.uses.contains_key(&distinct) {
            let uses = self.uses.entry(name.into()).or_default();
            *uses += 1;
            distinct = format!("{name} #{uses}");
        }
        self.uses.insert(distinct.clone(), 1);
        distinct
    }
}

#[cfg(test)]
mod tests {
    use super::DistinctNames;

    #[test]
    fn a_number_is_not_one_that_a_benchmark_has_in_its_own_name() {
        let mut names = DistinctNames::default();
        let distinct = ["a", "a #2", "a", "a #3"].map(|name| names.next(name));
        assert_eq!(distinct, ["a", "a #2", "a #3", "a #3 #2"]);
    }
}
