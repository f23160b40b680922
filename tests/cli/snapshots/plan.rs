//! `plan`, on the stored manifests.

use super::{Transcript, folded, without_css};

#[test]
fn scenarios_and_suites() {
    let mut transcript = Transcript::new();
    for name in ["everything", "fail", "inconclusive", "sweep", "suite"] {
        transcript.run(&format!("plan manifests/{name}.toml"));
    }
    transcript.check("plan");
}

#[test]
fn options_and_formats() {
    let mut transcript = Transcript::new();
    transcript.run(
        "plan manifests/everything.toml --profile quick --set phases.0.steady=10s --format md",
    );
    transcript.run("plan manifests/pass.toml --baseline old");
    transcript.run("plan manifests/pass.toml --artifact candidate=missing");
    transcript.run("plan manifests/nightly.toml --profile tracked");
    transcript.run("plan manifests/count.toml --set protocol.steady=20s");
    transcript.run_with("plan manifests/count.toml --format json", folded);
    transcript.run_with("plan manifests/count.toml --format html", without_css);
    transcript.check("plan_options");
}
