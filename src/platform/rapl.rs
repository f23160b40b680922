//! Reads the processor's RAPL energy counters from Linux's powercap folder.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::files::folder_entries;

pub const POWERCAP: &str = "/sys/class/powercap";

/// The start of a zone's folder name, on AMD processors too. The colon leaves out
/// `intel-rapl-mmio:0`, which is the same counter as `intel-rapl:0`.
const ZONE_FOLDER_PREFIX: &str = "intel-rapl:";

/// Why an energy counter cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum RaplError {
    #[error("this host has no RAPL {kind} counter")]
    NoZone { kind: String },
    #[error("{} can be read by root only", path.display())]
    RootOnly { path: PathBuf },
    #[error("cannot read {}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{} does not contain a number", path.display())]
    NotANumber { path: PathBuf },
}

/// One energy counter, such as the one for the processor package in the first socket.
pub struct Zone {
    folder: PathBuf,
    /// The value in microjoules after which the counter wraps around to zero.
    pub range: u64,
}

impl Zone {
    fn open(folder: PathBuf) -> Result<Self, RaplError> {
        let range = read_number(folder.join("max_energy_range_uj"))?;
        Ok(Self { folder, range })
    }

    /// The current value of the counter.
    pub fn microjoules(&self) -> Result<u64, RaplError> {
        read_number(self.folder.join("energy_uj"))
    }
}

/// The zones whose name starts with `kind`, which is `package` or `dram`. Each socket has one.
/// Fails if there are none, or if this user cannot read them.
pub fn zones(powercap: &Path, kind: &str) -> Result<Vec<Zone>, RaplError> {
    let mut zones = Vec::new();
    for entry in folder_entries(powercap) {
        if is_zone_of_kind(&entry, kind)? {
            zones.push(Zone::open(entry.path())?);
        }
    }
    let Some(first_zone) = zones.first() else {
        return Err(RaplError::NoZone { kind: kind.into() });
    };
    // Anyone can read a zone's range, but usually only root can read its counter.
    first_zone.microjoules()?;
    Ok(zones)
}

fn is_zone_of_kind(entry: &fs::DirEntry, kind: &str) -> Result<bool, RaplError> {
    let folder_name = entry.file_name();
    if !folder_name
        .to_string_lossy()
        .starts_with(ZONE_FOLDER_PREFIX)
    {
        return Ok(false);
    }
    let path = entry.path().join("name");
    match fs::read_to_string(&path) {
        Ok(name) => Ok(name.starts_with(kind)),
        Err(error) => Err(RaplError::Unreadable { path, error }),
    }
}

fn read_number(path: PathBuf) -> Result<u64, RaplError> {
    match fs::read_to_string(&path) {
        Ok(text) => text.trim().parse().or(Err(RaplError::NotANumber { path })),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            Err(RaplError::RootOnly { path })
        }
        Err(error) => Err(RaplError::Unreadable { path, error }),
    }
}
