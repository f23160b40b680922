//! The real-time-factor scenario on whisper.cpp.

use crate::shipped::shipped_scenario;

#[test]
#[ignore = "needs examples/install.sh whisper"]
fn the_cpu_backend_is_measured_and_the_absent_ones_are_recorded() {
    let output = shipped_scenario(
        "scenarios/rtf.toml",
        "matrix.backend = ['vulkan', 'cuda', 'cpu']",
    )
    .apply()
    .exits(0);
    assert_eq!(output.statuses(), ["skipped", "skipped", "ok"]);
    assert_eq!(
        output.metric("warm"),
        output.metric("transcribe.rest") / 30.0
    );
    assert!(output.metric("cold") > output.metric("transcribe.first") / 30.0);
}

#[test]
#[ignore = "needs examples/install.sh whisper"]
fn unreadable_audio_fails_the_run_although_whisper_exits_with_0() {
    let overrides = "matrix.backend = ['cpu']\nfiles.'sample.wav'.link = 'noise.wav'";
    let project = shipped_scenario("scenarios/rtf.toml", overrides).file("noise.wav", "not audio");
    project
        .apply()
        .exits(1)
        .last_run_ended("failed", "the check transcript");
}
