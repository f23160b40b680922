//! Running shell scripts on the remote host with the user's `ssh` command.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

use super::protocol::SILENCE_TIMEOUT;
use crate::engine::Interrupted;
use crate::process::wait;

/// Starts `ssh` with the interrupt signals ignored. It has to stay on the terminal to ask for
/// passwords, but Ctrl-C must not end it, or the results of the finished runs would not arrive.
const SSH_IGNORING_INTERRUPTS: &str = r#"trap "" INT TERM HUP; exec ssh "$@""#;

/// The host to connect to, and how.
pub struct SshClient<'a> {
    pub host: &'a str,
    pub config_file: Option<&'a Path>,
}

impl SshClient<'_> {
    /// The command that runs `script` with `sh` on the host, with no input and with its output
    /// piped to us.
    ///
    /// The script passes through the user's login shell, which can be any shell, so it must not
    /// contain `'`, `!` or a newline.
    pub fn command(&self, script: &str) -> Command {
        let keep_alive = format!("ServerAliveInterval={}", SILENCE_TIMEOUT.as_secs() / 3);
        let mut command = Command::new("sh");
        command.args(["-c", SSH_IGNORING_INTERRUPTS, "sh"]);
        command.args(["-T", "-o", &keep_alive]);
        if let Some(config_file) = self.config_file {
            command.arg("-F").arg(config_file);
        }
        command.args(["--", self.host, &format!("sh -c '{script}'")]);
        command.stdin(Stdio::null()).stdout(Stdio::piped());
        command
    }

    /// Runs a [`command`](Self::command) to its end, and returns its output. An interrupt kills
    /// it.
    pub fn run(&self, command: &mut Command) -> Result<String> {
        let mut ssh = command.spawn().context("cannot run ssh")?;
        let mut stdout = ssh
            .stdout
            .take()
            .context("cannot open the standard output of ssh")?;
        let output = OnceLock::new();
        std::thread::scope(|threads| {
            // Reading blocks, so another thread does it while this one watches for an interrupt.
            threads.spawn(|| {
                let _ = output.set(io::read_to_string(&mut stdout));
                wait::notify();
            });
            wait::until(None, || {
                (output.get().is_some() || wait::interrupted()).then_some(())
            });
            if wait::interrupted() {
                let _ = ssh.kill();
            }
        });
        let status = ssh.wait()?;
        ensure!(!wait::interrupted(), Interrupted);
        ensure!(
            status.success(),
            "ssh to {} failed; see its message above",
            self.host
        );
        Ok(output.into_inner().transpose()?.unwrap_or_default())
    }
}
