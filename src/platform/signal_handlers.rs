//! Receiving and ignoring signals in this process.

use std::io;
use std::sync::{Arc, OnceLock};

use signal_hook::iterator::Signals;

use super::ipc::Socket;
use super::signal::{STANDARD_SIGNALS, Signal};

/// Yields each of the chosen signals as it arrives. They no longer have their default action.
pub struct SignalReceiver(Signals);

impl SignalReceiver {
    pub fn new(signals: &[Signal]) -> io::Result<Self> {
        Signals::new(signals.iter().map(|signal| signal.0)).map(Self)
    }

    /// Returns a function with which another thread can end the iteration.
    pub fn closer(&self) -> impl FnOnce() + Send + use<> {
        let handle = self.0.handle();
        move || handle.close()
    }
}

impl Iterator for SignalReceiver {
    type Item = Signal;

    /// Waits for the next signal.
    fn next(&mut self) -> Option<Signal> {
        self.0.forever().next().map(Signal)
    }
}

/// Returns a socket that becomes readable whenever one of `signals` arrives.
pub fn signal_socket(signals: &[Signal]) -> io::Result<Socket> {
    let (reader, writer) = Socket::pair()?;
    for signal in signals {
        signal_hook::low_level::pipe::register(signal.0, writer.try_clone()?)?;
    }
    Ok(reader)
}

/// Keeps `signals` from ending this process. They get a handler that does nothing, because an
/// ignored signal would stay ignored in the programs that we start.
pub fn survive_signals(signals: &[Signal]) -> io::Result<()> {
    for signal in signals {
        signal_hook::flag::register(signal.0, Arc::default())?;
    }
    Ok(())
}

/// What [`exit_on_stack_overflow`] was given.
static STACK_OVERFLOW_EXIT: OnceLock<(&str, i32)> = OnceLock::new();

/// Makes a stack overflow print `message` to stderr and exit with `code`, instead of aborting. Any
/// other invalid access to memory does the same.
pub fn exit_on_stack_overflow(message: &'static str, code: i32) -> io::Result<()> {
    STACK_OVERFLOW_EXIT.get_or_init(|| (message, code));
    // SAFETY: `sigaction` is plain data, for which all zeroes is a valid value.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    action.sa_sigaction = print_and_exit as extern "C" fn(libc::c_int) as usize;
    // The standard library gives each thread a second stack for this purpose.
    action.sa_flags = libc::SA_ONSTACK;
    // macOS can report an overflow with either signal.
    for signal in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: `action` is initialised, and its handler is async-signal-safe.
        if unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) } != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

extern "C" fn print_and_exit(_signal: libc::c_int) {
    let (message, code) = STACK_OVERFLOW_EXIT.get().copied().unwrap_or(("", 1));
    // SAFETY: the pointer and the length are those of a static string, and both functions are
    // async-signal-safe.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(code);
    }
}

/// Whether this process ignores SIGHUP, as it does when it was started under `nohup`.
pub fn ignores_hangup() -> bool {
    // SAFETY: `sigaction` is plain data, for which all zeroes is a valid value.
    let mut current: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: with a null new action the call changes nothing. It only writes to `current`.
    unsafe { libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current) };
    current.sa_sigaction == libc::SIG_IGN
}

/// Ignores SIGCHLD. The kernel then reaps this process's children, and discards their counters.
pub fn ignore_sigchld() {
    // SAFETY: ignoring a signal installs no handler, so none of our code runs in signal context.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
}

/// Gives every standard signal its default action. An ignored signal stays ignored across `exec`,
/// so without this, `nohup runner` would change how the app behaves.
///
/// This runs between `fork` and `exec`, so it must stay async-signal-safe and not allocate.
pub(super) fn restore_default_actions() {
    for signal in STANDARD_SIGNALS {
        // SAFETY: restoring the default action installs no handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}
