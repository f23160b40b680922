//! `runner doctor`.

use anyhow::Result;

use super::{ExitStatus, catch_interrupts, print_diagnostic, print_output};
use crate::platform;
use crate::report::{self, Table};
use crate::selftest::{self, Trial};
use crate::units::{Span, format_percent_change, format_value};

#[derive(clap::Args)]
#[command(after_help = "Example: runner doctor --window 10s")]
pub struct Args {
    /// How long each load of the self-test is measured. Its targets are set for 10 s
    #[arg(long, default_value = "10s")]
    window: Span,
    /// Test only these loads. Can be repeated
    #[arg(long, value_parser = clap::builder::PossibleValuesParser::new(selftest::LOADS.map(|load| load.name)))]
    load: Vec<String>,
    /// Show the host and the sources, and leave out the self-test
    #[arg(long, conflicts_with_all = ["load", "window"])]
    no_self_test: bool,
    /// Do without the cgroup and the exit records, as a user without privilege must
    #[arg(long)]
    unprivileged: bool,
    /// Print the self-test's results as JSON, and nothing else
    #[arg(long, conflicts_with = "no_self_test")]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitStatus> {
    catch_interrupts()?;
    let (host, capabilities) = (
        platform::host_info(),
        platform::capabilities(args.unprivileged),
    );
    if !args.json {
        let facts = report::host_facts(&host)
            .into_iter()
            .map(|(what, fact)| vec![what, fact]);
        print_output(&report::render_table(&Table::new("This host", &[], facts)))?;
        let sources = selftest::sources(&capabilities)
            .into_iter()
            .map(|(what, source)| vec![what.into(), source]);
        print_output(&report::render_table(&Table::new("Sources", &[], sources)))?;
    }
    if args.no_self_test {
        return Ok(ExitStatus::Pass);
    }
    let mut trials = Vec::new();
    for load in selftest::LOADS
        .iter()
        .filter(|load| args.load.is_empty() || args.load.iter().any(|name| name == load.name))
    {
        print_diagnostic(&format!("testing {}: {}", load.name, load.description));
        trials.extend(selftest::run(load, args.window, args.unprivileged)?);
    }
    if args.json {
        print_output(&(serde_json::to_string_pretty(&trials)? + "\n"))?;
    } else {
        let header = [
            "Load",
            "Metric",
            "Own account",
            "Measured",
            "Error",
            "Target",
            "Result",
        ];
        print_output(&report::render_table(&Table::new(
            format!("Self-test, over {}", args.window),
            &header,
            trials.iter().map(row),
        )))?;
    }
    Ok(if trials.iter().all(|trial| trial.met) {
        ExitStatus::Pass
    } else {
        ExitStatus::Fail
    })
}

fn row(trial: &Trial) -> Vec<String> {
    let bound = if trial.lower_bound { "≥ " } else { "" };
    vec![
        trial.load.into(),
        trial.metric.into(),
        format_value(trial.expected, &trial.unit),
        trial.measured.map_or("absent".into(), |value| {
            format!("{bound}{}", format_value(value, &trial.unit))
        }),
        trial.error.map(format_percent_change).unwrap_or_default(),
        trial
            .tolerance
            .map_or("marked as incomplete".into(), |share| {
                format!("within {:.0}%", share * 100.0)
            }),
        if trial.met { "ok" } else { "MISSED" }.into(),
    ]
}
