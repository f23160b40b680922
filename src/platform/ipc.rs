//! Sockets and pipes between the runner and the processes that it starts.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Stdio;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

/// One end of a connection within this host. `Socket::pair` makes both.
pub type Socket = std::os::unix::net::UnixStream;

/// Makes `socket` usable as the standard input of a child process.
pub fn socket_as_stdio(socket: Socket) -> Stdio {
    OwnedFd::from(socket).into()
}

/// The socket that the parent process gave us as standard input.
pub fn stdin_as_socket() -> io::Result<Socket> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Waits until at least one descriptor has data or is closed, and says for each whether it is so.
pub fn wait_until_readable(descriptors: &[BorrowedFd]) -> io::Result<Vec<bool>> {
    let mut polled: Vec<PollFd> = descriptors
        .iter()
        .map(|descriptor| PollFd::new(descriptor, PollFlags::IN))
        .collect();
    retry_on_intr(|| poll(&mut polled, None))?;
    Ok(polled.iter().map(|fd| !fd.revents().is_empty()).collect())
}

pub fn set_nonblocking(descriptor: &OwnedFd) -> io::Result<()> {
    Ok(rustix::io::ioctl_fionbio(descriptor, true)?)
}

/// Reads into a buffer that need not be zeroed first, and returns the bytes that were read.
pub fn read_into<'a>(
    descriptor: &OwnedFd,
    buffer: &'a mut [MaybeUninit<u8>],
) -> io::Result<&'a [u8]> {
    let (bytes, _unused) = rustix::io::read(descriptor, buffer)?;
    Ok(bytes)
}
