//! Starts the sample app's other processes, which all run this same executable.

use std::process::Command;

use super::options::Role;
use crate::platform::{self, process_control};

/// The command that runs the sample app again with the same flags, in another role.
pub fn command_for_role(role: Role) -> Command {
    let mut command = Command::new(platform::own_executable());
    process_control::set_arg0(&mut command, &role.process_name());
    command
        .args(std::env::args_os().skip(1))
        .args(["--role", role.flag_value()]);
    command
}
