//! A pseudo-terminal, for programs that hold their output back when it goes to a pipe.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};

/// Our end and the program's.
pub fn open_pty() -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    // Raw, so that the log holds the bytes that were written.
    let mut settings = termios::tcgetattr(&theirs)?;
    settings.make_raw();
    termios::tcsetattr(&theirs, OptionalActions::Now, &settings)?;
    Ok((ours, theirs))
}
