//! Paths into JSON documents, as the `json` and `command` collectors use them.

use std::str::FromStr;

use serde_json::Value;

use super::number;
use crate::units::manifest_string;

/// The JSONPath parser recurses at each bracket, so their number must be limited.
const MAX_BRACKETS: usize = 8;

/// Keys separated by dots, such as `timing.elapsed_s`, or a JSONPath whose `$` may be left out.
#[derive(Clone, Debug)]
pub struct JsonPath {
    /// The path as the manifest has it.
    text: String,
    query: serde_json_path::JsonPath,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidJsonPath {
    #[error("a path may have at most {MAX_BRACKETS} brackets")]
    TooManyBrackets,
    #[error("not a JSON path: {0}")]
    Syntax(serde_json_path::ParseError),
}

/// A path led to a value that is neither a number nor a string that holds one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{path}` is {value}, not a number")]
pub struct NonNumericValue {
    path: String,
    value: String,
}

impl FromStr for JsonPath {
    type Err = InvalidJsonPath;

    fn from_str(text: &str) -> Result<Self, InvalidJsonPath> {
        if text.matches(['(', '[']).count() > MAX_BRACKETS {
            return Err(InvalidJsonPath::TooManyBrackets);
        }
        let query = to_standard_syntax(text).parse();
        Ok(Self {
            text: text.into(),
            query: query.map_err(InvalidJsonPath::Syntax)?,
        })
    }
}

manifest_string!(JsonPath, "JsonPath", {
    "type": "string",
    "minLength": 1,
    "description": "A path into a JSON document: keys separated by dots, or a JSONPath \
        expression (RFC 9535). It is not a template.",
    "examples": ["timing.elapsed_s", "samples_ts[*]", "$.results[0]['mean time']"]
});

impl JsonPath {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The values in `document` that the path leads to.
    pub fn find<'a>(&self, document: &'a Value) -> Vec<&'a Value> {
        // A key can itself contain dots, so the whole path is tried as one key first.
        match document.get(&self.text) {
            Some(value) => vec![value],
            None => self.query.query(document).all(),
        }
    }

    /// The numbers that the path leads to. An array gives each of its items.
    pub fn numbers<'a>(
        &'a self,
        document: &'a Value,
    ) -> impl Iterator<Item = Result<f64, NonNumericValue>> + 'a {
        let values = self.find(document).into_iter().flat_map(items_or_self);
        values.map(|value| self.to_number(value))
    }

    fn to_number(&self, value: &Value) -> Result<f64, NonNumericValue> {
        let number = match value {
            Value::String(text) => number::parse(text, None).ok(),
            _ => value.as_f64(),
        };
        number.ok_or_else(|| NonNumericValue {
            path: self.text.clone(),
            value: number::excerpt(&value.to_string()),
        })
    }
}

/// Expands the short forms of a path to RFC 9535: `a.b c` becomes `$["a"]["b c"]`, `[0]` becomes
/// `$[0]`, and `a[*]` becomes `$.a[*]`.
fn to_standard_syntax(path: &str) -> String {
    if path.starts_with('$') {
        path.into()
    } else if path.starts_with('[') {
        format!("${path}")
    } else if path.contains(['[', '*']) {
        format!("$.{path}")
    } else {
        let to_selector = |key: &str| format!("[{}]", Value::from(key));
        let selectors: String = path.split('.').map(to_selector).collect();
        format!("${selectors}")
    }
}

/// The items of `value` if it is an array, and otherwise `value` alone.
pub fn items_or_self(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}
