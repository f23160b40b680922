//! The sample app's command-line flags. Their doc comments are its `--help` text.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::units::{ByteSize, Span};

#[derive(Args, Debug)]
#[command(args_override_self = true)]
pub struct Options {
    /// The number of worker processes, in addition to the main process
    #[arg(long, default_value_t = 3)]
    pub workers: u16,
    /// The number of timer threads in each process
    #[arg(long, default_value_t = 2)]
    pub threads: u16,
    /// How often each timer fires
    #[arg(long, default_value = "1s")]
    pub poll: Span,
    /// The CPU time to use each time that a timer fires
    #[arg(long, default_value = "0s")]
    pub work: Span,
    /// The private memory that each process holds
    #[arg(long, default_value = "0")]
    pub memory: ByteSize,
    /// The amount of memory that all the processes share
    #[arg(long)]
    pub shared: Option<ByteSize>,
    /// The CPU time to use at start-up, before the app prints that it is listening
    #[arg(long, default_value = "0s")]
    pub startup_work: Span,
    /// Start a short-lived child process (a probe) at this interval
    #[arg(long)]
    pub probe_every: Option<Span>,
    /// How long each probe keeps the CPU busy
    #[arg(long, default_value = "5ms")]
    pub probe_work: Span,
    /// Ignore SIGCHLD instead of waiting for the probes
    #[arg(long)]
    pub ignore_children: bool,
    /// Also run the timers in a double-forked daemon, which outlives the app
    #[arg(long)]
    pub daemon: bool,
    /// Keep starting threads that live this long
    #[arg(long)]
    pub churn: Option<Span>,
    /// Allocate this much extra memory once, and free it a moment later
    #[arg(long)]
    pub spike: Option<ByteSize>,
    /// How long to wait before the memory spike
    #[arg(long, default_value = "2s")]
    pub spike_after: Span,
    /// Append this much to the log file each second
    #[arg(long)]
    pub log_rate: Option<ByteSize>,
    /// The log file, for --log-rate
    #[arg(long, default_value = "/dev/null")]
    pub log: PathBuf,
    /// The size of a simulated model. It is loaded at start-up, and reloaded if necessary when
    /// SIGUSR1 turns capture on
    #[arg(long, default_value = "0")]
    pub model: ByteSize,
    /// The CPU time to use for loading the model
    #[arg(long, default_value = "0s")]
    pub load_work: Span,
    /// Unload the model after this long without capture
    #[arg(long)]
    pub keep_alive: Option<Span>,
    /// Exit this long after starting to listen
    #[arg(long)]
    pub exit_after: Option<Span>,
    /// A folder in which each process records its own resource usage
    #[arg(long)]
    pub account: Option<PathBuf>,
    #[arg(long, hide = true, default_value = "app")]
    pub role: Role,
}

// Which of the sample app's processes this one is. `roles.rs` has a function for each.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Role {
    App,
    Worker,
    Probe,
    /// The middle of the double fork.
    Forker,
    Daemon,
}

impl Role {
    /// The name under which a process in this role shows in `ps` and in reports.
    pub fn process_name(self) -> String {
        format!("sample-{}", self.flag_value())
    }

    /// The value of `--role` that selects this role.
    pub fn flag_value(self) -> &'static str {
        match self {
            Self::App => "app",
            Self::Worker => "worker",
            Self::Probe => "probe",
            Self::Forker => "forker",
            Self::Daemon => "daemon",
        }
    }
}
