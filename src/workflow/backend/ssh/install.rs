//! Providing a runner on the remote host: the one that the user names, or a copy of this one.

use std::fs::File;

use anyhow::{Context, Result, ensure};

use super::client::SshClient;
use crate::engine::{Event, Observer, hash_file};
use crate::platform;

/// How many hex digits of the executable's SHA-256 name its folder on the host.
const HASH_DIGITS: usize = 16;
/// Starts the line on which the probe script answers. The user's shell may print other lines, both
/// before and after it.
const ANSWER_PREFIX: &str = "perf-runner-host: ";
/// The word that the probe script prints last if the host has this runner already.
const INSTALLED_MARKER: &str = "there";

/// Quotes the path given to `--remote-runner` for the remote shell. A leading `~/` stands for the
/// home folder on the host.
pub fn quote_runner_path(path: &str) -> Result<String> {
    ensure!(
        !path.contains(['\'', '"', '!', '$', '`', '\\', '\n']),
        "--remote-runner must not contain quotes, `!`, `$` or `\\`"
    );
    Ok(match path.strip_prefix("~/") {
        Some(below_home) => format!("\"$HOME/{below_home}\""),
        None => format!("\"{path}\""),
    })
}

/// Copies this executable into the host's cache unless it is there already. Returns its path on
/// the host, quoted for the remote shell.
pub fn install_runner(client: &SshClient, observer: &dyn Observer) -> Result<String> {
    let executable = platform::own_executable();
    let (mut hash, size) = hash_file(&executable)?;
    hash.truncate(HASH_DIGITS);
    let dir = format!("\"${{XDG_CACHE_HOME:-$HOME/.cache}}/perf-runner/bin/{hash}\"");

    if !is_installed(client, &dir)? {
        let notice = format!("sending the runner to {}", client.host);
        observer.on_event(Event::Notice(notice));
        // The copy is named after the shell's PID until its size is checked, so a transfer that
        // breaks off never leaves a partial runner.
        let script = format!(
            "mkdir -p {dir} && cd {dir} && cat > $$ && test $(wc -c < $$) -eq {size} \
             && chmod +x $$ && mv $$ runner || {{ rm -f $$; false; }}"
        );
        client.run(client.command(&script).stdin(File::open(executable)?))?;
    }
    Ok(format!("{dir}/runner"))
}

/// Asks the host whether `dir` holds a runner. Fails if the host has another operating system or
/// architecture, on which this executable would not run.
fn is_installed(client: &SshClient, dir: &str) -> Result<bool> {
    // The first `echo` ends any line that a login script has begun. The answer is a line such as
    // `perf-runner-host: Linux x86_64 there`.
    let script = format!(
        "echo; echo {ANSWER_PREFIX}$(uname -sm) $(test -x {dir}/runner && echo {INSTALLED_MARKER})"
    );
    let output = client.run(&mut client.command(&script))?;
    let answer = output
        .lines()
        .find_map(|line| line.strip_prefix(ANSWER_PREFIX))
        .with_context(|| {
            let host = client.host;
            format!("{host} did not run our command; its sshd or login script may force another")
        })?;
    let local_platform = platform::system_and_architecture();
    ensure!(
        answer.starts_with(&local_platform),
        "{} is {answer}, and this runner is for {local_platform}; \
         install one there and name it with --remote-runner",
        client.host
    );
    Ok(answer.ends_with(INSTALLED_MARKER))
}
