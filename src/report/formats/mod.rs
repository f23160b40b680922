//! The formats in which judged results are printed, whether they are of a scenario or of a suite.

mod ci;
mod csv_export;
mod dashboards;
mod go_benchmark;
mod json;
mod templated;
mod terminal;

pub use ci::{junit, pr_comment};
pub use csv_export::csv;
pub use dashboards::{bencher, github_action_benchmark};
pub use go_benchmark::go_benchmark;
pub use json::{summary_json, write_summary_json};
pub use templated::{html, markdown, with_template};
pub use terminal::terminal_text;
