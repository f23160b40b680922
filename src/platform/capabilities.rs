//! Describes which sources of measurements this system offers.

/// The sources that need privilege. An error says why the source is unavailable, and what would
/// enable it.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// Whether the app can be launched in a child cgroup, which gives its exact CPU total.
    pub cgroup: Result<(), String>,
    /// Whether the kernel reports the final counters of every thread that exits.
    pub exit_records: Result<(), String>,
}

/// Where each metric of the `process` collector comes from on this system, in words for the user.
pub struct MetricSources {
    /// The name of the operating system.
    pub system: &'static str,
    pub cpu: &'static str,
    pub footprint: &'static str,
    pub rss: &'static str,
    pub peak_rss: &'static str,
    pub wakeups: &'static str,
    pub idle_wakeups: &'static str,
    pub writes: &'static str,
    pub disk_writes: &'static str,
    pub cpu_proxy: &'static str,
    pub billed_proxy: &'static str,
    /// The API through which windows and user input are observed.
    pub desktop: &'static str,
}
