//! Running shell scripts on the remote host with the user's `ssh` command.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, ensure};

use super::protocol::SILENCE_TIMEOUT;
use crate::engine::Interrupted;
use crate::process::wait;

/// Starts `ssh` with the interrupt signals ignored. It has to stay on the terminal to ask for
/// passwords, but Ctrl-C must not end it, or the results of the finished runs would not arrive.
const SSH_IGNORING_INTERRUPTS: &str = r#"trap "" INT TERM HUP; exec ssh "$@""#;

/// Undoes the settings that suit a login or a tunnel, but would replace our command, or take its
/// input or output away. An option on the command line takes precedence over the configuration.
const COMMAND_OPTIONS: [&str; 5] = [
    "RemoteCommand=none",
    "SessionType=default",
    "StdinNull=no",
    "ForkAfterAuthentication=no",
    "PermitLocalCommand=no",
];

/// Those of [`COMMAND_OPTIONS`] that the installed `ssh` has. It refuses an option that it does not
/// know, and three of them came only with OpenSSH 8.7. `IgnoreUnknown` is no way out, because ours
/// would replace the user's.
static KNOWN_OPTIONS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut known = Vec::new();
    for option in COMMAND_OPTIONS {
        let check = Command::new("ssh").args(["-o", option, "-V"]).output();
        if check.is_ok_and(|output| output.status.success()) {
            known.push(option);
        }
    }
    known
});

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
        for option in KNOWN_OPTIONS.iter() {
            command.args(["-o", option]);
        }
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
                let mut bytes = Vec::new();
                let _ = output.set(stdout.read_to_end(&mut bytes).map(|_| bytes));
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
        // A login script may print anything, in any encoding.
        let bytes = output.into_inner().transpose()?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}
