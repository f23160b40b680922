//! A comment on a pull request: Markdown that fits GitHub's size limit and notifies nobody.
//!
//! `content` lists the comment's blocks, each with a priority. `size_limit` chooses how many lines
//! of each fit, and `block` writes them with whatever opens and closes them. The Markdown is never
//! cut after it has been written, so it is always well-formed.

mod block;
mod content;
mod size_limit;

pub use content::pr_comment;
