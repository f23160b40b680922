//! Checks the sections that say which process is measured and where it runs: `launch`, `attach` and
//! `placement`.

use crate::manifest::key_path::key_path;
use crate::manifest::problem::{Problem, suggest};
use crate::manifest::types::Scenario;

/// Checks that there is something to measure, and that an attached process is identified in exactly
/// one way.
pub(super) fn check_launch_or_attach(scenario: &Scenario, problems: &mut Vec<Problem>) {
    if !scenario.has_app() && scenario.runs_to_exit() {
        let message = "there is nothing to measure: add `launch`, `attach` or `phases`";
        problems.push(Problem::in_key(key_path![], message));
    }
    let has_ready = scenario
        .launch
        .as_ref()
        .is_some_and(|launch| launch.ready.is_some());
    for (name, collector) in &scenario.collectors {
        if !has_ready && !collector.kind().startup_metrics().is_empty() {
            let message = "`startup` needs `launch.ready`, which says when the start-up has ended";
            problems.push(Problem::in_key(
                key_path!["collectors", name, "startup"],
                message,
            ));
        }
    }
    let Some(attach) = &scenario.attach else {
        return;
    };
    let at = key_path!["attach"];
    if scenario.launch.is_some() {
        let message = "`attach` and `launch` cannot be used together; remove one of them";
        problems.push(Problem::in_key(at.clone(), message));
    }
    let selectors = [
        attach.pid.is_some(),
        attach.pid_file.is_some(),
        attach.container.is_some(),
        attach.unit.is_some(),
        attach.cgroup.is_some(),
        !attach.matcher.is_empty(),
    ];
    if selectors.into_iter().filter(|is_given| *is_given).count() != 1 {
        let message = "identify the process in exactly one way: by `pid`, `pid_file`, `container`, \
            `unit` or `cgroup`, or by the patterns `name` and `cmdline`";
        problems.push(Problem::in_key(at.clone(), message));
    }
    if attach.engine.is_some() && attach.container.is_none() {
        problems.push(Problem::in_key(
            at.join("engine"),
            "`engine` needs `container`",
        ));
    }
    if attach.user && attach.unit.is_none() {
        problems.push(Problem::in_key(at.join("user"), "`user` needs `unit`"));
    }
    if scenario.launch.is_none() && scenario.runs_to_exit() {
        let message = "`attach` needs `protocol.steady` or `phases`, to set how long the process \
            is measured";
        problems.push(Problem::in_key(at, message));
    }
}

/// Checks that `exit_codes` is only given for a program that is meant to exit.
pub(super) fn check_exit_codes(scenario: &Scenario, problems: &mut Vec<Problem>) {
    if let Some(launch) = &scenario.launch
        && launch.exit_codes.is_some()
        && !scenario.runs_to_exit()
    {
        let message = "`exit_codes` is for a run from launch to exit; with `protocol.steady` or \
            `phases`, the app must keep running";
        problems.push(Problem::in_key(key_path!["launch", "exit_codes"], message));
    }
    for (name, service) in &scenario.services {
        if service.launch.exit_codes.is_some() {
            let message = "a service must keep running, so it cannot have `exit_codes`";
            problems.push(Problem::in_key(
                key_path!["services", name, "exit_codes"],
                message,
            ));
        }
    }
}

/// Checks that images are launched, and that nothing needs to pin the processes in their containers.
pub(super) fn check_images(scenario: &Scenario, problems: &mut Vec<Problem>) {
    let mut artifacts = scenario.artifacts.iter();
    let Some((arm, _)) = artifacts.find(|(_, artifact)| artifact.image.is_some()) else {
        return;
    };
    if scenario.launch.is_none() {
        let message = "`image` needs a `launch` whose command runs it; for a container that is \
            running already, use `attach.container`";
        problems.push(Problem::in_key(
            key_path!["artifacts", arm, "image"],
            message,
        ));
    }
    if scenario.placement.is_some() {
        let message = "`placement` cannot reach into a container; give the engine `--cpuset-cpus` \
            or `--cpuset-mems` instead";
        problems.push(Problem::in_key(key_path!["placement"], message));
    }
    if scenario.runs_to_exit() && scenario.protocol.runs_together() {
        let message = "containers that run to their exit cannot be made to share a CPU, so they \
            cannot run together";
        problems.push(Problem::new(key_path!["protocol", "order"], message));
    }
}

/// Checks that the keys of `placement` are consistent. Whether the host has the CPUs and nodes is
/// only checked before a run.
pub(super) fn check_placement(scenario: &Scenario, problems: &mut Vec<Problem>) {
    let Some(placement) = &scenario.placement else {
        return;
    };
    let at = key_path!["placement"];
    if scenario.launch.is_none() {
        let message = "`placement` needs `launch`, because it is applied when the app starts";
        problems.push(Problem::in_key(at.clone(), message));
    }
    let is_manual = placement.cpus.is_some() || placement.node.is_some() || placement.interleave;
    let is_automatic = placement.auto.is_some();
    if is_manual == is_automatic {
        let message = "set either `auto`, or at least one of `cpus`, `node` and `interleave`";
        problems.push(Problem::in_key(at.clone(), message));
    }
    if placement.node.is_some() && placement.interleave {
        let message = "`node` and `interleave` cannot be used together";
        problems.push(Problem::in_key(at.join("interleave"), message));
    }
    if let Some(input) = &placement.auto
        && !scenario.inputs.contains_key(input)
    {
        let hint = suggest(input, scenario.inputs.keys().map(String::as_str));
        let message = format!("there is no input `{input}`{hint}");
        problems.push(Problem::new(at.join("auto"), message));
    }
}
