//! The footprint of one process, its private memory, and the footprint that it would have if no
//! process outside the tree shared its pages.

use std::io;

use super::mapped_pages::{PageKind, PageRange, read_mapped_pages};
use super::memory_counters::MemoryCounters;
use super::mounts::DeviceNumber;
use super::page_shares::{PageShares, PageUsers};
use super::procfs;
use super::smaps_rollup::SmapsRollup;
use crate::platform::process_id::Pid;
use crate::platform::tree_snapshot::Footprint;

/// The pages of files are listed again once their size has changed by this fraction of the PSS. Only the
/// isolated footprint depends on them.
const MAX_FILE_PAGES_CHANGE: f64 = 0.01;

/// How much of its memory a process maps from files, in bytes.
#[derive(Clone, Copy, PartialEq)]
struct MappedSizes {
    /// Without shared memory.
    files: u64,
    shared_memory: u64,
    /// This changes when it maps other pages of the same size.
    shared_memory_pss: u64,
    shared_huge: u64,
}

/// The latest reading of the memory of a process.
#[derive(Default)]
pub struct FootprintReading {
    rollup: Option<SmapsRollup>,
    /// `None` if they could not be read.
    pages: Option<Vec<PageRange>>,
    /// The sizes when `pages` were read.
    sizes_of_pages: Option<MappedSizes>,
    /// It is `None` until `pages` have been divided among the processes that map them.
    shares: Option<PageShares>,
    /// The counters of the process when it was read.
    pub counters: Option<MemoryCounters>,
}

impl FootprintReading {
    /// Reads the memory through `thread`, which must not have exited. The mapped pages are costly
    /// to read, so they are read again only if their number has changed.
    pub fn refresh(
        &mut self,
        thread: Pid,
        tmpfs_devices: &[DeviceNumber],
        buffer: &mut Vec<u8>,
    ) -> io::Result<()> {
        self.rollup = None;
        let previous_pages = self.pages.take();
        let previous_sizes = self.sizes_of_pages.take();
        let text = procfs::read_path(&format!("/proc/{thread}/smaps_rollup"), buffer)?;
        let rollup = SmapsRollup::parse(text).ok_or(io::ErrorKind::InvalidData)?;

        let shared_memory = self.counters.unwrap_or_default().sizes.shared_memory;
        let mut sizes = MappedSizes {
            files: rollup.file_backed_rss.saturating_sub(shared_memory),
            shared_memory,
            shared_memory_pss: rollup.shared_memory_pss,
            shared_huge: rollup.shared_huge,
        };
        let mut known_file_pages = None;
        if let Some(previous) = previous_sizes
            && sizes.files.abs_diff(previous.files) as f64
                <= MAX_FILE_PAGES_CHANGE * rollup.pss as f64
        {
            sizes.files = previous.files;
            known_file_pages = previous_pages;
        }
        if previous_sizes == Some(sizes) {
            self.pages = known_file_pages;
        } else {
            if let Some(pages) = &mut known_file_pages {
                pages.retain(|range| range.kind == PageKind::File);
            }
            self.shares = None;
            self.pages = match read_mapped_pages(thread, &rollup, tmpfs_devices, known_file_pages) {
                Ok(pages) => Some(pages),
                Err(error) if has_no_address_space(&error) => return Err(error),
                Err(_) => None,
            };
        }
        self.sizes_of_pages = Some(sizes);
        self.rollup = Some(rollup);
        Ok(())
    }

    /// Forgets the reading, so that a process that has ended shares no page with the others.
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn rollup(&self) -> Option<SmapsRollup> {
        self.rollup
    }

    pub fn pages(&self) -> &[PageRange] {
        self.pages.as_deref().unwrap_or_default()
    }

    pub fn has_undivided_pages(&self) -> bool {
        self.shares.is_none()
    }

    /// `users` must have counted the pages of this reading.
    pub fn divide_pages(&mut self, users: &PageUsers) {
        self.shares = Some(users.shares_of(self.pages()));
    }

    pub fn footprint(&self) -> Footprint {
        let Some(rollup) = self.rollup else {
            return Footprint::default();
        };
        let (Some(pages), Some(mut shares)) = (&self.pages, self.shares) else {
            return footprint_from_rollup_alone(rollup);
        };
        let shared_memory_rss = self.counters.unwrap_or_default().sizes.shared_memory;
        // Shared memory on a tmpfs that only the app has mounted was taken for files.
        let unrecognised = shared_memory_rss.saturating_sub(bytes_on_tmpfs(pages));
        let misplaced = unrecognised.min(rollup.shared_memory_pss);
        shares.files = shares.files.saturating_sub(misplaced);
        shares.shared_memory += misplaced;
        footprint_from_shares(rollup, shares)
    }
}

/// Whether a read failed because the process exited, or called `exec`, in the middle of it.
fn has_no_address_space(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::UnexpectedEof || error.raw_os_error() == Some(libc::ESRCH)
}

