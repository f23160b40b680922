//! A case: one combination of the values of a scenario's matrix.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::template::scalar_text;

/// One combination of the matrix's variables. It is empty if the scenario has no matrix.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Case(pub serde_json::Map<String, serde_json::Value>);

impl Case {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `subject`, followed by this case in parentheses unless the case is empty.
    pub fn qualify(&self, subject: &str) -> String {
        if self.is_empty() {
            subject.into()
        } else {
            format!("{subject} ({self})")
        }
    }
}

/// For example, `model=small, threads=4`. A variable named `case` shows its value alone.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = Vec::new();
        for (name, value) in &self.0 {
            let value = scalar_text(value);
            if name == "case" {
                parts.push(value);
            } else {
                parts.push(format!("{name}={value}"));
            }
        }
        f.write_str(&parts.join(", "))
    }
}
