//! Parses a metrics page in Prometheus's text format, or in OpenMetrics, which extends it.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

/// The endings of the samples that a metric of each type has besides, or instead of, its own name.
const COUNTER_ENDINGS: [&str; 1] = ["_total"];
const DISTRIBUTION_ENDINGS: [&str; 3] = ["_sum", "_count", "_bucket"];

/// What a `# TYPE` line says. The format's `untyped` says nothing, so it has no variant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PrometheusType {
    Counter,
    /// A gauge, or one of the types of OpenMetrics that are made of gauges.
    Gauge,
    Histogram,
    Summary,
}

impl PrometheusType {
    fn parse(word: &str) -> Option<Self> {
        match word.to_ascii_lowercase().as_str() {
            "counter" => Some(Self::Counter),
            "gauge" | "gaugehistogram" | "info" | "stateset" => Some(Self::Gauge),
            "histogram" => Some(Self::Histogram),
            "summary" => Some(Self::Summary),
            _ => None,
        }
    }
}

/// A line such as `requests_total{model="x"} 42`.
#[derive(Debug, PartialEq)]
pub struct SeriesLine {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

/// Displays the name and the labels, which together identify the time series.
impl fmt::Display for SeriesLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        for (index, (label, value)) in self.labels.iter().enumerate() {
            let separator = if index == 0 { '{' } else { ',' };
            write!(f, "{separator}{label}={value:?}")?;
        }
        if !self.labels.is_empty() {
            f.write_str("}")?;
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct MetricsPage<'a> {
    pub series: Vec<SeriesLine>,
    /// The lines that are neither a time series, a comment nor blank.
    pub unreadable_lines: Vec<&'a str>,
    types: HashMap<String, PrometheusType>,
}

impl<'a> MetricsPage<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut page = Self::default();
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if let Some(comment) = line.strip_prefix('#') {
                page.types.extend(LineParser(comment).type_declaration());
            } else if let Some(series) = LineParser(line).series_line() {
                page.series.push(series);
            } else if !line.is_empty() {
                page.unreadable_lines.push(line);
            }
        }
        page
    }

    /// The type that a `# TYPE` line gives to exactly this name.
    pub fn declared_type(&self, name: &str) -> Option<PrometheusType> {
        self.types.get(name).copied()
    }

    /// Whether the time series called `name` are counters, if the page says. The sum, the count and
    /// the buckets of a distribution are, and the quantiles of a summary are not.
    pub fn is_counter(&self, name: &str) -> Option<bool> {
        if let Some(declared) = self.declared_type(name) {
            return Some(declared == PrometheusType::Counter);
        }
        let (family, ending) = name.split_at(name.rfind('_')?);
        let counter_endings = match self.declared_type(family)? {
            PrometheusType::Counter => COUNTER_ENDINGS.as_slice(),
            PrometheusType::Histogram | PrometheusType::Summary => &DISTRIBUTION_ENDINGS,
            PrometheusType::Gauge => return None,
        };
        counter_endings.contains(&ending).then_some(true)
    }
}

/// The rest of a line. Each method takes something from its start, after any spaces, and returns
/// `None` if that is not there.
struct LineParser<'a>(&'a str);

impl<'a> LineParser<'a> {
    /// Parses what follows the `#` of a comment such as `# TYPE requests_total counter`.
    fn type_declaration(mut self) -> Option<(String, PrometheusType)> {
        if self.word()? != "TYPE" {
            return None;
        }
        let name = self.name()?;
        Some((name, PrometheusType::parse(self.word()?)?))
    }

