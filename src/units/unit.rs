//! The unit of a metric, and the spellings that lead to it.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A base unit: `s`, `bytes`, `%`, `count`, a word such as `tokens`, or a ratio of two of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unit(String);

impl Unit {
    pub fn seconds() -> Self {
        Self("s".into())
    }
    pub fn bytes() -> Self {
        Self("bytes".into())
    }
    pub fn percent() -> Self {
        Self("%".into())
    }
    pub fn count() -> Self {
        Self("count".into())
    }

    pub fn tokens() -> Self {
        Self("tokens".into())
    }
    pub fn joules() -> Self {
        Self("J".into())
    }
    pub fn watts() -> Self {
        Self("W".into())
    }

    pub fn per(&self, other: &Self) -> Self {
        let own = if self.is_plain() { "" } else { &self.0 };
        if other.is_plain() {
            self.clone()
        } else {
            Self(format!("{own}/{other}"))
        }
    }

    pub fn per_second(&self) -> Self {
        self.per(&Self::seconds())
    }

    /// What is counted, and what it is counted per.
    pub fn parts(&self) -> (&str, Option<&str>) {
        self.0
            .split_once('/')
            .map_or((&self.0, None), |(top, per)| (top, Some(per)))
    }

    /// A number that needs no unit written after it.
    pub fn is_plain(&self) -> bool {
        matches!(self.0.as_str(), "" | "count")
    }

    /// Whether people write this unit at several scales, which makes a bare number ambiguous.
    pub fn has_prefixes(&self) -> bool {
        matches!(self.parts().0, "s" | "bytes")
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A unit as someone wrote it, such as `ms` or `MiB/s`.
#[derive(Clone, Debug, PartialEq)]
pub struct WrittenUnit {
    pub base: Unit,
    // Kept apart so that 300 ms is 300 / 1000, which is exactly what "0.3 s" parses to.
    times: f64,
    over: f64,
}

impl WrittenUnit {
    pub fn to_base(&self, value: f64) -> f64 {
        value * self.times / self.over
    }
}

impl From<Unit> for WrittenUnit {
    fn from(base: Unit) -> Self {
        Self {
            base,
            times: 1.0,
            over: 1.0,
        }
    }
}

impl FromStr for WrittenUnit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word_like = |c: char| c.is_alphanumeric() || c.is_whitespace() || "%/_-°".contains(c);
        if !text.chars().all(word_like)
            || text.matches('/').count() > 1
            || text.starts_with(char::is_numeric)
        {
            return Err(format!(
                "`{text}` is not a unit; units look like ms, MB, %, /s or tokens/s"
            ));
        }
        let (top, per) = text
            .split_once('/')
            .map_or((text, None), |(top, per)| (top, Some(per)));
        let (top, times, over) = word(top.trim());
        Ok(match per.map(|per| word(per.trim())) {
            None => Self {
                base: Unit(top.into()),
                times,
                over,
            },
            Some((per, per_times, per_over)) => {
                let top = if top == "count" { "" } else { top };
                Self {
                    base: Unit(format!("{top}/{per}")),
                    times: times * per_over,
                    over: over * per_times,
                }
            }
        })
    }
}

super::manifest_string!(WrittenUnit, "Unit", {
    "type": "string",
    "description": "A unit. Times and sizes are stored as seconds and bytes; any other word is kept as it is.",
    "examples": ["ms", "MiB", "%", "tokens/s"]
});

/// The base of one word, and the fraction that converts to it.
fn word(text: &str) -> (&str, f64, f64) {
    // `Mb` may mean megabits and `M` mega-anything, so neither is taken for a size or a time.
    if matches!(text, "Kb" | "Mb" | "Gb" | "Tb" | "b" | "M") {
        return (text, 1.0, 1.0);
    }
    match text.to_lowercase().as_str() {
        "ns" => ("s", 1.0, 1e9),
        "us" | "µs" | "μs" => ("s", 1.0, 1e6),
        "ms" | "msec" | "millisecond" | "milliseconds" => ("s", 1.0, 1e3),
        "s" | "sec" | "secs" | "second" | "seconds" => ("s", 1.0, 1.0),
        "m" | "min" | "mins" | "minute" | "minutes" => ("s", 60.0, 1.0),
        "h" | "hr" | "hour" | "hours" => ("s", 3600.0, 1.0),
        "b" | "byte" | "bytes" => ("bytes", 1.0, 1.0),
        "tok" | "token" | "tokens" => ("tokens", 1.0, 1.0),
        "kb" => ("bytes", 1e3, 1.0),
        "mb" => ("bytes", 1e6, 1.0),
        "gb" => ("bytes", 1e9, 1.0),
        "tb" => ("bytes", 1e12, 1.0),
        "kib" => ("bytes", 1024.0, 1.0),
        "mib" => ("bytes", 1024_f64.powi(2), 1.0),
        "gib" => ("bytes", 1024_f64.powi(3), 1.0),
        "tib" => ("bytes", 1024_f64.powi(4), 1.0),
        _ => (text, 1.0, 1.0),
    }
}
