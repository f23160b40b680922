//! Reads another tool's file or folder.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::row::{Import, ImportedRow};
use super::text_file::read_text;
use super::tool::BenchmarkTool;
use super::{criterion, go, json_file};

/// What the user has said about a file.
#[derive(Clone, Copy, Default)]
pub struct ReadOptions<'a> {
    /// The tool that wrote it. It is detected if this is `None`.
    pub tool: Option<BenchmarkTool>,
    /// The fields of JSON lines that are labels, even if they are numbers.
    pub case_keys: &'a [String],
}

/// It is an error if `path` has neither a measurement nor a failure.
pub fn read(path: &Path, options: ReadOptions) -> Result<Import> {
    let import = if path.is_dir() {
        read_folder(path, options)
    } else {
        read_file(path, options)
    };
    let import = import.with_context(|| format!("cannot use {}", path.display()))?;
    let has_result = |row: &ImportedRow| row.has_failed() || !row.values.is_empty();
    if import.rows.iter().any(has_result) {
        return Ok(import);
    }

    let path = path.display();
    if let Some(unreadable) = import.unreadable.first() {
        bail!("cannot use {path}: {unreadable}");
    }
    if import.tool == BenchmarkTool::JsonLines && import.measured_rows().next().is_some() {
        bail!("{path} holds no measurement; a number in quotes is a text");
    }
    bail!("{path} holds no measurement from {}", import.tool)
}

fn read_folder(path: &Path, options: ReadOptions) -> Result<Import> {
    match options.tool {
        None | Some(BenchmarkTool::Criterion) => criterion::read_folder(path),
        Some(tool) => bail!("it is a folder, and the results of {tool} are a file"),
    }
}

fn read_file(path: &Path, options: ReadOptions) -> Result<Import> {
    parse(&read_text(path)?, options)
}

/// Unless `options` name a tool, `text` is Go's output if it has a benchmark, and otherwise JSON.
fn parse(text: &str, options: ReadOptions) -> Result<Import> {
    ensure!(!text.trim().is_empty(), "it is empty");
    match options.tool {
        Some(BenchmarkTool::Go) => go::parse(text),
        None if go::has_benchmark(text) => go::parse(text),
        _ => json_file::parse(text, options.tool, options.case_keys),
    }
}

#[cfg(test)]
mod tests {
    use super::super::pair::pair;
    use super::{ReadOptions, parse};

    proptest::proptest! {
        #![proptest_config(crate::seeded(2000))]
        #[test]
        fn no_file_panics(
            key in "results|benchmarks|iters|avg_ts|x_s",
            inner in r#"times|measurements|samples_ts|real_time|name|run_type|status"#,
            value in r#"1|-1e300|null|"é"|\[\]|\[0,"a"\]|\{\}|\[\{"a":\{"value":1\}\}\]"#,
            go in "((Benchmark[A-Z]?|--- FAIL: Benchmark|Unit|é:|FAIL)( +[-0-9.e]{0,4}|\t| ns/op| MB/s| NaN| a=b){0,6}\n?){1,3}",
        ) {
            let json = format!(
                r#"{{"{key}": [{{"{inner}": {value}}}], "times": {value}, "{inner}": {value}}}"#
            );
            for text in [json, go] {
                let options = ReadOptions::default();
                if let (Ok(old), Ok(new)) = (parse(&text, options), parse(&text, options)) {
                    pair(old, new, &[]).unwrap();
                }
            }
        }
    }
}
