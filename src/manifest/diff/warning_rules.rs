//! Decides, section by section, which changes `diff` warns about.
//!
//! A change gets at most one warning. A specific one, such as "Gate loosened", comes first. Next is
//! "Command changed", which applies in any section. A general one, such as "Steps changed", is
//! last.

use std::collections::HashSet;

use serde_json::Value;

use super::canonical::template_references;
use super::change::{NumericChange, ValueChange};
use super::warning::DiffWarning;
use crate::manifest::top_level_keys::{ProtocolKey, Section};

/// The keys that say what is executed or requested.
const COMMAND_KEYS: [&str; 6] = ["command", "env", "inherit_env", "cwd", "stdin", "url"];
/// The keys that say which files a command works on, and what is in them.
const FILE_KEYS: [&str; 2] = ["path", "content"];
/// The kinds of step that send the app something. An `exec` step is covered by its command.
const ACTING_STEP_KINDS: [&str; 3] = ["signal", "http", "llm"];
/// The keys that hold steps, apart from guards and checks.
const STEP_KEYS: [&str; 5] = ["prepare", "ready", "setup", "before", "steps"];
/// The keys that set the length of a measured window.
const WINDOW_KEYS: [&str; 2] = ["steady", "repeat"];

/// The warning for `change`, which is one of those made to the canonical manifest `old`.
pub(super) fn warning_for(
    change: &ValueChange,
    old: &Value,
    variable_uses: &VariableUses,
) -> Option<DiffWarning> {
    let path = change.at.keys();
    let rules = WarningRules {
        change,
        keys: path.get(1..).unwrap_or_default(),
        old_manifest: old,
        variable_uses,
    };
    match Section::containing(&change.at) {
        Some(section) => rules.warning_in_section(section),
        None => rules.command_change(),
    }
}

/// A change, with the context that the rules look at.
struct WarningRules<'a> {
    change: &'a ValueChange,
    /// The path of the change inside its section: `["cpu", "max"]` for `gates.cpu.max`.
    keys: &'a [&'a str],
    old_manifest: &'a Value,
    variable_uses: &'a VariableUses,
}

