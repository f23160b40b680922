//! The keeper's main loop, which waits for the runner's requests and for children to exit.
//!
//! Signals are received through sockets, so that one `poll` waits for everything.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use super::protocol::{KeeperEvent, KeeperRequest, LaunchFailure, Program};
use crate::platform::ipc::{self, DescriptorReceiver, Socket};
use crate::platform::signal_handlers::signal_socket;
use crate::platform::{
    self, Cgroup, LaunchedProcess, Moment, ProcessId, ReapResult, Signal, SpawnRequest,
};
use crate::process::helper_process;
use crate::process::output::Stream;
use crate::results::regular_file;

/// How long to keep trying to kill the tree. A process that we may not signal, or one that is stuck
/// in the kernel, must not keep the runner waiting forever.
const MAX_KILL_TIME: Duration = Duration::from_secs(30);
/// How long killed processes get to exit before the next check.
const KILL_RETRY_INTERVAL: Duration = Duration::from_millis(2);
/// The exit of the launched process and the end of its tree are to arrive together.
const MAX_EVENTS_PER_WRITE: usize = 8;

/// Makes this process a keeper. It serves the runner until that closes the socket or a terminating
/// signal arrives, and then kills the whole tree.
pub fn serve() -> io::Result<()> {
    platform::set_process_name("runner-keeper");
    let id = platform::become_keeper()?;
    let mut keeper = Keeper {
        id,
        runner: helper_process::inherited()?,
        output: [
            io::stdout().as_fd().try_clone_to_owned()?,
            io::stderr().as_fd().try_clone_to_owned()?,
        ],
        null_device: File::options().read(true).write(true).open("/dev/null")?,
        cgroup: None,
        launched: None,
        has_live_tree: false,
    };
    let result = keeper.run_event_loop();
    keeper.kill_tree();
    result
}

struct Keeper {
    id: ProcessId,
    runner: Socket,
    /// The stdout and the stderr of the program.
    output: [OwnedFd; 2],
    null_device: File,
    cgroup: Option<Cgroup>,
    /// The launched process, until it is reaped.
    launched: Option<ProcessId>,
    /// A program was launched, and some process of its tree has not been reaped yet.
    has_live_tree: bool,
}

impl Keeper {
    fn run_event_loop(&mut self) -> io::Result<()> {
        let mut child_signals = signal_socket(&[Signal::CHLD])?;
        let stop_signals = signal_socket(&[Signal::TERM, Signal::INT, Signal::HUP])?;
        let mut requests = BufReader::new(DescriptorReceiver::new(self.runner.try_clone()?));
        loop {
            // `poll` knows nothing of a request that is in the buffer already.
            if requests.buffer().is_empty() {
                let sockets = [
                    self.runner.as_fd(),
                    child_signals.as_fd(),
                    stop_signals.as_fd(),
                ];
                let readable = ipc::wait_until_readable(&sockets)?;
                let [has_request, child_exited, must_stop] = readable[..] else {
                    return Err(io::Error::other(
                        "`poll` did not return a result for every socket",
                    ));
                };
                if must_stop {
                    return Ok(());
                }
                if child_exited {
                    // Each signal writes a byte. Any that remain only cause another check.
                    let _signal_count = child_signals.read(&mut [0; 256])?;
                    self.reap_exited_children()?;
                }
                if !has_request {
                    continue;
                }
            }
            match helper_process::receive(&mut requests) {
                Some(KeeperRequest::Launch(program, cgroup)) => self.launch(program, cgroup)?,
                Some(KeeperRequest::Reset) => {
                    self.reset(std::mem::take(&mut requests.get_mut().descriptors))?
                }
                Some(KeeperRequest::Signal(signal)) => self.signal(signal),
                Some(KeeperRequest::Sync) => self.report(&KeeperEvent::Synced)?,
                None => return Ok(()),
            }
        }
    }

    fn report(&self, event: &KeeperEvent) -> io::Result<()> {
        helper_process::send(&self.runner, event)
    }

    fn reset(&mut self, output: Vec<OwnedFd>) -> io::Result<()> {
        if let Some(cgroup) = self.cgroup.take() {
            cgroup.remove();
        }
        self.output = output.try_into().or(Err(io::Error::other(
            "the descriptors for the output did not arrive",
        )))?;
        Ok(())
    }

