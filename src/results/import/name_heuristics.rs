//! Guesses a metric's unit, and which direction is better, from a name like `decode_tok_per_s`.

use super::row::ImportedValue;
use crate::results::{Better, Metric};
use crate::units::{Unit, WrittenUnit};

/// Things of which more is better.
const BENEFITS: &str = "tps qps rps fps iops flops gflops tflops ops throughput speed speedup \
    bandwidth accuracy precision recall hit hits free available saved remaining headroom uptime";

/// Unwanted events. Fewer are better, also per second.
const UNWANTED_EVENTS: &str = "error errors err errs fail fails failed failure failures miss misses \
    drop drops dropped timeout timeouts retry retries stall stalls fault faults wakeup wakeups \
    switches alloc allocs allocations allocated mallocs gc gcs evictions loss lost growth leak leaked";

/// Costs, and the units in which they are measured.
const COSTS: &str = "time latency duration elapsed delay wait pause overhead cost ttft tpot itl rtf \
    perplexity ppl wer cer s sec secs seconds ms us µs ns millis micros nanos cycles instructions \
    energy joules watts";

/// Resources. Using less is better, but `memory_bandwidth` is about something else.
const RESOURCES: &str =
    "cpu mem memory ram vram rss maxrss pss footprint heap size b bytes kb mb gb kib mib gib";

/// Words that make a rate when `_s` follows them: `req_s` is a rate, whereas `load_s` is a time.
const COUNTED_THINGS: &str = "req reqs requests ops it items kb mb gb bytes tok tokens";

/// The units that are recognised at the end of a name. `kb` and `mb` are left out, so that their
/// values stay as written, because programs mean 1000 by them as often as 1024.
const UNIT_SUFFIXES: &str = "s sec seconds ms us ns bytes kib mib gib";

/// `value` as a value of the metric `name`, converted to the base of the unit that the name
/// implies.
pub fn guess_from_name(name: &str, value: f64, source: &str) -> ImportedValue {
    let lowercase = name.to_lowercase();
    let words: Vec<&str> = lowercase.split(|c: char| !c.is_alphanumeric()).collect();
    let unit: WrittenUnit = guess_unit(&words).parse().unwrap_or(Unit::default().into());
    let value = unit.to_base(value);
    let metric = Metric {
        better: guess_direction(name),
        ..Metric::new(name, unit.base, source)
    };
    ImportedValue {
        direction_is_guessed: true,
        ..ImportedValue::new(metric, value)
    }
}

/// The unit is empty if the words do not tell it.
fn guess_unit(words: &[&str]) -> String {
    match *words {
        [
            ..,
            counted @ ("tok" | "tokens" | "bytes"),
            "per",
            "s" | "sec" | "second",
        ] => format!("{counted}/s"),
        [.., "per", "s" | "sec" | "second"] => "/s".into(),
        [.., "tok" | "tokens", "s"] => "tokens/s".into(),
        [.., counted, "s"] if is_one_of(counted, COUNTED_THINGS) => "/s".into(),
        // A rate with a suffix, such as `tok_per_s_mean`.
        _ if words.windows(2).any(is_per_second) => String::new(),
        [.., unit] if is_one_of(unit, UNIT_SUFFIXES) => unit.into(),
        _ => String::new(),
    }
}

/// The direction is `Neither` if the name suggests none, or both. A gate then fails on any change
/// beyond its tolerance, whereas a wrong guess would pass a worse build.
pub fn guess_direction(name: &str) -> Better {
    let words = split_words(name);
    let words: Vec<&str> = words.split_whitespace().collect();
    // In `ns/hit`, only the words before the division say what is measured.
    let division = words.iter().position(|word| *word == "per");
    let (measured, divisor) = words.split_at(division.unwrap_or(words.len()));
    let mentions = |list| measured.iter().any(|word| is_one_of(word, list));

    let is_rate = match words[..] {
        [.., counted, "s"] if is_one_of(counted, COUNTED_THINGS) => true,
        _ => matches!(divisor, ["per", unit, ..] if is_time_unit(unit)),
    };
    if is_rate {
        // `cpu_ms_per_s` is time that is spent, and not work that is done.
        let spends_time =
            measured.last().is_some_and(|word| is_time_unit(word)) && !divisor.is_empty();
        return if mentions(UNWANTED_EVENTS) || spends_time {
            Better::Lower
        } else {
            Better::Higher
        };
    }
    let ends_in_size = measured
        .last()
        .is_some_and(|word| is_one_of(word, RESOURCES));
    let is_cost = mentions(UNWANTED_EVENTS) || mentions(COSTS) || ends_in_size;
    match (mentions(BENEFITS), is_cost) {
        (true, false) => Better::Higher,
        (false, true) => Better::Lower,
        (false, false) if mentions(RESOURCES) => Better::Lower,
        _ => Better::Neither,
    }
}

/// The words of a name in lower case, with spaces between them. `/` is the word `per`.
fn split_words(name: &str) -> String {
    let mut words = String::new();
    let mut follows_lowercase = false;
    // The capital in `MiB` starts no word.
    for character in name.replace("iB", "ib").chars() {
        if character.is_uppercase() && follows_lowercase {
            words.push(' ');
        }
        match character {
            '/' => words.push_str(" per "),
            letter if letter.is_alphanumeric() => words.extend(letter.to_lowercase()),
            _ => words.push(' '),
        }
        follows_lowercase = character.is_lowercase();
    }
    words
}

fn is_per_second(words: &[&str]) -> bool {
    matches!(words, ["per", "s" | "sec" | "second"])
}

fn is_time_unit(word: &str) -> bool {
    is_one_of(word, "ns us ms s sec second min minute h hour")
}

fn is_one_of(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_direction(names: &str, expected: Better) {
        for name in names.split_whitespace() {
            assert_eq!(guess_direction(name), expected, "{name}");
        }
    }

    #[test]
    fn rates_and_benefits_are_better_when_higher() {
        assert_direction(
            "decode_tok_per_s tok_per_s_mean req_s tokensPerSecond ops/sec MiB/s hit_rate \
            memory_bandwidth cpu_tok_per_s accuracy items_per_second",
            Better::Higher,
        );
    }

    #[test]
    fn costs_and_rates_of_unwanted_events_are_better_when_lower() {
        assert_direction(
            "load_s rss_kb latencyMs ms_per_token p99-ns ns/hit B/record errors_per_s wakeups/s \
            max_bytes_used rss_growth_mb_per_hour cpu_ms_per_s perplexity timing.elapsed_ms",
            Better::Lower,
        );
    }

    #[test]
    fn a_name_that_suggests_no_direction_or_both_gets_none() {
        assert_direction(
            "score value f1 frames/op free_bytes uptime_s ops_failed precision_loss throughput_mb",
            Better::Neither,
        );
    }
}
