//! A scenario that shows whether the measuring runner has read its large input.

use std::fs::File;
use std::io::Write;

use super::project::{Project, scenario};
use super::runner_output::RunnerOutput;

const MODEL_BYTES: u64 = 64 << 20;

/// The input `model` is just large enough for its hash to be cached. The app reports how many bytes
/// its grandparent, which is the runner, has read. This needs Linux.
pub fn scenario_with_large_input() -> Project {
    let project = scenario(
        "inputs.model.path = 'model'\n\
         launch.command = ['sh', '-c', 'set -- $(grep PPid /proc/$PPID/status); cat /proc/$2/io']\n\
         collectors.runner_read = { kind = 'log', pattern = 'rchar: (.*)' }",
    );
    let model = File::create(project.path("model")).unwrap();
    model.set_len(MODEL_BYTES).unwrap();
    project
}

/// Asserts that `apply` with these flags hashes the model once, and again only after a change, even
/// one that keeps its size and its modification time.
pub fn assert_model_is_hashed_only_when_changed(project: &Project, flags: &[&str]) {
    let apply = |must_read: bool| {
        let output = project.apply_with(flags).exits(0);
        let bytes_read = output.metric("runner_read");
        assert_eq!(bytes_read >= MODEL_BYTES as f64, must_read, "{bytes_read}");
        recorded_hash(&output)
    };
    let first_hash = apply(true);
    assert_eq!(apply(false), first_hash);

    let path = project.path("model");
    let mut model = File::options().write(true).open(path).unwrap();
    let modified = model.metadata().unwrap().modified().unwrap();
    model.write_all(b"worse").unwrap();
    model.set_modified(modified).unwrap();
    let second_hash = apply(true);
    assert_ne!(second_hash, first_hash);
    assert_eq!(apply(false), second_hash);
}

fn recorded_hash(output: &RunnerOutput) -> String {
    let sha256 = &output.summary["provenance"]["inputs"][0]["sha256"];
    sha256.as_str().unwrap().into()
}
