//! The results of a scenario's jobs, as one set.

use anyhow::{Result, ensure};

use super::job::Job;
use crate::results::{Fingerprint, ResultsFolder, StoredResults};

/// Can be done again whenever the jobs have more.
pub fn merge(jobs: &[Job], into: &ResultsFolder) -> Result<()> {
    let mut merged: Option<StoredResults> = None;
    for job in jobs.iter().filter(|job| job.folder.has_results()) {
        let (own, number) = (job.folder.read()?, job.index + 1);
        let all = merged.get_or_insert_with(|| StoredResults {
            runs: Vec::new(),
            ..own.clone()
        });
        all.provenance
            .nodes
            .extend(own.provenance.host.map(|node| (job.case.clone(), node)));
        add(&mut all.provenance.artifacts, own.provenance.artifacts)?;
        add(&mut all.provenance.inputs, own.provenance.inputs)?;
        std::fs::create_dir_all(into.run_dir(""))?;
        for mut run in own.runs {
            let original = format!("../jobs/{number}/runs/{}", run.id);
            (run.id, run.supersedes) = (format!("{number}.{}", run.id), Vec::new());
            // It is there already after an earlier merge, and a report does without it.
            let _ = std::os::unix::fs::symlink(original, into.run_dir(&run.id));
            all.runs.push(run);
        }
    }
    merged.iter().try_for_each(|merged| into.initialize(merged))
}

fn add(all: &mut Vec<Fingerprint>, more: Vec<Fingerprint>) -> Result<()> {
    for print in more {
        let same = all
            .iter()
            .all(|known| known.path != print.path || known.sha256 == print.sha256);
        ensure!(
            same,
            "{} was not the same in every job, so their results are not merged",
            print.path
        );
        all.extend((!all.contains(&print)).then_some(print));
    }
    Ok(())
}
