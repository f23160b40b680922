//! The scenario that compares the commands of a `bench`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::command_text::split_command;
use crate::workflow::working_dir::path_template;

/// A longer command would make the tables too wide as the name of an arm.
const MAX_ARM_NAME_CHARS: usize = 20;

/// What to measure.
pub struct BenchCommands {
    /// Each is one arm, and the first is the baseline.
    pub commands: Vec<String>,
    /// Run them with `sh -c`.
    pub use_shell: bool,
    pub stdin: Option<PathBuf>,
    /// If it is empty, only 0 is successful.
    pub exit_codes: Vec<u8>,
}

impl BenchCommands {
    /// The manifest, without its `protocol` and `gates`. `working_dir` is where the commands were
    /// typed, as the manifest has to name it.
    pub fn scenario(&self, working_dir: &Path) -> Result<Value> {
        let names = self.arm_names();
        let mut arms = Map::new();
        for (name, text) in names.iter().zip(&self.commands) {
            let arm = self.arm(text, working_dir);
            arms.insert(
                name.clone(),
                arm.with_context(|| format!("cannot run `{text}`"))?,
            );
        }
        let legend = self.legend();
        let mut scenario = json!({"format": 1, "name": "bench"});
        if !legend.is_empty() {
            scenario["description"] = legend.join(" ").into();
        }
        scenario["baseline"] = json!(names.first());
        scenario["headline"] = json!(["wall_time", "cpu_time", "rss.max"]);
        scenario["artifacts"] = arms.into();
        scenario["launch"] = self.launch(working_dir);
        Ok(scenario)
    }

    /// The sentences that a reader needs to understand the tables.
    pub fn legend(&self) -> Vec<String> {
        let mut legend = Vec::new();
        for (name, text) in self.arm_names().iter().zip(&self.commands) {
            if name != text {
                legend.push(format!("{name} is `{text}`."));
            }
        }
        if self.use_shell {
            legend.push("The figures include the start of `sh`.".into());
        }
        legend
    }

    /// The commands themselves if they are short and differ, and otherwise `command 1` and so on.
    fn arm_names(&self) -> Vec<String> {
        let commands = &self.commands;
        let is_good_name = |command: &String| {
            command.chars().count() <= MAX_ARM_NAME_CHARS
                && !command.contains(char::is_control)
                && commands.iter().filter(|other| *other == command).count() == 1
        };
        if commands.iter().all(is_good_name) {
            return commands.clone();
        }
        (1..=commands.len())
            .map(|number| format!("command {number}"))
            .collect()
    }

    /// Variables are inserted literally, so a command needs no escaping there.
    fn arm(&self, text: &str, working_dir: &Path) -> Result<Value> {
        if self.use_shell {
            ensure!(!text.trim().is_empty(), "it is empty");
            return Ok(json!({"vars": {"script": text}}));
        }
        let mut arguments = split_command(text)?;
        let program = arguments.remove(0);
        if which::which(&program).is_err() {
            bail!(
                "`{program}` is neither a program on PATH nor the path of an executable file; a \
                shell's built-in command needs --shell"
            );
        }
        let path = if program.contains('/') {
            working_dir.join(program)
        } else if Path::new(&program).exists() {
            // A manifest would take the name for this file or folder, which a shell does not.
            which::which(&program)?
        } else {
            program.into()
        };
        Ok(json!({"path": path_template(&path), "vars": {"arguments": arguments}}))
    }

    fn launch(&self, working_dir: &Path) -> Value {
        let command = if self.use_shell {
            json!(["sh", "-c", "{{ vars.script }}"])
        } else {
            json!(["{{ artifact.path }}", "{{ vars.arguments }}"])
        };
        let mut launch = json!({"command": command, "inherit_env": ["*"], "discard": ["stdout"]});
        if !working_dir.as_os_str().is_empty() {
            launch["cwd"] = path_template(working_dir).into();
        }
        if let Some(path) = &self.stdin {
            launch["stdin"] = path_template(&working_dir.join(path)).into();
        }
        if !self.exit_codes.is_empty() {
            launch["exit_codes"] = json!(self.exit_codes);
        }
        launch
    }
}
