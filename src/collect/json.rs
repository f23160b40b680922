//! The `json` collector: numbers out of JSON or JSON lines, in a program's output or in a file.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::pick::{JsonPath, Pick};
use super::{
    CollectorKind, During, MOST_VALUES, MetricContext, RunningCollector, TimeWindow, Timed,
    WindowReadings, named,
};
use crate::platform::{Capabilities, Moment};
use crate::process::wait::lock;
use crate::results::{JsonScanner, Metric};
use crate::step::{Dependency, LogSource, StepContext};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Json {
    /// Where the rows are in each document. Without it, a document is a row, and so is each item of an array.
    rows: Option<JsonPath>,
    #[serde(flatten)]
    own: Pick,
    /// Several metrics from the same rows, each named `COLLECTOR.NAME`.
    #[serde(default)]
    metrics: IndexMap<String, Pick>,
    /// `"run"` also takes output from before and after the windows. A `file` is always read so, once the app
    /// has stopped. The metrics then have no phase.
    #[serde(default)]
    #[schemars(extend("default" = "window"))]
    during: During,
    #[serde(flatten)]
    origin: LogSource,
}

impl CollectorKind for Json {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        named(name, &self.own, &self.metrics)
            .iter()
            .flat_map(|(name, pick)| pick.metrics(name))
            .collect()
    }

    fn dependency(&self) -> Dependency<'_> {
        self.origin.dependency()
    }

    fn validate(&self) -> Option<(&'static str, String)> {
        let pathless = self.metrics.iter().find(|(_, pick)| pick.path.is_none());
        let neither_or_both = self.own.path.is_some() != self.metrics.is_empty();
        (self.origin.validate())
            .or(pathless
                .map(|(name, _)| ("metrics", format!("the metric `{name}` needs a `path`"))))
            .or(neither_or_both.then(|| ("kind", "give either `path` or `metrics`".into())))
    }

    fn during(&self) -> During {
        if self.origin.file.is_some() {
            During::Run
        } else {
            self.during
        }
    }

    fn start(
        &self,
        name: &str,
        stage: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, String> {
        let picks = named(name, &self.own, &self.metrics)
            .into_iter()
            .map(|(name, pick)| (name, pick.clone(), Vec::new()));
        let heard = Arc::new(Mutex::new(Heard {
            rows: self.rows.clone(),
            picks: picks.collect(),
            ..Heard::default()
        }));
        let file = self
            .origin
            .file
            .as_ref()
            .map(|file| file.render(&stage.scope).map(Before::look))
            .transpose()?;
        if file.is_none() {
            let heard = heard.clone();
            stage
                .log_streams
                .subscribe(&self.origin, &stage.scope, move |line| {
                    let heard = &mut *lock(&heard);
                    if let Some(document) = heard.streams[line.stream as usize].feed(line.text) {
                        heard.take(&document, line.at);
                    }
                })?;
        }
        Ok(Box::new(Reader { heard, file }))
    }
}

/// A row's key and one of its numbers, or why the row gave none.
type Found = Timed<Result<(Option<String>, f64), String>>;

#[derive(Default)]
struct Heard {
    rows: Option<JsonPath>,
    picks: Vec<(String, Pick, Vec<Found>)>,
    streams: [JsonScanner; 2],
    documents: usize,
}

impl Heard {
    fn take(&mut self, document: &Value, at: Moment) {
        self.documents += 1;
        let tops = self
            .rows
            .as_ref()
            .map_or(vec![document], |rows| rows.find(document));
        for row in tops.into_iter().flat_map(|top| {
            top.as_array()
                .map_or(std::slice::from_ref(top), Vec::as_slice)
        }) {
            for (_, pick, found) in self
                .picks
                .iter_mut()
                .filter(|(.., found)| found.len() <= MOST_VALUES)
            {
                found.extend(pick.values(row).map(|what| Timed { at, what }));
            }
        }
    }
}

/// A file as it was before the launch, since what it held then is not this run's.
struct Before {
    path: PathBuf,
    modified: Option<SystemTime>,
    text: String,
}

impl Before {
    fn look(path: PathBuf) -> Self {
        let text = if path.is_file() {
            std::fs::read_to_string(&path).unwrap_or_default()
        } else {
            String::new()
        };
        Self {
            modified: path.metadata().and_then(|found| found.modified()).ok(),
            text,
            path,
        }
    }

    fn new_documents(&self) -> Result<Vec<(usize, Value)>, String> {
        let now = Self::look(self.path.clone());
        let new = match now.text.strip_prefix(&self.text) {
            _ if now.modified.is_none() => Err("it does not exist".into()),
            Some("") if now.modified == self.modified => {
                Err("it was not written during this run".into())
            }
            Some("") | None => JsonScanner::parse_all(&now.text),
            Some(appended) => JsonScanner::parse_all(appended),
        };
        new.map_err(|why| format!("{}: {why}", self.path.display()))
    }
}

struct Reader {
    heard: Arc<Mutex<Heard>>,
    file: Option<Before>,
}

impl RunningCollector for Reader {
    fn report(&mut self, window: &TimeWindow, sheet: &mut WindowReadings) -> Result<(), String> {
        let heard = &mut *lock(&self.heard);
        let mut damage = heard.streams.iter().find_map(JsonScanner::first_error);
        match self.file.as_ref().map(Before::new_documents) {
            Some(Ok(documents)) => documents
                .iter()
                .for_each(|(_, document)| heard.take(document, window.closed)),
            Some(Err(why)) => damage = Some(why),
            None => {}
        }
        let damage = damage.or((heard.documents == 0).then(|| "there was no JSON".into()));
        for (name, pick, found) in &heard.picks {
            if found.len() > MOST_VALUES {
                return Err(format!("there were more than {MOST_VALUES} values"));
            }
            let inside = found
                .iter()
                .filter(|found| window.contains(found.at))
                .map(|found| found.what.clone());
            pick.report(
                name,
                damage.clone().map_or_else(|| inside.collect(), Err),
                sheet,
            );
        }
        Ok(())
    }
}
