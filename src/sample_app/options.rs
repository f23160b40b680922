//! The sample app's command-line flags. Their doc comments are its `--help` text.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::units::{ByteSize, Span};

#[derive(Args, Debug)]
#[command(args_override_self = true)]
pub struct Options {
    /// Worker processes, besides the main one
    #[arg(long, default_value_t = 3)]
    pub workers: u16,
    /// Timer threads in each process
    #[arg(long, default_value_t = 2)]
    pub threads: u16,
    /// How often each timer fires
    #[arg(long, default_value = "1s")]
    pub poll: Span,
    /// The CPU that each firing uses
    #[arg(long, default_value = "0s")]
    pub work: Span,
    /// The private memory that each process holds
    #[arg(long, default_value = "0")]
    pub memory: ByteSize,
    /// Memory that all the processes share
    #[arg(long)]
    pub shared: Option<ByteSize>,
    /// The CPU used before the app says that it is listening
    #[arg(long, default_value = "0s")]
    pub startup_work: Span,
    /// Start a short-lived probe child this often
    #[arg(long)]
    pub probe_every: Option<Span>,
    /// How long each probe is busy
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
    /// Hold this much more memory for a moment, once
    #[arg(long)]
    pub spike: Option<ByteSize>,
    /// When the spike comes
    #[arg(long, default_value = "2s")]
    pub spike_after: Span,
    /// Append this much to the log file each second
    #[arg(long)]
    pub log_rate: Option<ByteSize>,
    /// The log file, for --log-rate
    #[arg(long, default_value = "/dev/null")]
    pub log: PathBuf,
    /// The size of a model that is loaded at the start, and again when SIGUSR1 toggles capture on
    #[arg(long, default_value = "0")]
    pub model: ByteSize,
    /// The CPU that loading the model uses
    #[arg(long, default_value = "0s")]
    pub load_work: Span,
    /// Unload the model after this long without capture
    #[arg(long)]
    pub keep_alive: Option<Span>,
    /// Exit this long after starting to listen
    #[arg(long)]
    pub exit_after: Option<Span>,
    /// A folder in which each process leaves its own account of what it used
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
