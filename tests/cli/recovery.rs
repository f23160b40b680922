//! What the next `apply` does after the runner, its keepers and its watchdog were killed together.

use std::fs;

use crate::support::{Project, has_cgroup, scenario, shell};

const DISRUPTION: &str = r#"
    prepare = [{ kind = 'exec', command = ['rm', 'production'] }]
    teardown = [{ kind = 'exec', command = ['sh', '-c', 'test ! -e broken && echo up >> production'] }]
"#;
const OTHER_SCENARIO: &str =
    "format = 1\nname = 'other'\nlaunch.command = ['true']\nprotocol.repetitions = 1";

/// A scenario whose app hangs the first time, after it has created the file `up`.
fn hanging_scenario(settings: &str) -> Project {
    let app = shell("test -e up || { touch up; exec sleep 600; }");
    scenario(&(app + settings))
        .file("production", "")
        .file("other.toml", OTHER_SCENARIO)
}

/// Starts an `apply` and kills all its own processes. Returns the pid that the runner had.
fn cancel_job(project: &Project, flags: &[&str]) -> u32 {
    let mut runner = project.start_apply(flags);
    project.wait_for_file("up");
    project.kill_runner_and_helpers(&mut runner);
    runner.id()
}

fn apply_other(project: &Project) -> crate::support::RunnerOutput {
    let _ = fs::remove_dir_all(project.path("other"));
    project.run(&["apply", "other.toml", "--out", "other"])
}

/// `Project::finish` checks that no process and no temporary folder is left.
#[test]
fn any_later_apply_cleans_up_and_restores_production_even_without_the_results() {
    let project = hanging_scenario(DISRUPTION);
    let runner_pid = cancel_job(&project, &[]);
    assert!(!project.processes().is_empty() && !project.path("production").exists());
    fs::remove_dir_all(project.path("out")).unwrap();
    apply_other(&project)
        .exits(0)
        .says("pending teardown of `test`");
    assert_eq!(project.read("production"), "up\n");
    assert!(!has_cgroup(runner_pid) && !project.has_apply_state());
}

#[test]
#[cfg(target_os = "linux")]
fn daemons_are_found_without_a_cgroup_and_a_stranger_is_left_alone() {
    // Each daemon has a session of its own, and no environment but the one that the test looks for.
    let daemon = r#"(setsid env -i TMPDIR="$TMPDIR" sleep 600 &)"#;
    let project = hanging_scenario(&format!(
        "services.s.command = ['sh', '-c', '{daemon}']\nprepare = [{{ kind = 'exec', command = ['sh', '-c', '{daemon}'] }}]"
    ));
    let mut stranger = std::process::Command::new("sleep")
        .arg("600")
        .spawn()
        .unwrap();
    cancel_job(&project, &["--unprivileged"]);
    apply_other(&project).exits(0);
    assert!(stranger.try_wait().unwrap().is_none());
    crate::support::kill_and_wait(&mut stranger);
}

/// This is how processes are found on macOS.
#[test]
#[cfg(target_os = "linux")]
fn an_app_that_drops_its_tag_is_found_in_the_launch_log() {
    let app = "launch.command = ['bash', '-c', 'ulimit -x 100; sleep 600 & touch up; wait']";
    let project = scenario(app).file("other.toml", OTHER_SCENARIO);
    cancel_job(&project, &["--unprivileged"]);
    apply_other(&project).exits(0);
}

#[test]
fn a_running_apply_is_not_taken_for_a_dead_one_when_its_lock_file_was_deleted() {
    let app = shell("touch up; until test -e go; do sleep 0.02; done");
    let project = scenario(&(app + DISRUPTION))
        .file("production", "")
        .file("other.toml", OTHER_SCENARIO);
    let runner = project.start_apply(&[]);
    project.wait_for_file("up");
    fs::remove_file(project.path("lock")).unwrap();
    let other = project
        .command(&["apply", "other.toml", "--out", "other"])
        .output();
    assert!(other.unwrap().status.success());
    assert!(!project.path("production").exists());
    project.write("go", "");
    project.finish(runner).exits(0);
}

#[test]
fn a_teardown_that_fails_is_named_first_until_it_is_declared_done() {
    let project = hanging_scenario(DISRUPTION).file("broken", "");
    cancel_job(&project, &[]);
    let output = apply_other(&project)
        .exits(1)
        .says("&& sh -c 'test ! -e broken && echo up >> production'")
        .says("out/teardown-owed.json");
    assert!(output.stdout.is_empty() && !project.path("other").exists());
    let report = project.run(&["report", "out"]);
    assert!(report.stderr.starts_with("warning: a teardown is pending"));

    fs::remove_file(project.path("out/teardown-owed.json")).unwrap();
    apply_other(&project).exits(0);
    assert!(!project.has_apply_state() && !project.path("production").exists());
}

#[test]
fn teardown_runs_once_and_first_although_the_resume_is_refused() {
    let needs_variable = format!("{DISRUPTION}launch.env.ID = '{{{{ env.BUILD_ID }}}}'");
    let project = hanging_scenario(&needs_variable);
    let mut runner = project.command(&["apply", "scenario.toml", "--out", "out"]);
    let mut runner = runner.env("BUILD_ID", "7").spawn().unwrap();
    project.wait_for_file("up");
    project.kill_runner_and_helpers(&mut runner);
    fs::remove_file(project.path("out/apply.json")).unwrap();
    project.resume().exits(2);
    assert_eq!(project.read("production"), "up\n");
}

