//! The version of the format in which results are stored.

use anyhow::{Result, ensure};

/// The version of the results format that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

/// Refuses results that a later version of `runner` wrote in a newer format. This looks at the raw
/// JSON, because a newer format may not deserialize, and that error would not name the cause.
pub(super) fn ensure_supported(provenance: &serde_json::Value) -> Result<()> {
    let format = provenance["format"].as_u64().unwrap_or_default();
    ensure!(
        format <= FORMAT.into(),
        "these results are in format {format}, and this runner reads up to {FORMAT}; update it"
    );
    Ok(())
}
