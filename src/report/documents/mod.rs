//! The output of the commands that show something other than a scenario's results.

mod document;
mod history;
mod ledger;
mod plan;

pub use document::{Document, DocumentPart};
pub use history::history_document;
pub use ledger::ledger_document;
pub use plan::{format_duration, minimum_duration, plan_document};
