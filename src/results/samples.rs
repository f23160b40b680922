//! Reading a run's `samples.jsonl` back, for timelines.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;

#[derive(Deserialize)]
struct Line {
    t: f64,
    values: IndexMap<String, Option<f64>>,
}

/// The times and values of each quantity. A run whose samples are gone has none.
pub fn read_samples(run_dir: &Path) -> IndexMap<String, Vec<[f64; 2]>> {
    let mut all: IndexMap<_, Vec<_>> = IndexMap::new();
    let lines = File::open(run_dir.join("samples.jsonl"))
        .into_iter()
        .flat_map(|file| BufReader::new(file).lines());
    for Line { t, values } in lines
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_str(&line).ok())
    {
        values.into_iter().for_each(|(name, value)| {
            all.entry(name)
                .or_default()
                .extend(value.map(|value| [t, value]))
        });
    }
    all
}
