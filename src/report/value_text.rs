//! Puts values and changes into words, so that every table and chart writes them alike.

use crate::analysis::{Band, ChangeSide, Comparison, Conclusion, Level};
use crate::results::{Better, Metric};
use crate::units::{Scale, format_percent_change};

/// Puts `≥` before a formatted value if it is a lower bound.
pub fn mark_lower_bound(value: String, is_lower_bound: bool) -> String {
    if is_lower_bound {
        format!("≥ {value}")
    } else {
        value
    }
}

/// Marks a formatted value if it comes from only some of the requests or events.
pub fn mark_partial(value: String, is_partial: bool) -> String {
    if is_partial {
        format!("partial: {value}")
    } else {
        value
    }
}

/// The value that represents an arm, as in "90.4 MB" or "≥ 3.2%".
pub fn format_level(level: &Level, metric: &Metric, scale: &Scale) -> String {
    let value = mark_lower_bound(scale.format(level.figure(metric)), level.lower_bound);
    mark_partial(value, level.partial)
}

/// The estimated change, as in "+12%".
pub fn format_change(comparison: &Comparison, metric: &Metric) -> String {
    ChangeText::new(comparison, metric).estimate
}

/// The estimated change with its confidence interval, as in "+12% (+9% to +15%)". The interval is
/// left out if its ends are the same after rounding.
pub fn format_change_with_interval(comparison: &Comparison, metric: &Metric) -> String {
    let ChangeText { estimate, interval } = ChangeText::new(comparison, metric);
    match interval {
        Some([low, high]) if low != high => format!("{estimate} ({low} to {high})"),
        _ => estimate,
    }
}

/// The verdict or, with too few runs for one, the arm's place in the drift band.
pub fn format_conclusion(comparison: &Comparison, metric: &Metric) -> String {
    match comparison.conclusion() {
        Conclusion::DriftBandOnly(Band::Inside) => "inside the drift band (no test)".into(),
        Conclusion::DriftBandOnly(Band::Outside) => {
            let side = side_words(comparison.side(metric));
            format!("outside the drift band, on the {side} (no test)")
        }
        conclusion => conclusion.keyword(),
    }
}

pub fn side_words(side: ChangeSide) -> &'static str {
    match side {
        ChangeSide::Better => "better side",
        ChangeSide::Worse => "worse side",
    }
}

/// Joins the first `limit` of `items`, and ends in "and N more" if there are others.
pub fn short_list(items: &[String], separator: &str, limit: usize) -> String {
    if items.len() <= limit {
        return items.join(separator);
    }
    let (listed, others) = items.split_at(limit);
    let listed = listed.join(separator);
    format!("{listed}{separator}and {} more", others.len())
}

/// Each pair as "LABEL: TEXT", or as the label alone if its text is empty.
pub fn labelled_items(pairs: &[(String, String)]) -> Vec<String> {
    let mut items = Vec::new();
    for (label, text) in pairs {
        if text.is_empty() {
            items.push(label.clone());
        } else {
            items.push(format!("{label}: {text}"));
        }
    }
    items
}

/// A process's role is its name and its subcommand. One that has renamed itself after its subcommand
/// would have the same word twice.
pub fn process_name(role: &str) -> &str {
    match role.split_once(' ') {
        Some((name, subcommand)) if name == subcommand => name,
        _ => role,
    }
}

/// The direction in which a metric improves: "lower", "higher" or "neither".
pub fn direction_word(better: Better) -> &'static str {
    match better {
        Better::Lower => "lower",
        Better::Higher => "higher",
        Better::Neither => "neither",
    }
}

/// The numbers of a comparison: percentages if it has a relative change, and otherwise differences
/// in the metric's unit.
struct ChangeText {
    estimate: String,
    interval: Option<[String; 2]>,
}

impl ChangeText {
    fn new(comparison: &Comparison, metric: &Metric) -> Self {
        if let Some(change) = comparison.change {
            return Self {
                estimate: format_percent_change(change),
                interval: comparison
                    .interval
                    .map(|ends| ends.map(format_percent_change)),
            };
        }
        let magnitude = match comparison.difference_interval {
            Some([low, high]) => high.max(-low),
            None => comparison.difference,
        };
        let scale = Scale::new(&metric.unit, magnitude);
        Self {
            estimate: scale.format_difference(comparison.difference),
            interval: comparison
                .difference_interval
                .map(|ends| ends.map(|end| scale.format_difference(end))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::process_name;

    #[test]
    fn a_subcommand_is_left_out_only_if_it_repeats_the_name() {
        assert_eq!(process_name("serve serve"), "serve");
        assert_eq!(process_name("git gc"), "git gc");
    }
}
