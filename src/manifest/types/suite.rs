//! The `suite` section: several scenarios that are run together and share one report.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::template::PathTemplate;
use crate::units::Span;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Suite {
    /// Run in this order. Each one's results are in a folder of its name.
    #[schemars(extend("minProperties" = 1))]
    pub scenarios: IndexMap<String, Member>,
    /// The profile that each scenario is run with, unless it names its own.
    pub profile: Option<String>,
    /// What every scenario must meet before a figure may be published.
    #[serde(default)]
    pub minimums: Minimums,
}

// One scenario of a suite.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Member {
    /// The scenario's file.
    pub path: PathTemplate,
    /// Its profile.
    pub profile: Option<String>,
    /// Laid over the scenario after its profile.
    #[serde(default)]
    pub set: serde_json::Map<String, serde_json::Value>,
}

// The least evidence that each scenario needs before its figures may be published.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Minimums {
    /// Usable runs of each arm in each case.
    pub runs: u32,
    /// The length of each measured window.
    #[schemars(extend("default" = "120s"))]
    pub steady: Span,
    /// The arms were run in turns.
    pub interleaved: bool,
    /// Each arm's artifact has a recorded hash.
    pub hashes: bool,
    /// There is a check that the app works, and no run failed.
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
            "{} usable runs an arm, windows of {}",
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
