//! The values that templates can name, and rendering against them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Object, Serde, ValueKind};
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};
use serde::{Deserialize, Serialize};

use super::error::TemplateError;

/// Far more instructions than any command line needs; a template that never ends runs out at once.
const FUEL: u64 = 100_000;
const MOST_ARGUMENTS: usize = 10_000;

static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_fuel(Some(FUEL));
    jinja.set_syntax(
        SyntaxConfig::builder()
            .keep_trailing_newline(true)
            .build()
            .unwrap_or_default(),
    );
    jinja.set_formatter(|out, state, value| match value.kind() {
        // Programs expect TOML's spelling, not Python's `True`.
        ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
        _ => minijinja::escape_formatter(out, state, value),
    });
    jinja
});

/// The `env` table. It cannot be listed, so a template gets only the variables that it names.
#[derive(Debug)]
struct Environ {
    hidden: bool,
}

impl Object for Environ {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        if self.hidden {
            Some(Value::from(PLACEHOLDER))
        } else {
            std::env::var(key.as_str()?).ok().map(Value::from)
        }
    }
}

/// Takes the place of a value that is not known, or not to be shown, while a manifest is checked.
pub const PLACEHOLDER: &str = "<unknown>";

/// What a template sees, and the folder that relative paths start from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scope {
    values: serde_json::Map<String, serde_json::Value>,
    dir: PathBuf,
    hide_env: bool,
}

