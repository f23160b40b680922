//! The files that `runner init` creates: a copy of a shipped scenario, or a new scenario around
//! the user's own command.

mod shipped_scenarios;
mod starter_files;
mod user_command;

pub use shipped_scenarios::shipped_scenario_names;
pub use starter_files::{StarterFile, display_part_file, files_for_shipped_scenario, schema_file};
pub use user_command::{CommandLifetime, UserCommand};
