//! Snapshots of what the commands print for stored fixtures. No app is launched.
//!
//! `cargo test --test cli snapshots::` checks them, and with `INSTA_UPDATE=always` it renews them.

mod compare;
mod diff;
mod errors;
mod history;
mod plan;
mod reports;

use std::fs;

use regex::Regex;

use crate::support::{Project, repository};

/// A copy of `tests/fixtures/stored`, and a transcript of the commands that were run in it.
struct Transcript {
    project: Project,
    text: String,
}

impl Transcript {
    fn new() -> Self {
        let project = Project::empty();
        let fixtures = repository("tests/fixtures/stored");
        for entry in walkdir::WalkDir::new(&fixtures).min_depth(1) {
            let entry = entry.unwrap();
            let copy = project
                .path("")
                .join(entry.path().strip_prefix(&fixtures).unwrap());
            if entry.file_type().is_dir() {
                fs::create_dir(copy).unwrap();
            } else {
                fs::copy(entry.path(), copy).unwrap();
            }
        }
        Self {
            project,
            text: String::new(),
        }
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.project.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Writes `source` to `target` with `from`, which must occur in it, replaced by `to`.
    fn edit(&self, source: &str, target: &str, from: &str, to: &str) {
        let text = self.project.read(source);
        assert!(text.contains(from), "no `{from}` in {source}");
        self.write(target, &text.replace(from, to));
    }

    /// Labels the commands that follow.
    fn note(&mut self, note: &str) {
        for line in note.lines() {
            self.text += &format!("# {line}\n");
        }
    }

    fn show_file(&mut self, name: &str) {
        self.text += &format!("$ cat {name}\n{}\n", self.project.read(name));
    }

    /// Records the exit code, stdout and stderr of a command line, which is split as a shell would split it.
    fn run(&mut self, line: &str) {
        self.run_with(line, str::to_owned);
    }

    /// Like `run`, with stdout passed through `filter`.
    fn run_with(&mut self, line: &str, filter: fn(&str) -> String) {
        let words = shlex::split(line).unwrap();
        let mut command = self.project.command(&[]);
        command
            .args(words)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("RUNNER_HOST", "example");
        command
            .env("TMPDIR", self.project.path("tmp"))
            .env("XDG_CACHE_HOME", self.project.path("cache"))
            .env("RUNNER_LOCK", self.project.path("lock"));
        // A zone other than UTC shows it if a report starts to print local times.
        let output = command.env("TZ", "EST5").output().unwrap();
        let stdout = filter(&String::from_utf8(output.stdout).unwrap());
        let stderr = String::from_utf8(output.stderr).unwrap();
        self.text += &format!(
            "$ runner {line}\n[exit {}]\n",
            output.status.code().unwrap()
        );
        for (name, text) in [("stdout", stdout), ("stderr", stderr)] {
            if !text.is_empty() {
                self.text += &format!("[{name}]\n{text}[end]\n");
            }
        }
        self.text.push('\n');
    }

    /// Compares the transcript with `snaps/NAME.snap`.
    fn check(self, name: &str) {
        let dir = self.project.path("").canonicalize().unwrap();
        let dir = dir.to_str().unwrap();
        // Markdown escapes the underscores of a path.
        let text = self
            .text
            .replace(dir, "[dir]")
            .replace(&dir.replace('_', "\\_"), "[dir]");
        let text = unwrap_items_with_paths(&text);
        let version = Regex::new(r#"(runner"?:? "?)\d+\.\d+\.\d+"#).unwrap();
        let text = version.replace_all(&text, "${1}[version]");
        insta::with_settings!({
            snapshot_path => "snaps",
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, {
            insta::assert_snapshot!(name, text);
        });
    }
}

/// Joins the lines of each list item that names the folder, whose length decides where they break.
fn unwrap_items_with_paths(text: &str) -> String {
    let item = Regex::new(r"(?m)^- .*(\n  .*)*").unwrap();
    let unwrapped = item.replace_all(text, |captures: &regex::Captures| {
        if captures[0].contains("[dir]") {
            captures[0].replace("\n  ", " ")
        } else {
            captures[0].to_owned()
        }
    });
    unwrapped.into_owned()
}

/// Joins the lines of indented JSON below its second level, so that each run or comparison takes one line.
fn folded(json: &str) -> String {
    let deep = Regex::new(r"\n {5,}|\n {4}([}\]])").unwrap();
    deep.replace_all(json, "$1").into_owned()
}

fn without_css(html: &str) -> String {
    Regex::new(r"(?s)<style>.*?</style>")
        .unwrap()
        .replace_all(html, "<style>[css]</style>")
        .into_owned()
}
