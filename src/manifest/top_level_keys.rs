//! The top-level keys of a manifest, and how each one is treated outside of a run.
//!
//! A unit test fails when the schema has a key that [`Section`] lacks. Once the variant is added,
//! the compiler asks for a decision in every `match` below, and in the one in
//! `diff/warning_rules.rs` that picks a section's warnings. Do not give any of these a wildcard
//! arm.

use super::key_path::KeyPath;

/// Defines an enum with a variant for each key of a table, so that the variants, the list of all
/// of them and their spellings cannot disagree.
macro_rules! key_enum {
    ($(#[$attribute:meta])* pub enum $name:ident { $($variant:ident = $key:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The key as a manifest spells it.
            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$variant => $key,)*
                }
            }

            /// `None` for an unknown key, which a manifest that was not validated may have.
            pub fn from_key(key: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.key() == key)
            }
        }
    };
}

key_enum! {
    /// A top-level key of a manifest. Messages that list several sections follow this order.
    pub enum Section {
        Format = "format",
        Extends = "extends",
        Profiles = "profiles",
        Name = "name",
        Description = "description",
        Notes = "notes",
        NotCovered = "not_covered",
        Disruptive = "disruptive",
        Requires = "requires",
        Launch = "launch",
        Attach = "attach",
        Files = "files",
        Services = "services",
        Prepare = "prepare",
        Vars = "vars",
        Secrets = "secrets",
        Matrix = "matrix",
        Inputs = "inputs",
        Artifacts = "artifacts",
        Build = "build",
        Baseline = "baseline",
        History = "history",
        Setup = "setup",
        Phases = "phases",
        Teardown = "teardown",
        Protocol = "protocol",
        Placement = "placement",
        Preflight = "preflight",
        Collectors = "collectors",
        Derived = "derived",
        Headline = "headline",
        Guards = "guards",
        Checks = "checks",
        Gates = "gates",
        Profiler = "profiler",
        Suite = "suite",
    }
}

key_enum! {
    /// A key of the `protocol` section.
    pub enum ProtocolKey {
        Warmup = "warmup",
        Steady = "steady",
        Interval = "interval",
        WarmupRuns = "warmup_runs",
        Repetitions = "repetitions",
        MaxRepetitions = "max_repetitions",
        Budget = "budget",
        Order = "order",
        Seed = "seed",
        Timeout = "timeout",
        AllowedFailures = "allowed_failures",
        Replacements = "replacements",
        Control = "control",
        Cooldown = "cooldown",
    }
}

/// What a change to a section means for comparing new results with stored ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparability {
    /// The section is part of the measurement method, so any change makes results incomparable.
    Method,
    /// Only the keys for which [`ProtocolKey::is_part_of_method`] holds are part of the method.
    MethodByProtocolKey,
    /// The section defines metrics by name. Redefining a name makes results incomparable, but
    /// adding or removing one does not.
    MetricDefinitions,
    /// The section says which scenario this is, or which data it works on. `diff` reports a change
    /// as incomparable.
    Identity,
    /// The section says how the app is started. Results stay comparable, and the change is noted.
    Launch,
    /// A change does not matter to the comparison.
    Unaffected,
}

/// Which of the relative paths in a section are copied when a scenario runs on another machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathTransfer {
    /// Files, and folders with everything in them.
    FilesAndFolders,
    /// Files only. A folder named here may be one that the app fills, or the whole project.
    FilesOnly,
    /// The paths are only used on the machine that judges the results.
    Nothing,
}

impl Section {
    /// The section in which the value at `path` is.
    pub fn containing(path: &KeyPath) -> Option<Self> {
        Self::from_key(path.0.first()?)
    }

    pub fn comparability(self) -> Comparability {
        match self {
            Self::Setup | Self::Phases | Self::Placement => Comparability::Method,
            Self::Protocol => Comparability::MethodByProtocolKey,
            Self::Collectors | Self::Derived => Comparability::MetricDefinitions,
            Self::Name | Self::Inputs | Self::Suite => Comparability::Identity,
            // A variable that the method uses also counts as part of the method.
            Self::Launch
            | Self::Files
            | Self::Services
            | Self::Prepare
            | Self::Vars
            | Self::Build => Comparability::Launch,
            Self::Format
            | Self::Extends
            | Self::Profiles
            | Self::Description
            | Self::Notes
            | Self::NotCovered
            | Self::Disruptive
            | Self::Requires
            | Self::Attach
            | Self::Secrets
            | Self::Matrix
            | Self::Artifacts
            | Self::Baseline
            | Self::History
            | Self::Teardown
            | Self::Preflight
            | Self::Headline
            | Self::Guards
            | Self::Checks
            | Self::Profiler
            | Self::Gates => Comparability::Unaffected,
        }
    }

