//! The command line, with a file for each command. It parses arguments, prints, and picks the exit
//! code, and it is the only module that does any of those.

mod abort_message;
mod apply;
mod bench;
mod bisect;
mod commands;
mod compare;
mod console;
mod diff;
mod doctor;
mod exit_status;
mod explain;
mod history;
mod init;
mod interrupts;
mod key_value;
mod log_escape;
mod make_sample;
mod output;
mod override_args;
mod plan;
mod progress;
mod report;
mod runaway_guard;
mod schema;
mod validate;

pub use commands::main;
