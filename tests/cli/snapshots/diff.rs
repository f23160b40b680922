//! `diff`, between a stored manifest and edited copies of it.

use super::{Transcript, folded, without_css};

/// Each edit replaces a text of `everything.toml`. Together they give every warning about a scenario.
const WARNINGS: &[(&str, &str)] = &[
    ("rss = { max = \"300 MB\", min = \"1 MB\" }", ""),
    ("\"5%\"", "\"10%\""),
    (
        "max = \"300 MB\", min = \"1 MB\"",
        "max = \"1 GB\", min = \"1 kB\"",
    ),
    ("idle.cpu", "toggles.cpu"),
    ("alone = {", "other = {"),
    ("absent = true", "absent = true, optional = true"),
    ("alive = {", "other = {"),
    ("min = 3", "min = 1"),
    ("\"beat\"", "\".\""),
    ("repetitions = 5", "repetitions = 4"),
    ("max_repetitions = 6", ""),
    ("cooldown", "allowed_failures = 2\ncooldown"),
    ("control = true", "control = false"),
    ("\"120s\"", "\"1 min\""),
    ("repeat = 10", "repeat = 5"),
    ("\"30s\"", "\"3s\""),
    ("\"60s\"", "\"6s\""),
    ("\"5s\"", "\"1s\""),
    ("name = \"idle\"", "name = \"rest\""),
    ("[\"cpu\", \"cuda\"]", "[\"cpu\"]"),
    ("matrix = {", "matrix = { poll = [\"9s\"],"),
    ("[\"API_TOKEN\"]", "[]"),
    ("new = { vars = { poll = \"4s\" } }", ""),
    ("baseline = \"old\"", "baseline = \"new\""),
    (
        "baseline = \"old\"",
        "baseline = \"old\"\nhistory = \"history\"",
    ),
    ("model.txt", "other.txt"),
    ("disruptive =", "# disruptive ="),
    ("\"--poll\"", "\"--fast\""),
    ("\"debug\"", "\"off\""),
    ("\"4s\"", "\"8s\""),
    ("\"20ms\"", "\"1ms\""),
    (
        "[[phases]]\nname = \"idle\"\nwarmup = \"{{ vars.settle }}\"\nsteady = \"{{ vars.window }}\"",
        "",
    ),
    ("prepare =", "# prepare ="),
    ("\"started\"", "\"starting\""),
    ("rss * 2", "rss * 3"),
    ("USR1", "USR2"),
    ("duration = \"1s\"", "duration = \"10ms\""),
    ("\"1 min\"", "\"1s\""),
    ("pattern = \"up\"", "pattern = \"u\""),
    ("content = \"{}\"", "content = \"[]\""),
    ("BUS = \"on\"", "BUS = \"off\""),
    ("headline", "attach.pid_file = \"app.pid\"\nheadline"),
    ("max_load = 0.5", "max_load = 2"),
    ("profiles.quick", "profiles.other"),
    ("warmup = \"1s\"", "warmup = \"0s\""),
];

const HARMLESS: &[(&str, &str)] = &[
    ("\"120s\"", "\"2 min\" # The same length."),
    ("[\"cpu\", \"cuda\"]", "[\"cuda\", \"cpu\"]"),
    ("{{ vars.poll }}", "{{vars.poll}}"),
    ("repetitions = 5", ""),
    ("\"server\"", "\"service\""),
    ("Every section", "Each section"),
    ("\"core\"", "\"tools\""),
    ("\"Start-up\"", "\"Start-up\", \"Exit\""),
    ("install the driver", "ask for the driver"),
    ("unused = 1", "unused = 2"),
    ("\"cuda\"]", "\"cuda\", \"metal\"]"),
    ("[artifacts]", "[artifacts]\nthird = {}"),
    ("\"INT\"", "\"TERM\""),
    ("\"120s\"", "\"240s\""),
    ("headline = [\"cpu\"]", "headline = [\"rss\"]"),
    ("headline", "placement.cpus = \"0\"\nheadline"),
    (
        "[collectors]",
        "[collectors]\nlines = { kind = \"log\", pattern = \"a\" }",
    ),
    ("min = 3", "min = 4"),
    ("\"5%\"", "\"2%\""),
    ("[gates]", "[gates]\nwakeups.max = \"5/s\""),
];

fn edits(transcript: &mut Transcript, name: &str, edits: &[(&str, &str)]) {
    let old = format!("manifests/{name}.toml");
    for (from, to) in edits {
        transcript.note(&format!("{from:?} becomes {to:?}."));
        transcript.edit(&old, "manifests/new.toml", from, to);
        transcript.run(&format!("diff {old} manifests/new.toml"));
    }
}

#[test]
fn warnings() {
    let mut transcript = Transcript::new();
    edits(&mut transcript, "everything", WARNINGS);
    let pinned = "format = 1\nname = 'x'\nlaunch.command = ['app']\nplacement.cpus = '0'\n\
        artifacts.baseline = { path = 'app', sha256 = 'aa' }\n";
    transcript.write("manifests/pinned.toml", pinned);
    let collector = (
        "launch",
        "collectors.cpu = { kind = 'log', pattern = 'a' }\nlaunch",
    );
    edits(
        &mut transcript,
        "pinned",
        &[("'aa'", "'bb'"), ("'0'", "'1'"), collector],
    );
    let suite = [
        ("runs = 1", "runs = 1, hashes = false"),
        ("runs = 1", "runs = 0"),
        (
            "suite.minimums",
            "suite.profile = \"quick\"\nsuite.minimums",
        ),
        ("lines.min = 1", "lines.min = 0"),
    ];
    edits(&mut transcript, "publishable", &suite);
    transcript.check("diff_warnings");
}

#[test]
fn harmless_changes() {
    let mut transcript = Transcript::new();
    edits(&mut transcript, "everything", HARMLESS);
    transcript.check("diff_harmless");
}

#[test]
fn options_and_formats() {
    let mut transcript = Transcript::new();
    let command = "diff manifests/nightly.toml manifests/pass.toml";
    transcript.run(&format!("{command} --format md"));
    transcript.run_with(&format!("{command} --format json"), folded);
    transcript.run_with(&format!("{command} --format html"), without_css);
    transcript.run(&format!("{command} --profile tracked"));
    transcript.write(
        "manifests/child.toml",
        "extends = 'nightly.toml'\ngates.score.max = '1s'\n",
    );
    transcript.run("diff manifests/child.toml manifests/nightly.toml --profile tracked");
    transcript.run("diff manifests/count.toml missing.toml");
    transcript.check("diff_options");
}
