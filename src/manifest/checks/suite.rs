//! Checks a manifest that has a `suite`. Its scenarios are checked when they are loaded.

use crate::manifest::key_path::key_path;
use crate::manifest::loading::Node;
use crate::manifest::problem::Problem;
use crate::manifest::top_level_keys::Section;
use crate::manifest::types::Suite;
use crate::results::Metric;

/// Checks that the manifest `root` has no section of a scenario, and that the names of the suite's
/// scenarios can be used as folder names.
pub fn check_suite(suite: &Suite, root: &Node) -> Vec<Problem> {
    let mut problems = Vec::new();
    for key in root.keys() {
        if !Section::from_key(&key).is_some_and(Section::is_allowed_in_suite) {
            problems.push(Problem::in_key(
                key_path![key],
                "a suite cannot have this key; move it to `suite.scenarios.NAME.set`",
            ));
        }
    }
    for name in suite.scenarios.keys() {
        if !Metric::is_name_part(name) {
            problems.push(Problem::in_key(
                key_path!["suite", "scenarios", name],
                "this name is used for a folder, so it must start with a letter and contain only \
                    letters, digits, `_` and `-`",
            ));
        }
    }
    problems
}
