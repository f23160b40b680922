//! The formats in which judged results are printed, whether they are of a scenario or of a suite.

mod csv_export;
mod dashboards;
mod go_benchmark;
mod json;
mod junit;
mod pr_comment;
mod templated;
mod terminal;

pub use csv_export::csv;
pub use dashboards::{BencherDurations, bencher, github_action_benchmark};
pub use go_benchmark::go_benchmark;
pub use json::{summary_json, write_summary_json};
pub use junit::junit;
pub use pr_comment::pr_comment;
pub use templated::{html, markdown, with_template};
pub use terminal::terminal_text;
