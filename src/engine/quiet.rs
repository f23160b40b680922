//! Waiting for a quiet host: for other `apply`s to end, and for what `preflight` asks.

use std::fs::{File, TryLockError};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{ApplyAbort, Event, Observer, attach};
use crate::manifest::{Manifest, Preflight};
use crate::platform::{self, Moment, Pid};
use crate::process::wait;
use crate::results::PowerSource;
use crate::units::{Span, Unit, format_value};

const LOAD_WINDOW: Duration = Duration::from_secs(1);

fn pause(length: Duration) {
    wait::until(Some(Moment::now() + length), || {
        wait::interrupted().then_some(())
    });
}

/// Asks `obstacle` until there is none.
fn outwait(
    limit: Span,
    every: Duration,
    observer: &dyn Observer,
    mut obstacle: impl FnMut() -> Option<String>,
) -> Option<ApplyAbort> {
    let (give_up, mut told) = (Moment::now() + limit.0, false);
    loop {
        let found = obstacle();
        if wait::interrupted() {
            return Some(ApplyAbort::Interrupted);
        }
        let why = found?;
        if Moment::now() >= give_up {
            return Some(ApplyAbort::Deferred(format!("the host is busy: {why}")));
        }
        if !std::mem::replace(&mut told, true) {
            observer.on_event(Event::Notice(format!(
                "waiting up to {limit}, because {why}"
            )));
        }
        pause(every.min(give_up - Moment::now()));
    }
}

/// The file is the lock that keeps other `apply`s from measuring. It is held unless there is a cut.
pub fn take_turn(limit: Span, observer: &dyn Observer) -> Result<(File, Option<ApplyAbort>)> {
    // Not under TMPDIR, which differs between users and jobs.
    let path =
        std::env::var_os("RUNNER_LOCK").map_or("/tmp/perf-runner.lock".into(), PathBuf::from);
    let open = || {
        if let Ok(new) = File::create_new(&path) {
            new.set_permissions(std::fs::Permissions::from_mode(0o644))?;
        }
        File::options()
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(&path)
    };
    let file = open().with_context(|| {
        format!(
            "cannot open the lock {}; RUNNER_LOCK can name another",
            path.display()
        )
    })?;
    let taken = || {
        matches!(file.try_lock(), Err(TryLockError::WouldBlock))
            .then(|| "another apply is measuring here".into())
    };
    let cut = outwait(limit, Duration::from_millis(100), observer, taken);
    Ok((file, cut))
}

pub fn preflight(manifest: &Manifest, observer: &dyn Observer) -> Option<ApplyAbort> {
    let (scenario, scope) = (&manifest.scenario, &manifest.arm_cases[0].scope);
    let attached = scenario
        .attach
        .as_ref()
        .and_then(|attach| attach::find(attach, scope).ok())
        .map(|process| process.pid);
    outwait(
        scenario.preflight.wait,
        Duration::from_secs(2),
        observer,
        || obstacle(&scenario.preflight, attached),
    )
}

fn obstacle(asked: &Preflight, attached: Option<Pid>) -> Option<String> {
    let own = std::process::id() as Pid;
    let is_ours = |pid| {
        platform::self_and_ancestors(pid).any(|above| above == own || Some(above) == attached)
    };
    let battery = || {
        (asked.mains && platform::power_source() == PowerSource::Battery)
            .then(|| "it is on battery".into())
    };
    let memory = || {
        let (least, free) = (asked.min_free_memory?.0, platform::available_memory()?);
        let [least_shown, free_shown] =
            [least, free].map(|bytes| format_value(bytes as f64, &Unit::bytes()));
        (free < least)
            .then(|| format!("{free_shown} of memory is available, and {least_shown} must be"))
    };
    let competitor = || {
        asked.competing.first()?;
        // The shell that started us may well have the pattern in its command line.
        let above: Vec<Pid> = platform::self_and_ancestors(own).collect();
        platform::list_processes()
            .into_iter()
            .find_map(|(process, identity)| {
                let texts = || [&identity.name].into_iter().chain(&identity.cmdline);
                let matches = asked
                    .competing
                    .iter()
                    .any(|pattern| texts().any(|text| pattern.is_match(text)));
                (matches && !above.contains(&process.pid) && !is_ours(process.pid))
                    .then(|| format!("{} ({}) is running", identity.name, process.pid))
            })
    };
    // The load average would still hold our own last run.
    let load = || {
        let most = asked.max_load?;
        let ours: Vec<Pid> = platform::list_processes()
            .into_iter()
            .map(|(process, _)| process.pid)
            .filter(|pid| is_ours(*pid))
            .collect();
        let spent = || {
            ours.iter()
                .filter_map(|pid| platform::process_cpu_time(*pid))
                .sum::<u64>()
        };
        let before = spent();
        let busy = platform::busy_cpus(|| pause(LOAD_WINDOW))?
            - spent().saturating_sub(before) as f64 / LOAD_WINDOW.as_nanos() as f64;
        (busy > most)
            .then(|| format!("other programs keep {busy:.2} CPUs busy, and `max_load` is {most}"))
    };
    battery().or_else(memory).or_else(competitor).or_else(load)
}
