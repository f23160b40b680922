//! The remote end of `apply --ssh`: it takes the files, runs the engine, and sends back what that stores.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

use super::cargo;
use super::wire::{self, Down, Request, SILENCE, Up};
use crate::engine::{self, ApplyAbort, ApplyJob, Event, JobSpec, Observer};
use crate::manifest::LoadPurpose;
use crate::platform;
use crate::process::wait::{self, lock};
use crate::results::{ResultsFolder, safe_file_name};

pub const SUBCOMMAND: &str = "__agent";

/// Sends events on, and after each run the files that have changed. A connection that is gone is no error:
/// the run must still be cleaned up.
struct Relay {
    results: ResultsFolder,
    sent: Mutex<HashMap<PathBuf, (u64, Option<SystemTime>)>>,
}

fn tell(message: &Up) {
    let _ = wire::send(&mut io::stdout().lock(), message);
}

impl Relay {
    fn send_files(&self) {
        let root = self.results.path();
        let mut paths: Vec<PathBuf> = walkdir::WalkDir::new(root)
            .into_iter()
            .flatten()
            .map(|entry| entry.into_path())
            .collect();
        // A folder counts as results once it has its provenance, and a run once it is in the journal.
        paths.sort_by_key(|path| {
            ["runs.jsonl", "provenance.json"]
                .iter()
                .position(|last| *path == root.join(last))
        });
        for (path, found) in paths.iter().filter_map(|path| {
            Some((
                path,
                path.symlink_metadata()
                    .ok()
                    .filter(|found| found.is_file())?,
            ))
        }) {
            let state = (found.len(), found.modified().ok());
            if lock(&self.sent).insert(path.clone(), state) != Some(state)
                && !path.ends_with(engine::PENDING_TEARDOWN_FILE)
            {
                let name = path.strip_prefix(root).unwrap_or(path);
                let _ = wire::send_file(&mut io::stdout().lock(), path, |length| {
                    Up::File(name.into(), length)
                });
            }
        }
    }
}

impl Observer for Relay {
    fn on_event(&self, event: Event) {
        if matches!(event, Event::RunEnded { .. }) {
            self.send_files();
        }
        tell(&Up::Event(event));
    }
}

/// `catch_interrupts` starts the first thread.
pub fn serve(catch_interrupts: fn() -> Result<()>) -> Result<()> {
    tell(&Up::Version(env!("CARGO_PKG_VERSION").into()));
    let Some(request) = wire::receive::<Request>(&mut io::stdin().lock()) else {
        return Ok(());
    };
    platform::set_environment(&request.secrets).context("cannot take on the secrets")?;
    catch_interrupts()?;
    let home = || Some(std::env::home_dir()?.join(".cache"));
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
        .or_else(home);
    let cache = cache
        .context("there is no home folder")?
        .join("perf-runner");
    let work = cache.join("work").join(safe_file_name(&request.id));
    let relay = Relay {
        results: ResultsFolder::at(&work.join("results"))?,
        sent: Mutex::default(),
    };

    let unpacked = unpack(&request, &cache.join("files"), &work, &relay.results);
    let received = listen();
    let cut = unpacked.and_then(|assignment| {
        let (manifest, folder) = (&assignment.manifest(LoadPurpose::Run)?, &relay.results);
        engine::apply(ApplyJob {
            manifest,
            spec: &assignment,
            stored_baseline: request.past,
            folder,
            only_case: None,
            before_first_write: &|| Ok(()),
            observer: &relay,
        })
    });
    let cut = cut.unwrap_or_else(|error| Some(ApplyAbort::from(error)));
    let finished = cut.is_none();
    relay.send_files();
    tell(&Up::Ended(cut));
    if !relay.results.has_results() || finished && received.recv_timeout(SILENCE).is_ok() {
        engine::remove_folder(&work);
    }
    Ok(())
}

/// Returns the assignment as it is on this machine.
fn unpack(
    request: &Request,
    store: &Path,
    work: &Path,
    results: &ResultsFolder,
) -> Result<JobSpec> {
    let (root, begun) = (work.join("files"), results.has_results());
    ensure!(
        begun || !request.begun,
        "the remote no longer has its copy of these results, so they cannot be added to"
    );
    let mut asked = HashSet::new();
    let lacking =
        request.items.iter().enumerate().filter(|(_, item)| {
            !begun && asked.insert(item.stored_at(store)) && !item.is_in(store)
        });
    let lacking: Vec<_> = lacking.collect();
    tell(&Up::Lacking(
        lacking.iter().map(|(index, _)| *index).collect(),
    ));
    for (_, item) in lacking {
        let from = &mut io::stdin().lock();
        let Some(Down::Content(length)) = wire::receive(from) else {
            bail!(engine::Interrupted)
        };
        wire::receive_file(from, length, &item.stored_at(store).unwrap_or_default())?;
        ensure!(
            item.is_in(store),
            "{} changed while it was sent",
            item.path.display()
        );
    }
    if !begun {
        engine::remove_folder(work);
        cargo::lay_out(&request.items, store, &root)?;
    }
    Ok(JobSpec {
        dir: wire::below(&root, &request.assignment.dir)?.canonicalize()?,
        ..request.assignment.clone()
    })
}

/// Stops the engine when told to, when the connection ends, and when it falls silent. What it returns hears
/// when the results have been received.
fn listen() -> Receiver<()> {
    let ((to_watch, heard), (to_main, received)) = (mpsc::channel(), mpsc::channel());
    std::thread::spawn(move || {
        std::iter::from_fn(|| wire::receive::<Down>(&mut io::stdin().lock()))
            .try_for_each(|message| to_watch.send(message))
    });
    std::thread::spawn(move || {
        while let Ok(message) = heard.recv_timeout(SILENCE) {
            match message {
                Down::Interrupt => wait::interrupt(),
                Down::Received => _ = to_main.send(()),
                Down::Heartbeat | Down::Content(_) => {}
            }
        }
        // A second interrupt would cut teardown short.
        if !wait::interrupted() {
            wait::interrupt();
        }
    });
    received
}
