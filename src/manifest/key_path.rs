//! The address of a value in a manifest, such as `phases.0.steady`.

use std::borrow::Borrow;
use std::collections::HashSet;

/// The keys and array indexes that lead from the top of a manifest to a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeyPath(pub Vec<String>);

impl KeyPath {
    /// This path with one more key or index at its end.
    pub fn join(&self, key: impl ToString) -> Self {
        let mut keys = self.0.clone();
        keys.push(key.to_string());
        Self(keys)
    }

    /// The path as a JSON pointer, such as `/phases/0/steady`.
    pub fn pointer(&self) -> String {
        self.0
            .iter()
            .map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1")))
            .collect()
    }

    /// The path as messages show it, such as `phases.0.steady`.
    pub fn dotted(&self) -> String {
        self.0.join(".")
    }

    /// The keys as string slices, which slice patterns can match.
    pub fn keys(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    /// The path of the table or array that holds the value. The top of a manifest has none.
    pub fn parent(&self) -> Option<Self> {
        let (_, parent_keys) = self.0.split_last()?;
        Some(Self(parent_keys.to_vec()))
    }

    /// The value's own key or index.
    pub fn last_key(&self) -> Option<&str> {
        self.0.last().map(String::as_str)
    }

    /// Whether this path is one of `tables` or leads to something inside one.
    pub fn is_inside_any(&self, tables: &HashSet<Self>) -> bool {
        !tables.is_empty() && (0..=self.0.len()).any(|length| tables.contains(&self.0[..length]))
    }
}

impl Borrow<[String]> for KeyPath {
    fn borrow(&self) -> &[String] {
        &self.0
    }
}

/// Builds a [`KeyPath`] from keys and indexes, as in `key_path!["phases", 0, "steady"]`.
macro_rules! key_path {
    ($($key:expr),*) => { $crate::manifest::key_path::KeyPath(vec![$($key.to_string()),*]) };
}
pub(crate) use key_path;
