//! Parses `/proc/PID/smaps_rollup`, which sums the memory of all the mappings of a process.

use super::procfs::{self, BYTES_PER_KIB};

/// All sizes are in bytes. Only the last two include hugetlb pages.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SmapsRollup {
    pub rss: u64,
    pub pss: u64,
    /// `None` before Linux 5.3.
    pub anonymous_pss: Option<u64>,
    pub shared_memory_pss: u64,
    pub swap_pss: u64,
    /// The RSS of files and of shared memory.
    pub file_backed_rss: u64,
    pub private_huge: u64,
    /// Unlike a PSS, this is not divided among the processes that share the pages.
    pub shared_huge: u64,
}

impl SmapsRollup {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let bytes = |key| procfs::number_after_key(text, key).map(|kib| kib * BYTES_PER_KIB);
        Some(Self {
            rss: bytes("Rss:")?,
            pss: bytes("Pss:")?,
            anonymous_pss: bytes("Pss_Anon:"),
            shared_memory_pss: bytes("Pss_Shmem:").unwrap_or(0),
            swap_pss: bytes("SwapPss:")?,
            file_backed_rss: bytes("Rss:")?.saturating_sub(bytes("Anonymous:")?),
            private_huge: bytes("Private_Hugetlb:").unwrap_or(0),
            shared_huge: bytes("Shared_Hugetlb:").unwrap_or(0),
        })
    }

    /// The resident memory of the process that counts for other processes, because they share it.
    pub fn shared_away(&self) -> u64 {
        self.rss.saturating_sub(self.pss)
    }

    pub fn has_huge_pages(&self) -> bool {
        self.private_huge + self.shared_huge > 0
    }
}