impl WarningRules<'_> {
    /// This `match` has no wildcard arm, so that a new section has to be given its warnings.
    fn warning_in_section(&self, section: Section) -> Option<DiffWarning> {
        match section {
            Section::Gates => self.warning_in_gates(),
            Section::Guards => self.warning_in_guards(),
            Section::Checks => self.warning_in_checks(),
            Section::Protocol => self.warning_in_protocol().or_else(|| self.command_change()),
            Section::Phases => self.warning_in_phases(),
            Section::Prepare | Section::Setup => self.warning_in_steps(),
            Section::Matrix => self.warning_in_matrix(),
            Section::Vars => self.warning_in_vars(),
            Section::Artifacts => self.warning_in_artifacts(),
            Section::Inputs => self.warning_in_hashed_paths(),
            Section::Collectors | Section::Derived => self.warning_in_metric_definitions(),
            Section::Suite => self.warning_in_suite(),
            Section::Launch => self.warning_in_launch(),
            Section::Attach | Section::Files | Section::Services | Section::Build => {
                self.command_change().or(Some(DiffWarning::SetupChanged))
            }
            Section::Teardown => self.unless_added(DiffWarning::TeardownChanged),
            Section::Preflight | Section::Placement => {
                self.unless_added(DiffWarning::HostConditionsChanged)
            }
            Section::Baseline | Section::History => self.warning_in_baseline(),
            Section::Secrets => self.warning_in_secrets(),
            Section::Disruptive => self.warning_in_disruptive(),
            Section::NotCovered => self
                .change
                .removes_an_item()
                .then_some(DiffWarning::LimitationHidden),
            Section::Format
            | Section::Extends
            | Section::Profiles
            | Section::Name
            | Section::Description
            | Section::Notes
            | Section::Requires
            | Section::Profiler
            | Section::Headline => self.command_change(),
        }
    }

    // In these patterns, the first key is the name of the gate, guard or check.

    fn warning_in_gates(&self) -> Option<DiffWarning> {
        match self.keys {
            [_] if self.change.is_removal() => Some(DiffWarning::GateRemoved),
            [_, "max_regression" | "max" | "min"] if self.loosens_limit() => {
                Some(DiffWarning::GateLoosened)
            }
            [_, "metric" | "case", ..] => Some(DiffWarning::GateRetargeted),
            _ => self.command_change(),
        }
    }

    fn warning_in_guards(&self) -> Option<DiffWarning> {
        match self.keys {
            [_] if self.change.is_removal() => Some(DiffWarning::GuardDropped),
            _ => self.edit_or_command_warning(DiffWarning::GuardChanged),
        }
    }

    fn warning_in_checks(&self) -> Option<DiffWarning> {
        match self.keys {
            [_] if self.change.is_removal() => Some(DiffWarning::CheckDropped),
            [_, "max" | "min"] => self.loosens_limit().then_some(DiffWarning::CheckLoosened),
            _ => self.edit_or_command_warning(DiffWarning::CheckChanged),
        }
    }

    fn warning_in_protocol(&self) -> Option<DiffWarning> {
        let [key] = self.keys else {
            return None;
        };
        let change = self.change;
        let is_lowered_or_removed = change.is_decrease() || change.is_removal();
        match ProtocolKey::from_key(key)? {
            ProtocolKey::Repetitions => change.is_decrease().then_some(DiffWarning::FewerRuns),
            ProtocolKey::MaxRepetitions => is_lowered_or_removed.then_some(DiffWarning::FewerRuns),
            ProtocolKey::Budget => {
                // Beside `max_repetitions`, a new budget can only end the rounds sooner.
                let has_maximum = !self.old_manifest["protocol"]["max_repetitions"].is_null();
                let is_new_limit = change.is_addition() && has_maximum;
                (is_lowered_or_removed || is_new_limit).then_some(DiffWarning::FewerRuns)
            }
            ProtocolKey::Steady => is_lowered_or_removed.then_some(DiffWarning::ShorterWindow),
            ProtocolKey::Warmup | ProtocolKey::WarmupRuns => {
                change.is_decrease().then_some(DiffWarning::ShorterWarmup)
            }
            ProtocolKey::Control => change
                .is_switched_off()
                .then_some(DiffWarning::ControlDropped),
            ProtocolKey::AllowedFailures => {
                let is_raised = change.numeric_change() == NumericChange::NotDecreased;
                is_raised.then_some(DiffWarning::MoreFailuresAllowed)
            }
            ProtocolKey::Replacements => {
                let is_raised = change.numeric_change() == NumericChange::NotDecreased;
                is_raised.then_some(DiffWarning::MoreReplacements)
            }
            ProtocolKey::Interval
            | ProtocolKey::Order
            | ProtocolKey::Seed
            | ProtocolKey::Timeout
            | ProtocolKey::Cooldown => None,
        }
    }

    fn warning_in_phases(&self) -> Option<DiffWarning> {
        let change = self.change;
        match self.keys {
            [_] if change.is_removal() => Some(DiffWarning::PhaseDropped),
            [_, key]
                if WINDOW_KEYS.contains(key) && (change.is_decrease() || change.is_removal()) =>
            {
                Some(DiffWarning::ShorterWindow)
            }
            [_, "warmup"] if change.is_decrease() => Some(DiffWarning::ShorterWarmup),
            _ => self.warning_in_steps(),
        }
    }

    fn warning_in_steps(&self) -> Option<DiffWarning> {
        if self.loosens_load_limit() {
            return Some(DiffWarning::LoadLimitLoosened);
        }
        // A longer duration or a higher count does not make the scenario prove less.
        if self.change.numeric_change() == NumericChange::NotDecreased {
            return self.command_change();
        }
        self.edit_or_command_warning(DiffWarning::StepsChanged)
    }

    /// Whether a step lets more requests fail, or counts slower ones as meeting their objectives.
    fn loosens_load_limit(&self) -> bool {
        let is_lowered = self.change.is_decrease();
        match self.keys {
            [.., "max_errors"] => !is_lowered && !self.change.is_removal(),
            [.., "objectives", _] => !is_lowered && !self.change.is_addition(),
            _ => false,
        }
    }

    fn warning_in_matrix(&self) -> Option<DiffWarning> {
        match self.keys {
            [_] if self.change.removes_an_item() => Some(DiffWarning::CaseDropped),
            // A new variable of the matrix overrides the entry of `vars` with the same name. Any of
            // its values may be lower than that one.
            [name] if self.change.is_addition() => match self.old_manifest["vars"].get(name) {
                Some(_) => self.for_variable(name, NumericChange::Decreased),
                None => None,
            },
            _ => self.command_change(),
        }
    }

    fn warning_in_vars(&self) -> Option<DiffWarning> {
        match self.keys {
            [name, ..] => self.for_variable(name, self.change.numeric_change()),
            [] => self.command_change(),
        }
    }

    fn warning_in_artifacts(&self) -> Option<DiffWarning> {
        match self.keys {
            [_] if self.change.is_removal() => Some(DiffWarning::ArmRemoved),
            [_, "vars", name, ..] => self.for_variable(name, self.change.numeric_change()),
            _ => self.warning_in_hashed_paths(),
        }
    }

    /// The rules that `artifacts` and `inputs` share.
    fn warning_in_hashed_paths(&self) -> Option<DiffWarning> {
        match self.keys {
            [_, "sha256"] if !self.change.is_addition() => Some(DiffWarning::HashChanged),
            [_, "path" | "rev" | "image"] => Some(DiffWarning::PathChanged),
            _ => self.command_change(),
        }
    }

    /// The rules that `collectors` and `derived` share.
    fn warning_in_metric_definitions(&self) -> Option<DiffWarning> {
        self.edit_or_command_warning(DiffWarning::MetricRedefined)
    }

    fn warning_in_suite(&self) -> Option<DiffWarning> {
        let change = self.change;
        match self.keys {
            ["profile"] => Some(DiffWarning::SuiteChanged),
            ["minimums", _] if change.is_decrease() || change.is_switched_off() => {
                Some(DiffWarning::MinimumLowered)
            }
            // Only adding a whole scenario is harmless.
            ["scenarios"] | ["scenarios", _] if change.is_addition() => self.command_change(),
            ["scenarios", ..] => Some(DiffWarning::SuiteChanged),
            _ => self.command_change(),
        }
    }

    fn warning_in_launch(&self) -> Option<DiffWarning> {
        match self.keys {
            ["ready", ..] => self.command_change().or(Some(DiffWarning::SetupChanged)),
            ["exit_codes"] if self.change.adds_an_item() => Some(DiffWarning::MoreFailuresAllowed),
            ["discard" | "pty"] => Some(DiffWarning::SetupChanged),
            _ => self.command_change(),
        }
    }

    fn warning_in_baseline(&self) -> Option<DiffWarning> {
        match self.keys {
            [] => Some(DiffWarning::BaselineChanged),
            _ => self.command_change(),
        }
    }

    fn warning_in_secrets(&self) -> Option<DiffWarning> {
        match self.keys {
            [] if self.change.removes_an_item() => Some(DiffWarning::SecretExposed),
            _ => self.command_change(),
        }
    }

    fn warning_in_disruptive(&self) -> Option<DiffWarning> {
        match self.keys {
            [] if self.change.is_removal() => Some(DiffWarning::DisruptiveRemoved),
            _ => self.command_change(),
        }
    }

    /// Warns if the change is inside a command, or adds or removes a table that contains one.
    fn command_change(&self) -> Option<DiffWarning> {
        let change = self.change;
        let is_in_command = change
            .at
            .keys()
            .iter()
            .any(|key| COMMAND_KEYS.contains(key));
        let has_command = |value: &Value| !values_under_keys(value, &["command"]).is_empty();
        let contains_command = change.old.as_ref().is_some_and(has_command)
            || change.new.as_ref().is_some_and(has_command);
        if !is_in_command && !contains_command {
            return None;
        }
        if self.adds_entry_that_follows_the_windows() {
            return Some(DiffWarning::CommandAdded);
        }
        Some(DiffWarning::CommandChanged)
    }

    /// A teardown step and a check without `every` cannot change what was measured.
    fn adds_entry_that_follows_the_windows(&self) -> bool {
        let (None, Some(entry), [_]) = (&self.change.old, &self.change.new, self.keys) else {
            return false;
        };
        match Section::containing(&self.change.at) {
            Some(Section::Teardown) => true,
            Some(Section::Checks) => entry.get("every").is_none(),
            _ => false,
        }
    }

    /// Whether the change adds a step that may act on the app before or while it is measured.
    fn adds_acting_step(&self) -> bool {
        let (None, Some(entry)) = (&self.change.old, &self.change.new) else {
            return false;
        };
        let kinds = values_under_keys(entry, &["kind"]);
        let acts = |kind: &Value| ACTING_STEP_KINDS.iter().any(|acting| kind == acting);
        kinds.into_iter().any(acts) && !self.adds_entry_that_follows_the_windows()
    }

    /// Gives `warning` for any change but an addition. A changed command takes precedence.
    fn unless_added(&self, warning: DiffWarning) -> Option<DiffWarning> {
        let general = (!self.change.is_addition()).then_some(warning);
        self.command_change().or(general)
    }

    /// Gives `warning` if an existing entry of the section is edited or removed, but not if a whole
    /// entry is added. A changed command takes precedence.
    fn edit_or_command_warning(&self, warning: DiffWarning) -> Option<DiffWarning> {
        match self.keys {
            [] => self.command_change(),
            [_entry] if self.adds_acting_step() => self.command_change().or(Some(warning)),
            [_entry] => self.unless_added(warning),
            [_entry, ..] => self.command_change().or(Some(warning)),
        }
    }

    /// Whether a changed `min`, `max` or `max_regression` lets more values pass. A limit that was
    /// removed, or that cannot be compared with the old one, is assumed to.
    fn loosens_limit(&self) -> bool {
        let tightening = if self.change.at.last_key() == Some("min") {
            NumericChange::NotDecreased
        } else {
            NumericChange::Decreased
        };
        !self.change.is_addition() && self.change.numeric_change() != tightening
    }

    /// A changed variable gets the warning of the keys whose templates use it.
    fn for_variable(&self, name: &str, numeric_change: NumericChange) -> Option<DiffWarning> {
        let is_decrease = numeric_change == NumericChange::Decreased;
        let uses = self.variable_uses;
        if is_decrease && uses.in_windows.contains(name) {
            Some(DiffWarning::ShorterWindow)
        } else if is_decrease && uses.in_warmups.contains(name) {
            Some(DiffWarning::ShorterWarmup)
        } else if uses.in_commands.contains(name) || uses.in_files.contains(name) {
            Some(DiffWarning::CommandChanged)
        } else if uses.in_guards_and_checks.contains(name) {
            Some(DiffWarning::GuardOrCheckChanged)
        } else if uses.in_metrics.contains(name) {
            Some(DiffWarning::MetricRedefined)
        } else if uses.in_steps.contains(name) && numeric_change != NumericChange::NotDecreased {
            Some(DiffWarning::StepsChanged)
        } else {
            None
        }
    }
}

