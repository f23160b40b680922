//! The settings of the host that bear on a measurement, from sysfs.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};

pub fn settings() -> IndexMap<String, String> {
    settings_in(Path::new("/sys"))
}

/// What the host does not show is left out.
fn settings_in(sys: &Path) -> IndexMap<String, String> {
    let read = |path: &Path| {
        Some(
            std::fs::read_to_string(sys.join(path))
                .ok()?
                .trim()
                .to_owned(),
        )
    };
    let one = |path: &str| read(path.as_ref());
    let each = |folder: &str, value: &dyn Fn(&Path) -> Option<String>| {
        let entries = std::fs::read_dir(sys.join(folder))
            .into_iter()
            .flatten()
            .flatten();
        let mut values: IndexSet<String> =
            entries.filter_map(|entry| value(&entry.path())).collect();
        values.sort();
        Some(Vec::from_iter(values).join(" and ")).filter(|values| !values.is_empty())
    };
    let switch =
        |path, on| one(path).map(|value| if value == on { "on" } else { "off" }.to_owned());
    let free_pages = |size: &Path| {
        let name = size.file_name()?.to_str()?.strip_prefix("hugepages-")?;
        Some(format!("{} of {name}", read(&size.join("free_hugepages"))?))
    };
    let screen = |port: &Path| {
        read(&port.join("dpms"))
            .filter(|_| read(&port.join("status")).is_some_and(|status| status == "connected"))
    };
    let chosen = |choices: String| Some(choices.split(['[', ']']).nth(1)?.to_owned());
    let all = [
        (
            "governor",
            each("devices/system/cpu/cpufreq", &|policy| {
                read(&policy.join("scaling_governor"))
            }),
        ),
        (
            "turbo",
            switch("devices/system/cpu/intel_pstate/no_turbo", "0")
                .or(switch("devices/system/cpu/cpufreq/boost", "1")),
        ),
        ("SMT", switch("devices/system/cpu/smt/active", "1")),
        (
            "transparent huge pages",
            one("kernel/mm/transparent_hugepage/enabled").and_then(chosen),
        ),
        ("free huge pages", each("kernel/mm/hugepages", &free_pages)),
        (
            "display",
            each("class/drm", &screen).map(|state| state.to_lowercase()),
        ),
    ];
    all.into_iter()
        .filter_map(|(name, value)| Some((name.into(), value?)))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_sysfs_shows_is_put_in_words() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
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
        ] {
            std::fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(path), format!("{text}\n")).unwrap();
        }
        let found = super::settings_in(root.path())
            .into_iter()
            .map(|(name, state)| format!("{name} {state}"));
        let expected = [
            "governor performance and powersave",
            "turbo off",
            "transparent huge pages madvise",
            "display on",
        ];
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}
