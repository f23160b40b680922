//! What each collector, and each step that looks at the screen, has to go on here.

use crate::platform::desktop::Desktop;
use crate::platform::{Capabilities, GpuDevice, METRIC_SOURCES, gpu_utilisation, open_gpus, rapl};

/// Each with its source or, where it has none, the reason and what would enable it.
pub fn sources(capabilities: &Capabilities) -> Vec<(&'static str, String)> {
    let either = |source: &Result<(), String>, best: &str, fallback: &str| match source {
        Ok(()) => best.to_owned(),
        Err(why) => format!("{fallback}\n{why}"),
    };
    let or_none =
        |source: Result<String, String>| source.unwrap_or_else(|why| format!("none: {why}"));
    let processor =
        |kind| or_none(rapl::zones(rapl::POWERCAP.as_ref(), kind).map(|_| "RAPL".into()));
    let desktop =
        Desktop::connect(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    vec![
        (
            "process: total CPU",
            either(&capabilities.cgroup, "a child cgroup", METRIC_SOURCES.cpu),
        ),
        (
            "process: exits between samples",
            either(
                &capabilities.exit_records,
                "taskstats exit records",
                "reaped-child counters, without names or wakeups",
            ),
        ),
        ("process: footprint", METRIC_SOURCES.footprint.into()),
        ("process: wakeups", METRIC_SOURCES.wakeups.into()),
        ("process: idle_wakeups", METRIC_SOURCES.idle_wakeups.into()),
        ("process: writes", METRIC_SOURCES.writes.into()),
        ("file", "file sizes".into()),
        (
            "log, latency, json",
            "the output of the app or a service, or a file".into(),
        ),
        ("command, prometheus", "what the scenario names".into()),
        (
            "gpu",
            gpu_utilisation().map_or_else(
                || or_none(open_gpus(&[]).map(|all| format!("NVML: {}", GpuDevice::names(&all)))),
                |_| "IOKit, for the utilisation only".into(),
            ),
        ),
        ("energy: package", processor("package")),
        ("energy: dram", processor("dram")),
        (
            "energy: gpu",
            or_none(
                open_gpus(&[])
                    .and_then(|all| all[0].microjoules())
                    .map(|_| "NVML".into()),
            ),
        ),
        (
            "window, input_idle",
            desktop.map_or_else(
                |error| format!("none: {error:#}\nan Xvfb service in the scenario gives one"),
                |_| METRIC_SOURCES.desktop.into(),
            ),
        ),
    ]
}
