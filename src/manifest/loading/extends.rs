//! Reads a manifest file and, recursively, the files that its `extends` key names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::diagnostic::InvalidManifest;
use super::foreign_file::{check_keys, declares_format, refuse_unparsable};
use super::merge::merge;
use super::node::{Node, NodeContent};
use super::parse::parse_toml;
use super::source::{FileSource, NamedBy, SourceText, relative_to_working_dir, working_dir};
use crate::template::budget::{self, Resource};

const MAX_FILES: usize = 32;
/// A smaller file counts as this large in the budget, because finding and checking it takes time too.
const MIN_CHARGED_BYTES: usize = 8 << 10;

/// Why an entry of `extends` is refused.
#[derive(Debug, thiserror::Error)]
enum ExtendsError {
    #[error("`extends` must be a path, or an array of paths")]
    NotAPath,
    #[error("only a `.toml` file can be extended")]
    NotToml,
    #[error("cannot read this file: {0}")]
    Unreadable(anyhow::Error),
    #[error("`extends` forms a cycle: this file extends itself, directly or through other files")]
    Cycle,
    #[error("a manifest can consist of at most {MAX_FILES} files, including those that it extends")]
    TooManyFiles,
}

/// Returns the file at `path` merged over the files that it extends, and the texts of all those
/// files. The text of `path` itself is the first. `schema` has the keys that the files may have.
pub(super) fn read_with_parents(
    file_source: &FileSource,
    path: &Path,
    mut named_by: NamedBy,
    schema: &Value,
) -> Result<(Node, Vec<SourceText>)> {
    let canonical_path = file_source
        .locate(&working_dir()?, path)
        .with_context(|| format!("cannot read {}", file_source.name(path)))?;
    if file_source.passes_through_link(path) {
        named_by = NamedBy::AnotherFile;
    }
    let mut reader = ExtendsReader {
        file_source,
        schema,
        sources: Vec::new(),
        open_files: Vec::new(),
    };
    let root = reader.read_file(&canonical_path, path, named_by)?;
    Ok((root, reader.sources))
}

/// The state of a depth-first walk along `extends`.
struct ExtendsReader<'a> {
    file_source: &'a FileSource,
    schema: &'a Value,
    /// Every file that was read so far.
    sources: Vec<SourceText>,
    /// The files whose parents are being read. Reaching one of them again is a cycle.
    open_files: Vec<PathBuf>,
}

impl ExtendsReader<'_> {
    /// Reads the file at the canonical `path`, which messages call `shown_path`. A later parent
    /// overrides an earlier one, and the file overrides them all.
    fn read_file(&mut self, path: &Path, shown_path: &Path, named_by: NamedBy) -> Result<Node> {
        let name = self.file_source.name(shown_path);
        let text = self
            .file_source
            .read(path)
            .with_context(|| format!("cannot read {name}"))?;
        budget::spend(Resource::ManifestText, text.len().max(MIN_CHARGED_BYTES))?;
        let dir = path.parent().unwrap_or(path);
        let source = SourceText {
            name,
            text,
            dir: dir.into(),
        };
        let may_be_foreign = named_by == NamedBy::AnotherFile && !declares_format(&source.text);
        let index = self.sources.len();
        self.sources.push(source);
        let source = &self.sources[index];
        let mut file = match parse_toml(&source.text, index) {
            Ok(file) => file,
            Err(error) if may_be_foreign => return Err(refuse_unparsable(source, &error).into()),
            Err(error) => return Err(error.quoted(&self.sources).into()),
        };
        let mut key_check = Ok(());
        if may_be_foreign {
            key_check = check_keys(&file, source, self.schema);
        }

        let mut parents = Ok(None);
        if let Some(extends) = file.remove("extends") {
            self.open_files.push(path.into());
            parents = self.read_parents(extends, dir);
            self.open_files.pop();
        }
        // This error comes before those about the parents, which would quote a line of this file.
        let inherits_format =
            matches!(&parents, Ok(Some(merged)) if merged.get("format").is_some());
        if !inherits_format {
            key_check?;
        }

        let Some(mut merged) = parents? else {
            return Ok(file);
        };
        // An error about the manifest as a whole should point at this file, not at a parent.
        merged.value_span = file.value_span.clone();
        merge(&mut merged, file);
        Ok(merged)
    }

    /// Reads and merges the files that the value of `extends` names. `None` for an empty array.
    fn read_parents(&mut self, extends: Node, dir: &Path) -> Result<Option<Node>> {
        let entries = match extends.content {
            NodeContent::Array(entries) => entries,
            NodeContent::Scalar(_) | NodeContent::Table(_) => vec![extends],
        };
        let mut merged = None;
        for entry in entries {
            let path = self
                .locate_parent(&entry, dir)
                .map_err(|error| InvalidManifest::at(&self.sources, &entry.value_span, error))?;
            let shown_path = relative_to_working_dir(&path);
            let parent = self.read_file(&path, shown_path, NamedBy::AnotherFile)?;
            match &mut merged {
                Some(earlier_parents) => merge(earlier_parents, parent),
                None => merged = Some(parent),
            }
        }
        Ok(merged)
    }

    /// The canonical path of the file that one entry of `extends` names, if it may be read.
    fn locate_parent(&self, entry: &Node, dir: &Path) -> Result<PathBuf, ExtendsError> {
        let written = entry.as_str().ok_or(ExtendsError::NotAPath)?;
        if !written.ends_with(".toml") {
            return Err(ExtendsError::NotToml);
        }
        let path = self
            .file_source
            .locate(dir, written.as_ref())
            .map_err(ExtendsError::Unreadable)?;
        if self.open_files.contains(&path) {
            return Err(ExtendsError::Cycle);
        }
        if self.sources.len() >= MAX_FILES {
            return Err(ExtendsError::TooManyFiles);
        }
        Ok(path)
    }
}
