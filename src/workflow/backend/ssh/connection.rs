//! The client's side of one SSH connection: it starts the agent, sends the request and the files,
//! and stores the results that come back.

use std::io::{self, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::client::SshClient;
use super::file_sync;
use super::protocol::{
    self, AGENT_SUBCOMMAND, AgentMessage, AgentRequest, ClientMessage, HEARTBEAT_INTERVAL,
    RUNNER_VERSION,
};
use crate::engine::{ApplyAbort, Event, Interrupted, Observer};
use crate::platform::Moment;
use crate::process::wait::{self, lock};
use crate::results::ResultsFolder;

/// The first interrupt stops the run, and the second ends its grace periods. A third kills `ssh`.
const MAX_FORWARDED_INTERRUPTS: usize = 2;

/// Has the agent measure one scenario, and stores its results in `folder`. `runner` is the path of
/// the runner on the host, quoted for the remote shell.
pub fn run_agent(
    client: &SshClient,
    runner: &str,
    request: &AgentRequest,
    folder: &ResultsFolder,
    observer: &dyn Observer,
) -> Result<Option<ApplyAbort>> {
    let (connection, from_agent) = AgentConnection::open(client, runner)?;
    let exchange = AgentExchange {
        connection: &connection,
        from_agent: BufReader::new(from_agent),
        host: client.host,
        request,
        folder,
        observer,
    };
    let end = std::thread::scope(|threads| {
        threads.spawn(|| connection.send_heartbeats_and_interrupts());
        let end = exchange.run();
        connection.stop_heartbeats();
        end
    });
    connection.close_input();
    lock(&connection.ssh).wait()?;

    Ok(match end? {
        ExchangeEnd::Finished => None,
        ExchangeEnd::Aborted(abort) => Some(abort),
        ExchangeEnd::Disconnected if wait::interrupted() => Some(ApplyAbort::Interrupted),
        ExchangeEnd::Disconnected => Some(ApplyAbort::Deferred(format!(
            "the connection to {} was lost; the run there is being stopped",
            client.host
        ))),
    })
}

/// How the exchange of messages with the agent ended.
enum ExchangeEnd {
    /// The agent reported that every planned run took place.
    Finished,
    /// The agent reported that it stopped early.
    Aborted(ApplyAbort),
    /// The connection ended before the agent reported either.
    Disconnected,
}

/// Reads the agent's messages and answers them.
struct AgentExchange<'a> {
    connection: &'a AgentConnection,
    from_agent: BufReader<ChildStdout>,
    host: &'a str,
    request: &'a AgentRequest,
    folder: &'a ResultsFolder,
    observer: &'a dyn Observer,
}

impl AgentExchange<'_> {
    fn run(mut self) -> Result<ExchangeEnd> {
        self.check_agent_version()?;
        self.connection.send(self.request);
        while let Some(message) = protocol::receive(&mut self.from_agent) {
            match message {
                AgentMessage::MissingFiles(indexes) => {
                    self.upload_files(&indexes);
                    self.connection.mark_agent_listening();
                }
                AgentMessage::Event(event) => self.observer.on_event(event),
                AgentMessage::File(name, length) => {
                    let path = file_sync::join_below(self.folder.path(), &name)?;
                    let receive = || protocol::receive_file(&mut self.from_agent, length, &path);
                    match self.folder.replace_file_keeping_runs(&path, receive) {
                        Ok(()) => {}
                        Err(error) if is_unexpected_eof(&error) => break,
                        Err(error) => return Err(error),
                    }
                }
                AgentMessage::Ended(abort) => {
                    self.connection.send(&ClientMessage::ResultsReceived);
                    return Ok(abort.map_or(ExchangeEnd::Finished, ExchangeEnd::Aborted));
                }
                AgentMessage::Version(_) => {}
            }
        }
        Ok(ExchangeEnd::Disconnected)
    }

    /// Reads the agent's first message. The protocol is only the same within one version.
    fn check_agent_version(&mut self) -> Result<()> {
        let host = self.host;
        match protocol::receive(&mut self.from_agent) {
            Some(AgentMessage::Version(version)) if version == RUNNER_VERSION => Ok(()),
            Some(AgentMessage::Version(version)) => {
                bail!("the runner on {host} is version {version}, and this one is {RUNNER_VERSION}")
            }
            _ if wait::interrupted() => bail!(Interrupted),
            _ => bail!("no runner answered on {host}; see the message above"),
        }
    }

    /// Sends the contents of the request's files with these indexes.
    ///
    /// A failure only closes the agent's input. After that, either the agent reports what went
    /// wrong, or the connection turns out to be lost.
    fn upload_files(&self, indexes: &[usize]) {
        let files = &self.request.files;
        for file in indexes.iter().filter_map(|index| files.get(*index)) {
            self.observer.on_event(Event::Stage {
                name: format!("sending {}", file.path.display()),
                length: None,
            });
            if self.connection.send_file(&file.path).is_err() {
                self.connection.close_input();
                return;
            }
        }
    }
}

