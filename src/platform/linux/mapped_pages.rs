//! Finds out which pages of which files a process has in memory. To the kernel, shared memory and
//! huge pages are files too.
//!
//! `/proc/PID/maps` lists the mappings, and `/proc/PID/pagemap` says which of their pages are
//! present. Neither needs more permission than reading the footprint does.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::mounts::DeviceNumber;
use super::procfs::{self, BYTES_PER_KIB};
use super::smaps_rollup::SmapsRollup;
use crate::platform::process_id::Pid;

const PAGEMAP_ENTRY_BYTES: usize = size_of::<u64>();
const PAGEMAP_ENTRIES_PER_READ: u64 = 8192;
/// The bits of an entry that say that the page is present (63), and that it belongs to the file and
/// is not the process's own copy (61).
const PRESENT_FILE_PAGE: u64 = 1 << 63 | 1 << 61;
/// The pagemap has an entry for each page that is mapped, present or not. A process that maps this
/// much more than it has in memory, as some databases do, would take too long to read.
const MAX_NON_RESIDENT_BYTES: u64 = 64 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MappedFileId {
    device: DeviceNumber,
    inode: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PageKind {
    File,
    /// A program or a library that is stored on a tmpfs. The kernel counts its pages as shared
    /// memory, but where a build is stored must not change its `private` memory.
    FileOnTmpfs,
    SharedMemory,
    /// Hugetlb pages that several processes map.
    SharedHuge,
}

/// Consecutive pages of one file that a process has in memory.
#[derive(Clone, Debug, PartialEq)]
pub struct PageRange {
    pub file: MappedFileId,
    /// The offsets in the file, in bytes.
    pub offsets: Range<u64>,
    pub kind: PageKind,
}

/// The file pages that the process of `thread` has in memory. If `known_file_pages` are given, they
/// stand for all those of the kind [`PageKind::File`], which are most of the work.
pub fn read_mapped_pages(
    thread: Pid,
    rollup: &SmapsRollup,
    tmpfs_devices: &[DeviceNumber],
    known_file_pages: Option<Vec<PageRange>>,
) -> io::Result<Vec<PageRange>> {
    // `smaps` costs far more than `maps`, but only it shows which mappings have huge pages.
    let name = if rollup.has_huge_pages() {
        "smaps"
    } else {
        "maps"
    };
    let text = fs::read(format!("/proc/{thread}/{name}"))?;
    let mappings = parse_file_mappings(&String::from_utf8_lossy(&text));
    let mapped_bytes: u64 = mappings.iter().map(FileMapping::bytes_to_scan).sum();
    if mapped_bytes > rollup.file_backed_rss + MAX_NON_RESIDENT_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }

    let pagemap = File::open(format!("/proc/{thread}/pagemap"))?;
    let reads_files = known_file_pages.is_none();
    let mut ranges = known_file_pages.unwrap_or_default();
    for mapping in &mappings {
        if mapping.is_hugetlb {
            ranges.push(mapping.shared_huge_pages());
        } else if reads_files || mapping.kind(tmpfs_devices) != PageKind::File {
            ranges.extend(mapping.present_pages(&pagemap, tmpfs_devices)?);
        }
    }
    Ok(ranges)
}

struct FileMapping {
    addresses: Range<u64>,
    file: MappedFileId,
    file_offset: u64,
    /// It was mapped with `MAP_SHARED`, or its file has no name, as with a memfd.
    is_shared_or_unnamed: bool,
    is_hugetlb: bool,
    shared_huge_bytes: u64,
}

impl FileMapping {
    /// Parses a line such as `7f00-7f40 r-xp 00028000 fe:00 1311 /usr/lib/libc.so.6`.
    fn parse(line: &str) -> Option<Self> {
        let hexadecimal = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.split_ascii_whitespace();
        let (start, end) = fields.next()?.split_once('-')?;
        let permissions = fields.next()?;
        let file_offset = hexadecimal(fields.next()?)?;
        let device = DeviceNumber::parse(fields.next()?, 16)?;
        let inode = fields.next()?.parse().ok()?;
        Some(Self {
            addresses: hexadecimal(start)?..hexadecimal(end)?,
            file: MappedFileId { device, inode },
            file_offset,
            is_shared_or_unnamed: permissions.ends_with('s') || line.ends_with(" (deleted)"),
            is_hugetlb: false,
            shared_huge_bytes: 0,
        })
    }

    fn is_anonymous(&self) -> bool {
        self.file.device == DeviceNumber::NONE
    }

    fn bytes_to_scan(&self) -> u64 {
        if self.is_hugetlb {
            0
        } else {
            self.addresses.end - self.addresses.start
        }
    }

    fn kind(&self, tmpfs_devices: &[DeviceNumber]) -> PageKind {
        if !tmpfs_devices.contains(&self.file.device) {
            PageKind::File
        } else if self.is_shared_or_unnamed {
            PageKind::SharedMemory
        } else {
            PageKind::FileOnTmpfs
        }
    }

