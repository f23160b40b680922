//! Windows and input on macOS, through Core Graphics.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use core_foundation::base::{CFType, TCFType};
use core_foundation::boolean::CFBoolean;
use core_foundation::dictionary::{CFDictionary, CFDictionaryRef};
use core_foundation::number::CFNumber;
use core_foundation::string::CFString;
use core_graphics::display::{CGDisplay, CGRect};
use core_graphics::window::{self, kCGNullWindowID};

use super::{DesktopWindow, Rectangle, WindowState};
use crate::platform::Pid;

#[link(name = "CoreGraphics", kind = "framework")]
unsafe extern "C" {
    // Neither takes a pointer, and any value of their arguments is allowed.
    safe fn CGEventSourceSecondsSinceLastEventType(state: i32, kind: u32) -> f64;
    safe fn CGPreflightScreenCaptureAccess() -> bool;
}

const HID_SYSTEM_STATE: i32 = 1;
const ANY_INPUT: u32 = !0;

/// Pressing a button of another program takes the Accessibility permission.
const CLOSE: &str = r#"on run {owner, wanted}
tell application "System Events" to tell (first process whose unix id is (owner as integer))
repeat with one in (get every window)
if wanted is "" or name of one is wanted then click (first button of one whose subrole is "AXCloseButton")
end repeat
end tell
end run"#;

pub struct Desktop;

/// An ordinary window, as opposed to a menu, the Dock or the desktop.
struct Entry {
    id: u32,
    owner: Pid,
    title: String,
    on_screen: bool,
    place: Rectangle,
}

fn rectangle(CGRect { origin, size }: CGRect) -> Rectangle {
    Rectangle::new(
        origin.x as i16,
        origin.y as i16,
        size.width as u16,
        size.height as u16,
    )
}

/// With `kCGWindowListOptionOnScreenOnly`, from front to back.
fn entries(option: u32) -> Result<Vec<Entry>> {
    let list = window::copy_window_info(
        option | window::kCGWindowListExcludeDesktopElements,
        kCGNullWindowID,
    );
    let entry = |item: &*const std::ffi::c_void| {
        // SAFETY: each item of that list is a dictionary with strings for keys, and the list outlives this.
        let keys = unsafe {
            CFDictionary::<CFString, CFType>::wrap_under_get_rule(*item as CFDictionaryRef)
        };
        let get = |key: &'static str| {
            keys.find(CFString::from_static_string(key))
                .map(|value| value.clone())
        };
        let number = |key| get(key)?.downcast::<CFNumber>()?.to_f64();
        number("kCGWindowLayer")
            .filter(|layer| *layer == 0.0 && number("kCGWindowAlpha") != Some(0.0))?;
        Some(Entry {
            id: number("kCGWindowNumber")? as u32,
            owner: number("kCGWindowOwnerPID")? as Pid,
            title: get("kCGWindowName")
                .and_then(|name| name.downcast::<CFString>())
                .map(|name| name.to_string())
                .unwrap_or_default(),
            on_screen: get("kCGWindowIsOnscreen")
                .and_then(|flag| flag.downcast::<CFBoolean>())
                .is_some_and(bool::from),
            place: rectangle(CGRect::from_dict_representation(
                &get("kCGWindowBounds")?.downcast::<CFDictionary>()?,
            )?),
        })
    };
    Ok(list
        .context("there is no window server for this login")?
        .get_all_values()
        .iter()
        .filter_map(entry)
        .collect())
}

impl Desktop {
    pub fn connect(_variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        entries(window::kCGWindowListOptionOnScreenOnly).map(|_| Self)
    }

    pub fn check_titles(&self) -> Result<()> {
        ensure!(
            CGPreflightScreenCaptureAccess(),
            "titles need the Screen Recording permission for this terminal"
        );
        Ok(())
    }

    pub fn windows(&self) -> Result<Vec<DesktopWindow>> {
        let displays = CGDisplay::active_displays()
            .unwrap_or_default()
            .into_iter()
            .map(CGDisplay::new);
        let screens: Vec<Rectangle> = displays
            .filter(|display| !display.is_asleep())
            .map(|display| rectangle(display.bounds()))
            .collect();
        let stack = entries(window::kCGWindowListOptionOnScreenOnly)?;
        let shown = stack.iter().enumerate().map(|(index, entry)| {
            let states = screens.iter().map(|screen| {
                entry
                    .place
                    .state(*screen, stack[..index].iter().map(|above| above.place))
            });
            (entry, states.min().unwrap_or(WindowState::Covered))
        });
        // Every app has unseen helper windows, which have no title.
        let all = entries(window::kCGWindowListOptionAll)?;
        let hidden = all
            .iter()
            .filter(|entry| !entry.on_screen && !entry.title.is_empty())
            .map(|entry| (entry, WindowState::Minimised));
        Ok(shown
            .chain(hidden)
            .map(|(entry, state)| DesktopWindow {
                id: entry.id,
                owner: entry.owner,
                title: entry.title.clone(),
                state,
            })
            .collect())
    }

    pub fn close(&self, window: &DesktopWindow) -> Result<()> {
        let script = duct::cmd!(
            "/usr/bin/osascript",
            "-e",
            CLOSE,
            window.owner.to_string(),
            &window.title
        );
        let done = script
            .stdin_null()
            .stdout_null()
            .stderr_capture()
            .unchecked()
            .run()?;
        ensure!(
            done.status.success(),
            "window {} was not closed: {}",
            window.id,
            String::from_utf8_lossy(&done.stderr).trim()
        );
        Ok(())
    }

    pub fn input_idle(&self) -> Result<Duration> {
        Ok(Duration::try_from_secs_f64(
            CGEventSourceSecondsSinceLastEventType(HID_SYSTEM_STATE, ANY_INPUT),
        )?)
    }
}
