//! The `notes` of a scenario or an artifact: free text that is copied into the report.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::template::scalar_text;

/// Either a string, or a table of labelled notes such as `{ commit = "86214bd" }`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(extend(
    "type" = ["string", "object"],
    "additionalProperties" = {"type": ["string", "number", "boolean"]}
))]
pub struct Notes(Value);

impl Notes {
    /// The notes as pairs of key and text. Notes written as a single string have an empty key.
    pub fn entries(&self) -> Vec<(String, String)> {
        match &self.0 {
            Value::Null => Vec::new(),
            Value::Object(notes) => notes
                .iter()
                .map(|(key, note)| (key.clone(), scalar_text(note)))
                .collect(),
            text => vec![(String::new(), scalar_text(text))],
        }
    }
}
