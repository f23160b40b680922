//! A manifest as a tree in which every value knows where it was written, and the merging of such trees.

use std::ops::Range;

use indexmap::IndexMap;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::diagnostic::Repair;

const DEEPEST: usize = 32;

pub use super::key_path::KeyPath;
pub(crate) use super::key_path::key_path;

/// A stretch of one source.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub source: usize,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub content: Content,
    pub origin: Origin,
    /// Where its key stands. For an item of an array, the item itself.
    pub key: Origin,
}

#[derive(Clone, Debug)]
pub enum Content {
    Scalar(Value),
    Array(Vec<Node>),
    Table(IndexMap<String, Node>),
}

impl Node {
    pub fn parse(text: &str, source: usize) -> Result<Self, (Origin, String)> {
        let table = DeTable::parse(text).map_err(|error| {
            (
                Origin {
                    source,
                    span: error.span().unwrap_or_default(),
                },
                error.message().to_owned(),
            )
        })?;
        Self::convert(
            Spanned::new(0..0, DeValue::Table(table.into_inner())),
            None,
            source,
            0,
        )
    }

    fn convert(
        value: Spanned<DeValue>,
        key: Option<Range<usize>>,
        source: usize,
        depth: usize,
    ) -> Result<Self, (Origin, String)> {
        let origin = Origin {
            source,
            span: value.span(),
        };
        if depth > DEEPEST {
            return Err((
                origin,
                format!("tables and arrays may be nested {DEEPEST} deep at most"),
            ));
        }
        let scalar = |value: Option<Value>, why: &str| {
            value
                .map(Content::Scalar)
                .ok_or_else(|| (origin.clone(), why.to_owned()))
        };
        let content = match value.into_inner() {
            DeValue::String(text) => Content::Scalar(text.into()),
            DeValue::Boolean(flag) => Content::Scalar(flag.into()),
            DeValue::Datetime(time) => Content::Scalar(time.to_string().into()),
            DeValue::Integer(number) => scalar(
                i64::from_str_radix(number.as_str(), number.radix())
                    .ok()
                    .map(Value::from),
                "the number is too large",
            )?,
            DeValue::Float(number) => {
                let finite = number
                    .as_str()
                    .parse()
                    .ok()
                    .and_then(serde_json::Number::from_f64);
                scalar(finite.map(Value::Number), "a number must be finite")?
            }
            DeValue::Array(items) => Content::Array(
                items
                    .into_iter()
                    .map(|item| Self::convert(item, None, source, depth + 1))
                    .collect::<Result<_, _>>()?,
            ),
            DeValue::Table(entries) => {
                let entry = |(key, value): (Spanned<_>, _)| {
                    let node = Self::convert(value, Some(key.span()), source, depth + 1)?;
                    Ok((String::from(key.into_inner()), node))
                };
                Content::Table(entries.into_iter().map(entry).collect::<Result<_, _>>()?)
            }
        };
        Ok(Self {
            content,
            key: key.map_or_else(|| origin.clone(), |span| Origin { source, span }),
            origin,
        })
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.content {
            Content::Table(entries) => entries.get(key),
            Content::Array(items) => items.get(key.parse::<usize>().ok()?),
            Content::Scalar(_) => None,
        }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        match &mut self.content {
            Content::Table(entries) => entries.get_mut(key),
            Content::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            Content::Scalar(_) => None,
        }
    }

    pub fn find(&self, at: &KeyPath) -> Option<&Self> {
        at.0.iter().try_fold(self, |node, key| node.get(key))
    }

    pub fn set(&mut self, at: &KeyPath, text: String) {
        if let Some(node) = at.0.iter().try_fold(self, |node, key| node.get_mut(key)) {
            node.content = Content::Scalar(text.into());
        }
    }

    pub(super) fn repair(&mut self, at: &KeyPath, repair: &Repair) -> Option<()> {
        let (key, above) = at.0.split_last()?;
        let parent = above.iter().try_fold(self, |node, key| node.get_mut(key))?;
        match (repair, &mut parent.content) {
            (Repair::Rename(new), Content::Table(entries)) => {
                let node = entries.shift_remove(key)?;
                entries.entry(new.clone()).or_insert(node);
            }
            (Repair::Replace(value), _) => {
                parent.get_mut(key)?.content = Content::Scalar(value.clone())
            }
            _ => _ = parent.take(key)?,
        }
        Some(())
    }

