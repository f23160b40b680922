//! `report`, on each stored result.

use std::fs;

use super::{Transcript, folded, without_css};

const RESULTS: [&str; 8] = [
    "fail",
    "pass",
    "inconclusive",
    "sweep",
    "unfinished",
    "tracked",
    "suite",
    "publishable",
];

#[test]
fn markdown_and_the_terminal_summary() {
    for name in RESULTS {
        let mut transcript = Transcript::new();
        transcript.run(&format!("report {name}"));
        transcript.run(&format!("report {name} --format text"));
        transcript.check(&format!("report_{name}"));
    }
}

#[test]
fn json() {
    for name in RESULTS {
        let mut transcript = Transcript::new();
        // The smallest summary stays as it is printed, which pins the layout.
        let filter = if name == "publishable" {
            str::to_owned
        } else {
            folded
        };
        transcript.run_with(&format!("report {name} --format json"), filter);
        transcript.check(&format!("report_{name}_json"));
    }
}

#[test]
fn html() {
    for name in ["fail", "sweep", "tracked", "suite"] {
        let mut transcript = Transcript::new();
        transcript.run_with(&format!("report {name} --format html"), without_css);
        transcript.check(&format!("report_{name}_html"));
    }
}

#[test]
fn exports() {
    let mut transcript = Transcript::new();
    for name in ["fail", "suite"] {
        for format in [
            "csv",
            "go",
            "bencher",
            "github-action-benchmark",
            "github-action-benchmark-bigger",
        ] {
            transcript.run(&format!("report {name} --format {format}"));
        }
    }
    transcript.check("report_exports");
}

#[test]
fn pull_request_comments_and_junit() {
    let mut transcript = Transcript::new();
    for name in RESULTS {
        transcript.run(&format!("report {name} --format pr-comment"));
        transcript.run(&format!("report {name} --format junit"));
    }
    transcript.check("report_for_ci");
}

#[test]
fn own_templates() {
    let mut transcript = Transcript::new();
    for template in ["notes.md.j2", "line.txt", "line.xml", "line.html"] {
        transcript.run(&format!("report fail --template templates/{template}"));
    }
    transcript.run("report suite --template templates/line.txt");
    transcript.run("report publishable --template templates/notes.md.j2");
    transcript.check("report_templates");
}

#[test]
fn partial_results() {
    let mut transcript = Transcript::new();
    transcript.note("The suite's first scenario was not run.");
    fs::remove_dir_all(transcript.project.path("suite/alone")).unwrap();
    transcript.run("report suite --format text");
    transcript.note("The last line of the journal was cut off.");
    let journal = transcript.project.read("pass/runs.jsonl");
    transcript.write("pass/runs.jsonl", &journal[..journal.len() - 20]);
    transcript.run("report pass --format text");
    transcript.note("No run was recorded.");
    transcript.write("pass/runs.jsonl", "");
    transcript.run("report pass");
    transcript.check("report_partial");
}
