//! Arranges the commands of one hyperfine export by case and arm.
//!
//! `hyperfine -L size 1,2 './old {size}' './new {size}'` runs four commands. They make two cases, one
//! for each size, and two arms. The first command of each case is in the first arm, and so on.

use anyhow::{Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use super::distinct_names::DistinctNames;
use crate::results::Case;
use crate::template::scalar_text;

/// The name of an arm is sought in this many of its commands.
const MAX_TEMPLATE_ATTEMPTS: usize = 10;

#[derive(PartialEq, Eq, Hash)]
pub struct Command<'a> {
    pub name: &'a str,
    pub parameters: &'a Case,
}

pub struct CommandGrid {
    pub arms: Vec<String>,
    /// Each case, with the index of its command in each arm.
    pub cases: IndexMap<Case, Vec<usize>>,
}

impl CommandGrid {
    /// The parameters in `case_keys` make a case. They are inferred if there are none.
    pub fn new(commands: &IndexSet<Command>, case_keys: &[String]) -> Result<Self> {
        ensure!(
            commands.len() > 1,
            "it has only one command; name a second file, or give hyperfine several commands"
        );
        for key in case_keys {
            let has_key = |command: &Command| command.parameters.0.contains_key(key);
            ensure!(
                commands.iter().any(has_key),
                "--key: no command has the parameter `{key}`"
            );
        }
        let cases = if case_keys.is_empty() {
            inferred_cases(commands)?
        } else {
            group_by(commands, case_keys)
        };

        let arm_count = cases.values().map(Vec::len).max().unwrap_or(0);
        ensure!(
            arm_count > 1,
            "--key leaves one command in each case, so there is nothing to compare"
        );
        for (case, members) in &cases {
            ensure!(
                members.len() == arm_count,
                "{} has {} of the {arm_count} commands that another case has",
                case.qualify("a case"),
                members.len()
            );
        }
        let mut names = DistinctNames::default();
        let mut arms = Vec::new();
        for position in 0..arm_count {
            let mut members = Vec::new();
            for (case, indices) in &cases {
                members.push((case, commands[indices[position]].name));
            }
            let name = common_template(&members).unwrap_or(format!("command {}", position + 1));
            arms.push(names.next(&name));
        }
        Ok(Self { arms, cases })
    }
}

/// If several commands have the same parameters, each set of parameters is a case. Otherwise the one
/// parameter that varies is what is being compared.
fn inferred_cases(commands: &IndexSet<Command>) -> Result<IndexMap<Case, Vec<usize>>> {
    let keys = varying_parameters(commands);
    let cases = group_by(commands, &keys);
    if cases.len() < commands.len() {
        return Ok(cases);
    }
    if keys.len() > 1 {
        bail!(
            "its commands differ in the parameters {}; `--key` names those that make a case, and the others are compared",
            keys.join(", ")
        );
    }
    Ok(group_by(commands, &[]))
}

/// A command without parameters, such as that of hyperfine's `--reference`, makes none of them vary.
fn varying_parameters(commands: &IndexSet<Command>) -> Vec<String> {
    let mut first_values = IndexMap::new();
    let mut varying = IndexSet::new();
    for (name, value) in commands.iter().flat_map(|command| &command.parameters.0) {
        if *first_values.entry(name).or_insert(value) != value {
            varying.insert(name);
        }
    }
    varying.into_iter().cloned().collect()
}

fn group_by(commands: &IndexSet<Command>, keys: &[String]) -> IndexMap<Case, Vec<usize>> {
    let mut cases: IndexMap<Case, Vec<usize>> = IndexMap::new();
    for (index, command) in commands.iter().enumerate() {
        let mut case = command.parameters.clone();
        case.0.retain(|name, _| keys.contains(name));
        cases.entry(case).or_default().push(index);
    }
    cases
}

/// A text such as `./old {size}` that gives the name of each member in its case. hyperfine does not
/// export it.
fn common_template(members: &[(&Case, &str)]) -> Option<String> {
    for (case, name) in members.iter().take(MAX_TEMPLATE_ATTEMPTS) {
        let mut template = name.to_string();
        for (parameter, value) in &case.0 {
            template = replace(&template, &scalar_text(value), &format!("{{{parameter}}}"))?;
        }
        let gives_name =
            |(case, name): &(&Case, &str)| fill(&template, case).as_deref() == Some(name);
        if members.iter().all(gives_name) {
            return Some(template);
        }
    }
    None
}

fn fill(template: &str, case: &Case) -> Option<String> {
    let mut name = template.to_owned();
    for (parameter, value) in &case.0 {
        name = replace(&name, &format!("{{{parameter}}}"), &scalar_text(value))?;
    }
    Some(name)
}

/// `None` if the result could be too long to serve as a name. An empty `old` is not replaced.
fn replace(text: &str, old: &str, new: &str) -> Option<String> {
    const MAX_NAME_BYTES: usize = 4096;
    if old.is_empty() {
        return Some(text.into());
    }
    let growth = text.matches(old).count().saturating_mul(new.len());
    (text.len().saturating_add(growth) <= MAX_NAME_BYTES).then(|| text.replace(old, new))
}
