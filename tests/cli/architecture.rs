//! The structure of `src` follows the rules in docs/architecture.md.
//!
//! The tests in this file apply the rules to the real sources. Those in `rule_tests` apply them to
//! small examples, to show that each rule fails when it should.

mod parser;
mod rule_tests;
mod rules;
mod source_tree;

use std::collections::BTreeMap;
use std::fs;

use self::source_tree::SourceTree;
use crate::support::repository;

/// The top-level modules, from the top down. Each may use only those that come after it.
const LAYERS: &[&str] = &[
    "cli",
    "selftest",
    "workflow",
    "sample_app",
    "report",
    "engine",
    "analysis",
    "manifest",
    "collect",
    "step",
    "process",
    "platform",
    "results",
    "template",
    "stats",
    "units",
];

fn real_sources() -> SourceTree {
    let src = repository("src");
    let mut sources = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&src) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let name = path.strip_prefix(&src).unwrap().display().to_string();
            sources.insert(name, fs::read_to_string(&path).unwrap());
        }
    }
    parser::parse(&sources)
}

#[track_caller]
fn assert_no_violations(violations: &[String]) {
    assert!(violations.is_empty(), "in src:\n{}", violations.join("\n"));
}

#[test]
fn the_list_of_layers_matches_the_top_level_modules() {
    assert_no_violations(&rules::layer_list_mismatches(&real_sources(), LAYERS));
}

#[test]
fn each_module_uses_only_those_below_it() {
    assert_no_violations(&rules::upward_imports(&real_sources(), LAYERS));
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_no_violations(&rules::import_cycles(&real_sources()));
}

#[test]
fn only_platform_makes_unix_calls() {
    assert_no_violations(&rules::unix_calls_outside_platform(&real_sources()));
}

#[test]
fn no_two_types_have_the_same_name() {
    assert_no_violations(&rules::duplicate_type_names(&real_sources()));
}
