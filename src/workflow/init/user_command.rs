//! Generating a scenario around the user's own command, as in `runner init -- ./my-app --flag`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::shipped_scenarios::DISPLAY_PART;
use crate::report::ReportTemplate;
use crate::results::RunStatus;
use crate::template::escape_literal;
use crate::workflow::throwaway_run::run_trial;
use crate::workflow::working_dir::{path_template, seen_from_scenario};

/// A program that keeps this many CPUs busy is taken to be single-threaded and CPU-bound.
const ONE_BUSY_CPU: std::ops::RangeInclusive<f64> = 0.8..=1.1;

/// Whether a command ends by itself, which decides how the scenario measures it.
#[derive(Clone, Copy, PartialEq)]
pub enum CommandLifetime {
    Exits,
    KeepsRunning,
}

/// What toolkits print, in lower case, when they find no display.
const NO_DISPLAY_MESSAGES: [&str; 8] = [
    "open display",
    "open a display",
    "connect to display",
    "missing x server",
    "$display",
    "display is not set",
    "wayland display",
    "no display",
];

/// The command did not work in its trial, so a scenario around it would not either.
#[derive(Debug, thiserror::Error)]
#[error("the command did not work in a trial run, so no scenario was written: {reason}\n{advice}")]
pub struct TrialFailed {
    reason: String,
    advice: &'static str,
}

/// A command that the user typed, whose program is known to exist.
pub struct UserCommand<'a> {
    /// The program as it was typed.
    program: &'a str,
    arguments: &'a [String],
    /// The file that `program` stands for.
    executable: PathBuf,
    /// Where the command was typed, and so where it should run.
    working_dir: PathBuf,
    /// Each run starts a private display for it.
    pub has_own_display: bool,
}

impl<'a> UserCommand<'a> {
    /// Looks for the program on PATH, and then in the current folder.
    pub fn locate(program: &'a str, arguments: &'a [String]) -> Result<Self> {
        let working_dir = std::env::current_dir()?;
        let located = which::which(program).or_else(|_| which::which(format!("./{program}")));
        let Ok(executable) = located else {
            bail!("`{program}` is neither a program on PATH nor an executable file");
        };
        Ok(Self {
            program,
            arguments,
            executable,
            working_dir,
            has_own_display: false,
        })
    }

    /// Runs the command once, for up to 5 s, to see whether it exits.
    /// Fails if it crashes, or exits with a code other than 0.
    pub fn observe_lifetime(&self) -> Result<CommandLifetime> {
        let trial = run_trial(self.trial_scenario(json!({"steady": "5s"}))?, false)?;
        // A run with a steady window fails if its program exits, whatever the exit code is.
        if trial.run.status != RunStatus::Failed {
            return Ok(CommandLifetime::KeepsRunning);
        }
        if trial.app_exit.is_some_and(|exit| exit.success()) {
            return Ok(CommandLifetime::Exits);
        }
        let reason = trial.run.reason.unwrap_or_default();
        let lower_case = reason.to_lowercase();
        let lacks_display = NO_DISPLAY_MESSAGES
            .iter()
            .any(|message| lower_case.contains(message));
        let advice = if lacks_display && !self.has_own_display {
            "It needs a display. Run `runner init` again with --display, which gives each run a \
            private one."
        } else {
            "A run has a fresh home and few of your environment variables. If the command needs \
            more, or if that exit code is normal, pass --exits or --stays to write the scenario \
            without a trial, and set `inherit_env` or `exit_codes` in its `launch`."
        };
        Err(TrialFailed { reason, advice }.into())
    }

    /// Finds out by more trials whether `order = "together"` is sound for the command.
    ///
    /// Two copies must work side by side. A program that exits must also be single-threaded and
    /// CPU-bound, because only then does its CPU time stand for the wall time that is given up.
    pub fn suits_running_together(&self, lifetime: CommandLifetime) -> Result<bool> {
        let mut protocol = json!({"timeout": "10s"});
        let mut metric = "cpu_time";
        if lifetime == CommandLifetime::KeepsRunning {
            protocol["steady"] = "2s".into();
            metric = "cpu";
        } else {
            let alone = run_trial(self.trial_scenario(protocol.clone())?, false)?;
            let percent = alone.run.readings.get("cpu").value();
            if !percent.is_some_and(|percent| ONE_BUSY_CPU.contains(&(percent / 100.0))) {
                return Ok(false);
            }
        }
        protocol["order"] = "together".into();
        let mut scenario = self.trial_scenario(protocol)?;
        scenario["artifacts"] = json!({"baseline": {}, "candidate": {}});
        let together = run_trial(scenario, false)?;
        let runs = together.folder.read()?.runs;
        Ok(runs
            .iter()
            .all(|run| run.status == RunStatus::Ok && run.readings.get(metric).value().is_some()))
    }

    fn trial_scenario(&self, protocol: Value) -> Result<Value> {
        let mut scenario = json!({});
        if self.has_own_display {
            scenario = toml::from_str(&DISPLAY_PART.text_for_one_folder())?;
        }
        scenario["launch"] = json!({
            "command": self.command_templates(path_template(&self.executable)),
            "cwd": path_template(&self.working_dir),
        });
        scenario["protocol"] = protocol;
        Ok(scenario)
    }

    /// The text of a scenario that is to be saved at `scenario_path`.
    pub fn scenario_text(
        &self,
        name: &str,
        scenario_path: &Path,
        lifetime: CommandLifetime,
        runs_together: bool,
    ) -> Result<String> {
        // Relative paths in a manifest start at its own folder.
        let working_dir = seen_from_scenario(&self.working_dir, scenario_path);
        let program = if self.program.contains('/') {
            working_dir.join(self.program)
        } else {
            self.program.into()
        };
        let cwd = if working_dir.as_os_str().is_empty() {
            None
        } else {
            Some(toml_string(&path_template(&working_dir)))
        };
        let command = self.command_templates("{{ artifact.path }}".into());
        let command: Vec<String> = command.iter().map(|word| toml_string(word)).collect();
        // The file's name goes into a comment, which a newline would end.
        let file_name = scenario_path
            .file_name()
            .map(|name| name.to_string_lossy().replace('\n', " "));

        ReportTemplate::built_in("init.toml.j2").render(json!({
            "file": file_name,
            "name": toml_string(name),
            "program": toml_string(&path_template(&program)),
            "command": format!("[{}]", command.join(", ")),
            "cwd": cwd,
            "extends": self.has_own_display.then(|| toml_string(DISPLAY_PART.name)),
            "together": runs_together,
            "stays": lifetime == CommandLifetime::KeepsRunning,
        }))
    }

    /// `program_template`, followed by a template for each argument that renders to exactly it.
    fn command_templates(&self, program_template: String) -> Vec<String> {
        let mut command = vec![program_template];
        for argument in self.arguments {
            command.push(escape_literal(argument));
        }
        command
    }
}

/// Quotes `text` for TOML, whose basic strings take the same escapes as JSON's.
fn toml_string(text: &str) -> String {
    Value::from(text).to_string()
}
