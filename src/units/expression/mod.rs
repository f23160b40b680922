//! Arithmetic on quantities, as in `rss.max * (1 + vars.headroom) + 200 MB`.
//!
//! The `parser` compiles the text to `instruction`s in postfix order. The `evaluator` runs them on
//! a stack of `term`s, each of which carries its `dimension`, so that mixing units is an error.

mod dimension;
mod error;
mod evaluator;
mod instruction;
mod parser;
mod term;

pub use error::EvaluationError;
pub use evaluator::Expression;
pub use term::Term;
