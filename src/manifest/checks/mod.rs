//! Validation of a manifest. `syntax` checks the merged tree, and the other files check the
//! deserialized scenario against the rules that a JSON Schema cannot express.

mod app;
mod arms;
mod gates;
mod home_files;
mod metrics;
mod names;
mod steps_and_collectors;
mod suite;
mod syntax;
mod timing;
mod together;

pub use arms::check_run_count;
pub use gates::check_gates;
pub use metrics::{BaselineOrigin, check_metrics};
pub use suite::check_suite;
pub use syntax::check_and_repair_syntax;
pub use together::check_together;

use super::problem::Problem;
use super::types::Scenario;

/// Checks that the sections of a scenario fit together. No template is rendered for this.
pub fn check_structure(scenario: &Scenario) -> Vec<Problem> {
    let mut problems = Vec::new();
    arms::check_arms(scenario, &mut problems);
    arms::check_build(scenario, &mut problems);
    app::check_launch_or_attach(scenario, &mut problems);
    app::check_exit_codes(scenario, &mut problems);
    app::check_images(scenario, &mut problems);
    app::check_placement(scenario, &mut problems);
    timing::check_protocol(scenario, &mut problems);
    timing::check_phase_loops(scenario, &mut problems);
    steps_and_collectors::check_guards_and_checks(scenario, &mut problems);
    steps_and_collectors::check_steps(scenario, &mut problems);
    steps_and_collectors::check_collectors(scenario, &mut problems);
    home_files::check_home_files(scenario, &mut problems);
    problems
}
