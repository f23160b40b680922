//! Reading and parsing the files under `/proc`.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::platform::{IoCounters, Pid, ProcessId, ProcessIdentity};

/// The kernel keeps this many bytes of a process's name.
const NAME_BYTES: usize = 15;

/// Reads `file` from its start. These files are made whole on each read, so one that does not fill the
/// buffer is complete.
pub fn read<'a>(file: &File, buffer: &'a mut Vec<u8>) -> std::io::Result<&'a [u8]> {
    buffer.resize(buffer.len().max(4096), 0);
    loop {
        let length = file.read_at(buffer, 0)?;
        if length < buffer.len() {
            return Ok(&buffer[..length]);
        }
        buffer.resize(buffer.len() * 4, 0);
    }
}

pub fn read_path<'a>(path: &str, buffer: &'a mut Vec<u8>) -> std::io::Result<&'a [u8]> {
    read(&File::open(path)?, buffer)
}

fn number(word: &[u8]) -> Option<u64> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// The `n`th whitespace-separated word, as a number.
pub fn word(text: &[u8], n: usize) -> Option<u64> {
    number(
        text.split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty())
            .nth(n)?,
    )
}

/// The number on the line that starts with `key`.
pub fn field(text: &[u8], key: &str) -> Option<u64> {
    word(
        text.split(|byte| *byte == b'\n')
            .find_map(|line| line.strip_prefix(key.as_bytes()))?,
        0,
    )
}

pub fn io(text: &[u8]) -> Option<IoCounters> {
    Some(IoCounters {
        writes: field(text, "wchar:")?,
        disk_writes: field(text, "write_bytes:")?,
    })
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stat {
    pub id: ProcessId,
    pub name: String,
    pub parent: Pid,
    pub session: Pid,
    /// The main thread has begun to exit. Others may live on.
    pub exiting: bool,
    pub threads: u64,
    pub faults: u64,
    pub reaped_faults: u64,
    pub reaped_ticks: u64,
    pub rss_pages: u64,
    pub ignores_children: bool,
}

impl Stat {
    pub fn of(pid: Pid, buffer: &mut Vec<u8>) -> Option<Self> {
        Self::parse(read_path(&format!("/proc/{pid}/stat"), buffer).ok()?)
    }

    /// `None` also for a process that is being reaped, whose counters are already its parent's.
    pub fn parse(text: &[u8]) -> Option<Self> {
        const PF_EXITING: u64 = 4;
        // The name is the only free text, and may hold parentheses itself.
        let open = text.iter().position(|byte| *byte == b'(')?;
        let close = text.iter().rposition(|byte| *byte == b')')?;
        let mut words = [&text[..0]; 31];
        for (slot, word) in words
            .iter_mut()
            .zip(text.get(close + 2..)?.split(|byte| *byte == b' '))
        {
            *slot = word;
        }
        // Numbered as in proc_pid_stat(5).
        let at = |field: usize| number(words[field - 3]);
        (words[0] != b"X").then_some(())?;
        Some(Self {
            id: ProcessId {
                pid: word(text, 0)? as Pid,
                start: at(22)?,
            },
            name: String::from_utf8_lossy(text.get(open + 1..close)?).into_owned(),
            parent: at(4)? as Pid,
            session: at(6)? as Pid,
            exiting: at(9)? & PF_EXITING != 0,
            threads: at(20)?,
            faults: at(10)?.wrapping_add(at(12)?),
            reaped_faults: at(11)?.wrapping_add(at(13)?),
            reaped_ticks: at(16)?.wrapping_add(at(17)?),
            rss_pages: at(24)?,
            ignores_children: at(33)? & 1 << (libc::SIGCHLD - 1) != 0,
        })
    }

    pub fn identity(&self) -> ProcessIdentity {
        identity(
            &self.name,
            &std::fs::read(format!("/proc/{}/cmdline", self.id.pid)).unwrap_or_default(),
        )
    }
}

fn identity(name: &str, cmdline: &[u8]) -> ProcessIdentity {
    let words = String::from_utf8_lossy(cmdline);
    // A name that the kernel cut short is completed from the program or the script that it came from.
    let whole = words
        .split('\0')
        .take(2)
        .filter_map(|word| word.rsplit('/').next())
        .find(|file| file.starts_with(name));
    let whole = whole.filter(|file| name.len() == NAME_BYTES && !file.contains(" -"));
    let cmdline = words.trim_end_matches('\0').replace('\0', " ");
    ProcessIdentity {
        name: whole.unwrap_or(name).into(),
        cmdline: (!cmdline.is_empty()).then_some(cmdline),
    }
}

/// The numbered entries of a folder: processes in `/proc`, threads in `task`.
pub fn ids_in(folder: &str) -> Vec<Pid> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_parentheses_does_not_shift_the_fields() {
        let line =
            b"42 (a) (b c) S 7 42 40 0 -1 4194308 100 30 2 1 5 6 11 12 20 0 8 0 9999 1000 250 \
                     18446744073709551615 1 1 0 0 0 0 0 65536 0 0 0 0 17 1 0 0 0 0 0\n";
        let expected = Stat {
            id: ProcessId {
                pid: 42,
                start: 9999,
            },
            name: "a) (b c".into(),
            parent: 7,
            session: 40,
            exiting: true,
            threads: 8,
            faults: 102,
            reaped_faults: 31,
            reaped_ticks: 23,
            rss_pages: 250,
            ignores_children: true,
        };
        assert_eq!(Stat::parse(line), Some(expected));
        assert!((0..90).all(|length| Stat::parse(&line[..length]).is_none()));
    }

    #[test]
    fn a_cut_name_is_completed_from_the_command_line() {
        let handler = identity(
            "chrome_crashpad",
            b"/usr/lib/chromium/chrome_crashpad_handler\0--monitor-self\0",
        );
        assert_eq!(handler.name, "chrome_crashpad_handler");
        assert_eq!(
            handler.cmdline.unwrap(),
            "/usr/lib/chromium/chrome_crashpad_handler --monitor-self"
        );
        assert_eq!(
            identity("sh", b"/bin/shell\0"),
            ProcessIdentity {
                name: "sh".into(),
                cmdline: Some("/bin/shell".into())
            }
        );
        assert_eq!(identity("zombie", b"").cmdline, None);
    }
}
