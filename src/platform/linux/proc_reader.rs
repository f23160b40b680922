//! Keeps the `/proc` files of tracked processes open between samples, within the limit on file
//! descriptors. Opening such a file is most of the cost of reading it.

use std::fs::File;
use std::io;

use rustix::process::{Resource, getrlimit};

use super::procfs;
use crate::platform::process_id::Pid;

/// The reader takes half of the process's limit on descriptors, less this many.
const RESERVED_DESCRIPTORS: u64 = 64;
const MAX_OPEN_FILES: u64 = 8192;

/// The files in `/proc/PID` that are read for each sample in which the process has run.
#[derive(Clone, Copy)]
pub enum ProcFile {
    Stat,
    Status,
    Io,
}

impl ProcFile {
    fn path(self, pid: Pid) -> String {
        let name = match self {
            Self::Stat => "stat",
            Self::Status => "status",
            Self::Io => "io",
        };
        format!("/proc/{pid}/{name}")
    }
}

/// The files that are being kept open for one process.
#[derive(Default)]
pub struct OpenProcFiles {
    stat: Option<File>,
    status: Option<File>,
    io: Option<File>,
}

/// The buffer and the allowance of descriptors that all processes of a tree share.
pub struct ProcReader {
    pub buffer: Vec<u8>,
    /// How many more files may be kept open.
    spare_descriptors: usize,
}

impl ProcReader {
    pub fn new() -> Self {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let allowance = (limit / 2).saturating_sub(RESERVED_DESCRIPTORS);
        Self {
            buffer: Vec::new(),
            spare_descriptors: allowance.min(MAX_OPEN_FILES) as usize,
        }
    }

    /// Reads a file of process `pid`, and keeps it in `open_files` if there is a descriptor to
    /// spare.
    pub fn read(
        &mut self,
        pid: Pid,
        file: ProcFile,
        open_files: &mut OpenProcFiles,
    ) -> io::Result<&[u8]> {
        let slot = match file {
            ProcFile::Stat => &mut open_files.stat,
            ProcFile::Status => &mut open_files.status,
            ProcFile::Io => &mut open_files.io,
        };
        if let Some(open_file) = slot {
            return procfs::read_file(open_file, &mut self.buffer);
        }
        if self.spare_descriptors == 0 {
            return self.read_once(pid, file);
        }
        let open_file = slot.insert(File::open(file.path(pid))?);
        self.spare_descriptors -= 1;
        procfs::read_file(open_file, &mut self.buffer)
    }

    /// Reads a file of a process or a thread, and does not keep it open.
    pub fn read_once(&mut self, pid: Pid, file: ProcFile) -> io::Result<&[u8]> {
        procfs::read_path(&file.path(pid), &mut self.buffer)
    }

    /// Closes the files of one process, so that their descriptors can be used for others.
    pub fn close(&mut self, open_files: &mut OpenProcFiles) {
        let OpenProcFiles { stat, status, io } = std::mem::take(open_files);
        self.spare_descriptors += [stat, status, io].iter().flatten().count();
    }
}
