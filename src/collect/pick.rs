//! Picking one metric's numbers out of rows of JSON.

use std::str::FromStr;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{WindowReadings, number, series};
use crate::results::{Metric, MetricOptions, Reading};
use crate::stats::median;
use crate::template::scalar_text;
use crate::units::{Unit, WrittenUnit, manifest_string};

const MOST_KEYS: usize = 1000;

#[derive(Clone, Debug)]
pub struct JsonPath {
    written: String,
    query: serde_json_path::JsonPath,
}

impl FromStr for JsonPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Each bracket costs the parser a level of its stack.
        if text.matches(['(', '[']).count() > 8 {
            return Err("a path may have 8 brackets at most".into());
        }
        let quoted = |key: &str| format!("[{}]", Value::from(key));
        let full = match text.chars().next() {
            Some('$') => text.into(),
            _ if !text.contains(['[', '*']) => {
                format!("${}", text.split('.').map(quoted).collect::<String>())
            }
            Some('[') => format!("${text}"),
            _ => format!("$.{text}"),
        };
        let query = full
            .parse()
            .map_err(|error| format!("not a JSON path: {error}"))?;
        Ok(Self {
            written: text.into(),
            query,
        })
    }
}

manifest_string!(JsonPath, "JsonPath", {
    "type": "string",
    "minLength": 1,
    "description": "Keys with dots between them, or a JSONPath (RFC 9535). Not a template.",
    "examples": ["timing.elapsed_s", "samples_ts[*]", "$.results[0]['mean time']"]
});

impl JsonPath {
    pub fn find<'a>(&self, document: &'a Value) -> Vec<&'a Value> {
        // A key can have a dot in it.
        document
            .get(&self.written)
            .map_or_else(|| self.query.query(document).all(), |found| vec![found])
    }

    /// Every number that it leads to, those in arrays too.
    pub fn numbers<'a>(
        &'a self,
        document: &'a Value,
    ) -> impl Iterator<Item = Result<f64, String>> + 'a {
        let found = self.find(document).into_iter();
        found
            .flat_map(|found| {
                found
                    .as_array()
                    .map_or(std::slice::from_ref(found), Vec::as_slice)
            })
            .map(|found| {
                let number = found
                    .as_f64()
                    .or_else(|| number::parse(found.as_str()?, None).ok());
                number.ok_or_else(|| {
                    format!(
                        "`{}` is {}, not a number",
                        self.written,
                        number::quoted(&found.to_string())
                    )
                })
            })
    }

    pub fn as_str(&self) -> &str {
        &self.written
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Pick {
    /// Where the number is in a row. An array gives all of its numbers.
    pub path: Option<JsonPath>,
    /// Only the rows that have these values count. A key with dots leads into the row.
    #[serde(default, rename = "where")]
    filter: serde_json::Map<String, Value>,
    /// Rows that differ in these values give separate metrics, `NAME.VALUE`, each the median of its numbers.
    key: Option<Key>,
    /// The unit in which the number is written.
    unit: Option<WrittenUnit>,
    #[serde(flatten)]
    judging: MetricOptions,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Key {
    One(JsonPath),
    Several(#[schemars(length(min = 1))] Vec<JsonPath>),
}

fn has(row: &Value, key: &str, wanted: &Value) -> bool {
    match (
        row.get(key)
            .or_else(|| key.split('.').try_fold(row, Value::get)),
        wanted,
    ) {
        (Some(inner), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| has(inner, key, wanted))
        }
        (Some(Value::Number(found)), Value::Number(wanted)) => found.as_f64() == wanted.as_f64(),
        (found, _) => found == Some(wanted),
    }
}

impl Pick {
    fn unit(&self) -> WrittenUnit {
        self.unit.clone().unwrap_or(Unit::default().into())
    }

    fn written(&self) -> &str {
        self.path.as_ref().map_or("", JsonPath::as_str)
    }

    pub fn metrics(&self, name: &str) -> Vec<Metric> {
        let metric = self.judging.apply(Metric::new(
            name,
            self.unit().base,
            format!("`{}` in JSON", self.written()),
        ));
        if self.key.is_some() {
            vec![Metric {
                keyed: true,
                ..metric
            }]
        } else {
            series::metrics(metric)
        }
    }

    fn key_of(&self, row: &Value) -> Result<Option<String>, String> {
        let paths = match &self.key {
            None => return Ok(None),
            Some(Key::One(path)) => std::slice::from_ref(path),
            Some(Key::Several(paths)) => paths,
        };
        let part = |path: &JsonPath| {
            path.find(row)
                .first()
                .map(|value| scalar_text(value))
                .ok_or(format!("a row has no `{}`", path.written))
        };
        Ok(Some(
            paths
                .iter()
                .map(part)
                .collect::<Result<Vec<_>, _>>()?
                .join(" "),
        ))
    }

    /// The numbers in `row`, in base units, each with the row's key.
    pub fn values<'a>(
        &'a self,
        row: &'a Value,
    ) -> impl Iterator<Item = Result<(Option<String>, f64), String>> + 'a {
        let path = self.path.iter().filter(|_| {
            self.filter
                .iter()
                .all(|(key, wanted)| has(row, key, wanted))
        });
        path.flat_map(|path| path.numbers(row))
            .map(|number| Ok((self.key_of(row)?, self.unit().to_base(number?))))
    }

    pub fn report(
        &self,
        name: &str,
        found: Result<Vec<(Option<String>, f64)>, String>,
        sheet: &mut WindowReadings,
    ) {
        let rows = if self.filter.is_empty() {
            "row"
        } else {
            "row that fits `where`"
        };
        let found = found.and_then(|found| {
            if found.is_empty() {
                Err(format!("no {rows} had `{}`", self.written()))
            } else {
                Ok(found)
            }
        });
        if self.key.is_none() {
            return sheet.add_series_or_absent(
                name,
                found.map(|found| found.into_iter().map(|(_, value)| value).collect()),
            );
        }
        match found.and_then(by_key) {
            Err(why) => sheet.add_reading(name, Reading::Absent(why)),
            Ok(keys) => keys.into_iter().for_each(|(part, (_, values))| {
                sheet.add_reading(
                    format!("{name}.{part}"),
                    median(&values).ok_or("there was no value").into(),
                )
            }),
        }
    }
}

/// By the key as part of a metric's name: the key as it was written, and its values.
fn by_key(
    found: Vec<(Option<String>, f64)>,
) -> Result<IndexMap<String, (String, Vec<f64>)>, String> {
    let mut keys: IndexMap<String, (String, Vec<f64>)> = IndexMap::new();
    for (key, value) in found {
        let key = key.unwrap_or_default();
        let (first, values) = keys
            .entry(Metric::name_part(&key))
            .or_insert((key.clone(), Vec::new()));
        if *first != key {
            return Err(format!(
                "the keys `{first}` and `{key}` would give one name"
            ));
        }
        values.push(value);
    }
    if keys.len() > MOST_KEYS {
        Err(format!("there were more than {MOST_KEYS} keys"))
    } else {
        Ok(keys)
    }
}