    fn series_line(mut self) -> Option<SeriesLine> {
        let mut name = self.word().map(String::from);
        let mut labels = BTreeMap::new();
        if self.skip('{') {
            while !self.skip('}') {
                let label = self.name()?;
                if self.skip('=') {
                    labels.insert(label, self.quoted()?);
                } else if name.is_none() {
                    // A name with special characters is written inside the braces.
                    name = Some(label);
                } else {
                    return None;
                }
                self.skip(',');
            }
        } else if !self.0.starts_with(char::is_whitespace) {
            return None;
        }
        // A timestamp may follow the value, and then an exemplar after a `#`.
        let mut fields = self.0.split('#').next()?.split_whitespace();
        let value = fields.next()?.parse().ok()?;
        if let Some(timestamp) = fields.next() {
            timestamp.parse::<f64>().ok()?;
        }
        if fields.next().is_some() {
            return None;
        }
        Some(SeriesLine {
            name: name?,
            labels,
            value,
        })
    }

    fn skip(&mut self, expected: char) -> bool {
        let Some(rest) = self.0.trim_start().strip_prefix(expected) else {
            return false;
        };
        self.0 = rest;
        true
    }

    fn name(&mut self) -> Option<String> {
        match self.word() {
            Some(word) => Some(word.into()),
            None => self.quoted(),
        }
    }

    fn word(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || "_:".contains(c));
        self.0 = rest;
        let word = &text[..text.len() - rest.len()];
        (!word.is_empty()).then_some(word)
    }

    /// Takes a text in double quotes, and returns it without its escapes.
    fn quoted(&mut self) -> Option<String> {
        let mut characters = self.0.trim_start().strip_prefix('"')?.chars();
        let mut text = String::new();
        loop {
            match characters.next()? {
                '"' => break,
                '\\' => match characters.next()? {
                    'n' => text.push('\n'),
                    escaped => text.push(escaped),
                },
                character => text.push(character),
            }
        }
        self.0 = characters.as_str();
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_series_line_is_read() {
        let page = MetricsPage::parse(
            "# HELP a:b 1\n\n\
             a:b{q=\"}\\\" #9\", m = \"x\",} 1.5e3 1700000000\r\n\
             {\"my.name\",\"my.label\"=\"é\"} -2\n\
             \tplain +Inf # {trace=\"7\"} 0.5\n\
             # EOF",
        );
        let lines: Vec<_> = page
            .series
            .iter()
            .map(|line| format!("{line} {}", line.value))
            .collect();
        let expected = [
            r#"a:b{m="x",q="}\" #9"} 1500"#,
            r#"my.name{my.label="é"} -2"#,
            "plain inf",
        ];
        assert_eq!(lines, expected);
        assert!(page.unreadable_lines.is_empty());
    }

    #[test]
    fn a_broken_line_is_kept_as_unreadable() {
        let lines = [
            "a{m=\"x} 1",
            "a{m=x} 1",
            "a",
            "a 1,5",
            "a 1b 2",
            "a 1 b 2",
            "a-1",
            "{} 1",
            "<html>",
        ];
        let text = lines.join("\n");
        assert_eq!(MetricsPage::parse(&text).unreadable_lines, lines);
    }

    #[test]
    fn the_type_line_says_what_is_a_counter() {
        let page = MetricsPage::parse(
            "# TYPE queue_count gauge\n# TYPE served counter\n# TYPE wait summary\n\
             # TYPE size histogram\n# TYPE other_total untyped",
        );
        for name in [
            "served",
            "served_total",
            "wait_sum",
            "wait_count",
            "size_bucket",
        ] {
            assert_eq!(page.is_counter(name), Some(true), "{name}");
        }
        for name in ["queue_count", "wait"] {
            assert_eq!(page.is_counter(name), Some(false), "{name}");
        }
        for name in ["other_total", "served_created", "missing"] {
            assert_eq!(page.is_counter(name), None, "{name}");
        }
    }

    proptest::proptest! {
        #[test]
        fn no_line_is_lost(line in r#"[a1é{}"\\=, ]{0,12}"#) {
            let page = MetricsPage::parse(&line);
            let expected = usize::from(!line.trim().is_empty());
            assert_eq!(page.series.len() + page.unreadable_lines.len(), expected);
        }
    }
}
