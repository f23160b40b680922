//! The thing that a run measures: an app that we launch, or a process that we attach to.

mod attached;
mod interface;
mod launched;

pub use attached::AttachedTarget;
pub use interface::{Target, TargetScanner};
pub use launched::{LaunchedTarget, StopPolicy};
