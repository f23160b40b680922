//! Finding and comparing the timestamps that programs put in their log lines.

use std::str::FromStr;
use std::sync::LazyLock;

use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use regex::Regex;

use crate::units::manifest_string;

const SECONDS_PER_DAY: f64 = 86_400.0;
/// A timestamp in a strftime format must start within this many characters of a line's start.
const MAX_STRFTIME_OFFSET: usize = 200;

static CALENDAR_REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let date_and_time = r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?";
    Regex::new(&format!(r"{date_and_time}(?<offset>[Zz]|[+-]\d\d:?\d\d)?")).ok()
});
static EPOCH_REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let fraction = r"[.,](?<decimals>\d{1,9})|(?<subseconds>\d{3}|\d{6}|\d{9})";
    Regex::new(&format!(r"\b(?<seconds>\d{{10}})(?:{fraction})?\b")).ok()
});
static LLAMA_CPP_REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\b(?<min>\d{1,9})\.(?<s>\d\d)\.(?<ms>\d{3})\.(?<us>\d{3})\b").ok()
});

/// How a program writes the time in its log: the value of a `latency` collector's `timestamp` key.
#[derive(Clone, Debug, PartialEq)]
pub enum TimestampFormat {
    /// RFC 3339, or the format of Python's `logging`. The latter has a space before the time and a
    /// comma before the fraction, and is in local time.
    Calendar,
    /// Seconds, milliseconds, microseconds or nanoseconds since the Unix epoch.
    Epoch,
    /// llama.cpp's `minutes.seconds.milliseconds.microseconds` since the program started.
    LlamaCpp,
    /// A strftime format. `%S.%f` means the same to jiff as it does to Python.
    Strftime(String),
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidTimestampFormat {
    #[error("not a strftime format: {0}")]
    Strftime(jiff::Error),
    #[error(
        "unknown timestamp format `{0}`; use rfc3339, python, epoch, llama.cpp or a strftime format"
    )]
    UnknownName(String),
}

/// Why the time of a line cannot be used.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum TimestampError {
    #[error("there is no timestamp in the given format")]
    Missing,
    #[error("the start and end timestamps use different clocks")]
    DifferentClocks,
    #[error("the timestamp is far from this host's time; is it in another time zone?")]
    FarFromHostTime,
}

impl FromStr for TimestampFormat {
    type Err = InvalidTimestampFormat;

    fn from_str(text: &str) -> Result<Self, InvalidTimestampFormat> {
        match text {
            "rfc3339" | "python" => Ok(Self::Calendar),
            "epoch" => Ok(Self::Epoch),
            "llama.cpp" => Ok(Self::LlamaCpp),
            _ if text.contains('%') => {
                check_strftime_format(text)?;
                Ok(Self::Strftime(text.into()))
            }
            _ => Err(InvalidTimestampFormat::UnknownName(text.into())),
        }
    }
}

manifest_string!(TimestampFormat, "Timestamp", {
    "type": "string",
    "description": "The format of the timestamps in a log: `rfc3339`, `python`, `epoch`, \
        `llama.cpp`, or a strftime format string.",
    "examples": ["python", "%H:%M:%S.%f"]
});

impl TimestampFormat {
    /// The first timestamp of this format in `line`.
    pub fn find(&self, line: &str) -> Option<LogTime> {
        match self {
            Self::Calendar => find_calendar_time(line),
            Self::Epoch => find_epoch_time(line),
            Self::LlamaCpp => find_llama_cpp_time(line),
            Self::Strftime(format) => find_strftime_time(format, line),
        }
    }
}

/// Tests `format` by formatting an arbitrary time with it.
fn check_strftime_format(format: &str) -> Result<(), InvalidTimestampFormat> {
    let time = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
    match BrokenDownTime::from(&time).to_string(format) {
        Ok(_) => Ok(()),
        Err(error) => Err(InvalidTimestampFormat::Strftime(error)),
    }
}

/// A time read from a log line. The variants are the clocks that logs use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LogTime {
    Absolute(Timestamp),
    /// The time since local midnight, from a format that has no complete date.
    TimeOfDay(SignedDuration),
    /// The time since the program started.
    Elapsed(SignedDuration),
}

impl LogTime {
    /// Interprets `date_time` in the host's time zone.
    fn from_local(date_time: DateTime) -> Option<Self> {
        let timestamp = TimeZone::system().to_timestamp(date_time).ok()?;
        Some(Self::Absolute(timestamp))
    }

    fn from_time_of_day(time: Time) -> Self {
        Self::TimeOfDay(time.duration_since(Time::midnight()))
    }

    /// The seconds from `start` to this time, or `None` if their clocks cannot be compared.
    pub fn seconds_since(self, start: Self) -> Option<f64> {
        match (self, start) {
            (Self::Absolute(end), Self::Absolute(start)) => {
                Some(end.duration_since(start).as_secs_f64())
            }
            (Self::Elapsed(end), Self::Elapsed(start)) => Some((end - start).as_secs_f64()),
            (Self::TimeOfDay(end), Self::TimeOfDay(start)) => {
                // The dates are unknown, so the smallest difference is assumed: from 23:59:59 to
                // 00:00:01 is two seconds.
                let seconds = (end - start).as_secs_f64();
                Some(seconds - (seconds / SECONDS_PER_DAY).round() * SECONDS_PER_DAY)
            }
            (Self::TimeOfDay(_), Self::Absolute(start)) => {
                let local_start = TimeZone::system().to_datetime(start).time();
                self.seconds_since(Self::from_time_of_day(local_start))
            }
            _ => None,
        }
    }
}

