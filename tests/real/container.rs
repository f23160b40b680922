//! The runner as the first process of a container, here a pid namespace of its own.

use crate::support::{RUNNER, scenario, shell};

#[test]
#[ignore = "needs `unshare --map-root-user --pid`"]
fn as_pid_1_the_runner_reaps_what_teardown_leaves() {
    let count_zombies = "sleep 0.1; grep -ls '^State:.Z' /proc/[0-9]*/status | wc -l > zombies";
    let settings = "protocol.repetitions = 8\nteardown = [{ kind = 'exec', command = ['sh', '-c', 'sleep 0.01 &'] }]";
    let project = scenario(&(shell(count_zombies) + settings));
    let namespace = ["--map-root-user", "--pid", "--fork", "--mount-proc"];
    let apply = [RUNNER, "apply", "scenario.toml", "--out", "out"];
    duct::cmd("unshare", namespace.into_iter().chain(apply))
        .dir(project.path(""))
        .env("RUNNER_LOCK", project.path("lock"))
        .read()
        .unwrap();
    // What the last teardown or two started may have ended since the last run did.
    let zombies: u32 = project.read("zombies").trim().parse().unwrap();
    assert!(zombies <= 2, "{zombies}");
}
