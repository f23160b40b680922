//! No command loses or double-counts a stored run, whichever file is missing or damaged.

use std::fs;

use crate::support::{Project, scenario};

/// Finished results of three runs, and the text of their journal.
fn finished_results() -> (Project, String) {
    let project = scenario("launch.command = ['true']\nprotocol.repetitions = 3");
    project.apply().exits(0);
    let journal = project.read("out/runs.jsonl");
    (project, journal)
}

#[test]
fn the_runs_survive_the_loss_of_any_other_file() {
    let (project, journal) = finished_results();
    for name in [
        "provenance.json",
        "scenario.toml",
        "apply.json",
        "summary.json",
    ] {
        let path = format!("out/{name}");
        let original = project.read(&path);
        for replacement in [None, Some(""), Some("{\"format\": 1")] {
            match replacement {
                Some(text) => project.write(&path, text),
                None => fs::remove_file(project.path(&path)).unwrap(),
            }
            for command in [
                "apply --resume out",
                "apply scenario.toml --out out",
                "report out",
            ] {
                let arguments: Vec<&str> = command.split(' ').collect();
                let output = project.command(&arguments).output().unwrap();
                assert!(matches!(output.status.code(), Some(0 | 2)), "{output:?}");
                assert_eq!(
                    project.read("out/runs.jsonl"),
                    journal,
                    "{command} without {name}"
                );
            }
        }
        project.write(&path, &original);
    }
    fs::remove_file(project.path("out/provenance.json")).unwrap();
    project
        .resume()
        .exits(2)
        .says("its provenance.json is missing");
}

#[test]
fn a_last_line_that_cannot_be_read_is_kept_beside_the_journal() {
    let (project, journal) = finished_results();
    let joined = journal.replace('\n', " ");
    project.write("out/runs.jsonl", &joined);
    project.resume().exits(0);
    assert_eq!(project.read("out/runs.jsonl.torn"), joined + "\n");
}

#[test]
fn a_repeated_line_is_no_second_run_and_a_different_one_with_its_id_is_refused() {
    let (project, journal) = finished_results();
    project.write("out/runs.jsonl", &journal.repeat(2));
    assert_eq!(project.resume().exits(0).runs().len(), 3);

    let (_, other_journal) = finished_results();
    project.write("out/runs.jsonl", &(journal + &other_journal));
    project
        .run(&["report", "out"])
        .exits(2)
        .says("two different runs have the id 001-baseline");
}

#[test]
fn a_copied_history_entry_counts_once() {
    let (project, _) = finished_results();
    project
        .run(&["history", "add", "history/a", "out"])
        .exits(0);
    let show = || project.run(&["history", "show", "history"]).exits(0).stdout;
    let once = show();
    project
        .run(&["history", "add", "history/b", "out"])
        .exits(0);
    assert_eq!(show(), once);
}

#[test]
fn a_damaged_history_entry_is_not_overwritten() {
    let (project, _) = finished_results();
    let add = || project.run(&["history", "add", "history", "out"]);
    add().exits(0);
    let files = walkdir::WalkDir::new(project.path("history")).min_depth(3);
    let entry = files.into_iter().next().unwrap().unwrap().into_path();
    fs::write(&entry, "<<<<<<< HEAD").unwrap();
    add().exits(2).says("is not replaced");
    assert_eq!(fs::read_to_string(entry).unwrap(), "<<<<<<< HEAD");
}

#[test]
fn a_resumed_run_gets_a_new_id_although_the_folders_of_the_runs_were_deleted() {
    let (project, journal) = finished_results();
    // The first run was killed, and the third has not started.
    let second_run = journal.lines().nth(1).unwrap();
    project.write("out/runs.jsonl", &format!("{second_run}\n"));
    fs::remove_dir_all(project.path("out/runs")).unwrap();
    let output = project.resume().exits(0);
    let ids = ["002-baseline", "003-baseline", "004-baseline"];
    assert_eq!(output.field_of_each_run("id"), ids);
}

#[test]
fn a_failed_scenario_of_a_suite_is_not_taken_for_one_that_never_ran() {
    let suite = "format = 1\nname = 's'\nsuite.scenarios.a.path = 'scenario.toml'\n\
                 suite.scenarios.b.path = 'failing.toml'";
    let project = scenario("launch.command = ['true']")
        .file(
            "failing.toml",
            "extends = 'scenario.toml'\nlaunch.command = ['false']",
        )
        .file("suite.toml", suite);
    project
        .run(&["apply", "suite.toml", "--out", "out"])
        .exits(1);
    fs::remove_file(project.path("out/b/provenance.json")).unwrap();
    project
        .run(&["report", "out"])
        .exits(2)
        .says("its provenance.json is missing");
}