fn find_calendar_time(line: &str) -> Option<LogTime> {
    let captures = CALENDAR_REGEX.as_ref()?.captures(line)?;
    let text = captures.get_match().as_str();
    if captures.name("offset").is_some() {
        Some(LogTime::Absolute(text.parse().ok()?))
    } else {
        LogTime::from_local(text.parse().ok()?)
    }
}

/// Finds ten digits of seconds. A fraction may follow a decimal separator, as in "1798215696.25",
/// or follow directly, as in the milliseconds "1798215696250".
fn find_epoch_time(line: &str) -> Option<LogTime> {
    let captures = EPOCH_REGEX.as_ref()?.captures(line)?;
    let seconds = captures["seconds"].parse().ok()?;
    let fraction = captures.name("decimals").or(captures.name("subseconds"));
    let fraction = fraction.map_or("", |digits| digits.as_str());
    let nanoseconds = format!("{fraction:0<9}").parse().ok()?;
    let timestamp = Timestamp::new(seconds, nanoseconds).ok()?;
    Some(LogTime::Absolute(timestamp))
}

fn find_llama_cpp_time(line: &str) -> Option<LogTime> {
    let captures = LLAMA_CPP_REGEX.as_ref()?.captures(line)?;
    let field = |name: &str| captures[name].parse::<i64>().ok();
    let seconds = field("min")? * 60 + field("s")?;
    let milliseconds = seconds * 1000 + field("ms")?;
    let microseconds = milliseconds * 1000 + field("us")?;
    Some(LogTime::Elapsed(SignedDuration::from_micros(microseconds)))
}

/// Gives the most precise kind of time that the format's fields allow.
fn find_strftime_time(format: &str, line: &str) -> Option<LogTime> {
    let fields = find_strftime_fields(format, line)?;
    if let Ok(timestamp) = fields.to_timestamp() {
        return Some(LogTime::Absolute(timestamp));
    }
    if let Ok(date_time) = fields.to_datetime()
        && let Some(time) = LogTime::from_local(date_time)
    {
        return Some(time);
    }
    // A format without an hour gives no time of day, although jiff would assume midnight.
    fields.hour()?;
    Some(LogTime::from_time_of_day(fields.to_time().ok()?))
}

/// Tries to parse `format` at each position in `line` that is not in the middle of a number.
fn find_strftime_fields(format: &str, line: &str) -> Option<BrokenDownTime> {
    let mut follows_digit = false;
    for (offset, character) in line.char_indices().take(MAX_STRFTIME_OFFSET) {
        let is_digit = character.is_ascii_digit();
        let is_inside_number = follows_digit && is_digit;
        follows_digit = is_digit;
        if is_inside_number {
            continue;
        }
        if let Ok((fields, _)) = BrokenDownTime::parse_prefix(format, &line[offset..]) {
            return Some(fields);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_seconds_between(format: &str, start_line: &str, end_line: &str, expected: f64) {
        let format: TimestampFormat = format.parse().unwrap();
        let start = format.find(start_line).unwrap();
        let end = format.find(end_line).unwrap();
        let seconds = end.seconds_since(start).unwrap();
        assert!((seconds - expected).abs() < 1e-9, "{format:?}: {seconds}");
        assert_eq!(format.find("no stamp here"), None);
    }

    #[test]
    fn named_formats_give_the_time_between_two_lines() {
        assert_seconds_between(
            "rfc3339",
            "t=2026-03-01T10:00:00.250Z a",
            "t=2026-03-01T12:00:01.5+02:00 b",
            1.25,
        );
        assert_seconds_between(
            "python",
            "2026-12-25 16:21:36,440 - main - INFO",
            "2026-12-25 16:21:37,009 - main",
            0.569,
        );
        assert_seconds_between("epoch", "[1798215696.25] a", "[1798215697000] b", 0.75);
        assert_seconds_between(
            "llama.cpp",
            "0.59.391.598 I que exiting",
            "1.00.424.160 I slot new slot",
            1.032562,
        );
    }

    #[test]
    fn strftime_formats_give_the_time_between_two_lines() {
        assert_seconds_between(
            "%H:%M:%S.%f",
            "INFO 23:59:59.900 a",
            "INFO 00:00:00.150 b",
            0.25,
        );
        assert_seconds_between(
            "%d/%m/%Y %H:%M:%S",
            "01/02/2026 10:00:00",
            "01/02/2026 10:01:00",
            60.0,
        );
        assert_seconds_between(
            "%b %d %H:%M:%S",
            "Dec 25 10:00:00 host a",
            "Dec 25 10:00:02 host b",
            2.0,
        );
    }

    #[test]
    fn an_unknown_format_is_refused() {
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
