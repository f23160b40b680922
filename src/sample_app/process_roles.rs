//! What each of the sample app's processes does, from its start to its exit.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::log::log_line;
use super::options::{Options, Role};
use super::subprocess::command_for_role;
use super::usage_log::UsageLog;
use super::{dictation, loads};
use crate::platform::signal_handlers::{self, SignalReceiver};
use crate::platform::{self, Pid, Signal, process_control};
use crate::units::ByteSize;

/// Runs this process in the role that `options` gives it, until it is time to exit.
pub fn run(options: Options) -> io::Result<()> {
    platform::set_process_name(&options.role.process_name());
    let options = Arc::new(options);
    let usage_log = Arc::new(UsageLog::new(options.account.clone()));
    match options.role {
        Role::App => run_main_process(&options, &usage_log)?,
        Role::Worker => run_worker(&options, &usage_log)?,
        Role::Daemon => run_daemon(&options, &usage_log)?,
        Role::Probe => return run_probe(&options, &usage_log),
        Role::Forker => return run_forker(),
    }
    usage_log.save()
}

/// Starts the other processes and all the loads. Then SIGUSR1 toggles dictation, until SIGTERM,
/// SIGINT or `--exit-after` stops the app.
fn run_main_process(options: &Arc<Options>, usage_log: &Arc<UsageLog>) -> io::Result<()> {
    let mut signals = SignalReceiver::new(&[Signal::TERM, Signal::INT, Signal::USR1])?;

    let shared_file = shared_file_path(std::process::id() as Pid);
    if let Some(size) = options.shared {
        create_shared_file(&shared_file, size)?;
    }
    // Errors from these two steps wait until the file is removed, so that it is not left behind.
    let workers = start_workers(options.workers);
    let memory = loads::start_common_loads(options, usage_log, &shared_file);
    if options.shared.is_some() {
        fs::remove_file(shared_file)?;
    }
    let mut workers = workers?;
    let _memory = memory?;

    if options.daemon {
        let mut forker = command_for_role(Role::Forker);
        forker.stdin(Stdio::null()).status()?;
    }
    if options.ignore_children {
        usage_log.calibrate_probe_exit_cost(|| command_for_role(Role::Probe).spawn())?;
        signal_handlers::ignore_sigchld();
    }
    loads::burn_cpu(options.startup_work.0);
    let toggle_dictation = dictation::start(options.clone());
    loads::start_main_process_loads(options, usage_log)?;
    log_line(&format!("listening with {} workers", workers.len()));

    if let Some(delay) = options.exit_after {
        close_after(&signals, delay.0);
    }
    while signals.next() == Some(Signal::USR1) {
        let _ = toggle_dictation.send(());
    }
    log_line("stopping");
    stop_workers(&mut workers);
    Ok(())
}

/// Starts its loads, tells the main process that it is ready, and waits for that process to end.
fn run_worker(options: &Options, usage_log: &Arc<UsageLog>) -> io::Result<()> {
    let shared_file = shared_file_path(process_control::parent_pid());
    let _memory = loads::start_common_loads(options, usage_log, &shared_file)?;
    io::stdout().write_all(b"\n")?;
    // Standard input is a pipe from the main process, so it closes however that process ends.
    io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}

/// Keeps a CPU busy for a moment and exits, like an app's short-lived hardware probe.
fn run_probe(options: &Options, usage_log: &UsageLog) -> io::Result<()> {
    loads::spin_by_wall_clock(options.probe_work.0);
    // A parent that waits for its probes gets their usage from the kernel, including their exits.
    if options.ignore_children {
        usage_log.save()?;
    }
    Ok(())
}

/// The middle process of a double fork. It exits at once, which orphans the daemon in a new
/// session.
fn run_forker() -> io::Result<()> {
    process_control::start_new_session()?;
    command_for_role(Role::Daemon).spawn()?;
    Ok(())
}

/// Runs the timers until it gets SIGTERM or SIGINT, even after the main process has ended.
fn run_daemon(options: &Options, usage_log: &Arc<UsageLog>) -> io::Result<()> {
    let mut signals = SignalReceiver::new(&[Signal::TERM, Signal::INT])?;
    loads::start_timers(options, usage_log);
    signals.next();
    Ok(())
}

/// The file that all processes map for `--shared`. It is named after the main process, so that a
/// worker can find it from its parent's pid.
fn shared_file_path(main_pid: Pid) -> PathBuf {
    std::env::temp_dir().join(format!("sample-app-{main_pid}.shared"))
}

fn create_shared_file(path: &Path, size: ByteSize) -> io::Result<()> {
    let mut contents = io::repeat(1).take(size.0);
    io::copy(&mut contents, &mut File::create_new(path)?)?;
    Ok(())
}

/// Starts the workers one at a time, and returns once all of them are ready.
fn start_workers(count: u16) -> io::Result<Vec<Child>> {
    let mut workers = Vec::new();
    for _ in 0..count {
        let mut worker = command_for_role(Role::Worker)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        // A worker writes one byte when it is ready.
        if let Some(mut stdout) = worker.stdout.take() {
            stdout.read_exact(&mut [0])?;
        }
        workers.push(worker);
    }
    Ok(workers)
}

/// Closes the standard input of every worker, which makes them exit, and then waits for them.
fn stop_workers(workers: &mut [Child]) {
    for worker in workers.iter_mut() {
        drop(worker.stdin.take());
    }
    for worker in workers {
        let _ = worker.wait();
    }
}

/// Ends the iteration over `signals` once `delay` has passed.
fn close_after(signals: &SignalReceiver, delay: Duration) {
    let close = signals.closer();
    thread::spawn(move || {
        thread::sleep(delay);
        close();
    });
}
