//! Parsing numbers as programs print them, in any locale. An ambiguous number is an error.

use regex::{Captures, Match};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::template::secret;

const MAX_EXCERPT_BYTES: usize = 300;

/// The sign that a program puts before the decimals.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(inline)]
pub enum DecimalSeparator {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

impl DecimalSeparator {
    fn as_char(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NumberError {
    #[error("`{0}` is not a number")]
    NotANumber(String),
    #[error("`{0}` is ambiguous (set `decimal` to \".\" or \",\")")]
    Ambiguous(String),
    #[error("the pattern's capture group matched nothing")]
    NothingCaptured,
    #[error("the pattern captures `{0}`, which is only part of a longer number")]
    PartOfLongerNumber(String),
}

/// A line matched a pattern, but no number could be read from the match.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{error}, in the line: {line}")]
pub struct CaptureError {
    error: NumberError,
    line: String,
}

/// The start of `text`, short enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    secret::redacted_excerpt(text, MAX_EXCERPT_BYTES)
}

/// Parses the number that a pattern captured from `line`. It is in the group called `value`, or
/// else in the first group that took part in the match.
pub fn parse_captured(
    captures: &Captures,
    line: &str,
    separator: Option<DecimalSeparator>,
) -> Result<f64, CaptureError> {
    captured_text(captures, line)
        .and_then(|text| parse(text, separator))
        .map_err(|error| CaptureError {
            error,
            line: excerpt(line),
        })
}

fn captured_text<'a>(captures: &Captures<'a>, line: &str) -> Result<&'a str, NumberError> {
    let first_group = || captures.iter().skip(1).flatten().next();
    let Some(group) = captures.name("value").or_else(first_group) else {
        return Err(NumberError::NothingCaptured);
    };
    if is_part_of_longer_number(group, captures.get_match(), line) {
        return Err(NumberError::PartOfLongerNumber(group.as_str().into()));
    }
    Ok(group.as_str())
}

/// Whether the number in `line` continues beyond `group`. For example, `(\d+) ms` captures 234 from
/// "1,234 ms" and 5 from "1.5 ms".
///
/// A side counts only if the match ends there too. If the pattern itself matches the neighbouring
/// comma, as in `,(\d+),` for CSV, then its author meant it as a delimiter.
fn is_part_of_longer_number(group: Match, whole_match: Match, line: &str) -> bool {
    let (before, after) = (&line[..group.start()], &line[group.end()..]);
    let continues_before =
        starts_with_separator_and_digit(before.chars().rev()) || ends_with_exponent_sign(before);
    let continues_after =
        starts_with_separator_and_digit(after.chars()) || starts_with_exponent(after);
    (group.start() == whole_match.start() && continues_before)
        || (group.end() == whole_match.end() && continues_after)
}

fn starts_with_separator_and_digit(mut characters: impl Iterator<Item = char>) -> bool {
    matches!(characters.next(), Some('.' | ',')) && matches!(characters.next(), Some('0'..='9'))
}

