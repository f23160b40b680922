//! Checks the requirements that a manifest declares in `requires`.

use std::path::PathBuf;

use super::program_lookup::{ProgramNotRunnable, check_runnable};
use crate::manifest::{Manifest, Problem, Requirement, key_path};
use crate::template::budget::{self, Resource};
use crate::template::{Condition, Scope, TemplateError};

/// What it costs the budget of `plan` to look for a file, and for a program in each folder of PATH.
const STEPS_PER_FILE: usize = 20;
const STEPS_PER_PROGRAM: usize = 200;
/// A message is kept as a reason and as a problem, and then printed.
const COPIES_OF_MESSAGE: usize = 4;

/// Why one entry of `requires` is not met.
#[derive(Debug, thiserror::Error)]
pub enum UnmetRequirement {
    #[error("{}", describe_missing(.missing, .hint.as_deref()))]
    Missing {
        missing: Vec<MissingPrerequisite>,
        /// The manifest's advice on how to get what is missing.
        hint: Option<String>,
    },
    #[error(transparent)]
    Template(#[from] TemplateError),
}

/// One thing that a requirement asks for and this host does not have.
#[derive(Debug, thiserror::Error)]
pub enum MissingPrerequisite {
    #[error("the scenario does not support {}", std::env::consts::OS)]
    Platform,
    #[error(transparent)]
    Program(ProgramNotRunnable),
    #[error("{} does not exist", .0.display())]
    File(PathBuf),
}

fn describe_missing(missing: &[MissingPrerequisite], hint: Option<&str>) -> String {
    let descriptions: Vec<String> = missing.iter().map(ToString::to_string).collect();
    let list = descriptions.join(", ");
    match hint {
        Some(hint) => format!("{list} ({hint})"),
        None => list,
    }
}

/// The outcome of checking `requires` for every arm-case.
pub struct RequirementsCheck {
    /// For each of the manifest's arm-cases, its first unmet requirement.
    pub unmet: Vec<Option<UnmetRequirement>>,
    /// The problems that keep `apply` from starting.
    pub problems: Vec<Problem>,
}

impl RequirementsCheck {
    /// An unmet requirement without `when` is a problem. One with `when` only has its arm-case
    /// skipped, unless that leaves nothing to run.
    pub fn of(manifest: &Manifest) -> Self {
        let mut unmet = Vec::new();
        let mut problems = Vec::new();
        let mut conditional_problems = Vec::new();
        for arm_case in &manifest.arm_cases {
            let mut first_unmet = None;
            for (index, requirement) in manifest.scenario.requires.iter().enumerate() {
                if budget::is_exceeded() {
                    break;
                }
                let Err(reason) = check_requirement(requirement, &arm_case.scope) else {
                    continue;
                };
                let message = reason.to_string();
                budget::record(Resource::ExpandedData, message.len() * COPIES_OF_MESSAGE);
                let problem = Problem::in_key(key_path!["requires", index], message);
                if requirement.when.is_some() {
                    conditional_problems.push(problem);
                } else {
                    problems.push(problem);
                }
                first_unmet.get_or_insert(reason);
            }
            unmet.push(first_unmet);
        }
        if unmet.iter().all(Option::is_some) {
            problems.append(&mut conditional_problems);
        }
        Self { unmet, problems }
    }
}

fn check_requirement(requirement: &Requirement, scope: &Scope) -> Result<(), UnmetRequirement> {
    if !Condition::applies(&requirement.when, scope)? {
        return Ok(());
    }
    let mut missing = Vec::new();
    let os = std::env::consts::OS;
    if let Some(platforms) = &requirement.platforms
        && platforms.iter().all(|platform| platform.name() != os)
    {
        missing.push(MissingPrerequisite::Platform);
    }
    for program in &requirement.programs {
        budget::record(Resource::Steps, STEPS_PER_PROGRAM);
        let program = program.render(scope)?;
        if let Err(error) = check_runnable(&program, std::env::var_os("PATH"), scope.dir()) {
            missing.push(MissingPrerequisite::Program(error));
        }
    }
    for file in &requirement.files {
        budget::record(Resource::Steps, STEPS_PER_FILE);
        let path = file.render(scope)?;
        if !path.exists() {
            missing.push(MissingPrerequisite::File(path));
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    Err(UnmetRequirement::Missing {
        missing,
        hint: requirement.hint.clone(),
    })
}
