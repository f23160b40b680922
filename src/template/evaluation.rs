//! Runs the engine on one template, within the limits on that template and on the whole job.

use std::sync::LazyLock;

use minijinja::{Environment, ErrorKind};

use super::budget::{self, Resource};
use super::depth::check_depth;
use super::engine_calls::watched;
use super::error::TemplateError;
use super::jinja::{JINJA, MAX_INSTRUCTIONS};

/// The engine does not say how much fuel a failed template or an expression has used. So a template
/// is tried with each of these amounts until one is enough, and is charged for all that it was given.
const FUEL_PER_ATTEMPT: [u64; 5] = [16, 128, 1024, 8192, MAX_INSTRUCTIONS];
/// What parsing costs, compared with executing one instruction.
const STEPS_PER_TOKEN: usize = 2;
const TEXT_BYTES_PER_STEP: usize = 64;

static ENGINES: LazyLock<[Environment<'static>; 5]> = LazyLock::new(|| {
    FUEL_PER_ATTEMPT.map(|fuel| {
        let mut engine = JINJA.clone();
        engine.set_fuel(Some(fuel));
        engine
    })
});

/// Calls `run`, which evaluates `source` with the engine that it is given. The outer error is a
/// limit that was exceeded, and the inner one is the engine's.
pub fn evaluate<T>(
    source: &str,
    run: impl Fn(&Environment) -> Result<T, minijinja::Error>,
) -> Result<Result<T, minijinja::Error>, TemplateError> {
    let tokens = check_depth(source)?;
    if !budget::is_active() {
        return Ok(run(&JINJA));
    }
    let parsing_steps = tokens * STEPS_PER_TOKEN + source.len() / TEXT_BYTES_PER_STEP;
    for (engine, fuel) in ENGINES.iter().zip(FUEL_PER_ATTEMPT) {
        budget::spend(Resource::Steps, parsing_steps + fuel as usize)?;
        match watched(|| run(engine)) {
            Err(error) if error.kind() == ErrorKind::OutOfFuel => {}
            result => return Ok(result),
        }
    }
    Err(TemplateError::TooManySteps(MAX_INSTRUCTIONS))
}
