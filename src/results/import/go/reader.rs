//! Follows Go's benchmark output from line to line, and collects its results and failures.

use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexMap;

use super::line::{GoLine, GoResult, classify, delayed_result, lines};
use super::units::UnitMetadata;
use crate::results::import::json_lines::is_timestamp;
use crate::results::import::limited_rows::{ImportLimit, LimitedRows, MAX_NAMES};
use crate::results::import::row::{
    CASE_LABEL, Import, ImportedRow, RowRemark, RowStatus, UnreadableResult,
};
use crate::results::import::tool::BenchmarkTool;

/// The label of the configuration key `case`, since that label holds the benchmark's name. No key
/// has a space, so this is not one.
const CASE_KEY_LABEL: &str = "configuration case";

/// The name under which a failure outside any benchmark is listed.
const WHOLE_BINARY: &str = "go test";

/// One row for each result and each failure in `text`.
pub fn parse(text: &str) -> Result<Import> {
    let mut reader = GoReader {
        units: UnitMetadata::parse(text)?,
        ..GoReader::default()
    };
    for line in lines(text) {
        reader.line_number += 1;
        let mut unread = Some(line);
        while let Some(text) = unread {
            unread = reader.read(text)?;
        }
    }
    reader.give_up_on_started()?;
    let mut import = reader.rows.into_import(BenchmarkTool::Go);
    add_processor_suffixes(&mut import.rows);
    Ok(import)
}

#[derive(Default)]
struct GoReader<'a> {
    units: UnitMetadata<'a>,
    line_number: usize,
    configuration: IndexMap<&'a str, &'a str>,
    /// The name and the line of a benchmark whose numbers have not been printed yet.
    started: Option<(&'a str, usize)>,
    binary: BinaryState<'a>,
    rows: LimitedRows,
}

/// What is known about the test binary whose output is being read. A file has the output of one for
/// each package, and for each time that `go test` was run.
#[derive(Default)]
struct BinaryState<'a> {
    has_result: bool,
    /// The name in the latest failure. Go reports the same failure again for each benchmark that
    /// contains the failed one, and for the binary.
    latest_failure: Option<&'a str>,
    /// The keys that first appeared after a result. A benchmark has printed them, so they do not
    /// describe the first results of the next binary.
    late_keys: HashSet<&'a str>,
}

