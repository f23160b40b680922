//! Observes windows and user input on the desktop. `x11` and `quartz` each define a `Desktop` with
//! the same methods.

mod occlusion;
#[cfg(target_os = "macos")]
mod quartz;
mod window;
#[cfg(target_os = "linux")]
mod x11;

#[cfg(target_os = "macos")]
pub use quartz::Desktop;
pub use window::{DesktopWindow, WindowState};
#[cfg(target_os = "linux")]
pub use x11::Desktop;
