//! The input of analysis: a design, the runs that were made, and where the baseline comes from.

use super::design::{ComparisonSide, Design};
use super::reasons::{Mismatch, UnjudgedResults, Warning};
use super::scenario_info::ScenarioInfo;
use super::summary::{Basis, BasisKind, Gap};
use crate::results::{Case, Provenance, RunRecord};

/// Everything that is needed to reach a verdict. The `adapters` module builds it.
pub struct Experiment {
    pub info: ScenarioInfo,
    pub design: Design,
    pub baseline: Baseline,
    /// Where and when the candidates were measured. Its `metrics` are the metrics to judge.
    pub provenance: Provenance,
    /// The runs of every arm, the baseline included, whatever their status.
    pub runs: Vec<RunRecord>,
}

/// Where the runs of the baseline arm come from.
pub enum Baseline {
    /// They were made in turns with the other arms, so runs of the same round are close in time.
    Interleaved,
    /// They were made at another time.
    Stored(StoredOrigin, Pairing),
    /// Each of them stands for one whole entry of a history, and has that entry's medians.
    Historical(Pairing),
}

/// What measured a stored baseline.
#[derive(Clone, Copy)]
pub enum StoredOrigin {
    Runner,
    OtherTool,
}

/// What was learnt from pairing a candidate with a baseline that was measured separately.
pub struct Pairing {
    /// The path at which the baseline was found.
    pub source: String,
    /// What differs besides the build. With any mismatch, no regression gate is decided.
    pub mismatches: Vec<Mismatch>,
    pub warnings: Vec<Warning>,
    /// The cases and arms that only one side has.
    pub one_sided: Vec<Gap>,
    /// The cases of the baseline that the candidate should have had too, but does not.
    pub missing_cases: Vec<Case>,
    /// The cases of the candidate that are not compared, because the baseline lacks them. Their
    /// failed runs count, and `min` and `max` gates apply to them.
    pub new_cases: Vec<Case>,
    pub unjudged: Vec<UnjudgedResults>,
    /// Whether the candidate's `apply` stopped before it had made its planned runs. The paired runs
    /// cannot show this, because an arm or a case that was never reached has left no run.
    pub candidate_is_unfinished: bool,
}

impl Baseline {
    pub fn is_interleaved(&self) -> bool {
        matches!(self, Self::Interleaved)
    }

    pub fn is_historical(&self) -> bool {
        matches!(self, Self::Historical(_))
    }

    pub fn is_imported(&self) -> bool {
        matches!(self, Self::Stored(StoredOrigin::OtherTool, _))
    }

    /// `None` if the baseline was interleaved.
    pub fn pairing(&self) -> Option<&Pairing> {
        match self {
            Self::Interleaved => None,
            Self::Stored(_, pairing) | Self::Historical(pairing) => Some(pairing),
        }
    }

    /// What differs between the baseline and the candidate besides the build.
    pub fn mismatches(&self) -> &[Mismatch] {
        self.pairing().map_or(&[], |pairing| &pairing.mismatches)
    }

    /// The side of the comparison that this baseline is.
    pub fn side(&self) -> ComparisonSide {
        match self {
            Self::Interleaved | Self::Stored(..) => ComparisonSide::Baseline,
            Self::Historical(_) => ComparisonSide::History,
        }
    }

    /// How a summary describes this baseline. `None` if it was interleaved.
    pub fn basis(&self) -> Option<Basis> {
        let (kind, pairing) = match self {
            Self::Interleaved => return None,
            Self::Stored(StoredOrigin::Runner, pairing) => (BasisKind::Results, pairing),
            Self::Stored(StoredOrigin::OtherTool, pairing) => (BasisKind::Imported, pairing),
            Self::Historical(pairing) => (BasisKind::History, pairing),
        };
        Some(Basis {
            kind,
            source: pairing.source.clone(),
            mismatches: pairing.mismatches.clone(),
        })
    }
}
