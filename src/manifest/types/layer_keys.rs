//! The top-level keys `format`, `extends` and `profiles`. Loading consumes them, so they are in the
//! schema but are not fields of `Scenario`.

use schemars::Schema;
use serde_json::{Value, json};

/// The version of the manifest format that this build reads.
pub const FORMAT_VERSION: u64 = 1;

/// Adds the three keys to the schema of a scenario: `format` and `extends` before the scenario's
/// own keys, and `profiles` after them.
pub fn add_layer_keys(schema: &mut Schema) {
    let mut properties = json!({
        "format": {"description": "The version of the manifest format.", "const": FORMAT_VERSION},
        "extends": {
            "description": "One or more manifests to inherit from. Later files override earlier \
                ones, and this file overrides them all.",
            "type": ["string", "array"],
            "items": {"type": "string"}
        },
    });
    if let Some(Value::Object(scenario_properties)) = schema.get("properties") {
        for (key, rule) in scenario_properties {
            properties[key] = rule.clone();
        }
    }
    properties["profiles"] = json!({
        "description": "Named sets of overrides for any part of the manifest. `--profile NAME` \
            applies one of them.",
        "type": "object",
        "additionalProperties": {"type": "object"}
    });
    schema.insert("properties".into(), properties);
    schema.insert("required".into(), json!(["format", "name"]));
}
