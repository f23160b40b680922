//! Numbers as programs print them, in any locale, without guessing.

use regex::Captures;
use schemars::JsonSchema;
use serde::Deserialize;

/// The sign that a program puts before the decimals.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(inline)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

const SAY_WHICH: &str = "set `decimal` to \".\" or \",\"";

/// The start of `line`, for a message.
pub fn quoted(line: &str) -> &str {
    &line[..line.floor_char_boundary(300)]
}

/// The number in the group called `value`, or else in the first group that took part in the match.
pub fn captured(found: &Captures, line: &str, decimal: Option<Decimal>) -> Result<f64, String> {
    let group = found
        .name("value")
        .or_else(|| found.iter().skip(1).flatten().next());
    let read = group
        .ok_or_else(|| "the pattern's group matched nothing".to_owned())
        .and_then(|group| {
            // `(\d+) ms` takes 234 out of "1,234 ms", and 5 out of "1.5 ms".
            let joins = |sign: Option<char>, digit: Option<char>| {
                matches!(sign, Some('.' | ',')) && digit.is_some_and(|digit| digit.is_ascii_digit())
            };
            let (mut before, mut after) = (
                line[..group.start()].chars().rev(),
                line[group.end()..].chars(),
            );
            let whole = found.get_match();
            if group.start() == whole.start() && joins(before.next(), before.next())
                || group.end() == whole.end() && joins(after.next(), after.next())
            {
                return Err(format!(
                    "the pattern takes only `{}` out of a longer number",
                    group.as_str()
                ));
            }
            parse(group.as_str(), decimal)
        });
    read.map_err(|why| format!("{why}, in the line: {}", quoted(line)))
}

pub fn parse(text: &str, decimal: Option<Decimal>) -> Result<f64, String> {
    // A sentence's own full stop or comma is often caught along with its number.
    let written = text.trim().trim_end_matches(['.', ',']).replace('−', "-");
    let (commas, points) = (written.matches(',').count(), written.matches('.').count());
    let sign = match decimal {
        Some(Decimal::Point) => '.',
        Some(Decimal::Comma) => ',',
        None if points > 0 && written.rfind(',') > written.rfind('.') => ',',
        None if commas > 0 && points > 0 => '.',
        None if commas == 1 && ungroup(&written, |mark| mark == ',').is_some() => {
            return Err(format!("`{written}` is ambiguous ({SAY_WHICH})"));
        }
        None if commas == 1 || points > 1 => ',',
        None => '.',
    };
    let (whole, fraction) = written
        .split_once(sign)
        .map_or((&*written, None), |(whole, rest)| (whole, Some(rest)));
    let whole = ungroup(whole, |mark| ".,_'’".contains(mark) || mark.is_whitespace());
    let plain = whole.map(|whole| {
        fraction.map_or_else(|| whole.clone(), |fraction| format!("{whole}.{fraction}"))
    });
    let value = plain
        .and_then(|plain| plain.parse::<f64>().ok())
        .filter(|value| value.is_finite());
    value.ok_or_else(|| format!("`{}` is not a number", quoted(text)))
}

/// Takes out thousands marks. `None` when they do not stand every three digits.
fn ungroup(text: &str, is_mark: impl Fn(char) -> bool) -> Option<String> {
    let groups: Vec<&str> = text.split(is_mark).collect();
    let lead = groups[0].trim_start_matches(['+', '-']);
    let regular = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    (groups.len() == 1 || regular).then(|| groups.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unambiguous_spellings_are_read() {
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
    fn an_ambiguous_one_needs_the_decimal_sign() {
        assert!(parse("1,234", None).unwrap_err().contains("ambiguous"));
        assert_eq!(parse("1,234", Some(Decimal::Point)), Ok(1234.0));
        assert_eq!(parse("1,234", Some(Decimal::Comma)), Ok(1.234));
        assert_eq!(parse("1.234", Some(Decimal::Comma)), Ok(1234.0));
        for text in ["nan", "inf", "1.2.3", "12,34,5", "", "1,5"] {
            assert!(parse(text, Some(Decimal::Point)).is_err(), "{text}");
        }
    }

    #[test]
    fn part_of_a_number_is_not_taken_for_the_whole() {
        let take = |pattern: &str, line| {
            captured(
                &regex::Regex::new(pattern).unwrap().captures(line).unwrap(),
                line,
                None,
            )
        };
        let error = take(r"([\d.]+) ms", "took 1,234.5 ms").unwrap_err();
        assert_eq!(
            error,
            "the pattern takes only `234.5` out of a longer number, in the line: took 1,234.5 ms"
        );
        assert!(take(r"took (\d+)", "took 1.5 s").is_err());
        assert_eq!(take(r"^\d+,(\d+),", "7,42,9"), Ok(42.0));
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
