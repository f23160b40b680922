//! Keeps track of the binary that each result comes from, so that two benchmarks with the same name
//! are not taken for two launches of one.
//!
//! cargo names the binaries on stderr. In a file of stdout alone, every name is one benchmark.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use crate::results::import::distinct_names::DistinctNames;
use crate::results::import::row::{CASE_LABEL, ImportedRow};

#[derive(Default)]
pub struct Binaries<'a> {
    /// The title of each binary, by its name and hash. Two packages may each have a binary `codec`.
    /// The second is then `codec #2`, because its hash need not be the same on the other side.
    titles: IndexMap<(&'a str, &'a str), String>,
    distinct_titles: DistinctNames,
    /// The index in `titles` of the binary that is running.
    running: Option<usize>,
    /// The names of the benchmarks since that binary was launched.
    names_in_launch: DistinctNames,
    binary_of_each_row: Vec<Option<usize>>,
}

impl<'a> Binaries<'a> {
    pub fn launch(&mut self, name: &'a str, hash: &'a str) {
        let entry = self.titles.entry((name, hash));
        self.running = Some(entry.index());
        entry.or_insert_with(|| self.distinct_titles.next(name));
        self.names_in_launch = DistinctNames::default();
    }

    /// Records the binary of the next row, and numbers its name if this launch has had it before.
    pub fn note_row(&mut self, row: &mut ImportedRow) {
        self.binary_of_each_row.push(self.running);
        if self.running.is_some()
            && let Some(name) = row.labels.get_mut(CASE_LABEL)
        {
            *name = self.names_in_launch.next(name);
        }
    }

    /// Puts the binary before each name that several binaries have. `rows` are those that were noted.
    pub fn qualify_shared_names(&self, rows: &mut [ImportedRow]) {
        let mut binaries_by_name: HashMap<String, HashSet<usize>> = HashMap::new();
        for (row, binary) in rows.iter().zip(&self.binary_of_each_row) {
            if let Some(name) = row.labels.get(CASE_LABEL) {
                let binaries = binaries_by_name.entry(name.clone()).or_default();
                binaries.extend(binary);
            }
        }
        for (row, binary) in rows.iter_mut().zip(&self.binary_of_each_row) {
            if let Some(binary) = *binary
                && let Some(name) = row.labels.get_mut(CASE_LABEL)
                && binaries_by_name[name].len() > 1
            {
                *name = format!("{}: {name}", self.titles[binary]);
            }
        }
    }
}
