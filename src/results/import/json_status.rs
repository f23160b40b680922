//! Recognises the fields with which a row of JSON lines says that its run failed or was skipped.

use serde_json::Value;

use crate::results::Metric;

const SUCCESS_WORDS: [&str; 9] = [
    "ok",
    "success",
    "succeeded",
    "pass",
    "passed",
    "done",
    "complete",
    "completed",
    "finished",
];

const FAILURE_WORDS: [&str; 22] = [
    "fail",
    "failed",
    "failure",
    "error",
    "errored",
    "timeout",
    "timedout",
    "crash",
    "crashed",
    "killed",
    "aborted",
    "oom",
    "panic",
    "cancelled",
    "canceled",
    "terminated",
    "segfault",
    "sigsegv",
    "sigkill",
    "sigabrt",
    "outofmemory",
    "oomkilled",
];

/// Flags that are also written as 0 and 1. `timeout` and `error` are not among them, because as
/// numbers they are a setting and a metric.
const NUMERIC_FAILURE_FLAGS: [&str; 6] =
    ["failed", "crashed", "killed", "aborted", "timedout", "oom"];

/// Objects that describe how the run ended, so that their flags count as top-level ones.
const OUTCOME_OBJECTS: [&str; 4] = ["result", "outcome", "status", "response"];

/// What a field such as `"ok": false` says about its run.
#[derive(Clone, Copy, PartialEq)]
pub enum ReportedStatus {
    Succeeded,
    Failed,
    Skipped,
}

impl ReportedStatus {
    fn failed_if(has_failed: bool) -> Option<Self> {
        Some(if has_failed {
            Self::Failed
        } else {
            Self::Succeeded
        })
    }
}

/// `None` if the field says nothing about how the run ended. `path` is its dotted name.
pub fn reported_status(path: &str, value: &Value) -> Option<ReportedStatus> {
    let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
    let name = normalise(name);
    match (name.as_str(), value) {
        ("status" | "result" | "outcome" | "state", Value::String(text)) => status_word(text),
        ("status" | "statuscode" | "httpstatus", Value::Number(code)) => {
            let is_http_error = (400..600).contains(&code.as_u64()?);
            is_http_error.then_some(ReportedStatus::Failed)
        }
        ("exitcode" | "exitstatus" | "returncode" | "rc", code) => exit_code_status(code),
        ("signal", Value::String(signal)) if signal.starts_with("SIG") => {
            Some(ReportedStatus::Failed)
        }
        ("error" | "err" | "errormessage" | "exception", Value::String(text)) => {
            ReportedStatus::failed_if(!text.is_empty())
        }
        // Below the top level, a flag is as likely to be a setting.
        _ if !parent.is_empty() && !OUTCOME_OBJECTS.contains(&parent) => None,
        (name, value) => top_level_status(name, value),
    }
}

/// Node.js gives a null exit code for a process that a signal has killed.
fn exit_code_status(code: &Value) -> Option<ReportedStatus> {
    match code {
        Value::Number(code) => ReportedStatus::failed_if(code.as_f64() != Some(0.0)),
        Value::String(code) => ReportedStatus::failed_if(code.parse::<i64>().ok()? != 0),
        Value::Null => Some(ReportedStatus::Failed),
        _ => None,
    }
}

/// A numeric `error` is a metric, such as an error rate.
fn top_level_status(name: &str, value: &Value) -> Option<ReportedStatus> {
    match (name, flag(value)) {
        ("ok" | "success" | "succeeded" | "passed", Some(flag)) => ReportedStatus::failed_if(!flag),
        ("ok" | "success", None) if value.as_u64() == Some(0) => Some(ReportedStatus::Failed),
        (name, None) if NUMERIC_FAILURE_FLAGS.contains(&name) && value.as_u64() == Some(1) => {
            Some(ReportedStatus::Failed)
        }
        ("skipped", Some(true)) => Some(ReportedStatus::Skipped),
        ("skipped", Some(false)) => Some(ReportedStatus::Succeeded),
        (name, Some(flag)) if FAILURE_WORDS.contains(&name) => ReportedStatus::failed_if(flag),
        ("error" | "errors", None) => match value {
            Value::Array(errors) => ReportedStatus::failed_if(!errors.is_empty()),
            Value::Object(error) if name == "error" => ReportedStatus::failed_if(!error.is_empty()),
            _ => None,
        },
        _ => None,
    }
}

/// A boolean, also if it is in quotes, as after a conversion from CSV.
fn flag(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(flag) => Some(*flag),
        Value::String(text) => text.to_lowercase().parse().ok(),
        _ => None,
    }
}

fn status_word(text: &str) -> Option<ReportedStatus> {
    // A reason may follow the word, as in `failed: out of memory`.
    let (word, _reason) = text.split_once(':').unwrap_or((text, ""));
    match normalise(word).as_str() {
        "skip" | "skipped" => Some(ReportedStatus::Skipped),
        word if SUCCESS_WORDS.contains(&word) => Some(ReportedStatus::Succeeded),
        word if FAILURE_WORDS.contains(&word) => Some(ReportedStatus::Failed),
        _ => None,
    }
}

/// `exit_code`, `exitCode` and `Exit Code` all become `exitcode`.
fn normalise(text: &str) -> String {
    text.replace(['_', '-', ' '], "").to_lowercase()
}

/// Whether the field `path` is about how a run ended, even if its value is not one that is known.
pub fn is_status_field(path: &str) -> bool {
    let name = path.rsplit('.').next().unwrap_or(path);
    matches!(
        normalise(name).as_str(),
        "status" | "outcome" | "statuscode" | "httpstatus"
    )
}

/// The dotted name and the value of each field of `row` that says that its run failed.
pub fn failure_fields(row: &Value) -> Vec<(String, &Value)> {
    let mut failures = Vec::new();
    let mut objects: Vec<(Option<String>, &Value)> = vec![(None, row)];
    while let Some((prefix, object)) = objects.pop() {
        for (key, value) in object.as_object().into_iter().flatten() {
            let path = Metric::full_name(prefix.as_deref(), key);
            match reported_status(&path, value) {
                Some(ReportedStatus::Failed) => failures.push((path, value)),
                _ if value.is_object() => objects.push((Some(path), value)),
                _ => {}
            }
        }
    }
    failures
}
