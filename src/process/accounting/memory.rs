//! Levels over a window: time-weighted means, and the peak of the summed RSS.

use super::label::{Label, LabelId, Labels, slot};
use crate::platform::Moment;

/// Some processes in one snapshot.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryLevel {
    pub processes: u64,
    pub rss: u64,
    pub footprint: u64,
    /// The sum of the lesser of each one's RSS now and in the snapshot before.
    pub(super) floor: u64,
    /// The most by which one of them rose above its part of the floor in between.
    pub(super) spike: u64,
    pub rss_unreadable: bool,
    pub footprint_unreadable: bool,
}

impl MemoryLevel {
    pub(super) fn add(&mut self, other: &Self) {
        self.processes += other.processes;
        self.rss += other.rss;
        self.footprint += other.footprint;
        self.floor += other.floor;
        // Two spikes in one interval need not have met, so they are not added up.
        self.spike = self.spike.max(other.spike);
        self.rss_unreadable |= other.rss_unreadable;
        self.footprint_unreadable |= other.footprint_unreadable;
    }
}

/// One quantity by label, integrated over time by the trapezoid rule.
#[derive(Default)]
pub struct Series {
    last: Option<(Moment, Vec<u64>)>,
    areas: Vec<f64>,
    seconds: f64,
    unreadable: Vec<bool>,
}

impl Series {
    fn push(&mut self, at: Moment, levels: &[MemoryLevel], pick: fn(&MemoryLevel) -> (u64, bool)) {
        let (values, unreadable): (Vec<u64>, Vec<bool>) = levels.iter().map(pick).unzip();
        for (label, _) in unreadable
            .iter()
            .enumerate()
            .filter(|(_, unreadable)| **unreadable)
        {
            *slot(&mut self.unreadable, label) = true;
        }
        if let Some((then, before)) = &self.last {
            let seconds = (at - *then).as_secs_f64();
            for (label, value) in before.iter().enumerate().chain(values.iter().enumerate()) {
                *slot(&mut self.areas, label) += *value as f64 * seconds / 2.0;
            }
            self.seconds += seconds;
        }
        self.last = Some((at, values));
    }

    /// The mean of the sum over `labels`, and whether some process could not be read.
    pub fn mean(&self, labels: &[LabelId]) -> Option<(f64, bool)> {
        let (_, last) = self.last.as_ref()?;
        let mean = |label: &LabelId| match self.seconds {
            0.0 => last.get(*label).map_or(0.0, |value| *value as f64),
            seconds => self.areas.get(*label).map_or(0.0, |area| area / seconds),
        };
        let unreadable = labels
            .iter()
            .any(|label| self.unreadable.get(*label) == Some(&true));
        // Rounding keeps the sum of many products from turning a constant 17 into 16.999999999999996.
        let sum = (labels.iter().map(mean).sum::<f64>() * 1e6).round() / 1e6 + 0.0;
        Some((sum, unreadable))
    }
}

#[derive(Default)]
pub struct Memory {
    pub processes: Series,
    pub rss: Series,
    pub footprint: Series,
    /// The peak of the whole tree, then that of each group.
    pub peaks: Vec<u64>,
    last: (Moment, Vec<MemoryLevel>, bool),
}

impl Memory {
    /// Returns the sum over the tree.
    pub fn record(
        &mut self,
        at: Moment,
        levels: Vec<MemoryLevel>,
        has_footprint: bool,
        labels: &Labels,
    ) -> MemoryLevel {
        let sum = |chosen: &dyn Fn(&Label) -> bool| {
            let mut sum = MemoryLevel::default();
            levels
                .iter()
                .zip(&labels.all)
                .filter(|(_, label)| chosen(label))
                .for_each(|(level, _)| sum.add(level));
            sum
        };
        let tree = sum(&|_| true);
        let groups = labels
            .group_bits()
            .map(|bit| sum(&|label| label.member & bit != 0));
        for (index, level) in std::iter::once(tree).chain(groups).enumerate() {
            let peak: &mut u64 = slot(&mut self.peaks, index);
            *peak = level.rss.max(level.floor + level.spike).max(*peak);
        }
        // Before the launch and after the exit there is no app to take a level of.
        if tree.processes > 0 {
            self.processes
                .push(at, &levels, |level| (level.processes, false));
            self.rss
                .push(at, &levels, |level| (level.rss, level.rss_unreadable));
            if has_footprint {
                self.footprint.push(at, &levels, |level| {
                    (level.footprint, level.footprint_unreadable)
                });
            }
        }
        self.last = (at, levels, has_footprint);
        tree
    }

    /// Starts again from the last snapshot, without the spikes that led up to it.
    pub fn reset(&mut self, labels: &Labels) {
        let (at, mut levels, has_footprint) = std::mem::take(self).last;
        levels.iter_mut().for_each(|level| level.spike = 0);
        self.record(at, levels, has_footprint, labels);
    }
}
