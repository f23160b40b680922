//! The strings of a manifest by their type in the schema: finding them, and checking each as what it is.

use std::path::Path;

use serde_json::Value;

use super::diagnostic::{Problem, Repair, Source};
use super::node::{KeyPath, Node};
use super::schema::SCHEMA;
use crate::collect::{JsonPath, TimestampFormat};
use crate::platform::Signal;
use crate::template::{
    Pattern, Scope, check_condition, check_syntax, escape_literal, referenced_names,
};
use crate::units::{Expression, Quantity, Span, WrittenUnit};

/// A string, with the name of its definition in the schema.
pub struct Text {
    pub at: KeyPath,
    pub kind: &'static str,
    pub text: String,
}

impl Text {
    /// Whether it is rendered for each run, with all that is known then.
    pub fn is_template(&self) -> bool {
        matches!(
            self.kind,
            "Template" | "Path" | "DurationTemplate" | "CountTemplate"
        )
    }

    /// What is wrong with `value` as a value of this type.
    pub fn mistake_in(&self, value: &str) -> Option<String> {
        match self.kind {
            "Duration" | "DurationTemplate" => value.parse::<Span>().err(),
            "CountTemplate" => value
                .trim()
                .parse::<u32>()
                .err()
                .map(|_| format!("`{value}` is not a whole number")),
            "Quantity" => value.parse::<Quantity>().err(),
            "Size" => value.parse::<crate::units::ByteSize>().err(),
            "Unit" => value.parse::<WrittenUnit>().err(),
            "Regex" => value.parse::<Pattern>().err(),
            "Expression" => value.parse::<Expression>().err(),
            "JsonPath" => value.parse::<JsonPath>().err(),
            "Signal" => value.parse::<Signal>().err(),
            "Timestamp" => value.parse::<TimestampFormat>().err(),
            _ => None,
        }
    }

    pub fn check(&self) -> Option<Problem> {
        let mistake = match self.kind {
            "Condition" => check_condition(&self.text).err().map(String::from),
            _ if self.is_template() && self.text.contains('{') => {
                check_syntax(&self.text).err().map(String::from)
            }
            _ => self.mistake_in(&self.text),
        };
        let nul = self
            .text
            .contains('\0')
            .then(|| "a NUL character cannot be passed to a program".into());
        mistake
            .or(nul)
            .map(|why| Problem::new(self.at.clone(), why).repaired_by(self.stand_in()))
    }

    /// Units and expressions have none: what other checks make of one depends on just what it is.
    fn stand_in(&self) -> Option<Repair> {
        let value = match self.kind {
            "Template" | "Path" => "text".into(),
            "Condition" => "false".into(),
            "Quantity" => 0.into(),
            "Unit" | "Expression" => return None,
            kind => SCHEMA["definitions"][kind]["examples"].get(0)?.clone(),
        };
        Some(Repair::Replace(value))
    }
}

pub fn find(root: &Node) -> Vec<Text> {
    let mut found = Vec::new();
    walk(&SCHEMA, root, &KeyPath::default(), &mut |rule, node, at| {
        let typed = definition(rule).zip(node.text());
        found.extend(typed.map(|(kind, text)| Text {
            at: at.clone(),
            kind,
            text: text.into(),
        }));
    });
    found
}

/// The name of the definition that `rule` refers to.
pub fn definition(rule: &'static Value) -> Option<&'static str> {
    rule["$ref"].as_str()?.strip_prefix("#/definitions/")
}

/// Visits each value with every rule of the schema that applies to it.
pub fn walk(
    schema: &'static Value,
    node: &Node,
    at: &KeyPath,
    visit: &mut dyn FnMut(&'static Value, &Node, &KeyPath),
) {
    visit(schema, node, at);
    if let Some(kind) = definition(schema) {
        walk(&SCHEMA["definitions"][kind], node, at, visit);
    }
    let mut parts: Vec<&Value> = ["allOf", "anyOf"]
        .iter()
        .filter_map(|key| schema[key].as_array())
        .flatten()
        .collect();
    if let Some(test) = schema.get("if") {
        // Every `if` in the schema is about `kind`.
        let wanted = test["properties"]["kind"]["const"].as_str();
        let holds = node
            .get("kind")
            .is_some_and(|kind| wanted.is_none() || kind.text() == wanted);
        parts.extend(schema.get(if holds { "then" } else { "else" }));
    }
    parts
        .into_iter()
        .for_each(|part| walk(part, node, at, visit));
    for (key, inner) in node.entries() {
        let rule = schema["properties"]
            .get(&key)
            .or(schema.get("items"))
            .or(schema.get("additionalProperties"));
        rule.into_iter()
            .for_each(|rule| walk(rule, inner, &at.join(&key), visit));
    }
}

/// Renders the values that are the same for every run, such as the protocol's durations, from `vars`.
pub fn render_constants(root: &mut Node, texts: &mut [Text], scope: &Scope) -> Vec<Problem> {
    let mut problems = Vec::new();
    for text in texts.iter_mut().filter(|text| {
        matches!(text.kind, "Duration" | "Quantity" | "Size" | "Signal") && text.text.contains('{')
    }) {
        match scope.render(&text.text) {
            Ok(value) => {
                root.set(&text.at, value.clone());
                text.text = value;
            }
            Err(why) => {
                problems.push(Problem::new(text.at.clone(), why).repaired_by(text.stand_in()));
                text.kind = "Template";
            }
        }
    }
    problems
}

/// Makes the relative paths of files in other folders start at the scenario's folder, as all the rest do.
pub fn rebase_paths(root: &mut Node, texts: &mut [Text], sources: &[Source]) {
    for text in texts {
        let dir: &Path = &sources[root.nearest(&text.at).origin.source].dir;
        let keys: Vec<&str> = text.at.0.iter().map(String::as_str).collect();
        let has_folder = text.text.contains('/');
        let is_path = match keys[..] {
            // A bare name is a program on PATH, unless there is such a file.
            ["artifacts", _, "path"] => has_folder || dir.join(&text.text).exists(),
            [.., "command", "0"] | ["requires", _, "programs", _] => has_folder,
            _ => text.kind == "Path",
        };
        if is_path && dir != sources[0].dir && !text.text.starts_with(['/', '{']) {
            let way = pathdiff::diff_paths(dir, &sources[0].dir).unwrap_or(dir.into());
            text.text = joined(&escape_literal(&way.to_string_lossy()), &text.text);
            root.set(&text.at, text.text.clone());
        }
    }
}

/// `way` has no links in it, so a leading `..` of `path` takes a folder off it.
fn joined(way: &str, path: &str) -> String {
    let (above, last) = way.rsplit_once('/').unwrap_or((".", way));
    match path.strip_prefix("../") {
        Some(rest) if !matches!(last, "." | "..") => joined(above, rest),
        _ if way == "." && path.contains('/') => path.into(),
        _ => format!("{way}/{}", path.trim_start_matches("./")),
    }
}

/// The names under `ports` that any template uses.
pub fn port_names(texts: &[Text]) -> Vec<String> {
    let templates = texts
        .iter()
        .filter(|text| text.is_template() && text.text.contains("ports"));
    let names = templates.flat_map(|text| referenced_names(&text.text));
    let mut ports: Vec<String> = names
        .filter_map(|name| Some(name.strip_prefix("ports.")?.split('.').next()?.into()))
        .collect();
    ports.sort();
    ports.dedup();
    ports
}
