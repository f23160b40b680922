//! Describes a host: its system, hardware, power source, load and settings.

use indexmap::IndexSet;

use crate::results::{Host, PowerSource, RunRecord};
use crate::units::{Unit, format_value};

/// Pairs of a label and a text. What the host did not report is left out.
pub fn host_facts(host: &Host) -> Vec<(String, String)> {
    host_facts_during_runs(host, &[])
}

/// Like [`host_facts`], but also shows it if the power source changed between `runs`.
pub fn host_facts_during_runs(host: &Host, runs: &[RunRecord]) -> Vec<(String, String)> {
    let facts = [
        ("Host", describe_system(host)),
        ("Hardware", describe_hardware(host)),
        ("Power", describe_power(host, runs)),
        ("Load average", describe_load(host)),
        ("Settings", describe_settings(host)),
    ];
    facts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(label, text)| (label.into(), text))
        .collect()
}

fn describe_system(host: &Host) -> String {
    let kernel = host.kernel.as_ref();
    join_known([
        host.name.clone(),
        host.os_version.clone(),
        kernel.map(|kernel| format!("kernel {kernel}")),
        Some(host.arch.clone()),
    ])
}

fn describe_hardware(host: &Host) -> String {
    let format_bytes = |bytes: u64| format_value(bytes as f64, &Unit::bytes());
    let memory = host.memory.map(format_bytes);
    join_known([
        host.cpu.clone(),
        host.cores.map(|cores| format!("{cores} cores")),
        host.cpus.map(|cpus| format!("{cpus} logical CPUs")),
        memory.map(|memory| format!("{memory} of memory")),
    ])
}

fn describe_power(host: &Host, runs: &[RunRecord]) -> String {
    let mut descriptions = IndexSet::new();
    if host.power == PowerSource::Unknown {
        descriptions.insert("the host lists no power supply".to_owned());
    } else {
        descriptions.insert(host.power.to_string());
    }
    for run in runs {
        if run.power != PowerSource::Unknown {
            descriptions.insert(run.power.to_string());
        }
    }
    Vec::from_iter(descriptions).join(", and then ")
}

fn describe_load(host: &Host) -> String {
    match host.load {
        Some([one, five, fifteen]) => {
            format!("{one:.2}, {five:.2}, {fifteen:.2} over 1, 5 and 15 min")
        }
        None => "unknown".into(),
    }
}

fn describe_settings(host: &Host) -> String {
    let settings: Vec<String> = host
        .settings
        .iter()
        .map(|(name, state)| format!("{name} {state}"))
        .collect();
    settings.join(", ")
}

fn join_known(parts: impl IntoIterator<Item = Option<String>>) -> String {
    let known: Vec<String> = parts.into_iter().flatten().collect();
    known.join(", ")
}
