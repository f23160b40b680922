//! The kernel's record of every thread that exits, over generic netlink.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use crate::platform::{IoCounters, Pid, TaskExit};

// From linux/netlink.h, genetlink.h and taskstats.h.
const HEADER: usize = 16 + 4;
const ERROR: u16 = 2;
const REQUEST_AND_ACK: u16 = 1 | 4;
const CONTROLLER: u16 = 16;
const GET_FAMILY: u8 = 3;
const FAMILY_ID: u16 = 1;
const FAMILY_NAME: u16 = 2;
const GET: u8 = 1;
const FOR_THREAD: u16 = 1;
const REGISTER: u16 = 3;
const DEREGISTER: u16 = 4;
const STATS: u16 = 3;
const THREAD_STATS: u16 = 4;
/// The first version of `struct taskstats` that names a thread's process.
const OLDEST_VERSION: u16 = 12;
/// Room for some 60,000 records between two samples. The kernel takes only what is used.
const QUEUE_BYTES: usize = 64 << 20;

pub struct Listener {
    socket: OwnedFd,
    family: u16,
    cpus: String,
}

impl Listener {
    pub fn open() -> io::Result<Self> {
        let socket = net::socket_with(
            AddressFamily::NETLINK,
            SocketType::RAW,
            SocketFlags::CLOEXEC,
            Some(net::netlink::GENERIC),
        )?;
        let reply = request(&socket, CONTROLLER, GET_FAMILY, FAMILY_NAME, b"TASKSTATS\0")?;
        let family = attribute(&reply, FAMILY_ID)
            .and_then(|id| bytes(id, 0))
            .map(u16::from_ne_bytes);
        let family = family.ok_or_else(|| io::Error::other("the kernel does not have it"))?;
        let own = request(
            &socket,
            family,
            GET,
            FOR_THREAD,
            &std::process::id().to_ne_bytes(),
        )?;
        // Our own record shows whether this kernel lays the fields out as we expect.
        let ours = parse(&own)
            .filter(|(record, _)| [record.pid, record.thread] == [std::process::id() as Pid; 2]);
        ours.ok_or_else(|| {
            io::Error::other("this kernel's records are of a version that we cannot read")
        })?;
        net::sockopt::set_socket_recv_buffer_size_force(&socket, QUEUE_BYTES)?;
        let cpus = std::fs::read_to_string("/sys/devices/system/cpu/possible")?
            .trim()
            .to_owned()
            + "\0";
        request(&socket, family, GET, REGISTER, cpus.as_bytes())?;
        Ok(Self {
            socket,
            family,
            cpus,
        })
    }

    /// Appends the records that have arrived. `false` when the kernel had to drop some.
    pub fn drain(&mut self, exits: &mut Vec<TaskExit>) -> bool {
        let (mut complete, mut records, mut message) = (true, Vec::new(), [0; 4096]);
        loop {
            match net::recv(&self.socket, &mut message, RecvFlags::DONTWAIT) {
                Ok((length, _)) => records.extend(message.get(HEADER..length).and_then(parse)),
                Err(Errno::NOBUFS) => complete = false,
                Err(Errno::INTR) => {}
                Err(_) => break,
            }
        }
        exits.extend(last_at_the_end(records));
        complete
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = send(
            &self.socket,
            self.family,
            GET,
            DEREGISTER,
            self.cpus.as_bytes(),
        );
    }
}

fn send(
    socket: &OwnedFd,
    family: u16,
    command: u8,
    attribute: u16,
    value: &[u8],
) -> io::Result<()> {
    let length = (HEADER + 4 + value.len()).next_multiple_of(4);
    let mut message = [
        &(length as u32).to_ne_bytes()[..],
        &family.to_ne_bytes(),
        &REQUEST_AND_ACK.to_ne_bytes(),
        &[0; 8],
        &[command, 1, 0, 0],
        &(4 + value.len() as u16).to_ne_bytes(),
        &attribute.to_ne_bytes(),
        value,
    ]
    .concat();
    message.resize(length, 0);
    net::send(socket, &message, SendFlags::empty())?;
    Ok(())
}