    /// The value at `at`, or the nearest one above it that exists.
    pub fn nearest(&self, at: &KeyPath) -> &Self {
        at.0.iter()
            .scan(self, |node, key| {
                node.get(key).inspect(|inner| *node = inner)
            })
            .last()
            .unwrap_or(self)
    }

    pub fn take(&mut self, key: &str) -> Option<Self> {
        if let Content::Table(entries) = &mut self.content {
            entries.shift_remove(key)
        } else {
            None
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (String, &Self)> {
        let (entries, items) = match &self.content {
            Content::Table(entries) => (Some(entries), None),
            Content::Array(items) => (None, Some(items)),
            Content::Scalar(_) => (None, None),
        };
        let indexed = items
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item));
        entries
            .into_iter()
            .flatten()
            .map(|(key, node)| (key.clone(), node))
            .chain(indexed)
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Scalar(value) = &self.content {
            value.as_str()
        } else {
            None
        }
    }

    /// Tables merge by key. Anything else is replaced, and so is a table whose `kind` changes.
    pub fn merge(&mut self, over: Self) {
        self.merge_below(over, false);
    }

    /// In `free` tables `kind` is one more name of the user's.
    fn merge_below(&mut self, over: Self, free: bool) {
        let kinds = self
            .get("kind")
            .and_then(Self::text)
            .zip(over.get("kind").and_then(Self::text));
        let same_kind = free || kinds.is_none_or(|(old, new)| old == new);
        // `phases.0.steady` reaches into an array.
        let indexes = over.entries().next().is_some()
            && over.entries().all(|(key, _)| self.get(&key).is_some());
        match (&mut self.content, over.content) {
            (Content::Table(entries), Content::Table(new)) if same_kind => {
                for (key, node) in new {
                    let free = free
                        || matches!(
                            key.as_str(),
                            "vars"
                                | "notes"
                                | "env"
                                | "exports"
                                | "headers"
                                | "body"
                                | "case"
                                | "where"
                                | "labels"
                        );
                    match entries.get_mut(&key) {
                        Some(old) => old.merge_below(node, free),
                        None => _ = entries.insert(key, node),
                    }
                }
            }
            (Content::Array(_), Content::Table(new)) if indexes => {
                for (key, node) in new {
                    self.get_mut(&key)
                        .into_iter()
                        .for_each(|old| old.merge_below(node.clone(), free));
                }
            }
            (_, content) => *self = Self { content, ..over },
        }
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::Array(items) => items.iter().map(Self::to_json).collect(),
            Content::Table(entries) => entries
                .iter()
                .map(|(key, node)| (key.clone(), node.to_json()))
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn merged(base: &str, over: &str) -> Node {
        let mut node = Node::parse(base, 0).unwrap();
        node.merge(Node::parse(over, 1).unwrap());
        node
    }

    #[test]
    fn tables_merge_and_the_rest_is_replaced() {
        let node = merged(
            "t = { a = 1, list = [1, 2] }\nready = { kind = 'log', pattern = 'x' }\nvars = { kind = 'a', keep = 1 }",
            "t = { b = 2, list = [3] }\nready = { kind = 'http', url = 'u' }\nvars.kind = 'b'",
        );
        let expected = json!({
            "t": {"a": 1, "list": [3], "b": 2}, "ready": {"kind": "http", "url": "u"}, "vars": {"kind": "b", "keep": 1}
        });
        assert_eq!(node.to_json(), expected);
        assert_eq!(
            [key_path!["t", "a"], key_path!["t", "b"]].map(|at| node.nearest(&at).origin.source),
            [0, 1]
        );
    }

    #[test]
    fn an_index_reaches_into_an_array() {
        let node = merged(
            "phases = [{ name = 'a' }, { name = 'b' }]",
            "phases.1.steady = '2s'",
        );
        assert_eq!(
            node.to_json(),
            json!({"phases": [{"name": "a"}, {"name": "b", "steady": "2s"}]})
        );
    }
}
