//! Sockets and pipes between the runner and the processes that it starts.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Stdio;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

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

/// Writes `bytes`, and gives the process at the other end duplicates of `descriptors` with them.
pub fn send_with_descriptors(
    mut socket: &Socket,
    bytes: &[u8],
    descriptors: [BorrowedFd; 2],
) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    let data = [IoSlice::new(bytes)];
    let sent = retry_on_intr(|| sendmsg(socket, &data, &mut control, SendFlags::empty()))?;
    socket.write_all(&bytes[sent..])
}

/// Reads from a socket, and keeps the descriptors that arrive with the bytes.
pub struct DescriptorReceiver {
    socket: Socket,
    pub descriptors: Vec<OwnedFd>,
}

impl DescriptorReceiver {
    pub fn new(socket: Socket) -> Self {
        Self {
            socket,
            descriptors: Vec::new(),
        }
    }
}

impl Read for DescriptorReceiver {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut data = [IoSliceMut::new(buffer)];
        let received = recvmsg(&self.socket, &mut data, &mut control, RecvFlags::empty())?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                for descriptor in descriptors {
                    fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
                    self.descriptors.push(descriptor);
                }
            }
        }
        Ok(received.bytes)
    }
}
