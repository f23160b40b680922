//! One value that differs between two manifests, and how it is put into words.

use std::collections::HashSet;
use std::fmt;

use serde_json::Value;

use crate::manifest::key_path::KeyPath;
use crate::manifest::schema::to_toml;
use crate::template::scalar_text;
use crate::units::{Quantity, Scale, Unit};

/// A value that was added, removed or replaced.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ValueChange {
    pub at: KeyPath,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

/// How a number or a quantity changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NumericChange {
    Decreased,
    NotDecreased,
    /// A value is missing or is not a number, or the two have different units.
    Unknown,
}

impl ValueChange {
    pub fn is_addition(&self) -> bool {
        self.old.is_none()
    }

    pub fn is_removal(&self) -> bool {
        self.new.is_none()
    }

    /// Whether the old value was `true`.
    pub fn is_switched_off(&self) -> bool {
        self.old == Some(Value::Bool(true))
    }

    pub fn is_decrease(&self) -> bool {
        self.numeric_change() == NumericChange::Decreased
    }

    pub fn numeric_change(&self) -> NumericChange {
        let Some(old) = self.old.as_ref().and_then(as_quantity) else {
            return NumericChange::Unknown;
        };
        let Some(new) = self.new.as_ref().and_then(as_quantity) else {
            return NumericChange::Unknown;
        };
        // Zero is the same in every unit.
        if old.unit != new.unit && old.value != 0.0 && new.value != 0.0 {
            NumericChange::Unknown
        } else if new.value < old.value {
            NumericChange::Decreased
        } else {
            NumericChange::NotDecreased
        }
    }

    /// Whether the old value was an array with an item that the new value lacks.
    pub fn removes_an_item(&self) -> bool {
        has_item_missing_from(&self.old, &self.new)
    }

    /// Whether the new value is an array with an item that the old value lacked.
    pub fn adds_an_item(&self) -> bool {
        has_item_missing_from(&self.new, &self.old)
    }
}

fn has_item_missing_from(array: &Option<Value>, other: &Option<Value>) -> bool {
    let Some(Value::Array(items)) = array else {
        return false;
    };
    match other {
        Some(Value::Array(other_items)) => {
            let other_items: HashSet<&Value> = other_items.iter().collect();
            items.iter().any(|item| !other_items.contains(item))
        }
        _ => !items.is_empty(),
    }
}

fn as_quantity(value: &Value) -> Option<Quantity> {
    scalar_text(value).parse().ok()
}

impl fmt::Display for ValueChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let key = self.at.dotted();
        let old = self.old.as_ref().map(display_value);
        let new = self.new.as_ref().map(display_value);
        match (old, new) {
            (Some(old), Some(new)) => write!(f, "{key} changed from {old} to {new}"),
            (Some(old), None) => write!(f, "{key} was removed; it was {old}"),
            (None, new) => write!(f, "{key} was added: {}", new.unwrap_or_default()),
        }
    }
}

/// The canonical form has quantities in their base units, so they are scaled back for reading. Any
/// other value is shown as TOML.
fn display_value(value: &Value) -> String {
    if let Some(text) = value.as_str()
        && let Ok(quantity) = text.parse::<Quantity>()
        && (quantity.unit.has_prefixes() || quantity.unit == Unit::percent())
    {
        return Scale::new(&quantity.unit, quantity.value).format_short(quantity.value);
    }
    to_toml(value)
}
