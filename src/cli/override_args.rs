//! The options that change a scenario, which `apply` and `plan` share.

use std::path::PathBuf;

use super::key_value::parse_key_value;
use crate::workflow::ScenarioSelection;

#[derive(clap::Args)]
pub struct OverrideArgs {
    /// Lay this profile of the scenario over it
    #[arg(long)]
    profile: Option<String>,
    /// Change one value, as in protocol.steady=10s. Can be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_key_value)]
    sets: Vec<(String, String)>,
    /// Give an arm another file, folder or program; in a suite, NAME can be SCENARIO.ARM. Can be repeated
    #[arg(long = "artifact", value_name = "NAME=PATH", value_parser = parse_key_value)]
    artifacts: Vec<(String, String)>,
    /// Judge against these stored results, or this history, and do not run the baseline arm
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
}

impl OverrideArgs {
    /// Selects the manifest at `path` with these overrides.
    pub fn into_selection(self, path: PathBuf) -> ScenarioSelection {
        ScenarioSelection {
            path,
            profile: self.profile,
            values: self.sets,
            artifacts: self.artifacts,
            stored_baseline: self.baseline,
        }
    }
}
