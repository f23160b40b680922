//! The `prometheus` collector, on pages that a real exporter would not serve on demand.

use crate::support::{MockServer, Project, RunnerOutput, scenario};

/// A scenario whose collector `p` has `metrics`, and scrapes twice in each run. `page` is given the
/// number of earlier scrapes.
fn scraping(metrics: &str, rest: &str, page: fn(usize) -> (u16, String)) -> Project {
    let server = MockServer::start(move |earlier_requests, _| page(earlier_requests));
    scenario(&format!(
        "launch.command = ['sleep', '600']\nprotocol.steady = '50ms'\nprotocol.interval = '1h'\n\
         collectors.p = {{ kind = 'prometheus', url = '{}', metrics = {{ {metrics} }} }}\n{rest}",
        server.url
    ))
}

fn misleading_names(scrape: usize) -> (u16, String) {
    let page = format!(
        "# TYPE queue_count gauge\nqueue_count 7\n# TYPE sent counter\nsent {}\n",
        1_000_000 + scrape
    );
    (200, page)
}

fn unit_of<'a>(output: &'a RunnerOutput, name: &str) -> &'a str {
    let metrics = output.summary["provenance"]["metrics"].as_array().unwrap();
    let metric = metrics.iter().find(|metric| metric["name"] == name);
    metric.unwrap()["unit"].as_str().unwrap()
}

#[test]
fn the_type_line_decides_the_value_and_its_unit() {
    let metrics =
        "queue = { name = 'queue_count', unit = 'B' }, sent = { name = 'sent', unit = 'B' }";
    let project = scraping(metrics, "", misleading_names);
    let output = project.apply().exits(0);
    assert_eq!(
        ["p.queue", "p.queue.max"].map(|name| output.metric(name)),
        [7.0, 7.0]
    );
    assert!(output.metric("p.sent") < 1000.0);
    assert_eq!(
        ["p.queue", "p.queue.max", "p.sent"].map(|name| unit_of(&output, name)),
        ["bytes", "bytes", "bytes/s"]
    );
    assert_eq!(unit_of(&project.resume().exits(0), "p.queue"), "bytes");
}

#[test]
fn a_gate_on_such_a_metric_is_never_lost() {
    let apply = |rest| scraping("queue.name = 'queue_count'", rest, misleading_names).apply();
    apply("gates.queue = { metric = 'p.queue', max = 5 }").exits(1);
    let as_rate = apply("gates.queue = { metric = 'p.queue', max = '5/s' }").exits(3);
    assert!(as_rate.absent_reason("p.queue").contains("set `counter`"));
    let derived = apply("derived.twice.expr = 'p.queue * 2'").exits(0);
    assert!(derived.absent_reason("twice").contains("set `counter`"));
}

#[test]
fn a_gauge_in_one_run_is_not_pooled_with_a_counter_in_another() {
    let rest = "protocol.repetitions = 2\ngates.n = { metric = 'p.n', max = 9 }";
    let project = scraping("n.name = 'n'", rest, |scrape| {
        let kind = if scrape < 2 { "gauge" } else { "counter" };
        (200, format!("# TYPE n {kind}\nn 7\n"))
    });
    let output = project.apply().exits(3);
    assert!(
        output
            .absent_reason("p.n")
            .contains("between a gauge and a counter")
    );
}

#[test]
fn whatever_a_scrape_lacks_blocks_a_pass_and_is_shown() {
    type Page = fn(usize) -> (u16, String);
    fn second_is(scrape: usize, status: u16, page: &str) -> (u16, String) {
        match scrape {
            0 => (200, "n{a=\"1\"} 1\nn{a=\"2\"} 1\n".into()),
            _ => (status, page.into()),
        }
    }
    let faults: [(Page, &str); 4] = [
        (
            |scrape| second_is(scrape, 500, ""),
            "the HTTP status was 500",
        ),
        (
            |scrape| second_is(scrape, 200, "n{a=\"1\"} 1\nn{a=\"2\"} NaN"),
            "is NaN",
        ),
        (
            |scrape| second_is(scrape, 200, "n{a=\"1\"} 1\n"),
            "1 time series appeared or vanished",
        ),
        (
            |scrape| second_is(scrape, 200, "n{a=\"1\"} 1\nn{a=\"2\"} 1\nn{a=3} 99"),
            "1 of the lines",
        ),
    ];
    for (page, reason) in faults {
        let project = scraping(
            "n.name = 'n'",
            "gates.n = { metric = 'p.n', max = 9 }",
            page,
        );
        project.apply().exits(3);
        let report = project.read("out/report.md");
        assert!(report.contains("1 of 2 values are missing"), "{report}");
        assert!(report.contains(reason), "{report}");
    }
}
