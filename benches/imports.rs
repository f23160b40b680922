//! The peak memory of `compare` on the largest files that it accepts from other tools.
//!
//! Run it with `cargo bench --bench imports`. Each shape of file reaches one or more of the limits
//! in `docs/limits.md`, and is compared with itself in every report format.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const FORMATS: [&str; 10] = [
    "text",
    "md",
    "html",
    "json",
    "csv",
    "pr-comment",
    "junit",
    "go",
    "bencher",
    "github-action-benchmark",
];

type Shape = fn(&mut dyn Write) -> io::Result<()>;

const SHAPES: [(&str, Shape); 8] = [
    ("200,000 JSON lines", json_lines),
    ("200,000 JSON lines with long labels", |file| {
        long_labels(file, 200_000, 5_000)
    }),
    ("25,000 cases with long labels", |file| {
        long_labels(file, 100_000, 25_000)
    }),
    ("200,000 Go results in 255 MiB of log lines", go_with_log),
    ("25,000 Go benchmarks", go_cases),
    ("44 cases of 999 metrics", many_metrics),
    ("199,000 skipped runs", skipped_runs),
    ("25,000 hyperfine commands", hyperfine_commands),
];

fn json_lines(file: &mut dyn Write) -> io::Result<()> {
    for row in 0..200_000 {
        let (case, value) = (row % 10, fastrand::f64());
        let values = format!(r#""a_s":{value},"b_s":{value},"c_s":{value},"d_s":{value}"#);
        writeln!(file, r#"{{"case":"c{case}",{values}}}"#)?;
    }
    Ok(())
}

fn long_labels(file: &mut dyn Write, rows: u32, cases: u32) -> io::Result<()> {
    for row in 0..rows {
        let label = format!("{:x>37}", row % cases);
        let labels = format!(r#""a":"{label}","b":"{label}","c":"{label}","d":"{label}""#);
        writeln!(file, r#"{{{labels},"time_s":{}}}"#, fastrand::f64())?;
    }
    Ok(())
}

fn go_with_log(file: &mut dyn Write) -> io::Result<()> {
    let log_line = "x".repeat(1_280);
    for row in 0..200_000 {
        let (case, time) = (row % 10, fastrand::u32(100..200));
        let values = format!("{time} ns/op 1 B/op 1 allocs/op 1 MB/s");
        writeln!(file, "{log_line}\nBenchmarkA{case}-8 1 {values}")?;
    }
    Ok(())
}

fn go_cases(file: &mut dyn Write) -> io::Result<()> {
    for row in 0..100_000 {
        let (case, time) = (row % 25_000, fastrand::u32(100..200));
        writeln!(file, "BenchmarkA{case}-8 1 {time} ns/op")?;
    }
    Ok(())
}

fn many_metrics(file: &mut dyn Write) -> io::Result<()> {
    for row in 0..1_000 {
        write!(file, r#"{{"case":"c{}""#, row % 44)?;
        for metric in 0..999 {
            write!(file, r#","m{metric}_s":{}"#, fastrand::f64())?;
        }
        writeln!(file, "}}")?;
    }
    Ok(())
}

fn skipped_runs(file: &mut dyn Write) -> io::Result<()> {
    for _ in 0..1_000 {
        writeln!(file, r#"{{"a_s":1,"b_s":1,"c_s":1,"d_s":1}}"#)?;
    }
    for _ in 0..199_000 {
        writeln!(file, r#"{{"skipped":true}}"#)?;
    }
    Ok(())
}

fn hyperfine_commands(file: &mut dyn Write) -> io::Result<()> {
    write!(file, r#"{{"results":["#)?;
    for index in 0..25_000 {
        let separator = if index == 0 { "" } else { "," };
        let times = [(); 4].map(|()| fastrand::f64());
        write!(file, r#"{separator}{{"command":"c","times":{times:?}}}"#)?;
    }
    writeln!(file, "]}}")
}

fn main() -> io::Result<()> {
    let dir = tempfile::tempdir()?;
    let path = dir.path().join("results");
    fastrand::seed(1);
    println!("| File | Size | Highest peak memory | In format | Longest time |");
    println!("|---|---|---|---|---|");
    for (name, shape) in SHAPES {
        let mut file = BufWriter::new(File::create(&path)?);
        shape(&mut file)?;
        file.flush()?;

        let mut highest = (0, "");
        let mut longest_seconds = 0.0_f64;
        for format in FORMATS {
            let started = Instant::now();
            highest = highest.max((peak_bytes(&path, format)?, format));
            longest_seconds = longest_seconds.max(started.elapsed().as_secs_f64());
        }
        let size_mb = path.metadata()?.len() / 1_000_000;
        let (peak_mb, format) = (highest.0 / 1_000_000, highest.1);
        println!("| {name} | {size_mb} MB | {peak_mb} MB | {format} | {longest_seconds:.1} s |");
    }
    Ok(())
}

/// The peak resident memory of a comparison of the file at `path` with itself.
#[allow(unsafe_code)]
fn peak_bytes(path: &Path, format: &str) -> io::Result<i64> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_runner"));
    command.arg("compare").args([path, path]);
    command.args(["--format", format]).stdout(Stdio::null());
    let pid = command.spawn()?.id() as libc::pid_t;

    let mut status = 0;
    // SAFETY: `rusage` consists of integers, for which zero is a valid value.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers refer to local variables that outlive the call.
    if unsafe { libc::wait4(pid, &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    assert_eq!(status, 0, "the comparison was refused or failed");
    let bytes_per_unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Ok(usage.ru_maxrss * bytes_per_unit)
}
