//! The sample app's loads: timers, memory, probes, short threads, a spike and a log.

use std::fs::File;
use std::hint::black_box;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::options::Role;
use super::{Account, Options, again};
use crate::platform::{thread_cpu_time, workload};
use crate::units::ByteSize;

/// Uses this much CPU, however busy the machine is.
pub fn burn(amount: Duration) {
    if !amount.is_zero() {
        let end = thread_cpu_time() + amount;
        while thread_cpu_time() < end {}
    }
}

/// Memory that is resident.
pub fn hold(size: ByteSize) -> Vec<u8> {
    black_box(vec![1; size.0 as usize])
}

/// Calls `tick` on absolute deadlines, the first of them `offset` of a period from now.
fn every(period: Duration, offset: f64, mut tick: impl FnMut() + Send + 'static) {
    let mut next = Instant::now() + period.mul_f64(offset);
    thread::spawn(move || {
        loop {
            thread::sleep(next.saturating_duration_since(Instant::now()));
            tick();
            next += period;
        }
    });
}

pub fn timers(options: &Options, account: &Arc<Account>) {
    for thread in 1..=options.threads {
        let (work, account) = (options.work.0, account.clone());
        every(
            options.poll.0,
            f64::from(thread) / f64::from(options.threads),
            move || {
                burn(work);
                account.note(0);
            },
        );
    }
    account.note(0);
}

/// What the main process and each worker do alike. Returns the memory to hold on to.
pub fn settle_in(
    options: &Options,
    account: &Arc<Account>,
    shared: PathBuf,
) -> io::Result<Vec<u8>> {
    if options.shared.is_some() {
        workload::map_shared_file(&File::open(shared)?)?;
    }
    let memory = hold(options.memory);
    timers(options, account);
    Ok(memory)
}

/// Busy by the wall clock: reading its own CPU clock would bring the kernel's count up to date, which real
/// probes do not do for us.
pub fn probe(options: &Options, account: &Account) -> io::Result<()> {
    let end = Instant::now() + options.probe_work.0;
    while Instant::now() < end {}
    // A parent that waits accounts for its children itself, their exits included.
    if options.ignore_children {
        account.hand_in()
    } else {
        Ok(())
    }
}

/// The loads of the main process alone.
pub fn extras(options: &Options, account: &Arc<Account>) -> io::Result<()> {
    if let Some(period) = options.probe_every {
        let (account, waits) = (account.clone(), !options.ignore_children);
        every(period.0, 0.5, move || {
            let _ = again(Role::Probe)
                .spawn()
                .map(|mut probe| waits.then(|| probe.wait()));
            account.note_probe();
        });
    }
    if let Some(life) = options.churn {
        let account = account.clone();
        every(life.0, 0.0, move || {
            let account = account.clone();
            thread::spawn(move || {
                (0..4).for_each(|_| thread::sleep(life.0 / 4));
                account.note(0);
            });
        });
    }
    if let Some(size) = options.spike {
        let after = options.spike_after.0;
        thread::spawn(move || {
            thread::sleep(after);
            hold(size);
        });
    }
    if let Some(rate) = options.log_rate {
        const LINES_A_SECOND: u32 = 20;
        let (mut log, account) = (
            File::options()
                .create(true)
                .append(true)
                .open(&options.log)?,
            account.clone(),
        );
        let line =
            ".".repeat((rate.0 / u64::from(LINES_A_SECOND)).saturating_sub(1) as usize) + "\n";
        every(Duration::from_secs(1) / LINES_A_SECOND, 0.5, move || {
            account.note(
                log.write_all(line.as_bytes())
                    .map_or(0, |()| line.len() as u64),
            );
        });
    }
    account.note(0);
    Ok(())
}
