//! Starts `runner apply` on the sample app, and observes the runner's processes from outside.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::TempDir;

use crate::process_info;

const RUNNER: &str = env!("CARGO_BIN_EXE_runner");

/// How a `WatchedApply` is to run.
pub struct ApplySettings<'a> {
    pub app_flags: &'a str,
    pub window: Duration,
    /// The sampling interval, as a manifest writes it.
    pub interval: &'a str,
    /// The runner's soft limit on open files, if it is to be lowered.
    pub descriptor_limit: Option<u32>,
    /// An extra flag for `apply`.
    pub apply_flag: Option<&'a str>,
}

/// An `apply` of one run, while it is in progress.
pub struct WatchedApply {
    runner: Child,
    progress: Lines<BufReader<ChildStderr>>,
    /// The runner's children, which are the watchdog and the keeper.
    helper_pids: Vec<i32>,
    _dir: TempDir,
}

/// Memory in bytes, summed over the runner and its helpers.
pub struct MemoryUse {
    pub peak_rss: f64,
    pub pss: f64,
}

impl WatchedApply {
    /// Returns shortly before the measurement window opens, so that the caller also counts the
    /// costly readings at the window's start.
    pub fn start(settings: &ApplySettings) -> Self {
        // The other pollers hold descriptors for every process, and so does the app.
        raise_descriptor_limit();
        let (mut command, dir) = apply_command(&scenario(settings), settings.descriptor_limit);
        command.args(settings.apply_flag).stderr(Stdio::piped());
        let mut runner = command.spawn().unwrap();
        let progress = BufReader::new(runner.stderr.take().unwrap()).lines();
        let mut apply = Self {
            runner,
            progress,
            helper_pids: Vec::new(),
            _dir: dir,
        };
        apply.wait_for_stage("warm-up");
        // The warm-up lasts 3 s.
        std::thread::sleep(Duration::from_millis(2600));
        apply.helper_pids = process_info::children(apply.runner.id() as i32);
        apply
    }

    /// Returns after the readings at the window's end, while the runner and the app are still alive.
    pub fn wait_for_end_of_window(&mut self) {
        self.wait_for_stage("checks");
    }

    fn wait_for_stage(&mut self, stage: &str) {
        let marker = format!(": {stage}");
        for line in &mut self.progress {
            if line.unwrap().contains(&marker) {
                return;
            }
        }
        panic!("the run ended early");
    }

    /// The app's main process, followed by its workers.
    pub fn app_pids(&self) -> Vec<i32> {
        let mut pids = Vec::new();
        for helper in &self.helper_pids {
            for main_process in process_info::children(*helper) {
                pids.push(main_process);
                pids.extend(process_info::children(main_process));
            }
        }
        pids
    }

    /// The runner and its helpers.
    fn runner_pids(&self) -> impl Iterator<Item = i32> {
        std::iter::once(self.runner.id() as i32).chain(self.helper_pids.iter().copied())
    }

    /// The CPU time that the runner and its helpers have used so far.
    pub fn runner_cpu_time(&self) -> Duration {
        self.runner_pids().map(process_info::cpu_time).sum()
    }

    pub fn runner_memory(&self) -> MemoryUse {
        let total = |file, key| {
            self.runner_pids()
                .map(|pid| process_info::memory_field(pid, file, key))
                .sum()
        };
        MemoryUse {
            peak_rss: total("status", "VmHWM:"),
            pss: total("smaps_rollup", "Pss:"),
        }
    }

    /// Waits for the `apply` to end, and asserts that it succeeded.
    pub fn finish(mut self) {
        let last_lines: Vec<String> = self.progress.map_while(Result::ok).collect();
        assert!(self.runner.wait().unwrap().success(), "{last_lines:?}");
    }
}

/// Applies a scenario that runs `true` this many times.
pub fn apply_true(runs: u32) {
    let scenario = format!("launch.command = ['true']\nprotocol.repetitions = {runs}");
    let (mut command, _dir) = apply_command(&scenario, None);
    assert!(command.stderr(Stdio::null()).status().unwrap().success());
}

/// The manifest of a `WatchedApply`. Its check keeps the run going for 4 s after the window, which
/// gives the benchmark time to take its readings.
fn scenario(settings: &ApplySettings) -> String {
    format!(
        "launch.command = ['sh', '-c', 'ulimit -S -n $(ulimit -H -n) && exec \"$0\" sample-app {flags}', '{{{{ runner.exe }}}}']\n\
         launch.ready = {{ kind = 'log', pattern = 'listening', timeout = '10 min' }}\n\
         protocol = {{ warmup = '3s', steady = '{seconds}s', interval = '{interval}', repetitions = 1, replacements = 0 }}\n\
         checks.hold = {{ kind = 'sleep', duration = '4s' }}",
        flags = settings.app_flags,
        seconds = settings.window.as_secs(),
        interval = settings.interval,
    )
}

/// A command that applies `scenario`, and the temporary folder in which it will run.
fn apply_command(scenario: &str, descriptor_limit: Option<u32>) -> (Command, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let manifest = format!("format = 1\nname = 'cost'\n{scenario}");
    fs::write(dir.path().join("s.toml"), manifest).unwrap();
    let mut command = Command::new(RUNNER);
    if let Some(limit) = descriptor_limit {
        let script = format!("ulimit -S -n {limit} && exec \"$0\" \"$@\"");
        command = Command::new("sh");
        command.args(["-c", &script, RUNNER]);
    }
    command
        .args(["apply", "s.toml"])
        .current_dir(dir.path())
        .stdout(Stdio::null());
    (command, dir)
}

/// Raises this process's soft limit on open files to the hard limit.
fn raise_descriptor_limit() {
    let hard_limit = getrlimit(Resource::Nofile).maximum;
    let limit = Rlimit {
        current: hard_limit,
        maximum: hard_limit,
    };
    setrlimit(Resource::Nofile, limit).unwrap();
}
