//! The built-in sample app: a small tray-like program whose costs are all set by flags.

mod account;
mod load;
mod model;
mod options;
mod speech;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use account::Account;
pub use account::Spent;
pub use options::Options;
use options::Role;
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::Signals;
pub use speech::write_speech;

use crate::platform::{self, workload};

/// A line of the app's log.
fn say(message: &str) {
    let _ = writeln!(io::stdout(), "{:.6} {message}", jiff::Timestamp::now());
}

/// This program again, with the same flags, in another role.
fn again(role: Role) -> Command {
    let mut command = Command::new(platform::own_executable());
    command
        .arg0(format!("sample-{}", role.word()))
        .args(std::env::args_os().skip(1))
        .args(["--role", role.word()]);
    command
}

pub fn run(options: Options) -> io::Result<()> {
    platform::set_process_name(&format!("sample-{}", options.role.word()));
    let options = Arc::new(options);
    let account = Arc::new(Account::new(options.account.clone()));
    match options.role {
        Role::App => app(&options, &account)?,
        Role::Worker => {
            let _memory =
                load::settle_in(&options, &account, shared_file(rustix::process::getppid()))?;
            io::stdout().write_all(b"\n")?;
            // It ends with the app, however that ends.
            io::stdin().read_to_end(&mut Vec::new())?;
        }
        Role::Probe => return load::probe(&options, &account),
        Role::Forker => {
            rustix::process::setsid()?;
            return again(Role::Daemon).spawn().map(drop);
        }
        Role::Daemon => {
            let mut signals = Signals::new([SIGTERM, SIGINT])?;
            load::timers(&options, &account);
            signals.forever().next();
        }
    }
    account.hand_in()
}

fn shared_file(app: Option<rustix::process::Pid>) -> PathBuf {
    std::env::temp_dir().join(format!(
        "sample-app-{}.shared",
        rustix::process::Pid::as_raw(app)
    ))
}

fn app(options: &Arc<Options>, account: &Arc<Account>) -> io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGUSR1])?;
    let shared = shared_file(Some(rustix::process::getpid()));
    if let Some(size) = options.shared {
        io::copy(
            &mut io::repeat(1).take(size.0),
            &mut File::create_new(&shared)?,
        )?;
    }
    let workers: io::Result<Vec<Child>> = (0..options.workers).map(|_| start_worker()).collect();
    let memory = load::settle_in(options, account, shared.clone());
    if options.shared.is_some() {
        std::fs::remove_file(shared)?;
    }
    let (mut workers, _memory) = (workers?, memory?);
    if options.daemon {
        again(Role::Forker).stdin(Stdio::null()).status()?;
    }
    if options.ignore_children {
        account.calibrate(|| again(Role::Probe).spawn())?;
        workload::ignore_sigchld();
    }
    load::burn(options.startup_work.0);
    let toggles = model::start(options.clone());
    load::extras(options, account)?;
    say(&format!("listening with {} workers", workers.len()));

    if let Some(after) = options.exit_after {
        let signals = signals.handle();
        std::thread::spawn(move || {
            std::thread::sleep(after.0);
            signals.close();
        });
    }
    signals
        .forever()
        .take_while(|signal| *signal == SIGUSR1)
        .for_each(|_| _ = toggles.send(()));
    say("stopping");
    workers
        .iter_mut()
        .for_each(|worker| drop(worker.stdin.take()));
    workers.iter_mut().for_each(|worker| _ = worker.wait());
    Ok(())
}

/// Returns once it is up.
fn start_worker() -> io::Result<Child> {
    let mut worker = again(Role::Worker)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    worker
        .stdout
        .take()
        .map(|mut ready| ready.read_exact(&mut [0]))
        .transpose()?;
    Ok(worker)
}
