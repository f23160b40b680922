//! A stranger's manifest must not make `validate`, `plan` or `diff` print another program's file.

use std::os::unix::fs::symlink;

use crate::support::{Project, scenario};

const MANIFEST: &str = "format = 1\nname = 's'\nlaunch.command = ['true']\n";
const PRIVATE_FILES: [&str; 10] = [
    "[services]\ndb = 'CANARY'\n",
    "secrets = 'CANARY'\n",
    "profiles = 'CANARY'\n",
    "format = 3\nuser = 'CANARY'\n",
    "[CANARY]\ntoken = 'CANARY'\n",
    "token = CANARY\n",
    "CANARY = 1\nCANARY = 2\n",
    "format = 'CANARY'\nuser = 'CANARY'\n",
    "[secrets]\nCANARY = 'CANARY'\n",
    "[profiles.CANARY]\napi_key = 'CANARY'\n",
];

#[track_caller]
fn assert_refused_unseen(project: &Project, arguments: &[&str]) {
    let output = project
        .run(arguments)
        .exits(2)
        .says("may not be a manifest");
    let printed = output.stdout + &output.stderr;
    assert!(!printed.contains("CANARY"), "{printed}");
}

#[test]
fn a_file_that_is_no_manifest_is_not_shown_however_it_is_reached() {
    let project = Project::empty()
        .file("old.toml", MANIFEST)
        .file(
            "extends.toml",
            &format!("extends = 'home/private.toml'\n{MANIFEST}"),
        )
        .file(
            "suite.toml",
            "format = 1\nname = 's'\nsuite.scenarios.a.path = 'home/private.toml'",
        );
    symlink("home/private.toml", project.path("link.toml")).unwrap();
    symlink("home", project.path("folder")).unwrap();
    for text in PRIVATE_FILES {
        project.write("home/private.toml", text);
        for file in ["extends.toml", "link.toml", "folder/private.toml"] {
            assert_refused_unseen(&project, &["validate", file]);
            assert_refused_unseen(&project, &["plan", file]);
            assert_refused_unseen(&project, &["diff", "old.toml", file]);
        }
        assert_refused_unseen(&project, &["validate", "suite.toml"]);
        assert_refused_unseen(&project, &["plan", "suite.toml"]);
    }
}

#[test]
fn a_file_in_a_revision_is_not_shown_either() {
    let project = Project::empty()
        .file("old.toml", MANIFEST)
        .file("new.toml", &format!("extends = 'private.toml'\n{MANIFEST}"))
        .file("private.toml", PRIVATE_FILES[0])
        .file("huge.toml", &"#".repeat(2 << 20));
    let script = "git init -q && git add *.toml && \
        git -c user.name=t -c user.email=t@localhost -c commit.gpgsign=false commit -qm one";
    duct::cmd!("sh", "-c", script)
        .dir(project.path(""))
        .run()
        .unwrap();
    assert_refused_unseen(&project, &["diff", "old.toml", "HEAD:new.toml"]);
    project
        .run(&["diff", "old.toml", "HEAD:huge.toml"])
        .exits(2)
        .says("larger than 1 MiB");
}

#[test]
fn the_files_and_variables_that_a_manifest_uses_are_not_read() {
    let project = scenario(
        "inputs.key.path = 'private'\nfiles.copied.copy = 'private'\n\
        launch.command = ['echo', '{{ env.PRIVATE }}', '{{ inputs.key }}', '{{ debug() }}']\n\
        setup = [{ kind = 'llm', url = 'http://127.0.0.1:1/completions', prompts = 'private' }]\n\
        protocol.steady = '1s'",
    );
    let project = project
        .file("private", "CANARY")
        .with_env("PRIVATE", "CANARY");
    let planned = project.run(&["plan", "scenario.toml"]).exits(0);
    let compared = project
        .run(&["diff", "base.toml", "scenario.toml"])
        .exits(0);
    assert!(!(planned.stdout + &compared.stdout).contains("CANARY"));
}

#[test]
fn a_layer_needs_no_format_and_its_mistakes_are_located() {
    let project = Project::empty()
        .file(
            "app/s.toml",
            &format!("extends = '../parts/layer.toml'\n{MANIFEST}"),
        )
        .file("parts/layer.toml", "[protocol]\nsteady = '2s'\n");
    let validate = || project.run(&["validate", "app/s.toml"]);
    validate().exits(0);
    project.write("parts/layer.toml", "[protocol]\nsteady = 2\n");
    validate().exits(2).says("2 | steady = 2");
    project.write("parts/layer.toml", "[protocol]\nstedy = '2s'\n");
    validate()
        .exits(2)
        .says("did you mean `steady`?\n --> parts/layer.toml:2:1");
    project.write("parts/layer.toml", "format = 1\n[protocol]\nstedy = '2s\n");
    validate().exits(2).says("3 | stedy = '2s");
}
