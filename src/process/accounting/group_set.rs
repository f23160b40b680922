//! A set of the process groups that a manifest defines. These are not Unix process groups.

/// A collector can have as many groups as a [`GroupSet`] has bits.
pub const MAX_GROUPS: usize = u64::BITS as usize;

/// A group's position in the collector's list of groups. It is less than [`MAX_GROUPS`].
pub type GroupIndex = usize;

/// A bit set of groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GroupSet(u64);

impl GroupSet {
    pub fn insert(&mut self, group: GroupIndex) {
        self.0 |= 1 << group;
    }

    pub fn contains(self, group: GroupIndex) -> bool {
        self.0 & (1 << group) != 0
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The groups in ascending order.
    pub fn iter(self) -> impl Iterator<Item = GroupIndex> {
        (0..MAX_GROUPS).filter(move |group| self.contains(*group))
    }
}