#[test]
fn resuming_a_disruptive_scenario_needs_the_flag_but_its_teardown_does_not() {
    let project = hanging_scenario(&format!("{DISRUPTION}disruptive = 'It stops production.'"));
    cancel_job(&project, &["--allow-disruptive"]);
    project.resume().exits(2).says("Pass --allow-disruptive");
    assert_eq!(project.read("production"), "up\n");
    project
        .run(&["apply", "--resume", "out", "--allow-disruptive"])
        .exits(0);
}

#[test]
fn teardown_follows_moved_results_and_gets_a_new_home() {
    let project = hanging_scenario(
        r#"
        files.unit.content = 'from the home, '
        prepare = [{ kind = 'exec', command = ['mv', 'production', '{{ run.dir }}/saved'] }]
        teardown = [{ kind = 'exec', command = ['sh', '-c', 'cat {{ run.home }}/unit {{ run.dir }}/saved > production; echo >> teardowns'] }]
        disruptive = 'It moves a file.'"#,
    )
    .file("production", "from the results");
    cancel_job(&project, &["--allow-disruptive"]);
    fs::rename(project.path("out"), project.path("moved")).unwrap();
    fs::remove_dir_all(project.path("tmp")).unwrap();
    fs::create_dir(project.path("tmp")).unwrap();
    project.run(&["apply", "--resume", "moved"]).exits(2);
    assert_eq!(
        project.read("production"),
        "from the home, from the results"
    );
    assert_eq!(project.read("teardowns"), "\n");
    assert!(!project.path("moved/teardown-owed.json").exists() && !project.has_apply_state());
}

#[test]
fn teardown_runs_in_an_empty_folder_when_the_checkout_is_gone() {
    let project = Project::empty().file("other.toml", OTHER_SCENARIO);
    let root = project.path("");
    let root = root.display();
    project.write(
        "checkout/s.toml",
        &format!(
            "format = 1\nname = 's'\nlaunch.command = ['sh', '-c', 'touch {root}/up; exec sleep 600']\n\
             teardown = [{{ kind = 'exec', command = ['sh', '-c', 'ls > {root}/production'] }}]"
        ),
    );
    let mut runner = project.command(&["apply", "checkout/s.toml", "--out", "checkout/out"]);
    let mut runner = runner.spawn().unwrap();
    project.wait_for_file("up");
    project.kill_runner_and_helpers(&mut runner);
    fs::remove_dir_all(project.path("checkout")).unwrap();
    apply_other(&project).exits(0).says("is gone");
    assert_eq!(project.read("production"), "");
}

#[test]
fn a_damaged_record_is_replaced_by_its_copy_or_else_named() {
    let project = hanging_scenario(DISRUPTION);
    cancel_job(&project, &[]);
    project.write("out/teardown-owed.json", "{");
    project.resume().exits(0);
    assert_eq!(project.read("production"), "up\n");

    project.write("out/teardown-owed.json", "{");
    project
        .resume()
        .exits(1)
        .says("cannot be used")
        .says("declare the teardown done");
}

#[test]
fn a_teardown_that_is_due_on_another_host_is_named_and_not_run() {
    let project = scenario(&(shell("true") + DISRUPTION))
        .file("production", "")
        .file("broken", "")
        .with_env("RUNNER_HOST", "first");
    project.apply().exits(1);
    fs::remove_file(project.path("broken")).unwrap();
    let project = project.with_env("RUNNER_HOST", "second");
    project
        .resume()
        .exits(1)
        .says("The teardown of `test` on first is:");
    assert!(!project.path("production").exists());
}

#[test]
fn teardown_uses_the_variables_of_its_own_job_and_keeps_them_out_of_the_results() {
    let steps = "teardown = [{ kind = 'exec', command = ['sh', '-c', 'echo {{ env.UNIT }} {{ env.MODE | default(1) }} >> production'] }]";
    for is_resumed in [false, true] {
        let project = hanging_scenario(steps).with_env("UNIT", "llm-production");
        cancel_job(&project, &[]);
        assert!(
            !project
                .read("out/teardown-owed.json")
                .contains("llm-production")
        );
        let project = project
            .with_env("UNIT", "llm-staging")
            .with_env("MODE", "2");
        if is_resumed {
            project.resume().exits(0);
        } else {
            apply_other(&project).exits(0);
        }
        assert!(project.read("production").starts_with("llm-production 1\n"));
    }
}

#[test]
fn teardown_runs_although_other_results_have_taken_the_place_of_its_own() {
    let project = hanging_scenario(DISRUPTION);
    project
        .run(&["apply", "other.toml", "--out", "cached"])
        .exits(0);
    cancel_job(&project, &[]);
    fs::remove_dir_all(project.path("out")).unwrap();
    fs::rename(project.path("cached"), project.path("out")).unwrap();
    apply_other(&project).exits(0);
    assert_eq!(project.read("production"), "up\n");
}

#[test]
fn a_teardown_still_holds_up_the_host_after_a_resume_has_failed_to_run_it() {
    let project = hanging_scenario(DISRUPTION).file("broken", "");
    cancel_job(&project, &[]);
    project.resume().exits(1);
    apply_other(&project).exits(1).says("teardown failed");
    fs::remove_file(project.path("broken")).unwrap();
    apply_other(&project).exits(0);
    assert_eq!(project.read("production"), "up\n");
    assert!(!project.has_apply_state());
}

#[test]
fn a_record_that_is_a_pipe_is_refused() {
    let project = scenario(&shell("true"));
    project.apply().exits(0);
    duct::cmd!("mkfifo", project.path("out/teardown-owed.json"))
        .run()
        .unwrap();
    project.run(&["report", "out"]).says("not a regular file");
}
