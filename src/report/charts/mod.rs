//! The geometry of the charts in HTML reports, which the macros in `templates/parts.html.j2` draw
//! as SVG.
//!
//! Every position is a percentage of the chart's size, so a chart fits any width without stretching
//! its text. `axis`, `geometry` and `chart_data` are the building blocks, and `scenario_charts`
//! gathers the charts that the other files build.

mod axis;
mod changes;
mod chart_data;
mod fits;
mod flame_graph;
mod geometry;
mod history;
mod load;
mod process_cpu;
mod prompt_lengths;
mod run_timeline;
mod run_values;
mod scenario_charts;
mod sparkline;
mod timelines;

pub use geometry::Plot;
pub use history::history_plot;
pub use scenario_charts::ScenarioCharts;
pub use sparkline::sparkline;
