//! Process trees: keeping them, hearing what they print, and accounting for what they use.

pub mod account;
pub mod channel;
mod follow;
pub mod keeper;
mod output;
mod tree;
pub mod wait;

pub use follow::Follower;
pub use keeper::Program;
pub use output::{Line, Lines, Output, Stream};
pub use tree::Tree;
