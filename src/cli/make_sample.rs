//! `runner make-sample`.

use std::io::Cursor;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::ExitStatus;
use crate::sample_app::write_speech;

#[derive(clap::Args)]
#[command(after_help = "Example: runner make-sample --seed 1 --out sample.wav")]
pub struct Args {
    /// One seed always gives the same bytes
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The WAV file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn run(Args { seed, out }: Args) -> Result<ExitStatus> {
    let mut bytes = Vec::new();
    write_speech(seed, Cursor::new(&mut bytes))?;
    let is_other =
        out.is_file() && std::fs::read(&out).is_ok_and(|old| old != bytes && !old.is_empty());
    ensure!(
        !is_other,
        "{} holds something else, and is not overwritten",
        out.display()
    );
    std::fs::write(&out, bytes).with_context(|| format!("cannot write {}", out.display()))?;
    Ok(ExitStatus::Pass)
}
