//! What a finished `runner` command printed and stored, with chainable assertions on it.

use serde_json::Value;

pub struct RunnerOutput {
    /// The exit code, or `None` if a signal killed the runner.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The contents of `out/summary.json`, or null if there is no such file.
    pub summary: Value,
}

impl RunnerOutput {
    /// Asserts the exit code: 0 is a pass, 1 a failure, 2 bad input, 3 inconclusive, 75 a busy host
    /// and 130 an interruption.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr contains `text`, which may be wrapped over several lines.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text)
                || self.stdout.contains(text)
                || self.unwrapped_stdout().contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Stdout, with each line that continues a wrapped sentence joined to the one before it.
    pub fn unwrapped_stdout(&self) -> String {
        let continuation = regex::Regex::new(r"\n {2,}").unwrap();
        continuation.replace_all(&self.stdout, " ").into_owned()
    }

    /// Asserts that the last run has this status, and that its reason contains `cause`.
    #[track_caller]
    pub fn last_run_ended(self, status: &str, cause: &str) -> Self {
        let run = self.last_run();
        let reason = run["reason"].as_str().unwrap_or_default();
        assert!(run["status"] == status && reason.contains(cause), "{run:#}");
        self
    }

    /// Parses stdout as JSON.
    #[track_caller]
    pub fn stdout_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{}", self.stderr))
    }

    /// The runs in the summary, in the order in which they were made.
    pub fn runs(&self) -> &[Value] {
        self.summary["runs"].as_array().unwrap()
    }

    fn last_run(&self) -> &Value {
        self.runs().last().unwrap()
    }

    /// A text field of each run. A run that lacks the field gives an empty string.
    pub fn field_of_each_run(&self, field: &str) -> Vec<&str> {
        self.runs()
            .iter()
            .map(|run| run[field].as_str().unwrap_or_default())
            .collect()
    }

    pub fn statuses(&self) -> Vec<&str> {
        self.field_of_each_run("status")
    }

    pub fn count_runs_with_status(&self, status: &str) -> usize {
        self.runs()
            .iter()
            .filter(|run| run["status"] == status)
            .count()
    }

    /// The value of a metric in the last run. The test fails if the metric is absent.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let run = self.last_run();
        run["metrics"][name]
            .as_f64()
            .unwrap_or_else(|| panic!("no {name} in {run:#}"))
    }

    /// Why a metric is absent from the last run. The test fails if the metric has a value.
    #[track_caller]
    pub fn absent_reason(&self, name: &str) -> &str {
        let run = self.last_run();
        assert!(
            run["metrics"].get(name).is_none(),
            "{name} has a value: {run:#}"
        );
        run["absent"][name].as_str().unwrap()
    }
}
