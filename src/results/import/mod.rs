//! Other tools' files as results: a file for each tool, which turns its format into rows.

mod criterion;
mod go;
mod google;
mod hyperfine;
mod lines;
mod llama_bench;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{
    Case, FORMAT, JsonScanner, Metric, Provenance, Reading, RunRecord, RunStatus, StoredResults,
};
use crate::template::scalar_text;

const LARGEST: u64 = 256 << 20;
/// The label by which rows are always told apart.
const CASE: &str = "case";
/// Labels that say where or on what something ran. If they differ, the build is not all that differs.
const CIRCUMSTANCES: [&str; 9] = [
    "cpu",
    "goos",
    "goarch",
    "cpu_info",
    "gpu_info",
    "model_type",
    "model",
    "host_name",
    "host",
];

/// One piece of evidence.
#[derive(Clone, Default)]
struct Row {
    labels: IndexMap<String, String>,
    values: Vec<(Metric, f64)>,
    failure: Option<String>,
}

impl Row {
    fn named(case: &str) -> Self {
        Self {
            labels: [(CASE.into(), case.into())].into(),
            ..Self::default()
        }
    }
}

pub struct Import {
    tool: &'static str,
    rows: Vec<Row>,
    /// What a reader should know about this tool's figures.
    pub warning: Option<String>,
}

/// In the source of a metric whose direction is a guess.
pub const GUESSED: &str = "by its name,";

const ONE_LAUNCH: &str = "The samples of each side come from one launch, so the intervals leave out how much launches differ.";

pub fn read(path: &Path, keys: &[String]) -> Result<Import> {
    let import = if path.is_dir() {
        criterion::folder(path)
    } else {
        file(path, keys)
    };
    let import = import.with_context(|| format!("cannot use {}", path.display()))?;
    ensure!(
        import.rows.iter().any(|row| !row.values.is_empty()),
        "{} holds no measurement; a number in quotes is a text",
        path.display()
    );
    Ok(import)
}

fn file(path: &Path, keys: &[String]) -> Result<Import> {
    ensure!(
        path.metadata()?.len() <= LARGEST,
        "it is larger than 256 MiB"
    );
    parse(&std::fs::read_to_string(path)?, keys)
}

fn parse(text: &str, keys: &[String]) -> Result<Import> {
    if let Some(import) = go::read(text)? {
        return Ok(import);
    }
    let documents = JsonScanner::parse_all(text).map_err(|why| anyhow!(why))?;
    let rows = documents
        .iter()
        .flat_map(|(line, document)| match document {
            Value::Array(items) => items
                .iter()
                .zip(1..)
                .map(|(item, number)| (format!("item {number} from line {line}"), item))
                .collect(),
            row => vec![(format!("line {line}"), row)],
        });
    let rows: Vec<(String, &Value)> = rows.collect();
    let has = |key: &str| rows.first().is_some_and(|(_, row)| row.get(key).is_some());
    let each = |read: &dyn Fn(&Value) -> Result<Vec<Row>>| {
        let all = rows
            .iter()
            .map(|(place, row)| read(row).with_context(|| place.clone()));
        all.collect::<Result<Vec<_>>>().map(|all| all.concat())
    };
    let (tool, rows, warning) = match () {
        () if rows.is_empty() => bail!(
            "it is not from hyperfine, llama-bench, Go, Google Benchmark or criterion, and holds no JSON"
        ),
        () if has("comparisons") || has("provenance") => {
            bail!("this is part of a runner's results; name their folder")
        }
        () if has("results") => ("hyperfine", each(&hyperfine::rows)?, None),
        () if has("benchmarks") => (
            "Google Benchmark",
            each(&google::rows)?,
            Some(ONE_LAUNCH.into()),
        ),
        () if has("iters") && has("times") => (
            "criterion",
            each(&|row| criterion::rows(row, "benchmark"))?,
            Some(ONE_LAUNCH.into()),
        ),
        () if has("avg_ts") => (
            "llama-bench",
            each(&llama_bench::rows)?,
            Some(ONE_LAUNCH.into()),
        ),
        () => ("JSON lines", each(&|row| lines::rows(row, keys))?, None),
    };
    // Such a row would otherwise become a case of its own, and drop out of the comparison.
    let numbers: IndexSet<&String> = rows
        .iter()
        .flat_map(|row| &row.values)
        .map(|(metric, _)| &metric.name)
        .collect();
    for (row, number) in rows.iter().zip(1..) {
        if let Some((name, text)) = row.labels.iter().find(|(name, _)| numbers.contains(name)) {
            bail!(
                "row {number}: `{name}` is the text `{text}`, and a number in other rows; null is for a missing number"
            );
        }
    }
    Ok(Import {
        tool,
        rows,
        warning,
    })
}

fn number(value: &Value, what: &str) -> Result<f64> {
    value
        .as_f64()
        .with_context(|| format!("`{what}` is missing or no number"))
}

fn list<'a>(value: &'a Value, key: &str) -> Result<&'a Vec<Value>> {
    value[key]
        .as_array()
        .with_context(|| format!("`{key}` is missing or no array"))
}

