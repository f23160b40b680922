//! What ends a run early, and why.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::platform::Moment;
use crate::process::wait::{self, lock};

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// The app is broken.
    Failed(String),
    /// The measurement is invalid.
    Excluded(String),
    Interrupted,
}

impl From<crate::template::TemplateError> for Ending {
    fn from(error: crate::template::TemplateError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<String> for Ending {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

/// Given the stage that the run is in, says what has gone wrong, if anything has.
type Hazard = Box<dyn Fn(&str) -> Option<String> + Send>;

#[derive(Default)]
pub struct Halt {
    cause: Mutex<Option<Ending>>,
    hazards: Mutex<Vec<Hazard>>,
    stage: Mutex<String>,
}

impl Halt {
    pub fn enter(&self, stage: &str) {
        stage.clone_into(&mut lock(&self.stage));
    }

    /// Fails the run as soon as `hazard` gives a reason.
    pub fn watch(&self, hazard: impl Fn(&str) -> Option<String> + Send + 'static) {
        lock(&self.hazards).push(Box::new(hazard));
    }

    /// The first cause stands.
    pub fn raise(&self, cause: Ending) {
        lock(&self.cause).get_or_insert(cause);
        wait::notify();
    }

    pub fn hazard(&self) -> Option<Ending> {
        let stage = lock(&self.stage).clone();
        lock(&self.hazards)
            .iter()
            .find_map(|hazard| hazard(&stage))
            .map(Ending::Failed)
    }

    pub fn cause(&self) -> Option<Ending> {
        let raised = lock(&self.cause).clone();
        raised
            .or_else(|| wait::interrupted().then_some(Ending::Interrupted))
            .or_else(|| self.hazard())
    }

    pub fn check(&self) -> Result<(), Ending> {
        self.cause().map_or(Ok(()), Err)
    }

    /// Waits until `deadline`, unless the run ends first.
    pub fn sleep_until(&self, deadline: Moment) -> Result<(), Ending> {
        wait::until(Some(deadline), || self.cause()).map_or(Ok(()), Err)
    }
}

/// Tells threads that their work is over, at the latest when it is dropped.
#[derive(Default)]
pub struct Over(Arc<AtomicBool>);

impl Over {
    pub fn watcher(&self) -> impl Fn() -> bool + Clone + Send + use<> {
        let over = self.0.clone();
        move || over.load(Ordering::SeqCst)
    }

    /// Wakes all waits at `first` and every `period` after it, for hazards that give no notice themselves.
    pub fn alarm(first: Moment, period: Duration) -> std::io::Result<Self> {
        let over = Self::default();
        let is_over = over.watcher();
        std::thread::Builder::new().spawn(move || {
            let mut next = first;
            while wait::until(Some(next), || is_over().then_some(())).is_none() {
                wait::notify();
                next = Moment::now() + period;
            }
        })?;
        Ok(over)
    }
}

impl Drop for Over {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
        wait::notify();
    }
}

/// The first moment after now on the grid that starts at `origin`. Deadlines that were missed are not made up for.
pub fn next_tick(origin: Moment, period: Duration) -> Moment {
    let now = Moment::now();
    let into_period = (now - origin)
        .as_nanos()
        .checked_rem(period.as_nanos())
        .unwrap_or(0);
    now + (period - Duration::from_nanos(into_period as u64))
}
