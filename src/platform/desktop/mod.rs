//! Windows and input on the user's screen.

#[cfg(target_os = "macos")]
mod quartz;
#[cfg(target_os = "linux")]
mod x11;

use std::fmt;

#[cfg(target_os = "macos")]
pub use quartz::Desktop;
use schemars::JsonSchema;
use serde::Deserialize;
#[cfg(target_os = "linux")]
pub use x11::Desktop;

use super::Pid;

/// A window is covered when less than this share of it shows.
const VISIBLE_SHARE: f64 = 0.9;

/// From the most of a window to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WindowState {
    #[default]
    Visible,
    Covered,
    Minimised,
    Absent,
}

impl fmt::Display for WindowState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

pub struct DesktopWindow {
    id: u32,
    pub owner: Pid,
    pub title: String,
    pub state: WindowState,
}

#[derive(Clone, Copy, Debug)]
struct Rectangle {
    left: i64,
    top: i64,
    right: i64,
    bottom: i64,
}

impl Rectangle {
    fn new(x: i16, y: i16, width: u16, height: u16) -> Self {
        let (left, top) = (i64::from(x), i64::from(y));
        Self {
            left,
            top,
            right: left + i64::from(width),
            bottom: top + i64::from(height),
        }
    }

    fn area(self) -> i64 {
        (self.right - self.left).max(0) * (self.bottom - self.top).max(0)
    }

    fn within(self, other: Self) -> Self {
        Self {
            left: self.left.max(other.left),
            top: self.top.max(other.top),
            right: self.right.min(other.right),
            bottom: self.bottom.min(other.bottom),
        }
    }

    /// What is left above, below and on either side of `cover`.
    fn without(self, cover: Self) -> Vec<Self> {
        let hole = self.within(cover);
        if hole.area() == 0 {
            return vec![self];
        }
        let parts = [
            Self {
                bottom: hole.top,
                ..self
            },
            Self {
                top: hole.bottom,
                ..self
            },
            Self {
                left: self.left,
                right: hole.left,
                ..hole
            },
            Self {
                left: hole.right,
                right: self.right,
                ..hole
            },
        ];
        parts.into_iter().filter(|part| part.area() > 0).collect()
    }

    /// A covered window still reads as viewable, so this goes by what is stacked above it.
    fn state(self, screen: Self, above: impl Iterator<Item = Self>) -> WindowState {
        let showing = above.fold(vec![self.within(screen)], |parts, cover| {
            parts
                .into_iter()
                .flat_map(|part| part.without(cover))
                .collect()
        });
        let share = showing.into_iter().map(Self::area).sum::<i64>() as f64
            / self.area().min(screen.area()) as f64;
        if share >= VISIBLE_SHARE {
            WindowState::Visible
        } else {
            WindowState::Covered
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covers_are_added_up_without_counting_overlaps_twice() {
        let (screen, window) = (
            Rectangle::new(0, 0, 1000, 1000),
            Rectangle::new(100, 100, 100, 100),
        );
        let strip = |x| Rectangle::new(x, 0, 6, 1000);
        assert_eq!(
            window.state(screen, [strip(110), strip(112), strip(500)].into_iter()),
            WindowState::Visible
        );
        assert_eq!(
            window.state(screen, [strip(110), strip(150)].into_iter()),
            WindowState::Covered
        );
        assert_eq!(
            Rectangle::new(950, 0, 100, 100).state(screen, [].into_iter()),
            WindowState::Covered
        );
    }
}
