//! The runner's hold on one kept tree. Dropping it ends the tree.

use std::collections::HashSet;
use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use super::keeper::{self, KeeperEvent, KeeperRequest, LaunchedProcess, Program};
use super::wait::{self, lock};
use super::{CapturedOutput, channel};
use crate::platform::topology::Pinning;
use crate::platform::{self, Cgroup, Moment, Pid, ProcessExit, ProcessId, ReapedProcess, Signal};

/// The most that is left of a grace period once the user is waiting for us to stop.
const HURRIED_GRACE: Duration = Duration::from_secs(2);

/// How a tree is doing.
#[derive(Clone, Copy, Debug, Default)]
pub struct TreeStatus {
    /// How and when the launched process ended.
    pub exit: Option<(ProcessExit, Moment)>,
    /// No process is left.
    pub empty: bool,
    /// The keeper is gone.
    pub keeper_lost: bool,
}

impl TreeStatus {
    /// Says how the tree ended, if it should still be running. A launched process that exits cleanly and
    /// leaves others behind has daemonised, provided that `may_daemonise` accepts the time of its exit.
    pub fn unexpected_exit(self, may_daemonise: &dyn Fn(Moment) -> bool) -> Option<UnexpectedExit> {
        match self.exit {
            Some((exit, at)) if !exit.success() || self.empty || !may_daemonise(at) => {
                Some(UnexpectedExit::Exited(exit))
            }
            _ if self.keeper_lost => Some(UnexpectedExit::KeeperLost),
            _ => None,
        }
    }
}

/// How a tree ended while it was still needed.
#[derive(Clone, Copy, Debug)]
pub enum UnexpectedExit {
    Exited(ProcessExit),
    KeeperLost,
    AttachedProcessEnded(Pid),
}

impl UnexpectedExit {
    /// `subject` is what a launched tree is called, such as "the program".
    pub fn describe(self, subject: &str) -> String {
        match self {
            Self::Exited(exit) => format!("{subject} {exit}"),
            Self::KeeperLost => format!("{subject} lost its keeper, which was killed"),
            Self::AttachedProcessEnded(pid) => format!("the attached process {pid} ended"),
        }
    }
}

#[derive(Default)]
struct State {
    started: Option<Result<LaunchedProcess, String>>,
    pinned: Option<Pinning>,
    life: TreeStatus,
    /// `None` until someone asks for them.
    reaped: Option<Vec<ReapedProcess>>,
    synced: bool,
    /// The members at the last snapshot, for cleaning up if the keeper dies.
    members: Vec<ProcessId>,
}

pub struct ProcessTree {
    pub output: CapturedOutput,
    keeper: Mutex<Child>,
    keeper_pid: Pid,
    /// When the keeper started.
    since: u64,
    socket: UnixStream,
    cgroup: Option<Cgroup>,
    state: Arc<Mutex<State>>,
    listener: Mutex<Option<JoinHandle<()>>>,
}

impl ProcessTree {
    /// Starts the keeper, which waits for [`launch`](Self::launch) so that measuring can begin first.
    pub fn start_keeper(
        output: CapturedOutput,
        terminal: bool,
        cgroup: Option<Cgroup>,
    ) -> io::Result<Self> {
        let [stdout, stderr] = output.capture(terminal)?;
        let (keeper, socket) = channel::spawn(keeper::SUBCOMMAND, |command| {
            command.stdout(stdout).stderr(stderr);
        })?;
        let state = Arc::<Mutex<State>>::default();
        let (from_keeper, shared) = (socket.try_clone()?, state.clone());
        let listener = std::thread::Builder::new().spawn(move || listen(from_keeper, &shared))?;
        let keeper_pid = keeper.id() as Pid;
        Ok(Self {
            output,
            keeper: keeper.into(),
            keeper_pid,
            since: platform::find_process(keeper_pid).map_or(u64::MAX, |keeper| keeper.start),
            socket,
            cgroup,
            state,
            listener: Some(listener).into(),
        })
    }

    pub fn keeper_pid(&self) -> Pid {
        self.keeper_pid
    }

    pub fn launch(&self, program: &Program) -> Result<LaunchedProcess, String> {
        self.order(&KeeperRequest::Launch(program.clone(), self.cgroup.clone()));
        let started = wait::until(None, || {
            let state = lock(&self.state);
            state.started.clone().or(state
                .life
                .keeper_lost
                .then(|| Err("its keeper died".into())))
        });
        started.unwrap_or(Err(String::new())).map_err(|why| {
            let missing_folder = !program.cwd.is_dir();
            let place = if missing_folder {
                format!(" in {}", program.cwd.display())
            } else {
                String::new()
            };
            format!("cannot start `{}`{place}: {why}", program.name())
        })
    }

    pub fn started(&self) -> Option<LaunchedProcess> {
        lock(&self.state).started.clone()?.ok()
    }

    pub fn applied_pinning(&self) -> Option<Pinning> {
        lock(&self.state).pinned.clone()
    }

    /// The cgroup that the tree really is in.
    pub fn cgroup(&self) -> Option<&Cgroup> {
        self.cgroup
            .as_ref()
            .filter(|_| self.started().is_some_and(|started| started.in_cgroup))
    }

    pub fn status(&self) -> TreeStatus {
        lock(&self.state).life
    }

