//! The metrics of the `gpu` collector.

use super::watcher::{FAST_INTERVAL, SHORTEST_PEAK};
use crate::collect::series::{self, SeriesStatistic};
use crate::results::{Better, Metric};
use crate::units::{Span, Unit};

/// The values that the collector samples.
#[derive(Clone, Copy, PartialEq)]
pub enum GpuMetric {
    /// The video memory of the app's processes. All other metrics describe whole devices.
    AppMemory,
    UsedMemory,
    FreeMemory,
    TotalMemory,
    Utilisation,
    Power,
}

impl GpuMetric {
    pub const ALL: [Self; 6] = [
        Self::AppMemory,
        Self::UsedMemory,
        Self::FreeMemory,
        Self::TotalMemory,
        Self::Utilisation,
        Self::Power,
    ];

    pub fn name(self, collector: &str) -> String {
        let suffix = match self {
            Self::AppMemory => "vram",
            Self::UsedMemory => "used",
            Self::FreeMemory => "free",
            Self::TotalMemory => "total",
            Self::Utilisation => "utilisation",
            Self::Power => "power",
        };
        format!("{collector}.{suffix}")
    }

    /// The metrics that NVML is asked for at a high rate.
    pub const FAST: [Self; 4] = [
        Self::AppMemory,
        Self::UsedMemory,
        Self::FreeMemory,
        Self::Utilisation,
    ];

    /// The metric and its statistics. `is_fast` means that the GPUs can be read at a high rate.
    pub fn series(self, collector: &str, api: &str, devices: &str, is_fast: bool) -> Vec<Metric> {
        let mut metric = self.to_metric(collector, api, devices);
        if !is_fast || !Self::FAST.contains(&self) {
            return series::metrics(metric);
        }
        let interval = Span(FAST_INTERVAL);
        metric.source += &match self {
            Self::Utilisation => format!(": the mean of readings every {interval}"),
            _ => format!(
                ", checked every {interval} so that any peak of {} is seen",
                Span(SHORTEST_PEAK)
            ),
        };
        let rest_name = SeriesStatistic::Rest.metric_name(&metric.name);
        let rest_source = format!("the same as {}", metric.name);
        let mut metrics = series::metrics(metric);
        if let Some(rest) = metrics.iter_mut().find(|metric| metric.name == rest_name) {
            rest.source = rest_source;
        }
        metrics
    }

    /// Describes the metric. `api` is what it is read through, and `devices` names the GPUs.
    fn to_metric(self, collector: &str, api: &str, devices: &str) -> Metric {
        let source = match self {
            Self::AppMemory => format!("{api}, for the tree's share of {devices}"),
            _ => format!("{api}, for all that runs on {devices}"),
        };
        let unit = match self {
            Self::Utilisation => Unit::percent(),
            Self::Power => Unit::watts(),
            _ => Unit::bytes(),
        };
        let better = match self {
            Self::FreeMemory | Self::TotalMemory => Better::Higher,
            _ => Better::Lower,
        };
        Metric {
            better,
            time_averaged: matches!(self, Self::Utilisation | Self::Power),
            detail: matches!(
                self,
                Self::UsedMemory | Self::FreeMemory | Self::TotalMemory
            ),
            ..Metric::new(self.name(collector), unit, source)
        }
    }
}
