//! A manifest as a tree in which every value knows where it was written.

use indexmap::IndexMap;
use serde_json::Value;

use super::source::SourceSpan;
use crate::manifest::key_path::KeyPath;
use crate::manifest::problem::Repair;

/// A TOML value with its location in the source text.
#[derive(Clone, Debug)]
pub struct Node {
    pub content: NodeContent,
    pub value_span: SourceSpan,
    /// An item of an array has no key, so this is then the same as `value_span`.
    pub key_span: SourceSpan,
}

/// The value of a [`Node`].
#[derive(Clone, Debug)]
pub enum NodeContent {
    Scalar(Value),
    Array(Vec<Node>),
    Table(IndexMap<String, Node>),
}

impl Node {
    /// The child with this key. In an array, the key is an index such as `"0"`.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.content {
            NodeContent::Table(entries) => entries.get(key),
            NodeContent::Array(items) => items.get(key.parse::<usize>().ok()?),
            NodeContent::Scalar(_) => None,
        }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        match &mut self.content {
            NodeContent::Table(entries) => entries.get_mut(key),
            NodeContent::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            NodeContent::Scalar(_) => None,
        }
    }

    /// The descendant at `path`.
    pub fn find(&self, path: &KeyPath) -> Option<&Self> {
        path.0.iter().try_fold(self, |node, key| node.get(key))
    }

    fn find_mut(&mut self, path: &KeyPath) -> Option<&mut Self> {
        path.0.iter().try_fold(self, |node, key| node.get_mut(key))
    }

    /// The descendant at `path` or, if there is none, its closest ancestor that exists.
    pub fn nearest(&self, path: &KeyPath) -> &Self {
        let mut node = self;
        for key in &path.0 {
            match node.get(key) {
                Some(child) => node = child,
                None => break,
            }
        }
        node
    }

    /// The entries of a table, or the items of an array with their indexes as keys.
    pub fn children(&self) -> Vec<(String, &Self)> {
        match &self.content {
            NodeContent::Table(entries) => entries
                .iter()
                .map(|(key, child)| (key.clone(), child))
                .collect(),
            NodeContent::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| (index.to_string(), item))
                .collect(),
            NodeContent::Scalar(_) => Vec::new(),
        }
    }

    /// The keys of [`Self::children`].
    pub fn keys(&self) -> Vec<String> {
        self.children().into_iter().map(|(key, _)| key).collect()
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.content {
            NodeContent::Scalar(value) => value.as_str(),
            NodeContent::Array(_) | NodeContent::Table(_) => None,
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.content, NodeContent::Table(_))
    }

    pub fn as_table_mut(&mut self) -> Option<&mut IndexMap<String, Self>> {
        match &mut self.content {
            NodeContent::Table(entries) => Some(entries),
            NodeContent::Array(_) | NodeContent::Scalar(_) => None,
        }
    }

    /// Removes an entry from a table, and keeps the order of the others.
    pub fn remove(&mut self, key: &str) -> Option<Self> {
        self.as_table_mut()?.shift_remove(key)
    }

    /// Replaces the value at `path`, if there is one. Errors still underline the original text.
    pub fn replace_with_string(&mut self, path: &KeyPath, text: &str) {
        if let Some(node) = self.find_mut(path) {
            node.content = NodeContent::Scalar(text.into());
        }
    }

    /// Applies `repair` to the entry at `path`, and returns whether there was such an entry.
    pub fn apply_repair(&mut self, path: &KeyPath, repair: &Repair) -> bool {
        let Some(key) = path.last_key() else {
            return false;
        };
        let Some(parent) = path.parent().and_then(|parent| self.find_mut(&parent)) else {
            return false;
        };
        match repair {
            Repair::RenameKey(new_key) => parent.rename_key(key, new_key),
            Repair::RemoveKey => parent.remove(key).is_some(),
            Repair::ReplaceValue(value) => {
                let Some(node) = parent.get_mut(key) else {
                    return false;
                };
                node.content = NodeContent::Scalar(value.clone());
                true
            }
        }
    }

    /// Returns whether the table had `old_key`. If it also has `new_key`, that entry is kept.
    fn rename_key(&mut self, old_key: &str, new_key: &str) -> bool {
        let Some(entries) = self.as_table_mut() else {
            return false;
        };
        let Some(node) = entries.shift_remove(old_key) else {
            return false;
        };
        entries.entry(new_key.into()).or_insert(node);
        true
    }

    /// The plain value, without locations.
    pub fn to_json(&self) -> Value {
        match &self.content {
            NodeContent::Scalar(value) => value.clone(),
            NodeContent::Array(items) => items.iter().map(Self::to_json).collect(),
            NodeContent::Table(entries) => entries
                .iter()
                .map(|(key, node)| (key.clone(), node.to_json()))
                .collect(),
        }
    }
}
