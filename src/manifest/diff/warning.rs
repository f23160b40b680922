//! The kinds of change that `diff` warns about, and their headings.

use std::fmt;

/// A way in which a change makes a scenario prove less, or run something else.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DiffWarning {
    GateRemoved,
    GateLoosened,
    GateRetargeted,
    GuardDropped,
    GuardChanged,
    CheckDropped,
    CheckLoosened,
    CheckChanged,
    GuardOrCheckChanged,
    FewerRuns,
    MoreFailuresAllowed,
    MoreReplacements,
    LimitationHidden,
    LoadLimitLoosened,
    ControlDropped,
    ShorterWindow,
    ShorterWarmup,
    PhaseDropped,
    CaseDropped,
    ArmRemoved,
    BaselineChanged,
    HashChanged,
    PathChanged,
    MetricRedefined,
    SecretExposed,
    DisruptiveRemoved,
    SuiteChanged,
    MinimumLowered,
    CommandChanged,
    /// A new final check or teardown step runs a command.
    CommandAdded,
    StepsChanged,
    TeardownChanged,
    SetupChanged,
    HostConditionsChanged,
}

impl DiffWarning {
    /// Whether a pass may mean less after the change. What a changed command does cannot be known
    /// without running it, so that counts. The other warnings are about safety.
    pub fn may_prove_less(self) -> bool {
        !matches!(
            self,
            Self::CommandAdded
                | Self::SecretExposed
                | Self::DisruptiveRemoved
                | Self::TeardownChanged
        )
    }
}

impl fmt::Display for DiffWarning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::GateRemoved => "Gate removed",
            Self::GateLoosened => "Gate loosened",
            Self::GateRetargeted => "Gate's metric or case changed",
            Self::GuardDropped => "Guard removed",
            Self::GuardChanged => "Guard changed",
            Self::CheckDropped => "Check removed",
            Self::CheckLoosened => "Check loosened",
            Self::CheckChanged => "Check changed",
            Self::GuardOrCheckChanged => "Guard or check changed",
            Self::FewerRuns => "Fewer runs",
            Self::MoreFailuresAllowed => "More failures allowed",
            Self::MoreReplacements => "More excluded runs replaced",
            Self::LimitationHidden => "Limitation no longer reported",
            Self::LoadLimitLoosened => "Objective or error limit loosened",
            Self::ControlDropped => "Control arm removed",
            Self::ShorterWindow => "Shorter window",
            Self::ShorterWarmup => "Shorter warm-up",
            Self::PhaseDropped => "Phase removed",
            Self::CaseDropped => "Case removed",
            Self::ArmRemoved => "Arm removed",
            Self::BaselineChanged => "Baseline changed",
            Self::HashChanged => "Expected hash changed",
            Self::PathChanged => "Path changed",
            Self::MetricRedefined => "Metric definition changed",
            Self::SecretExposed => "Secret no longer redacted",
            Self::DisruptiveRemoved => "No longer requires --allow-disruptive",
            Self::SuiteChanged => "Suite changed",
            Self::MinimumLowered => "Publication minimum lowered",
            Self::CommandChanged | Self::CommandAdded => "Command changed",
            Self::StepsChanged => "Steps changed",
            Self::TeardownChanged => "Teardown changed",
            Self::SetupChanged => "Setup changed",
            Self::HostConditionsChanged => "Preflight or placement changed",
        })
    }
}
