//! A `runner apply` on the sample app, watched from outside.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::TempDir;

use crate::rivals::process_cpu;

const RUNNER: &str = env!("CARGO_BIN_EXE_runner");

fn apply(scenario: &str, descriptors: Option<u32>) -> (Command, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(
        dir.path().join("s.toml"),
        format!("format = 1\nname = 'cost'\n{scenario}"),
    )
    .unwrap();
    let mut command = Command::new(if descriptors.is_some() { "sh" } else { RUNNER });
    descriptors.inspect(|limit| {
        _ = command.args([
            "-c",
            &format!("ulimit -S -n {limit} && exec \"$0\" \"$@\""),
            RUNNER,
        ])
    });
    command
        .args(["apply", "s.toml"])
        .current_dir(dir.path())
        .stdout(Stdio::null());
    (command, dir)
}

pub fn apply_true(runs: u32) {
    let (mut command, _dir) = apply(
        &format!("launch.command = ['true']\nprotocol.repetitions = {runs}"),
        None,
    );
    assert!(command.stderr(Stdio::null()).status().unwrap().success());
}

fn children(pid: i32) -> Vec<i32> {
    let lists = fs::read_dir(format!("/proc/{pid}/task"))
        .unwrap()
        .map(|task| fs::read_to_string(task.unwrap().path().join("children")));
    lists
        .flatten()
        .flat_map(|list| {
            list.split_whitespace()
                .map(|child| child.parse().unwrap())
                .collect::<Vec<_>>()
        })
        .collect()
}

pub struct Subject {
    runner: Child,
    progress: Lines<BufReader<ChildStderr>>,
    /// The runner, the warden and the keeper.
    ours: Vec<i32>,
    _dir: TempDir,
}

impl Subject {
    /// Returns shortly before the window opens, so that the costly readings at both its edges are counted.
    pub fn start(
        flags: &str,
        window: Duration,
        interval: &str,
        descriptors: Option<u32>,
        option: Option<&str>,
    ) -> Self {
        // The rivals hold descriptors for every process, and so does the app.
        let most = getrlimit(Resource::Nofile).maximum;
        setrlimit(
            Resource::Nofile,
            Rlimit {
                current: most,
                maximum: most,
            },
        )
        .unwrap();
        let scenario = format!(
            "launch.command = ['sh', '-c', 'ulimit -S -n $(ulimit -H -n) && exec \"$0\" sample-app {flags}', '{{{{ runner.exe }}}}']\n\
             launch.ready = {{ kind = 'log', pattern = 'listening', timeout = '10 min' }}\n\
             protocol = {{ warmup = '3s', steady = '{}s', interval = '{interval}', repetitions = 1, replacements = 0 }}\n\
             checks.hold = {{ kind = 'sleep', duration = '4s' }}",
            window.as_secs(),
        );
        let (mut command, dir) = apply(&scenario, descriptors);
        let mut runner = command.args(option).stderr(Stdio::piped()).spawn().unwrap();
        let progress = BufReader::new(runner.stderr.take().unwrap()).lines();
        let mut subject = Self {
            ours: vec![runner.id() as i32],
            runner,
            progress,
            _dir: dir,
        };
        subject.await_stage("warm-up");
        std::thread::sleep(Duration::from_millis(2600));
        subject.ours.extend(children(subject.ours[0]));
        subject
    }

    fn await_stage(&mut self, stage: &str) {
        self.progress
            .find(|line| line.as_ref().unwrap().contains(&format!(": {stage}")))
            .expect("the run ended early")
            .unwrap();
    }

    pub fn await_end_of_window(&mut self) {
        self.await_stage("checks");
    }

    /// The app's main process, then its workers.
    pub fn tree(&self) -> Vec<i32> {
        let app = self.ours[1..].iter().flat_map(|helper| children(*helper));
        app.flat_map(|main| [main].into_iter().chain(children(main)))
            .collect()
    }

    pub fn cpu(&self) -> Duration {
        self.ours.iter().map(|pid| process_cpu(*pid)).sum()
    }

    /// The summed peak RSS, and the summed PSS.
    pub fn memory(&self) -> (f64, f64) {
        let sum = |file: &str, key: &str| {
            let kib = |pid| {
                let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
                text.lines()
                    .find_map(|line| {
                        line.strip_prefix(key)?
                            .split_whitespace()
                            .next()?
                            .parse::<f64>()
                            .ok()
                    })
                    .unwrap()
            };
            self.ours.iter().map(kib).sum::<f64>() * 1024.0
        };
        (sum("status", "VmHWM:"), sum("smaps_rollup", "Pss:"))
    }

    pub fn finish(mut self) {
        let rest: Vec<_> = self.progress.map_while(Result::ok).collect();
        assert!(self.runner.wait().unwrap().success(), "{rest:?}");
    }
}
