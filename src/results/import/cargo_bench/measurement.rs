//! Parses the numbers of a result of `cargo bench`.

use crate::results::import::row::ImportedValue;
use crate::results::{Better, Metric, Reading};
use crate::units::Unit;

const SOURCE: &str = "cargo bench, the estimate of one launch";

/// A number is too coarse to pass a gate if its last digit is worth more than this share of it. A
/// change from 1.0 to 1.9 ns would otherwise be none, since both are printed as 1.
const MAX_STEP_OF_LAST_DIGIT: f64 = 0.05;
const TOO_FEW_DIGITS: &str = "the result is printed with too few digits to show a change of 5%";

/// Parses what follows `bench:`, as in `1,234.50 ns/iter (+/- 56.25) = 829 MB/s`.
pub fn libtest_values(text: &str) -> Option<Vec<ImportedValue>> {
    let words: Vec<&str> = text.split_whitespace().take(8).collect();
    let [nanoseconds, "ns/iter", "(+/-", deviation, ref rest @ ..] = words[..] else {
        return None;
    };
    parse_number(deviation.strip_suffix(')')?)?;
    let time = ImportedValue::iteration_time(time_metric(), parse_number(nanoseconds)? / 1e9);
    let mut values = vec![mark_if_coarse(time, nanoseconds)];
    match *rest {
        [] => {}
        ["=", megabytes, "MB/s"] => {
            let speed = ImportedValue::new(speed_metric(), parse_number(megabytes)? * 1e6);
            values.push(mark_if_coarse(speed, megabytes));
        }
        _ => return None,
    }
    Some(values)
}

/// Makes `value` a lower bound if `written` has too few digits. Whole numbers are rounded down.
fn mark_if_coarse(mut value: ImportedValue, written: &str) -> ImportedValue {
    let steps = parse_number(&written.replace('.', "")).unwrap_or(f64::INFINITY);
    if let Reading::Exact(number) = value.reading
        && steps * MAX_STEP_OF_LAST_DIGIT < 1.0
    {
        value.reading = Reading::AtLeast(number, TOO_FEW_DIGITS.into());
    }
    value
}

/// Parses what follows criterion's `time:`, as in `[1.20 µs 1.23 µs 1.27 µs]`.
pub fn criterion_time(text: &str) -> Option<ImportedValue> {
    let (number, unit) = criterion_estimate(text)?;
    let units_per_second = match unit {
        "ps" => 1e12,
        "ns" => 1e9,
        "µs" | "μs" | "us" => 1e6,
        "ms" => 1e3,
        "s" => 1.0,
        _ => return None,
    };
    let seconds = number / units_per_second;
    Some(ImportedValue::iteration_time(time_metric(), seconds))
}

/// Parses what follows criterion's `thrpt:`, which counts bytes, bits or elements.
pub fn criterion_throughput(text: &str) -> Option<ImportedValue> {
    let (number, unit) = criterion_estimate(text)?;
    if let Some(prefix) = unit.strip_suffix("elem/s") {
        let mut metric = Metric::new("throughput", Unit::count().per_second(), SOURCE);
        metric.better = Better::Higher;
        return Some(ImportedValue::new(metric, number * multiplier(prefix)?));
    }
    let bytes = match unit.strip_suffix("b/s") {
        Some(prefix) => number * multiplier(prefix)? / 8.0,
        None => number * multiplier(unit.strip_suffix("B/s")?)?,
    };
    Some(ImportedValue::new(speed_metric(), bytes))
}

/// The middle number and its unit. The other two are a confidence interval within the launch.
fn criterion_estimate(text: &str) -> Option<(f64, &str)> {
    let inside = text.trim().strip_prefix('[')?.strip_suffix(']')?;
    let words: Vec<&str> = inside.split_whitespace().take(7).collect();
    let [_, _, number, unit, _, _] = words[..] else {
        return None;
    };
    Some((parse_number(number)?, unit))
}

fn multiplier(prefix: &str) -> Option<f64> {
    Some(match prefix {
        "" => 1.0,
        "K" => 1e3,
        "M" => 1e6,
        "G" => 1e9,
        "Ki" => 1024.0,
        "Mi" => 1024.0 * 1024.0,
        "Gi" => 1024.0 * 1024.0 * 1024.0,
        _ => return None,
    })
}

/// A comma separates thousands in every locale, so `1,5` is no number.
fn parse_number(text: &str) -> Option<f64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut later_groups = whole.split(',').skip(1);
    if later_groups.any(|group| group.len() != 3) || fraction.contains(',') {
        return None;
    }
    text.replace(',', "").parse().ok()
}

fn time_metric() -> Metric {
    Metric::new("time", Unit::seconds(), SOURCE)
}

fn speed_metric() -> Metric {
    let mut metric = Metric::new("speed", Unit::bytes().per_second(), SOURCE);
    metric.better = Better::Higher;
    metric
}
