//! Refuses a file that is not known to be a manifest, without showing any of its text.
//!
//! Errors quote a manifest's lines, and `diff` prints its values. A stranger's manifest can name
//! any path in `extends` or in a suite, and a stranger's link can point anywhere, as to the
//! `credentials.toml` of another program. So such a file is used only if it declares `format`,
//! inherits that key, or has only the keys of a manifest.

use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::diagnostic::InvalidManifest;
use super::node::Node;
use super::parse::TomlError;
use super::source::SourceText;
use super::unknown_key::find_unknown_key;

/// Why a file may not be a manifest.
#[derive(Debug, thiserror::Error)]
enum ForeignFile {
    #[error("this file cannot be read as TOML: {0}")]
    Unparsable(String),
    #[error("this key is not a key of a manifest, or needs a table or an array there")]
    UnknownKey,
    #[error("this key is not a key of a manifest; did you mean `{0}`?")]
    MisspelledKey(String),
}

const NOT_SHOWN_NOTE: &str =
    "its text is not shown, because it may not be a manifest; if it is one, add `format = 1` to it";

/// Whether `text` has `format = 1`. It may have syntax errors elsewhere. Other programs' files have
/// a `format` too, so any other number proves nothing.
pub(super) fn declares_format(text: &str) -> bool {
    let (table, _errors) = DeTable::parse_recoverable(text);
    let format = table.get_ref().get("format");
    matches!(format.map(|format| format.get_ref()), Some(DeValue::Integer(number)) if number.as_str() == "1")
}

/// The error for a file without `format` that cannot be parsed.
pub(super) fn refuse_unparsable(source: &SourceText, error: &TomlError) -> InvalidManifest {
    let reason = ForeignFile::Unparsable(error.to_string());
    InvalidManifest::unquoted(source, error.offset(), reason, NOT_SHOWN_NOTE)
}

/// Fails if `file`, which was parsed from `source`, has a key that `schema` lacks.
pub(super) fn check_keys(
    file: &Node,
    source: &SourceText,
    schema: &Value,
) -> Result<(), InvalidManifest> {
    let Some(unknown) = find_unknown_key(file, schema) else {
        return Ok(());
    };
    let reason = match unknown.suggestion {
        Some(key) => ForeignFile::MisspelledKey(key),
        None => ForeignFile::UnknownKey,
    };
    let offset = unknown.span.range.start;
    Err(InvalidManifest::unquoted(
        source,
        offset,
        reason,
        NOT_SHOWN_NOTE,
    ))
}
