//! Lists the commands that a scenario would run and the URLs that it would request, for `plan`.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;

use super::arm_case::ArmCase;
use super::key_path::KeyPath;
use super::schema::{RuleMatch, direct_reference, match_rules};
use super::top_level_keys::Section;
use super::typed_strings::StringKind;
use super::validated_manifest::Manifest;
use crate::template::{CommandLine, Scope, scalar_text};

/// The name of [`CommandLine`]'s definition in the schema.
const COMMAND_DEFINITION: &str = "Command";

/// The commands and URLs of a manifest, which are found once and rendered for each arm and case.
pub struct CommandList<'a> {
    manifest: &'a Manifest,
    /// In the order of a run. Each has the table with its `command` or `url` key, such as `setup.0`.
    commands: Vec<(KeyPath, CommandLine)>,
    /// The tables that have a `when`, each with that condition.
    conditions: Vec<(KeyPath, String)>,
}

impl<'a> CommandList<'a> {
    pub fn of(manifest: &'a Manifest) -> Self {
        let mut commands = Vec::new();
        let mut conditions = Vec::new();
        for matched in match_rules(&manifest.layers.root) {
            let Some(table) = matched.at.parent() else {
                continue;
            };
            if StringKind::of_rule(matched.rule) == Some(StringKind::Condition) {
                conditions.push((table, scalar_text(&matched.node.to_json())));
            } else if let Some(command) = as_command_line(&matched) {
                commands.push((table, command));
            }
        }
        commands
            .sort_by_key(|(table, _)| Section::containing(table).and_then(Section::command_rank));
        Self {
            manifest,
            commands,
            conditions,
        }
    }

    /// The words of each command and URL of `arm_case`, with the dotted path of its table. Those
    /// that cannot be rendered are left out, and so are those in a table whose `when` is false.
    pub fn render(&self, arm_case: &ArmCase) -> Vec<(String, Vec<String>)> {
        let placeholder_scope = self.manifest.dry_run_scope(arm_case);
        let mut skipped_tables = HashSet::new();
        for (table, condition) in &self.conditions {
            if placeholder_scope.evaluate_condition(condition) == Ok(false) {
                skipped_tables.insert(table.clone());
            }
        }

        let label_scope = self.with_labels(placeholder_scope.clone());
        let mut rendered = Vec::new();
        for (table, command) in &self.commands {
            if table.is_inside_any(&skipped_tables) {
                continue;
            }
            // A template that does arithmetic on a port cannot be rendered with a label in its
            // place, and is shown with the placeholder number.
            let labelled = command.render(&label_scope);
            if let Ok(words) = labelled.or_else(|_| command.render(&placeholder_scope)) {
                rendered.push((table.dotted(), words));
            }
        }
        rendered
    }

    /// Shows each value that only a run knows by its name, as in `--port=<ports.http>`.
    fn with_labels(&self, scope: Scope) -> Scope {
        let port_labels: IndexMap<&String, String> = self
            .manifest
            .ports
            .iter()
            .map(|name| (name, format!("<ports.{name}>")))
            .collect();
        let run_labels = json!({"dir": "<run.dir>", "home": "<run.home>", "repetition": 1});
        let profiler_labels = json!({"pid": "<profiler.pid>", "output": "<profiler.output>"});
        scope
            .with("ports", port_labels)
            .with("run", run_labels)
            .with("app", json!({"pid": "<app.pid>"}))
            .with("build", json!({"cache": "<build.cache>"}))
            .with("profiler", profiler_labels)
    }
}

/// The matched value if it is a command. A URL counts as a command of one word.
fn as_command_line(matched: &RuleMatch) -> Option<CommandLine> {
    let words = if direct_reference(matched.rule) == Some(COMMAND_DEFINITION) {
        matched.node.to_json()
    } else if is_url(matched) {
        json!([matched.node.to_json()])
    } else {
        return None;
    };
    CommandLine::deserialize(words).ok()
}

fn is_url(matched: &RuleMatch) -> bool {
    if StringKind::of_rule(matched.rule) != Some(StringKind::Template) {
        return false;
    }
    match matched.at.keys().as_slice() {
        // This is an environment variable that happens to be called `url`.
        [.., "env", "url"] => false,
        [.., "url"] => true,
        _ => false,
    }
}
