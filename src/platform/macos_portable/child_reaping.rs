//! Reaps the keeper's children with their final counters. launchd adopts all orphans, so the keeper
//! can only watch those, and not reap them.

use std::sync::Arc;

use super::xnu_calls::XnuCalls;
use crate::platform::clock::Moment;
use crate::platform::process_id::{Pid, ProcessId, ProcessIdentity};
use crate::platform::tree_snapshot::{ProcessSample, ReapResult, ReapedProcess};

/// Reaps one child that has exited, if there is one. Does not block. It only reports `NoChildren`
/// once the orphans are gone too.
pub fn reap_child<K: XnuCalls>(
    kernel: &mut K,
    has_live_descendants: impl FnOnce(&K) -> bool,
) -> ReapResult {
    match kernel.peek_exited_child() {
        Ok(Some(pid)) => ReapResult::Done(Box::new(reap_zombie(kernel, pid))),
        Ok(None) => ReapResult::NoneHasExited,
        Err(_) if has_live_descendants(kernel) => ReapResult::NoneHasExited,
        Err(_) => ReapResult::NoChildren,
    }
}

/// Reads the final counters of the zombie `pid`, and reaps it. The counters are passed on raw,
/// because the scanner needs its earlier readings of the process to interpret them.
fn reap_zombie(kernel: &mut impl XnuCalls, pid: Pid) -> ReapedProcess {
    let at = Moment::now();
    let zombie = kernel.read_process(pid).unwrap_or_default();
    let raw_rusage = kernel.raw_rusage(pid);
    let ignores_sigchld = kernel.ignores_sigchld(pid);
    let (exit, peak_rss) = kernel.wait_for_child(pid);
    let process = ProcessSample {
        id: ProcessId { pid, ..zombie.id },
        parent: zombie.parent,
        identity: Arc::new(ProcessIdentity {
            name: zombie.name,
            cmdline: None,
        }),
        ended: true,
        ignores_sigchld,
        peak_rss,
        ..ProcessSample::default()
    };
    ReapedProcess {
        unknown_peak_limit: 0,
        process,
        wakeups: 0,
        raw: raw_rusage,
        exit,
        at,
    }
}
