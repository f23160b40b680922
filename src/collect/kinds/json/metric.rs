//! One metric of the `json` collector: selecting its numbers from rows, and summarising them.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::absence::{JsonAbsence, LostRow};
use crate::collect::json_path::JsonPath;
use crate::collect::number::excerpt;
use crate::collect::series::{self, SeriesAbsence};
use crate::collect::window::WindowReadings;
use crate::results::{Better, Metric, MetricOptions, Reading, quoted_keys};
use crate::stats::median;
use crate::template::{scalar_text, secret};
use crate::units::{Unit, WrittenUnit};

/// Each distinct key becomes a metric, so their number must be limited.
const MAX_KEYS: usize = 1000;

/// One metric of a `json` collector: where its numbers are in the rows, and what they mean.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Pick")]
pub struct JsonMetric {
    /// The path to the number within a row. If it leads to an array, all the numbers in the array
    /// are used.
    pub path: Option<JsonPath>,
    /// Use only the rows whose fields have these values. A key with dots, such as `params.threads`,
    /// refers to a nested field.
    #[serde(default, rename = "where")]
    filter: serde_json::Map<String, Value>,
    /// One or more fields to group the rows by. Each group becomes a separate metric, `NAME.VALUE`,
    /// which is the median of the group's numbers.
    key: Option<RowKeyPaths>,
    /// The unit in which the number is written.
    unit: Option<WrittenUnit>,
    #[serde(flatten)]
    options: MetricOptions,
    /// Whether it is better to have fewer or more values, which is the metric `NAME.count`.
    /// Defaults to `better` if that is set, and otherwise to `neither`.
    count_better: Option<Better>,
}

// The paths of the values that make up a row's key.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum RowKeyPaths {
    One(JsonPath),
    Several(#[schemars(length(min = 1))] Vec<JsonPath>),
}

/// A number from a row, in base units.
#[derive(Clone)]
pub struct KeyedNumber {
    /// The key of the row. It is empty if the metric has no `key`.
    pub key: String,
    pub value: f64,
}

impl JsonMetric {
    fn unit(&self) -> WrittenUnit {
        self.unit.clone().unwrap_or(Unit::default().into())
    }

    fn path_text(&self) -> &str {
        self.path.as_ref().map_or("", JsonPath::as_str)
    }

    /// The metrics of a series or, with a `key`, a placeholder for the metrics `NAME.KEY`, whose
    /// keys are not known until the run.
    pub fn metrics(&self, name: &str) -> Vec<Metric> {
        let source = format!("`{}` in JSON", self.path_text());
        let metric = Metric::new(name, self.unit().base, source);
        let metric = self.options.apply(metric);
        if self.key.is_none() {
            let count_better = self.count_better.or(self.options.better);
            return series::metrics_with_count(metric, count_better.unwrap_or(Better::Neither));
        }
        vec![Metric {
            keyed: true,
            ..metric
        }]
    }

    /// The first of the `failures` that `row` reports, if it fits `where`. A field that the metric
    /// itself reads or selects by is not taken for one.
    pub fn failure_in_row(&self, row: &Value, failures: &[(String, &Value)]) -> Option<LostRow> {
        if failures.is_empty() || !matches_filter(row, &self.filter) {
            return None;
        }
        let is_wanted = |field: &str| {
            let top_level_field = field.split('.').next().unwrap_or(field);
            field == self.path_text()
                || self.filter.contains_key(field)
                || self.filter.contains_key(top_level_field)
        };
        let (field, value) = failures.iter().find(|(field, _)| !is_wanted(field))?;
        let value = excerpt(&value.to_string());
        Some(LostRow::Failed {
            field: excerpt(field),
            value,
        })
    }

    /// A line that is no JSON but has the metric's field is what is left of a row.
    pub fn damage_in_log_line(&self, line: &str) -> Option<LostRow> {
        let field = self.path_text().rsplit('.').next()?;
        let is_damaged = quoted_keys(line).any(|key| key == field);
        is_damaged.then(|| LostRow::Damaged(excerpt(line)))
    }

