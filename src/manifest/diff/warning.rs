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
    ControlDropped,
    ShorterWindow,
    ShorterWarmup,
    PhaseDropped,
    CaseDropped,
    ArmRemoved,
    BaselineChanged,
    HashChanged,
    PathChanged,
    ProcessCollectorNotImplied,
    MetricRedefined,
    SecretExposed,
    DisruptiveRemoved,
    SuiteChanged,
    MinimumLowered,
    CommandChanged,
    StepsChanged,
    TeardownChanged,
    SetupChanged,
    HostConditionsChanged,
}

impl fmt::Display for DiffWarning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::GateRemoved => "Gate removed",
            Self::GateLoosened => "Gate loosened",
            Self::GateRetargeted => "Gate judges something else",
            Self::GuardDropped => "Guard dropped",
            Self::GuardChanged => "Guard changed",
            Self::CheckDropped => "Check dropped",
            Self::CheckLoosened => "Check loosened",
            Self::CheckChanged => "Check changed",
            Self::GuardOrCheckChanged => "Guard or check changed",
            Self::FewerRuns => "Fewer runs",
            Self::MoreFailuresAllowed => "More failures allowed",
            Self::ControlDropped => "Control dropped",
            Self::ShorterWindow => "Shorter window",
            Self::ShorterWarmup => "Shorter warm-up",
            Self::PhaseDropped => "Phase dropped",
            Self::CaseDropped => "Case dropped",
            Self::ArmRemoved => "Arm removed",
            Self::BaselineChanged => "Another baseline",
            Self::HashChanged => "Pin changed",
            Self::PathChanged => "Another file",
            Self::ProcessCollectorNotImplied => "The process collector is no longer implied",
            Self::MetricRedefined => "A metric means something else",
            Self::SecretExposed => "Secret no longer hidden",
            Self::DisruptiveRemoved => "No longer asks before it disturbs",
            Self::SuiteChanged => "Suite changed",
            Self::MinimumLowered => "Minimum lowered",
            Self::CommandChanged => "Command changed",
            Self::StepsChanged => "Steps changed",
            Self::TeardownChanged => "Teardown changed",
            Self::SetupChanged => "Set-up changed",
            Self::HostConditionsChanged => "Conditions on the host changed",
        })
    }
}
