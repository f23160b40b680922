//! whisper.cpp.

use crate::shipped;

#[test]
#[ignore = "needs examples/install.sh whisper"]
fn the_cpu_backend_is_measured_and_the_absent_ones_are_recorded() {
    let ran = shipped(
        "scenarios/rtf.toml",
        "matrix.backend = ['vulkan', 'cuda', 'cpu']",
    )
    .apply()
    .exits(0);
    assert_eq!(ran.each("status"), ["skipped", "skipped", "ok"]);
    assert_eq!(ran.metric("warm"), ran.metric("transcribe.rest") / 30.0);
    assert!(ran.metric("cold") > ran.metric("transcribe.first") / 30.0);
}

#[test]
#[ignore = "needs examples/install.sh whisper"]
fn unreadable_audio_fails_the_run_although_whisper_exits_with_0() {
    let changes = "matrix.backend = ['cpu']\nfiles.'sample.wav'.link = 'noise.wav'";
    let project = shipped("scenarios/rtf.toml", changes).file("noise.wav", "not audio");
    project
        .apply()
        .exits(1)
        .ended("failed", "the check transcript");
}
