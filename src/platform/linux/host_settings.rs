//! Reads from sysfs the host settings that can affect a measurement, such as the CPU governor.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use indexmap::IndexMap;

use crate::platform::files::folder_entries;

/// The value of each setting in words, by its name. Settings that the host lacks are left out.
pub fn host_settings() -> IndexMap<String, String> {
    read_settings(Path::new("/sys"))
}

fn read_settings(sysfs: &Path) -> IndexMap<String, String> {
    let cpu = sysfs.join("devices/system/cpu");
    let governors = describe_entries(&cpu.join("cpufreq"), read_governor);
    let smt = read_switch(&cpu.join("smt/active"), "1");
    let free_huge_pages = describe_entries(&sysfs.join("kernel/mm/hugepages"), read_free_pages);
    let displays = describe_entries(&sysfs.join("class/drm"), read_display_power);
    let settings = [
        ("governor", governors),
        ("turbo", read_turbo(&cpu)),
        ("SMT", smt),
        ("transparent huge pages", read_transparent_huge_pages(sysfs)),
        ("free huge pages", free_huge_pages),
        ("display", displays.map(|state| state.to_lowercase())),
    ];
    settings
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), value?)))
        .collect()
}

/// Describes each entry of `folder`, and joins the distinct descriptions in sorted order, as in
/// `performance and powersave`. Returns `None` if there are none.
fn describe_entries(folder: &Path, describe: fn(&Path) -> Option<String>) -> Option<String> {
    let descriptions: BTreeSet<String> = folder_entries(folder)
        .filter_map(|entry| describe(&entry.path()))
        .collect();
    let text = Vec::from_iter(descriptions).join(" and ");
    (!text.is_empty()).then_some(text)
}

fn read_governor(policy_folder: &Path) -> Option<String> {
    read_value(&policy_folder.join("scaling_governor"))
}

/// Intel's driver has a switch that turns turbo off, and other drivers have one that turns it on.
fn read_turbo(cpu_folder: &Path) -> Option<String> {
    let intel = read_switch(&cpu_folder.join("intel_pstate/no_turbo"), "0");
    let generic = read_switch(&cpu_folder.join("cpufreq/boost"), "1");
    intel.or(generic)
}

/// The file lists all modes, with the selected one in brackets: `always [madvise] never`.
fn read_transparent_huge_pages(sysfs: &Path) -> Option<String> {
    let modes = read_value(&sysfs.join("kernel/mm/transparent_hugepage/enabled"))?;
    let selected = modes.split(['[', ']']).nth(1)?;
    Some(selected.to_owned())
}

/// Describes a folder such as `hugepages-2048kB`, as in `16 of 2048kB`.
fn read_free_pages(size_folder: &Path) -> Option<String> {
    let folder_name = size_folder.file_name()?.to_str()?;
    let page_size = folder_name.strip_prefix("hugepages-")?;
    let count = read_value(&size_folder.join("free_hugepages"))?;
    Some(format!("{count} of {page_size}"))
}

/// The power state of the display on a connector, such as `On`. `None` if none is plugged in.
fn read_display_power(connector_folder: &Path) -> Option<String> {
    let power_state = read_value(&connector_folder.join("dpms"))?;
    let status = read_value(&connector_folder.join("status"))?;
    (status == "connected").then_some(power_state)
}

/// Returns `on` if the file holds `value_when_on`, and `off` if it holds anything else.
fn read_switch(path: &Path, value_when_on: &str) -> Option<String> {
    let is_on = read_value(path)? == value_when_on;
    Some(if is_on { "on" } else { "off" }.to_owned())
}

fn read_value(path: &Path) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    Some(text.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_sysfs_shows_is_put_in_words() {
        let sysfs = tempfile::tempdir().unwrap();
        let files = [
            (
                "devices/system/cpu/cpufreq/policy0/scaling_governor",
                "powersave",
            ),
            (
                "devices/system/cpu/cpufreq/policy1/scaling_governor",
                "performance",
            ),
            ("devices/system/cpu/intel_pstate/no_turbo", "1"),
            (
                "kernel/mm/transparent_hugepage/enabled",
                "always [madvise] never",
            ),
            ("class/drm/card0-DP-1/dpms", "Off"),
            ("class/drm/card0-eDP-1/dpms", "On"),
            ("class/drm/card0-eDP-1/status", "connected"),
        ];
        for (path, text) in files {
            let path = sysfs.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let settings: Vec<String> = read_settings(sysfs.path())
            .into_iter()
            .map(|(name, value)| format!("{name} {value}"))
            .collect();
        let expected = [
            "governor performance and powersave",
            "turbo off",
            "transparent huge pages madvise",
            "display on",
        ];
        assert_eq!(settings, expected);
    }
}
