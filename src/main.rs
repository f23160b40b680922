//! The `runner` binary.

fn main() -> std::process::ExitCode {
    perf_runner::main()
}
