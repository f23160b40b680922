//! Shows what `analysis` decided. Nothing here tests a difference or reaches a verdict.
//!
//! `sections` turns a `Summary` into sentences and tables, which a `ScenarioReport` gathers, and
//! `charts` turns it into chart geometry. `formats` prints those for a terminal, through the Jinja
//! templates in `templates/`, or for other tools. `documents` renders what is not the report of a
//! scenario: a plan, a history or a ledger. `text_layout` fits all of them to a terminal.

mod charts;
pub mod documents;
mod escape;
pub mod formats;
mod load_sweeps;
mod process_breakdown;
mod prompt_length_series;
mod regressions;
mod report_template;
mod scenario_report;
mod sections;
mod suite_report;
mod summary_index;
mod table;
mod text_layout;
mod value_text;

pub use documents::{Document, DocumentPart};
pub use escape::{is_unsafe_to_print, strip_control_characters};
pub use report_template::{OutputLanguage, ReportTemplate};
pub use sections::host_facts;
pub use table::Table;
pub use text_layout::table_text;
