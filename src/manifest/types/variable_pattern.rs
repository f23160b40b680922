//! A pattern for the names of environment variables.

use schemars::JsonSchema;
use serde::Deserialize;

// A name in which `*` stands for any text. A doc comment here would become part of the schema.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct VariablePattern(#[schemars(regex(pattern = r"^[A-Za-z0-9_.*-]+$"))] String);

impl VariablePattern {
    pub fn new(pattern: &str) -> Self {
        Self(pattern.into())
    }

    pub fn matches(&self, name: &str) -> bool {
        let Some((start, rest)) = self.0.split_once('*') else {
            return name == self.0;
        };
        let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
        let Some(mut unmatched) = name
            .strip_prefix(start)
            .and_then(|name| name.strip_suffix(end))
        else {
            return false;
        };
        for part in middle.split('*') {
            match unmatched.split_once(part) {
                Some((_, after)) => unmatched = after,
                None => return false,
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text_and_the_rest_must_match_whole() {
        let matches = |pattern| VariablePattern::new(pattern).matches("OMP_NUM_THREADS");
        for pattern in [
            "OMP_NUM_THREADS",
            "*",
            "OMP_*",
            "*_THREADS",
            "O*NUM*S",
            "OMP_NUM_THREADS*",
        ] {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in ["OMP", "omp_*", "*_NUM", "OMP_NUM*NUM_THREADS", "*NUM*NUM*"] {
            assert!(!matches(pattern), "{pattern}");
        }
    }
}
