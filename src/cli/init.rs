//! `runner init`: starts a scenario from a shipped one, or around the user's own command.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::console::{print_diagnostic, print_output};
use super::exit_status::ExitStatus;
use super::interrupts::catch_interrupts;
use crate::results::safe_file_name;
use crate::workflow::init::{
    CommandLifetime, StarterFile, UserCommand, display_part_file, files_for_shipped_scenario,
    schema_file, shipped_scenario_names,
};

const DEFAULT_SCENARIO: &str = "tray";

#[derive(clap::Args)]
#[command(after_help = "Example: runner init -- ./my-app --flag")]
pub struct InitArgs {
    /// The shipped scenario to start from [default: tray]
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(shipped_scenario_names()), conflicts_with = "command")]
    from: Option<String>,
    /// The file to write [default: NAME.toml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The command exits by itself. Without --exits or --stays, it is run for up to 5 s to find
    /// out, and then again to see whether two copies can run together
    #[arg(long, requires = "command", conflicts_with = "stays")]
    exits: bool,
    /// The command keeps running until it is stopped
    #[arg(long, requires = "command")]
    stays: bool,
    /// Give each run a private X display. This needs Xvfb and openbox
    #[arg(long, requires = "command", conflicts_with = "from")]
    display: bool,
    /// The program to measure and its arguments, after `--`
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: InitArgs) -> Result<ExitStatus> {
    let name = scenario_name(&args);
    let scenario_path = match &args.out {
        Some(path) => path.clone(),
        None => format!("{}.toml", safe_file_name(&name)).into(),
    };
    ensure!(
        !is_taken(&scenario_path),
        "{} already exists; choose another file with --out",
        scenario_path.display()
    );

    let mut files = match args.command.split_first() {
        Some((program, arguments)) => {
            let mut command = UserCommand::locate(program, arguments)?;
            command.has_own_display = args.display;
            let lifetime = determine_lifetime(&command, &args)?;
            let is_tried = !args.stays && !args.exits;
            let runs_together = is_tried && command.suits_running_together(lifetime)?;
            vec![StarterFile {
                path: scenario_path.clone(),
                text: command.scenario_text(&name, &scenario_path, lifetime, runs_together)?,
            }]
        }
        None => files_for_shipped_scenario(&name, &scenario_path),
    };
    if args.display {
        files.push(display_part_file(&scenario_path));
    }
    // Files that exist are kept, because the user may have edited them. The schema is generated, so
    // it is always replaced.
    files.retain(|file| !is_taken(&file.path));
    files.push(schema_file(&scenario_path));
    for file in files {
        file.write()?;
        print_output(&format!("{}\n", file.path.display()))?;
    }

    print_diagnostic(&format!(
        "next: runner apply {}",
        shlex::try_quote(&scenario_path.to_string_lossy())?
    ));
    Ok(ExitStatus::Pass)
}

/// The name of the user's program without its extension, or else that of the shipped scenario.
fn scenario_name(args: &InitArgs) -> String {
    if let Some(program) = args.command.first()
        && let Some(stem) = Path::new(program).file_stem()
    {
        return stem.to_string_lossy().into();
    }
    args.from.as_deref().unwrap_or(DEFAULT_SCENARIO).into()
}

/// Unlike `Path::exists`, this also counts a symbolic link that leads nowhere.
fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Takes the answer from `--stays` or `--exits`, or else tries the command once.
fn determine_lifetime(command: &UserCommand, args: &InitArgs) -> Result<CommandLifetime> {
    if args.stays {
        return Ok(CommandLifetime::KeepsRunning);
    }
    if args.exits {
        return Ok(CommandLifetime::Exits);
    }
    catch_interrupts()?;
    print_diagnostic(
        "trying the command, to see whether it exits and whether two copies can run together",
    );
    command.observe_lifetime()
}
