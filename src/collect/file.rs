//! The `file` collector: the growth of a file or a folder.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{CollectorKind, MetricContext, RawSample, RunningCollector, WindowReadings};
use crate::platform::{Capabilities, Moment};
use crate::results::{Metric, Reading};
use crate::step::StepContext;
use crate::template::PathTemplate;
use crate::units::Unit;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct File {
    /// A file, or a folder whose files are added up. It need not exist at the start.
    path: PathTemplate,
}

impl CollectorKind for File {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let source = format!("the size of {}", self.path.source());
        let size = Metric {
            detail: true,
            ..Metric::new(format!("{name}.size"), Unit::bytes(), &source)
        };
        vec![Metric::new(name, Unit::bytes().per_second(), source), size]
    }

    fn start(
        &self,
        name: &str,
        stage: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, String> {
        let path = self.path.render(&stage.scope)?;
        Ok(Box::new(Gauge {
            name: name.into(),
            path,
            size: None,
            growth: Growth::default(),
        }))
    }
}

#[derive(Default)]
struct Growth {
    opened: Moment,
    bytes: u64,
    existed: bool,
    shrank: bool,
    trouble: Option<String>,
}

struct Gauge {
    name: String,
    path: PathBuf,
    size: Option<u64>,
    growth: Growth,
}

impl Gauge {
    /// `None` when it does not exist.
    fn measure(&mut self) -> Option<u64> {
        let mut total = None;
        for entry in walkdir::WalkDir::new(&self.path) {
            match entry.and_then(|entry| entry.metadata()) {
                Ok(found) => {
                    *total.get_or_insert(0) += if found.is_file() { found.len() } else { 0 }
                }
                Err(error)
                    if error
                        .io_error()
                        .is_some_and(|error| error.kind() == ErrorKind::NotFound) => {}
                Err(error) => self.growth.trouble = Some(error.to_string()),
            }
        }
        total
    }
}

impl RunningCollector for Gauge {
    fn polls(&self) -> bool {
        true
    }

    fn sample(&mut self) -> RawSample {
        let size = self.measure();
        let (before, now) = (
            std::mem::replace(&mut self.size, size).unwrap_or(0),
            size.unwrap_or(0),
        );
        self.growth.bytes += now.saturating_sub(before);
        self.growth.shrank |= now < before;
        self.growth.existed |= size.is_some();
        Some(serde_json::json!({ "size": size }))
    }

    fn open_window(&mut self, _: bool) -> RawSample {
        let sample = self.sample();
        self.growth = Growth {
            opened: Moment::now(),
            existed: self.size.is_some(),
            ..Growth::default()
        };
        sample
    }

    fn close_window(&mut self, sheet: &mut WindowReadings) -> RawSample {
        let sample = self.sample();
        let Growth {
            opened,
            bytes,
            existed,
            shrank,
            trouble,
        } = std::mem::take(&mut self.growth);
        let reading = |value: Option<f64>, gap| match (&trouble, value) {
            (Some(trouble), _) => Reading::Absent(trouble.clone()),
            (None, None) => Reading::Absent("the path did not exist".into()),
            (None, Some(value)) => Reading::lower_bound_if(value, gap),
        };
        let rate = existed.then(|| bytes as f64 / (Moment::now() - opened).as_secs_f64());
        let gap =
            shrank.then_some("it shrank between two samples, which hides what was added then");
        sheet.add_reading(&self.name, reading(rate, gap));
        sheet.add_reading(
            format!("{}.size", self.name),
            reading(self.size.map(|size| size as f64), None::<&str>),
        );
        sample
    }
}
