//! Reads the text of another tool's file.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::results::regular_file;

const MAX_FILE_MIB: u64 = 256;

/// The codes with which a terminal's text is coloured or erased, and those that reset its font.
static TERMINAL_CODE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)\x0f?").ok());

/// The file is in UTF-8 unless a byte-order mark says UTF-16, which PowerShell's `>` writes. A byte
/// that is not valid, as in a log line in Latin-1, becomes U+FFFD. Colour codes are removed.
pub fn read_text(path: &Path) -> io::Result<String> {
    let bytes = regular_file::read_limited(path, MAX_FILE_MIB)?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\x1b')
        && let Some(pattern) = TERMINAL_CODE.as_ref()
    {
        return Ok(pattern.replace_all(&text, "").into_owned());
    }
    Ok(text.into_owned())
}
