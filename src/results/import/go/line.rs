//! Says what one line of Go's benchmark output is.

const NAME_PREFIX: &str = "Benchmark";
/// A longer line is not split into words, which would take many times its size.
const MAX_LINE_BYTES: usize = 1 << 20;

/// The numbers that follow the name of a benchmark.
pub struct GoResult<'a> {
    pub iterations: u64,
    /// Each value with its unit.
    pub values: Vec<(f64, &'a str)>,
}

/// Names are without their `Benchmark`.
pub enum GoLine<'a> {
    Result(&'a str, GoResult<'a>),
    /// Go prints a name and a tab before it runs a benchmark, and the numbers afterwards. This is a
    /// name that is followed by something else, such as the benchmark's own output.
    Started {
        name: &'a str,
        rest: &'a str,
    },
    /// A result that cannot be read.
    Damaged,
    BenchmarkFailed(&'a str),
    /// The test binary panicked, or ended with a failure. The text is the word that says so.
    BinaryFailed(&'static str),
    BinaryPassed,
    Configuration {
        key: &'a str,
        value: &'a str,
    },
    Other,
}

/// The lines of `text`. A progress bar ends its lines with a carriage return alone.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

/// Whether `text` is the output of a Go benchmark.
pub fn has_benchmark(text: &str) -> bool {
    lines(text).any(|line| match classify(line) {
        GoLine::Result(..) | GoLine::BenchmarkFailed(_) => true,
        GoLine::Damaged => line.starts_with(NAME_PREFIX) && line.contains("/op"),
        GoLine::Configuration { key, .. } => key == "goos",
        _ => false,
    })
}

pub fn classify(line: &str) -> GoLine<'_> {
    if line.starts_with('#') || is_test_log(line) {
        return GoLine::Other;
    }
    if let Some((_, rest)) = line.split_once("--- FAIL: Benchmark") {
        return GoLine::BenchmarkFailed(rest.split_whitespace().next().unwrap_or_default());
    }
    if line.len() > MAX_LINE_BYTES {
        return if line.contains("/op") {
            GoLine::Damaged
        } else {
            GoLine::Other
        };
    }
    if let Some((name, rest)) = split_name(line) {
        return classify_named(name, rest);
    }
    if has_result_numbers(line) {
        return GoLine::Damaged;
    }
    let words: Vec<&str> = line.split_whitespace().take(3).collect();
    match words[..] {
        ["PASS"] => return GoLine::BinaryPassed,
        ["FAIL"] => return GoLine::BinaryFailed("FAIL"),
        ["FAIL", ..] if line.starts_with("FAIL\t") => return GoLine::BinaryFailed("FAIL"),
        // This has the form of a configuration line.
        [
            "signal:",
            "killed" | "terminated" | "interrupt" | "aborted" | "segmentation" | "bus",
            ..,
        ] => {
            return GoLine::BinaryFailed("signal");
        }
        _ if line.starts_with("panic: ") => return GoLine::BinaryFailed("panic"),
        _ if line.starts_with("fatal error: ") => return GoLine::BinaryFailed("fatal error"),
        _ => {}
    }
    match split_configuration(line) {
        Some((key, value)) => GoLine::Configuration { key, value },
        None => GoLine::Other,
    }
}

/// Whether `line` is from `b.Log`, as in `    sort_test.go:7: text`.
fn is_test_log(line: &str) -> bool {
    let first_word = line.split_whitespace().next().unwrap_or_default();
    line.starts_with(char::is_whitespace) && first_word.contains(".go:")
}

/// The name with which `line` starts, and the text after it.
fn split_name(line: &str) -> Option<(&str, &str)> {
    let (before, after) = line.split_once(NAME_PREFIX)?;
    let name_length = after.find(char::is_whitespace).unwrap_or(after.len());
    let (name, rest) = after.split_at(name_length);
    // Output without a newline, such as a row of dots, ends up in front of the name.
    let follows_output = !before.contains(char::is_whitespace) && starts_with_tab(rest);
    let is_name = !name.is_empty() && !name.starts_with(':');
    (is_name && (before.is_empty() || follows_output)).then_some((name, rest))
}

/// Go pads a name with spaces before the tab.
fn starts_with_tab(text: &str) -> bool {
    text.trim_start_matches(' ').starts_with('\t')
}

fn classify_named<'a>(name: &'a str, rest: &'a str) -> GoLine<'a> {
    if let Some(result) = parse_result(rest) {
        return GoLine::Result(name, result);
    }
    if starts_with_tab(rest) {
        let rest = rest.trim_start();
        return GoLine::Started { name, rest };
    }
    // What remains is a log line, unless it has a unit or is cut short after a number. With -v, Go
    // also prints each name on a line of its own.
    let words: Vec<&str> = rest.split_whitespace().collect();
    let starts_with_digit = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
    let has_only_numbers = words.iter().all(starts_with_digit);
    let has_unit = words.iter().any(|word| word.ends_with("/op"));
    if words.first().is_some_and(starts_with_digit) && (has_only_numbers || has_unit) {
        GoLine::Damaged
    } else {
        GoLine::Other
    }
}

/// Parses an iteration count and one or more values, as in `100 12.5 ns/op 3 allocs/op`.
fn parse_result(text: &str) -> Option<GoResult<'_>> {
    let mut words = text.split_whitespace();
    let iterations = words.next()?.parse().ok()?;
    let mut values = Vec::new();
    while let Some(number) = words.next() {
        let unit = words.next()?;
        if unit.parse::<f64>().is_ok() {
            return None;
        }
        values.push((number.parse().ok()?, unit));
    }
    (!values.is_empty()).then_some(GoResult { iterations, values })
}

/// The numbers of a result whose name came earlier. Go prints a tab after the iteration count, and
/// the benchmark's own output may come before it.
pub fn delayed_result(line: &str) -> Option<GoResult<'_>> {
    if line.len() > MAX_LINE_BYTES || !line.contains("/op") {
        return None;
    }
    line.match_indices('\t').find_map(|(tab, _)| {
        let output = line[..tab].trim_end_matches(|c: char| c.is_ascii_digit());
        parse_result(&line[output.len()..])
    })
}

/// Whether an iteration count, a number and `ns/op` follow each other somewhere in `line`.
fn has_result_numbers(line: &str) -> bool {
    let words: Vec<&str> = line.split_whitespace().collect();
    words.windows(3).any(|words| {
        words[2] == "ns/op" && words[0].parse::<u64>().is_ok() && words[1].parse::<f64>().is_ok()
    })
}

/// A key starts with a lower-case letter, and has neither spaces nor upper-case letters. A space or
/// a tab separates it from its value, which may be empty.
fn split_configuration(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let is_key = key.starts_with(char::is_lowercase)
        && !key.contains(|c: char| c.is_whitespace() || c.is_uppercase());
    let is_separated = value.is_empty() || value.starts_with([' ', '\t']);
    (is_key && is_separated).then_some((key, value.trim()))
}
