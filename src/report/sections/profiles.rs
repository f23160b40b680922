//! The tables of the functions whose cost changed under a profiler.

use serde::Serialize;

use crate::analysis::{FunctionChange, ProfileComparison};
use crate::report::table::Table;
use crate::results::ProfileKind;
use crate::units::{Scale, Unit};

const MAX_ROWS: usize = 10;
const MAX_SHOWN_CALLERS: usize = 4;
/// A C++ or Rust function's name can be hundreds of characters long.
const MAX_NAME_LENGTH: usize = 70;
/// From this share of the cost on, the reader is told how to get symbols.
const NOTABLE_SHARE_WITHOUT_SYMBOLS: f64 = 0.2;

/// One comparison of two profiles.
#[derive(Debug, Serialize)]
pub struct ProfileSection {
    pub table: Table,
    /// The totals, and whatever limits the table.
    pub remarks: Vec<String>,
}

/// For example: "CPU time in idle of candidate (tracing=on)".
pub fn profile_title(profile: &ProfileComparison) -> String {
    let quantity = match profile.kind {
        ProfileKind::Cpu => "CPU time",
        ProfileKind::Wakeups => "Wakeups",
    };
    let phase = profile.phase.as_ref().map(|phase| format!(" in {phase}"));
    let arm = profile.case.qualify(&profile.arm);
    format!("{quantity}{} of {arm}", phase.unwrap_or_default())
}

/// The scale on which to show costs of about `magnitude`.
pub fn profile_scale(profile: &ProfileComparison, magnitude: f64) -> Scale {
    match profile.kind {
        ProfileKind::Cpu => Scale::new(&Unit::seconds(), magnitude),
        ProfileKind::Wakeups => Scale::new(&Unit::count(), magnitude),
    }
}

pub fn profile_section(profile: &ProfileComparison) -> ProfileSection {
    let mut rows = Vec::new();
    for function in profile.difference.functions.iter().take(MAX_ROWS) {
        let scale = profile_scale(profile, function.baseline.max(function.candidate));
        rows.push(vec![
            shorten(&function.name),
            scale.format(function.baseline),
            scale.format(function.candidate),
            scale.format_difference(function.change),
            describe_callers(function),
        ]);
    }
    let first_column = match profile.kind {
        ProfileKind::Cpu => "Function",
        ProfileKind::Wakeups => "Sleeps in",
    };
    let header = [
        first_column,
        &profile.baseline,
        &profile.arm,
        "Change",
        "Called from",
    ];
    let mut title = profile_title(profile);
    if !profile.difference.significant {
        title += " (these changes may be noise)";
    }
    ProfileSection {
        table: Table::new(title, &header, rows),
        remarks: remarks(profile),
    }
}

/// Names the function whose cost rose most, if that is more than noise. For example: "CPU time of
/// candidate: +31 ms a run in the function `parse`, called from load ← main."
pub fn function_sentence(profile: &ProfileComparison) -> Option<String> {
    if !profile.difference.significant {
        return None;
    }
    let functions = &profile.difference.functions;
    let function = functions.iter().find(|function| function.change > 0.0)?;
    let mut sentence = format!(
        "{}: {} a run in the function `{}`",
        profile_title(profile),
        profile_scale(profile, function.change).format_difference(function.change),
        shorten(&function.name)
    );
    let callers = describe_callers(function);
    if !callers.is_empty() {
        sentence += &format!(", called from {callers}");
    }
    Some(sentence + ".")
}

fn remarks(profile: &ProfileComparison) -> Vec<String> {
    let difference = &profile.difference;
    let [before, after] = difference.totals;
    let scale = profile_scale(profile, before.max(after));
    let mut remarks = vec![format!(
        "{} under the profiler: {} in a run, against {} in {}, over {} rounds.",
        profile_title(profile),
        scale.format(after),
        scale.format(before),
        profile.baseline,
        difference.rounds
    )];
    if !difference.significant {
        remarks.push(format!(
            "{}: no function changed by more than noise explains. `runner explain --rounds N` \
            takes more samples.",
            profile_title(profile)
        ));
    }
    if difference.without_symbols >= NOTABLE_SHARE_WITHOUT_SYMBOLS {
        remarks.push(format!(
            "{:.0}% of it is in code without symbols, which is shown as its file in square brackets. \
            Build without stripping, or install the debug symbols. For a script, name a `profiler` \
            that knows its language.",
            100.0 * difference.without_symbols
        ));
    }
    remarks.extend(profile.notes.iter().cloned());
    remarks
}

/// The nearest callers, and then the outermost frame, which is usually the thread.
fn describe_callers(function: &FunctionChange) -> String {
    let [outermost, callers @ .., _] = &function.stack[..] else {
        return String::new();
    };
    let mut names: Vec<String> = callers.iter().rev().map(|name| shorten(name)).collect();
    if names.len() > MAX_SHOWN_CALLERS {
        names.truncate(MAX_SHOWN_CALLERS);
        names.push("…".into());
    }
    names.push(shorten(outermost));
    names.join(" ← ")
}

fn shorten(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME_LENGTH) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
}
