//! Reads another tool's file or folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::limited_rows::LimitedRows;
use super::missing_launches::add_missing_launches;
use super::repeated_reports::SeenReports;
use super::row::{Import, ImportedRow};
use super::text_file::read_text;
use super::tool::BenchmarkTool;
use super::{cargo_bench, criterion, go, json_file};

/// The extensions of the tables that BenchmarkDotNet writes beside its JSON.
const TABLE_EXTENSIONS: [&str; 3] = ["csv", "html", "md"];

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
        read_folder(path, options)?
    } else {
        read_file(path, options, &mut SeenReports::default())?
    };
    if import.tool.has_row_per_launch() {
        return add_missing_launches(import).with_context(|| cannot_use(path));
    }
    Ok(import)
}

fn cannot_use(path: &Path) -> String {
    format!("cannot use {}", path.display())
}

fn read_file(path: &Path, options: ReadOptions, seen_reports: &mut SeenReports) -> Result<Import> {
    let text = read_text(path).with_context(|| cannot_use(path))?;
    let import = parse(&text, options, seen_reports).with_context(|| cannot_use(path))?;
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

/// Unless `options` name a tool, `text` is the output of Go or of cargo if it has one of their
/// benchmarks, and otherwise JSON.
fn parse(text: &str, options: ReadOptions, seen_reports: &mut SeenReports) -> Result<Import> {
    ensure!(!text.trim().is_empty(), "it is empty");
    match options.tool {
        Some(BenchmarkTool::CargoBench) => cargo_bench::parse(text),
        Some(BenchmarkTool::Go) => go::parse(text),
        None if go::has_benchmark(text) => go::parse(text),
        None if cargo_bench::has_benchmark(text) => cargo_bench::parse(text),
        _ => json_file::parse(text, options.tool, options.case_keys, seen_reports),
    }
}

/// A folder is criterion's, or else has reports of one tool that add up to the launches of a side.
fn read_folder(folder: &Path, options: ReadOptions) -> Result<Import> {
    if matches!(options.tool, None | Some(BenchmarkTool::Criterion))
        && let Some(import) = criterion::read_folder(folder).with_context(|| cannot_use(folder))?
    {
        return Ok(import);
    }
    let mut rows = LimitedRows::default();
    let mut seen_reports = SeenReports::default();
    let mut folder_tool = None;
    for file in report_files(folder).with_context(|| cannot_use(folder))? {
        let mut import = match read_file(&file, options, &mut seen_reports) {
            // The folder may have been meant as another kind.
            Err(error) if folder_tool.is_none() => {
                return Err(error.context(unknown_folder(folder)));
            }
            result => result?,
        };
        let tool = *folder_tool.get_or_insert(import.tool);
        check_folder_tool(tool, import.tool).with_context(|| cannot_use(folder))?;
        import.add_file_to_line_numbers(&file.display().to_string());
        rows.add_all(import).with_context(|| cannot_use(folder))?;
    }
    let Some(tool) = folder_tool else {
        bail!(unknown_folder(folder));
    };
    Ok(rows.into_import(tool))
}

fn unknown_folder(folder: &Path) -> String {
    let folder = folder.display();
    format!("{folder} is neither a results folder, nor criterion's, nor a folder of reports")
}

fn check_folder_tool(first_tool: BenchmarkTool, tool: BenchmarkTool) -> Result<()> {
    ensure!(
        tool == first_tool,
        "it has files from both {first_tool} and {tool}"
    );
    ensure!(
        tool.has_row_per_launch(),
        "it is a folder, and the results of {tool} have to be in one file"
    );
    Ok(())
}

/// The files directly in `folder`, without hidden ones and tables. Any other file has to be a report,
/// so that no launch is left out unnoticed.
fn report_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
        let extension = path.extension().unwrap_or_default();
        let is_table = TABLE_EXTENSIONS.iter().any(|table| extension == *table);
        if !is_hidden && !is_table && !path.is_dir() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::super::pair::pair;
    use super::{ReadOptions, SeenReports, parse};

    fn parse_and_pair(text: &str) {
        let import = || parse(text, ReadOptions::default(), &mut SeenReports::default());
        if let (Ok(old), Ok(new)) = (import(), import()) {
            pair(old, new, &[]).unwrap();
        }
    }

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
                parse_and_pair(&text);
            }
        }

        #[test]
        fn no_report_of_launches_panics(
            value in r#"0|-1e300|18446744073709551615|null|"é"|"NaN"|\[\]|\[\[\]\]|\[\[0,"a"\]\]|\[\[\[\[1,0\]\]\]\]|\{\}"#,
            cargo in r"((test é \.\.\. |bench: |running 1 test|test result: |     Running | {24}time:   \[|thrpt:  \[|Benchmarking )([0-9,.]{0,3}| ns/iter \(\+/- 1\)|1 µs |\]|FAILED|ignored|\(é-\)){0,5}\n?){1,4}",
        ) {
            for template in [
                r#"{"machine_info":@,"benchmarks":[{"fullname":"a","stats":{"mean":@,"median":1,"min":@}}]}"#,
                r#"{"files":[{"filepath":@,"groups":[{"fullName":"a","benchmarks":[{"name":"b","mean":@},@]}]}]}"#,
                r#"{"numTotalTestSuites":1,"success":@,"testResults":[{"name":"a","status":@,"assertionResults":[{"title":"b","status":"passed","benchmarks":[{"name":"b","tasks":[{"name":"c","latency":{"mean":@}}]}]}]}]}"#,
                r#"[{"benchmark":"a","mode":"b","forks":@,"threads":@,"primaryMetric":{"scoreUnit":"ops/s","rawData":@}}]"#,
                r#"[{"benchmark":"a","mode":"b","params":@,"primaryMetric":{"scoreUnit":"s/op","rawDataHistogram":@}}]"#,
                r#"{"HostEnvironmentInfo":@,"Benchmarks":[{"FullName":"a","DisplayInfo":@,"Statistics":@,"Measurements":@,"Memory":@}]}"#,
            ] {
                parse_and_pair(&template.replace('@', &value));
            }
            parse_and_pair(&cargo);
        }
    }
}
