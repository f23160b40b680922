//! What must hold between the readings and the true usage.

use proptest::prelude::*;

use super::action::KernelAction::{
    Exec, Exit, ExitAsNamespaceInit, Fork, ForkIgnoringSigchld, Hide, LeaveCgroup, Reap,
    StopExitRecords, TakeSnapshot, Work,
};
use super::action::{actions_with, ordinary_actions};
use super::harness::{MAIN_GROUP, PROBE_GROUP, measure_lifetime, measure_window};
use super::kernel::{Privilege, UNRELATED_PROCESS_NAME};
use super::process::WORKER_THREAD_NAME;
use crate::results::Reading;

/// The most by which floating-point rounding may make two equal figures differ.
const EPSILON: f64 = 1e-9;

fn any_privilege() -> impl Strategy<Value = Privilege> {
    any::<bool>().prop_map(|is_privileged| {
        if is_privileged {
            Privilege::Privileged
        } else {
            Privilege::Unprivileged
        }
    })
}

/// Asserts that an exact reading equals the truth, and that a lower bound is not above it.
#[track_caller]
fn assert_consistent(reading: &Reading, truth: f64) {
    match reading {
        Reading::Exact(value) => assert!((value - truth).abs() < EPSILON, "{value} is not {truth}"),
        Reading::AtLeast(value, _) => {
            assert!(*value <= truth + EPSILON, "{value} is above {truth}");
        }
        Reading::Partial(..) => panic!("the accounting gives no partial values"),
        Reading::Absent(_) => {}
    }
}

#[track_caller]
fn assert_exact(reading: &Reading, truth: f64) {
    assert!(
        matches!(reading, Reading::Exact(_)),
        "{reading:?} should be {truth}"
    );
    assert_consistent(reading, truth);
}

/// Without privilege, the reading may also be a lower bound or absent.
#[track_caller]
fn assert_exact_if_privileged(privilege: Privilege, reading: &Reading, truth: f64) {
    match privilege {
        Privilege::Privileged => assert_exact(reading, truth),
        Privilege::Unprivileged => assert_consistent(reading, truth),
    }
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn nothing_is_lost_or_counted_twice_and_the_warmup_is_left_out(
        privilege in any_privilege(),
        warmup in ordinary_actions(),
        window in ordinary_actions(),
    ) {
        let (usage, truth) = measure_window(privilege, &warmup, &window);
        assert_exact(&usage.tree.cpu, truth.tree.cpu_seconds());
        assert_exact(&usage.tree.writes, truth.tree.writes as f64);
        assert_exact_if_privileged(privilege, &usage.tree.wakeups, truth.tree.wakeups as f64);

        let (main, descendant_cpu) = &usage.groups[MAIN_GROUP];
        assert_exact(&main.cpu, truth.main.cpu_seconds());
        assert_consistent(descendant_cpu, truth.descendant_cpu_seconds());
        let error = descendant_cpu.value().unwrap() - truth.descendant_cpu_seconds();
        prop_assert!(error.abs() < EPSILON);

        let cpu_in_rows: f64 = usage.rows.iter().filter_map(|row| row.usage.cpu.value()).sum();
        prop_assert!((cpu_in_rows + usage.unattributed - truth.tree.cpu_seconds()).abs() < EPSILON);
        for row in &usage.rows {
            prop_assert!(row.name != UNRELATED_PROCESS_NAME && row.name != WORKER_THREAD_NAME);
        }
    }

    #[test]
    fn a_whole_lifetime_is_exact_even_without_privilege(
        privilege in any_privilege(),
        actions in ordinary_actions(),
    ) {
        let (usage, truth) = measure_lifetime(privilege, &actions);
        assert_exact(&usage.tree.cpu, truth.tree.cpu_seconds());
        assert_exact(&usage.tree.writes, truth.tree.writes as f64);
        assert_exact(&usage.tree.wakeups, truth.tree.wakeups as f64);
    }

    #[test]
    fn children_that_nobody_waits_for_are_counted_or_make_a_lower_bound(
        privilege in any_privilege(),
        warmup in actions_with(ForkIgnoringSigchld),
        window in actions_with(ForkIgnoringSigchld),
    ) {
        let (usage, truth) = measure_window(privilege, &warmup, &window);
        assert_exact_if_privileged(privilege, &usage.tree.cpu, truth.tree.cpu_seconds());
        assert_consistent(&usage.tree.writes, truth.tree.writes as f64);
        assert_consistent(&usage.tree.wakeups, truth.tree.wakeups as f64);

        // A group's figure becomes a lower bound only when more than 1% of it may be missing.
        let (_, descendant_cpu) = &usage.groups[MAIN_GROUP];
        let measured = descendant_cpu.value().unwrap();
        let true_cpu = truth.descendant_cpu_seconds();
        prop_assert!(measured <= true_cpu + EPSILON);
        prop_assert!(descendant_cpu.reason().is_some() || measured * 1.01 + EPSILON >= true_cpu);
    }
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn the_children_of_a_pid_namespaces_first_process_are_counted_once(
        privilege in any_privilege(),
        warmup in actions_with(ExitAsNamespaceInit),
        window in actions_with(ExitAsNamespaceInit),
    ) {
        let (usage, truth) = measure_window(privilege, &warmup, &window);
        assert_exact_if_privileged(privilege, &usage.tree.cpu, truth.tree.cpu_seconds());
        assert_consistent(&usage.tree.writes, truth.tree.writes as f64);
        prop_assert!(!usage.left_cgroup);
    }

    #[test]
    fn cpu_outside_the_cgroup_is_counted(
        warmup in actions_with(LeaveCgroup),
        window in actions_with(LeaveCgroup),
    ) {
        let (usage, truth) = measure_window(Privilege::Privileged, &warmup, &window);
        if truth.left_cgroup_at_an_edge || truth.cpu_outside_cgroup == 0 {
            prop_assert_eq!(usage.left_cgroup, truth.left_cgroup_at_an_edge);
            assert_exact(&usage.tree.cpu, truth.tree.cpu_seconds());
        } else {
            // Only the cross-check shows a process that left and exited inside the window. It
            // allows for 1%, and for the rounding of the counters of reaped children.
            let missing = truth.tree.cpu_seconds() - usage.tree.cpu.value().unwrap();
            prop_assert!((-EPSILON..0.01 * truth.tree.cpu_seconds() + 0.02).contains(&missing));
        }
    }

    #[test]
    fn nothing_is_called_exact_without_a_hidden_process(
        privilege in any_privilege(),
        warmup in actions_with(Hide),
        window in actions_with(Hide),
    ) {
        let (usage, truth) = measure_window(privilege, &warmup, &window);
        assert_consistent(&usage.tree.cpu, truth.tree.cpu_seconds());
        assert_consistent(&usage.tree.writes, truth.tree.writes as f64);
        assert_consistent(&usage.tree.wakeups, truth.tree.wakeups as f64);
        assert_consistent(&usage.groups[MAIN_GROUP].1, truth.descendant_cpu_seconds());
        prop_assert!(usage.hidden_processes == 0 || usage.tree.rss.reason().is_some());
    }
}

