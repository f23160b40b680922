//! Walks two canonical manifests side by side, and lists the values that differ.

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::canonical::{CanonicalManifest, are_equivalent};
use super::change::ValueChange;
use crate::manifest::key_path::KeyPath;

/// The sections whose presence has a meaning in itself, unlike that of, say, an empty `gates`.
const SECTIONS_SIGNIFICANT_WHEN_EMPTY: [&str; 3] = ["launch", "attach", "suite"];
/// The nested tables that only group keys, and so mean the same whether they are empty or absent.
const GROUPING_TABLES: [&str; 5] = ["stop", "vars", "env", "groups", "minimums"];
/// The sections that are arrays in which the order does not matter.
const UNORDERED_SECTIONS: [&str; 3] = ["requires", "not_covered", "secrets"];

/// The values that differ. A key that is left out on one side has its default there, if it has one.
pub(super) fn find_changes(old: &CanonicalManifest, new: &CanonicalManifest) -> Vec<ValueChange> {
    let mut finder = ChangeFinder::default();
    finder.compare(&KeyPath::default(), Some(&old.json), Some(&new.json));
    let mut changes = finder.changes;
    for change in &mut changes {
        let pointer = change.at.pointer();
        if let Some(default) = old.defaults.get(&pointer).or(new.defaults.get(&pointer)) {
            change.old.get_or_insert_with(|| default.clone());
            change.new.get_or_insert_with(|| default.clone());
        }
    }
    changes
}

/// Collects the changes while two trees are compared.
#[derive(Default)]
struct ChangeFinder {
    changes: Vec<ValueChange>,
}

impl ChangeFinder {
    fn record(&mut self, at: &KeyPath, old: Option<&Value>, new: Option<&Value>) {
        self.changes.push(ValueChange {
            at: at.clone(),
            old: old.cloned(),
            new: new.cloned(),
        });
    }

    /// Compares the two values at `at`. `None` means that this side does not have the key.
    fn compare(&mut self, at: &KeyPath, old: Option<&Value>, new: Option<&Value>) {
        // With an empty value for the absent side, each entry is reported by itself.
        let empty = if is_same_when_absent_or_empty(at) {
            old.or(new).and_then(empty_like)
        } else {
            None
        };
        let old = old.or(empty.as_ref());
        let new = new.or(empty.as_ref());
        match (old, new) {
            (Some(Value::Object(old_table)), Some(Value::Object(new_table)))
                if is_same_variant(at, old_table, new_table) =>
            {
                self.compare_tables(at, old_table, new_table);
            }
            (Some(Value::Array(old_items)), Some(Value::Array(new_items))) if is_unordered(at) => {
                if !have_same_items(old_items, new_items) {
                    self.record(at, old, new);
                }
            }
            (Some(Value::Array(old_items)), Some(Value::Array(new_items)))
                if old_items.iter().chain(new_items).all(Value::is_object) =>
            {
                self.compare_arrays_of_tables(at, old_items, new_items);
            }
            (Some(old), Some(new)) if are_equivalent(old, new) => {}
            _ => self.record(at, old, new),
        }
    }

    fn compare_tables(&mut self, at: &KeyPath, old: &Map<String, Value>, new: &Map<String, Value>) {
        // Services start in the order in which they are written, so a new order is a change.
        if at.keys() == ["services"] {
            let old_order = order_of_shared_keys(old, new);
            let new_order = order_of_shared_keys(new, old);
            if old_order != new_order {
                self.record(at, Some(&old_order), Some(&new_order));
            }
        }
        let keys: IndexSet<&String> = old.keys().chain(new.keys()).collect();
        for key in keys {
            self.compare(&at.join(key), old.get(key), new.get(key));
        }
    }

    /// Compares arrays such as `phases` item by item. If their lengths differ, the equal items at
    /// both ends are skipped, so that an insertion does not make every later item look changed.
    fn compare_arrays_of_tables(&mut self, at: &KeyPath, mut old: &[Value], mut new: &[Value]) {
        let mut first_index = 0;
        if old.len() != new.len() {
            while let [old_first, old_rest @ ..] = old
                && let [new_first, new_rest @ ..] = new
                && old_first == new_first
            {
                old = old_rest;
                new = new_rest;
                first_index += 1;
            }
            while let [old_rest @ .., old_last] = old
                && let [new_rest @ .., new_last] = new
                && old_last == new_last
            {
                old = old_rest;
                new = new_rest;
            }
        }
        for offset in 0..old.len().max(new.len()) {
            self.compare(
                &at.join(first_index + offset),
                old.get(offset),
                new.get(offset),
            );
        }
    }
}

fn is_same_when_absent_or_empty(at: &KeyPath) -> bool {
    match at.keys().as_slice() {
        [] => false,
        [section] => !SECTIONS_SIGNIFICANT_WHEN_EMPTY.contains(section),
        [.., key] => GROUPING_TABLES.contains(key),
    }
}

/// An empty table or array, whichever `value` is.
fn empty_like(value: &Value) -> Option<Value> {
    match value {
        Value::Object(_) => Some(Value::Object(Map::new())),
        Value::Array(_) => Some(Value::Array(Vec::new())),
        _ => None,
    }
}

/// Tables of different kinds have different keys, so one replaces the other as a whole. In `vars`,
/// `kind` is an ordinary variable.
fn is_same_variant(at: &KeyPath, old: &Map<String, Value>, new: &Map<String, Value>) -> bool {
    // A matrix variable or a named table may be called `kind` too, but is not a text.
    let old_kind = old.get("kind").and_then(Value::as_str);
    let new_kind = new.get("kind").and_then(Value::as_str);
    old_kind == new_kind || at.last_key() == Some("vars")
}

/// Whether the array at `at` is a set, in which the order does not matter.
fn is_unordered(at: &KeyPath) -> bool {
    match at.keys().as_slice() {
        [section] => UNORDERED_SECTIONS.contains(section),
        // These are a variable's values, and the phases of a collector, a guard or a check.
        ["matrix", _] | [_, _, "phases"] => true,
        _ => false,
    }
}

fn have_same_items(a: &[Value], b: &[Value]) -> bool {
    a.iter().collect::<IndexSet<_>>() == b.iter().collect::<IndexSet<_>>()
}

/// An array of the keys of `table` that `other` has too, in the order of `table`.
fn order_of_shared_keys(table: &Map<String, Value>, other: &Map<String, Value>) -> Value {
    table
        .keys()
        .filter(|key| other.contains_key(*key))
        .cloned()
        .collect()
}
