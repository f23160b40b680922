//! Parses a crate's sources with `syn`, and collects its modules, paths and type definitions.

use std::collections::BTreeMap;

use proc_macro2::{Group, TokenStream, TokenTree};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Ident, Item, Lit, LitStr, Meta, Token, UseTree};

use super::source_tree::{Import, Location, Reference, SourceTree, TypeDefinition};

/// Parses `lib.rs`, `main.rs` and every module that they declare, on any operating system.
/// `sources` holds the text of each file by its name relative to `src`.
pub fn parse(sources: &BTreeMap<String, String>) -> SourceTree {
    let mut collector = SourceCollector {
        sources,
        tree: SourceTree {
            files: sources.keys().cloned().collect(),
            ..SourceTree::default()
        },
        location: Location::default(),
    };
    // The binary is a crate of its own, so its root must not be taken for the library's.
    for (file, module) in [("lib.rs", "crate"), ("main.rs", "binary")] {
        if sources.contains_key(file) {
            collector.location = Location {
                module: module.to_owned(),
                ..Location::default()
            };
            collector.collect_file(file);
        }
    }
    collector.tree
}

/// Walks the syntax trees and fills in a `SourceTree`.
struct SourceCollector<'a> {
    sources: &'a BTreeMap<String, String>,
    tree: SourceTree,
    /// The location of the code that is being visited.
    location: Location,
}

impl SourceCollector<'_> {
    /// Visits `file` as the contents of the current module.
    fn collect_file(&mut self, file: &str) {
        let syntax = syn::parse_file(&self.sources[file])
            .unwrap_or_else(|error| panic!("cannot parse {file}: {error}"));
        self.location.file = file.to_owned();
        self.add_current_module();
        self.apply_conditions(&syntax.attrs);
        self.visit_file(&syntax);
    }

    /// The file of the current module, which is either `name.rs` or `name/mod.rs`.
    fn file_of_current_module(&self) -> String {
        let module = &self.location.module;
        let (_root, inside_crate) = module.split_once("::").unwrap();
        let stem = inside_crate.replace("::", "/");
        [format!("{stem}.rs"), format!("{stem}/mod.rs")]
            .into_iter()
            .find(|file| self.sources.contains_key(file))
            .unwrap_or_else(|| panic!("{module} has no file, and `#[path]` is not supported"))
    }

    fn add_current_module(&mut self) {
        let Location { module, file, .. } = self.location.clone();
        self.tree.module_files.insert(module, file);
    }

    fn add_reference(&mut self, path: String) {
        let location = self.location.clone();
        self.tree.references.push(Reference { path, location });
    }

    fn add_import(&mut self, path: String, name: Option<String>) {
        self.add_reference(path.clone());
        let import = Import {
            path,
            name,
            test_only: self.location.test_only,
        };
        let module = self.location.module.clone();
        self.tree.imports.entry(module).or_default().push(import);
    }

    /// Adds each leaf of a `use` tree. `parents` holds the segments that lead to `tree`.
    fn add_use_tree(&mut self, parents: &[String], tree: &UseTree) {
        // In `use a::{self}`, the leaf is `a` itself.
        let path_to = |ident: &Ident| {
            let mut segments = parents.to_vec();
            if ident != "self" || parents.is_empty() {
                segments.push(ident.to_string());
            }
            segments
        };
        match tree {
            UseTree::Path(branch) => self.add_use_tree(&path_to(&branch.ident), &branch.tree),
            UseTree::Group(group) => {
                for member in &group.items {
                    self.add_use_tree(parents, member);
                }
            }
            UseTree::Name(leaf) => {
                let segments = path_to(&leaf.ident);
                self.add_import(segments.join("::"), segments.last().cloned());
            }
            UseTree::Rename(leaf) => {
                let segments = path_to(&leaf.ident);
                self.add_import(segments.join("::"), Some(leaf.rename.to_string()));
            }
            UseTree::Glob(_) => self.add_import(parents.join("::"), None),
        }
    }

    /// Narrows the current location by the `#[cfg]` and `#[test]` among `attributes`.
    fn apply_conditions(&mut self, attributes: &[Attribute]) {
        for attribute in attributes {
            if attribute.path().is_ident("test") {
                self.location.test_only = true;
            } else if attribute.path().is_ident("cfg") {
                self.apply_cfg(&attribute.parse_args().unwrap());
            }
        }
    }

    /// Notes what a `cfg` predicate requires. `any(..)` and `not(..)` require nothing certain.
    fn apply_cfg(&mut self, predicate: &Meta) {
        match predicate {
            Meta::Path(path) if path.is_ident("test") => self.location.test_only = true,
            Meta::NameValue(pair) if pair.path.is_ident("target_os") => {
                if let Expr::Lit(value) = &pair.value
                    && let Lit::Str(name) = &value.lit
                {
                    self.location.target_os = Some(name.value());
                }
            }
            Meta::List(list) if list.path.is_ident("all") => {
                let parser = Punctuated::<Meta, Token![,]>::parse_terminated;
                for member in list.parse_args_with(parser).unwrap() {
                    self.apply_cfg(&member);
                }
            }
            _ => {}
        }
    }

    /// Finds the paths and `use` declarations in the tokens of a macro or an attribute. These need
    /// not be valid Rust as a whole, so parsing is attempted at every position.
    fn scan_tokens(&mut self, tokens: TokenStream) {
        let scan = |input: ParseStream| {
            while !input.is_empty() {
                if let Some(declaration) = try_parse::<syn::ItemUse>(input) {
                    self.visit_item_use(&declaration);
                } else if let Some(path) = try_parse::<syn::ExprPath>(input) {
                    self.visit_expr_path(&path);
                } else if let TokenTree::Group(group) = input.parse()? {
                    self.scan_tokens(group.stream());
                }
            }
            Ok(())
        };
        scan.parse2(tokens).unwrap();
    }

    /// Finds the paths that an attribute gives as strings, as in `#[serde(with = "crate::a")]`.
    fn scan_quoted_paths(&mut self, tokens: TokenStream) {
        for token in tokens {
            if let TokenTree::Group(group) = token {
                self.scan_quoted_paths(group.stream());
            } else if let Ok(string) = syn::parse2::<LitStr>(token.into())
                && let Ok(quoted) = string.parse::<syn::Type>()
            {
                self.visit_type(&quoted);
            }
        }
    }
}

