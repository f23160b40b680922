//! Finds out which name in a template is undefined. Jinja's own error says only that something is.

use minijinja::{ErrorKind, Value};

use super::error::TemplateError;
use super::jinja::{JINJA, referenced_names, to_template_error};
use super::suggestion::closest_match;

/// Converts an error from rendering `source` with `context`. If the error is an undefined value,
/// the result names it.
pub fn explain_render_error(
    error: &minijinja::Error,
    source: &str,
    context: &Value,
) -> TemplateError {
    if error.kind() != ErrorKind::UndefinedError {
        return to_template_error(error);
    }
    // The name at the place of the error is tried first, and then the others from left to right.
    // Those may be undefined without causing an error, because of a `default` filter.
    let text_at_error = error
        .range()
        .and_then(|range| source.get(range))
        .unwrap_or_default();
    let mut names = referenced_names(source);
    names.sort_by_key(|name| (!name.contains(text_at_error), source.find(name.as_str())));
    names
        .iter()
        .find_map(|name| find_undefined_part(name, context))
        .unwrap_or_else(|| to_template_error(error))
}

/// Follows a dotted name through `context`, and returns an error for the first part that is not
/// defined. Returns `None` if the whole name is defined.
pub fn find_undefined_part(dotted_name: &str, context: &Value) -> Option<TemplateError> {
    let is_builtin = JINJA.globals().any(|(name, _)| name == dotted_name);
    if is_builtin {
        return None;
    }
    let mut table = context.clone();
    let mut prefix = String::new();
    for key in dotted_name.split('.') {
        match table.get_attr(key) {
            Ok(value) if !value.is_undefined() => table = value,
            _ => return Some(missing_key_error(&table, &prefix, key)),
        }
        prefix.push_str(key);
        prefix.push('.');
    }
    None
}

/// Returns the error for a `key` that `table` lacks. `prefix` is the table's dotted name with a
/// final dot, or is empty at the top level.
fn missing_key_error(table: &Value, prefix: &str, key: &str) -> TemplateError {
    if prefix == "env." {
        return TemplateError::VariableNotSet(key.into());
    }
    let known_keys: Vec<String> = match table.try_iter() {
        Ok(keys) => keys.map(|known_key| known_key.to_string()).collect(),
        Err(_) => Vec::new(),
    };
    let closest = closest_match(key, known_keys.iter().map(String::as_str));
    TemplateError::Undefined {
        name: format!("{prefix}{key}"),
        suggestion: closest.map(|closest| format!("{prefix}{closest}")),
    }
}
