//! Follows the output of `cargo bench` from line to line, and collects its results and failures.

use anyhow::Result;

use super::binaries::Binaries;
use super::line::{CargoLine, TestOutcome, classify, lines};
use crate::results::import::limited_rows::{ImportLimit, LimitedRows};
use crate::results::import::row::{
    Import, ImportedRow, ImportedValue, RowRemark, RowStatus, UnreadableResult,
};
use crate::results::import::tool::BenchmarkTool;

/// The name under which a failure outside any benchmark is listed.
const WHOLE_COMMAND: &str = "cargo bench";

/// One row for each result, each failure and each ignored test in `text`.
pub fn parse(text: &str) -> Result<Import> {
    let mut reader = CargoReader::default();
    for line in lines(text) {
        reader.line_number += 1;
        reader.read(line)?;
        if !line.trim().is_empty() {
            reader.previous_line = line.trim();
        }
    }
    reader.add_timed_row()?;
    reader.end_binary()?;
    let mut import = reader.rows.into_import(BenchmarkTool::CargoBench);
    reader.binaries.qualify_shared_names(&mut import.rows);
    Ok(import)
}

#[derive(Default)]
struct CargoReader<'a> {
    line_number: usize,
    /// The latest line that was not empty.
    previous_line: &'a str,
    binaries: Binaries<'a>,
    /// Whether a benchmark of the running binary has failed. cargo then reports the same failure again.
    has_failure: bool,
    /// The line on which libtest started its benchmarks, until it has ended them.
    suite_start: Option<usize>,
    /// The name and the line of a benchmark whose numbers have not been printed yet.
    started: Option<(&'a str, usize)>,
    /// criterion's latest result, to which the next lines may add throughputs.
    timed_row: Option<ImportedRow>,
    rows: LimitedRows,
}

impl<'a> CargoReader<'a> {
    fn read(&mut self, line: &'a str) -> Result<(), ImportLimit> {
        let kind = classify(line);
        if !matches!(kind, CargoLine::Throughput(_) | CargoLine::Other) {
            self.add_timed_row()?;
        }
        match kind {
            CargoLine::Running(name, hash) => {
                self.end_binary()?;
                self.binaries.launch(name, hash);
            }
            CargoLine::SuiteStarted => {
                self.end_binary()?;
                self.suite_start = Some(self.line_number);
            }
            CargoLine::SuiteEnded => {
                self.suite_start = None;
                self.give_up_on_started()?;
            }
            CargoLine::Test(name, outcome) => self.read_test(name, outcome)?,
            CargoLine::DelayedResult(values) => match self.started.take() {
                Some((name, _)) => self.add(measured_row(name, values))?,
                None => self.add_unreadable(self.line_number)?,
            },
            CargoLine::Progress(name) => {
                self.finish_started(name)?;
                self.started = Some((name, self.line_number));
            }
            CargoLine::Time(name, time) => {
                let name = if name.is_empty() {
                    self.previous_line
                } else {
                    name
                };
                self.finish_started(name)?;
                self.timed_row = Some(measured_row(name, vec![time]));
            }
            CargoLine::Throughput(value) => self.add_throughput(value)?,
            CargoLine::CargoFailed(marker) => self.add_cargo_failure(marker)?,
            CargoLine::Damaged => {
                self.started = None;
                self.add_unreadable(self.line_number)?;
            }
            CargoLine::Other => {}
        }
        Ok(())
    }

    fn read_test(&mut self, name: &'a str, outcome: TestOutcome) -> Result<(), ImportLimit> {
        self.give_up_on_started()?;
        match outcome {
            TestOutcome::Measured(values) => self.add(measured_row(name, values))?,
            TestOutcome::Failed => self.add_failure(name, "FAILED")?,
            TestOutcome::Ignored(message) => self.add(ImportedRow {
                status: RowStatus::Skipped(RowRemark::Message(message.into())),
                ..ImportedRow::named(name)
            })?,
            TestOutcome::Passed => {}
            TestOutcome::Pending => self.started = Some((name, self.line_number)),
        }
        Ok(())
    }

    /// A second value of the same metric means that the time of its benchmark is lost.
    fn add_throughput(&mut self, value: ImportedValue) -> Result<(), ImportLimit> {
        let is_same_metric = |known: &ImportedValue| known.metric.name == value.metric.name;
        match &mut self.timed_row {
            Some(row) if !row.values.iter().any(is_same_metric) => row.values.push(value),
            _ => self.add_unreadable(self.line_number)?,
        }
        Ok(())
    }

    fn add_timed_row(&mut self) -> Result<(), ImportLimit> {
        match self.timed_row.take() {
            Some(row) => self.add(row),
            None => Ok(()),
        }
    }

    fn add_cargo_failure(&mut self, marker: &'static str) -> Result<(), ImportLimit> {
        if let Some((name, _)) = self.started.take() {
            self.add_failure(name, marker)?;
        } else if !self.has_failure {
            self.add_failure(WHOLE_COMMAND, marker)?;
        }
        self.suite_start = None;
        Ok(())
    }

    fn add_failure(&mut self, name: &str, marker: &'static str) -> Result<(), ImportLimit> {
        self.has_failure = true;
        let line = self.line_number;
        self.add(ImportedRow {
            status: RowStatus::Failed(RowRemark::Line { marker, line }),
            ..ImportedRow::named(name)
        })
    }

    /// Counts whatever the binary started and did not finish as unreadable.
    fn end_binary(&mut self) -> Result<(), ImportLimit> {
        self.has_failure = false;
        if let Some(line) = self.suite_start.take() {
            self.rows
                .add_unreadable(UnreadableResult::Unfinished { line })?;
        }
        self.give_up_on_started()
    }

    /// The line is about the benchmark `name`, so any other one that was started has no result.
    fn finish_started(&mut self, name: &str) -> Result<(), ImportLimit> {
        if self
            .started
            .is_some_and(|(started, _)| started.trim() == name.trim())
        {
            self.started = None;
        }
        self.give_up_on_started()
    }

    fn give_up_on_started(&mut self) -> Result<(), ImportLimit> {
        if let Some((_, line)) = self.started.take() {
            self.add_unreadable(line)?;
        }
        Ok(())
    }

    fn add_unreadable(&mut self, line: usize) -> Result<(), ImportLimit> {
        self.rows.add_unreadable(UnreadableResult::Line { line })
    }

    fn add(&mut self, mut row: ImportedRow) -> Result<(), ImportLimit> {
        self.binaries.note_row(&mut row);
        self.rows.add(row)
    }
}

fn measured_row(name: &str, values: Vec<ImportedValue>) -> ImportedRow {
    ImportedRow {
        values,
        ..ImportedRow::named(name)
    }
}
