//! Decides whether the results of two manifests can be compared. They cannot if the measurement
//! method differs. [`Section::comparability`] says which sections make up the method.

use serde_json::Value;

use super::canonical::{CanonicalManifest, are_equivalent, template_references};
use crate::manifest::loading::parse_toml;
use crate::manifest::top_level_keys::{Comparability, ProtocolKey, Section};
use crate::manifest::types::BASELINE;

/// The tables in a collector whose entries each define metrics of their own. Adding or removing an
/// entry does not change the others.
const NESTED_DEFINITION_TABLES: [&str; 2] = ["groups", "metrics"];

/// The parts of the measurement method in which two resolved manifests differ, as dotted keys.
pub fn method_changes(old: &str, new: &str) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    method_differences(&parse_canonical(old), &parse_canonical(new))
}

/// The sections that say how the app is started, and in which two resolved manifests differ.
pub fn launch_changes(old: &str, new: &str) -> Vec<&'static str> {
    changed_sections(
        Comparability::Launch,
        &parse_canonical(old),
        &parse_canonical(new),
    )
}

/// The keys whose change keeps results of the `old` canonical manifest from serving as a baseline
/// for the `new` one.
pub(super) fn incomparable_keys(old: &Value, new: &Value) -> Vec<String> {
    let mut keys = method_differences(old, new);
    for section in changed_sections(Comparability::Identity, old, new) {
        keys.push(section.into());
    }
    keys
}

/// A text that is not TOML counts as an empty manifest.
fn parse_canonical(resolved: &str) -> Value {
    match parse_toml(resolved, 0) {
        Ok(root) => CanonicalManifest::new(&root).json,
        Err(_) => Value::Null,
    }
}

/// The keys of the sections that have this bearing on comparability, and that differ.
fn changed_sections(comparability: Comparability, old: &Value, new: &Value) -> Vec<&'static str> {
    Section::ALL
        .iter()
        .filter(|section| section.comparability() == comparability)
        .map(|section| section.key())
        .filter(|key| old[key] != new[key])
        .collect()
}

/// The parts of the method in which two canonical manifests differ, as sorted dotted keys. The
/// variables that the method uses count as parts of it.
fn method_differences(old: &Value, new: &Value) -> Vec<String> {
    // All parts are JSON pointers until the end.
    let mut method_parts = Vec::new();
    let mut differing_parts = Vec::new();
    for section in Section::ALL {
        let key = section.key();
        match section.comparability() {
            Comparability::Method => method_parts.push(format!("/{key}")),
            Comparability::MethodByProtocolKey => {
                for protocol_key in ProtocolKey::ALL {
                    if protocol_key.is_part_of_method() {
                        method_parts.push(format!("/{key}/{}", protocol_key.key()));
                    }
                }
            }
            Comparability::MetricDefinitions => {
                for name in redefined_names(&old[key], &new[key]) {
                    differing_parts.push(format!("/{key}/{name}"));
                }
            }
            Comparability::Identity | Comparability::Launch | Comparability::Unaffected => {}
        }
    }
    // The orders in which arms take turns all measure the same, but running them together does not.
    let runs_together = |manifest: &Value| manifest["protocol"]["order"] == "together";
    if runs_together(old) != runs_together(new) {
        differing_parts.push("/protocol/order".into());
    }
    let mut variables = variables_used_in(new, &method_parts);
    variables.extend(variables_used_in(new, &shared_derived_metrics(old, new)));
    differing_parts.extend(changed_arm_variables(old, new, &variables));
    method_parts.extend(variables);
    for pointer in method_parts {
        let old_value = old.pointer(&pointer).unwrap_or(&Value::Null);
        let new_value = new.pointer(&pointer).unwrap_or(&Value::Null);
        if !are_equivalent(old_value, new_value) {
            differing_parts.push(pointer);
        }
    }
    differing_parts.sort();
    differing_parts.dedup();
    differing_parts
        .iter()
        .map(|pointer| pointer.trim_start_matches('/').replace('/', "."))
        .collect()
}

/// The JSON pointers of the derived metrics that both manifests have.
fn shared_derived_metrics(old: &Value, new: &Value) -> Vec<String> {
    let names = new["derived"]
        .as_object()
        .into_iter()
        .flat_map(|derived| derived.keys());
    names
        .filter(|name| old["derived"].get(name).is_some())
        .map(|name| format!("/derived/{name}"))
        .collect()
}

/// The JSON pointers of the variables that templates use in the parts of `manifest` at `pointers`.
fn variables_used_in(manifest: &Value, pointers: &[String]) -> Vec<String> {
    pointers
        .iter()
        .filter_map(|pointer| manifest.pointer(pointer))
        .flat_map(template_references)
        .filter(|name| name == "vars" || name.starts_with("vars."))
        .map(|name| format!("/{}", name.replace('.', "/")))
        .collect()
}

/// The JSON pointers of those `variables` whose value for an arm of `new` is not that for the arm
/// of `old` with which it is compared: the one of the same name, or else the only one.
fn changed_arm_variables(old: &Value, new: &Value, variables: &[String]) -> Vec<String> {
    let old_arms = arms(old);
    let mut pointers = Vec::new();
    for (name, new_arm) in arms(new) {
        let namesake = old_arms.iter().find(|(old_name, _)| *old_name == name);
        let old_arm = match (namesake, old_arms.as_slice()) {
            (Some((_, old_arm)), _) | (None, [(_, old_arm)]) => *old_arm,
            (None, _) => continue,
        };
        for variable in variables {
            let is_set_by_an_arm = old_arm
                .pointer(variable)
                .or(new_arm.pointer(variable))
                .is_some();
            let old_value = value_for_arm(old, old_arm, variable);
            let new_value = value_for_arm(new, new_arm, variable);
            if is_set_by_an_arm && !are_equivalent(old_value, new_value) {
                pointers.push(format!("/artifacts/{name}{variable}"));
            }
        }
    }
    pointers
}

/// The name and the table of each arm. A manifest without `artifacts` has a single arm.
fn arms(manifest: &Value) -> Vec<(&str, &Value)> {
    match manifest["artifacts"].as_object() {
        Some(arms) if !arms.is_empty() => arms
            .iter()
            .map(|(name, arm)| (name.as_str(), arm))
            .collect(),
        _ => vec![(BASELINE, &Value::Null)],
    }
}

/// The value of the variable at `pointer` in the runs of `arm`, which may override the manifest's.
fn value_for_arm<'a>(manifest: &'a Value, arm: &'a Value, pointer: &str) -> &'a Value {
    let value = arm.pointer(pointer).or(manifest.pointer(pointer));
    value.unwrap_or(&Value::Null)
}

/// The names that are in both tables of definitions, but are defined differently.
fn redefined_names<'a>(old_table: &Value, new_table: &'a Value) -> Vec<&'a String> {
    let Some(new_definitions) = new_table.as_object() else {
        return Vec::new();
    };
    let mut names = Vec::new();
    for (name, new_definition) in new_definitions {
        if let Some(old_definition) = old_table.get(name)
            && definitions_differ(old_definition, new_definition)
        {
            names.push(name);
        }
    }
    names
}

fn definitions_differ(old: &Value, new: &Value) -> bool {
    let tables = [old, new].into_iter().filter_map(Value::as_object);
    tables.flat_map(|table| table.keys()).any(|key| {
        if NESTED_DEFINITION_TABLES.contains(&key.as_str()) {
            !redefined_names(&old[key], &new[key]).is_empty()
        } else {
            old[key] != new[key]
        }
    })
}