    /// Signals the launched process or, once that has ended, all that it left behind.
    pub fn signal(&self, signal: Signal) {
        self.order(&KeeperRequest::Signal(signal));
    }

    /// What the keeper has reaped since the last call. With `sync`, all of it up to now.
    pub fn take_reaped(&self, sync: bool) -> Vec<ReapedProcess> {
        if sync {
            lock(&self.state).synced = false;
            self.order(&KeeperRequest::Sync);
            wait::until(Some(Moment::now() + Duration::from_secs(5)), || {
                let state = lock(&self.state);
                (state.synced || state.life.keeper_lost).then_some(())
            });
        }
        lock(&self.state)
            .reaped
            .replace(Vec::new())
            .unwrap_or_default()
    }

    pub fn remember_members(&self, members: impl Iterator<Item = ProcessId>) {
        let known = &mut lock(&self.state).members;
        known.clear();
        known.extend(members);
    }

    /// Signals, waits out the grace period if need be, and kills. `false` when it came to that.
    pub fn stop(&self, signal: Signal, grace: Duration) -> bool {
        let mut deadline = Moment::now() + grace;
        // First the launched process, so that it can end its children in its own way; then whatever is left.
        for gone in [
            |life: TreeStatus| life.exit.is_some(),
            |life: TreeStatus| life.empty,
        ] {
            if self.started().is_some() && !gone(self.status()) {
                self.signal(signal);
                // A stopped process acts on nothing until it is continued.
                self.signal(Signal::CONT);
                let is_over = || {
                    gone(self.status()) || self.status().keeper_lost || wait::interrupted_twice()
                };
                wait::until(Some(deadline), || {
                    (is_over() || wait::interrupted()).then_some(())
                });
                if wait::interrupted() {
                    deadline = deadline.min(Moment::now() + HURRIED_GRACE);
                    wait::until(Some(deadline), || is_over().then_some(()));
                }
            }
        }
        let in_time = self.started().is_none() || self.status().empty;
        self.kill();
        in_time
    }

    /// Kills whatever is left, and returns once all of it is gone and its output is read.
    pub fn kill(&self) {
        let Some(listener) = lock(&self.listener).take() else {
            return;
        };
        let _ = self.socket.shutdown(Shutdown::Write);
        let kept_to_the_end = lock(&self.keeper)
            .wait()
            .is_ok_and(|status| status.code().is_some());
        let _ = listener.join();
        if !kept_to_the_end {
            self.clean_up_for_keeper();
        }
        self.output.finish();
    }

    fn clean_up_for_keeper(&self) {
        self.cgroup.iter().for_each(Cgroup::kill);
        let mut known: HashSet<ProcessId> = lock(&self.state).members.iter().copied().collect();
        known.extend(self.started().map(|started| started.process));
        known.extend(channel::orphans(self.since));
        // Stopped processes cannot fork or be orphaned, so the tree holds still until all of it is known.
        let mut new: Vec<ProcessId> = known.iter().copied().collect();
        while !new.is_empty() {
            new.iter()
                .for_each(|process| _ = platform::signal_process(*process, Signal::STOP));
            new = platform::descendants(&known.iter().copied().collect::<Vec<_>>());
            new.extend(channel::orphans(self.since));
            new.retain(|process| known.insert(*process));
        }
        known
            .iter()
            .for_each(|process| _ = platform::signal_process(*process, Signal::KILL));
        // Each that dies leaves its children to us. One that we may not signal must not hold us up for ever.
        let give_up = Moment::now() + Duration::from_secs(5);
        while let orphans @ [_, ..] = &channel::orphans(self.since)[..]
            && Moment::now() < give_up
        {
            for orphan in orphans {
                platform::signal_process(*orphan, Signal::KILL);
                let _ = rustix::process::waitpid(
                    rustix::process::Pid::from_raw(orphan.pid),
                    rustix::process::WaitOptions::NOHANG,
                );
            }
        }
        self.cgroup.iter().for_each(Cgroup::remove);
    }

    /// A keeper that cannot be told has died, which the listener reports.
    fn order(&self, order: &KeeperRequest) {
        let _ = channel::send(&self.socket, order);
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}

fn listen(socket: UnixStream, state: &Mutex<State>) {
    let mut from_keeper = BufReader::new(socket);
    while let Some(news) = channel::receive(&mut from_keeper) {
        let mut state = lock(state);
        match news {
            KeeperEvent::Started(started) => state.started = Some(Ok(started)),
            KeeperEvent::NotStarted(why) => state.started = Some(Err(why)),
            KeeperEvent::Pinned(given) => state.pinned = Some(given),
            KeeperEvent::Empty => state.life.empty = true,
            KeeperEvent::Synced => state.synced = true,
            KeeperEvent::Reaped(reaped) => {
                let launched = matches!(state.started, Some(Ok(started)) if started.process.pid == reaped.process.id.pid);
                let ending =
                    (launched && state.life.exit.is_none()).then_some((reaped.exit, reaped.at));
                if let Some(list) = &mut state.reaped {
                    list.push(*reaped);
                }
                if ending.is_none() {
                    continue;
                }
                state.life.exit = ending;
            }
        }
        drop(state);
        wait::notify();
    }
    lock(state).life.keeper_lost = true;
    wait::notify();
}
