//! `runner history`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::output::DocumentFormat;
use super::{ExitStatus, print_diagnostic, print_output};
use crate::analysis::{self, Trend};
use crate::manifest::Ledger;
use crate::report::{ledger, trend};
use crate::results::{ResultsFolder, StoredResults, history};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add results to a history: a folder of plain files that can be committed
    #[command(
        after_help = "Example: runner history add perf/history results/tray-20260301T120000Z"
    )]
    Add {
        /// It is made if it is not there
        history: PathBuf,
        /// Results folders, of scenarios or suites
        #[arg(required = true)]
        results: Vec<PathBuf>,
        /// Name the entry so, and not by the commit that `apply` found
        #[arg(long)]
        commit: Option<String>,
    },
    /// Show how each metric went, and the commits at which it changed
    #[command(
        alias = "trend",
        after_help = "Example: runner history show perf/history --format html > history.html"
    )]
    Show {
        history: PathBuf,
        /// Only these metrics [default: the main ones, and any that changed]
        #[arg(long)]
        metric: Vec<String>,
        #[arg(long, default_value = "text")]
        format: DocumentFormat,
    },
    /// Render a ledger of kept, closed and untried levers
    #[command(
        after_help = "Example: runner history ledger levers.toml --add results/sweep-20260301T120000Z"
    )]
    Ledger {
        ledger: PathBuf,
        /// First add each arm of this sweep: kept if it is better, closed if it is not, untried if that is open
        #[arg(long, value_name = "RESULTS")]
        add: Option<PathBuf>,
        /// The metric that decides the added levers [default: the first main one]
        #[arg(long, requires = "add")]
        metric: Option<String>,
        #[arg(long, default_value = "md")]
        format: DocumentFormat,
    },
}

pub fn run(command: Command) -> Result<ExitStatus> {
    match command {
        Command::Add {
            history,
            results,
            commit,
        } => {
            let folders = results
                .iter()
                .map(|path| scenarios_in(path))
                .collect::<Result<Vec<_>>>()?
                .concat();
            for (folder, stored) in folders.iter().map(|folder| (folder.path(), folder.read())) {
                let mut stored = stored?;
                let is_unfinished =
                    analysis::judge(stored.clone())?.summary.why == analysis::UNFINISHED;
                ensure!(
                    !is_unfinished,
                    "{} is unfinished; `runner apply --resume` finishes it",
                    folder.display()
                );
                stored.provenance.commit = commit.clone().or(stored.provenance.commit);
                let entry = history::add(&history, stored)
                    .with_context(|| format!("cannot add {}", folder.display()))?;
                print_output(&format!("{}\n", entry.display()))?;
            }
        }
        Command::Show {
            history,
            metric,
            format,
        } => {
            let entries = history::read(&history)?;
            let all = analysis::trends(&entries);
            for name in &metric {
                ensure!(
                    all.iter().any(|trend| trend.metric.matches_name(name)),
                    "the history has no metric `{name}`"
                );
            }
            let is_wanted = |trend: &&Trend| match &metric[..] {
                [] => trend.is_notable(&all),
                names => names.iter().any(|name| trend.metric.matches_name(name)),
            };
            let trends: Vec<Trend> = all.iter().filter(is_wanted).cloned().collect();
            print_output(&match format {
                DocumentFormat::Json => serde_json::to_string_pretty(&trends)? + "\n",
                style => style.render(&trend::document(&trends, entries.len()))?,
            })?;
        }
        Command::Ledger {
            ledger,
            add,
            metric,
            format,
        } => {
            add.iter()
                .try_for_each(|sweep| add_levers(&ledger, sweep, metric.as_deref()))?;
            print_output(&format.render(&ledger::document(&Ledger::load(&ledger)?)?)?)?;
        }
    }
    Ok(ExitStatus::Pass)
}

fn scenarios_in(results: &Path) -> Result<Vec<ResultsFolder>> {
    let folder = ResultsFolder::at(results)?;
    Ok(if folder.read_suite()?.is_some() {
        folder.result_subfolders()?
    } else {
        vec![folder]
    })
}

/// Results folders are seldom committed, so the figures are copied to a folder beside the ledger.
fn add_levers(path: &Path, sweep: &Path, metric: Option<&str>) -> Result<()> {
    let stored = StoredResults::read(sweep)?;
    ensure!(
        stored.reference.is_none(),
        "a lever is decided by arms that were run in turns, and these were not"
    );
    let mut levers = ledger::levers(&analysis::judge(stored.clone())?, metric)?;
    ensure!(
        !levers.is_empty(),
        "{} compares no arm with a baseline",
        sweep.display()
    );
    path.exists().then(|| Ledger::load(path)).transpose()?;
    let (dir, name) = (
        path.parent().unwrap_or(path),
        path.file_name().unwrap_or_default().to_string_lossy(),
    );
    let entry = history::add(&path.with_extension("results"), stored)?;
    let results = entry.strip_prefix(dir).unwrap_or(&entry).to_string_lossy();
    levers
        .iter_mut()
        .for_each(|(_, lever)| lever.results = Some(results.to_string()));
    let (text, left) = Ledger::with_added(path, levers)?;
    left.iter().for_each(|lever| {
        print_diagnostic(&format!("{lever} is decided already, and is left as it is"))
    });
    ResultsFolder::at(&dir.join("."))?.write(&name, &text)
}