/// Whether `text` starts like "e+06" or "E6".
fn starts_with_exponent(text: &str) -> bool {
    let Some(exponent) = text.strip_prefix(['e', 'E']) else {
        return false;
    };
    let digits = exponent.trim_start_matches(['+', '-']);
    digits.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether `text` ends like "2.5e" or "2.5e+", so that what follows is an exponent.
fn ends_with_exponent_sign(text: &str) -> bool {
    let mantissa = text.trim_end_matches(['+', '-']).strip_suffix(['e', 'E']);
    mantissa.is_some_and(|mantissa| mantissa.ends_with(|c: char| c.is_ascii_digit()))
}

/// Parses a finite number that may have thousands separators, such as "1,234.5" or "1 234,5". If
/// the decimal `separator` is not given, it is inferred from the text.
pub fn parse(text: &str, separator: Option<DecimalSeparator>) -> Result<f64, NumberError> {
    // A pattern often captures the full stop or comma of the sentence along with the number. Some
    // locales use the Unicode minus sign.
    let number = text.trim().trim_end_matches(['.', ',']).replace('−', "-");
    let separator = match separator {
        Some(separator) => separator,
        None => infer_decimal_separator(&number)?,
    };
    parse_with_separator(&number, separator).ok_or_else(|| NumberError::NotANumber(excerpt(text)))
}

fn infer_decimal_separator(number: &str) -> Result<DecimalSeparator, NumberError> {
    let commas = number.matches(',').count();
    let points = number.matches('.').count();
    // With both signs, as in "1.234,5", the last one is the decimal separator.
    if commas > 0 && points > 0 {
        if number.rfind(',') > number.rfind('.') {
            return Ok(DecimalSeparator::Comma);
        }
        return Ok(DecimalSeparator::Point);
    }
    // "1,234" can be read in both ways, whereas "1,5" and "0,125" cannot.
    if commas == 1 && remove_thousands_separators(number, |sign| sign == ',').is_some() {
        return Err(NumberError::Ambiguous(number.into()));
    }
    // A sign that occurs more than once, as in "1.234.567", separates thousands.
    if commas == 1 || points > 1 {
        return Ok(DecimalSeparator::Comma);
    }
    Ok(DecimalSeparator::Point)
}

fn parse_with_separator(number: &str, separator: DecimalSeparator) -> Option<f64> {
    let is_thousands_separator = |sign: char| ".,_'’".contains(sign) || sign.is_whitespace();
    let normalised = match number.split_once(separator.as_char()) {
        Some((integer, fraction)) => {
            let integer = remove_thousands_separators(integer, is_thousands_separator)?;
            format!("{integer}.{fraction}")
        }
        None => remove_thousands_separators(number, is_thousands_separator)?,
    };
    let value: f64 = normalised.parse().ok()?;
    value.is_finite().then_some(value)
}

/// Returns `integer` without its thousands separators, or `None` if they are not where such
/// separators belong: after one to three digits that do not start with 0, then after every three.
fn remove_thousands_separators(
    integer: &str,
    is_separator: impl Fn(char) -> bool,
) -> Option<String> {
    let groups: Vec<&str> = integer.split(is_separator).collect();
    let (first_group, later_groups) = groups.split_first()?;
    let leading_digits = first_group.trim_start_matches(['+', '-']);
    let is_well_grouped = (1..=3).contains(&leading_digits.len())
        && !leading_digits.starts_with('0')
        && later_groups.iter().all(|group| group.len() == 3);
    (later_groups.is_empty() || is_well_grouped).then(|| groups.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unambiguous_spellings_are_parsed() {
        for text in [
            "1234.5",
            "1,234.5",
            "1.234,5",
            "1234,5",
            "1 234,5",
            "1\u{202f}234,50",
            "1'234.5",
            "1.2345e3",
            "1234.5.",
        ] {
            assert_eq!(parse(text, None), Ok(1234.5), "{text}");
        }
        assert_eq!(parse("1,234,567", None), Ok(1_234_567.0));
        assert_eq!(parse("0,125", None), Ok(0.125));
        assert_eq!(parse("−.5", None), Ok(-0.5));
    }

    #[test]
    fn an_ambiguous_number_needs_the_decimal_separator() {
        assert!(
            parse("1,234", None)
                .unwrap_err()
                .to_string()
                .contains("ambiguous")
        );
        assert_eq!(parse("1,234", Some(DecimalSeparator::Point)), Ok(1234.0));
        assert_eq!(parse("1,234", Some(DecimalSeparator::Comma)), Ok(1.234));
        assert_eq!(parse("1.234", Some(DecimalSeparator::Comma)), Ok(1234.0));
        for text in ["nan", "inf", "1.2.3", "12,34,5", "", "1,5"] {
            assert!(
                parse(text, Some(DecimalSeparator::Point)).is_err(),
                "{text}"
            );
        }
    }

    fn capture(pattern: &str, line: &str) -> Result<f64, CaptureError> {
        let captures = regex::Regex::new(pattern).unwrap().captures(line).unwrap();
        parse_captured(&captures, line, None)
    }

    #[test]
    fn part_of_a_number_is_not_taken_for_the_whole() {
        let error = capture(r"([\d.]+) ms", "took 1,234.5 ms").unwrap_err();
        assert_eq!(
            error.to_string(),
            "the pattern captures `234.5`, which is only part of a longer number, in the line: took 1,234.5 ms"
        );
        assert!(capture(r"took (\d+)", "took 1.5 s").is_err());
        assert!(capture(r"took ([\d.]+)", "took 2.5e+06 ns").is_err());
        assert!(capture(r"([\d.]+) ns", "took 2.5e+06 ns").is_err());
        assert_eq!(capture(r"took (\S+)", "took 2.5e+06 ns"), Ok(2.5e6));
        assert_eq!(capture(r"(\d+) ns", "phase-7 ns"), Ok(7.0));
        assert_eq!(capture(r"^\d+,(\d+),", "7,42,9"), Ok(42.0));
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn what_rust_prints_is_read_back_and_nothing_panics(value in -1e12..1e12_f64, text in "[-0-9.,e' é]{0,10}") {
            proptest::prop_assert_eq!(parse(&value.to_string(), None), Ok(value));
            let _ = parse(&text, None);
        }
    }
}
