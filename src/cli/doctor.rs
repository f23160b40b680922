//! `runner doctor`.

use anyhow::Result;

use super::{Code, catch_interrupts, print, tell};
use crate::platform;
use crate::report::{self, Table};
use crate::selftest::{self, Trial};
use crate::units::{Span, percent_change, show};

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

pub fn run(args: Args) -> Result<Code> {
    catch_interrupts()?;
    let (host, capabilities) = (platform::host(), platform::capabilities(args.unprivileged));
    if !args.json {
        let facts = report::host_facts(&host)
            .into_iter()
            .map(|(what, fact)| vec![what, fact]);
        print(&report::draw(&Table::new("This host", &[], facts)))?;
        let sources = selftest::sources(&capabilities)
            .into_iter()
            .map(|(what, source)| vec![what.into(), source]);
        print(&report::draw(&Table::new("Sources", &[], sources)))?;
    }
    if args.no_self_test {
        return Ok(Code::Pass);
    }
    let mut trials = Vec::new();
    for load in selftest::LOADS
        .iter()
        .filter(|load| args.load.is_empty() || args.load.iter().any(|name| name == load.name))
    {
        tell(&format!("testing {}: {}", load.name, load.description));
        trials.extend(selftest::run(load, args.window, args.unprivileged)?);
    }
    if args.json {
        print(&(serde_json::to_string_pretty(&trials)? + "\n"))?;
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
        print(&report::draw(&Table::new(
            format!("Self-test, over {}", args.window),
            &header,
            trials.iter().map(row),
        )))?;
    }
    Ok(if trials.iter().all(|trial| trial.met) {
        Code::Pass
    } else {
        Code::Fail
    })
}

fn row(trial: &Trial) -> Vec<String> {
    let bound = if trial.lower_bound { "≥ " } else { "" };
    vec![
        trial.load.into(),
        trial.metric.into(),
        show(trial.expected, &trial.unit),
        trial.measured.map_or("absent".into(), |value| {
            format!("{bound}{}", show(value, &trial.unit))
        }),
        trial.error.map(percent_change).unwrap_or_default(),
        trial
            .tolerance
            .map_or("marked as incomplete".into(), |share| {
                format!("within {:.0}%", share * 100.0)
            }),
        if trial.met { "ok" } else { "MISSED" }.into(),
    ]
}