    pub fn path_transfer(self) -> PathTransfer {
        match self {
            Self::Artifacts | Self::Inputs | Self::Files | Self::Requires => {
                PathTransfer::FilesAndFolders
            }
            Self::History | Self::Build | Self::Profiler => PathTransfer::Nothing,
            Self::Format
            | Self::Extends
            | Self::Profiles
            | Self::Name
            | Self::Description
            | Self::Notes
            | Self::NotCovered
            | Self::Disruptive
            | Self::Launch
            | Self::Attach
            | Self::Services
            | Self::Prepare
            | Self::Vars
            | Self::Secrets
            | Self::Matrix
            | Self::Baseline
            | Self::Setup
            | Self::Phases
            | Self::Teardown
            | Self::Protocol
            | Self::Placement
            | Self::Preflight
            | Self::Collectors
            | Self::Derived
            | Self::Headline
            | Self::Guards
            | Self::Checks
            | Self::Gates
            | Self::Suite => PathTransfer::FilesOnly,
        }
    }

    /// Where the section's commands and URLs come in the list that `plan` prints, which follows
    /// the course of a run. `None` for a section that cannot have any.
    pub fn command_rank(self) -> Option<u8> {
        match self {
            Self::Build => Some(0),
            Self::Services => Some(1),
            Self::Prepare => Some(2),
            Self::Launch => Some(3),
            Self::Setup => Some(4),
            Self::Phases => Some(5),
            Self::Collectors => Some(6),
            Self::Guards => Some(7),
            Self::Checks => Some(8),
            Self::Teardown => Some(9),
            Self::Profiler => Some(10),
            Self::Format
            | Self::Extends
            | Self::Profiles
            | Self::Name
            | Self::Description
            | Self::Notes
            | Self::NotCovered
            | Self::Disruptive
            | Self::Requires
            | Self::Attach
            | Self::Files
            | Self::Vars
            | Self::Secrets
            | Self::Matrix
            | Self::Inputs
            | Self::Artifacts
            | Self::Baseline
            | Self::History
            | Self::Protocol
            | Self::Placement
            | Self::Preflight
            | Self::Derived
            | Self::Headline
            | Self::Gates
            | Self::Suite => None,
        }
    }

    /// Whether a manifest that has a `suite` may have this section once its layers are merged.
    pub fn is_allowed_in_suite(self) -> bool {
        match self {
            Self::Format
            | Self::Name
            | Self::Description
            | Self::Notes
            | Self::NotCovered
            | Self::Disruptive
            | Self::Suite => true,
            // Loading removes these two from a file. They remain only where they have no effect,
            // such as inside a profile.
            Self::Extends | Self::Profiles => false,
            Self::Requires
            | Self::Launch
            | Self::Attach
            | Self::Files
            | Self::Services
            | Self::Prepare
            | Self::Vars
            | Self::Secrets
            | Self::Matrix
            | Self::Inputs
            | Self::Artifacts
            | Self::Baseline
            | Self::History
            | Self::Setup
            | Self::Phases
            | Self::Teardown
            | Self::Protocol
            | Self::Placement
            | Self::Preflight
            | Self::Collectors
            | Self::Derived
            | Self::Headline
            | Self::Guards
            | Self::Checks
            | Self::Build
            | Self::Profiler
            | Self::Gates => false,
        }
    }
}

impl ProtocolKey {
    /// Whether the key changes what a single run measures, rather than how many runs there are or
    /// how they are scheduled.
    pub fn is_part_of_method(self) -> bool {
        match self {
            Self::Warmup | Self::WarmupRuns | Self::Steady | Self::Interval => true,
            Self::Repetitions
            | Self::MaxRepetitions
            | Self::Budget
            | Self::Order
            | Self::Seed
            | Self::Timeout
            | Self::AllowedFailures
            | Self::Replacements
            | Self::Control
            | Self::Cooldown => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::*;
    use crate::manifest::schema::SCHEMA;

    fn keys_of(table_rule: &Value) -> BTreeSet<&str> {
        let properties = table_rule["properties"].as_object().unwrap();
        properties.keys().map(String::as_str).collect()
    }

    #[test]
    fn the_sections_are_the_top_level_keys_of_the_schema() {
        let variants: BTreeSet<&str> = Section::ALL.iter().map(|section| section.key()).collect();
        assert_eq!(variants, keys_of(&SCHEMA));
    }

    #[test]
    fn the_protocol_keys_are_those_of_the_schema() {
        let variants: BTreeSet<&str> = ProtocolKey::ALL.iter().map(|key| key.key()).collect();
        assert_eq!(variants, keys_of(&SCHEMA["definitions"]["Protocol"]));
    }
}
