//! The power source, from sysfs.

use std::fs;
use std::path::Path;

use crate::results::PowerSource;

pub fn power_source() -> PowerSource {
    power_in(Path::new("/sys/class/power_supply"))
}

fn power_in(supplies: &Path) -> PowerSource {
    let mut found = PowerSource::Unknown;
    for supply in fs::read_dir(supplies).into_iter().flatten().flatten() {
        let is = |file, value| {
            fs::read_to_string(supply.path().join(file)).is_ok_and(|text| text.trim() == value)
        };
        // A mouse's battery is listed here too.
        if is("scope", "Device") {
            continue;
        }
        if is("type", "Battery") && is("status", "Discharging") {
            return PowerSource::Battery;
        }
        if is("online", "1") || is("status", "Charging") || is("status", "Full") {
            found = PowerSource::Mains;
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_machines_own_supplies_count() {
        let root = tempfile::tempdir().unwrap();
        let supply = |name: &str, files: &[(&str, &str)]| {
            fs::create_dir_all(root.path().join(name)).unwrap();
            for (file, text) in files {
                fs::write(root.path().join(name).join(file), format!("{text}\n")).unwrap();
            }
            power_in(root.path())
        };
        assert_eq!(
            supply(
                "mouse",
                &[
                    ("type", "Battery"),
                    ("scope", "Device"),
                    ("status", "Discharging")
                ]
            ),
            PowerSource::Unknown
        );
        assert_eq!(
            supply("AC", &[("type", "Mains"), ("online", "1")]),
            PowerSource::Mains
        );
        assert_eq!(
            supply("BAT0", &[("type", "Battery"), ("status", "Discharging")]),
            PowerSource::Battery
        );
    }
}
