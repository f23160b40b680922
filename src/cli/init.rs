//! `runner init`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{ExitStatus, catch_interrupts, print_diagnostic, print_output, shipped};
use crate::manifest::editor_schema;
use crate::report::ReportTemplate;
use crate::results::{RunStatus, safe_file_name};
use crate::selftest;
use crate::template::escape_literal;

const SCHEMA_FILE: &str = "scenario.schema.json";

#[derive(clap::Args)]
#[command(after_help = "Example: runner init -- ./my-app --flag")]
pub struct Args {
    /// The shipped scenario to start from [default: tray]
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(shipped::names()), conflicts_with = "command")]
    from: Option<String>,
    /// The file to write [default: NAME.toml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The command runs to its exit. Without this or --stays, it is tried once, for up to 5 s, to find out
    #[arg(long, requires = "command", conflicts_with = "stays")]
    exits: bool,
    /// The command keeps running until it is stopped
    #[arg(long, requires = "command")]
    stays: bool,
    /// Your own program and its arguments
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitStatus> {
    let stem = args
        .command
        .first()
        .and_then(|program| Path::new(program).file_stem())
        .map(|stem| stem.to_string_lossy());
    let name = stem.as_deref().or(args.from.as_deref()).unwrap_or("tray");
    let out = args
        .out
        .clone()
        .unwrap_or(format!("{}.toml", safe_file_name(name)).into());
    ensure!(
        out.symlink_metadata().is_err(),
        "{} is there already; name another file with --out",
        out.display()
    );
    let dir = out.parent().unwrap_or(Path::new(""));
    let mut files: Vec<(PathBuf, String)> = match args.command.is_empty() {
        true => shipped::files(name)
            .into_iter()
            .map(|(file, text)| (dir.join(file), text))
            .collect(),
        false => vec![(out.clone(), around(&args, name, &out)?)],
    };
    files[0].0 = out.clone();
    // What a team has changed in a part stays. The schema is ours, and is renewed.
    files.retain(|(path, _)| path.symlink_metadata().is_err());
    files.push((dir.join(SCHEMA_FILE), format!("{:#}\n", editor_schema())));
    for (path, text) in files {
        let write = || {
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(&path, &text)?;
            if text.starts_with("#!") {
                fs::set_permissions(&path, fs::Permissions::from_mode(0o755))
            } else {
                Ok(())
            }
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        print_output(&format!("{}\n", path.display()))?;
    }
    print_diagnostic(&format!(
        "next: runner apply {}",
        shlex::try_quote(&out.to_string_lossy())?
    ));
    Ok(ExitStatus::Pass)
}

fn around(args: &Args, name: &str, out: &Path) -> Result<String> {
    let (here, program) = (std::env::current_dir()?, &args.command[0]);
    let Ok(found) = which::which(program).or_else(|_| which::which(format!("./{program}"))) else {
        bail!("`{program}` is neither a program on PATH nor a file that can be run");
    };
    let dir = here.join(out.parent().unwrap_or(Path::new("")));
    let back =
        pathdiff::diff_paths(&here, dir.canonicalize().unwrap_or(dir)).unwrap_or(here.clone());
    let path = if program.contains('/') {
        back.join(program)
    } else {
        program.into()
    };
    let arguments = args.command[1..]
        .iter()
        .map(|argument| escape_literal(argument));
    let stays = args.stays || !args.exits && keeps_running(&found, arguments.clone(), &here)?;

    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let command = ["{{ artifact.path }}".into()]
        .into_iter()
        .chain(arguments)
        .map(|word| quoted(&word));
    ReportTemplate::built_in("init.toml.j2").render(serde_json::json!({
        "file": out.file_name().map(|file| file.to_string_lossy().replace('\n', " ")),
        "name": quoted(name),
        "program": quoted(&escape_literal(&path.to_string_lossy())),
        "command": format!("[{}]", command.collect::<Vec<_>>().join(", ")),
        "cwd": back.iter().next().map(|_| quoted(&escape_literal(&back.to_string_lossy()))),
        "stays": stays,
    }))
}

fn keeps_running(
    program: &Path,
    arguments: impl Iterator<Item = String>,
    cwd: &Path,
) -> Result<bool> {
    catch_interrupts()?;
    print_diagnostic("trying the command once, to see whether it exits or keeps running");
    let [program, cwd] = [program, cwd].map(|path| escape_literal(&path.to_string_lossy()));
    let command: Vec<String> = [program].into_iter().chain(arguments).collect();
    let scenario = serde_json::json!({"launch": {"command": command, "cwd": cwd}, "protocol": {"steady": "5s"}});
    let trial = selftest::once(scenario, false)?;
    let trouble = trial
        .run
        .reason
        .as_ref()
        .filter(|why| !why.starts_with("the program exited with code 0"));
    trouble.inspect(|why| print_diagnostic(&format!("warning: {why}")));
    Ok(trial.run.status != RunStatus::Failed)
}
