//! The `prometheus` collector on a real exporter, made with the official Python client library.

use crate::support::{assert_between, repository, scenario};

/// Counts 100 jobs a second, and has a gauge whose name ends like that of a counter.
const EXPORTER: &str = r#"
import sys, time
from prometheus_client import REGISTRY, Gauge, Histogram, start_http_server
from prometheus_client.core import CounterMetricFamily

class Jobs:
    def collect(self):
        jobs = CounterMetricFamily("jobs", "", labels=["worker"])
        jobs.add_metric(["a"], 30 * time.monotonic())
        jobs.add_metric(['b "\\ }'], 70 * time.monotonic())
        yield jobs

REGISTRY.register(Jobs())
Gauge("pending_request_count", "").set(7)
Histogram("wait_seconds", "", buckets=[1, 5]).observe(2)
start_http_server(int(sys.argv[1]), addr="127.0.0.1")
print("up", flush=True)
time.sleep(600)
"#;

#[test]
#[ignore = "needs examples/install.sh prometheus"]
fn a_real_exporters_types_decide_and_its_buckets_are_kept_apart() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    drop(listener);
    let python = repository("examples/.installed/prometheus/bin/python");
    let body = format!(
        "launch.command = ['{}', 'exporter.py', '{port}']
        launch.ready = {{ kind = 'log', pattern = 'up' }}
        protocol = {{ steady = '3s', interval = '500ms' }}
        [collectors.p]
        kind = 'prometheus'
        url = 'http://127.0.0.1:{port}/metrics'
        metrics.pending.name = 'pending_request_count'
        metrics.jobs.name = 'jobs_total'
        metrics.buckets.name = 'wait_seconds_bucket'
        metrics.quick = {{ name = 'wait_seconds_bucket', labels.le = '5' }}",
        python.display()
    );
    let output = scenario(&body)
        .file("exporter.py", EXPORTER)
        .apply()
        .exits(0);
    assert_eq!(
        ["p.pending", "p.quick"].map(|name| output.metric(name)),
        [7.0, 0.0]
    );
    assert_between(output.metric("p.jobs"), 70.0, 130.0);
    assert!(output.absent_reason("p.buckets").starts_with("3 buckets"));
    assert!(output.runs()[0].get("partial").is_none());
}
