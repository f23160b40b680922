//! The keeper's side: one thread that waits for orders and for exits.

use std::io::{self, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::low_level::pipe;

use super::{KeeperEvent, KeeperRequest, LaunchedProcess, Program};
use crate::platform::{self, Cgroup, Moment, ProcessId, ReapResult, Signal};
use crate::process::channel;

struct Keeper {
    id: ProcessId,
    runner: UnixStream,
    cgroup: Option<Cgroup>,
    /// The launched process, until it is reaped.
    launched: Option<ProcessId>,
    occupied: bool,
}

/// Runs until the runner hangs up, then leaves nothing behind.
pub fn serve() -> io::Result<()> {
    platform::set_process_name("runner-keeper");
    let id = platform::become_keeper()?;
    let mut keeper = Keeper {
        id,
        runner: channel::inherited()?,
        cgroup: None,
        launched: None,
        occupied: false,
    };
    let outcome = keeper.attend();
    keeper.clear();
    outcome
}

fn on_signals(signals: &[i32]) -> io::Result<UnixStream> {
    let (heard, raised) = UnixStream::pair()?;
    for signal in signals {
        pipe::register(*signal, raised.try_clone()?)?;
    }
    Ok(heard)
}

impl Keeper {
    fn attend(&mut self) -> io::Result<()> {
        let (mut exits, dismissal) = (
            on_signals(&[SIGCHLD])?,
            on_signals(&[SIGTERM, SIGINT, SIGHUP])?,
        );
        let mut orders = BufReader::new(self.runner.try_clone()?);
        loop {
            if orders.buffer().is_empty() {
                let mut sources = [&self.runner, &exits, &dismissal]
                    .map(|socket| PollFd::new(socket, PollFlags::IN));
                rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
                let [ordered, exited, dismissed] =
                    sources.map(|source| !source.revents().is_empty());
                if dismissed {
                    return Ok(());
                }
                if exited {
                    exits.read(&mut [0; 256]).map(drop)?;
                    self.reap()?;
                }
                if !ordered {
                    continue;
                }
            }
            match channel::receive(&mut orders) {
                Some(KeeperRequest::Launch(program, cgroup)) => self.launch(program, cgroup)?,
                Some(KeeperRequest::Signal(signal)) => self.signal(signal),
                Some(KeeperRequest::Sync) => self.tell(&KeeperEvent::Synced)?,
                None => return Ok(()),
            }
        }
    }

    fn tell(&self, news: &KeeperEvent) -> io::Result<()> {
        channel::send(&self.runner, news)
    }

    fn launch(&mut self, program: Program, cgroup: Option<Cgroup>) -> io::Result<()> {
        let mut command = Command::new(program.name());
        command
            .args(program.command.iter().skip(1))
            .current_dir(&program.cwd)
            .stdin(Stdio::null());
        command.env_clear().envs(program.env);
        self.cgroup = cgroup;
        // The program inherits its place from us, so it has it from its first instruction.
        let own_cpus = program
            .pinning
            .as_ref()
            .and_then(|_| platform::cpu_affinity().ok());
        match program.pinning.as_ref().map(platform::apply_pinning) {
            Some(Ok(given)) => self.tell(&KeeperEvent::Pinned(given))?,
            Some(Err(error)) => {
                return self.tell(&KeeperEvent::NotStarted(format!(
                    "it cannot be placed: {error}"
                )));
            }
            None => {}
        }
        let (at, spawned) = (
            Moment::now(),
            platform::spawn(&mut command, self.cgroup.as_ref()),
        );
        own_cpus
            .iter()
            .for_each(|cpus| _ = platform::set_cpu_affinity(cpus));
        match spawned {
            Ok((process, in_cgroup)) => {
                (self.launched, self.occupied) = (Some(process), true);
                self.tell(&KeeperEvent::Started(LaunchedProcess {
                    process,
                    at,
                    in_cgroup,
                }))
            }
            Err(error) => self.tell(&KeeperEvent::NotStarted(error.to_string())),
        }
    }

    fn signal(&self, signal: Signal) {
        for process in self.launched.map_or_else(
            || platform::descendants(&[self.id]),
            |launched| vec![launched],
        ) {
            platform::signal_process(process, signal);
        }
    }

    fn reap(&mut self) -> io::Result<()> {
        loop {
            match platform::reap() {
                ReapResult::Done(reaped) => {
                    self.launched
                        .take_if(|launched| launched.pid == reaped.process.id.pid);
                    if self.occupied {
                        self.tell(&KeeperEvent::Reaped(reaped))?;
                    }
                }
                ReapResult::NoChildren if std::mem::take(&mut self.occupied) => {
                    return self.tell(&KeeperEvent::Empty);
                }
                ReapResult::NoChildren | ReapResult::NoneHasExited => return Ok(()),
            }
        }
    }

    /// Kills until no child is left. Whatever a dying process forks is adopted, and found the next time round.
    fn clear(&mut self) {
        // A process that we may not signal, or one stuck in the kernel, must not keep the runner waiting forever.
        let give_up = Moment::now() + Duration::from_secs(30);
        self.launched = None;
        while Moment::now() < give_up {
            match platform::reap() {
                ReapResult::Done(_) => {}
                ReapResult::NoChildren => break,
                ReapResult::NoneHasExited => {
                    self.cgroup.iter().for_each(Cgroup::kill);
                    self.signal(Signal::KILL);
                    std::thread::sleep(Duration::from_millis(2));
                }
            }
        }
        self.cgroup.iter().for_each(Cgroup::remove);
    }
}
