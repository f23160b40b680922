//! The schemas, scenarios and documentation in this repository agree with the code.

use std::fs;
use std::path::PathBuf;

use crate::support::{Project, repository};

/// The files with this extension under a folder of the repository, leaving out hidden ones.
fn find_files(folder: &str, extension: &str) -> Vec<PathBuf> {
    walkdir::WalkDir::new(repository(folder))
        .into_iter()
        .filter_entry(|entry| !entry.is_hidden())
        .flatten()
        .map(|entry| entry.into_path())
        .filter(|path| path.extension().is_some_and(|actual| actual == extension))
        .collect()
}

#[test]
fn the_committed_schemas_are_current() {
    for (name, path) in [
        ("scenario", "schemas/scenario.schema.json"),
        ("summary", "schemas/summary.schema.json"),
        ("suite-summary", "schemas/suite-summary.schema.json"),
        ("ledger", "schemas/ledger.schema.json"),
        ("reference", "docs/reference.md"),
    ] {
        let generated = Project::empty().run(&["schema", name]).exits(0).stdout;
        let committed = fs::read_to_string(repository(path)).unwrap();
        assert!(
            committed == generated,
            "stale: run `cargo run -- schema {name} > {path}`"
        );
    }
}

#[test]
fn every_shipped_scenario_is_valid_in_every_profile() {
    let mut manifests = find_files("scenarios", "toml");
    manifests.extend(find_files("examples", "toml"));
    // The files in `parts` are incomplete, because they exist only to be extended.
    manifests.retain(|path| !path.parent().unwrap().ends_with("parts"));
    let mut args = vec!["validate"];
    args.extend(manifests.iter().map(|path| path.to_str().unwrap()));
    Project::empty().run(&args).exits(0).says("tray.toml: ok");
}

#[test]
fn every_manifest_in_the_docs_is_valid() {
    let toml_block = regex::Regex::new(r"(?s)```toml\n(.*?)```").unwrap();
    let mut pages = find_files("docs", "md");
    pages.push(repository("README.md"));
    let mut example_count = 0;
    for page in pages {
        let markdown = fs::read_to_string(page).unwrap();
        for captures in toml_block.captures_iter(&markdown) {
            assert_example_is_valid(&captures[1]);
            example_count += 1;
        }
    }
    assert!(example_count > 10);
}

/// An example with a `format` key is a whole manifest or ledger. Any other is a fragment, and is
/// validated on top of a small scenario.
fn assert_example_is_valid(example: &str) {
    const BASE: &str = "format = 1\nname = 'docs'\nartifacts = { baseline.path = 'app', candidate = {} }\n\
        launch.command = ['app']\nprotocol.steady = '1s'\ncollectors.app.kind = 'process'";
    let text = if example.contains("format = 1") {
        example.to_owned()
    } else {
        format!("extends = 'base.toml'\n{example}")
    };
    let project = Project::empty()
        .file("base.toml", BASE)
        .file("a.toml", &text);
    if example.contains("[levers.") {
        project.run(&["history", "ledger", "a.toml"]).exits(0);
    } else {
        project.run(&["validate", "a.toml"]).exits(0);
    }
}
