//! Limits the work of checking a manifest as a whole.
//!
//! A limit on each regex or template is not enough, because a small manifest can have thousands of
//! them and repeat each for thousands of cases. So a command does its checking inside [`within`],
//! and all that runs there on the same thread draws on one budget: every layer, profile, case and
//! scenario of a suite. Outside of it nothing is counted, so a run that has started cannot exhaust
//! the budget.

use std::cell::RefCell;
use std::collections::HashMap;

use regex::Regex;

const MIB: usize = 1 << 20;

/// What a budget limits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    /// The bytes of manifest files, each time that they are read.
    ManifestText,
    /// The bytes of memory of the distinct regexes.
    RegexMemory,
    /// Template instructions, and other work that takes about as long as one.
    Steps,
    /// The bytes of rendered text, of each case's variables and of the list of metrics.
    ExpandedData,
}

impl Resource {
    const fn limit(self) -> usize {
        match self {
            Self::ManifestText => 8 * MIB,
            Self::RegexMemory => 64 * MIB,
            Self::Steps => 20_000_000,
            Self::ExpandedData => 256 * MIB,
        }
    }
}

/// More of this resource was needed than the budget has.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{}", describe_excess(*.0))]
pub struct BudgetExceeded(pub Resource);

fn describe_excess(resource: Resource) -> String {
    let limit = resource.limit();
    let mebibytes = limit / MIB;
    match resource {
        Resource::ManifestText => format!(
            "the manifest's files exceed the limit of {mebibytes} MiB in total, counted again for \
            each profile and each scenario of a suite"
        ),
        Resource::RegexMemory => format!(
            "the manifest's regexes exceed the limit of {mebibytes} MiB of memory in total; an \
            ASCII class such as `[a-z0-9_]` needs far less than `\\w`"
        ),
        Resource::Steps => format!(
            "the manifest's keys and templates exceed the limit of {limit} evaluation steps in \
            total, counted again for each arm and case"
        ),
        Resource::ExpandedData => format!(
            "the manifest's variables, rendered templates and metrics exceed the limit of \
            {mebibytes} MiB in total, counted again for each arm and case"
        ),
    }
}

#[derive(Default)]
struct Budget {
    /// Indexed by [`Resource`].
    spent: [usize; 4],
    exceeded: Option<BudgetExceeded>,
    /// The regexes that have been paid for, by their text.
    regexes: HashMap<String, Result<Regex, regex::Error>>,
}

thread_local! {
    static BUDGET: RefCell<Option<Budget>> = const { RefCell::new(None) };
}

/// Runs `job` on a new budget, or on the current one if this is called inside another job.
///
/// If the budget is exceeded, that is the error, whatever `job` returns. Its own result cannot be
/// trusted then, because some of its work was skipped.
pub fn within<T>(job: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let is_outermost = !is_active();
    if is_outermost {
        BUDGET.set(Some(Budget::default()));
    }
    let result = job();
    let outcome = check();
    if is_outermost {
        BUDGET.set(None);
    }
    outcome?;
    result
}

pub(super) fn is_active() -> bool {
    BUDGET.with_borrow(Option::is_some)
}

/// Counts `amount` of `resource` as used. The caller should stop once [`is_exceeded`].
pub fn record(resource: Resource, amount: usize) {
    BUDGET.with_borrow_mut(|budget| {
        let Some(budget) = budget else { return };
        let spent = &mut budget.spent[resource as usize];
        *spent = spent.saturating_add(amount);
        if *spent > resource.limit() {
            budget.exceeded.get_or_insert(BudgetExceeded(resource));
        }
    });
}

/// Counts `amount` of `resource` as used, and fails if this or any other limit is exceeded.
pub fn spend(resource: Resource, amount: usize) -> Result<(), BudgetExceeded> {
    record(resource, amount);
    check()
}

pub fn is_exceeded() -> bool {
    check().is_err()
}

fn check() -> Result<(), BudgetExceeded> {
    match BUDGET.with_borrow(|budget| budget.as_ref()?.exceeded) {
        Some(exceeded) => Err(exceeded),
        None => Ok(()),
    }
}

/// The result of compiling `text`, if the current job has paid for that already.
pub(super) fn remembered_regex(text: &str) -> Option<Result<Regex, regex::Error>> {
    BUDGET.with_borrow(|budget| budget.as_ref()?.regexes.get(text).cloned())
}

pub(super) fn remember_regex(text: &str, compiled: &Result<Regex, regex::Error>) {
    BUDGET.with_borrow_mut(|budget| {
        if let Some(budget) = budget {
            budget.regexes.insert(text.into(), compiled.clone());
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spend_most_steps() -> anyhow::Result<()> {
        record(Resource::Steps, Resource::Steps.limit() / 4 * 3);
        Ok(())
    }

    #[test]
    fn nested_jobs_share_a_budget_and_an_ignored_excess_still_fails() {
        let error = within(|| {
            within(spend_most_steps).unwrap();
            assert!(within(spend_most_steps).is_err());
            Ok(())
        });
        let exceeded = error.unwrap_err().downcast::<BudgetExceeded>().unwrap();
        assert_eq!(exceeded, BudgetExceeded(Resource::Steps));
    }

    #[test]
    fn separate_jobs_do_not_and_nothing_is_counted_between_them() {
        within(spend_most_steps).unwrap();
        assert_eq!(spend(Resource::Steps, usize::MAX), Ok(()));
        within(spend_most_steps).unwrap();
    }
}
