//! `runs.jsonl`: the append-only list of finished runs, one JSON line each.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::run::{RunRecord, RunStatus};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// Waiting for the disk takes longer than a small program's run. So a power cut may lose the runs that
/// ended within this time of the last one that was synced.
const SYNC_INTERVAL: Duration = Duration::from_millis(250);

/// The journal, open for appending and locked against other processes.
pub struct Journal {
    file: File,
    path: PathBuf,
    last_synced: Instant,
}

impl Journal {
    /// Opens the journal, and repairs its last line if a crash left that without a newline. A line
    /// that cannot be read is moved to `runs.jsonl.torn`, in case it is more than a cut-off write.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let mut file = File::options().read(true).append(true).open(path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("another apply is writing to it");
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // A journal that is damaged elsewhere is left as it is.
        parse(&bytes)?;

        let last_newline = bytes.iter().rposition(|byte| *byte == b'\n');
        let complete_length = last_newline.map_or(0, |index| index + 1);
        let last_line = &bytes[complete_length..];
        if !parse(last_line)?.is_empty() {
            file.write_all(b"\n")?;
        } else if !last_line.is_empty() {
            let torn_path = path.with_added_extension("torn");
            let mut torn = File::options().create(true).append(true).open(torn_path)?;
            torn.write_all(&[last_line, b"\n"].concat())?;
            torn.sync_data()?;
            file.set_len(complete_length as u64)?;
        }
        Ok(Self {
            file,
            path: path.into(),
            last_synced: Instant::now(),
        })
    }

    /// Appends a run. When this returns, it survives a kill of this process.
    pub fn append(&mut self, run: &RunRecord) -> Result<()> {
        let line = format_line(run)?;
        self.write_and_sync(&line)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn write_and_sync(&mut self, text: &str) -> io::Result<()> {
        self.file.write_all(text.as_bytes())?;
        if self.last_synced.elapsed() >= SYNC_INTERVAL {
            self.file.sync_data()?;
            self.last_synced = Instant::now();
        }
        Ok(())
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        let _ = self.file.sync_data();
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
    let mut runs = without_repeats(runs)?;
    mark_superseded_runs(&mut runs);
    Ok(runs)
}

/// Leaves out the copies of a run that a bad merge or a second copy has added, since they are no
/// further evidence. Two different runs with one id come from different results, which is an error.
pub(super) fn without_repeats(runs: Vec<RunRecord>) -> Result<Vec<RunRecord>> {
    let mut runs_by_id = IndexMap::new();
    for run in runs {
        match runs_by_id.get(&run.id) {
            Some(earlier) => ensure!(*earlier == run, "two different runs have the id {}", run.id),
            None => {
                runs_by_id.insert(run.id.clone(), run);
            }
        }
    }
    Ok(runs_by_id.into_values().collect())
}

/// Whether the journal `new` has every run of the journal `old`. A run's status may have changed, but
/// its start tells it from a later run with the same id.
pub(super) fn has_all_runs_of(new: &[u8], old: &[u8]) -> bool {
    let (Ok(new), Ok(old)) = (parse(new), parse(old)) else {
        return false;
    };
    includes_runs(&new, &old)
}

pub(super) fn includes_runs(runs: &[RunRecord], others: &[RunRecord]) -> bool {
    let keys: HashSet<_> = runs.iter().map(|run| (&run.id, run.started)).collect();
    others
        .iter()
        .all(|run| keys.contains(&(&run.id, run.started)))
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
            let lines = ["1", "2", "3"].map(|id| format_line(&RunRecord::new(id.into(), "é", Default::default(), 1, RunStatus::Ok)).unwrap());
            let mut bytes = lines.concat().into_bytes();
            proptest::prop_assert_eq!(parse(&bytes[..cut]).unwrap().len(), (cut + 1) / lines[0].len());
            bytes[at] = byte;
            let _ = parse(&bytes);
        }
    }
}
