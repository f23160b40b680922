//! Parses `/proc/PID/stat`, and works out the full name of a process from its command line.

use super::procfs;
use crate::platform::process_id::{Pid, ProcessId, ProcessIdentity};

/// The numbers of the fields, which proc_pid_stat(5) counts from 1. The first two are the pid and
/// the name.
mod field {
    pub const STATE: usize = 3;
    pub const PPID: usize = 4;
    pub const SESSION: usize = 6;
    pub const FLAGS: usize = 9;
    pub const MINOR_FAULTS: usize = 10;
    pub const CHILD_MINOR_FAULTS: usize = 11;
    pub const MAJOR_FAULTS: usize = 12;
    pub const CHILD_MAJOR_FAULTS: usize = 13;
    pub const CHILD_USER_TIME: usize = 16;
    pub const CHILD_SYSTEM_TIME: usize = 17;
    pub const NUM_THREADS: usize = 20;
    pub const START_TIME: usize = 22;
    pub const RSS: usize = 24;
    pub const IGNORED_SIGNALS: usize = 33;
}

/// The state of a process that is being reaped.
const STATE_DEAD: &[u8] = b"X";
/// The bit in the flags field that says that the thread is exiting.
const PF_EXITING: u64 = 4;
/// The bit for SIGCHLD in a mask of signals.
const SIGCHLD_BIT: u64 = 1 << (libc::SIGCHLD - 1);
/// The kernel truncates the name of a process to this length.
const MAX_NAME_BYTES: usize = 15;

/// The fields of `/proc/PID/stat` that the runner uses.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProcStat {
    pub id: ProcessId,
    /// The kernel's name for the process, which may be truncated.
    pub name: String,
    pub parent: Pid,
    pub session: Pid,
    /// The main thread has begun to exit. Other threads may still be running.
    pub exiting: bool,
    pub threads: u64,
    /// Minor and major page faults together.
    pub faults: u64,
    /// The page faults of the children that the process has reaped. Every child has some, so this
    /// changes with each one that is reaped.
    pub reaped_faults: u64,
    /// The CPU time of the children that the process has reaped, in clock ticks.
    pub reaped_ticks: u64,
    pub rss_pages: u64,
    pub ignores_sigchld: bool,
}

impl ProcStat {
    /// Returns `None` if there is no process `pid`.
    pub fn read(pid: Pid) -> Option<Self> {
        Self::read_with_buffer(pid, &mut Vec::new())
    }

    /// Like `read`, for callers that read many files and can reuse a buffer.
    pub fn read_with_buffer(pid: Pid, buffer: &mut Vec<u8>) -> Option<Self> {
        Self::parse(procfs::read_path(&format!("/proc/{pid}/stat"), buffer).ok()?)
    }

    /// Returns `None` for malformed text, and also for a process that is being reaped, because its
    /// counters have already been added to its parent's.
    pub fn parse(text: &[u8]) -> Option<Self> {
        // The name is in parentheses. It is the only free text, and may contain parentheses itself.
        let name_start = text.iter().position(|byte| *byte == b'(')? + 1;
        let name_end = text.iter().rposition(|byte| *byte == b')')?;
        let after_name = text.get(name_end + ") ".len()..)?;

        // This array is indexed by field number, and saves allocating on the sampler's hot path.
        let mut fields: [&[u8]; field::IGNORED_SIGNALS + 1] = [&[]; _];
        let words = after_name.split(|byte| *byte == b' ');
        for (slot, word) in fields[field::STATE..].iter_mut().zip(words) {
            *slot = word;
        }
        if fields[field::STATE] == STATE_DEAD {
            return None;
        }

        let number = |field: usize| procfs::parse_number(fields[field]);
        let sum = |first, second| Some(number(first)?.wrapping_add(number(second)?));
        Some(Self {
            id: ProcessId {
                pid: procfs::first_number(text)? as Pid,
                start: number(field::START_TIME)?,
            },
            name: String::from_utf8_lossy(text.get(name_start..name_end)?).into_owned(),
            parent: number(field::PPID)? as Pid,
            session: number(field::SESSION)? as Pid,
            exiting: number(field::FLAGS)? & PF_EXITING != 0,
            threads: number(field::NUM_THREADS)?,
            faults: sum(field::MINOR_FAULTS, field::MAJOR_FAULTS)?,
            reaped_faults: sum(field::CHILD_MINOR_FAULTS, field::CHILD_MAJOR_FAULTS)?,
            reaped_ticks: sum(field::CHILD_USER_TIME, field::CHILD_SYSTEM_TIME)?,
            rss_pages: number(field::RSS)?,
            ignores_sigchld: number(field::IGNORED_SIGNALS)? & SIGCHLD_BIT != 0,
        })
    }