    /// Launches the program and reports the result. An error means that the runner is gone.
    fn launch(&mut self, program: Program, cgroup: Option<Cgroup>) -> io::Result<()> {
        self.cgroup = cgroup;

        // The keeper pins itself and the program inherits that, so it never runs unpinned.
        let mut original_affinity = None;
        if let Some(pinning) = &program.pinning {
            original_affinity = platform::cpu_affinity().ok();
            match platform::apply_pinning(pinning) {
                Ok(applied) => self.report(&KeeperEvent::Pinned(applied))?,
                Err(error) => {
                    let failure = LaunchFailure::Pinning(error.to_string());
                    return self.report(&KeeperEvent::NotStarted(failure));
                }
            }
        }
        let spawn_result = self.spawn(&program);
        if let Some(cpus) = &original_affinity {
            let _ = platform::set_cpu_affinity(cpus);
        }

        match spawn_result {
            Ok(launched) => {
                self.launched = Some(launched.process);
                self.has_live_tree = true;
                self.report(&KeeperEvent::Started(launched))
            }
            Err(failure) => self.report(&KeeperEvent::NotStarted(failure)),
        }
    }

    fn spawn(&self, program: &Program) -> Result<LaunchedProcess, LaunchFailure> {
        let mut input = None;
        if let Some(path) = &program.streams.input {
            let file = regular_file::open(path).map_err(|error| LaunchFailure::Input {
                path: path.clone(),
                error: error.to_string(),
            })?;
            input = Some(file);
        }
        let output_for = |stream, captured| {
            if program.streams.discarded.contains(&stream) {
                self.null_device.as_fd()
            } else {
                captured
            }
        };
        let [stdout, stderr] = &self.output;
        let request = SpawnRequest {
            program: program.name(),
            arguments: program.command.get(1..).unwrap_or_default(),
            env: &program.env,
            cwd: &program.cwd,
            streams: [
                input.as_ref().unwrap_or(&self.null_device).as_fd(),
                output_for(Stream::Stdout, stdout.as_fd()),
                output_for(Stream::Stderr, stderr.as_fd()),
            ],
        };
        platform::spawn(&request, self.cgroup.as_ref())
            .map_err(|error| LaunchFailure::Spawn(error.to_string()))
    }

    /// Signals the launched process or, once that has been reaped, all the processes that it left.
    fn signal(&self, signal: Signal) {
        match self.launched {
            Some(launched) => {
                platform::signal_process(launched, signal);
            }
            None => self.signal_all_descendants(signal),
        }
    }

    fn signal_all_descendants(&self, signal: Signal) {
        for process in platform::descendants(&[self.id]) {
            platform::signal_process(process, signal);
        }
    }

    /// Reaps and reports every child that has exited, and reports if that leaves the tree empty.
    fn reap_exited_children(&mut self) -> io::Result<()> {
        let mut events = Vec::new();
        loop {
            if events.len() >= MAX_EVENTS_PER_WRITE {
                helper_process::send_all(&self.runner, &std::mem::take(&mut events))?;
            }
            match platform::reap() {
                ReapResult::Done(reaped) => {
                    if self.launched.map(|launched| launched.pid) == Some(reaped.process.id.pid) {
                        self.launched = None;
                    }
                    // A failed `exec` also leaves a child to reap, but there is no tree then.
                    if self.has_live_tree {
                        events.push(KeeperEvent::Reaped(reaped));
                    }
                }
                ReapResult::NoChildren if self.has_live_tree => {
                    self.has_live_tree = false;
                    events.push(KeeperEvent::Empty);
                    break;
                }
                ReapResult::NoChildren | ReapResult::NoneHasExited => break,
            }
        }
        helper_process::send_all(&self.runner, &events)
    }

    /// Kills and reaps until no child is left, and removes the cgroup. If a process forks as it is
    /// killed, the keeper adopts the new child and kills it in the next pass.
    fn kill_tree(&self) {
        let deadline = Moment::now() + MAX_KILL_TIME;
        while Moment::now() < deadline {
            match platform::reap() {
                ReapResult::Done(_) => {}
                ReapResult::NoChildren => break,
                ReapResult::NoneHasExited => {
                    if let Some(cgroup) = &self.cgroup {
                        cgroup.kill();
                    }
                    self.signal_all_descendants(Signal::KILL);
                    std::thread::sleep(KILL_RETRY_INTERVAL);
                }
            }
        }
        if let Some(cgroup) = &self.cgroup {
            cgroup.remove();
        }
    }
}
