//! Sorts the values of observations into series, and summarises each one as a whole and by prompt
//! length.

use std::collections::BTreeSet;
use std::fmt::Display;

use indexmap::IndexMap;

use super::series;
use super::window::WindowReadings;
use crate::results::{Metric, Reading};
use crate::step::Observation;

/// One value of a series.
struct SeriesEntry {
    reading: Reading,
    /// `None` if the entry belongs to every length.
    prompt_length: Option<u32>,
}

/// The values of one window's observations, by the name of their series.
#[derive(Default)]
pub struct ObservedSeries(IndexMap<String, Vec<SeriesEntry>>);

impl ObservedSeries {
    /// Makes sure that the series `name` is summarised, even if it gets no values.
    pub fn expect(&mut self, name: &str) {
        self.0.entry(name.into()).or_default();
    }

    pub fn add(&mut self, observation: Observation) {
        // A request that fails ends its step, so the prompts of the other lengths may be missing
        // too.
        let prompt_length = if observation.is_ok() {
            observation.prompt_length
        } else {
            None
        };
        for (name, reading) in observation.readings {
            self.0.entry(name).or_default().push(SeriesEntry {
                reading,
                prompt_length,
            });
        }
    }

    /// Adds the statistics of each series to `window`.
    pub fn summarise(self, window: &mut WindowReadings, reason_if_empty: impl Display) {
        for (name, entries) in self.0 {
            let all: Vec<&Reading> = entries.iter().map(|entry| &entry.reading).collect();
            window.add_series_entries(&name, &all, &reason_if_empty);
            // A series that has no value at all gives its reason once, and not for each length.
            if all.iter().any(|reading| reading.value().is_some()) {
                add_statistics_by_length(&name, &entries, window);
            }
        }
    }
}

fn add_statistics_by_length(name: &str, entries: &[SeriesEntry], window: &mut WindowReadings) {
    let lengths: BTreeSet<u32> = entries
        .iter()
        .filter_map(|entry| entry.prompt_length)
        .collect();
    for length in lengths {
        let of_length: Vec<&Reading> = entries
            .iter()
            .filter(|entry| entry.prompt_length.is_none_or(|other| other == length))
            .map(|entry| &entry.reading)
            .collect();
        let statistics = series::readings(name, &of_length, series::SeriesAbsence::NoValue);
        for (statistic, reading) in statistics {
            window.add_reading(Metric::name_for_prompt_length(&statistic, length), reading);
        }
    }
}
