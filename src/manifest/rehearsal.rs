//! Rendering every template for every arm and case before anything runs, with stand-ins for what a run brings.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;

use super::SCHEMA;
use super::diagnostic::Problem;
use super::node::{KeyPath, Node, key_path};
use super::setting::ArmCase;
use super::texts::{self, Text};
use super::types::Scenario;
use crate::step::StepAction;
use crate::template::{CommandLine, PLACEHOLDER, Scope, scalar_text};

/// The setting's scope, with stand-ins for `run`, `ports` and `services`.
pub fn scope(scenario: &Scenario, setting: &ArmCase, ports: &[String]) -> Scope {
    let services = scenario.services.iter().map(|(name, service)| {
        let ready = service.launch.ready.as_ref().map(|ready| &ready.action);
        let pattern = if let Some(StepAction::Log(log)) = ready {
            Some(&log.pattern)
        } else {
            None
        };
        let captures = pattern
            .into_iter()
            .flat_map(|pattern| pattern.capture_names().flatten());
        (
            name,
            captures
                .chain(service.exports.keys().map(String::as_str))
                .map(|key| (key, PLACEHOLDER))
                .collect::<IndexMap<_, _>>(),
        )
    });
    let run = json!({"dir": format!("/{PLACEHOLDER}"), "home": format!("/{PLACEHOLDER}"), "repetition": 1});
    let ports: IndexMap<_, _> = ports.iter().map(|name| (name, 1)).collect();
    setting
        .scope
        .clone()
        .with("run", run)
        .with("ports", ports)
        .with("services", services.collect::<IndexMap<_, _>>())
}

/// Each command and URL that `setting` comes to, by its place in the manifest.
pub fn commands(root: &Node, scope: &Scope) -> Vec<(String, Vec<String>)> {
    let (mut found, mut left_out) = (Vec::new(), Vec::new());
    texts::walk(&SCHEMA, root, &KeyPath::default(), &mut |rule, node, at| {
        let (Some((key, owner)), kind) = (at.0.split_last(), texts::definition(rule)) else {
            return;
        };
        if kind == Some("Condition")
            && scope.evaluate_condition(&scalar_text(&node.to_json())) == Ok(false)
        {
            left_out.push(owner.to_vec());
        }
        let is_url = kind == Some("Template")
            && key == "url"
            && owner.last().is_none_or(|table| table != "env");
        let words = Some(node.to_json())
            .filter(|_| is_url || kind == Some("Command"))
            .map(|value| if is_url { json!([value]) } else { value });
        let command =
            words.and_then(|words| CommandLine::deserialize(words).ok()?.render(scope).ok());
        found.extend(command.map(|command| (owner.to_vec(), command)));
    });
    found.retain(|(owner, _)| !left_out.iter().any(|left| owner.starts_with(left)));
    let order = [
        "services",
        "prepare",
        "launch",
        "setup",
        "phases",
        "collectors",
        "guards",
        "checks",
        "teardown",
    ];
    found.sort_by_key(|(owner, _)| {
        order
            .iter()
            .position(|section| owner.first().is_some_and(|own| own == section))
    });
    found
        .into_iter()
        .map(|(owner, command)| (owner.join("."), command))
        .collect()
}

pub fn check(
    scenario: &Scenario,
    texts: &[Text],
    setting: &ArmCase,
    ports: &[String],
) -> Vec<Problem> {
    let at_run_time = scope(scenario, setting, ports);
    // Requirements are looked at before there is a run.
    let scope_of = |text: &Text| {
        if text.at.0.first().is_some_and(|key| key == "requires") {
            &setting.scope
        } else {
            &at_run_time
        }
    };
    let mut problems = Vec::new();
    let mut left_out: Vec<&[String]> = Vec::new();
    for text in texts.iter().filter(|text| text.kind == "Condition") {
        match scope_of(text).evaluate_condition(&text.text) {
            Ok(true) => continue,
            Ok(false) => {}
            Err(why) => problems.push(Problem::new(text.at.clone(), why)),
        }
        left_out.extend(text.at.0.split_last().map(|(_, owner)| owner));
    }
    for text in texts
        .iter()
        .filter(|text| text.is_template() && text.text.contains('{'))
    {
        // Another arm's path is rendered with that arm's variables.
        if text.at.0[0] == "artifacts" || left_out.iter().any(|owner| text.at.0.starts_with(owner))
        {
            continue;
        }
        let mistake = scope_of(text).render(&text.text).map(|value| {
            text.mistake_in(&value)
                .filter(|_| !value.contains(PLACEHOLDER))
        });
        problems.extend(
            mistake
                .unwrap_or_else(|error| Some(error.to_string()))
                .map(|why| Problem::new(text.at.clone(), why)),
        );
    }
    if problems.is_empty() {
        problems.extend(timing(scenario, setting));
    }
    problems
}

fn timing(scenario: &Scenario, setting: &ArmCase) -> Option<Problem> {
    if let Err((index, why)) = scenario.phase_plans(&setting.scope) {
        return (!why.contains(PLACEHOLDER))
            .then(|| Problem::in_key(key_path!["phases", index], why));
    }
    let planned = crate::units::Span(scenario.run_duration(&setting.scope));
    let timeout = scenario
        .protocol
        .timeout
        .filter(|timeout| *timeout <= planned)?;
    Some(Problem::new(
        key_path!["protocol", "timeout"],
        format!("every run would time out: {timeout} is no more than the {planned} planned"),
    ))
}
