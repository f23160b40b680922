//! Rewrites a manifest in a canonical form, so that different spellings of the same thing compare
//! as equal. For example, `"120s"` equals `"2m"`, and a key that has its default value is left out.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::manifest::key_path::KeyPath;
use crate::manifest::loading::Node;
use crate::manifest::schema::{RuleMatch, match_rules};
use crate::manifest::typed_strings::StringKind;
use crate::platform::Signal;
use crate::step::StepAction;
use crate::template::{bare_condition_as_template, referenced_names, scalar_text};
use crate::units::Quantity;

/// Matches a template expression that is just a name, with any spacing, such as `{{vars.port}}`.
static PLAIN_SUBSTITUTION: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\{\{\s*([\w.]+)\s*\}\}").ok());

/// A manifest in canonical form.
pub(super) struct CanonicalManifest {
    pub json: Value,
    /// The canonical default of each key that the manifest gives, by JSON pointer.
    pub defaults: HashMap<String, Value>,
}

impl CanonicalManifest {
    /// The manifest need not be valid. A value that cannot be parsed keeps its spelling.
    pub fn new(root: &Node) -> Self {
        let matches = match_rules(root);
        let mut kinds_by_pointer = HashMap::new();
        for matched in &matches {
            if let Some(kind) = StringKind::of_rule(matched.rule) {
                kinds_by_pointer.insert(matched.at.pointer(), kind);
            }
        }

        let mut json = root.to_json();
        for (pointer, kind) in &kinds_by_pointer {
            if let Some(value) = json.pointer_mut(pointer)
                && let Some(spelling) = canonical_spelling(*kind, value)
            {
                *value = spelling.into();
            }
        }

        let mut defaults = HashMap::new();
        for matched in &matches {
            let schema_default = matched.rule.get("default").cloned();
            let Some(default) = schema_default.or_else(|| default_step_timeout(root, matched))
            else {
                continue;
            };
            let pointer = matched.at.pointer();
            let kind = kinds_by_pointer.get(&pointer);
            let spelling = kind.and_then(|kind| canonical_spelling(*kind, &default));
            let default = spelling.map_or(default, Value::from);
            if json.pointer(&pointer) == Some(&default) {
                remove_entry(&mut json, &matched.at);
            }
            defaults.insert(pointer, default);
        }
        Self { json, defaults }
    }
}

/// The default of `matched`, if it is the `timeout` of a step. It depends on the step's kind, so the
/// schema does not have it.
fn default_step_timeout(root: &Node, matched: &RuleMatch) -> Option<Value> {
    let is_timeout = matched.at.last_key() == Some("timeout")
        && matches!(
            StringKind::of_rule(matched.rule),
            Some(StringKind::DurationTemplate)
        );
    if !is_timeout {
        return None;
    }
    let step = root.nearest(&matched.at.parent()?).to_json();
    let timeout = StepAction::deserialize(step)
        .ok()?
        .kind()
        .default_timeout()?;
    Some(timeout.to_string().into())
}

/// `None` if the kind has only one spelling, or if `value` is not valid for it.
fn canonical_spelling(kind: StringKind, value: &Value) -> Option<String> {
    match kind {
        StringKind::Duration
        | StringKind::DurationTemplate
        | StringKind::RateTemplate
        | StringKind::Quantity
        | StringKind::Size => {
            let Quantity { value, unit } = scalar_text(value).parse().ok()?;
            Some(format!("{value} {unit}").trim_end().into())
        }
        StringKind::Signal => Some(value.as_str()?.parse::<Signal>().ok()?.to_string()),
        StringKind::Template | StringKind::CountTemplate => {
            let pattern = PLAIN_SUBSTITUTION.as_ref()?;
            Some(pattern.replace_all(&scalar_text(value), "{{ $1 }}").into())
        }
        StringKind::Path => Some(value.as_str()?.trim_start_matches("./").into()),
        StringKind::Condition
        | StringKind::Unit
        | StringKind::Regex
        | StringKind::Expression
        | StringKind::JsonPath
        | StringKind::Timestamp
        | StringKind::Other => None,
    }
}

/// Removes the entry at `at` from its table, and keeps the order of the others.
fn remove_entry(json: &mut Value, at: &KeyPath) {
    if let Some(table_path) = at.parent()
        && let Some(key) = at.last_key()
        && let Some(Value::Object(table)) = json.pointer_mut(&table_path.pointer())
    {
        table.shift_remove(key);
    }
}

/// Whether two values are equal, or are the same quantity in different units. This covers values
/// that the schema gives no type, such as `"1s"` and `"1000ms"` in `vars`.
pub(super) fn are_equivalent(a: &Value, b: &Value) -> bool {
    if a == b {
        return true;
    }
    match (as_scalable_quantity(a), as_scalable_quantity(b)) {
        (Some(a), Some(b)) => a == b,
        _ => false,
    }
}

/// The value as a quantity, if its unit takes prefixes, as seconds and bytes do.
fn as_scalable_quantity(value: &Value) -> Option<Quantity> {
    let quantity: Quantity = value.as_str()?.parse().ok()?;
    quantity.unit.has_prefixes().then_some(quantity)
}

/// The names, such as `vars.port`, that the templates in `value` refer to. Strings that do not
/// mention `vars` are skipped.
pub(super) fn template_references(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if text.contains("vars") => referenced_names(text),
        Value::Array(items) => items.iter().flat_map(template_references).collect(),
        Value::Object(entries) => entries.iter().flat_map(entry_references).collect(),
        _ => Vec::new(),
    }
}

/// The same for one entry of a table. A `when` is a template even without `{{ }}` around it.
fn entry_references((key, value): (&String, &Value)) -> Vec<String> {
    if key == "when"
        && let Some(template) = value.as_str().and_then(bare_condition_as_template)
    {
        return referenced_names(&template);
    }
    // The expression of a derived metric is no template, but names variables in the same way.
    if key == "expr"
        && let Some(expression) = value.as_str()
    {
        let words = expression.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.'));
        return words
            .filter(|word| word.starts_with("vars."))
            .map(String::from)
            .collect();
    }
    template_references(value)
}
