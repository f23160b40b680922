//! `history show`, `history add` and `history ledger`.

use super::{Transcript, folded, without_css};

#[test]
fn show() {
    let mut transcript = Transcript::new();
    transcript.run("history show history");
    transcript.run("history show history --format md");
    transcript.run("history trend history --metric score.p95 --metric score.count");
    transcript.run_with("history show history --format json", folded);
    transcript.run_with("history show history --format html", without_css);
    transcript.run("history show history --metric scor");
    transcript.run("history show missing");
    transcript.check("history_show");
}

#[test]
fn add() {
    let mut transcript = Transcript::new();
    for arguments in [
        "add fresh old moved suite",
        "add fresh new --commit renamed",
        "add fresh old",
        "show fresh",
        "add fresh unfinished",
        "add old new",
        "add fresh missing",
        "add single tracked",
    ] {
        transcript.run(&format!("history {arguments}"));
    }
    let mut files = walkdir::WalkDir::new(transcript.project.path("single"))
        .into_iter()
        .flatten();
    let entry = files
        .find(|entry| entry.file_type().is_file())
        .unwrap()
        .into_path();
    let entry = entry
        .strip_prefix(transcript.project.path(""))
        .unwrap()
        .to_str()
        .unwrap();
    transcript.show_file(entry);
    transcript.run(&format!("report {entry} --format text"));
    transcript.check("history_add");
}

#[test]
fn ledger() {
    let mut transcript = Transcript::new();
    transcript.run("history ledger levers.toml");
    transcript.run("history ledger levers.toml --format text");
    transcript.run_with("history ledger levers.toml --format json", folded);
    transcript.run_with("history ledger levers.toml --format html", without_css);
    for (from, to) in [
        ("\"untried\"", "\"kept\""),
        ("\"untried\"", "\"untired\""),
        ("\"took\"", "\"tok\""),
        ("\"candidate\"", "\"other\""),
        ("\"sweep\"", "\"missing\""),
    ] {
        transcript.edit("levers.toml", "bad.toml", from, to);
        transcript.run("history ledger bad.toml");
    }
    transcript.check("history_ledger");
}

#[test]
fn ledger_add() {
    let mut transcript = Transcript::new();
    transcript.run("history ledger levers.toml --add sweep --metric took");
    transcript.show_file("levers.toml");
    for name in ["sweep", "fail", "pass", "inconclusive"] {
        transcript.run(&format!("history ledger {name}.toml --add {name}"));
        transcript.show_file(&format!("{name}.toml"));
    }
    for arguments in [
        "--add old",
        "--add tracked",
        "--add unfinished",
        "--add sweep --metric tok",
        "--metric took",
    ] {
        transcript.run(&format!("history ledger levers.toml {arguments}"));
    }
    transcript.check("history_ledger_add");
}
