//! How and where the measurement was made.

use indexmap::IndexSet;

use super::view::Table;
use crate::analysis::{JudgedScenario, ScenarioInfo, Summary};
use crate::manifest::{Notes, Protocol, RunOrder};
use crate::results::{Fingerprint, Host, PowerSource, RunStatus};
use crate::units::{Span, Unit, format_value};

fn list(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn host_facts(host: &Host) -> Vec<(String, String)> {
    let system = [
        host.name.clone(),
        host.os_version.clone(),
        host.kernel
            .as_ref()
            .map(|kernel| format!("kernel {kernel}")),
        Some(host.arch.clone()),
    ];
    let hardware = [
        host.cpu.clone(),
        host.cores.map(|cores| format!("{cores} cores")),
        host.cpus.map(|cpus| format!("{cpus} logical CPUs")),
        host.memory
            .map(|bytes| format!("{} of memory", format_value(bytes as f64, &Unit::bytes()))),
    ];
    let load = host.load.map_or("unknown".into(), |[one, five, fifteen]| {
        format!("{one:.2}, {five:.2}, {fifteen:.2} over 1, 5 and 15 min")
    });
    let facts = [
        ("Host", list(system)),
        ("Hardware", list(hardware)),
        ("Power", power([host.power])),
        ("Load", load),
    ];
    let settings = list(
        host.settings
            .iter()
            .map(|(name, state)| Some(format!("{name} {state}"))),
    );
    let all = facts
        .into_iter()
        .chain([("Settings", settings)])
        .filter(|(_, fact)| !fact.is_empty());
    all.map(|(what, fact)| (what.into(), fact)).collect()
}

fn power(seen: impl IntoIterator<Item = PowerSource>) -> String {
    let word = |power: PowerSource| {
        if power == PowerSource::Unknown {
            "the host lists no power supply".into()
        } else {
            power.to_string()
        }
    };
    Vec::from_iter(seen.into_iter().map(word).collect::<IndexSet<String>>()).join(", and then ")
}

pub fn facts(judged: &JudgedScenario) -> Vec<(String, String)> {
    let JudgedScenario { info, summary, .. } = judged;
    let provenance = &summary.provenance;
    let profile = provenance
        .profile
        .as_ref()
        .map(|profile| format!("profile {profile}"));
    let mut facts = Vec::new();
    if let Some((started, host)) = provenance.started.zip(provenance.host.as_ref()) {
        let when = started.strftime("%Y-%m-%d %H:%M UTC").to_string();
        let commit = provenance
            .commit
            .as_ref()
            .map(|commit| format!("commit {commit}"));
        facts.push((
            "Measured".into(),
            list([
                Some(when),
                commit,
                Some(format!("runner {}", provenance.runner)),
                profile,
            ]),
        ));
        if let Some(protocol) = &info.protocol {
            facts.push(("Protocol".into(), describe_protocol(protocol, judged)));
        }
        facts.extend(host_facts(host));
        let ran = summary
            .runs
            .iter()
            .filter(|run| run.power != PowerSource::Unknown);
        if let Some((_, fact)) = facts.iter_mut().find(|(what, _)| what == "Power") {
            *fact = power([host.power].into_iter().chain(ran.map(|run| run.power)));
        }
    }
    facts.extend(
        provenance
            .nodes
            .iter()
            .map(|(case, node)| (case.qualify("Node"), node.identity())),
    );
    let placements: IndexSet<_> = summary
        .runs
        .iter()
        .filter_map(|run| Some((&run.case, run.placement.clone()?)))
        .collect();
    facts.extend(
        placements
            .into_iter()
            .map(|(case, placement)| (case.qualify("Placement"), placement)),
    );
    facts.extend(
        summary
            .basis
            .iter()
            .map(|basis| ("Judged against".into(), basis.source.clone())),
    );
    let costs = summary
        .runs
        .iter()
        .filter(|run| run.status == RunStatus::Ok)
        .flat_map(|run| &run.windows);
    let (cpu, seconds) = costs.fold((0.0, 0.0), |(cpu, seconds), window| {
        (
            cpu + window.runner_cpu * window.seconds,
            seconds + window.seconds,
        )
    });
    if seconds > 0.0 {
        let cost = format!(
            "{} of one core in the windows, which is not in the figures",
            format_value(cpu / seconds, &Unit::percent())
        );
        facts.push(("Runner's own CPU".into(), cost));
    }
    facts.extend(
        info.notes
            .entries()
            .into_iter()
            .map(|(key, note)| (if key.is_empty() { "Notes".into() } else { key }, note)),
    );
    facts
}

fn describe_protocol(protocol: &Protocol, judged: &JudgedScenario) -> String {
    let JudgedScenario {
        info,
        design,
        summary,
    } = judged;
    let order = match protocol.order {
        RunOrder::Rotate => "arms in rotating order".into(),
        RunOrder::Alternate => "arms alternating".into(),
        RunOrder::Shuffle => format!("arms shuffled with seed {}", protocol.seed),
    };
    let measured = summary
        .runs
        .iter()
        .rfind(|run| run.status == RunStatus::Ok)
        .map(|run| &run.windows[..])
        .unwrap_or_default();
    let phases = measured.iter().filter_map(|window| {
        Some(format!(
            "{} ({})",
            window.phase.as_ref()?,
            format_value(window.seconds, &Unit::seconds())
        ))
    });
    let windows = match protocol.steady {
        _ if info.has_phases => Some(list(phases.map(Some)))
            .filter(|phases| !phases.is_empty())
            .map(|phases| format!("phases {phases}")),
        Some(steady) => Some(format!("{steady} steady")),
        None => Some("from launch to exit".into()),
    };
    list([
        Some(match (protocol.repetitions, protocol.max_rounds()) {
            (_, 1) => "1 round".into(),
            (least, most) if least == most => format!("{least} rounds"),
            (least, most) => format!("{least} to {most} rounds, until the gates are decided"),
        }),
        (summary.interleaved && !design.arms.candidates.is_empty()).then_some(order),
        (protocol.warmup != Span::default()).then(|| format!("{} warm-up", protocol.warmup)),
        windows,
        Some(format!("a sample every {}", protocol.interval)),
    ])
}

fn notes(notes: &Notes) -> String {
    list(notes.entries().into_iter().map(|(key, note)| {
        Some(if key.is_empty() {
            note
        } else {
            format!("{key}: {note}")
        })
    }))
}

pub fn artifacts(info: &ScenarioInfo, summary: &Summary) -> Table {
    let cells = |print: Option<&Fingerprint>| {
        print.map_or_else(Default::default, |print| {
            [
                print.path.clone(),
                format_value(print.bytes as f64, &Unit::bytes()),
                print.sha256.clone(),
            ]
        })
    };
    let mut rows: Vec<Vec<String>> = Vec::new();
    for (arm, artifact) in &info.artifacts {
        let vars = artifact.describe_vars();
        let mut prints: Vec<_> = summary
            .provenance
            .artifacts
            .iter()
            .filter(|print| print.name == *arm)
            .map(Some)
            .collect();
        prints.resize(prints.len().max(1), None);
        rows.extend(prints.into_iter().map(|print| {
            [arm.clone()]
                .into_iter()
                .chain(cells(print))
                .chain([vars.clone(), notes(&artifact.notes)])
                .collect()
        }));
    }
    for print in &summary.provenance.inputs {
        rows.push(
            [format!("input {}", print.name)]
                .into_iter()
                .chain(cells(Some(print)))
                .chain([String::new(), String::new()])
                .collect(),
        );
    }
    Table::new(
        "Artifacts",
        &["Name", "Path", "Size", "SHA-256", "Variables", "Notes"],
        rows,
    )
    .trimmed()
}
