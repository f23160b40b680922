//! Sets of CPU or NUMA node numbers, in the kernel's list format: `0,2-5`.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// How many CPUs or nodes fit in the bit masks that the system calls take.
pub(super) const MAX_CPUS: usize = 1024;

/// A set of CPU numbers, or of NUMA node numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CpuList(pub BTreeSet<usize>);

/// Text that is not in the list format, or has a number that is too high.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a list of CPUs below {max}, such as \"0,2-5\"", max = MAX_CPUS)]
pub struct InvalidCpuList(String);

/// Parses `2-5`, or a single number.
fn parse_range(text: &str) -> Option<RangeInclusive<usize>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first: usize = first.trim().parse().ok()?;
    let last: usize = last.trim().parse().ok()?;
    (first <= last && last < MAX_CPUS).then_some(first..=last)
}

impl FromIterator<usize> for CpuList {
    fn from_iter<I: IntoIterator<Item = usize>>(numbers: I) -> Self {
        Self(numbers.into_iter().collect())
    }
}

impl FromStr for CpuList {
    type Err = InvalidCpuList;

    fn from_str(text: &str) -> Result<Self, InvalidCpuList> {
        let mut numbers = BTreeSet::new();
        for part in text.split(',') {
            let range = parse_range(part).ok_or_else(|| InvalidCpuList(text.to_owned()))?;
            numbers.extend(range);
        }
        Ok(Self(numbers))
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let numbers: Vec<usize> = self.0.iter().copied().collect();
        let mut parts = Vec::new();
        for consecutive in numbers.chunk_by(|number, next| number + 1 == *next) {
            match consecutive {
                [first, .., last] => parts.push(format!("{first}-{last}")),
                [single] => parts.push(single.to_string()),
                [] => {}
            }
        }
        f.write_str(&parts.join(","))
    }
}
