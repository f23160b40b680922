//! Finding and signalling the processes that a test started.

use std::fs;
use std::path::Path;
use std::process::Child;

use rustix::process::{Pid, Signal};

pub struct RunningProcess {
    pub pid: i32,
    /// The arguments, joined by spaces.
    pub command_line: String,
}

impl RunningProcess {
    /// Whether this is a keeper, the helper process that each launched process tree runs under.
    pub fn is_keeper(&self) -> bool {
        self.command_line.contains("__keeper")
    }

    pub fn is_watchdog(&self) -> bool {
        self.command_line.contains("__watchdog")
    }

    /// Sends `signal`, unless the process has exited since it was listed.
    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid) {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }
}

/// The processes whose environment contains `marker`, such as `NAME=value`.
pub fn processes_with_environment(marker: &str) -> Vec<RunningProcess> {
    if cfg!(target_os = "macos") {
        find_with_ps(marker)
    } else {
        find_in_procfs(marker)
    }
}

fn find_with_ps(marker: &str) -> Vec<RunningProcess> {
    // With `-E`, each command line is followed by the environment.
    let listing = duct::cmd!("ps", "-axEww", "-o", "pid=,command=")
        .read()
        .unwrap();
    listing
        .lines()
        .filter(|line| line.contains(marker))
        .filter_map(|line| line.trim().split_once(' '))
        .map(|(pid, command_line)| RunningProcess {
            pid: pid.parse().unwrap(),
            command_line: command_line.into(),
        })
        .collect()
}

fn find_in_procfs(marker: &str) -> Vec<RunningProcess> {
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| read_if_marked(&entry.path(), marker))
        .collect()
}

/// Reads the process that a folder in `/proc` describes, if its environment contains `marker`.
fn read_if_marked(folder: &Path, marker: &str) -> Option<RunningProcess> {
    if !read_nul_separated(&folder.join("environ"))?.contains(marker) {
        return None;
    }
    Some(RunningProcess {
        pid: folder.file_name()?.to_str()?.parse().ok()?,
        command_line: read_nul_separated(&folder.join("cmdline"))?,
    })
}

fn read_nul_separated(file: &Path) -> Option<String> {
    let bytes = fs::read(file).ok()?;
    Some(String::from_utf8_lossy(&bytes).replace('\0', " "))
}

/// Sends `signal` to a process, which must exist.
pub fn send_signal(pid: impl TryInto<i32>, signal: Signal) {
    let pid = pid.try_into().ok().and_then(Pid::from_raw).unwrap();
    rustix::process::kill_process(pid, signal).unwrap();
}

pub fn kill_and_wait(child: &mut Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}