/// The attributes of the reply. The kernel answers before `send` returns, so this never waits.
fn request(
    socket: &OwnedFd,
    family: u16,
    command: u8,
    attribute: u16,
    value: &[u8],
) -> io::Result<Vec<u8>> {
    send(socket, family, command, attribute, value)?;
    let (mut reply, mut message) = (Vec::new(), [0; 4096]);
    loop {
        let (length, _) = net::recv(socket, &mut message, RecvFlags::DONTWAIT)?;
        if bytes(&message, 4).map(u16::from_ne_bytes) != Some(ERROR) {
            reply = message.get(HEADER..length).unwrap_or_default().to_vec();
            continue;
        }
        return match bytes(&message, 16).map(i32::from_ne_bytes) {
            Some(0) | None => Ok(reply),
            Some(code) => Err(io::Error::from_raw_os_error(-code)),
        };
    }
}

fn bytes<const N: usize>(data: &[u8], offset: usize) -> Option<[u8; N]> {
    data.get(offset..)?.first_chunk().copied()
}

fn attribute(mut data: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16::from_ne_bytes(bytes(data, 0)?));
        let value = data.get(4..length)?;
        if u16::from_ne_bytes(bytes(data, 2)?) & 0x3fff == wanted {
            return Some(value);
        }
        data = data.get(length.next_multiple_of(4)..)?;
    }
}

/// The record, and the age of its process in microseconds. Offsets are those of `struct taskstats`.
fn parse(attributes: &[u8]) -> Option<(TaskExit, u64)> {
    const LAST_OF_GROUP: u8 = 0x20;
    let stats = attribute(attribute(attributes, THREAD_STATS)?, STATS)?;
    (u16::from_ne_bytes(bytes(stats, 0)?) >= OLDEST_VERSION).then_some(())?;
    let pid = |offset| bytes(stats, offset).map(Pid::from_ne_bytes);
    let count = |offset| bytes(stats, offset).map(u64::from_ne_bytes);
    let name = stats.get(80..112)?.split(|byte| *byte == 0).next()?;
    let exit = TaskExit {
        pid: pid(368)?,
        thread: pid(128)?,
        parent: pid(132)?,
        name: String::from_utf8_lossy(name).into_owned(),
        last: stats.get(8)? & LAST_OF_GROUP != 0,
        cpu: count(72)?,
        wakeups: count(272)?,
        io: IoCounters {
            writes: count(224)?,
            disk_writes: count(256)?,
        },
        peak_rss: count(200)?.saturating_mul(1024),
    };
    Some((exit, count(376)?))
}

/// When threads exit together, the one that the kernel flags as the last need not report last. A record
/// that trails it, from a process of the same age, takes the flag over.
fn last_at_the_end(mut records: Vec<(TaskExit, u64)>) -> impl Iterator<Item = TaskExit> {
    const SAME_AGE_MICROS: u64 = 100_000;
    let mut flagged: HashMap<Pid, usize> = HashMap::new();
    for index in 0..records.len() {
        let (pid, age) = (records[index].0.pid, records[index].1);
        if let Some(earlier) = flagged.remove(&pid)
            && !records[index].0.last
            && records[earlier].1.abs_diff(age) < SAME_AGE_MICROS
        {
            (records[earlier].0.last, records[index].0.last) = (false, true);
        }
        if records[index].0.last {
            flagged.insert(pid, index);
        }
    }
    records.into_iter().map(|(exit, _)| exit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_straggler_takes_the_flag_and_a_reused_pid_does_not() {
        let record = |pid, last, age| {
            (
                TaskExit {
                    pid,
                    last,
                    ..TaskExit::default()
                },
                age,
            )
        };
        let records = vec![
            record(7, true, 9_000_000),
            record(8, true, 9_000_000),
            record(7, false, 9_000_040),
            record(8, false, 300),
            record(8, true, 400),
        ];
        let flags: Vec<_> = last_at_the_end(records).map(|exit| exit.last).collect();
        assert_eq!(flags, [false, true, true, false, true]);
    }
}
