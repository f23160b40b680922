//! The agent, which is the remote end of `apply --ssh`. It receives a scenario and its files on
//! standard input, runs the engine, and sends events and results back on standard output.

use std::io;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Context, Result, bail, ensure};

use super::file_sync::{self, ContentCache, SyncEntry};
use super::protocol::{
    self, AgentMessage, AgentRequest, ClientMessage, RUNNER_VERSION, SILENCE_TIMEOUT,
};
use super::result_relay::{ResultRelay, send_to_client};
use crate::engine::{self, ApplyAbort, ApplyJob, JobSpec};
use crate::manifest::LoadPurpose;
use crate::platform;
use crate::process::wait;
use crate::results::StoredBaseline;
use crate::results::{ResultsFolder, safe_file_name};

/// Serves one connection.
///
/// `catch_interrupts` is passed in rather than called beforehand because it starts a thread, and
/// the secrets can only be put into the environment while the process has a single thread.
pub fn serve_ssh_agent(catch_interrupts: fn() -> Result<()>) -> Result<()> {
    send_to_client(&AgentMessage::Version(RUNNER_VERSION.into()));
    let Some(request) = protocol::receive::<AgentRequest>(&mut io::stdin().lock()) else {
        return Ok(());
    };
    platform::set_environment(&request.secrets)
        .context("cannot set the secrets as environment variables")?;
    catch_interrupts()?;

    let cache_dir = engine::cache_dir().context("there is no home folder")?;
    let cache = ContentCache {
        dir: cache_dir.join("files"),
    };
    let work_dir = cache_dir
        .join("work")
        .join(safe_file_name(&request.work_folder_name));
    let results = ResultsFolder::at(&work_dir.join("results"))?;
    let relay = ResultRelay::new(&results);

    let spec = set_up_files(&request, &cache, &work_dir, &results);
    let receipt = listen_to_client();
    let measured = match spec {
        Ok(spec) => measure(&spec, request.stored_baseline, &results, &relay),
        Err(error) => Err(error),
    };
    let abort = measured.unwrap_or_else(|error| Some(error.into()));
    let is_finished = abort.is_none();
    relay.send_changed_files();
    send_to_client(&AgentMessage::Ended(abort.map(ApplyAbort::redacted)));

    // Results stay here for `--resume` unless they are complete and the client has them all.
    if !results.is_started() || (is_finished && receipt.recv_timeout(SILENCE_TIMEOUT).is_ok()) {
        cache.remove_tree(&request.files, &work_dir);
    }
    Ok(())
}

/// Mirrors the client's files in `work_dir`, and returns the job with its relative paths starting
/// in that mirror. A scenario that has results here already keeps the files that it began with.
fn set_up_files(
    request: &AgentRequest,
    cache: &ContentCache,
    work_dir: &Path,
    results: &ResultsFolder,
) -> Result<JobSpec> {
    let mirror = work_dir.join("files");
    if results.is_started() {
        send_to_client(&AgentMessage::MissingFiles(Vec::new()));
    } else {
        ensure!(
            !request.is_resuming,
            "the remote host no longer has its copy of these results, so they cannot be resumed"
        );
        download_missing_files(&request.files, cache)?;
        cache.remove_tree(&request.files, work_dir);
        cache.build_tree(&request.files, &mirror)?;
    }
    Ok(JobSpec {
        dir: file_sync::join_below(&mirror, &request.spec.dir)?.canonicalize()?,
        ..request.spec.clone()
    })
}

/// Asks the client for the contents that the cache lacks, and stores them there.
fn download_missing_files(entries: &[SyncEntry], cache: &ContentCache) -> Result<()> {
    let missing = cache.missing_files(entries);
    let indexes = missing.iter().map(|(index, _)| *index).collect();
    send_to_client(&AgentMessage::MissingFiles(indexes));
    for (_, entry) in missing {
        let mut from_client = io::stdin().lock();
        let Some(ClientMessage::FileContent(length)) = protocol::receive(&mut from_client) else {
            bail!(engine::Interrupted)
        };
        let path = cache.content_path(entry).unwrap_or_default();
        protocol::receive_file(&mut from_client, length, &path)?;
        ensure!(
            !cache.lacks(entry),
            "{} changed while it was being sent",
            entry.path.display()
        );
    }
    Ok(())
}

fn measure(
    spec: &JobSpec,
    stored_baseline: Option<StoredBaseline>,
    folder: &ResultsFolder,
    relay: &ResultRelay,
) -> Result<Option<ApplyAbort>> {
    if let Err(abort) = engine::recover_first(Some(folder), relay) {
        return Ok(Some(abort));
    }
    engine::apply(ApplyJob {
        manifest: &spec.manifest(LoadPurpose::Run)?,
        spec,
        stored_baseline,
        folder,
        only_case: None,
        before_first_write: &|| Ok(()),
        observer: relay,
    })
}

/// Starts handling the client's messages in the background. The returned channel gets a value when
/// the client confirms that it has all the results.
fn listen_to_client() -> Receiver<()> {
    let (message_sender, messages) = mpsc::channel();
    let (receipt_sender, receipt) = mpsc::channel();
    // A read from standard input cannot time out, so one thread reads and another keeps the time.
    std::thread::spawn(move || read_messages(&message_sender));
    std::thread::spawn(move || handle_messages(&messages, &receipt_sender));
    receipt
}

fn read_messages(sender: &Sender<ClientMessage>) {
    while let Some(message) = protocol::receive(&mut io::stdin().lock()) {
        if sender.send(message).is_err() {
            return;
        }
    }
}

/// Interrupts the engine when the client asks for it, disconnects or falls silent.
fn handle_messages(messages: &Receiver<ClientMessage>, receipt_sender: &Sender<()>) {
    while let Ok(message) = messages.recv_timeout(SILENCE_TIMEOUT) {
        match message {
            ClientMessage::Interrupt => wait::interrupt(),
            ClientMessage::ResultsReceived => {
                let _ = receipt_sender.send(());
            }
            ClientMessage::Heartbeat | ClientMessage::FileContent(_) => {}
        }
    }
    // The connection is lost. A second interrupt would cut the teardown short, so this is only
    // ever the first.
    if !wait::interrupted() {
        wait::interrupt();
    }
}
