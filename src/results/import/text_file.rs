//! Reads the text of another tool's file.

use std::io;
use std::path::Path;

use crate::results::regular_file;

const MAX_FILE_MIB: u64 = 256;

/// The file is in UTF-8 unless a byte-order mark says UTF-16, which PowerShell's `>` writes. A byte
/// that is not valid, as in a log line in Latin-1, becomes U+FFFD.
pub fn read_text(path: &Path) -> io::Result<String> {
    let bytes = regular_file::read_limited(path, MAX_FILE_MIB)?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}
