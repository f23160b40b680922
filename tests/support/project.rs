//! A temporary folder in which a test writes manifests and runs the binary.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::assertions::wait_until;
use super::environment::RUNNER;
use super::processes::{RunningProcess, marked_processes, send_signal};
use super::runner_output::RunnerOutput;

/// The user id and the group id of `nobody`.
const NOBODY: u32 = 65534;

/// The working directory of the commands that a test runs.
///
/// By convention the manifest is `scenario.toml` and the results go to `out`. The subfolder `tmp`
/// is the commands' `TMPDIR`, which is how their leftover files and processes are recognised.
pub struct Project {
    dir: TempDir,
    runs_as_nobody: bool,
    env: Vec<(String, String)>,
    open_file_limit: Option<u32>,
}

/// A project whose `scenario.toml` holds `body`. It has one round, unless `body` says otherwise.
pub fn scenario(body: &str) -> Project {
    Project::empty()
        .file(
            "base.toml",
            "format = 1\nname = 'test'\nprotocol.repetitions = 1\n",
        )
        .file("scenario.toml", &format!("extends = 'base.toml'\n{body}"))
}

impl Project {
    pub fn empty() -> Self {
        // The runner would not use `tmp` if its path were long, as it is in macOS's own `TMPDIR`.
        let dir = tempfile::tempdir_in("/tmp").unwrap();
        fs::create_dir(dir.path().join("tmp")).unwrap();
        Self {
            dir,
            runs_as_nobody: false,
            open_file_limit: None,
            env: Vec::new(),
        }
    }

    /// Adds or replaces a file, and returns the project for chaining.
    pub fn file(self, name: &str, text: &str) -> Self {
        self.write(name, text);
        self
    }

    /// Sets an environment variable for every later command.
    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Makes later commands run as `nobody`, if the tests run as root.
    pub fn without_root(mut self) -> Self {
        self.runs_as_nobody = rustix::process::geteuid().is_root();
        if !self.runs_as_nobody {
            return self;
        }
        self.set_mode("", 0o777);
        self.set_mode("tmp", 0o777);
        // The binary is copied because `nobody` may be unable to reach the build folder. `cp` makes
        // the copy because a descriptor that this process opened for writing could be inherited by
        // another test's child, and a file that is open for writing cannot be executed.
        let copy = Command::new("cp")
            .arg(RUNNER)
            .arg(self.path("runner"))
            .status();
        assert!(copy.unwrap().success());
        self
    }

    /// Lowers the soft limit of the commands that run as the current user.
    pub fn with_open_file_limit(mut self, limit: u32) -> Self {
        self.open_file_limit = Some(limit);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Adds or replaces a file, creating its folders as needed.
    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn count_entries(&self, folder: &str) -> usize {
        fs::read_dir(self.path(folder)).unwrap().count()
    }

    pub fn wait_for_file(&self, name: &str) {
        wait_until(name, || self.path(name).exists());
    }

    /// The contents of every text file under `out`, joined.
    pub fn stored_text(&self) -> String {
        walkdir::WalkDir::new(self.path("out"))
            .into_iter()
            .flatten()
            .filter_map(|entry| fs::read_to_string(entry.path()).ok())
            .collect()
    }

    /// The running processes that descend from this project's commands, going by their `TMPDIR`.
    pub fn processes(&self) -> Vec<RunningProcess> {
        let marker = format!("TMPDIR={}", self.path("tmp").display());
        marked_processes(&marker, self.dir.path())
    }

    /// Kills the runner, its keepers and its watchdog at once, as cancelling a CI job does. They are
    /// stopped first, so that none of them can react to the death of another.
    pub fn kill_runner_and_helpers(&self, runner: &mut Child) {
        send_signal(runner.id(), Signal::STOP);
        let mut helpers = self.processes();
        helpers.retain(|process| process.is_keeper() || process.is_watchdog());
        for signal in [Signal::STOP, Signal::KILL] {
            for helper in &helpers {
                helper.signal(signal);
            }
        }
        runner.kill().unwrap();
        runner.wait().unwrap();
    }

    /// Whether an `apply` has left the folder that tells the next one what to clean up.
    pub fn has_apply_state(&self) -> bool {
        let mut entries = fs::read_dir(self.dir.path()).unwrap().flatten();
        entries.any(|entry| {
            entry
                .file_name()
                .to_string_lossy()
                .starts_with("lock.apply-")
        })
    }

    /// A `runner` command that is isolated from the desktop and from other tests.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(RUNNER);
        if self.runs_as_nobody {
            command = Command::new(self.path("runner"));
            command.uid(NOBODY).gid(NOBODY);
        } else if let Some(limit) = self.open_file_limit {
            let script = format!("ulimit -Sn {limit} && exec \"$0\" \"$@\"");
            command = Command::new("sh");
            command.args(["-c", &script, RUNNER]);
        }
        for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
            command.env_remove(name).env_remove(name.to_uppercase());
        }
        command
            .args(args)
            .current_dir(self.dir.path())
            .env("TMPDIR", self.path("tmp"))
            // Each project has a host lock of its own, so that tests can run in parallel.
            .env("RUNNER_LOCK", self.path("lock"))
            .env("XDG_CACHE_HOME", self.path("cache"))
            // Cargo sets this, and `apply` would say that the app does not get it.
            .env_remove("LD_LIBRARY_PATH")
            .env_remove("DISPLAY")
            .env_remove("WAYLAND_DISPLAY")
            .envs(self.env.clone())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Runs `runner` with `args` to its end.
    pub fn run(&self, args: &[&str]) -> RunnerOutput {
        self.finish(self.command(args).spawn().unwrap())
    }

    /// Applies `scenario.toml`, replacing any results in `out`.
    pub fn apply(&self) -> RunnerOutput {
        self.apply_with(&[])
    }

    pub fn apply_with(&self, extra_args: &[&str]) -> RunnerOutput {
        self.finish(self.start_apply(extra_args))
    }

    /// Like `apply_with`, but returns at once. Pass the child to `finish`.
    pub fn start_apply(&self, extra_args: &[&str]) -> Child {
        let _ = fs::remove_dir_all(self.path("out"));
        self.command(&["apply", "scenario.toml", "--out", "out"])
            .args(extra_args)
            .spawn()
            .unwrap()
    }

    pub fn resume(&self) -> RunnerOutput {
        self.run(&["apply", "--resume", "out"])
    }

    /// Waits for the runner to end, and asserts that it neither panicked nor left anything behind.
    pub fn finish(&self, runner: Child) -> RunnerOutput {
        let runner_pid = runner.id();
        let output = runner.wait_with_output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(!stderr.contains("panicked"), "{stderr}");
        wait_until("every process to end", || self.processes().is_empty());
        assert_eq!(self.count_entries("tmp"), 0, "a temporary folder is left");
        assert!(!has_cgroup(runner_pid), "a cgroup is left");
        let summary = match fs::read(self.path("out/summary.json")) {
            Ok(json) => serde_json::from_slice(&json).unwrap(),
            Err(_) => Value::Null,
        };
        RunnerOutput {
            code: output.status.code(),
            stdout,
            stderr,
            summary,
        }
    }
}

/// Whether a cgroup that this runner created still exists.
pub fn has_cgroup(runner_pid: u32) -> bool {
    let prefix = format!("runner-{runner_pid}-");
    walkdir::WalkDir::new("/sys/fs/cgroup")
        .into_iter()
        .flatten()
        .any(|entry| entry.file_name().to_string_lossy().starts_with(&prefix))
}
