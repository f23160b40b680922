//! The sample app as a dictation app: a toggle, and a model that is unloaded when nobody dictates.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use super::{Options, load, say};

/// Loads the model, and returns the switch that toggles capture.
pub fn start(options: Arc<Options>) -> Sender<()> {
    let keep_alive = options.keep_alive;
    let load = move || {
        load::burn(options.load_work.0);
        let model = load::hold(options.model);
        say("model loaded");
        model
    };
    let (switch, toggles) = mpsc::channel();
    let (mut model, mut capturing) = (Some(load()), false);
    std::thread::spawn(move || {
        loop {
            let idle_limit = keep_alive.filter(|_| model.is_some() && !capturing);
            match toggles.recv_timeout(idle_limit.map_or(Duration::MAX, |limit| limit.0)) {
                Ok(()) => {
                    say("toggle received");
                    capturing = !capturing;
                    model.get_or_insert_with(&load);
                    say(if capturing {
                        "capture started"
                    } else {
                        "capture stopped"
                    });
                }
                Err(RecvTimeoutError::Timeout) => {
                    model = None;
                    say("model unloaded");
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    });
    switch
}
