//! What measuring costs: the CPU, memory and time that `runner` itself uses. It needs Linux.
//!
//! Run it with `cargo bench --bench cost [-- PART…]`. The parts are:
//!
//! - `trees`: the runner's CPU beside that of two other pollers, all on one process tree at once.
//! - `memory`: the runner's memory early and late in a window with many samples.
//! - `overhead`: the time that a run and an `apply` take when the app does nothing.

mod other_pollers;
mod process_info;
mod watched_apply;

use std::thread;
use std::time::{Duration, Instant};

use watched_apply::{ApplySettings, WatchedApply};

const WINDOW: Duration = Duration::from_secs(60);

/// What each process of the sample app does.
struct Activity {
    label: &'static str,
    app_flags: &'static str,
}

const WAKING: Activity = Activity {
    label: "waking",
    app_flags: "--threads=7 --poll=1s --work=50us",
};

const ASLEEP: Activity = Activity {
    label: "asleep",
    app_flags: "--threads=7 --poll=24h",
};

/// A process tree to measure.
struct Tree {
    process_count: usize,
    activity: Activity,
    /// The runner's soft limit on open files, if it is to be lowered.
    descriptor_limit: Option<u32>,
}

const TREES: [Tree; 3] = [
    Tree {
        process_count: 17,
        activity: WAKING,
        descriptor_limit: None,
    },
    Tree {
        process_count: 200,
        activity: ASLEEP,
        descriptor_limit: None,
    },
    Tree {
        process_count: 2000,
        activity: ASLEEP,
        descriptor_limit: Some(1024),
    },
];

/// The CPU that each way of watching a tree used, in percent of one core.
struct PollingCost {
    runner: f64,
    sysinfo: f64,
    bare_reads: f64,
}

fn main() {
    // Cargo passes flags of its own, such as `--bench`.
    let parts: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let is_selected = |name: &str| parts.is_empty() || parts.iter().any(|part| part == name);
    if is_selected("trees") {
        bench_trees();
    }
    if is_selected("memory") {
        bench_memory();
    }
    if is_selected("overhead") {
        bench_overhead();
    }
}

fn bench_trees() {
    println!("CPU in % of one core over {WINDOW:?} at 1 Hz, for processes of 8 threads\n");
    println!(
        "| Tree | Sources | runner | sysinfo | bare reads | runner / sysinfo | runner / bare | µs a process a second |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for tree in &TREES {
        for (sources, apply_flag) in [("best", None), ("unprivileged", Some("--unprivileged"))] {
            let cost = measure_polling_cost(tree, apply_flag);
            print_tree_row(tree, sources, &cost);
        }
    }
}

fn measure_polling_cost(tree: &Tree, apply_flag: Option<&str>) -> PollingCost {
    let worker_count = tree.process_count - 1;
    let mut apply = WatchedApply::start(&ApplySettings {
        app_flags: &format!("--workers={worker_count} {}", tree.activity.app_flags),
        window: WINDOW,
        interval: "1s",
        descriptor_limit: tree.descriptor_limit,
        apply_flag,
    });
    let app_pids = apply.app_pids();
    assert_eq!(app_pids.len(), tree.process_count);
    let main_pid = app_pids[0];

    let cpu_before = apply.runner_cpu_time();
    let sysinfo = thread::spawn(move || other_pollers::poll_with_sysinfo(main_pid, WINDOW));
    let bare_reads = thread::spawn(move || other_pollers::poll_with_bare_reads(&app_pids, WINDOW));
    apply.wait_for_end_of_window();
    let runner_cpu = apply.runner_cpu_time() - cpu_before;

    let percent_of_core = |cpu: Duration| cpu.div_duration_f64(WINDOW) * 100.0;
    let cost = PollingCost {
        runner: percent_of_core(runner_cpu),
        sysinfo: percent_of_core(sysinfo.join().unwrap()),
        bare_reads: percent_of_core(bare_reads.join().unwrap()),
    };
    apply.finish();
    cost
}

fn print_tree_row(tree: &Tree, sources: &str, cost: &PollingCost) {
    let count = tree.process_count;
    let state = tree.activity.label;
    let limit = match tree.descriptor_limit {
        Some(limit) => format!(", `ulimit -n {limit}`"),
        None => String::new(),
    };
    // One percent of a core is 10,000 µs of CPU time a second.
    let microseconds_per_process = cost.runner * 1e4 / count as f64;
    println!(
        "| {count} {state}{limit} | {sources} | {:.3} | {:.2} | {:.3} | 1/{:.1} | {:.2} | {:.1} |",
        cost.runner,
        cost.sysinfo,
        cost.bare_reads,
        cost.sysinfo / cost.runner,
        cost.runner / cost.bare_reads,
        microseconds_per_process,
    );
}

fn bench_memory() {
    let mut apply = WatchedApply::start(&ApplySettings {
        app_flags: &format!(
            "--workers=16 {} --probe-every=50ms --churn=10ms",
            WAKING.app_flags
        ),
        window: WINDOW,
        // At this interval, one minute gives as many samples as a much longer window would.
        interval: "10ms",
        descriptor_limit: None,
        apply_flag: None,
    });
    thread::sleep(WINDOW / 10);
    let early = apply.runner_memory();
    apply.wait_for_end_of_window();
    let late = apply.runner_memory();
    apply.finish();
    println!(
        "\nMemory of runner, keeper and watchdog on 17 processes with short-lived children and threads"
    );
    for (samples, memory) in [("600", early), ("6,000", late)] {
        println!(
            "after about {samples} samples: peak RSS, summed, {:.1} MB; PSS {:.1} MB",
            memory.peak_rss / 1e6,
            memory.pss / 1e6
        );
    }
}

fn bench_overhead() {
    let mut single_run_times: Vec<Duration> = (0..11).map(|_| time_apply_of_true(1)).collect();
    single_run_times.sort();
    let single_run_median = single_run_times[single_run_times.len() / 2];
    // Subtracting an `apply` of one run leaves 300 runs without the fixed cost of an `apply`.
    let time_per_run = (time_apply_of_true(301) - single_run_median) / 300;
    println!("\nA run of `true`, start to stored: {time_per_run:.1?} (mean of 300)");
    println!(
        "A whole `apply` of one such run, reports included: {single_run_median:.1?} (median of 11)"
    );
}

fn time_apply_of_true(runs: u32) -> Duration {
    let started = Instant::now();
    watched_apply::apply_true(runs);
    started.elapsed()
}