impl<'a> GoReader<'a> {
    /// Returns the end of `line` if it is still to be read, as what follows a benchmark's name is.
    fn read(&mut self, line: &'a str) -> Result<Option<&'a str>, ImportLimit> {
        let kind = classify(line);
        let may_be_output = matches!(
            kind,
            GoLine::Damaged | GoLine::Configuration { .. } | GoLine::Other
        );
        if let Some((name, _)) = self.started
            && may_be_output
        {
            if let Some(result) = delayed_result(line) {
                self.started = None;
                self.add_result(name, &result)?;
            }
            return Ok(None);
        }

        match kind {
            GoLine::Result(name, result) => {
                self.give_up_on_started()?;
                self.add_result(name, &result)?;
            }
            GoLine::Started { name, rest } => {
                self.give_up_on_started()?;
                self.started = Some((name, self.line_number));
                return Ok(Some(rest));
            }
            GoLine::Damaged => self.add_unreadable(self.line_number)?,
            GoLine::BenchmarkFailed(name) => self.add_benchmark_failure(name)?,
            GoLine::BinaryFailed(marker) => self.add_binary_failure(marker)?,
            GoLine::BinaryPassed => {
                self.give_up_on_started()?;
                self.start_next_binary();
            }
            GoLine::Configuration { key, value } => self.configure(key, value)?,
            GoLine::Other => {}
        }
        Ok(None)
    }

    fn configure(&mut self, key: &'a str, value: &'a str) -> Result<(), ImportLimit> {
        // Each binary starts its output with this key.
        if key == "goos" {
            self.start_next_binary();
        }
        // An empty value removes a key. A timestamp differs between runs of the same case.
        if value.is_empty() || is_timestamp(value) {
            self.configuration.shift_remove(key);
        } else if self.configuration.insert(key, value).is_none() && self.binary.has_result {
            self.binary.late_keys.insert(key);
        }
        if self.configuration.len().max(self.binary.late_keys.len()) > MAX_NAMES {
            return Err(ImportLimit::Names);
        }
        Ok(())
    }

    fn start_next_binary(&mut self) {
        let finished = std::mem::take(&mut self.binary);
        // A key after the last result, or after a failure, may be meant for the next binary.
        let last_row = self.rows.last();
        for key in finished.late_keys {
            if last_row.is_some_and(|row| row.labels.contains_key(label_name(key))) {
                self.configuration.shift_remove(key);
            }
        }
    }

    fn add_result(&mut self, name: &'a str, result: &GoResult) -> Result<(), ImportLimit> {
        self.binary.has_result = true;
        // Go prints `0 NaN ns/op` for a benchmark that panicked.
        let is_missing_time = |&(value, unit): &(f64, &str)| unit == "ns/op" && !value.is_finite();
        if result.values.iter().any(is_missing_time) || result.iterations == 0 {
            return self.add_failure(name, "a result without a time");
        }
        let mut units = HashSet::new();
        if !result.values.iter().all(|(_, unit)| units.insert(unit)) {
            return self.add_unreadable(self.line_number);
        }
        let mut row = self.labelled_row(name);
        for &(value, unit) in &result.values {
            row.values.push(self.units.convert(value, unit));
        }
        self.rows.add(row)
    }

    fn add_benchmark_failure(&mut self, name: &'a str) -> Result<(), ImportLimit> {
        if self.started.is_some_and(|(started, _)| started == name) {
            self.started = None;
        }
        self.give_up_on_started()?;
        let latest = self.binary.latest_failure.unwrap_or_default();
        let rest_of_latest = latest.strip_prefix(name);
        if !rest_of_latest.is_some_and(|rest| rest.starts_with('/')) {
            self.add_failure(name, "FAIL")?;
        }
        Ok(())
    }

    fn add_binary_failure(&mut self, marker: &'static str) -> Result<(), ImportLimit> {
        if let Some((name, _)) = self.started.take() {
            self.add_failure(name, marker)?;
        } else if self.binary.latest_failure.is_none() {
            self.add_failure(WHOLE_BINARY, marker)?;
        }
        Ok(())
    }

    fn add_failure(&mut self, name: &'a str, marker: &'static str) -> Result<(), ImportLimit> {
        self.binary.latest_failure = Some(name);
        let line = self.line_number;
        self.rows.add(ImportedRow {
            status: RowStatus::Failed(RowRemark::Line { marker, line }),
            ..self.labelled_row(name)
        })
    }

    /// Counts a benchmark whose numbers never came as an unreadable result.
    fn give_up_on_started(&mut self) -> Result<(), ImportLimit> {
        if let Some((_, line)) = self.started.take() {
            self.add_unreadable(line)?;
        }
        Ok(())
    }

    fn add_unreadable(&mut self, line: usize) -> Result<(), ImportLimit> {
        self.rows.add_unreadable(UnreadableResult::Line { line })
    }

    fn labelled_row(&self, name: &str) -> ImportedRow {
        let mut row = ImportedRow::named(name);
        for (&key, &value) in &self.configuration {
            row.labels.insert(label_name(key).into(), value.into());
        }
        row
    }
}

fn label_name(key: &str) -> &str {
    if key == CASE_LABEL {
        CASE_KEY_LABEL
    } else {
        key
    }
}

/// Go adds `-GOMAXPROCS` to the name in a result, but not in the failure of a benchmark's first
/// iteration. This adds it to such a failure, if all the results have the same one.
fn add_processor_suffixes(rows: &mut [ImportedRow]) {
    let mut suffixes = HashSet::new();
    for row in rows.iter().filter(|row| row.is_measured()) {
        let name = row.labels.get(CASE_LABEL);
        let count = name.and_then(|name| name.rsplit_once('-')?.1.parse::<u32>().ok());
        suffixes.insert(count.map(|count| format!("-{count}")));
    }
    let suffixes = Vec::from_iter(suffixes);
    let [Some(suffix)] = suffixes.as_slice() else {
        return;
    };
    for row in rows.iter_mut().filter(|row| row.has_failed()) {
        if let Some(name) = row.labels.get_mut(CASE_LABEL)
            && name != WHOLE_BINARY
            && !name.ends_with(suffix)
        {
            name.push_str(suffix);
        }
    }
}
