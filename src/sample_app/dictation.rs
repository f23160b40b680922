//! Imitates a dictation app. A toggle starts and stops audio capture, and the speech model is
//! unloaded when nobody has dictated for a while. The model is only a block of memory.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use super::loads;
use super::log::log_line;
use super::options::Options;

/// Loads the model, and starts the thread that handles toggles. Each message sent to the result
/// toggles capture.
pub fn start(options: Arc<Options>) -> Sender<()> {
    let (toggle_sender, toggles) = mpsc::channel();
    let dictation = Dictation {
        model: Some(load_model(&options)),
        is_capturing: false,
        options,
    };
    std::thread::spawn(move || dictation.handle_toggles(&toggles));
    toggle_sender
}

/// The state of the dictation thread.
struct Dictation {
    options: Arc<Options>,
    /// `None` while the model is unloaded.
    model: Option<Vec<u8>>,
    is_capturing: bool,
}

impl Dictation {
    /// Runs until the sender of `toggles` is dropped.
    fn handle_toggles(mut self, toggles: &Receiver<()>) {
        loop {
            match toggles.recv_timeout(self.time_until_unload()) {
                Ok(()) => self.toggle_capture(),
                Err(RecvTimeoutError::Timeout) => self.unload_model(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// The keep-alive time if the model is loaded and idle, and otherwise forever.
    fn time_until_unload(&self) -> Duration {
        match self.options.keep_alive {
            Some(keep_alive) if self.model.is_some() && !self.is_capturing => keep_alive.0,
            _ => Duration::MAX,
        }
    }

    fn toggle_capture(&mut self) {
        log_line("toggle received");
        self.is_capturing = !self.is_capturing;
        if self.model.is_none() {
            self.model = Some(load_model(&self.options));
        }
        if self.is_capturing {
            log_line("capture started");
        } else {
            log_line("capture stopped");
        }
    }

    fn unload_model(&mut self) {
        self.model = None;
        log_line("model unloaded");
    }
}

fn load_model(options: &Options) -> Vec<u8> {
    loads::burn_cpu(options.load_work.0);
    let model = loads::allocate_resident(options.model);
    log_line("model loaded");
    model
}
