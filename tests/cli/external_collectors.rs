//! The collectors that read an external source: `json`, `command` and `prometheus`.

use crate::support::{MockServer, assert_between, scenario, shell};

/// Two JSON rows, the second on several lines, mixed with ordinary log lines.
const ROWS: &str = "loading 50%\r\n{\"case\": \"pp64/tg32\", \"n\": 0, \"t\": {\"ms\": [10, 30, 20]}}\r\n[warn] slow\n\
                    {\n  \"case\": \"long\", \"n\": 1.0,\n  \"t\": {\"ms\": 500}\n}\n";

#[test]
fn json_rows_are_filtered_and_keyed_between_log_lines() {
    let collectors = "[collectors.bench]\nkind = 'json'\nmetrics.first = { path = 't.ms', where.n = 0, unit = 'ms' }\n\
        metrics.each = { path = 't.ms', key = 'case', unit = 'ms' }\nmetrics.none = { path = 't.ms', where.n = 7 }\n\
        metrics.text.path = 'case'\n[gates]\nall = { metric = 'bench.each', max = '100ms' }\ngone = { metric = 'bench.each.short', max = '1s' }";
    let output = scenario(&(shell("cat rows") + collectors))
        .file("rows", ROWS)
        .apply()
        .exits(1);
    let names = [
        "bench.first",
        "bench.first.count",
        "bench.each.pp64_tg32",
        "bench.each.long",
    ];
    assert_eq!(
        names.map(|name| output.metric(name)),
        [0.02, 3.0, 0.02, 0.5]
    );
    assert_eq!(
        output.absent_reason("bench.none"),
        "no row that matches `where` had `t.ms`"
    );
    assert_eq!(
        output.absent_reason("bench.text"),
        "`case` is \"pp64/tg32\", not a number"
    );
    let gates = output.summary["gates"].as_array().unwrap();
    let outcomes: Vec<_> = gates
        .iter()
        .map(|gate| gate["outcome"].as_str().unwrap())
        .collect();
    assert_eq!(outcomes, ["pass", "fail", "inconclusive", "inconclusive"]);
}

#[test]
fn what_a_json_file_held_before_the_run_does_not_count() {
    let collector = "collectors.n = { kind = 'json', file = 'n.json', path = 'n' }";
    let run = |script| {
        let project = scenario(&(shell(script) + collector));
        project.file("n.json", "{\"n\": 1}\n").apply().exits(0)
    };
    assert!(
        run("true")
            .absent_reason("n")
            .ends_with(" was not written during this run")
    );
    assert_eq!(run(r#"echo '{"n": 5}' >> n.json"#).metric("n"), 5.0);
    assert_eq!(run(r#"echo '{"n": 7}' > n.json"#).metric("n"), 7.0);
    assert!(
        run(r#"echo '{"n": 7' > n.json"#)
            .absent_reason("n")
            .contains("does not end")
    );
}

#[test]
fn a_command_gives_levels_and_rates_or_the_reason_why_not() {
    let collectors = r#"
        protocol = { steady = '200ms', interval = '1h' }
        [collectors]
        pid = { kind = 'command', command = ['sh', '-c', 'echo $(($RUNNER_APP_PID - $(cat app.pid)))'], at = 'end' }
        broken = { kind = 'command', command = ['sh', '-c', 'echo no sensor >&2; exit 3'] }
        [collectors.queue]
        kind = 'command'
        command = ['sh', '-c', 'echo x >> calls; echo "depth = 4"; echo depth_max=9; echo sent: $(wc -l < calls)']
        metrics = { depth.unit = 'kB', sent.counter = true }"#;
    let body = shell("echo $$ > app.pid; echo up; exec sleep 600")
        + "launch.ready = { kind = 'log', pattern = 'up' }";
    let output = scenario(&(body + collectors)).apply().exits(0);
    assert_eq!(
        ["pid", "queue.depth", "queue.depth.count"].map(|name| output.metric(name)),
        [0.0, 4000.0, 2.0]
    );
    assert_between(output.metric("queue.sent"), 0.01, 5.0);
    assert!(
        output
            .absent_reason("broken.count")
            .contains("exited with code 3; last output:\nno sensor")
    );
}

#[test]
fn a_metrics_page_is_read_in_its_phases_only() {
    let server = MockServer::start(|earlier_requests, _| {
        let tokens = 100 - earlier_requests;
        let page = format!("busy{{slot=\"0\"}} 1\nbusy{{slot=\"1\"}} 2\ntokens_total {tokens}\n");
        (200, page)
    });
    let body = format!(
        "protocol = {{ steady = '50ms', interval = '1h' }}\nphases = [{{ name = 'a' }}, {{ name = 'b' }}]\n\
         [collectors.server]\nkind = 'prometheus'\nurl = '{}/metrics'\nphases = ['b']\n\
         metrics = {{ busy.name = 'busy', tokens.name = 'tokens_total' }}",
        server.url
    );
    let output = scenario(&body).apply().exits(0);
    assert_eq!(output.metric("b.server.busy"), 3.0);
    assert_eq!(
        output.absent_reason("b.server.tokens"),
        "the counter decreased, as it does when it is reset, in 1 of 1 intervals"
    );
    assert_eq!(server.requests().len(), 2);
    let notes = output.runs()[0]["notes"].to_string();
    assert!(notes.contains("`server.busy` has no stated type, and was taken for a gauge"));
}

#[test]
fn a_failed_or_damaged_json_row_prevents_a_pass() {
    let collector =
        "collectors.t = { kind = 'json', path = 'ms', unit = 'ms' }\ngates.t.max = '1s'";
    let good_row = r#"INFO {"ok":true,"ms":10}"#;
    let project = scenario(&(shell("cat rows; cat rows > copy") + collector));
    for (row, cause) in [
        (r#"{"error":"out of memory"}"#, "out of memory"),
        (r#"{"ok":false,"ms":1}"#, "`ok`: false"),
        (r#"INFO {"ms":9000,"note":"cut"#, "damaged"),
    ] {
        project.write("rows", &format!("{good_row}\n{row}\n{good_row}\n"));
        assert_eq!(project.apply().exits(3).says(cause).metric("t"), 0.01);
        let _ = std::fs::remove_file(project.path("copy"));
        project
            .apply_with(&["--set", "collectors.t.file=copy"])
            .exits(3)
            .says(cause);
    }
    project.write("rows", &format!("{good_row}\n{{\"ok\":false}}\n"));
    project
        .apply_with(&["--set", "collectors.t.where.ok=true"])
        .exits(0);
}
