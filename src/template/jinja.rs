//! The Jinja engine as manifests use it, and what can be learned of a template without rendering
//! it.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use regex::Regex;

use super::depth::check_depth;
use super::engine_calls::watched;
use super::error::TemplateError;

/// This is far more than any command line needs, yet an endless template reaches it at once. The
/// engine also charges an instruction for every 64 bytes that it creates, which limits its memory.
pub const MAX_INSTRUCTIONS: u64 = 100_000;

/// The engine. An undefined name is an error, and a trailing newline is kept.
pub static JINJA: LazyLock<Environment<'static>> = LazyLock::new(create_engine);

fn create_engine() -> Environment<'static> {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_fuel(Some(MAX_INSTRUCTIONS));
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    jinja.set_syntax(syntax.unwrap_or_default());
    jinja.set_formatter(|output, state, value| match value.kind() {
        // Programs expect TOML's `true`, and not Python's `True`.
        ValueKind::Bool => Ok(write!(output, "{}", value.is_true())?),
        _ => minijinja::escape_formatter(output, state, value),
    });
    jinja
}

/// Converts an error of the engine into one of ours.
pub fn to_template_error(error: &minijinja::Error) -> TemplateError {
    match error.kind() {
        ErrorKind::OutOfFuel => TemplateError::TooManySteps(MAX_INSTRUCTIONS),
        kind => TemplateError::Jinja {
            kind,
            detail: error.detail().map(str::to_owned),
        },
    }
}

/// The dotted names, such as `vars.port`, that a template takes from its scope. A template with a
/// syntax error has none.
pub fn referenced_names(source: &str) -> Vec<String> {
    if check_depth(source).is_err() {
        return Vec::new();
    }
    let Ok(template) = watched(|| JINJA.template_from_str(source)) else {
        return Vec::new();
    };
    let include_attributes = true;
    let names = template.undeclared_variables(include_attributes);
    names.into_iter().collect()
}

/// The environment variables that the templates and conditions in `text` name, as `env.NAME` or as
/// `env["NAME"]`.
pub fn environment_variables_in(text: &str) -> Vec<String> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\benv(?:\.|\[[\s\\"']*)(\w+)"#).expect("the regex is valid")
    });
    let references = REFERENCE.captures_iter(text);
    references.map(|captures| captures[1].to_owned()).collect()
}

pub fn check_syntax(source: &str) -> Result<(), TemplateError> {
    check_depth(source)?;
    match watched(|| JINJA.template_from_str(source)) {
        Ok(_) => Ok(()),
        Err(error) => Err(to_template_error(&error)),
    }
}

/// Checks the syntax of a condition, which may be written with or without `{{ }}` around it.
pub fn check_condition(condition: &str) -> Result<(), TemplateError> {
    match bare_condition_as_template(condition) {
        Some(template) => check_syntax(&template),
        None => check_syntax(condition),
    }
}

/// For a condition without `{{ }}`, returns a template that renders to some text if it is true, and
/// to none if it is false. Returns `None` for a condition that is a template already.
pub fn bare_condition_as_template(condition: &str) -> Option<String> {
    let is_bare = !condition.contains("{{");
    is_bare.then(|| format!("{{% if {condition} %}}y{{% endif %}}"))
}

/// Returns a template that renders to exactly `text`.
pub fn escape_literal(text: &str) -> String {
    text.replace('{', "{{ '{' }}")
}
