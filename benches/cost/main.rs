//! What measuring costs: `runner` beside a sysinfo poller and a loop of the bare reads, all on the same
//! tree at the same time. `cargo bench --bench cost [-- PART…]`, where a part is trees, memory or overhead.

mod rivals;
mod subject;

use std::thread;
use std::time::{Duration, Instant};

use subject::Subject;

const WINDOW: Duration = Duration::from_secs(60);
const WAKING: &str = "--threads=7 --poll=1s --work=50us";
const ASLEEP: &str = "--threads=7 --poll=24h";

fn main() {
    let chosen: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    for (name, part) in [
        ("trees", trees as fn()),
        ("memory", memory),
        ("overhead", overhead),
    ] {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            part();
        }
    }
}

fn trees() {
    println!("CPU in % of one core over {WINDOW:?} at 1 Hz, for processes of 8 threads\n");
    println!(
        "| Tree | Sources | runner | sysinfo | bare reads | runner / sysinfo | runner / bare | µs a process a second |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (count, flags, descriptors) in [
        (17, WAKING, None),
        (200, ASLEEP, None),
        (2000, ASLEEP, Some(1024)),
    ] {
        for (sources, option) in [("best", None), ("unprivileged", Some("--unprivileged"))] {
            let app = format!("--workers={} {flags}", count - 1);
            let mut subject = Subject::start(&app, WINDOW, "1s", descriptors, option);
            let tree = subject.tree();
            assert_eq!(tree.len(), count);
            let (before, root) = (subject.cpu(), tree[0]);
            let poller = thread::spawn(move || rivals::sysinfo(root, WINDOW));
            let bare = thread::spawn(move || rivals::bare_reads(&tree, WINDOW));
            subject.await_end_of_window();
            let runner = subject.cpu() - before;
            let [runner, poller, bare] = [runner, poller.join().unwrap(), bare.join().unwrap()]
                .map(|cpu| cpu.div_duration_f64(WINDOW) * 100.0);
            subject.finish();
            let state = if flags == ASLEEP { "asleep" } else { "waking" };
            let limit = descriptors
                .map(|limit| format!(", `ulimit -n {limit}`"))
                .unwrap_or_default();
            println!(
                "| {count} {state}{limit} | {sources} | {runner:.3} | {poller:.2} | {bare:.3} | 1/{:.1} | {:.2} | {:.1} |",
                poller / runner,
                runner / bare,
                runner * 1e4 / count as f64,
            );
        }
    }
}

/// Sampling every 10 ms packs the samples of a long window into a short one.
fn memory() {
    let mut subject = Subject::start(
        &format!("--workers=16 {WAKING} --probe-every=50ms --churn=10ms"),
        WINDOW,
        "10ms",
        None,
        None,
    );
    thread::sleep(WINDOW / 10);
    let early = subject.memory();
    subject.await_end_of_window();
    let late = subject.memory();
    subject.finish();
    println!(
        "\nMemory of runner, keeper and warden on 17 processes with short-lived children and threads"
    );
    for (when, (peak, footprint)) in [("600", early), ("6,000", late)] {
        println!(
            "after about {when} samples: peak RSS, summed, {:.1} MB; PSS {:.1} MB",
            peak / 1e6,
            footprint / 1e6
        );
    }
}

fn overhead() {
    let time = |runs: u32| {
        let started = Instant::now();
        subject::apply_true(runs);
        started.elapsed()
    };
    let mut whole: Vec<_> = (0..11).map(|_| time(1)).collect();
    whole.sort();
    println!(
        "\nA run of `true`, start to stored: {:.1?} (mean of 300)",
        (time(301) - whole[5]) / 300
    );
    println!(
        "A whole `apply` of one such run, reports included: {:.1?} (median of 11)",
        whole[5]
    );
}
