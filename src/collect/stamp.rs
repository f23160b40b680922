//! The time stamps that programs put in their logs.

use std::str::FromStr;
use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use regex::Regex;

#[derive(Clone, Debug, PartialEq)]
pub enum TimestampFormat {
    /// RFC 3339, and Python logging's, which differs in a space, a comma and being local.
    Calendar,
    Epoch,
    /// llama.cpp's minutes.seconds.milliseconds.microseconds since its start.
    Llama,
    Strftime(String),
}

impl FromStr for TimestampFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "rfc3339" | "python" => Ok(Self::Calendar),
            "epoch" => Ok(Self::Epoch),
            "llama.cpp" => Ok(Self::Llama),
            // People know Python's `%S.%f`, which jiff reads in the same way.
            _ if text.contains('%') => {
                let sample =
                    BrokenDownTime::from(&Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC))
                        .to_string(text);
                sample
                    .map(|_| Self::Strftime(text.into()))
                    .map_err(|error| format!("not a strftime format: {error}"))
            }
            _ => Err(format!(
                "`{text}` is none of rfc3339, python, epoch and llama.cpp, and no strftime format"
            )),
        }
    }
}

crate::units::manifest_string!(TimestampFormat, "Timestamp", {
    "type": "string",
    "description": "rfc3339, python, epoch, llama.cpp, or a strftime format.",
    "examples": ["python", "%H:%M:%S.%f"]
});

/// A time from a log, on one of the clocks that logs use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stamp {
    Absolute(Timestamp),
    /// Since local midnight.
    OfDay(SignedDuration),
    Elapsed(SignedDuration),
}

impl Stamp {
    /// Seconds from `earlier`. `None` when the two clocks have nothing in common.
    pub fn since(self, earlier: Self) -> Option<f64> {
        const DAY: f64 = 86_400.0;
        match (self, earlier) {
            (Self::Absolute(end), Self::Absolute(start)) => {
                Some(end.duration_since(start).as_secs_f64())
            }
            (Self::Elapsed(end), Self::Elapsed(start)) => Some((end - start).as_secs_f64()),
            (Self::OfDay(end), Self::OfDay(start)) => {
                let seconds = (end - start).as_secs_f64();
                Some(seconds - (seconds / DAY).round() * DAY)
            }
            (Self::OfDay(_), Self::Absolute(start)) => {
                self.since(of_day(TimeZone::system().to_datetime(start).time()))
            }
            _ => None,
        }
    }
}

fn of_day(time: jiff::civil::Time) -> Stamp {
    Stamp::OfDay(time.duration_since(jiff::civil::Time::midnight()))
}

fn local(time: DateTime) -> Option<Stamp> {
    TimeZone::system()
        .to_timestamp(time)
        .ok()
        .map(Stamp::Absolute)
}

static SHAPES: LazyLock<Option<[Regex; 3]>> = LazyLock::new(|| {
    let calendar = r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?([Zz]|[+-]\d\d:?\d\d)?";
    let epoch = r"\b(\d{10})(?:[.,](\d{1,9})|(\d{3}|\d{6}|\d{9}))?\b";
    let llama = r"\b(\d{1,9})\.(\d\d)\.(\d{3})\.(\d{3})\b";
    Some([
        Regex::new(calendar).ok()?,
        Regex::new(epoch).ok()?,
        Regex::new(llama).ok()?,
    ])
});

impl TimestampFormat {
    /// The first such stamp in `line`.
    pub fn find(&self, line: &str) -> Option<Stamp> {
        let [calendar, epoch, llama] = SHAPES.as_ref()?;
        match self {
            Self::Calendar => {
                let found = calendar.captures(line)?;
                if found.get(1).is_some() {
                    found[0].parse().ok().map(Stamp::Absolute)
                } else {
                    local(found[0].parse().ok()?)
                }
            }
            Self::Epoch => {
                let found = epoch.captures(line)?;
                let fraction = found
                    .get(2)
                    .or(found.get(3))
                    .map_or("", |digits| digits.as_str());
                Timestamp::new(
                    found[1].parse().ok()?,
                    format!("{fraction:0<9}").parse().ok()?,
                )
                .ok()
                .map(Stamp::Absolute)
            }
            Self::Llama => {
                let found = llama.captures(line)?;
                let [minutes, seconds, millis, micros] =
                    [1, 2, 3, 4].map(|group| found[group].parse::<i64>().ok());
                Some(Stamp::Elapsed(SignedDuration::from_micros(
                    ((minutes? * 60 + seconds?) * 1000 + millis?) * 1000 + micros?,
                )))
            }
            Self::Strftime(format) => {
                let mut previous = ' ';
                let mut starts = line.char_indices().take(200).filter(|(_, next)| {
                    !(std::mem::replace(&mut previous, *next).is_ascii_digit()
                        && next.is_ascii_digit())
                });
                let (time, _) = starts.find_map(|(start, _)| {
                    BrokenDownTime::parse_prefix(format, &line[start..]).ok()
                })?;
                let absolute = time.to_timestamp().ok().map(Stamp::Absolute);
                absolute
                    .or_else(|| local(time.to_datetime().ok()?))
                    .or_else(|| time.hour().and(time.to_time().ok()).map(of_day))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_the_time_between_two_lines() {
        for (format, start, end, seconds) in [
            (
                "rfc3339",
                "t=2026-03-01T10:00:00.250Z a",
                "t=2026-03-01T12:00:01.5+02:00 b",
                1.25,
            ),
            (
                "python",
                "2026-12-25 16:21:36,440 - main - INFO",
                "2026-12-25 16:21:37,009 - main",
                0.569,
            ),
            ("epoch", "[1798215696.25] a", "[1798215697000] b", 0.75),
            (
                "llama.cpp",
                "0.59.391.598 I que exiting",
                "1.00.424.160 I slot new slot",
                1.032562,
            ),
            (
                "%H:%M:%S.%f",
                "INFO 23:59:59.900 a",
                "INFO 00:00:00.150 b",
                0.25,
            ),
            (
                "%d/%m/%Y %H:%M:%S",
                "01/02/2026 10:00:00",
                "01/02/2026 10:01:00",
                60.0,
            ),
            (
                "%b %d %H:%M:%S",
                "Dec 25 10:00:00 host a",
                "Dec 25 10:00:02 host b",
                2.0,
            ),
        ] {
            let format: TimestampFormat = format.parse().unwrap();
            let found = format
                .find(end)
                .unwrap()
                .since(format.find(start).unwrap())
                .unwrap();
            assert!((found - seconds).abs() < 1e-9, "{format:?}: {found}");
            assert_eq!(format.find("no stamp here"), None);
        }
        assert!("iso".parse::<TimestampFormat>().is_err());
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(1000))]
        #[test]
        fn no_line_panics(line in "[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}[-+Z0-9:,]{0,8}|[0-9.:é٣ ]{0,24}") {
            for format in ["python", "epoch", "llama.cpp", "%H:%M:%S.%f"] {
                format.parse::<TimestampFormat>().unwrap().find(&line);
            }
        }
    }
}
