//! A disk that really fills up: a small tmpfs in a mount namespace of its own.

use crate::support::{RUNNER, scenario, shell};

#[test]
#[ignore = "needs `unshare --map-root-user --mount`"]
fn a_full_disk_gives_a_clear_error_restores_production_and_can_be_resumed() {
    let fill = "test {{ run.repetition }} = 3 && ! test -e filled && touch filled && cat /dev/zero > disk/ballast; true";
    let settings = "protocol.repetitions = 9\nprepare = [{ kind = 'exec', command = ['rm', 'production'] }]\nteardown = [{ kind = 'exec', command = ['sh', '-ec', 'echo starting; touch production'] }]";
    let project = scenario(&(shell(fill) + settings))
        .file("disk/mount point", "")
        .file("production", "");
    // The script applies until the disk is full, and saves the errors and the exit code in `first`.
    // If production was restored, it copies the journal to `early`, frees the space and resumes.
    let script = "mount -t tmpfs -o size=1m none disk || exit; $0 apply scenario.toml --out disk/out > /dev/null 2> first; echo $? >> first; \
        test -e production && cp disk/out/runs.jsonl early && rm disk/ballast && $0 apply --resume disk/out --format json";
    let json = duct::cmd!(
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        RUNNER
    )
    .dir(project.path(""))
    .env("RUNNER_LOCK", project.path("lock"))
    .read()
    .unwrap();
    let summary: serde_json::Value = serde_json::from_str(&json).unwrap();

    let first_attempt = project.read("first");
    assert!(
        first_attempt.contains("No space left on device"),
        "{first_attempt}"
    );
    assert!(first_attempt.ends_with("\n2\n"), "{first_attempt}");
    assert!(project.read("early").lines().count() >= 2);
    let runs = summary["runs"].as_array().unwrap();
    assert_eq!(runs.iter().filter(|run| run["status"] == "ok").count(), 9);
}
