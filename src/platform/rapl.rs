//! The processor's energy counters, as Linux's powercap folder shows them.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub const POWERCAP: &str = "/sys/class/powercap";

pub struct Zone {
    folder: PathBuf,
    /// The count after which it starts again from zero.
    pub range: u64,
}

fn number(path: &Path) -> Result<u64, String> {
    let text = fs::read_to_string(path).map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => format!("{} can be read by root only", path.display()),
        _ => format!("cannot read {}: {error}", path.display()),
    })?;
    text.trim()
        .parse()
        .map_err(|_| format!("{} holds no number", path.display()))
}

/// The zones whose name starts with `kind`: `package` or `dram`, one for each socket.
pub fn zones(powercap: &Path, kind: &str) -> Result<Vec<Zone>, String> {
    // `intel-rapl-mmio:0` is the same counter as `intel-rapl:0`. AMD's bear Intel's name too.
    let folders = fs::read_dir(powercap).into_iter().flatten().flatten();
    let folders = folders.filter(|entry| {
        entry
            .file_name()
            .to_string_lossy()
            .starts_with("intel-rapl:")
    });
    let zones = folders
        .map(|entry| entry.path())
        .filter(|folder| {
            fs::read_to_string(folder.join("name")).is_ok_and(|name| name.starts_with(kind))
        })
        .map(|folder| {
            Ok(Zone {
                range: number(&folder.join("max_energy_range_uj"))?,
                folder,
            })
        })
        .collect::<Result<Vec<_>, String>>()?;
    zones
        .first()
        .ok_or_else(|| format!("this host has no RAPL {kind} counter"))?
        .microjoules()?;
    Ok(zones)
}

impl Zone {
    pub fn microjoules(&self) -> Result<u64, String> {
        number(&self.folder.join("energy_uj"))
    }
}