fn bytes_on_tmpfs(pages: &[PageRange]) -> u64 {
    pages
        .iter()
        .filter(|range| matches!(range.kind, PageKind::SharedMemory | PageKind::FileOnTmpfs))
        .map(|range| range.offsets.end - range.offsets.start)
        .sum()
}

fn footprint_from_shares(rollup: SmapsRollup, shares: PageShares) -> Footprint {
    let outside_pss = rollup.swap_pss + rollup.private_huge + shares.huge;
    let private = rollup
        .anonymous_pss
        .map(|anonymous| anonymous + shares.shared_memory + outside_pss);
    Footprint {
        total: Some(rollup.pss + outside_pss),
        private,
        isolated: private.map(|private| private + shares.files),
    }
}

/// Without the mapped pages, shared memory is divided as the kernel divides it, and shared huge
/// pages cannot be divided at all.
fn footprint_from_rollup_alone(rollup: SmapsRollup) -> Footprint {
    if rollup.shared_huge > 0 {
        return Footprint::default();
    }
    let shares = PageShares {
        shared_memory: rollup.shared_memory_pss,
        ..PageShares::default()
    };
    Footprint {
        isolated: None,
        ..footprint_from_shares(rollup, shares)
    }
}

#[cfg(test)]
mod tests {
    use super::super::mapped_pages::MappedFileId;
    use super::*;

    const ROLLUP: &str = "00400000-7ffd0000 ---p 00000000 00:00 0 [rollup]\n\
        Rss: 1900 kB\nPss: 700 kB\nPss_Dirty: 150 kB\nPss_Anon: 100 kB\nPss_File: 550 kB\n\
        Pss_Shmem: 50 kB\nAnonymous: 100 kB\nShared_Hugetlb: 4096 kB\nPrivate_Hugetlb: 2048 kB\n\
        Swap: 40 kB\nSwapPss: 20 kB\n";

    fn range(inode: u64, kib: u64, kind: PageKind) -> PageRange {
        PageRange {
            file: MappedFileId::with_inode(inode),
            offsets: 0..kib * 1024,
            kind,
        }
    }

    fn with_shared_memory_rss(kib: u64) -> FootprintReading {
        let mut counters = MemoryCounters::default();
        counters.sizes.shared_memory = kib * 1024;
        FootprintReading {
            counters: Some(counters),
            ..FootprintReading::default()
        }
    }

    fn in_kib(footprint: Footprint) -> [Option<u64>; 3] {
        [footprint.total, footprint.private, footprint.isolated].map(|size| Some(size? / 1024))
    }

    #[test]
    fn huge_pages_count_once_and_outsiders_take_no_share() {
        let huge_pages = range(3, 4096, PageKind::SharedHuge);
        let mut reading = FootprintReading {
            rollup: SmapsRollup::parse(ROLLUP.as_bytes()),
            pages: Some(vec![
                range(1, 1700, PageKind::File),
                range(2, 100, PageKind::SharedMemory),
                huge_pages.clone(),
            ]),
            ..with_shared_memory_rss(100)
        };
        // A second process of the tree maps the same huge pages.
        let users = PageUsers::count(reading.pages().iter().chain([&huge_pages]));
        let swap_and_huge = 20 + 2048 + 4096 / 2;
        let private = 100 + 100 + swap_and_huge;
        let expected = [700 + swap_and_huge, private, private + 1700];
        reading.divide_pages(&users);
        assert_eq!(in_kib(reading.footprint()), expected.map(Some));
    }

    #[test]
    fn shared_memory_on_an_unknown_device_is_still_private() {
        let mut reading = FootprintReading {
            rollup: SmapsRollup::parse(ROLLUP.replace("Hugetlb", "Other").as_bytes()),
            pages: Some(vec![range(1, 1800, PageKind::File)]),
            ..with_shared_memory_rss(50)
        };
        let users = PageUsers::count(reading.pages().iter());
        let expected = [700 + 20, 100 + 50 + 20, 100 + 1800 + 20];
        reading.divide_pages(&users);
        assert_eq!(in_kib(reading.footprint()), expected.map(Some));
    }

    #[test]
    fn what_cannot_be_divided_is_unknown() {
        let footprint = |text: &str| {
            in_kib(footprint_from_rollup_alone(
                SmapsRollup::parse(text.as_bytes()).unwrap(),
            ))
        };
        assert_eq!(footprint(ROLLUP), [None; 3]);
        let without_huge_pages = ROLLUP.replace("Hugetlb", "Other");
        assert_eq!(footprint(&without_huge_pages), [Some(720), Some(170), None]);
        let old_kernel = without_huge_pages.replace("Pss_", "Other");
        assert_eq!(footprint(&old_kernel), [Some(720), None, None]);
    }
}
