//! The user's own command that runs an image, such as `sudo docker run -p 80:80 IMAGE --flag`.

use std::ffi::OsStr;

use super::engine::ContainerEngine;
use crate::process::control_command::ControlCommand;
use crate::process::keeper::Program;

/// How the variables start that choose an engine's daemon, storage or configuration.
const ENGINE_VARIABLE_PREFIXES: [&str; 6] =
    ["DOCKER_", "CONTAINER", "PODMAN_", "XDG_", "HOME", "PATH"];
/// The short options of `run` that take no value, and so can be written together with `-d`.
const SHORT_FLAGS: &str = "diPqt";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RunCommandError {
    #[error(
        "an artifact has an `image`, so this must run it, without a shell, as in [\"docker\", \
        \"run\", \"--publish\", \"8080:8080\", \"{{{{ artifact.image }}}}\"]"
    )]
    DoesNotRunImage,
    #[error(
        "remove `{0}`: the container must stay in the foreground, where its output and its exit \
        can be seen"
    )]
    Detaches(String),
}

pub struct RunCommand {
    program: Program,
    /// The position of `run` in the command.
    run_index: usize,
}

impl RunCommand {
    pub fn parse(program: Program, image: &str) -> Result<Self, RunCommandError> {
        let run_index = Self::check(&program.command, image)?;
        Ok(Self { program, run_index })
    }

    /// Checks that `words` run `image` in the foreground, and returns the position of `run`.
    pub fn check(words: &[String], image: &str) -> Result<usize, RunCommandError> {
        let run_index = words.iter().position(|word| word == "run");
        let run_index = run_index
            .filter(|index| *index > 0)
            .ok_or(RunCommandError::DoesNotRunImage)?;
        for word in &words[run_index + 1..] {
            if word == image {
                return Ok(run_index);
            }
            if is_detach_option(word) {
                return Err(RunCommandError::Detaches(word.clone()));
            }
        }
        Err(RunCommandError::DoesNotRunImage)
    }

    /// The engine, as the words before `run` or `container run` call it.
    pub fn engine(&self) -> ContainerEngine {
        let mut words = self.program.command[..self.run_index].to_vec();
        if let [_, .., last] = words.as_slice()
            && last == "container"
        {
            words.pop();
        }
        // The engine is stored for the watchdog, so it gets no variable that may be the app's secret.
        let mut env = self.program.env.clone();
        env.retain(|(name, _)| is_engine_variable(name));
        ContainerEngine::new(ControlCommand {
            words,
            env,
            cwd: self.program.cwd.clone(),
        })
    }

    /// The command, with an option that gives the container `label`.
    pub fn with_label(&self, label: &str) -> Program {
        let mut program = self.program.clone();
        let option = format!("--label={label}");
        program.command.insert(self.run_index + 1, option);
        program
    }
}

fn is_engine_variable(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let mut prefixes = ENGINE_VARIABLE_PREFIXES.iter();
    prefixes.any(|prefix| name.starts_with(prefix))
}

fn is_detach_option(word: &str) -> bool {
    let has_short_flag = word.strip_prefix('-').is_some_and(|flags| {
        flags.contains('d') && flags.chars().all(|flag| SHORT_FLAGS.contains(flag))
    });
    has_short_flag || word == "--detach" || word == "--detach=true"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::StandardStreams;

    fn parse(line: &str) -> Result<RunCommand, RunCommandError> {
        let program = Program {
            command: line.split(' ').map(Into::into).collect(),
            env: ["DOCKER_HOST", "HF_TOKEN"]
                .map(|name| (name.into(), "x".into()))
                .into(),
            cwd: "/".into(),
            pinning: None,
            streams: StandardStreams::default(),
        };
        RunCommand::parse(program, "app:1")
    }

    #[test]
    fn the_engine_is_all_that_comes_before_run_and_gets_no_secret() {
        let command = parse("sudo docker --context gpu container run -p 1:2 app:1 run -d").unwrap();
        let stored = serde_json::to_value(command.engine()).unwrap();
        assert_eq!(
            stored["words"],
            serde_json::json!(["sudo", "docker", "--context", "gpu"])
        );
        assert_eq!(stored["env"].as_array().unwrap().len(), 1);
        assert_eq!(
            command.with_label("a=b").command[5..8],
            ["run", "--label=a=b", "-p"]
        );
    }

    #[test]
    fn a_command_that_detaches_or_runs_another_image_is_refused() {
        for option in ["-d", "-itd", "--detach"] {
            let error = parse(&format!("podman run {option} app:1")).err();
            assert_eq!(error, Some(RunCommandError::Detaches(option.into())));
        }
        for line in ["podman run app:2", "podman start app:1", "run app:1"] {
            assert_eq!(parse(line).err(), Some(RunCommandError::DoesNotRunImage));
        }
    }
}
