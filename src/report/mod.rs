//! Reports: one view of a summary, rendered for a terminal or through Jinja templates. No statistics here.

mod breakdown;
mod comparisons;
mod derived;
mod index;
mod markdown;
mod runs;
mod setup;
mod sweep;
mod terminal;
mod view;

pub use markdown::markdown;
pub use setup::host_facts;
pub use terminal::{draw, plain, terminal};
pub use view::{Table, View};
