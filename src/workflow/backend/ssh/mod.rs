//! `apply --ssh`: measuring on another machine, through the user's own OpenSSH client.
//!
//! This machine (the client) starts the same runner on the remote host (the agent), sends it the
//! scenario and its files, and receives the results after each run.

mod agent;
mod backend;
mod client;
mod connection;
mod file_sync;
mod install;
mod protocol;
mod result_relay;

pub use agent::serve_ssh_agent;
pub use backend::SshBackend;
pub use protocol::AGENT_SUBCOMMAND;
