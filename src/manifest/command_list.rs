//! Lists the commands that a scenario would run and the URLs that it would request, for `plan`.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;

use super::arm_case::ArmCase;
use super::key_path::KeyPath;
use super::loading::Node;
use super::schema::{RuleMatch, direct_reference, match_rules};
use super::top_level_keys::Section;
use super::typed_strings::StringKind;
use super::validated_manifest::Manifest;
use crate::template::{CommandLine, Scope, scalar_text};

/// The name of [`CommandLine`]'s definition in the schema.
const COMMAND_DEFINITION: &str = "Command";

/// A command or a URL with its templates rendered.
struct RenderedCommand {
    /// The table that has the `command` or `url` key, such as `setup.0`.
    table: KeyPath,
    /// A program and its arguments, or a single URL.
    words: Vec<String>,
}

impl Manifest {
    /// Each command and URL of `arm_case`, with the dotted path of its table. A value that only a
    /// run knows is shown by its name, as in `--port=<ports.http>`.
    pub fn commands(&self, arm_case: &ArmCase) -> Vec<(String, Vec<String>)> {
        let placeholder_scope = self.dry_run_scope(arm_case);
        let port_labels: IndexMap<&String, String> = self
            .ports
            .iter()
            .map(|name| (name, format!("<ports.{name}>")))
            .collect();
        let run_labels = json!({"dir": "<run.dir>", "home": "<run.home>", "repetition": 1});
        let label_scope = placeholder_scope
            .clone()
            .with("ports", port_labels)
            .with("run", run_labels);

        let labelled = render_commands(&self.layers.root, &label_scope);
        let mut commands = Vec::new();
        for command in render_commands(&self.layers.root, &placeholder_scope) {
            // A template that does arithmetic on a port cannot be rendered with a label in its
            // place, and is shown with the placeholder number.
            let with_labels = labelled.iter().find(|other| other.table == command.table);
            let shown = with_labels.unwrap_or(&command);
            commands.push((shown.table.dotted(), shown.words.clone()));
        }
        commands
    }
}

/// The commands and URLs under `root`, in the order of a run. Those that cannot be rendered in
/// `scope` are left out, and so are those in a table whose `when` is false.
fn render_commands(root: &Node, scope: &Scope) -> Vec<RenderedCommand> {
    let mut commands = Vec::new();
    let mut skipped_tables = Vec::new();
    for matched in match_rules(root) {
        let Some(table) = matched.at.parent() else {
            continue;
        };
        if is_false_condition(&matched, scope) {
            skipped_tables.push(table);
        } else if let Some(command) = as_command_line(&matched)
            && let Ok(words) = command.render(scope)
        {
            commands.push(RenderedCommand { table, words });
        }
    }
    commands.retain(|command| {
        !skipped_tables
            .iter()
            .any(|skipped| command.table.starts_with(skipped))
    });
    commands
        .sort_by_key(|command| Section::containing(&command.table).and_then(Section::command_rank));
    commands
}

fn is_false_condition(matched: &RuleMatch, scope: &Scope) -> bool {
    if StringKind::of_rule(matched.rule) != Some(StringKind::Condition) {
        return false;
    }
    let condition = scalar_text(&matched.node.to_json());
    matches!(scope.evaluate_condition(&condition), Ok(false))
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
