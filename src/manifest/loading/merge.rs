//! Merges one layer of a manifest over another.

use super::node::{Node, NodeContent};

/// The tables whose keys the user chooses. In these and below them, `kind` is an ordinary key that
/// does not select a variant.
const FREE_FORM_TABLES: [&str; 9] = [
    "vars", "notes", "env", "exports", "headers", "body", "case", "where", "labels",
];

/// The tables in which the user names each entry. Such a name is not a key of the schema, even if it
/// is spelled like one.
const TABLES_OF_NAMED_ENTRIES: [&str; 3] = ["collectors", "guards", "checks"];

/// Who defines the keys of the table that is being merged.
#[derive(Clone, Copy, PartialEq)]
enum TableKeys {
    Schema,
    EntryNames,
    FreeForm,
}

impl TableKeys {
    /// Who defines the keys of the child table `key`.
    fn below(self, key: &str) -> Self {
        match self {
            Self::EntryNames => Self::Schema,
            Self::Schema if TABLES_OF_NAMED_ENTRIES.contains(&key) => Self::EntryNames,
            Self::Schema if !FREE_FORM_TABLES.contains(&key) => Self::Schema,
            Self::Schema | Self::FreeForm => Self::FreeForm,
        }
    }
}

/// Merges `overlay` into `base`.
///
/// Tables are merged key by key, except that a table whose `kind` changes is replaced, since the
/// old variant's keys would be invalid in the new one. Arrays and scalars are replaced too, but a
/// table of indexes edits single items of an array, as in `phases.0.steady = "2s"`.
pub(super) fn merge(base: &mut Node, overlay: Node) {
    merge_node(base, overlay, TableKeys::Schema);
}

fn merge_node(base: &mut Node, overlay: Node, table_keys: TableKeys) {
    let changes_variant = table_keys == TableKeys::Schema && have_different_kinds(base, &overlay);
    let edits_existing_children = has_only_existing_keys(base, &overlay);
    match (&mut base.content, overlay.content) {
        (NodeContent::Table(entries), NodeContent::Table(overlay_entries)) if !changes_variant => {
            for (key, overlay_child) in overlay_entries {
                if let Some(child) = entries.get_mut(&key) {
                    merge_node(child, overlay_child, table_keys.below(&key));
                } else {
                    entries.insert(key, overlay_child);
                }
            }
        }
        (NodeContent::Array(_), NodeContent::Table(edits)) if edits_existing_children => {
            for (index, overlay_item) in edits {
                if let Some(item) = base.get_mut(&index) {
                    merge_node(item, overlay_item, table_keys);
                }
            }
        }
        (_, content) => *base = Node { content, ..overlay },
    }
}

/// Whether both nodes have a `kind`, and the two differ.
fn have_different_kinds(base: &Node, overlay: &Node) -> bool {
    let base_kind = base.get("kind").and_then(Node::as_str);
    let overlay_kind = overlay.get("kind").and_then(Node::as_str);
    base_kind.is_some() && overlay_kind.is_some() && base_kind != overlay_kind
}

/// Whether `overlay` has keys, and all of them are keys or indexes of `base`.
fn has_only_existing_keys(base: &Node, overlay: &Node) -> bool {
    let keys = overlay.keys();
    !keys.is_empty() && keys.iter().all(|key| base.get(key).is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::key_path::key_path;
    use crate::manifest::loading::parse::parse_toml;

    fn merged(base: &str, overlay: &str) -> Node {
        let mut node = parse_toml(base, 0).unwrap();
        merge(&mut node, parse_toml(overlay, 1).unwrap());
        node
    }

    #[test]
    fn tables_merge_and_other_values_are_replaced() {
        let node = merged(
            "t = { a = 1, list = [1, 2] }\nready = { kind = 'log', pattern = 'x' }\nvars = { kind = 'a', keep = 1 }",
            "t = { b = 2, list = [3] }\nready = { kind = 'http', url = 'u' }\nvars.kind = 'b'",
        );
        let expected = json!({
            "t": {"a": 1, "list": [3], "b": 2},
            "ready": {"kind": "http", "url": "u"},
            "vars": {"kind": "b", "keep": 1},
        });
        assert_eq!(node.to_json(), expected);
        assert_eq!(node.nearest(&key_path!["t", "a"]).value_span.source, 0);
        assert_eq!(node.nearest(&key_path!["t", "b"]).value_span.source, 1);
    }

    #[test]
    fn a_collector_may_have_the_name_of_a_free_form_table() {
        let node = merged(
            "collectors.notes = { kind = 'log', pattern = 'a' }",
            "collectors.notes = { kind = 'file', path = 'b' }",
        );
        let expected = json!({"collectors": {"notes": {"kind": "file", "path": "b"}}});
        assert_eq!(node.to_json(), expected);
    }

    #[test]
    fn an_index_edits_one_item_of_an_array() {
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
