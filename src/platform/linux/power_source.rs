//! Reads from sysfs whether the machine runs on mains power or on its battery.

use std::fs;
use std::path::Path;

use crate::platform::files::folder_entries;
use crate::results::PowerSource;

pub fn power_source() -> PowerSource {
    read_power_source(Path::new("/sys/class/power_supply"))
}

/// A discharging battery takes precedence over any sign of mains power.
fn read_power_source(supplies_folder: &Path) -> PowerSource {
    let mut source = PowerSource::Unknown;
    for supply in folder_entries(supplies_folder) {
        let has = |attribute, value| {
            fs::read_to_string(supply.path().join(attribute)).is_ok_and(|text| text.trim() == value)
        };
        // The batteries of devices such as a mouse are listed too, but do not power the machine.
        if has("scope", "Device") {
            continue;
        }
        if has("type", "Battery") && has("status", "Discharging") {
            return PowerSource::Battery;
        }
        if has("online", "1") || has("status", "Charging") || has("status", "Full") {
            source = PowerSource::Mains;
        }
    }
    source
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add_supply(supplies_folder: &Path, name: &str, attributes: &[(&str, &str)]) {
        let folder = supplies_folder.join(name);
        fs::create_dir_all(&folder).unwrap();
        for (attribute, value) in attributes {
            fs::write(folder.join(attribute), format!("{value}\n")).unwrap();
        }
    }

    #[test]
    fn only_the_machines_own_supplies_count() {
        let folder = tempfile::tempdir().unwrap();
        let supplies = folder.path();

        let mouse = [
            ("type", "Battery"),
            ("scope", "Device"),
            ("status", "Discharging"),
        ];
        add_supply(supplies, "mouse", &mouse);
        assert_eq!(read_power_source(supplies), PowerSource::Unknown);

        add_supply(supplies, "AC", &[("type", "Mains"), ("online", "1")]);
        assert_eq!(read_power_source(supplies), PowerSource::Mains);

        let battery = [("type", "Battery"), ("status", "Discharging")];
        add_supply(supplies, "BAT0", &battery);
        assert_eq!(read_power_source(supplies), PowerSource::Battery);
    }
}