impl Scope {
    pub fn new(dir: &Path, hide_env: bool) -> Self {
        Self {
            values: serde_json::Map::new(),
            dir: dir.into(),
            hide_env,
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn hides_env(&self) -> bool {
        self.hide_env
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.values
            .insert(name.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    /// The value at a dotted name.
    pub fn value(&self, name: &str) -> Result<&serde_json::Value, TemplateError> {
        let mut keys = name.split('.');
        let top = keys.next().and_then(|key| self.values.get(key));
        let found = top.and_then(|top| keys.try_fold(top, |table, key| table.get(key)));
        found.ok_or_else(|| {
            self.missing_part(name)
                .unwrap_or_else(|| TemplateError::Undefined {
                    name: name.into(),
                    suggestion: None,
                })
        })
    }

    fn context(&self) -> Value {
        let values = self
            .values
            .iter()
            .map(|(name, value)| (name.as_str(), Value::from(Serde(value))));
        Value::from_pairs(values.chain([(
            "env",
            Value::from_object(Environ {
                hidden: self.hide_env,
            }),
        )]))
    }

    pub fn render(&self, source: &str) -> Result<String, TemplateError> {
        if !source.contains('{') {
            return Ok(source.into());
        }
        JINJA
            .render_str(source, self.context())
            .map_err(|error| self.explain(source, &error))
    }

    /// Renders one argument. When it is nothing but an expression that gives a list, each item is an argument.
    pub fn render_arguments(&self, source: &str) -> Result<Vec<String>, TemplateError> {
        let expression = source
            .strip_prefix("{{")
            .and_then(|rest| rest.strip_suffix("}}"));
        let list = expression
            .filter(|expression| !expression.contains("}}"))
            .and_then(|expression| {
                JINJA
                    .compile_expression_owned(expression.to_owned())
                    .ok()?
                    .eval(self.context())
                    .ok()
            })
            .filter(|value| matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable));
        match list.and_then(|list| list.try_iter().ok()) {
            Some(items) => {
                let items: Vec<Value> = items.take(MOST_ARGUMENTS + 1).collect();
                if items.len() > MOST_ARGUMENTS {
                    return Err(TemplateError::TooManyArguments(MOST_ARGUMENTS));
                }
                let text = |item| JINJA.render_str("{{ item }}", minijinja::context! { item });
                items
                    .into_iter()
                    .map(|item| text(item).map_err(|error| describe(&error)))
                    .collect()
            }
            None => Ok(vec![self.render(source)?]),
        }
    }

    pub fn evaluate_condition(&self, condition: &str) -> Result<bool, TemplateError> {
        let source = condition_template(condition);
        if !condition.contains("{{") {
            return Ok(!self.render(&source)?.is_empty());
        }
        let text = self.render(&source)?;
        text.trim()
            .parse()
            .map_err(|_| TemplateError::NotBoolean(text.clone()))
    }

    /// Jinja says only that something is undefined; this finds out what.
    fn explain(&self, source: &str, error: &minijinja::Error) -> TemplateError {
        let mut names = referenced_names(source);
        // The name at the place of the error comes first: another one may be guarded by `default`.
        let place = error
            .range()
            .and_then(|range| source.get(range))
            .unwrap_or_default();
        names.sort_by_key(|name| (!name.contains(place), source.find(name.as_str())));
        let missing = names.iter().find_map(|name| self.missing_part(name));
        missing
            .filter(|_| error.kind() == ErrorKind::UndefinedError)
            .unwrap_or_else(|| describe(error))
    }

    fn missing_part(&self, dotted: &str) -> Option<TemplateError> {
        if JINJA.globals().any(|(name, _)| name == dotted) {
            return None;
        }
        let (mut table, mut path) = (self.context(), String::new());
        for key in dotted.split('.') {
            let Some(inner) = table
                .get_attr(key)
                .ok()
                .filter(|value| !value.is_undefined())
            else {
                let keys: Vec<String> = table
                    .try_iter()
                    .into_iter()
                    .flatten()
                    .map(|key| key.to_string())
                    .collect();
                if path == "env." {
                    return Some(TemplateError::VariableNotSet(key.into()));
                }
                let closest = closest_match(key, keys.iter().map(String::as_str));
                return Some(TemplateError::Undefined {
                    name: format!("{path}{key}"),
                    suggestion: closest.map(|closest| format!("{path}{closest}")),
                });
            };
            (table, path) = (inner, format!("{path}{key}."));
        }
        None
    }
}

/// A condition is an expression, with or without braces around it.
fn condition_template(condition: &str) -> String {
    if condition.contains("{{") {
        condition.into()
    } else {
        format!("{{% if {condition} %}}y{{% endif %}}")
    }
}

fn describe(error: &minijinja::Error) -> TemplateError {
    match error.kind() {
        ErrorKind::OutOfFuel => TemplateError::TooManySteps(FUEL),
        kind => TemplateError::Jinja {
            kind,
            detail: error.detail().map(str::to_owned),
        },
    }
}

/// The dotted names that a template takes from its scope.
pub fn referenced_names(source: &str) -> Vec<String> {
    let names = JINJA
        .template_from_str(source)
        .map(|template| template.undeclared_variables(true));
    names.unwrap_or_default().into_iter().collect()
}

pub fn check_syntax(source: &str) -> Result<(), TemplateError> {
    JINJA
        .template_from_str(source)
        .map(drop)
        .map_err(|error| describe(&error))
}

pub fn check_condition(condition: &str) -> Result<(), TemplateError> {
    check_syntax(&condition_template(condition))
}

/// The known word that `typed` is most likely a slip for.
pub fn closest_match<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    // The first measure knows shared beginnings, and the second swapped letters in short words.
    let likeness = |word: &str| {
        let one_slip = typed.len() > 2 && strsim::damerau_levenshtein(&typed, word) == 1;
        strsim::jaro_winkler(&typed, word) + if one_slip { 1.0 } else { 0.0 }
    };
    let scored = known
        .into_iter()
        .map(|word| (likeness(&word.to_lowercase()), word));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| word)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scope() -> Scope {
        let vars = json!({"poll": "2s", "on": true, "flags": ["-a", 2, false], "none": [], "text": "{{ 7 * 7 }}"});
        Scope::new(Path::new("/"), true).with("vars", vars)
    }

    #[test]
    fn a_value_put_in_stays_as_it_is() {
        assert_eq!(
            scope().render("{{ vars.text }} <{{ vars.on }}>\n").unwrap(),
            "{{ 7 * 7 }} <true>\n"
        );
    }

    #[test]
    fn a_list_becomes_several_arguments() {
        assert_eq!(
            scope().render_arguments("{{ vars.flags }}").unwrap(),
            ["-a", "2", "false"]
        );
        assert!(
            scope()
                .render_arguments("{{ vars.none }}")
                .unwrap()
                .is_empty()
        );
        assert_eq!(
            scope()
                .render_arguments("{{ vars.poll }} {{ vars.poll }}")
                .unwrap(),
            ["2s 2s"]
        );
    }

    #[test]
    fn an_undefined_name_is_named() {
        let error = scope()
            .render("{{ vars.other | default(1) }} {{ vars.pol }}")
            .unwrap_err()
            .to_string();
        assert_eq!(
            error,
            "`vars.pol` is not defined here; did you mean `vars.poll`?"
        );
        assert!(
            scope()
                .evaluate_condition("vars.of")
                .unwrap_err()
                .to_string()
                .contains("vars.of")
        );
    }

    #[test]
    fn conditions_work_with_and_without_braces() {
        for (condition, holds) in [
            ("vars.on", true),
            ("vars.poll == '1s'", false),
            ("{{ not vars.on }}", false),
        ] {
            assert_eq!(scope().evaluate_condition(condition), Ok(holds));
        }
    }

    #[test]
    fn an_endless_template_is_stopped() {
        let endless =
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
        assert!(
            scope()
                .render(endless)
                .unwrap_err()
                .to_string()
                .contains("does not end")
        );
    }
}
