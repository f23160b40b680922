//! `runner doctor`: shows what this host can measure, and runs the self-test.

use anyhow::Result;

use super::console::{print_diagnostic, print_output};
use super::exit_status::ExitStatus;
use super::interrupts::catch_interrupts;
use super::output::print_json;
use crate::platform::{self, Capabilities};
use crate::report::{self, Table};
use crate::results::Host;
use crate::selftest::{self, MetricCheck};
use crate::units::{Span, format_percent_change, format_value};

#[derive(clap::Args)]
#[command(after_help = "Example: runner doctor --window 10s")]
pub struct DoctorArgs {
    /// How long to measure each test load. The accuracy targets assume 10 s
    #[arg(long, default_value = "10s")]
    window: Span,
    /// Run only this test load. Can be repeated
    #[arg(long, value_parser = clap::builder::PossibleValuesParser::new(selftest::LOADS.map(|load| load.name)))]
    load: Vec<String>,
    /// Show the host and its data sources, and skip the self-test
    #[arg(long, conflicts_with_all = ["load", "window"])]
    no_self_test: bool,
    /// Measure as an unprivileged user would, without a cgroup or taskstats exit records
    #[arg(long)]
    pub(super) unprivileged: bool,
    /// Print only the results of the self-test, as JSON
    #[arg(long, conflicts_with = "no_self_test")]
    json: bool,
}

pub fn run(args: DoctorArgs) -> Result<ExitStatus> {
    catch_interrupts()?;
    let host = platform::host_info();
    let capabilities = platform::capabilities(args.unprivileged);
    if !args.json {
        print_table(&host_table(&host))?;
        print_table(&sources_table(&capabilities))?;
    }
    if args.no_self_test {
        return Ok(ExitStatus::Pass);
    }

    let checks = run_self_test(&args)?;
    if args.json {
        print_json(&checks)?;
    } else {
        print_table(&self_test_table(&checks, args.window))?;
    }
    if checks.iter().all(|check| check.passed) {
        Ok(ExitStatus::Pass)
    } else {
        Ok(ExitStatus::Fail)
    }
}

/// Checks the loads that `--load` names, or all of them if it names none.
fn run_self_test(args: &DoctorArgs) -> Result<Vec<MetricCheck>> {
    let mut checks = Vec::new();
    for load in &selftest::LOADS {
        let is_selected = args.load.is_empty() || args.load.iter().any(|name| name == load.name);
        if is_selected {
            print_diagnostic(&format!("testing {}: {}", load.name, load.description));
            checks.extend(selftest::check_load(load, args.window, args.unprivileged)?);
        }
    }
    Ok(checks)
}

fn print_table(table: &Table) -> Result<()> {
    print_output(&report::table_text(table))
}

fn host_table(host: &Host) -> Table {
    let facts = report::host_facts(host).into_iter();
    let rows = facts.map(|(label, value)| vec![label, value]);
    Table::new("This host", &[], rows)
}

fn sources_table(capabilities: &Capabilities) -> Table {
    let sources = selftest::describe_sources(capabilities).into_iter();
    let rows = sources.map(|(measurement, source)| vec![measurement.into(), source]);
    Table::new("Data sources", &[], rows)
}

fn self_test_table(checks: &[MetricCheck], window: Span) -> Table {
    let header = [
        "Load", "Metric", "Expected", "Measured", "Error", "Target", "Result",
    ];
    let rows = checks.iter().map(self_test_row);
    Table::new(
        format!("Self-test, over {window} for each load"),
        &header,
        rows,
    )
}

fn self_test_row(check: &MetricCheck) -> Vec<String> {
    let measured = match check.measured {
        Some(value) if check.is_lower_bound => format!("≥ {}", format_value(value, &check.unit)),
        Some(value) => format_value(value, &check.unit),
        None => "absent".into(),
    };
    let error = check.relative_error.map(format_percent_change);
    let target = match check.tolerance {
        Some(tolerance) => format!("within {:.0}%", tolerance * 100.0),
        None => "marked as incomplete".into(),
    };
    let result = if check.passed { "ok" } else { "MISSED" };
    vec![
        check.load.into(),
        check.metric.into(),
        format_value(check.expected, &check.unit),
        measured,
        error.unwrap_or_default(),
        target,
        result.into(),
    ]
}
