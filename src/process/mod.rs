//! Process trees: keeping them, hearing what they print, and accounting for what they use.

pub mod accounting;
pub mod channel;
mod follow;
pub mod keeper;
mod output;
mod target;
mod tree;
pub mod wait;

pub use follow::FileFollower;
pub use keeper::Program;
pub use output::{CapturedOutput, LineSplitter, OutputLine, Stream};
pub use target::{AttachedTarget, LaunchedTarget, StopPolicy, Target, TargetScanner};
pub use tree::ProcessTree;
