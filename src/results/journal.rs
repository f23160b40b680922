//! `runs.jsonl`: the append-only list of finished runs, one JSON line each.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::run::{RunRecord, RunStatus};
use crate::template::secret;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The journal, open for appending and locked against other processes.
pub struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    /// Opens the journal, and repairs its last line if a crash left that without a newline.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let mut file = File::options().read(true).append(true).open(path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("another apply is writing to it");
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;

        let last_newline = bytes.iter().rposition(|byte| *byte == b'\n');
        let complete_length = last_newline.map_or(0, |index| index + 1);
        let only_newline_is_missing = !parse(&bytes[complete_length..])?.is_empty();
        if only_newline_is_missing {
            file.write_all(b"\n")?;
        } else {
            file.set_len(complete_length as u64)?;
        }
        Ok(Self {
            file,
            path: path.into(),
        })
    }

    /// Appends a run, with secrets redacted. It is on disk when this returns.
    pub fn append(&mut self, run: &RunRecord) -> Result<()> {
        let line = format_line(run)?;
        self.write_and_sync(&secret::redact(&line))
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn write_and_sync(&mut self, text: &str) -> io::Result<()> {
        self.file.write_all(text.as_bytes())?;
        self.file.sync_data()
    }
}

pub(super) fn format_line(run: &RunRecord) -> Result<String> {
    Ok(serde_json::to_string(run)? + "\n")
}

/// Parses a whole journal. An incomplete last line is a write that a crash cut off, so it is left
/// out. Any other line that does not parse is an error.
pub(super) fn parse(bytes: &[u8]) -> Result<Vec<RunRecord>> {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let mut runs = Vec::new();
    for (index, line) in bytes.split_inclusive(|byte| *byte == b'\n').enumerate() {
        match serde_json::from_slice(line) {
            Ok(run) => runs.push(run),
            Err(_) if !line.ends_with(b"\n") || line.trim_ascii().is_empty() => {}
            Err(error) => bail!("run on line {}: {error}", index + 1),
        }
    }
    mark_superseded_runs(&mut runs);
    Ok(runs)
}

/// The journal is never rewritten, so a run that `--resume` repeated still has its old status on
/// disk. The later run names it in `supersedes`, and from then on it does not count.
fn mark_superseded_runs(runs: &mut [RunRecord]) {
    let superseded: HashSet<String> = runs.iter().flat_map(|run| run.supersedes.clone()).collect();
    for run in runs {
        if superseded.contains(&run.id) {
            run.status = RunStatus::Interrupted;
            run.reason = Some("its round was not finished, and was run again".into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn truncation_loses_at_most_one_run_and_corruption_never_panics(cut in 0..600_usize, at in 0..600_usize, byte: u8) {
            let line = format_line(&RunRecord::new("1".into(), "é", Default::default(), 1, RunStatus::Ok)).unwrap();
            let mut bytes = line.repeat(3).into_bytes();
            proptest::prop_assert_eq!(parse(&bytes[..cut]).unwrap().len(), (cut + 1) / line.len());
            bytes[at] = byte;
            let _ = parse(&bytes);
        }
    }
}
