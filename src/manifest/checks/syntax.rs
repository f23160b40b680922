//! Checks the keys, the types and the typed strings of a manifest before it is deserialized.

use anyhow::Result;

use crate::manifest::loading::{InvalidManifest, Layers, Node};
use crate::manifest::problem::{MAX_REPORTED_PROBLEMS, Problem};
use crate::manifest::schema::validate_manifest;
use crate::manifest::typed_strings::{
    TypedString, check_typed_strings, find_typed_strings, render_constants,
};

/// One repair can uncover further mistakes: correcting a key exposes those in its value, and
/// correcting a `kind` exposes those in its table. So validation is repeated up to this many times.
const MAX_PASSES: usize = 6;

/// Adds each mistake to `mistakes`, and repairs it in `layers`, so that the later checks can run
/// and the user sees all errors at once. The constant templates in `layers` are rendered too.
///
/// Returns the manifest's typed strings, or `None` if a mistake could not be repaired.
pub fn check_and_repair_syntax(
    layers: &mut Layers,
    mistakes: &mut InvalidManifest,
) -> Result<Option<Vec<TypedString>>> {
    for _ in 0..MAX_PASSES {
        let mut problems = validate_manifest(&layers.root.to_json())?;
        let mut strings = find_typed_strings(&layers.root);
        let vars = layers.vars_scope();
        problems.extend(render_constants(&mut layers.root, &mut strings, &vars));
        problems.extend(check_typed_strings(&strings));
        if problems.is_empty() {
            return Ok(Some(strings));
        }
        mistakes.add(&layers.sources, &layers.root, &problems);
        if problems.len() >= MAX_REPORTED_PROBLEMS || !apply_repairs(&mut layers.root, &problems) {
            break;
        }
    }
    Ok(None)
}

/// Applies the repair of each problem that has one, and returns whether any could be applied.
fn apply_repairs(root: &mut Node, problems: &[Problem]) -> bool {
    let mut repaired_any = false;
    for problem in problems {
        if let Some(repair) = &problem.repair {
            repaired_any |= root.apply_repair(&problem.at, repair);
        }
    }
    repaired_any
}
