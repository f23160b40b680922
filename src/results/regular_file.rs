//! Reads a file whose path comes from a user or an app, and which may therefore be anything.
//!
//! Opening a named pipe waits for a writer, and a device such as `/dev/zero` never ends.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Opens `path` for reading, if it is a regular file or a link to one.
pub fn open(path: &Path) -> io::Result<File> {
    if !path.metadata()?.is_file() {
        let message = "it is not a regular file; a pipe, a device or a folder cannot be read";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    File::open(path)
}

/// Reads a whole regular file of any size.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads a regular file of UTF-8 text that has at most `max_mib` MiB.
pub fn read_text(path: &Path, max_mib: u64) -> io::Result<String> {
    String::from_utf8(read_limited(path, max_mib)?)
        .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error.utf8_error()))
}

/// Reads a regular file that has at most `max_mib` MiB.
pub fn read_limited(path: &Path, max_mib: u64) -> io::Result<Vec<u8>> {
    let max_bytes = max_mib << 20;
    let too_large = || {
        let message = format!("it is larger than {max_mib} MiB");
        io::Error::new(io::ErrorKind::FileTooLarge, message)
    };
    let file = open(path)?;
    let size = file.metadata()?.len();
    if size > max_bytes {
        return Err(too_large());
    }
    // The file may be growing, and those in `/proc` do not know their size.
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(too_large());
    }
    Ok(bytes)
}
