//! Finds metrics by name without searching through all of them.

use std::collections::HashMap;

use super::metric::Metric;

/// A list of metrics, with a table of the names that match each.
#[derive(Default)]
pub struct MetricIndex {
    metrics: Vec<Metric>,
    positions_by_name: HashMap<String, Vec<usize>>,
    /// The first metric with each full name, without the keyed ones.
    concrete_by_name: HashMap<String, usize>,
}

impl MetricIndex {
    pub fn of(metrics: &[Metric]) -> Self {
        let mut index = Self::default();
        for metric in metrics {
            index.push(metric.clone());
        }
        index
    }

    pub fn push(&mut self, metric: Metric) {
        let position = self.metrics.len();
        let mut names = vec![metric.name.clone(), metric.name_without_phase().into()];
        if let Some(family) = &metric.family {
            names.push(family.clone());
            names.push(Metric::full_name(metric.phase.as_deref(), family));
        }
        for name in names {
            let positions = self.positions_by_name.entry(name).or_default();
            if positions.last() != Some(&position) {
                positions.push(position);
            }
        }
        if !metric.keyed {
            self.concrete_by_name
                .entry(metric.name.clone())
                .or_insert(position);
        }
        self.metrics.push(metric);
    }

    pub fn all(&self) -> &[Metric] {
        &self.metrics
    }

    /// The positions in the list of the metrics for which [`Metric::matches_name`] holds.
    pub fn positions(&self, name: &str) -> &[usize] {
        self.positions_by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// The metrics for which [`Metric::matches_name`] holds.
    pub fn matching(&self, name: &str) -> impl Iterator<Item = &Metric> + use<'_> {
        self.positions(name)
            .iter()
            .map(|position| &self.metrics[*position])
    }

    /// The metric with exactly this name, unless it is keyed and so stands for a whole family.
    pub fn concrete(&self, full_name: &str) -> Option<&Metric> {
        Some(&self.metrics[*self.concrete_by_name.get(full_name)?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Unit;

    #[test]
    fn the_index_agrees_with_matching_each_metric() {
        let plain = Metric::new("cpu", Unit::default(), "");
        let family = Metric {
            keyed: true,
            ..Metric::new("score", Unit::default(), "").in_phase(Some("idle"))
        };
        let member = family.keyed_instance("idle.score.a").unwrap();
        let metrics = [plain.clone(), plain.in_phase(Some("idle")), family, member];
        let index = MetricIndex::of(&metrics);
        for name in [
            "cpu",
            "idle.cpu",
            "score",
            "idle.score",
            "score.a",
            "idle.score.a",
            "idle",
        ] {
            let expected = metrics.iter().filter(|metric| metric.matches_name(name));
            assert!(index.matching(name).eq(expected), "{name}");
        }
        assert_eq!(index.concrete("cpu"), Some(&metrics[0]));
        assert_eq!(index.concrete("idle.score"), None);
    }
}
