//! The architecture rules. Each function returns one message for each violation that it finds.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::source_tree::{Location, SourceTree, is_within};

/// The crates and modules that only `platform` may use outside tests.
const UNIX_APIS: [&str; 4] = ["libc", "rustix", "signal_hook", "std::os::unix"];

/// For each file, the files that it imports, each with the first path that does so.
type ImportGraph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a str>>;

/// The top-level module that a file belongs to. `lib.rs` and `main.rs` belong to none.
fn layer_of(file: &str) -> Option<&str> {
    if file == "lib.rs" || file == "main.rs" {
        return None;
    }
    file.split(['/', '.']).next()
}

/// Finds top-level modules that are missing from `layers`, and layers that do not exist.
pub fn layer_list_mismatches(tree: &SourceTree, layers: &[&str]) -> Vec<String> {
    let existing: BTreeSet<&str> = tree
        .files
        .iter()
        .filter_map(|file| layer_of(file))
        .collect();
    let listed: BTreeSet<&str> = layers.iter().copied().collect();
    let mut violations = Vec::new();
    for module in existing.difference(&listed) {
        violations.push(format!("`{module}` is missing from the list of layers"));
    }
    for layer in listed.difference(&existing) {
        violations.push(format!("the layer `{layer}` does not exist"));
    }
    violations
}

/// Finds files that use a layer above their own. The rule holds for test code too.
///
/// `lib.rs` is above every layer, but tests may use the helpers that it holds for them.
pub fn upward_imports(tree: &SourceTree, layers: &[&str]) -> Vec<String> {
    let depth_of = |layer: &str| layers.iter().position(|listed| *listed == layer);
    let mut violations = BTreeSet::new();
    for reference in &tree.references {
        let file = &reference.location.file;
        let Some(depth) = layer_of(file).and_then(depth_of) else {
            continue;
        };
        for imported in tree.imported_files(reference) {
            match layer_of(imported) {
                Some(layer) if layers[..depth].contains(&layer) => {
                    violations.insert(format!("{file} uses `{layer}`, which is above it"));
                }
                None if !reference.location.test_only => {
                    violations.insert(format!("{file} uses {imported}, which is above it"));
                }
                _ => {}
            }
        }
    }
    violations.into_iter().collect()
}

/// Finds files that import each other in a circle, leaving out test code. Every file that is on a
/// circle appears in at least one message.
pub fn import_cycles(tree: &SourceTree) -> Vec<String> {
    let graph = import_graph(tree);
    let mut reported_files = BTreeSet::new();
    let mut violations = Vec::new();
    for file in graph.keys() {
        if !reported_files.contains(file)
            && let Some(cycle) = shortest_cycle(&graph, file)
        {
            violations.push(describe_cycle(&graph, &cycle));
            reported_files.extend(cycle);
        }
    }
    violations
}

fn import_graph(tree: &SourceTree) -> ImportGraph<'_> {
    let mut graph = ImportGraph::new();
    for reference in &tree.references {
        if reference.location.test_only {
            continue;
        }
        let file = reference.location.file.as_str();
        for imported in tree.imported_files(reference) {
            if imported != file {
                let imports = graph.entry(file).or_default();
                imports.entry(imported).or_insert(&reference.path);
            }
        }
    }
    graph
}

/// The shortest chain of imports that starts and ends with `start`, by breadth-first search.
fn shortest_cycle<'a>(graph: &ImportGraph<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut visited = BTreeSet::new();
    let mut chains = VecDeque::from([vec![start]]);
    while let Some(chain) = chains.pop_front() {
        let Some(imports) = graph.get(chain.last().unwrap()) else {
            continue;
        };
        for &imported in imports.keys() {
            let mut longer = chain.clone();
            longer.push(imported);
            if imported == start {
                return Some(longer);
            }
            if visited.insert(imported) {
                chains.push_back(longer);
            }
        }
    }
    None
}

/// Shows each file with the path by which it imports the next, as in
/// `a.rs (b::B) -> b.rs (a::A) -> a.rs`.
fn describe_cycle(graph: &ImportGraph, cycle: &[&str]) -> String {
    let mut text = String::new();
    for (file, next) in cycle.iter().zip(&cycle[1..]) {
        text += &format!("{file} ({}) -> ", graph[file][next]);
    }
    text + cycle[0]
}

/// Finds files outside `platform` that use a Unix API, leaving out test code.
pub fn unix_calls_outside_platform(tree: &SourceTree) -> Vec<String> {
    let mut violations = BTreeSet::new();
    for reference in &tree.references {
        let file = &reference.location.file;
        if reference.location.test_only || layer_of(file) == Some("platform") {
            continue;
        }
        let paths = tree.absolute_paths(reference);
        for api in UNIX_APIS {
            if paths.iter().any(|path| is_within(path, api)) {
                violations.insert(format!("{file} uses `{api}`, which only `platform` may"));
            }
        }
    }
    violations.into_iter().collect()
}

/// Finds names that more than one type has. The rule holds for test code too.
pub fn duplicate_type_names(tree: &SourceTree) -> Vec<String> {
    let mut locations_by_name: BTreeMap<&str, Vec<&Location>> = BTreeMap::new();
    for definition in &tree.types {
        let locations = locations_by_name.entry(&definition.name).or_default();
        locations.push(&definition.location);
    }
    let mut violations = Vec::new();
    for (name, locations) in locations_by_name {
        if locations.len() == 1
            || are_command_arguments(name, &locations)
            || are_per_os_twins(&locations)
        {
            continue;
        }
        let files: Vec<&str> = locations.iter().map(|at| at.file.as_str()).collect();
        violations.push(format!("`{name}` is defined in {}", files.join(" and ")));
    }
    violations
}

/// Each command in `cli` calls its clap arguments `Args`.
fn are_command_arguments(name: &str, locations: &[&Location]) -> bool {
    name == "Args" && are_all_in_layer(locations, "cli")
}

/// `platform` may define a type once for each operating system, since a build has only one of them.
fn are_per_os_twins(locations: &[&Location]) -> bool {
    let systems: BTreeSet<&String> = locations
        .iter()
        .filter_map(|location| location.target_os.as_ref())
        .collect();
    systems.len() == locations.len() && are_all_in_layer(locations, "platform")
}

fn are_all_in_layer(locations: &[&Location], layer: &str) -> bool {
    locations
        .iter()
        .all(|location| layer_of(&location.file) == Some(layer))
}
