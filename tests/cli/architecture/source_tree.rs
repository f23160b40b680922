//! What the architecture rules need to know about a crate, and how its paths are resolved.
//!
//! Paths are strings such as `crate::engine::run`. File names are relative to `src`.

use std::collections::BTreeMap;

/// A crate's modules, the paths that they mention, and the types that they define.
#[derive(Default)]
pub struct SourceTree {
    /// Every source file, whether or not a `mod` declares it.
    pub files: Vec<String>,
    /// The file that holds each module, inline modules included, by the module's absolute path.
    pub module_files: BTreeMap<String, String>,
    /// The names that `use` brings into each module, by the module's absolute path. A `use` inside
    /// a function is taken to apply to the function's whole module.
    pub imports: BTreeMap<String, Vec<Import>>,
    pub references: Vec<Reference>,
    pub types: Vec<TypeDefinition>,
}

/// Where a piece of code is, and the `cfg` conditions under which it is compiled.
#[derive(Clone, Default)]
pub struct Location {
    pub file: String,
    pub module: String,
    pub test_only: bool,
    /// The one operating system that the code is compiled for, if it is restricted to one.
    pub target_os: Option<String>,
}

/// One mention of a path, as it was written.
pub struct Reference {
    pub path: String,
    pub location: Location,
}

/// A struct, enum, union, trait or type alias.
pub struct TypeDefinition {
    pub name: String,
    pub location: Location,
}

/// One leaf of a `use` declaration.
pub struct Import {
    pub path: String,
    /// The name that it binds. A glob import has none.
    pub name: Option<String>,
    pub test_only: bool,
}

impl Import {
    /// What `path` stands for if it starts with a name that this import provides. For example,
    /// `use std::os;` turns `os::unix` into `std::os::unix`. A glob import may provide any name.
    fn expand(&self, path: &str) -> Option<String> {
        match &self.name {
            None => Some(format!("{}::{path}", self.path)),
            Some(name) if is_within(path, name) => Some(path.replacen(name, &self.path, 1)),
            Some(_) => None,
        }
    }
}

impl SourceTree {
    /// The absolute paths that a reference may stand for. Those in this crate start with `crate`.
    pub fn absolute_paths(&self, reference: &Reference) -> Vec<String> {
        let location = &reference.location;
        let mut imports = Vec::new();
        for import in self.imports.get(&location.module).into_iter().flatten() {
            if location.test_only || !import.test_only {
                imports.push(import);
            }
        }
        self.resolve(&reference.path, &location.module, &imports)
    }

    /// The files that a reference imports. Re-exports are not followed, so an item that is named
    /// through a `mod.rs` counts as an import of that `mod.rs`.
    pub fn imported_files(&self, reference: &Reference) -> Vec<&str> {
        self.absolute_paths(reference)
            .iter()
            .filter_map(|path| self.file_of(path))
            .collect()
    }

    /// The file of the innermost module in an absolute path, or `None` for another crate's path.
    fn file_of(&self, path: &str) -> Option<&str> {
        match self.module_files.get(path) {
            Some(file) => Some(file),
            None => self.file_of(parent_of(path)?),
        }
    }

    /// The absolute paths that `path` may stand for when it is written in `module`.
    fn resolve(&self, path: &str, module: &str, imports: &[&Import]) -> Vec<String> {
        if let Some(external) = path.strip_prefix("::") {
            return vec![external.to_owned()];
        }
        let first_segment = path.split("::").next().unwrap();
        if first_segment == "crate" {
            return vec![path.to_owned()];
        }
        let is_child_module = self
            .module_files
            .contains_key(&format!("{module}::{first_segment}"));
        if is_child_module || first_segment == "self" || first_segment == "super" {
            return vec![join_relative(module, path)];
        }

        let mut candidates = vec![path.to_owned()];
        for (index, import) in imports.iter().enumerate() {
            if let Some(expanded) = import.expand(path) {
                // An import is applied only once, or `use anyhow::anyhow;` would expand for ever.
                let mut other_imports = imports.to_vec();
                other_imports.remove(index);
                candidates.extend(self.resolve(&expanded, module, &other_imports));
            }
        }
        candidates
    }
}

/// Whether `path` is `ancestor` itself or something inside it.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

fn parent_of(path: &str) -> Option<&str> {
    path.rsplit_once("::").map(|(parent, _)| parent)
}

/// Follows a relative path from a module: `crate::a::b` and `super::c` give `crate::a::c`.
fn join_relative(module: &str, path: &str) -> String {
    let mut segments: Vec<&str> = module.split("::").collect();
    for segment in path.split("::") {
        if segment == "super" {
            segments.pop();
        } else if segment != "self" {
            segments.push(segment);
        }
    }
    segments.join("::")
}