    /// Whether the whole process has exited or is exiting, and not just its main thread.
    pub fn has_ended(&self) -> bool {
        self.exiting && self.threads <= 1
    }

    /// A thread of the process that is not exiting, or `None` if there is none.
    ///
    /// Once the main thread has exited, `/proc/PID` shows neither the memory nor the command line
    /// of the process. The folder `/proc/THREAD` of any other thread does.
    pub fn live_thread(&self) -> Option<Pid> {
        if !self.exiting {
            return Some(self.id.pid);
        }
        if self.has_ended() {
            return None;
        }
        let threads = procfs::list_ids(&format!("/proc/{}/task", self.id.pid));
        let is_live = |thread: &Pid| Self::read(*thread).is_some_and(|stat| !stat.exiting);
        threads.into_iter().find(is_live)
    }

    /// Reads the command line of the process, and returns it with the full name.
    pub fn read_identity(&self) -> ProcessIdentity {
        let thread = self.live_thread().unwrap_or(self.id.pid);
        let cmdline = std::fs::read(format!("/proc/{thread}/cmdline")).unwrap_or_default();
        parse_identity(&self.name, &cmdline)
    }
}

/// `raw_cmdline` is the arguments, each ended by a NUL. It is empty for a zombie.
fn parse_identity(kernel_name: &str, raw_cmdline: &[u8]) -> ProcessIdentity {
    let arguments = String::from_utf8_lossy(raw_cmdline);
    let name = untruncated_name(kernel_name, &arguments).unwrap_or(kernel_name);
    let cmdline = arguments.trim_end_matches('\0').replace('\0', " ");
    ProcessIdentity {
        name: name.into(),
        cmdline: (!cmdline.is_empty()).then_some(cmdline),
    }
}

/// Completes a name that the kernel truncated, from the file name of the program (the first
/// argument) or of its script (the second).
fn untruncated_name<'a>(kernel_name: &str, arguments: &'a str) -> Option<&'a str> {
    if kernel_name.len() != MAX_NAME_BYTES {
        return None;
    }
    let file_name = arguments
        .split('\0')
        .take(2)
        .filter_map(|path| path.rsplit('/').next())
        .find(|file_name| file_name.starts_with(kernel_name))?;
    // A program that rewrites its command line may put its flags into the first argument.
    (!file_name.contains(" -")).then_some(file_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_parentheses_does_not_shift_the_fields() {
        let line =
            b"42 (a) (b c) S 7 42 40 0 -1 4194308 100 30 2 1 5 6 11 12 20 0 8 0 9999 1000 250 \
                     18446744073709551615 1 1 0 0 0 0 0 65536 0 0 0 0 17 1 0 0 0 0 0\n";
        let expected = ProcStat {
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
            ignores_sigchld: true,
        };
        assert_eq!(ProcStat::parse(line), Some(expected));
        assert!((0..90).all(|length| ProcStat::parse(&line[..length]).is_none()));
    }

    #[test]
    fn a_truncated_name_is_completed_from_the_command_line() {
        let handler = parse_identity(
            "chrome_crashpad",
            b"/usr/lib/chromium/chrome_crashpad_handler\0--monitor-self\0",
        );
        assert_eq!(handler.name, "chrome_crashpad_handler");
        assert_eq!(
            handler.cmdline.unwrap(),
            "/usr/lib/chromium/chrome_crashpad_handler --monitor-self"
        );
        assert_eq!(
            parse_identity("sh", b"/bin/shell\0"),
            ProcessIdentity {
                name: "sh".into(),
                cmdline: Some("/bin/shell".into())
            }
        );
        assert_eq!(parse_identity("zombie", b"").cmdline, None);
    }
}
