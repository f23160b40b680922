//! Reports: one view of a summary, rendered for a terminal, through Jinja templates, or for other tools.
//! No statistics here.

mod breakdown;
mod chart;
mod comparisons;
mod derived;
mod document;
pub mod export;
mod findings;
mod index;
mod jinja;
pub mod ledger;
mod markdown;
mod pictures;
pub mod plan;
mod runs;
mod setup;
mod sweep;
mod terminal;
mod timeline;
pub mod trend;
mod view;

pub use document::{Document, Part};
pub use jinja::ReportTemplate;
pub use setup::host_facts;
pub use terminal::{render_table, strip_control_characters};
pub use view::Table;

pub use crate::analysis::JudgedResults;
