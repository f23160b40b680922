//! Opens a pseudo-terminal, for programs that buffer their output when it goes to a pipe.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};

/// Returns the end that the runner reads, and the terminal that the program writes to.
pub fn open_pty() -> io::Result<(OwnedFd, OwnedFd)> {
    let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&controller, FdFlags::CLOEXEC)?;
    pty::grantpt(&controller)?;
    pty::unlockpt(&controller)?;

    let terminal_path = pty::ptsname(&controller, Vec::new())?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(terminal_path, flags, Mode::empty())?;

    // Raw mode leaves line endings alone, so the log holds exactly the bytes that were written.
    let mut attributes = termios::tcgetattr(&terminal)?;
    attributes.make_raw();
    termios::tcsetattr(&terminal, OptionalActions::Now, &attributes)?;
    Ok((controller, terminal))
}
