//! A minimal generic netlink client, with just enough of the protocol for taskstats.
//!
//! A message is a `struct nlmsghdr`, a `struct genlmsghdr` and a list of attributes. An attribute
//! is a `struct nlattr` (its length and type) and a value, which may itself be a list of
//! attributes. The constants are from linux/netlink.h and linux/genetlink.h.

use std::ffi::CStr;
use std::io;
use std::os::fd::OwnedFd;

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

/// The size of the buffer that one message is received into.
pub const MAX_MESSAGE_BYTES: usize = 4096;

const NLMSG_HEADER_BYTES: usize = 16;
const GENL_HEADER_BYTES: usize = 4;
const HEADERS_BYTES: usize = NLMSG_HEADER_BYTES + GENL_HEADER_BYTES;
const ATTRIBUTE_HEADER_BYTES: usize = 4;
/// Messages and attributes are padded to a multiple of this many bytes.
const ALIGNMENT: usize = 4;

const NLMSG_TYPE_OFFSET: usize = 4;
const ATTRIBUTE_LENGTH_OFFSET: usize = 0;
const ATTRIBUTE_TYPE_OFFSET: usize = 2;
/// The top two bits of an attribute's type are flags.
const NLA_TYPE_MASK: u16 = 0x3fff;

/// The type of the message that ends a reply. It holds a negated `errno`, or 0 for success.
const NLMSG_ERROR: u16 = 2;
const NLM_F_REQUEST: u16 = 1;
const NLM_F_ACK: u16 = 4;
const GENL_VERSION: u8 = 1;

/// The controller is the family that maps the names of the other families to their ids.
const GENL_ID_CTRL: u16 = 16;
const CTRL_CMD_GETFAMILY: u8 = 3;
const CTRL_ATTR_FAMILY_ID: u16 = 1;
const CTRL_ATTR_FAMILY_NAME: u16 = 2;

/// A command with a single attribute.
pub struct NetlinkRequest<'a> {
    /// The id of the kernel subsystem that the request is for.
    pub family: u16,
    pub command: u8,
    pub attribute_type: u16,
    pub attribute_value: &'a [u8],
}

impl NetlinkRequest<'_> {
    fn encode(&self) -> Vec<u8> {
        let attribute_length = ATTRIBUTE_HEADER_BYTES + self.attribute_value.len();
        let message_length = (HEADERS_BYTES + attribute_length).next_multiple_of(ALIGNMENT);
        let sequence_number = 0_u32;
        let port_id = 0_u32;
        let reserved = 0_u16;

        let mut message = Vec::with_capacity(message_length);
        // struct nlmsghdr
        message.extend((message_length as u32).to_ne_bytes());
        message.extend(self.family.to_ne_bytes());
        message.extend((NLM_F_REQUEST | NLM_F_ACK).to_ne_bytes());
        message.extend(sequence_number.to_ne_bytes());
        message.extend(port_id.to_ne_bytes());
        // struct genlmsghdr
        message.extend([self.command, GENL_VERSION]);
        message.extend(reserved.to_ne_bytes());
        // struct nlattr, its value and the padding
        message.extend((attribute_length as u16).to_ne_bytes());
        message.extend(self.attribute_type.to_ne_bytes());
        message.extend(self.attribute_value);
        message.resize(message_length, 0);
        message
    }
}

/// A generic netlink socket. Receiving from it never blocks.
pub struct NetlinkSocket(OwnedFd);

impl NetlinkSocket {
    pub fn open() -> io::Result<Self> {
        let socket = net::socket_with(
            AddressFamily::NETLINK,
            SocketType::RAW,
            SocketFlags::CLOEXEC,
            Some(net::netlink::GENERIC),
        )?;
        Ok(Self(socket))
    }

    /// Sets the size of the receive queue, even above the system's limit. Needs CAP_NET_ADMIN.
    pub fn force_receive_queue_size(&self, bytes: usize) -> io::Result<()> {
        net::sockopt::set_socket_recv_buffer_size_force(&self.0, bytes)?;
        Ok(())
    }

    /// Asks the kernel for the id of the family called `name`.
    pub fn find_family(&self, name: &CStr) -> io::Result<Option<u16>> {
        let reply = self.request(&NetlinkRequest {
            family: GENL_ID_CTRL,
            command: CTRL_CMD_GETFAMILY,
            attribute_type: CTRL_ATTR_FAMILY_NAME,
            attribute_value: name.to_bytes_with_nul(),
        })?;
        Ok(find_attribute(&reply, CTRL_ATTR_FAMILY_ID).and_then(|id| u16_at(id, 0)))
    }

    /// Sends a request without reading the reply.
    pub fn send(&self, request: &NetlinkRequest) -> io::Result<()> {
        net::send(&self.0, &request.encode(), SendFlags::empty())?;
        Ok(())
    }

    /// Sends a request, and returns the attributes of the reply. The kernel queues its reply before
    /// `send` returns, so there is no need to wait for it.
    pub fn request(&self, request: &NetlinkRequest) -> io::Result<Vec<u8>> {
        self.send(request)?;
        let mut reply = Vec::new();
        let mut buffer = [0; MAX_MESSAGE_BYTES];
        loop {
            let message = self.receive(&mut buffer)?;
            if u16_at(message, NLMSG_TYPE_OFFSET) != Some(NLMSG_ERROR) {
                reply = attributes_of(message).to_vec();
                continue;
            }
            return match i32_at(message, NLMSG_HEADER_BYTES) {
                Some(0) | None => Ok(reply),
                Some(negated_errno) => Err(io::Error::from_raw_os_error(-negated_errno)),
            };
        }
    }

    /// Returns the next message in the queue. Fails with `EAGAIN` if the queue is empty.
    pub fn receive<'a>(&self, buffer: &'a mut [u8]) -> rustix::io::Result<&'a [u8]> {
        let (length, _) = net::recv(&self.0, &mut *buffer, RecvFlags::DONTWAIT)?;
        Ok(&buffer[..length])
    }
}

/// The list of attributes that follows the headers of `message`.
pub fn attributes_of(message: &[u8]) -> &[u8] {
    message.get(HEADERS_BYTES..).unwrap_or_default()
}

/// The value of the first attribute of type `wanted_type` in a list of attributes.
pub fn find_attribute(mut attributes: &[u8], wanted_type: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16_at(attributes, ATTRIBUTE_LENGTH_OFFSET)?);
        let value = attributes.get(ATTRIBUTE_HEADER_BYTES..length)?;
        if u16_at(attributes, ATTRIBUTE_TYPE_OFFSET)? & NLA_TYPE_MASK == wanted_type {
            return Some(value);
        }
        attributes = attributes.get(length.next_multiple_of(ALIGNMENT)..)?;
    }
}

pub fn u16_at(data: &[u8], offset: usize) -> Option<u16> {
    bytes_at(data, offset).map(u16::from_ne_bytes)
}

pub fn i32_at(data: &[u8], offset: usize) -> Option<i32> {
    bytes_at(data, offset).map(i32::from_ne_bytes)
}

pub fn u64_at(data: &[u8], offset: usize) -> Option<u64> {
    bytes_at(data, offset).map(u64::from_ne_bytes)
}

fn bytes_at<const N: usize>(data: &[u8], offset: usize) -> Option<[u8; N]> {
    data.get(offset..)?.first_chunk().copied()
}
