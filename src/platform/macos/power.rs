//! Power management on macOS: the power source, low-power mode, and preventing sleep.

use core_graphics::display::CGDisplay;
use indexmap::IndexMap;

use crate::platform::macos_portable::pmset::{parse_low_power_mode, parse_power_source};
use crate::results::PowerSource;

pub fn power_source() -> PowerSource {
    parse_power_source(&run_pmset(&["-g", "batt"]))
}

/// The settings that can affect a measurement, each `on` or `off`. Settings that the host lacks are
/// left out.
pub fn host_settings() -> IndexMap<String, String> {
    let has_display = CGDisplay::active_display_count().is_ok();
    let mut settings = IndexMap::new();
    if let Some(is_on) = parse_low_power_mode(&run_pmset(&["-g"])) {
        settings.insert("low-power mode".into(), on_or_off(is_on));
    }
    if has_display {
        let is_awake = !CGDisplay::main().is_asleep();
        settings.insert("display".into(), on_or_off(is_awake));
    }
    settings
}

fn on_or_off(is_on: bool) -> String {
    if is_on { "on" } else { "off" }.into()
}

/// Returns the output of `pmset`, or nothing if it fails.
fn run_pmset(arguments: &[&str]) -> String {
    duct::cmd("/usr/bin/pmset", arguments)
        .stdin_null()
        .stderr_null()
        .read()
        .unwrap_or_default()
}

/// A running `caffeinate`, which is stopped when this is dropped.
struct Caffeinate(duct::Handle);

impl Drop for Caffeinate {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            let _ = self.0.wait();
        }
    }
}

/// Keeps the machine and its display awake until the result is dropped, or this process dies.
pub fn keep_awake() -> impl Sized {
    // `-dims` prevents display, idle, disk and system sleep. `-w` ends that when the pid exits.
    let own_pid = std::process::id().to_string();
    let command = duct::cmd!("/usr/bin/caffeinate", "-dims", "-w", own_pid)
        .stdin_null()
        .stdout_null()
        .stderr_null()
        .unchecked();
    command.start().ok().map(Caffeinate)
}
