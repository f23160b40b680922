//! Turns the commands of one hyperfine export into the arms of a comparison.

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use super::command_grid::{Command, CommandGrid};
use super::limited_rows::LimitedRows;
use super::row::{CASE_LABEL, Import};
use super::runs::ImportedRuns;
use super::tool::BenchmarkTool;
use crate::results::Case;
use crate::template::scalar_text;

/// An arm in a case is summarised and compared in each metric.
const MAX_COMPARISONS: usize = 5_000;

/// The runs of one export, each in the arm of its command.
pub struct ImportedCommands {
    /// The arm that the others are compared with.
    pub reference: String,
    pub others: Vec<String>,
    pub cases: Vec<Case>,
    pub runs: ImportedRuns,
}

/// The first command is the reference unless `reference` names another. The parameters in `case_keys`
/// make a case, and are inferred if there are none.
pub fn split_commands(
    import: Import,
    reference: Option<&str>,
    case_keys: &[String],
) -> Result<ImportedCommands> {
    ensure!(
        import.tool == BenchmarkTool::Hyperfine,
        "it is from {}, and only a hyperfine export can be compared within itself; name the new results too",
        import.tool
    );
    let no_parameters = Case::default();
    let mut commands = IndexSet::new();
    let mut command_of_each_row = Vec::new();
    for row in &import.rows {
        let (index, _) = commands.insert_full(Command {
            name: row.labels.get(CASE_LABEL).map_or("", String::as_str),
            parameters: row.parameters.as_deref().unwrap_or(&no_parameters),
        });
        command_of_each_row.push(index);
    }
    let command_count = commands.len();
    let grid = CommandGrid::new(&commands, case_keys)?;
    let runs = runs_in_arms(import, &command_of_each_row, &grid)?;
    ensure!(
        command_count * runs.metrics.len() <= MAX_COMPARISONS,
        "its number of commands times its number of metrics exceeds 5,000"
    );

    let mut others = grid.arms;
    let position = match reference {
        Some(name) => position_of(name, &others)?,
        None => 0,
    };
    Ok(ImportedCommands {
        reference: others.remove(position),
        others,
        cases: grid.cases.into_keys().collect(),
        runs,
    })
}

fn position_of(name: &str, arms: &[String]) -> Result<usize> {
    let position = arms.iter().position(|arm| arm == name);
    position.with_context(|| {
        let names = arms.join("`, `");
        format!("--reference: there is no command `{name}`, only `{names}`")
    })
}

fn runs_in_arms(
    mut import: Import,
    command_of_each_row: &[usize],
    grid: &CommandGrid,
) -> Result<ImportedRuns> {
    let mut places = Vec::new();
    for (case, commands) in &grid.cases {
        for (&command, arm) in commands.iter().zip(&grid.arms) {
            places.push((command, case, arm));
        }
    }
    places.sort_by_key(|&(command, ..)| command);

    // Each run gets a copy of its case, so the parameters count towards the limits as labels do.
    let mut rows = LimitedRows::default();
    for (mut row, &command) in import.rows.drain(..).zip(command_of_each_row) {
        let (_, case, _) = places[command];
        for (name, value) in &case.0 {
            row.labels
                .insert(format!("parameter {name}"), scalar_text(value));
        }
        rows.add(row)?;
    }
    rows.add_all(import)?;

    let mut imported = ImportedRuns::new(rows.into_import(BenchmarkTool::Hyperfine), &[]);
    let mut rounds = vec![0; places.len()];
    for (run, &command) in imported.runs.iter_mut().zip(command_of_each_row) {
        let (_, case, arm) = places[command];
        rounds[command] += 1;
        run.repetition = rounds[command];
        run.case = case.clone();
        run.arm = arm.clone();
        run.id = format!("{}-{arm}", run.id);
    }
    Ok(imported)
}
