//! The local end of `apply --ssh`, through the user's own OpenSSH client.

use std::io::BufReader;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::wire::{self, Down, HEARTBEAT, Request, SILENCE, Up};
use super::{agent, cargo};
use crate::engine::{ApplyAbort, Event, Interrupted, JobSpec, Observer, hash_file};
use crate::manifest::Manifest;
use crate::platform::{self, Moment};
use crate::process::wait::{self, lock};
use crate::results::ResultsFolder;

#[derive(Clone, Serialize, Deserialize)]
pub struct SshBackend {
    pub host: String,
    pub config: Option<PathBuf>,
    /// One that is there already.
    pub runner: Option<String>,
    /// Names this `apply` on the remote.
    pub id: String,
}

impl SshBackend {
    /// `ssh`, running `script`. The remote's login shell may be any, so the script has no `'`, `!` or newline.
    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        // It stays on the terminal, to ask for passwords. But Ctrl-C is ours, so that the results still arrive.
        command.args(["-c", r#"trap "" INT TERM HUP; exec ssh "$@""#, "sh", "-T"]);
        command.args([
            "-o",
            &format!("ServerAliveInterval={}", SILENCE.as_secs() / 3),
        ]);
        command.args(
            self.config
                .iter()
                .flat_map(|config| ["-F".as_ref(), config.as_os_str()]),
        );
        command
            .args(["--", &self.host, &format!("sh -c '{script}'")])
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        command
    }

    fn run(&self, command: &mut Command) -> Result<String> {
        let mut ssh = command.spawn().context("cannot run ssh")?;
        let (mut from, done) = (
            ssh.stdout.take().context("ssh has no output")?,
            OnceLock::new(),
        );
        std::thread::scope(|threads| {
            threads.spawn(|| (done.set(std::io::read_to_string(&mut from)), wait::notify()));
            wait::until(None, || {
                (done.get().is_some() || wait::interrupted()).then_some(())
            });
            wait::interrupted().then(|| ssh.kill());
        });
        let status = ssh.wait()?;
        ensure!(!wait::interrupted(), Interrupted);
        ensure!(
            status.success(),
            "ssh to {} failed; see its message above",
            self.host
        );
        Ok(done.into_inner().transpose()?.unwrap_or_default())
    }

    /// The runner on the remote, as a word for its shell. Ours is sent unless it is there.
    fn runner(&self, observer: &dyn Observer) -> Result<String> {
        if let Some(named) = &self.runner {
            ensure!(
                !named.contains(['\'', '"', '!', '$', '`', '\\', '\n']),
                "--remote-runner cannot have quotes, `!`, `$` or `\\` in it"
            );
            return Ok(format!(
                "\"{}\"",
                named
                    .strip_prefix("~/")
                    .map_or(named.clone(), |rest| format!("$HOME/{rest}"))
            ));
        }
        let own = platform::own_executable();
        let (sha256, bytes) = hash_file(&own)?;
        let dir = format!(
            "\"${{XDG_CACHE_HOME:-$HOME/.cache}}/perf-runner/bin/{}\"",
            &sha256[..16]
        );
        let found = self.run(&mut self.command(&format!(
            "echo; echo $(uname -sm) $(test -x {dir}/runner && echo there)"
        )))?;
        let (ours, found) = (
            rustix::system::uname(),
            found.lines().last().unwrap_or_default(),
        );
        let ours = format!(
            "{} {}",
            ours.sysname().to_string_lossy(),
            ours.machine().to_string_lossy()
        );
        ensure!(
            found.starts_with(&ours),
            "{} is {found}, and this runner is for {ours}; install one there and name it with --remote-runner",
            self.host
        );
        if !found.ends_with("there") {
            observer.on_event(Event::Notice(format!(
                "sending the runner to {}",
                self.host
            )));
            let script = format!(
                "mkdir -p {dir} && cd {dir} && cat > $$ && test $(wc -c < $$) -eq {bytes} && chmod +x $$ && mv $$ runner || {{ rm -f $$; false; }}"
            );
            self.run(self.command(&script).stdin(std::fs::File::open(own)?))?;
        }
        Ok(format!("{dir}/runner"))
    }

    pub fn apply(
        &self,
        manifest: &Manifest,
        assignment: &JobSpec,
        folder: &ResultsFolder,
        observer: &dyn Observer,
    ) -> Result<Option<ApplyAbort>> {
        let steps = manifest.scenario.steps();
        let keys = steps
            .iter()
            .filter_map(|(_, step, _)| step.kind().api_key_variable());
        let secrets = manifest
            .scenario
            .secrets
            .iter()
            .map(String::as_str)
            .chain(keys);
        let request = Request {
            id: format!(
                "{}{}",
                self.id,
                assignment.member.as_deref().unwrap_or_default()
            ),
            assignment: assignment.clone(),
            past: assignment.read_stored_baseline()?,
            items: cargo::list(manifest, observer)?,
            secrets: secrets
                .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)))
                .collect(),
            begun: folder.has_results(),
        };
        let script = format!("exec {} {}", self.runner(observer)?, agent::SUBCOMMAND);
        let mut ssh = self
            .command(&script)
            .stdin(Stdio::piped())
            .spawn()
            .context("cannot run ssh")?;
        let (to, from) = ssh
            .stdin
            .take()
            .zip(ssh.stdout.take())
            .context("ssh has no pipes")?;
        let link = Link {
            ssh: ssh.into(),
            to: Some(to).into(),
            running: false.into(),
            over: false.into(),
        };
        let ended = std::thread::scope(|threads| {
            threads.spawn(|| link.keep_alive());
            let ended = self.converse(&link, &mut BufReader::new(from), &request, folder, observer);
            link.over.store(true, Ordering::SeqCst);
            wait::notify();
            ended
        });
        drop(lock(&link.to).take());
        lock(&link.ssh).wait()?;
        ended?
            .or(wait::interrupted().then_some(Some(ApplyAbort::Interrupted)))
            .map_or_else(
                || {
                    Ok(Some(ApplyAbort::Deferred(format!(
                        "the connection to {} was lost; the run there is being stopped",
                        self.host
                    ))))
                },
                Ok,
            )
    }

    /// `None` if the connection ended first.
    fn converse(
        &self,
        link: &Link,
        from: &mut impl std::io::BufRead,
        request: &Request,
        folder: &ResultsFolder,
        observer: &dyn Observer,
    ) -> Result<Option<Option<ApplyAbort>>> {
        match wire::receive(from) {
            Some(Up::Version(version)) if version == env!("CARGO_PKG_VERSION") => {
                link.tell(request)
            }
            Some(Up::Version(version)) => bail!(
                "the runner on {} is version {version}, and this one is {}",
                self.host,
                env!("CARGO_PKG_VERSION")
            ),
            _ if wait::interrupted() => bail!(Interrupted),
            _ => bail!("no runner answered on {}; see the message above", self.host),
        }
        while let Some(message) = wire::receive(from) {
            match message {
                Up::Lacking(lacking) => {
                    for item in lacking
                        .into_iter()
                        .filter_map(|index| request.items.get(index))
                    {
                        observer.on_event(Event::Stage {
                            name: format!("sending {}", item.path.display()),
                            length: None,
                        });
                        // If this fails, the remote says why, or the connection is gone.
                        if lock(&link.to).as_mut().is_none_or(|to| {
                            wire::send_file(to, &item.path, Down::Content).is_err()
                        }) {
                            drop(lock(&link.to).take());
                            break;
                        }
                    }
                    link.running.store(true, Ordering::SeqCst);
                }
                Up::Event(event) => observer.on_event(event),
                Up::File(path, length) => {
                    match wire::receive_file(from, length, &wire::below(folder.path(), &path)?) {
                        Err(error)
                            if error.downcast_ref().map(std::io::Error::kind)
                                == Some(std::io::ErrorKind::UnexpectedEof) =>
                        {
                            break;
                        }
                        stored => stored?,
                    }
                }
                Up::Ended(cut) => {
                    link.tell(&Down::Received);
                    return Ok(Some(cut));
                }
                Up::Version(_) => {}
            }
        }
        Ok(None)
    }
}

struct Link {
    ssh: Mutex<Child>,
    to: Mutex<Option<ChildStdin>>,
    /// The files are sent, and the remote is listening.
    running: AtomicBool,
    over: AtomicBool,
}

impl Link {
    /// A connection that is gone shows when the next answer is read.
    fn tell(&self, message: &impl Serialize) {
        lock(&self.to)
            .iter_mut()
            .for_each(|to| _ = wire::send(to, message));
    }

    /// Sends heartbeats, and passes the first two interrupts on.
    fn keep_alive(&self) {
        let mut passed_on = 0;
        while !self.over.load(Ordering::SeqCst) {
            let interrupts = wait::interrupt_count();
            match (interrupts > passed_on, self.running.load(Ordering::SeqCst)) {
                (true, running) if !running || interrupts > 2 => _ = lock(&self.ssh).kill(),
                (true, _) => self.tell(&Down::Interrupt),
                (false, true) => self.tell(&Down::Heartbeat),
                (false, false) => {}
            }
            passed_on = interrupts.min(passed_on + 1);
            wait::until(Some(Moment::now() + HEARTBEAT), || {
                (self.over.load(Ordering::SeqCst) || wait::interrupt_count() > passed_on)
                    .then_some(())
            });
        }
    }
}