#[test]
fn a_child_that_was_never_sampled_is_identified_only_by_exit_records() {
    let run_probe = [Fork(0), Exec(1, "probe"), Work(1, 5), Exit(1), Reap(0)];

    let (with_records, _) = measure_window(Privilege::Privileged, &[], &run_probe);
    let (probe, _) = &with_records.groups[PROBE_GROUP];
    assert_exact(&probe.cpu, 0.005);

    let (without_records, _) = measure_window(Privilege::Unprivileged, &[], &run_probe);
    let (probe, _) = &without_records.groups[PROBE_GROUP];
    assert!(matches!(probe.cpu, Reading::Absent(_)));
    let (_, descendant_cpu) = &without_records.groups[MAIN_GROUP];
    assert_exact(descendant_cpu, 0.005);
    assert_eq!(without_records.unattributed, 0.005);
}

#[test]
fn the_example_in_the_module_documentation_holds() {
    let warmup = [Fork(0), Exec(1, "probe"), Work(0, 100), Work(1, 30)];
    let up_to_snapshot_2 = [Work(0, 20), Work(1, 20), TakeSnapshot];
    let up_to_snapshot_3 = [Work(0, 10), Work(1, 30), Exit(1), Reap(0)];
    let window = [&up_to_snapshot_2[..], &up_to_snapshot_3[..]].concat();

    let (without_records, _) = measure_window(Privilege::Unprivileged, &warmup, &window);
    assert_exact(&without_records.tree.cpu, 0.080);
    let (main, _) = &without_records.groups[MAIN_GROUP];
    assert_exact(&main.cpu, 0.030);
    let (probe, _) = &without_records.groups[PROBE_GROUP];
    assert!(matches!(probe.cpu, Reading::AtLeast(0.020, _)));
    assert_eq!(without_records.unattributed, 0.030);

    let (with_records, _) = measure_window(Privilege::Privileged, &warmup, &window);
    let (probe, _) = &with_records.groups[PROBE_GROUP];
    assert_exact(&probe.cpu, 0.050);
}

#[test]
fn an_exit_without_a_record_shows_that_records_are_missing() {
    let window = [StopExitRecords, Work(1, 6), Exit(1), Reap(0)];
    let (usage, truth) = measure_window(Privilege::Privileged, &[Fork(0)], &window);
    assert!(!usage.all_exits_recorded);
    assert!(matches!(usage.tree.wakeups, Reading::AtLeast(0.0, _)));
    assert_exact(&usage.tree.cpu, truth.tree.cpu_seconds());
}

#[test]
fn a_child_has_the_same_cpu_whenever_a_sample_catches_it() {
    let run_probe = [
        Fork(0),
        Work(1, 3),
        Exec(1, "probe"),
        Work(1, 5),
        Exit(1),
        Reap(0),
    ];
    for position in 0..run_probe.len() {
        let (before, after) = run_probe.split_at(position);
        // The second child is never sampled, so its command line is not known.
        let window = [before, &[TakeSnapshot], after, &run_probe].concat();
        let (usage, _) = measure_window(Privilege::Privileged, &[], &window);
        assert_exact(&usage.groups[PROBE_GROUP].0.cpu, 0.016);
        assert_exact(&usage.groups[MAIN_GROUP].1, 0.016);
    }
}

#[test]
fn a_long_running_process_keeps_its_cpu_in_its_group_when_it_is_renamed() {
    let as_probe = [
        Fork(0),
        Exec(1, "probe"),
        TakeSnapshot,
        Work(1, 40),
        TakeSnapshot,
    ];
    let window = [&as_probe[..], &[Exec(1, "helper"), Work(1, 5)]].concat();
    let (usage, _) = measure_window(Privilege::Privileged, &[], &window);
    assert_exact(&usage.groups[PROBE_GROUP].0.cpu, 0.040);
}
