//! What is committed agrees with the code.

use std::fs;

use crate::support::{Project, repository};

fn files(folder: &str, extension: &str) -> Vec<std::path::PathBuf> {
    let entries = walkdir::WalkDir::new(repository(folder))
        .into_iter()
        .filter_entry(|entry| !entry.is_hidden())
        .flatten();
    entries
        .map(|entry| entry.into_path())
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect()
}

#[test]
fn the_committed_schemas_are_current() {
    let schemas = ["scenario", "summary", "suite-summary", "ledger"]
        .map(|name| (name, format!("schemas/{name}.schema.json")));
    for (name, path) in schemas
        .into_iter()
        .chain([("reference", "docs/reference.md".into())])
    {
        let current = Project::empty().run(&["schema", name]).exits(0).stdout;
        assert!(
            fs::read_to_string(repository(&path)).unwrap() == current,
            "stale: run `cargo run -- schema {name} > {path}`"
        );
    }
}

#[test]
fn every_shipped_scenario_is_valid_in_every_profile() {
    let mut all = [files("scenarios", "toml"), files("examples", "toml")].concat();
    // These are only ever extended.
    all.retain(|path| !path.parent().unwrap().ends_with("parts"));
    let paths: Vec<&str> = all.iter().map(|path| path.to_str().unwrap()).collect();
    Project::empty()
        .run(&[&["validate"], &paths[..]].concat())
        .exits(0)
        .says("tray.toml: ok");
}

/// A block that starts with `format` is a whole manifest or a ledger. Any other is laid over a small scenario.
#[test]
fn every_manifest_in_the_docs_is_valid() {
    const BASE: &str = "format = 1\nname = 'docs'\nartifacts = { baseline.path = 'app', candidate = {} }\n\
        launch.command = ['app']\nprotocol.steady = '1s'\ncollectors.app.kind = 'process'";
    let (block, mut count) = (regex::Regex::new(r"(?s)```toml\n(.*?)```").unwrap(), 0);
    for page in files("docs", "md")
        .into_iter()
        .chain([repository("README.md")])
    {
        for found in block.captures_iter(&fs::read_to_string(page).unwrap()) {
            let start = if found[1].contains("format = 1") {
                ""
            } else {
                "extends = 'base.toml'\n"
            };
            let project = Project::empty()
                .file("base.toml", BASE)
                .file("a.toml", &format!("{start}{}", &found[1]));
            project
                .run(if found[1].contains("[levers.") {
                    &["history", "ledger", "a.toml"]
                } else {
                    &["validate", "a.toml"]
                })
                .exits(0);
            count += 1;
        }
    }
    assert!(count > 10);
}
