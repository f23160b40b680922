//! The `suite` section: several scenarios that are run together and share one report.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::template::PathTemplate;
use crate::units::Span;

/// Several scenarios that are run together and share one report.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Suite {
    /// The scenarios, in the order in which they are run. The results of each are stored in a
    /// folder that is named after its key.
    #[schemars(extend("minProperties" = 1))]
    pub scenarios: IndexMap<String, Member>,
    /// The profile to apply to every scenario that does not set its own `profile`.
    pub profile: Option<String>,
    /// The minimum evidence that every scenario must have for the report to say that its figures
    /// may be published.
    #[serde(default)]
    pub minimums: Minimums,
}

/// One scenario of a suite.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Member {
    /// The scenario's manifest file.
    pub path: PathTemplate,
    /// The profile to apply to this scenario, instead of the suite's `profile`.
    pub profile: Option<String>,
    /// Values that override those in the scenario's manifest. They are applied after the profile.
    #[serde(default)]
    pub set: serde_json::Map<String, serde_json::Value>,
}

/// The minimum evidence that each scenario of a suite needs before its results may be published.
/// The minimums do not affect the exit code.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Minimums {
    /// The minimum number of usable runs of each arm in each case.
    pub runs: u32,
    /// The minimum length of each measured window.
    #[schemars(extend("default" = "120s"))]
    pub steady: Span,
    /// Require at least two arms that took turns in the same `apply`. A stored baseline does not
    /// meet this.
    pub interleaved: bool,
    /// Require a recorded hash of each arm's artifact.
    pub hashes: bool,
    /// Require a check that applies to every run, and that no run failed.
    pub checks: bool,
}

impl Default for Minimums {
    fn default() -> Self {
        Self {
            runs: 5,
            steady: Span::seconds(120),
            interleaved: true,
            hashes: true,
            checks: true,
        }
    }
}

impl fmt::Display for Minimums {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} usable runs per arm, windows of {}",
            self.runs, self.steady
        )?;
        if self.interleaved {
            f.write_str(", interleaved arms")?;
        }
        if self.hashes {
            f.write_str(", recorded hashes")?;
        }
        if self.checks {
            f.write_str(", passed checks")?;
        }
        Ok(())
    }
}
