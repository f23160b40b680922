//! Runs the accounting on the snapshots of the simulated kernel.

use super::action::KernelAction;
use super::kernel::{
    KEEPER_PID, MAIN_NAME, MAIN_PID, Privilege, SimulatedKernel, SnapshotKind, TrueWindowUsage,
};
use crate::platform::{Moment, TreeRoot};
use crate::process::accounting::process_matcher::ProcessMatcher;
use crate::process::accounting::tree_accounting::TreeAccounting;
use crate::process::accounting::usage::WindowUsage;

/// The index of the group that matches the main process.
pub const MAIN_GROUP: usize = 0;
/// The index of the group that matches the processes named `probe`.
pub const PROBE_GROUP: usize = 1;

/// Performs `warmup`, and then measures a window in which `window` is performed. Returns what was
/// measured, and the truth.
pub fn measure_window(
    privilege: Privilege,
    warmup: &[KernelAction],
    window: &[KernelAction],
) -> (WindowUsage, TrueWindowUsage) {
    let mut simulation = AccountingSimulation::launch(privilege);
    simulation.perform(warmup);
    simulation.open_window();
    simulation.perform(window);
    simulation.close_window()
}

/// Measures the tree from its launch until, after `actions`, all its processes have been reaped.
/// Returns what was measured, and the truth.
pub fn measure_lifetime(
    privilege: Privilege,
    actions: &[KernelAction],
) -> (WindowUsage, TrueWindowUsage) {
    let mut simulation = AccountingSimulation::launch(privilege);
    simulation.perform(actions);
    simulation.kernel.end_all_processes();
    simulation.close_window()
}

struct AccountingSimulation {
    kernel: SimulatedKernel,
    accounting: TreeAccounting,
}

impl AccountingSimulation {
    fn launch(privilege: Privilege) -> Self {
        // This group puts a process whose command line was seen into another bucket than one whose
        // command line was not.
        let by_cmdline = ProcessMatcher {
            name: None,
            cmdline: "--flag".parse().ok(),
        };
        let groups = vec![group_named(MAIN_NAME), group_named("probe"), by_cmdline];
        let mut accounting = TreeAccounting::new(TreeRoot::Keeper(KEEPER_PID), groups);
        accounting.launched(MAIN_PID, Moment::default());
        Self {
            kernel: SimulatedKernel::launch(privilege),
            accounting,
        }
    }

    fn perform(&mut self, actions: &[KernelAction]) {
        for &action in actions {
            self.kernel.perform(action);
            // The accounting can allow for a process that ignores `SIGCHLD` only once a sample has
            // shown that it does, so each one is sampled as soon as it starts.
            if matches!(action, KernelAction::TakeSnapshot)
                || self.kernel.has_unsampled_sigchld_ignorer()
            {
                self.record_snapshot(SnapshotKind::Periodic);
            }
        }
    }

    fn open_window(&mut self) {
        self.record_snapshot(SnapshotKind::WindowEdge);
        self.accounting.open_window();
        self.kernel.truth = TrueWindowUsage {
            left_cgroup_at_an_edge: self.kernel.has_process_outside_cgroup(),
            ..TrueWindowUsage::default()
        };
    }

    fn close_window(mut self) -> (WindowUsage, TrueWindowUsage) {
        self.record_snapshot(SnapshotKind::WindowEdge);
        self.kernel.truth.left_cgroup_at_an_edge |= self.kernel.has_process_outside_cgroup();
        (self.accounting.usage(), self.kernel.truth)
    }

    fn record_snapshot(&mut self, kind: SnapshotKind) {
        self.accounting.record(&self.kernel.take_snapshot(kind));
    }
}

fn group_named(name: &str) -> ProcessMatcher {
    ProcessMatcher {
        name: name.parse().ok(),
        cmdline: None,
    }
}
