//! Labels: processes with the same name and the same place among the groups are counted together.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::platform::ProcessIdentity;
use crate::template::Pattern;

/// A set of groups is one word, a bit for each.
pub const MAX_GROUPS: usize = u64::BITS as usize;

/// Picks out processes. Every pattern that is given must match.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ProcessMatcher {
    /// Matched against the process's name, as `ps` shows it.
    pub name: Option<Pattern>,
    /// Matched against the whole command line, with spaces between the arguments.
    pub cmdline: Option<Pattern>,
}

impl ProcessMatcher {
    pub fn is_empty(&self) -> bool {
        self.name.is_none() && self.cmdline.is_none()
    }

    /// `None` when it depends on a command line that we never saw.
    pub fn matches(&self, identity: &ProcessIdentity) -> Option<bool> {
        // `ps` shows the first 15 bytes of a name, and people copy that.
        let short = identity.name.get(..15).unwrap_or(&identity.name);
        if self
            .name
            .as_ref()
            .is_some_and(|name| !name.is_match(&identity.name) && !name.is_match(short))
        {
            return Some(false);
        }
        self.cmdline.as_ref().map_or(Some(true), |pattern| {
            Some(pattern.is_match(identity.cmdline.as_ref()?))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub name: String,
    /// The groups that it belongs to.
    pub member: u64,
    /// The groups that it may belong to.
    pub undecided: u64,
    /// The groups that an ancestor belongs to.
    pub under: u64,
}

impl Label {
    /// The groups that its children are under.
    pub fn above_children(&self) -> u64 {
        self.member | self.under
    }
}

/// An index into [`Labels`], and into each list that is kept by label.
pub type LabelId = usize;

pub struct Labels {
    groups: Vec<ProcessMatcher>,
    pub all: IndexSet<Label>,
}

impl Labels {
    pub fn new(groups: Vec<ProcessMatcher>) -> Self {
        Self {
            groups,
            all: IndexSet::new(),
        }
    }

    /// Each group's bit, in order.
    pub fn group_bits(&self) -> impl Iterator<Item = u64> + use<> {
        (0..self.groups.len().min(MAX_GROUPS)).map(|group| 1 << group)
    }

    pub fn of(&mut self, identity: &ProcessIdentity, under: u64) -> LabelId {
        let mut label = Label {
            name: identity.name.clone(),
            member: 0,
            undecided: 0,
            under,
        };
        for (bit, group) in self.group_bits().zip(&self.groups) {
            match group.matches(identity) {
                Some(true) => label.member |= bit,
                Some(false) => {}
                None => label.undecided |= bit,
            }
        }
        self.all.insert_full(label).0
    }
}

/// The entry for `label` in a list that is kept by label.
pub fn slot<T: Default>(list: &mut Vec<T>, label: LabelId) -> &mut T {
    if list.len() <= label {
        list.resize_with(label + 1, T::default);
    }
    &mut list[label]
}
