//! The cheap counters of a process's memory, and what they tell about its footprint.
//!
//! A footprint takes a walk of the page tables, which is milliseconds for a browser. But in an idle
//! app nearly every page fault adds one anonymous page, and such a page belongs to its process alone.
//! So the footprint can follow the counters, until too much has happened that they do not explain.

use super::procfs::{self, BYTES_PER_KIB};
use crate::platform::tree_snapshot::Footprint;

/// The most by which a footprint that follows the counters can be wrong, as a fraction of itself.
const MAX_ERROR: f64 = 0.01;

/// The sizes in `/proc/PID/status`, in bytes.
#[derive(Clone, Copy, Default)]
pub struct ResidentSizes {
    pub rss: u64,
    pub peak_rss: u64,
    pub shared_memory: u64,
    /// It is `None` on a kernel that does not tell the kinds of memory apart.
    resident_anonymous: Option<u64>,
    files: u64,
    swap: u64,
    huge_pages: u64,
}

impl ResidentSizes {
    /// Returns `None` for a thread that has exited. The kernel leaves hugetlb pages out of the RSS
    /// and keeps no peak of them, so their present size is added to both figures.
    pub fn parse(status: &[u8]) -> Option<Self> {
        let bytes = |key| procfs::number_after_key(status, key).map(|kib| kib * BYTES_PER_KIB);
        let huge_pages = bytes("HugetlbPages:").unwrap_or(0);
        Some(Self {
            rss: bytes("VmRSS:")? + huge_pages,
            peak_rss: bytes("VmHWM:").unwrap_or(0) + huge_pages,
            shared_memory: bytes("RssShmem:").unwrap_or(0),
            resident_anonymous: bytes("RssAnon:"),
            files: bytes("RssFile:").unwrap_or(0),
            swap: bytes("VmSwap:").unwrap_or(0),
            huge_pages,
        })
    }

    /// All that is not the pages of files.
    pub fn anonymous(&self) -> Option<u64> {
        Some(self.resident_anonymous? + self.shared_memory + self.huge_pages + self.swap)
    }
}

#[derive(Clone, Copy, Default)]
pub struct MemoryCounters {
    pub sizes: ResidentSizes,
    /// The number of page faults so far, times the size of a page.
    pub faulted_bytes: u64,
}

impl MemoryCounters {
    /// The footprint now, given that it was `read` when the counters were `then`. Returns `None` if it
    /// has to be read again.
    pub fn estimate_footprint(&self, then: &Self, read: Footprint) -> Option<Footprint> {
        let faulted = self.faulted_bytes.saturating_sub(then.faulted_bytes);
        let (now, then) = (&self.sizes, &then.sizes);
        let growth = now.resident_anonymous? as i64 - then.resident_anonymous? as i64;
        // A fault that added no page may have copied one that was shared with a parent. A page that
        // was released may have been shared too.
        let unknown_private = (faulted as i64).abs_diff(growth)
            + now.shared_memory.abs_diff(then.shared_memory)
            + now.swap.abs_diff(then.swap)
            + now.huge_pages.abs_diff(then.huge_pages);
        let unknown_total = unknown_private + now.files.abs_diff(then.files);
        let is_small = |unknown: u64, size: u64| unknown as f64 <= MAX_ERROR * size as f64;
        if !is_small(unknown_private, read.private?) || !is_small(unknown_total, read.total?) {
            return None;
        }
        let grown = |size: Option<u64>| Some(size?.saturating_add_signed(growth));
        Some(Footprint {
            total: grown(read.total),
            private: grown(read.private),
            isolated: grown(read.isolated),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn huge_pages_are_part_of_the_rss_and_of_its_peak() {
        let status =
            b"Name:\tpostgres\nVmHWM:\t 300 kB\nVmRSS:\t 200 kB\nHugetlbPages:\t 4096 kB\n";
        let sizes = ResidentSizes::parse(status).unwrap();
        assert_eq!([sizes.rss, sizes.peak_rss], [4296 * 1024, 4396 * 1024]);
    }

    /// The private memory in KiB of a process that had 10,000, after `key` has changed from 20,000.
    fn private_after(key: &str, new_kib: u64, faulted_kib: u64) -> Option<u64> {
        let status = "VmRSS: 1 kB\nRssAnon: 20000 kB\nRssFile: 20000 kB\nRssShmem: 20000 kB\n\
                      VmSwap: 20000 kB\nHugetlbPages: 20000 kB\n";
        let counters = |status: &str, faulted_kib| MemoryCounters {
            sizes: ResidentSizes::parse(status.as_bytes()).unwrap(),
            faulted_bytes: faulted_kib * BYTES_PER_KIB,
        };
        let changed = status.replace(&format!("{key}: 20000"), &format!("{key}: {new_kib}"));
        let read = Footprint::all_private(Some(10_000 * BYTES_PER_KIB));
        let now = counters(&changed, faulted_kib);
        let estimate = now.estimate_footprint(&counters(status, 0), read)?;
        Some(estimate.private? / BYTES_PER_KIB)
    }

    #[test]
    fn new_anonymous_pages_are_added_to_the_footprint() {
        assert_eq!(private_after("RssAnon", 25_000, 5_000), Some(15_000));
        assert_eq!(private_after("RssAnon", 20_040, 100), Some(10_040));
    }

    #[test]
    fn any_other_change_of_more_than_one_percent_needs_a_new_reading() {
        let copied_on_write = private_after("RssAnon", 20_000, 104);
        assert_eq!(copied_on_write, None);
        let released = private_after("RssAnon", 19_896, 0);
        assert_eq!(released, None);
        for key in ["RssFile", "RssShmem", "VmSwap", "HugetlbPages"] {
            assert_eq!(private_after(key, 20_104, 0), None, "{key}");
        }
    }
}
