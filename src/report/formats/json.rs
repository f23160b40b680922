//! The text of `summary.json`.

use std::io::{self, Write};

use anyhow::Result;

use crate::analysis::JudgedResults;

pub fn summary_json(results: &JudgedResults) -> Result<String> {
    let mut json = Vec::new();
    write_summary_json(results, &mut json)?;
    Ok(String::from_utf8(json)?)
}

/// The summary of a large import has hundreds of megabytes, which need not be in memory at once.
pub fn write_summary_json(results: &JudgedResults, output: &mut dyn Write) -> io::Result<()> {
    match results.suite_summary() {
        Some(suite) => serde_json::to_writer_pretty(&mut *output, &suite)?,
        None => {
            let summary = results
                .members
                .first()
                .map(|scenario| &scenario.judged.summary);
            serde_json::to_writer_pretty(&mut *output, &summary)?;
        }
    }
    output.write_all(b"\n")
}
