//! Which charts the HTML report has, and what their scales fit.

use serde_json::{Value, json};

use crate::support::{Project, scenario, shell};

/// `score` is printed three times in the window, `level` is 7 in every run, and `wakeups` has one
/// value for each run.
fn measured_project() -> Project {
    let app = shell("for n in 1 2 3; do echo score ${n}{{ vars.n }} level 7; done; sleep 0.5");
    let rest = "artifacts = { baseline.vars.n = 1, candidate.vars.n = 2 }\n\
        collectors.app.kind = 'process'\n\
        collectors.score = { kind = 'log', pattern = 'score (\\S+)' }\n\
        collectors.level = { kind = 'log', pattern = 'level (\\S+)' }\n\
        gates = { score.max = 99, processes.max = 9, 'rss.max'.max = '1 GB', wakeups.max = '1e9/s' }";
    let project = scenario(&(app + rest));
    let output = project.apply().exits(0);
    for run in output.runs() {
        replace_samples(&project, run);
    }
    project
}

/// Gives the run a start-up at 900% CPU, after which it idles at 1% to 2% in one process.
fn replace_samples(project: &Project, run: &Value) {
    let window = &run["windows"][0];
    let [opened, seconds] = ["opened", "seconds"].map(|key| window[key].as_f64().unwrap());
    let mut lines = String::new();
    for (index, cpu) in [900, 1, 2, 1, 2, 1].into_iter().enumerate() {
        let time = opened + seconds * (index + 1) as f64 / 7.0;
        let values = json!({"cpu": cpu, "rss": 1_000_000 * (index + 1), "processes": 1});
        lines += &format!("{}\n", json!({"t": time, "values": values}));
    }
    let id = run["id"].as_str().unwrap();
    project.write(&format!("out/runs/{id}/samples.jsonl"), &lines);
}

/// The figure whose caption is `title`, among those of the CSS class `class`.
fn figure<'a>(html: &'a str, class: &str, title: &str) -> Option<&'a str> {
    let (_, rest) = html.split_once(&format!("{class}\">\n<figcaption>{title}</figcaption>"))?;
    rest.split("</figure>").next()
}

#[test]
fn timelines_show_the_gated_metrics_with_both_arms_and_constants_have_no_chart() {
    let project = measured_project();
    let output = project.run(&["report", "out", "--format", "html"]).exits(0);
    let html = output.stdout.clone();

    for title in ["score (gated)", "rss (gated)", "cpu"] {
        let plot = figure(&html, "plot", title).unwrap_or_else(|| panic!("no {title} in {html}"));
        assert!(plot.contains("<polyline class=\"arm0\""), "{plot}");
        assert!(plot.contains("<polyline class=\"arm1\""), "{plot}");
    }
    assert!(html.find("<figcaption>rss (gated)") < html.rfind("<figcaption>cpu<"));

    let cpu = figure(&html, "plot", "cpu").unwrap();
    assert!(cpu.contains(">2%</span>"), "{cpu}");
    assert!(cpu.contains("Off the scale, it reaches 900%."), "{cpu}");

    assert!(figure(&html, "plot", "processes (gated)").is_none());
    assert!(figure(&html, "dots", "level").is_none());
    assert!(figure(&html, "dots", "score").is_some());
    output
        .says("No timeline, because it is constant: processes.")
        .says("No timeline, because it is not sampled over time: wakeups.");
}

#[test]
fn a_gated_change_is_on_the_chart_however_large_it_is() {
    let rest = "artifacts = { baseline.vars.n = 1, candidate.vars.n = 9 }\n\
        protocol.repetitions = 5\n\
        collectors.score = { kind = 'log', pattern = 'score (\\S+)' }\n\
        gates.score.max_regression = '5%'";
    let project = scenario(&(shell("echo score {{ vars.n }}") + rest));
    project.apply().exits(1);
    let html = project.read("out/report.html");
    let chart = figure(&html, "changes", "candidate against baseline").unwrap();
    assert!(chart.contains("<title>+800%</title></circle>"), "{chart}");
}