fn labels<'a>(
    row: &'a Value,
    wanted: impl Fn(&str) -> bool + 'a,
) -> impl Iterator<Item = (String, String)> + 'a {
    let fields = row
        .as_object()
        .into_iter()
        .flatten()
        .filter(move |(key, _)| wanted(key));
    fields.map(|(key, value)| (key.clone(), scalar_text(value)))
}

impl Import {
    fn values_of(&self, label: &str) -> IndexSet<Option<&String>> {
        self.rows.iter().map(|row| row.labels.get(label)).collect()
    }

    fn stored(&self, keys: &[&String], name: &str) -> StoredResults {
        let (mut metrics, mut counts) = (IndexMap::new(), HashMap::new());
        let run = |(row, number): (&Row, usize)| {
            let label =
                |key: &&String| Some(((*key).clone(), row.labels.get(*key)?.as_str().into()));
            let case = Case(keys.iter().filter_map(label).collect());
            let repetition = *counts
                .entry(case.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1);
            row.values.iter().for_each(|(metric, _)| {
                _ = metrics
                    .entry(metric.name.clone())
                    .or_insert_with(|| metric.clone())
            });
            let status = if row.failure.is_some() {
                RunStatus::Failed
            } else {
                RunStatus::Ok
            };
            RunRecord {
                reason: row.failure.clone(),
                readings: row
                    .values
                    .iter()
                    .map(|(metric, value)| (&metric.name, Reading::Exact(*value)))
                    .collect(),
                ..RunRecord::new(format!("{number:03}"), "imported", case, repetition, status)
            }
        };
        let runs = self.rows.iter().zip(1..).map(run).collect();
        let provenance = Provenance {
            format: FORMAT,
            runner: env!("CARGO_PKG_VERSION").into(),
            metrics: metrics.into_values().collect(),
            ..Provenance::default()
        };
        let scenario = format!("name = {}\nprotocol.repetitions = 1\n", Value::from(name));
        StoredResults {
            scenario,
            provenance,
            runs,
            reference: None,
        }
    }
}

/// Two imports as results with the same cases.
pub struct Paired {
    pub sides: [StoredResults; 2],
    /// The circumstances in which they differ.
    pub mismatches: Vec<String>,
    /// The other labels in which they differ, which may be the very thing that is compared.
    pub differences: Vec<String>,
}

/// A case is the `chosen` labels or, without any, its name and whatever else varies within a file.
pub fn pair(old: &Import, new: &Import, chosen: &[String]) -> Result<Paired> {
    ensure!(
        old.tool == new.tool,
        "one file is from {} and the other from {}",
        old.tool,
        new.tool
    );
    let all: IndexSet<&String> = old
        .rows
        .iter()
        .chain(&new.rows)
        .flat_map(|row| row.labels.keys())
        .collect();
    if let Some(unknown) = chosen.iter().find(|key| !all.contains(key)) {
        bail!("--key: no row has the field `{unknown}`");
    }
    let varies = |label: &str| old.values_of(label).len() > 1 || new.values_of(label).len() > 1;
    // `./old` against `./new` is one case, although their names differ.
    let is_key = |label: &str| {
        varies(label)
            || label == CASE
                && (old.tool != "hyperfine" || old.values_of(label) == new.values_of(label))
    };
    let keys: Vec<&String> = all
        .iter()
        .copied()
        .filter(|label| {
            if chosen.is_empty() {
                is_key(label)
            } else {
                chosen.contains(label)
            }
        })
        .collect();
    let differs = |label: &&String| {
        let [before, now] = [old, new].map(|import| import.rows[0].labels.get(*label));
        let (before, now) = before
            .zip(now)
            .filter(|(before, now)| before != now && !varies(label))?;
        Some(format!("{label} was {before}, and is {now}"))
    };
    let (grave, others): (Vec<_>, Vec<_>) = all
        .iter()
        .copied()
        .partition(|label| CIRCUMSTANCES.contains(&label.as_str()));
    let [mismatches, differences] =
        [grave, others].map(|labels| labels.iter().filter_map(differs).collect());
    Ok(Paired {
        sides: [old, new].map(|import| import.stored(&keys, old.tool)),
        mismatches,
        differences,
    })
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn no_file_panics(
            key in "results|benchmarks|iters|avg_ts|x_s",
            inner in r#"times|measurements|samples_ts|real_time|name|run_type"#,
            value in r#"1|-1e300|null|"é"|\[\]|\[0,"a"\]|\{\}|\[\{"a":\{"value":1\}\}\]"#,
            go in "Benchmark[A-Z]?( +[-0-9.e]{0,4}| ns/op| MB/s| NaN){0,6}",
        ) {
            for text in [format!(r#"{{"{key}": [{{"{inner}": {value}}}], "times": {value}, "{inner}": {value}}}"#), go] {
                if let Some(import) = super::parse(&text, &[]).ok().filter(|import| !import.rows.is_empty()) {
                    super::pair(&import, &import, &[]).unwrap();
                }
            }
        }
    }
}