impl Visit<'_> for SourceCollector<'_> {
    fn visit_item(&mut self, item: &Item) {
        let outer = self.location.clone();
        self.apply_conditions(attributes_of(item));
        if let Some(name) = name_of_defined_type(item) {
            self.tree.types.push(TypeDefinition {
                name: name.to_string(),
                location: self.location.clone(),
            });
        }
        visit::visit_item(self, item);
        self.location = outer;
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        let outer = self.location.clone();
        self.apply_conditions(&method.attrs);
        visit::visit_impl_item_fn(self, method);
        self.location = outer;
    }

    /// Enters the module. `visit_item`, which calls this, restores the location afterwards.
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.location.module += &format!("::{}", module.ident);
        if module.content.is_some() {
            self.add_current_module();
            visit::visit_item_mod(self, module);
        } else {
            self.collect_file(&self.file_of_current_module());
        }
    }

    fn visit_item_use(&mut self, declaration: &syn::ItemUse) {
        let root = root_segments(&declaration.leading_colon);
        self.add_use_tree(&root, &declaration.tree);
    }

    fn visit_item_extern_crate(&mut self, declaration: &syn::ItemExternCrate) {
        self.add_reference(format!("::{}", declaration.ident));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A single name is local, or else the `use` that brought it in is a reference already.
        if path.segments.len() > 1 {
            let mut segments = root_segments(&path.leading_colon);
            segments.extend(
                path.segments
                    .iter()
                    .map(|segment| segment.ident.to_string()),
            );
            self.add_reference(segments.join("::"));
        }
        visit::visit_path(self, path);
    }

    /// `pub(in crate::a)` names a module without depending on it, so its path is skipped.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.scan_tokens(without_dollar_signs(call.tokens.clone()));
    }

    fn visit_meta_list(&mut self, attribute: &syn::MetaList) {
        self.visit_path(&attribute.path);
        self.scan_tokens(attribute.tokens.clone());
        self.scan_quoted_paths(attribute.tokens.clone());
    }
}

/// The segments that a path starts with. An empty first segment joins to a leading `::`.
fn root_segments(leading_colon: &Option<Token![::]>) -> Vec<String> {
    match leading_colon {
        Some(_) => vec![String::new()],
        None => Vec::new(),
    }
}

/// Parses a `T` if one comes next, and otherwise consumes nothing.
fn try_parse<T: Parse>(input: ParseStream) -> Option<T> {
    let attempt = input.fork();
    let parsed = attempt.parse().ok()?;
    input.advance_to(&attempt);
    Some(parsed)
}

/// Drops every `$`, so that `$crate::a::$name` in a `macro_rules!` body parses as a path.
fn without_dollar_signs(tokens: TokenStream) -> TokenStream {
    let mut kept = Vec::new();
    for token in tokens {
        match token {
            TokenTree::Punct(punct) if punct.as_char() == '$' => {}
            TokenTree::Group(group) => {
                let inside = without_dollar_signs(group.stream());
                kept.push(Group::new(group.delimiter(), inside).into());
            }
            other => kept.push(other),
        }
    }
    TokenStream::from_iter(kept)
}

fn name_of_defined_type(item: &Item) -> Option<&Ident> {
    match item {
        Item::Enum(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        Item::Union(item) => Some(&item.ident),
        _ => None,
    }
}

fn attributes_of(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::ExternCrate(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::ForeignMod(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Trait(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        Item::Union(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => &[],
    }
}