/// Which variables the templates of two manifests use, by the kind of key that they are under.
pub(super) struct VariableUses {
    in_windows: UsedVariables,
    in_warmups: UsedVariables,
    in_commands: UsedVariables,
    in_files: UsedVariables,
    in_guards_and_checks: UsedVariables,
    in_metrics: UsedVariables,
    in_steps: UsedVariables,
}

impl VariableUses {
    pub fn in_either(old: &Value, new: &Value) -> Self {
        let under = |keys: &[&str]| UsedVariables::under_keys([old, new], keys);
        Self {
            in_windows: under(&WINDOW_KEYS),
            in_warmups: under(&["warmup"]),
            in_commands: under(&COMMAND_KEYS),
            in_files: under(&FILE_KEYS),
            in_guards_and_checks: under(&[Section::Guards.key(), Section::Checks.key()]),
            in_metrics: under(&[Section::Collectors.key(), Section::Derived.key()]),
            in_steps: under(&STEP_KEYS),
        }
    }
}

#[derive(Default)]
struct UsedVariables {
    names: HashSet<String>,
    /// A template that uses `vars` as a whole, as in `vars[key]`, may use any variable.
    may_use_any: bool,
}

impl UsedVariables {
    fn under_keys(manifests: [&Value; 2], keys: &[&str]) -> Self {
        let mut used = Self::default();
        for manifest in manifests {
            let values = values_under_keys(manifest, keys);
            for reference in values.into_iter().flat_map(template_references) {
                used.may_use_any |= reference == "vars";
                used.names
                    .extend(reference.split('.').nth(1).map(str::to_owned));
            }
        }
        used
    }

    fn contains(&self, name: &str) -> bool {
        self.may_use_any || self.names.contains(name)
    }
}

/// The values at any depth in `value` whose key is one of `keys`.
fn values_under_keys<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a Value> {
    let mut values = Vec::new();
    match value {
        Value::Array(items) => {
            for item in items {
                values.extend(values_under_keys(item, keys));
            }
        }
        Value::Object(entries) => {
            for (key, child) in entries {
                if keys.contains(&key.as_str()) {
                    values.push(child);
                } else {
                    values.extend(values_under_keys(child, keys));
                }
            }
        }
        _ => {}
    }
    values
}
