//! Divides each page among the processes of the tree that map it.
//!
//! The kernel's PSS divides a page among all the processes on the host that map it. So a program
//! outside the tree, such as an installed copy of the same build, lowers the tree's PSS. These
//! shares are what the PSS would be if the tree were alone.

use super::mapped_pages::{MappedFileId, PageKind, PageRange};

/// One process's shares of the pages that it maps, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PageShares {
    pub files: u64,
    pub shared_memory: u64,
    pub huge: u64,
}

/// A byte offset in a file.
type FilePosition = (MappedFileId, u64);

/// How often each page is mapped in the tree.
pub struct PageUsers {
    /// Each position at which a range starts or ends, in order, with the sum of 1/n over all the
    /// bytes before it, where n is how often the byte is mapped.
    running_shares: Vec<(FilePosition, f64)>,
}

impl PageUsers {
    /// `ranges` are those of all the processes.
    pub fn count<'a>(ranges: impl Iterator<Item = &'a PageRange>) -> Self {
        let mut edges: Vec<(FilePosition, i32)> = Vec::new();
        for range in ranges {
            edges.push(((range.file, range.offsets.start), 1));
            edges.push(((range.file, range.offsets.end), -1));
        }
        edges.sort_unstable_by_key(|(position, _)| *position);

        let mut running_shares: Vec<(FilePosition, f64)> = Vec::new();
        let mut users = 0;
        for (position, change) in edges {
            match running_shares.last() {
                Some(&(previous, _)) if previous == position => {}
                // A range that is open here is of the same file, because each one ends in its own.
                Some(&((_, previous_offset), share)) if users > 0 => {
                    let bytes = position.1 - previous_offset;
                    running_shares.push((position, share + bytes as f64 / f64::from(users)));
                }
                Some(&(_, share)) => running_shares.push((position, share)),
                None => running_shares.push((position, 0.0)),
            }
            users += change;
        }
        Self { running_shares }
    }

    /// `ranges` are those of one process, and must be among those that were counted.
    pub fn shares_of(&self, ranges: &[PageRange]) -> PageShares {
        let mut shares = PageShares::default();
        for range in ranges {
            let start = self.share_before((range.file, range.offsets.start));
            let end = self.share_before((range.file, range.offsets.end));
            let bytes = (end - start).round() as u64;
            match range.kind {
                PageKind::File | PageKind::FileOnTmpfs => shares.files += bytes,
                PageKind::SharedMemory => shares.shared_memory += bytes,
                PageKind::SharedHuge => shares.huge += bytes,
            }
        }
        shares
    }

    fn share_before(&self, position: FilePosition) -> f64 {
        let shares = &self.running_shares;
        let index = shares.partition_point(|(other, _)| *other < position);
        shares.get(index).map_or(0.0, |(_, share)| *share)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn range(inode: u64, offsets: Range<u64>, kind: PageKind) -> PageRange {
        let file = MappedFileId::with_inode(inode);
        PageRange {
            file,
            offsets,
            kind,
        }
    }

    #[test]
    fn a_page_counts_once_however_many_processes_map_it() {
        let first = [
            range(1, 0..100, PageKind::File),
            range(2, 0..60, PageKind::SharedMemory),
            range(3, 0..0, PageKind::SharedHuge),
        ];
        let second = [
            range(1, 60..140, PageKind::File),
            range(1, 500..510, PageKind::File),
            range(2, 0..60, PageKind::SharedMemory),
            range(4, 0..8, PageKind::SharedHuge),
        ];
        let users = PageUsers::count(first.iter().chain(&second));
        let as_array = |shares: PageShares| [shares.files, shares.shared_memory, shares.huge];
        assert_eq!(as_array(users.shares_of(&first)), [60 + 20, 30, 0]);
        assert_eq!(as_array(users.shares_of(&second)), [20 + 40 + 10, 30, 8]);
    }
}
