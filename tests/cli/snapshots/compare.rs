//! `compare`, on stored results and on other tools' files.

use super::{Transcript, folded};

#[test]
fn results_against_results() {
    let mut transcript = Transcript::new();
    transcript.write(
        "gates.toml",
        "vars.limit = '50%'\ngates.score.max_regression = '{{ vars.limit }}'\n",
    );
    for arguments in [
        "old new",
        "old new --gate score=5%",
        "old new --gate score=5% --format md",
        "new old --gate score=5ms",
        "old new --gates gates.toml",
        "old new --max score=120ms --min score.max=100ms",
        "old new --higher score --gate score=5%",
        "pass pass",
        "inconclusive new",
        "sweep sweep",
    ] {
        transcript.run(&format!("compare {arguments}"));
    }
    transcript.run_with("compare old new --gate score=5% --format json", folded);
    transcript.check("compare_results");
}

#[test]
fn results_that_are_not_comparable_or_unfinished() {
    let mut transcript = Transcript::new();
    for arguments in [
        "old moved",
        "old moved --gate score=5%",
        "old moved --gate score=5% --accept-inconclusive --format md",
        "old unfinished",
        "old unfinished --gate score=5%",
        "unfinished new --gate score=5%",
        "history moved --gate score=5%",
        "history unfinished",
    ] {
        transcript.run(&format!("compare {arguments}"));
    }
    transcript.note("The unit of the metric has changed.");
    transcript.edit(
        "old/provenance.json",
        "old/provenance.json",
        r#""unit": "s""#,
        r#""unit": "bytes""#,
    );
    transcript.run("compare old new --gate score=5%");
    transcript.check("compare_doubtful");
}

#[test]
fn results_against_a_history() {
    let mut transcript = Transcript::new();
    for arguments in [
        "tracked",
        "new",
        "new --gate score=10% --format md",
        "old --gate score=10%",
        "pass",
    ] {
        transcript.run(&format!("compare history {arguments}"));
    }
    transcript.check("compare_history");
}

#[test]
fn each_importer_with_and_without_gates() {
    for (tool, ending, gates) in [
        ("hyperfine-1", ".json", "--gate wall_time=5%"),
        ("hyperfine-2", ".json", "--max rss.max=5MB"),
        ("go", ".txt", "--gate time=5% --max allocs=10"),
        (
            "google",
            ".json",
            "--gate real_time=5% --gate items_per_second=50%",
        ),
        ("criterion", "", "--gate time=25%"),
        ("llama-bench", ".json", "--gate decode=5%"),
        ("lines", ".jsonl", "--gate decode_tok_per_s=5%"),
    ] {
        let mut transcript = Transcript::new();
        let command = format!("compare imports/{tool}-old{ending} imports/{tool}-new{ending}");
        transcript.run(&command);
        transcript.run(&format!("{command} {gates} --format md"));
        transcript.check(&format!("compare_{}", tool.replace('-', "_")));
    }
}

#[test]
fn options_and_circumstances_of_imports() {
    let mut transcript = Transcript::new();
    let lines = "compare imports/lines-old.jsonl imports/lines-new.jsonl";
    transcript.run(&format!("{lines} --key threads"));
    transcript.run(&format!(
        "{lines} --lower decode_tok_per_s --gate decode_tok_per_s=5%"
    ));
    transcript.run(
        "compare imports/criterion-old/parse/new/sample.json imports/criterion-new/parse/new/sample.json",
    );
    transcript.edit(
        "imports/go-old.txt",
        "other-cpu.txt",
        "Example CPU",
        "Other CPU",
    );
    transcript.run("compare imports/go-old.txt other-cpu.txt --gate time=5%");
    transcript.edit(
        "imports/go-old.txt",
        "failed.txt",
        "PASS",
        "--- FAIL: BenchmarkGone-2",
    );
    transcript.run("compare imports/go-old.txt failed.txt --gate time=5%");
    transcript.write("one.jsonl", "{\"load_s\": 2}\n");
    transcript.write(
        "errors.jsonl",
        "{\"load_s\": 3}\n{\"error\": \"out of memory\"}\n{\"ok\": false}\n",
    );
    transcript.run("compare one.jsonl one.jsonl --gate load_s=5%");
    transcript.run("compare one.jsonl errors.jsonl --gate load_s=5%");
    transcript.run_with(
        "compare imports/hyperfine-1-old.json imports/hyperfine-1-new.json --format json",
        folded,
    );
    transcript.check("compare_import_options");
}
