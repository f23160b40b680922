//! Parses TOML text into a tree of [`Node`]s.

use indexmap::IndexMap;
use serde_json::Number;
use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use super::diagnostic::InvalidManifest;
use super::node::{Node, NodeContent};
use super::source::{SourceSpan, SourceText};

/// The tree is processed recursively, so its depth is limited to protect the stack.
const MAX_NESTING_DEPTH: usize = 32;
/// A key is copied into the path of every value below it.
const MAX_KEY_BYTES: usize = 1024;

/// Why a text cannot be parsed, and where.
#[derive(Debug, thiserror::Error)]
#[error("{kind}")]
pub struct TomlError {
    span: SourceSpan,
    kind: TomlErrorKind,
}

impl TomlError {
    /// The byte at which the mistake starts.
    pub(super) fn offset(&self) -> usize {
        self.span.range.start
    }

    /// The error that quotes the mistake from `sources`.
    pub(super) fn quoted(&self, sources: &[SourceText]) -> InvalidManifest {
        InvalidManifest::at(sources, &self.span, self)
    }
}

#[derive(Debug, thiserror::Error)]
enum TomlErrorKind {
    /// Holds the message of the TOML parser, which does not quote the text.
    #[error("{0}")]
    Syntax(String),
    #[error("tables and arrays can be nested at most {MAX_NESTING_DEPTH} levels deep")]
    NestedTooDeeply,
    #[error("a key can be at most {MAX_KEY_BYTES} bytes long")]
    KeyTooLong,
    #[error("the number is too large")]
    IntegerTooLarge,
    #[error("a number must be finite")]
    NotFinite,
}

/// Parses `source` and appends it to `sources`, which the spans of the returned tree refer to.
pub(super) fn parse_source(
    source: SourceText,
    sources: &mut Vec<SourceText>,
) -> Result<Node, InvalidManifest> {
    let parsed = parse_toml(&source.text, sources.len());
    sources.push(source);
    parsed.map_err(|error| error.quoted(sources))
}

/// Parses `text`, which is the source with the index `source`.
pub fn parse_toml(text: &str, source: usize) -> Result<Node, TomlError> {
    let table = DeTable::parse(text).map_err(|error| TomlError {
        span: SourceSpan {
            source,
            range: error.span().unwrap_or_default(),
        },
        kind: TomlErrorKind::Syntax(error.message().to_owned()),
    })?;
    // An error about the manifest as a whole points at the start of the file.
    let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
    convert_value(root, source, 0)
}

fn convert_value(value: Spanned<DeValue>, source: usize, depth: usize) -> Result<Node, TomlError> {
    let span = SourceSpan {
        source,
        range: value.span(),
    };
    let error = |kind| TomlError {
        span: span.clone(),
        kind,
    };
    if depth > MAX_NESTING_DEPTH {
        return Err(error(TomlErrorKind::NestedTooDeeply));
    }
    let content = match value.into_inner() {
        DeValue::String(text) => NodeContent::Scalar(text.into()),
        DeValue::Boolean(flag) => NodeContent::Scalar(flag.into()),
        DeValue::Datetime(time) => NodeContent::Scalar(time.to_string().into()),
        DeValue::Integer(digits) => match i64::from_str_radix(digits.as_str(), digits.radix()) {
            Ok(integer) => NodeContent::Scalar(integer.into()),
            Err(_) => return Err(error(TomlErrorKind::IntegerTooLarge)),
        },
        DeValue::Float(digits) => match digits.as_str().parse().ok().and_then(Number::from_f64) {
            Some(number) => NodeContent::Scalar(number.into()),
            None => return Err(error(TomlErrorKind::NotFinite)),
        },
        DeValue::Array(items) => convert_array(items, source, depth)?,
        DeValue::Table(entries) => convert_table(entries, source, depth)?,
    };
    Ok(Node {
        content,
        key_span: span.clone(),
        value_span: span,
    })
}

fn convert_array(items: DeArray, source: usize, depth: usize) -> Result<NodeContent, TomlError> {
    let mut nodes = Vec::new();
    for item in items {
        nodes.push(convert_value(item, source, depth + 1)?);
    }
    Ok(NodeContent::Array(nodes))
}

fn convert_table(entries: DeTable, source: usize, depth: usize) -> Result<NodeContent, TomlError> {
    let mut nodes = IndexMap::new();
    for (key, value) in entries {
        let mut node = convert_value(value, source, depth + 1)?;
        node.key_span.range = key.span();
        if key.get_ref().len() > MAX_KEY_BYTES {
            return Err(TomlError {
                span: node.key_span,
                kind: TomlErrorKind::KeyTooLong,
            });
        }
        nodes.insert(String::from(key.into_inner()), node);
    }
    Ok(NodeContent::Table(nodes))
}