    /// The metric's numbers in `row`. There are none if the row does not fit `where`.
    pub fn numbers_in_row<'a>(
        &'a self,
        row: &'a Value,
    ) -> impl Iterator<Item = Result<KeyedNumber, JsonAbsence>> + 'a {
        let numbers = match &self.path {
            Some(path) if matches_filter(row, &self.filter) => Some(path.numbers(row)),
            _ => None,
        };
        numbers.into_iter().flatten().map(|number| {
            let key = self.key_of_row(row)?;
            let value = self.unit().to_base(number?);
            Ok(KeyedNumber { key, value })
        })
    }

    /// The values at the `key` paths, joined by spaces.
    fn key_of_row(&self, row: &Value) -> Result<String, JsonAbsence> {
        let paths = match &self.key {
            None => return Ok(String::new()),
            Some(RowKeyPaths::One(path)) => std::slice::from_ref(path),
            Some(RowKeyPaths::Several(paths)) => paths,
        };
        let mut parts = Vec::new();
        for path in paths {
            let Some(&value) = path.find(row).first() else {
                let key_path = path.as_str().into();
                return Err(JsonAbsence::RowWithoutKey { key_path });
            };
            parts.push(scalar_text(value));
        }
        // The key becomes part of a metric's name.
        Ok(secret::redact(&parts.join(" ")).into())
    }

    /// Summarises the `numbers` of one window: as a series or, with a `key`, as the median for each
    /// key.
    pub fn add_readings(
        &self,
        name: &str,
        numbers: Result<Vec<KeyedNumber>, JsonAbsence>,
        readings: &mut WindowReadings,
    ) {
        let numbers = match numbers {
            Ok(numbers) if numbers.is_empty() => Err(self.no_row_reason()),
            other => other,
        };
        if self.key.is_none() {
            let values = numbers.map(|numbers| numbers.iter().map(|number| number.value).collect());
            readings.add_series_or_absent(name, values);
            return;
        }
        match numbers.and_then(group_by_key) {
            Ok(groups) => {
                for (name_part, group) in groups {
                    let median = median(&group.values).ok_or(SeriesAbsence::NoValue);
                    readings.add_reading(format!("{name}.{name_part}"), median.into());
                }
            }
            Err(reason) => readings.add_reading(name, Reading::absent(reason)),
        }
    }

    fn no_row_reason(&self) -> JsonAbsence {
        let path = self.path_text().into();
        if self.filter.is_empty() {
            JsonAbsence::NoRow { path }
        } else {
            JsonAbsence::NoMatchingRow { path }
        }
    }
}

/// Whether `row` has every field of `filter`, with the same value.
fn matches_filter(row: &Value, filter: &serde_json::Map<String, Value>) -> bool {
    filter
        .iter()
        .all(|(key, wanted)| has_field(row, key, wanted))
}

/// Whether `row` has `wanted` at `key`. A key with dots is tried as it is, and then as a path.
fn has_field(row: &Value, key: &str, wanted: &Value) -> bool {
    let nested = || key.split('.').try_fold(row, Value::get);
    let Some(actual) = row.get(key).or_else(nested) else {
        return false;
    };
    match (actual, wanted) {
        // TOML reads `where.a.b = 1` as nested tables, and the row may have more fields in `a`.
        (_, Value::Object(fields)) => matches_filter(actual, fields),
        // Numbers are compared by value, so that 1 equals 1.0.
        (Value::Number(actual), Value::Number(wanted)) => actual.as_f64() == wanted.as_f64(),
        _ => actual == wanted,
    }
}

/// The numbers of all rows that have the same key.
struct KeyGroup {
    /// The key as the rows have it.
    key: String,
    values: Vec<f64>,
}

/// Groups `numbers` by the form that their key takes in a metric's name. It is an error if two keys
/// take the same form, as `a b` and `a/b` do.
fn group_by_key(numbers: Vec<KeyedNumber>) -> Result<IndexMap<String, KeyGroup>, JsonAbsence> {
    let mut groups = IndexMap::new();
    for KeyedNumber { key, value } in numbers {
        let group = groups
            .entry(Metric::name_part(&key))
            .or_insert_with(|| KeyGroup {
                key: key.clone(),
                values: Vec::new(),
            });
        if group.key != key {
            return Err(JsonAbsence::KeysCollide {
                first: group.key.clone(),
                second: key,
            });
        }
        group.values.push(value);
    }
    if groups.len() > MAX_KEYS {
        return Err(JsonAbsence::TooManyKeys { limit: MAX_KEYS });
    }
    Ok(groups)
}
