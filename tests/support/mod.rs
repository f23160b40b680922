//! Runs the real binary on a scenario in a folder of its own.
// Each test binary uses a part of this.
#![allow(dead_code)]

pub mod server;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::Value;
use tempfile::TempDir;

pub const RUNNER: &str = env!("CARGO_BIN_EXE_runner");

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder with `scenario.toml`, which is the working directory, and whose `tmp` is the temporary folder.
pub struct Project {
    dir: TempDir,
    as_nobody: bool,
    env: Vec<(String, String)>,
}

/// A scenario of one round, unless `body` says otherwise.
pub fn scenario(body: &str) -> Project {
    let project = Project::empty().file(
        "base.toml",
        "format = 1\nname = 'test'\nprotocol.repetitions = 1\n",
    );
    project.file("scenario.toml", &format!("extends = 'base.toml'\n{body}"))
}

/// `launch.command` for a shell script.
pub fn shell(script: &str) -> String {
    format!("launch.command = ['sh', '-c', '''{script}''']\n")
}

/// `launch` for the sample app.
pub fn sample_app(flags: &str) -> String {
    let flags: Vec<_> = flags.split_whitespace().collect();
    let command =
        serde_json::to_string(&[&["{{ runner.exe }}", "sample-app"], &flags[..]].concat()).unwrap();
    format!(
        "launch.command = {command}\nlaunch.ready = {{ kind = 'log', pattern = 'listening' }}\n"
    )
}

impl Project {
    pub fn empty() -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("tmp")).unwrap();
        Self {
            dir,
            as_nobody: false,
            env: Vec::new(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn file(self, name: &str, text: &str) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Every file of the results, as one text.
    pub fn stored_text(&self) -> String {
        let files = walkdir::WalkDir::new(self.path("out"))
            .into_iter()
            .flatten();
        files
            .filter_map(|entry| fs::read_to_string(entry.path()).ok())
            .collect()
    }

    /// Runs as an ordinary user, if the tests do not already.
    pub fn without_root(mut self) -> Self {
        self.as_nobody = rustix::process::geteuid().is_root();
        if self.as_nobody {
            for folder in ["", "tmp"] {
                fs::set_permissions(self.path(folder), fs::Permissions::from_mode(0o777)).unwrap();
            }
            // The build may be where that user cannot reach it. A copy made by this process could still be
            // open for writing in another test's child, and could then not be run.
            assert!(
                Command::new("cp")
                    .arg(RUNNER)
                    .arg(self.path("runner"))
                    .status()
                    .unwrap()
                    .success()
            );
        }
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(if self.as_nobody {
            self.path("runner")
        } else {
            RUNNER.into()
        });
        if self.as_nobody {
            command.uid(65534).gid(65534);
        }
        command
            .args(args)
            .current_dir(self.dir.path())
            .env("TMPDIR", self.path("tmp"));
        // Tests run side by side.
        command.env("RUNNER_LOCK", self.path("lock"));
        command
            .env_remove("DISPLAY")
            .env_remove("WAYLAND_DISPLAY")
            .envs(self.env.clone());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.finish(self.command(args).spawn().unwrap())
    }

    pub fn start(&self, more: &[&str]) -> Child {
        let _ = fs::remove_dir_all(self.path("out"));
        self.command(&[&["apply", "scenario.toml", "--out", "out"], more].concat())
            .spawn()
            .unwrap()
    }

    pub fn resume(&self) -> Ran {
        self.run(&["apply", "--resume", "out"])
    }

    pub fn apply(&self) -> Ran {
        self.apply_with(&[])
    }

    pub fn apply_with(&self, more: &[&str]) -> Ran {
        self.finish(self.start(more))
    }

    /// Also asserts that the runner left nothing behind, however it ended.
    pub fn finish(&self, runner: Child) -> Ran {
        let cgroups = format!("runner-{}-", runner.id());
        let output = runner.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        eventually("every process to end", || self.processes().is_empty());
        assert_eq!(
            fs::read_dir(self.path("tmp")).unwrap().count(),
            0,
            "a temporary folder is left"
        );
        let mut left = walkdir::WalkDir::new("/sys/fs/cgroup")
            .into_iter()
            .flatten();
        assert!(
            !left.any(|entry| entry.file_name().to_string_lossy().starts_with(&cgroups)),
            "a cgroup is left"
        );
        let summary = fs::read(self.path("out/summary.json"))
            .map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap());
        Ran {
            code: output.status.code(),
            stdout,
            stderr,
            summary,
        }
    }

    /// The processes whose temporary folder is in this project, with their command lines.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let mark = format!("TMPDIR={}", self.path("tmp").display());
        if cfg!(target_os = "macos") {
            let all = duct::cmd!("ps", "-axEww", "-o", "pid=,command=")
                .read()
                .unwrap();
            let ours = all
                .lines()
                .filter(|line| line.contains(&mark))
                .filter_map(|line| line.trim().split_once(' '));
            return ours
                .map(|(pid, command)| (pid.parse().unwrap(), command.into()))
                .collect();
        }
        let process = |entry: fs::DirEntry| {
            let read = |file| {
                Some(
                    String::from_utf8_lossy(&fs::read(entry.path().join(file)).ok()?)
                        .replace('\0', " "),
                )
            };
            read("environ")?
                .contains(&mark)
                .then_some((entry.file_name().to_str()?.parse().ok()?, read("cmdline")?))
        };
        fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(process)
            .collect()
    }

    pub fn wait_for(&self, file: &str) {
        eventually(file, || self.path(file).exists());
    }
}

/// `quick` unless `RUNNER_THOROUGH` is set.
pub fn effort<T>(quick: T, thorough: T) -> T {
    if std::env::var_os("RUNNER_THOROUGH").is_some() {
        thorough
    } else {
        quick
    }
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < give_up, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(pid: impl TryInto<i32>, signal: Signal) {
    rustix::process::kill_process(pid.try_into().ok().and_then(Pid::from_raw).unwrap(), signal)
        .unwrap();
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Null if none was written.
    pub summary: Value,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text) || self.stdout.contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn runs(&self) -> &[Value] {
        self.summary["runs"].as_array().unwrap()
    }

    /// One field of every run.
    pub fn each(&self, field: &str) -> Vec<&str> {
        self.runs()
            .iter()
            .map(|run| run[field].as_str().unwrap_or_default())
            .collect()
    }

    /// The last run's value, which must be there.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let run = self.runs().last().unwrap();
        run["metrics"][name]
            .as_f64()
            .unwrap_or_else(|| panic!("no {name} in {run:#}"))
    }

    /// Why the last run has no value, which it must not have.
    #[track_caller]
    pub fn absent(&self, name: &str) -> &str {
        let run = self.runs().last().unwrap();
        assert!(
            run["metrics"].get(name).is_none(),
            "{name} has a value: {run:#}"
        );
        run["absent"][name].as_str().unwrap()
    }

    /// Asserts the last run's status, and that its reason holds `cause`.
    #[track_caller]
    pub fn ended(self, status: &str, cause: &str) -> Self {
        let run = self.runs().last().unwrap();
        assert!(
            run["status"] == status && run["reason"].as_str().unwrap_or_default().contains(cause),
            "{run:#}"
        );
        self
    }
}

#[track_caller]
pub fn assert_between(value: f64, low: f64, high: f64) {
    assert!(
        (low..=high).contains(&value),
        "{value} is not between {low} and {high}"
    );
}
