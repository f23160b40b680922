//! Guesses a metric's unit, and which direction is better, from a name like `decode_tok_per_s`.

use super::row::ImportedValue;
use crate::results::{Better, Metric};
use crate::units::{Unit, WrittenUnit};

/// Words that mean that higher is better, in a name that does not end in a unit.
const HIGHER_IS_BETTER: [&str; 11] = [
    "tps",
    "qps",
    "rps",
    "fps",
    "ops",
    "throughput",
    "speed",
    "bandwidth",
    "accuracy",
    "precision",
    "recall",
];

/// Words that make a rate when `_s` follows them: `req_s` is a rate, whereas `load_s` is a time.
const COUNTED_THINGS: [&str; 10] = [
    "req", "reqs", "requests", "ops", "it", "items", "kb", "mb", "gb", "bytes",
];

/// The units that are recognised at the end of a name. `kb` and `mb` are left out, so that their
/// values stay as written, because programs mean 1000 by them as often as 1024.
const UNIT_SUFFIXES: [&str; 10] = [
    "s", "sec", "seconds", "ms", "us", "ns", "bytes", "kib", "mib", "gib",
];

/// `value` as a value of the metric `name`, converted to the base of the unit that the name
/// implies.
pub fn guess_from_name(name: &str, value: f64, source: &str) -> ImportedValue {
    let lowercase = name.to_lowercase();
    let words: Vec<&str> = lowercase.split(|c: char| !c.is_alphanumeric()).collect();
    let (unit, better) = guess_unit_and_direction(&words);
    let unit: WrittenUnit = unit.parse().unwrap_or(Unit::default().into());
    ImportedValue {
        value: unit.to_base(value),
        metric: Metric {
            better,
            ..Metric::new(name, unit.base, source)
        },
        direction_is_guessed: true,
    }
}

/// The unit is empty if the words do not tell it.
fn guess_unit_and_direction(words: &[&str]) -> (String, Better) {
    let is_per_second = |pair: &[&str]| matches!(pair, ["per", "s" | "sec" | "second"]);
    match *words {
        [
            ..,
            counted @ ("tok" | "tokens" | "bytes"),
            "per",
            "s" | "sec" | "second",
        ] => (format!("{counted}/s"), Better::Higher),
        [.., "per", "s" | "sec" | "second"] => ("/s".into(), Better::Higher),
        [.., "tok" | "tokens", "s"] => ("tokens/s".into(), Better::Higher),
        [.., counted, "s"] if COUNTED_THINGS.contains(&counted) => ("/s".into(), Better::Higher),
        // A rate with a suffix, such as `tok_per_s_mean`.
        _ if words.windows(2).any(is_per_second) => (String::new(), Better::Higher),
        [.., unit] if UNIT_SUFFIXES.contains(&unit) => (unit.into(), Better::Lower),
        _ if words.iter().any(|word| HIGHER_IS_BETTER.contains(word)) => {
            (String::new(), Better::Higher)
        }
        _ => (String::new(), Better::Lower),
    }
}
