//! The text of `summary.json`.

use anyhow::Result;

use crate::analysis::JudgedResults;

pub fn summary_json(results: &JudgedResults) -> Result<String> {
    let json = match results.suite_summary() {
        Some(suite) => serde_json::to_string_pretty(&suite)?,
        None => {
            let scenario = results.members.first();
            serde_json::to_string_pretty(&scenario.map(|scenario| &scenario.judged.summary))?
        }
    };
    Ok(json + "\n")
}
