//! Process trees: launching and stopping them, capturing their output, and accounting for their
//! usage.

pub mod accounting;
mod client_command;
pub mod container;
mod control_command;
pub mod detached;
mod file_follower;
pub mod helper_process;
mod helper_registry;
pub mod keeper;
mod keeper_handle;
mod keeper_listener;
pub mod launch_log;
pub mod leftovers;
mod orphan_cleanup;
mod output;
mod process_tree;
pub mod systemd;
mod target;
mod tree_status;
pub mod wait;

pub use client_command::ClientCommand;
pub use control_command::{ControlCommand, ControlError};
pub use file_follower::FileFollower;
pub use keeper::{Program, StandardStreams};
pub use keeper_handle::IdleKeeper;
pub use output::{CapturedOutput, LastLines, LineSplitter, LogFileError, OutputLine, Stream};
pub use process_tree::{LaunchError, ProcessTree};
pub use target::{
    AttachedTarget, ContainerTarget, LaunchedTarget, StopPolicy, Target, TargetScanner, UnseenApp,
};
pub use tree_status::UnexpectedExit;
