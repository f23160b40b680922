//! Turning Ctrl-C and similar signals into a request to stop.

use anyhow::Result;

use crate::platform::signal_handlers::SignalReceiver;
use crate::platform::{self, Signal};
use crate::process::wait;

/// Starts a thread that counts SIGINT, SIGTERM and SIGHUP as interrupts. From then on they do not
/// end the process, so the engine can stop in order and run the teardown.
pub fn catch_interrupts() -> Result<()> {
    let mut signals = vec![Signal::INT, Signal::TERM];
    // Under `nohup`, the user wants the measurement to outlast the terminal.
    if !platform::ignores_hangup() {
        signals.push(Signal::HUP);
    }
    let receiver = SignalReceiver::new(&signals)?;
    std::thread::Builder::new().spawn(move || {
        for _signal in receiver {
            wait::interrupt();
        }
    })?;
    Ok(())
}
