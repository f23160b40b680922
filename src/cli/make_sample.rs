//! `runner make-sample`: writes a WAV file of synthetic speech, as input for scenarios.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::exit_status::ExitStatus;
use crate::sample_app::write_speech;

#[derive(clap::Args)]
#[command(after_help = "Example: runner make-sample --seed 1 --out sample.wav")]
pub struct MakeSampleArgs {
    /// The random seed. The same seed always produces an identical file
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The WAV file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn run(MakeSampleArgs { seed, out }: MakeSampleArgs) -> Result<ExitStatus> {
    let mut wav = Vec::new();
    write_speech(seed, Cursor::new(&mut wav))?;
    ensure!(
        !has_other_contents(&out, &wav),
        "{} already exists with different contents, so it was not overwritten",
        out.display()
    );
    fs::write(&out, wav).with_context(|| format!("cannot write {}", out.display()))?;
    Ok(ExitStatus::Pass)
}

/// Whether writing `contents` to `path` would destroy something. That is not so for an empty file,
/// or for a device such as `/dev/stdout`.
fn has_other_contents(path: &Path, contents: &[u8]) -> bool {
    path.is_file()
        && fs::read(path).is_ok_and(|existing| !existing.is_empty() && existing != contents)
}
