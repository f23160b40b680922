//! What each collector, and each step that looks at the screen, has to go on here.

use crate::platform::Capabilities;
use crate::platform::desktop::Desktop;

/// Each with its source or, where it has none, the reason and what would enable it.
pub fn sources(capabilities: &Capabilities) -> Vec<(&'static str, String)> {
    let either = |source: &Result<(), String>, best: &str, fallback: &str| match source {
        Ok(()) => best.to_owned(),
        Err(why) => format!("{fallback}\n{why}"),
    };
    let desktop = Desktop::connect(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    vec![
        (
            "process: total CPU",
            either(&capabilities.cgroup, "a child cgroup", "process CPU clocks and reaped-child counters"),
        ),
        (
            "process: exits between samples",
            either(
                &capabilities.exit_records,
                "taskstats exit records",
                "reaped-child counters, without names or wakeups",
            ),
        ),
        ("process: memory, wakeups, writes", "/proc".into()),
        ("process: idle_wakeups", "none: Linux has no such counter".into()),
        ("file", "file sizes".into()),
        ("log, latency", "the output of the app or a service, or a file".into()),
        (
            "window, input_idle",
            desktop.map_or_else(
                |error| format!("none: {error:#}\nan Xvfb service in the scenario gives one"),
                |_| "X11".into(),
            ),
        ),
    ]
}
