//! Says what one line of the output of `cargo bench` is.

use jiff::Timestamp;

use super::measurement::{criterion_throughput, criterion_time, libtest_values};
use crate::results::import::row::ImportedValue;

/// criterion pads a name to this width before `time:`, and gives a longer name a line of its own.
const CRITERION_NAME_WIDTH: usize = 24;

const MAX_FILE_NAME_BYTES: usize = 255;

pub enum CargoLine<'a> {
    /// cargo starts the binary with this name and this hash.
    Running(&'a str, &'a str),
    /// libtest's `running 3 tests`.
    SuiteStarted,
    /// libtest's `test result: …`.
    SuiteEnded,
    /// `test NAME ... `, and what follows it on the line.
    Test(&'a str, TestOutcome<'a>),
    /// The numbers of a `Test` that printed something before them.
    DelayedResult(Vec<ImportedValue>),
    /// criterion is at work on the benchmark of this name.
    Progress(&'a str),
    /// criterion's `time:`. The name is empty if it is on the line before.
    Time(&'a str, ImportedValue),
    /// criterion's `thrpt:`, which belongs to the time on the line before.
    Throughput(ImportedValue),
    /// cargo could not build or run a binary. The text is how it says so.
    CargoFailed(&'static str),
    /// A result that cannot be read.
    Damaged,
    Other,
}

pub enum TestOutcome<'a> {
    Measured(Vec<ImportedValue>),
    Failed,
    /// The text is `ignored`, with the reason if there is one.
    Ignored(&'a str),
    /// A unit test has passed.
    Passed,
    /// Nothing follows the name yet, or only the benchmark's own output.
    Pending,
}

/// The lines of `text`. On a terminal, criterion overwrites a line after a carriage return.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(without_timestamp);
    lines.flat_map(|line| line.split('\r'))
}

/// The logs of GitHub Actions and Azure Pipelines start each line like `2026-01-31T12:00:00.1234567Z `.
fn without_timestamp(line: &str) -> &str {
    match line.split_once(' ') {
        Some((word, rest)) if word.ends_with('Z') && word.parse::<Timestamp>().is_ok() => rest,
        _ => line,
    }
}

/// Whether `text` is the output of `cargo bench`. A failure alone says so only if there is no JSON,
/// since a file of JSON lines may have cargo's messages in it.
pub fn has_benchmark(text: &str) -> bool {
    let has_json = text.contains("\":") || text.contains("\" :");
    lines(text).any(|line| match classify(line) {
        CargoLine::Test(_, TestOutcome::Measured(_))
        | CargoLine::DelayedResult(_)
        | CargoLine::Time(..) => true,
        CargoLine::Damaged
        | CargoLine::CargoFailed(_)
        | CargoLine::Progress(_)
        | CargoLine::Test(_, TestOutcome::Failed) => !has_json,
        _ => false,
    })
}

pub fn classify(line: &str) -> CargoLine<'_> {
    let trimmed = line.trim();
    if let Some(kind) = classify_cargo(trimmed).or_else(|| classify_libtest(trimmed)) {
        return kind;
    }
    if let Some(kind) = classify_criterion(line) {
        return kind;
    }
    if line.contains("/iter (+/-") {
        return CargoLine::Damaged;
    }
    CargoLine::Other
}

fn classify_cargo(line: &str) -> Option<CargoLine<'_>> {
    for marker in ["error: bench failed", "error: could not compile"] {
        if line.starts_with(marker) {
            return Some(CargoLine::CargoFailed(marker));
        }
    }
    // For example, `Running benches/codec.rs (target/release/deps/codec-7722d8c2d80f6fae)`.
    let path = line.strip_prefix("Running ")?.strip_suffix(')')?;
    let (folder, file) = path.rsplit_once(['/', '\\'])?;
    let (binary, hash) = file.rsplit_once('-')?;
    let is_binary = folder.ends_with("deps") && binary.len() <= MAX_FILE_NAME_BYTES;
    is_binary.then_some(CargoLine::Running(binary, hash))
}

fn classify_libtest(line: &str) -> Option<CargoLine<'_>> {
    if line.starts_with("test result: ") {
        return Some(CargoLine::SuiteEnded);
    }
    if let Some(rest) = line.strip_prefix("running ")
        && let Some((count, "test" | "tests")) = rest.split_once(' ')
        && count.parse::<u32>().is_ok()
    {
        return Some(CargoLine::SuiteStarted);
    }
    // With `--quiet`, an `i` or a `.` for each earlier test comes before the name.
    if let Some(test) = line.trim_start_matches(['i', '.']).strip_prefix("test ")
        && let Some((name, rest)) = test.rsplit_once(" ... ").or(split_bare_name(test))
    {
        return Some(classify_test(name.trim_end(), rest));
    }
    let values = libtest_values(line.strip_prefix("bench:")?)?;
    Some(CargoLine::DelayedResult(values))
}

fn split_bare_name(test: &str) -> Option<(&str, &str)> {
    Some((test.strip_suffix(" ...")?, ""))
}

fn classify_test<'a>(name: &'a str, rest: &'a str) -> CargoLine<'a> {
    let outcome = if let Some((_, numbers)) = rest.rsplit_once("bench:") {
        match libtest_values(numbers) {
            Some(values) => TestOutcome::Measured(values),
            None => return CargoLine::Damaged,
        }
    } else if rest.starts_with("FAILED") {
        TestOutcome::Failed
    } else if rest == "ignored" || rest.starts_with("ignored, ") {
        TestOutcome::Ignored(rest)
    } else if rest == "ok" {
        TestOutcome::Passed
    } else {
        TestOutcome::Pending
    };
    CargoLine::Test(name, outcome)
}

fn classify_criterion(line: &str) -> Option<CargoLine<'_>> {
    if let Some((name, estimate)) = line.rsplit_once("time:   ")
        && is_estimate(estimate)
    {
        // A longer text has something before the name, such as the prefix of a log.
        let is_name = name.chars().count() <= CRITERION_NAME_WIDTH;
        return Some(match criterion_time(estimate) {
            Some(time) if is_name => CargoLine::Time(name.trim(), time),
            _ => CargoLine::Damaged,
        });
    }
    if let Some(estimate) = line.trim_start().strip_prefix("thrpt:  ")
        && is_estimate(estimate)
    {
        let throughput = criterion_throughput(estimate);
        return Some(throughput.map_or(CargoLine::Damaged, CargoLine::Throughput));
    }
    let (name, stage) = line.strip_prefix("Benchmarking ")?.rsplit_once(": ")?;
    let stages = ["Warming up for ", "Collecting ", "Analyzing"];
    let is_progress = stages.iter().any(|start| stage.starts_with(start));
    is_progress.then_some(CargoLine::Progress(name))
}

/// criterion prints the change since its previous run in the same layout, but in percent.
fn is_estimate(text: &str) -> bool {
    text.starts_with('[') && !text.contains('%')
}
