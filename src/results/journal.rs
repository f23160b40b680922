//! `runs.jsonl`: the append-only list of finished runs.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use super::{RunRecord, RunStatus};
use crate::template::secret;

pub(super) fn line(run: &RunRecord) -> Result<String> {
    Ok(serde_json::to_string(run)? + "\n")
}

/// A last line that stops short is a write that was cut off, and is left out.
pub(super) fn parse(bytes: &[u8]) -> Result<Vec<RunRecord>> {
    let mut runs: Vec<RunRecord> = Vec::new();
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    for (index, line) in bytes.split_inclusive(|byte| *byte == b'\n').enumerate() {
        match serde_json::from_slice(line) {
            Ok(run) => runs.push(run),
            Err(_) if !line.ends_with(b"\n") || line.trim_ascii().is_empty() => {}
            Err(error) => bail!("run on line {}: {error}", index + 1),
        }
    }
    let superseded: HashSet<String> = runs.iter().flat_map(|run| run.supersedes.clone()).collect();
    for run in runs.iter_mut().filter(|run| superseded.contains(&run.id)) {
        (run.status, run.reason) = (
            RunStatus::Interrupted,
            Some("its round was not finished, and was made again".into()),
        );
    }
    Ok(runs)
}

pub struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    /// Mends a last line that was cut off.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let (mut file, mut bytes) = (
            File::options().read(true).append(true).open(path)?,
            Vec::new(),
        );
        if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(anyhow!("another apply is writing to it"));
        }
        file.read_to_end(&mut bytes)?;
        let whole = bytes
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |end| end + 1);
        match parse(&bytes[whole..])?.is_empty() {
            true => file.set_len(whole as u64)?,
            false => file.write_all(b"\n")?,
        }
        Ok(Self {
            file,
            path: path.into(),
        })
    }

    pub fn append(&mut self, run: &RunRecord) -> Result<()> {
        let written = self
            .file
            .write_all(secret::redact(&line(run)?).as_bytes())
            .and_then(|()| self.file.sync_data());
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded(500))]
        #[test]
        fn a_cut_loses_one_run_at_most_and_no_damage_panics(cut in 0..600_usize, at in 0..600_usize, byte: u8) {
            let one = line(&RunRecord::new("1".into(), "é", Default::default(), 1, RunStatus::Ok)).unwrap();
            let mut bytes = one.repeat(3).into_bytes();
            proptest::prop_assert_eq!(parse(&bytes[..cut]).unwrap().len(), (cut + 1) / one.len());
            bytes[at] = byte;
            let _ = parse(&bytes);
        }
    }
}