fn is_unexpected_eof(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
}

/// The `ssh` process and its input, which the main thread and the heartbeat thread share.
struct AgentConnection {
    ssh: Mutex<Child>,
    /// `None` once it is closed.
    to_agent: Mutex<Option<ChildStdin>>,
    /// The files have been sent, so the agent now reads heartbeats and interrupts.
    is_agent_listening: AtomicBool,
    /// The exchange has ended, so the heartbeat thread should end too.
    is_ending: AtomicBool,
}

impl AgentConnection {
    /// Starts the agent on the host. Returns the connection and the agent's output.
    fn open(client: &SshClient, runner: &str) -> Result<(Self, ChildStdout)> {
        let mut ssh = client
            .command(&format!("exec {runner} {AGENT_SUBCOMMAND}"))
            .stdin(Stdio::piped())
            .spawn()
            .context("cannot run ssh")?;
        let to_agent = ssh
            .stdin
            .take()
            .context("cannot open the standard input of ssh")?;
        let from_agent = ssh
            .stdout
            .take()
            .context("cannot open the standard output of ssh")?;
        let connection = Self {
            ssh: Mutex::new(ssh),
            to_agent: Mutex::new(Some(to_agent)),
            is_agent_listening: AtomicBool::new(false),
            is_ending: AtomicBool::new(false),
        };
        Ok((connection, from_agent))
    }

    /// Ignores errors, because a lost connection also shows when the next message is read.
    fn send(&self, message: &impl Serialize) {
        if let Some(to_agent) = lock(&self.to_agent).as_mut() {
            let _ = protocol::send(to_agent, message);
        }
    }

    fn send_file(&self, path: &Path) -> io::Result<()> {
        match lock(&self.to_agent).as_mut() {
            Some(to_agent) => protocol::send_file(to_agent, path, ClientMessage::FileContent),
            None => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    fn close_input(&self) {
        *lock(&self.to_agent) = None;
    }

    fn mark_agent_listening(&self) {
        self.is_agent_listening.store(true, Ordering::SeqCst);
    }

    fn stop_heartbeats(&self) {
        self.is_ending.store(true, Ordering::SeqCst);
        wait::notify();
    }

    /// Runs until [`stop_heartbeats`](Self::stop_heartbeats). An interrupt that cannot be passed
    /// on to the agent kills `ssh` instead.
    fn send_heartbeats_and_interrupts(&self) {
        let is_ending = || self.is_ending.load(Ordering::SeqCst);
        let mut handled_interrupts = 0;
        while !is_ending() {
            let interrupts = wait::interrupt_count();
            let is_agent_listening = self.is_agent_listening.load(Ordering::SeqCst);
            if interrupts > handled_interrupts {
                if is_agent_listening && interrupts <= MAX_FORWARDED_INTERRUPTS {
                    self.send(&ClientMessage::Interrupt);
                } else {
                    let _ = lock(&self.ssh).kill();
                }
                handled_interrupts += 1;
            } else if is_agent_listening {
                self.send(&ClientMessage::Heartbeat);
            }
            wait::until(Some(Moment::now() + HEARTBEAT_INTERVAL), || {
                (is_ending() || wait::interrupt_count() > handled_interrupts).then_some(())
            });
        }
    }
}
