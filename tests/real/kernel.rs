//! Apps and hosts on which one of the kernel's data sources does not work as it usually does.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::support::{
    Project, RUNNER, RunnerOutput, SOURCE_FLAGS, assert_between, kill_and_wait, repository,
    scenario,
};

const MAPPED_BYTES: usize = 30_000_000;
const READY: &str = "launch.ready = { kind = 'log', pattern = 'ready' }\n";

/// A project with the scenario `body`, and with `tests/fixtures/awkward_app.c` built as `app`.
fn project_with_app(body: &str) -> Project {
    let project = scenario(body);
    let source = repository("tests/fixtures/awkward_app.c");
    let compile = duct::cmd!("cc", "-O1", "-pthread", "-o", project.path("app"), source);
    compile.run().unwrap();
    project
}

/// Measures the app with `arguments`, a TOML list without its brackets, for two seconds.
fn steady_app(arguments: &str, more_lines: &str) -> Project {
    project_with_app(&format!(
        "launch.command = ['./app', {arguments}]\n{READY}\
         protocol = {{ steady = '2s', interval = '100ms' }}\n{more_lines}"
    ))
}

/// Applies the scenario with `runner`, as the last words of the command `wrapper`.
fn apply_under(project: &Project, wrapper: &[&str], runner: &Path) -> RunnerOutput {
    let child = Command::new(wrapper[0])
        .args(&wrapper[1..])
        .arg(runner)
        .args(["apply", "scenario.toml", "--out", "out"])
        .current_dir(project.path(""))
        .env("TMPDIR", project.path("tmp"))
        .env("RUNNER_LOCK", project.path("lock"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    project.finish(child.unwrap())
}

fn is_lower_bound(output: &RunnerOutput, metric: &str) -> bool {
    output.runs()[0]["lower_bounds"].get(metric).is_some()
}

#[track_caller]
fn assert_exact_between(output: &RunnerOutput, metric: &str, low: f64, high: f64) {
    assert!(!is_lower_bound(output, metric), "{:#}", output.runs()[0]);
    assert_between(output.metric(metric), low, high);
}

#[test]
#[ignore = "needs root and cc"]
fn an_app_that_leaves_its_cgroup_still_shows_its_cpu() {
    let mounts = duct::cmd!("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").read();
    let root = mounts.unwrap().lines().next().unwrap().to_owned();
    let cgroup = format!("{root}/runner-test-{}", std::process::id());
    let project = steady_app(&format!("'leave-cgroup', '{cgroup}/cgroup.procs'"), "");
    fs::create_dir(&cgroup).unwrap();
    let output = project.apply();
    fs::remove_dir(&cgroup).unwrap();
    assert_exact_between(&output.exits(0).says("left its cgroup"), "cpu", 0.25, 1.0);
}

#[test]
#[ignore = "needs root and cc"]
fn exit_records_are_not_trusted_in_a_network_namespace() {
    let project = steady_app("'short-threads'", "");
    let output = apply_under(&project, &["unshare", "--net"], Path::new(RUNNER)).exits(0);
    assert!(is_lower_bound(&output, "wakeups"));
    assert_exact_between(&project.apply(), "wakeups", 100.0, 1100.0);
}

/// Applies the scenario as `nobody`, with a `/proc` of its own that has `hidepid=2`.
fn apply_with_hidepid(project: &Project) -> RunnerOutput {
    let script = "mount -t proc -o hidepid=2 proc /proc && \
                  exec setpriv --reuid=65534 --regid=65534 --clear-groups \"$@\"";
    let wrapper = ["unshare", "--mount", "sh", "-c", script, "sh"];
    apply_under(project, &wrapper, &project.path("runner"))
}

#[test]
#[ignore = "needs root and cc"]
fn a_hidden_child_blocks_a_pass_and_does_not_outlive_the_run() {
    let gate = "gates.private.max = '10 MB'";
    let project = steady_app("'hidden-child', 'pid'", gate).without_root();
    let output = apply_with_hidepid(&project)
        .exits(3)
        .says("hid 1 of the app's processes");
    for metric in ["cpu", "private", "rss.max", "wakeups", "processes"] {
        assert!(is_lower_bound(&output, metric), "{metric}");
    }
    assert!(!Path::new("/proc").join(project.read("pid")).exists());
}

#[test]
#[ignore = "needs root and cc"]
fn hidepid_changes_nothing_while_every_process_is_visible() {
    let project = steady_app("'probes'", "gates.private.max = '10 MB'").without_root();
    assert_exact_between(&apply_with_hidepid(&project).exits(0), "cpu", 0.1, 100.0);
}

#[test]
#[ignore = "needs cc"]
fn a_process_is_measured_after_its_main_thread_has_exited() {
    let group = "collectors.app = { kind = 'process', groups.main.cmdline = 'end-main-thread' }";
    let project = || steady_app("'end-main-thread'", group);
    for project in [project(), project().without_root()] {
        let output = project.apply().exits(0);
        for metric in ["rss", "rss.max", "private", "footprint", "main.private"] {
            assert_exact_between(&output, metric, 50e6, 55e6);
        }
        assert_exact_between(&output, "writes", 10e3, 110e3);
    }
}

#[test]
#[ignore = "needs root, cc and bubblewrap"]
fn cpu_in_a_pid_namespace_is_counted_once() {
    let project = project_with_app(
        "launch.command = ['bwrap', '--dev-bind', '/', '/', '--unshare-pid', './app', 'work', '200']\n\
         protocol = { interval = '50ms', repetitions = 8 }",
    );
    for flags in SOURCE_FLAGS {
        for run in project.apply_with(flags).exits(0).runs() {
            assert_between(run["metrics"]["cpu_time"].as_f64().unwrap(), 0.17, 0.3);
        }
    }
}

#[test]
#[ignore = "needs root and cc"]
fn children_that_a_sample_caught_alive_add_up_to_their_parents_child_cpu() {
    let groups = "{ main.name = '^app$', probe.name = '^probe$', other.cmdline = 'nothing' }";
    let collector = format!("collectors.app = {{ kind = 'process', groups = {groups} }}");
    let output = steady_app("'probes'", &collector).apply().exits(0);
    let child_cpu = output.metric("main.child_cpu");
    assert_exact_between(&output, "probe.cpu", 0.97 * child_cpu, 1.001 * child_cpu);
}

/// Starts the app outside any runner, and waits until it has mapped all of `file`.
fn start_outsider(project: &Project, mode: &str, file: &Path) -> Child {
    let mut command = Command::new(project.path("app"));
    command.arg(mode).arg(file).stdout(Stdio::piped());
    let mut outsider = command.spawn().unwrap();
    let mut lines = BufReader::new(outsider.stdout.as_mut().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    outsider
}

/// Gates the footprint of an app that maps one file in the baseline and another in the candidate,
/// while a process outside the app maps the file called `also_running`.
fn gate_footprint(candidate_bytes: usize, also_running: &str) -> RunnerOutput {
    let project = project_with_app(&format!(
        "artifacts = {{ baseline.path = './old', candidate.path = './new' }}\n\
         launch.command = ['./app', 'map-private', '{{{{ artifact.path }}}}']\n{READY}\
         protocol = {{ steady = '100ms', repetitions = 5 }}\n\
         gates.footprint.max_regression = '5%'"
    ));
    fs::write(project.path("old"), vec![1; MAPPED_BYTES]).unwrap();
    fs::write(project.path("new"), vec![1; candidate_bytes]).unwrap();
    let mut outsider = start_outsider(&project, "map-private", &project.path(also_running));
    let output = project.apply();
    kill_and_wait(&mut outsider);
    output
}

#[test]
#[ignore = "needs cc"]
fn an_installed_copy_neither_fails_a_footprint_gate_nor_hides_a_regression() {
    let output = gate_footprint(MAPPED_BYTES, "old").exits(0);
    assert_exact_between(&output, "private", 0.0, 2e6);
    assert_exact_between(&output, "footprint.isolated", 30e6, 34e6);
    gate_footprint(MAPPED_BYTES / 5 * 6, "new").exits(1);
    gate_footprint(MAPPED_BYTES / 5 * 6, "old").exits(1);
}

#[test]
#[ignore = "needs cc"]
fn shared_memory_is_private_in_full_and_a_program_on_a_tmpfs_is_not() {
    let file = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    fs::write(&file, vec![1; MAPPED_BYTES]).unwrap();
    for (mode, low, high) in [("map-shared", 30e6, 32e6), ("map-private", 0.0, 2e6)] {
        let project = steady_app(&format!("'{mode}', '{}'", file.path().display()), "");
        let mut outsider = start_outsider(&project, mode, file.path());
        let output = project.apply();
        kill_and_wait(&mut outsider);
        assert_exact_between(&output.exits(0), "private", low, high);
    }
}

#[test]
#[ignore = "needs cc"]
fn shared_pages_that_are_copied_count_although_no_rss_changes() {
    for mode in ["copy-on-write", "collapse"] {
        let project = project_with_app(&format!(
            "launch.command = ['./app', '{mode}']\n{READY}\
             [[phases]]\nname = 'copying'\nsteps = [{{ kind = 'log', pattern = 'copied' }}]\n\
             [[phases]]\nname = 'copied'\nsteady = '300ms'\n"
        ));
        let output = project.apply().exits(0);
        assert_exact_between(&output, "copied.private", 99e6, 104e6);
    }
}
