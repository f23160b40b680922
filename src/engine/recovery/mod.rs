//! Cleans up after an `apply` that was killed, and restores production.
//!
//! If only the runner dies, its `watchdog` does this at once. If that dies too, the next `apply` on
//! the host does, in `abandoned`. Both run the teardown through `stored_teardown`.

mod abandoned;
mod stored_teardown;
pub mod watchdog;

pub use abandoned::{recover, recover_first};
pub use stored_teardown::describe_pending_teardowns;
pub use watchdog::Watchdog;
