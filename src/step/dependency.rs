//! What a step or a collector needs from the scenario that it is part of.

use crate::process::Stream;

/// Validation checks that the scenario provides this, and the engine orders its set-up by it.
pub enum Dependency<'a> {
    Nothing,
    /// An app, whether launched or attached to.
    App,
    /// An app that the runner launched.
    Launch,
    /// The output of the launched app or, in a service's `ready` step, the output of that service.
    /// Without a stream, it is both.
    Output(Option<Stream>),
    /// The output of the service with this name.
    Service(&'a str, Option<Stream>),
}