    /// `smaps` says how many huge pages are shared, but not which. They are taken to be the first
    /// of the mapping, which is exact when one process has all that the others have.
    fn shared_huge_pages(&self) -> PageRange {
        PageRange {
            file: self.file,
            offsets: self.file_offset..self.file_offset + self.shared_huge_bytes,
            kind: PageKind::SharedHuge,
        }
    }

    fn present_pages(
        &self,
        pagemap: &File,
        tmpfs_devices: &[DeviceNumber],
    ) -> io::Result<Vec<PageRange>> {
        let page_bytes = rustix::param::page_size() as u64;
        let mut page = self.addresses.start / page_bytes;
        let end_page = self.addresses.end / page_bytes;
        let mut offset = self.file_offset;
        let mut ranges: Vec<PageRange> = Vec::new();
        let mut entries = Vec::new();
        while page < end_page {
            let count = (end_page - page).min(PAGEMAP_ENTRIES_PER_READ);
            entries.resize(count as usize * PAGEMAP_ENTRY_BYTES, 0);
            pagemap.read_exact_at(&mut entries, page * PAGEMAP_ENTRY_BYTES as u64)?;
            for entry in entries.as_chunks().0 {
                let end = offset.saturating_add(page_bytes);
                if u64::from_ne_bytes(*entry) & PRESENT_FILE_PAGE == PRESENT_FILE_PAGE {
                    match ranges.last_mut() {
                        Some(last) if last.offsets.end == offset => last.offsets.end = end,
                        _ => ranges.push(PageRange {
                            file: self.file,
                            offsets: offset..end,
                            kind: self.kind(tmpfs_devices),
                        }),
                    }
                }
                offset = end;
            }
            page += count;
        }
        Ok(ranges)
    }
}

/// Parses `maps`, or `smaps`, in which lines of details follow the line of each mapping.
fn parse_file_mappings(text: &str) -> Vec<FileMapping> {
    let mut mappings: Vec<FileMapping> = Vec::new();
    for line in text.lines() {
        if let Some(mapping) = FileMapping::parse(line) {
            mappings.push(mapping);
        } else if let Some(mapping) = mappings.last_mut() {
            if let Some(kib) = procfs::number_after_key(line.as_bytes(), "Shared_Hugetlb:") {
                mapping.shared_huge_bytes = kib * BYTES_PER_KIB;
            } else if let Some(flags) = line.strip_prefix("VmFlags:") {
                mapping.is_hugetlb = flags.split(' ').any(|flag| flag == "ht");
            }
        }
    }
    mappings.retain(|mapping| !mapping.is_anonymous());
    mappings
}

#[cfg(test)]
impl MappedFileId {
    pub fn with_inode(inode: u64) -> Self {
        let device = DeviceNumber::NONE;
        Self { device, inode }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shared_or_unnamed_file_on_a_tmpfs_is_shared_memory() {
        let maps = "1000-2000 r-xp 00000000 fe:00 11 /opt/my app\n\
                    2000-3000 rw-p 00000000 00:00 0  [heap]\n\
                    3000-4000 r--s 00000000 fe:00 12 /opt/model\n\
                    4000-5000 r-xp 00000000 00:1a 13 /tmp/app\n\
                    5000-6000 rw-s 00000000 00:1a 14 /tmp/ring\n\
                    6000-7000 r--p 00000000 00:01 15 /memfd:cache (deleted)\n\
                    7000-8000 rw-s 00000000 00:01 0  /SYSV00000000 (deleted)\n";
        let tmpfs_devices = ["0:26", "0:1"].map(|text| DeviceNumber::parse(text, 10).unwrap());
        let mappings = parse_file_mappings(maps);
        let kinds: Vec<PageKind> = mappings.iter().map(|m| m.kind(&tmpfs_devices)).collect();
        assert_eq!(kinds[..2], [PageKind::File; 2]);
        assert_eq!(kinds[2], PageKind::FileOnTmpfs);
        assert_eq!(kinds[3..], [PageKind::SharedMemory; 3]);
    }

    #[test]
    fn smaps_shows_which_mappings_have_shared_huge_pages() {
        let smaps = "40000000-40800000 rw-s 00200000 00:0f 77 /anon_hugepage (deleted)\n\
                     Rss:                   0 kB\n\
                     Shared_Hugetlb:     4096 kB\n\
                     Private_Hugetlb:    2048 kB\n\
                     VmFlags: rd wr sh mr mw me ms de ht \n\
                     50000000-50001000 r-xp 00000000 fe:00 11 /opt/app\n\
                     Shared_Hugetlb:        0 kB\n\
                     VmFlags: rd ex mr mw me \n";
        let mappings = parse_file_mappings(smaps);
        assert!(mappings[0].is_hugetlb && !mappings[1].is_hugetlb);
        assert_eq!(mappings[0].shared_huge_pages().offsets, 2 << 20..6 << 20);
    }
}
