//! The `json`, `command`, `prometheus`, `gpu` and `energy` collectors.

use crate::support::server::serve;
use crate::support::{assert_between, scenario, shell};

const ROWS: &str = "loading 50%\r\n{\"case\": \"pp64/tg32\", \"n\": 0, \"t\": {\"ms\": [10, 30, 20]}}\r\n[warn] slow\n\
                    {\n  \"case\": \"long\", \"n\": 1.0,\n  \"t\": {\"ms\": 500}\n}\n";

#[test]
fn json_rows_are_filtered_and_keyed_between_log_lines() {
    let collectors = "[collectors.bench]\nkind = 'json'\nmetrics.first = { path = 't.ms', where.n = 0, unit = 'ms' }\n\
        metrics.each = { path = 't.ms', key = 'case', unit = 'ms' }\nmetrics.none = { path = 't.ms', where.n = 7 }\n\
        metrics.text.path = 'case'\n[gates]\nall = { metric = 'bench.each', max = '100ms' }\ngone = { metric = 'bench.each.short', max = '1s' }";
    let ran = scenario(&(shell("cat rows") + collectors))
        .file("rows", ROWS)
        .apply()
        .exits(1);
    let names = [
        "bench.first",
        "bench.first.count",
        "bench.each.pp64_tg32",
        "bench.each.long",
    ];
    assert_eq!(names.map(|name| ran.metric(name)), [0.02, 3.0, 0.02, 0.5]);
    assert_eq!(
        ran.absent("bench.none"),
        "no row that fits `where` had `t.ms`"
    );
    assert_eq!(
        ran.absent("bench.text"),
        "`case` is \"pp64/tg32\", not a number"
    );
    let gates = ran.summary["gates"].as_array().unwrap().iter();
    let outcomes: Vec<_> = gates
        .map(|gate| gate["outcome"].as_str().unwrap())
        .collect();
    assert_eq!(outcomes, ["pass", "fail", "inconclusive", "inconclusive"]);
}

#[test]
fn what_a_json_file_held_before_the_run_does_not_count() {
    let run = |script| {
        let project = scenario(
            &(shell(script) + "collectors.n = { kind = 'json', file = 'n.json', path = 'n' }"),
        );
        project.file("n.json", "{\"n\": 1}\n").apply().exits(0)
    };
    assert!(
        run("true")
            .absent("n")
            .ends_with("it was not written during this run")
    );
    assert_eq!(run(r#"echo '{"n": 5}' >> n.json"#).metric("n"), 5.0);
    assert_eq!(run(r#"echo '{"n": 7}' > n.json"#).metric("n"), 7.0);
    assert!(
        run(r#"echo '{"n": 7' > n.json"#)
            .absent("n")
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
    let ran = scenario(&(body + collectors)).apply().exits(0);
    assert_eq!(
        ["pid", "queue.depth", "queue.depth.count"].map(|name| ran.metric(name)),
        [0.0, 4000.0, 2.0]
    );
    assert_between(ran.metric("queue.sent"), 0.01, 5.0);
    assert!(
        ran.absent("broken.count")
            .contains("exited with code 3; last output:\nno sensor")
    );
}

#[test]
fn a_metrics_page_is_read_in_its_phases_only() {
    let server = serve(|number, _| {
        (
            200,
            format!(
                "busy{{slot=\"0\"}} 1\nbusy{{slot=\"1\"}} 2\ntokens_total {}\n",
                100 - number
            ),
        )
    });
    let body = format!(
        "protocol = {{ steady = '50ms', interval = '1h' }}\nphases = [{{ name = 'a' }}, {{ name = 'b' }}]\n\
         [collectors.server]\nkind = 'prometheus'\nurl = '{}/metrics'\nphases = ['b']\n\
         metrics = {{ busy.name = 'busy', tokens.name = 'tokens_total' }}",
        server.url
    );
    let ran = scenario(&body).apply().exits(0);
    assert_eq!(
        (ran.metric("b.server.busy"), ran.absent("b.server.tokens")),
        (3.0, "the counter went down")
    );
    assert_eq!(server.requests.lock().unwrap().len(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn nvml_is_loaded_at_run_time_and_what_it_lacks_is_absent() {
    let body = shell("echo $$ > app.pid; echo up; exec sleep 600")
        + "launch.ready = { kind = 'log', pattern = 'up' }\nprotocol = { steady = '50ms', interval = '1h' }\n\
           collectors = { video.kind = 'gpu', spent.kind = 'energy', other = { kind = 'gpu', devices = [9] } }";
    let project = scenario(&body);
    let mut compiler = std::process::Command::new("rustc");
    compiler
        .args(["--edition=2021", "--crate-type=cdylib", "-o"])
        .arg(project.path("libnvidia-ml.so.1"));
    assert!(
        compiler
            .arg(crate::support::repository("tests/fixtures/nvml.rs"))
            .status()
            .unwrap()
            .success()
    );
    let library = project.path("").display().to_string();
    let project = project.with_env("LD_LIBRARY_PATH", &library);

    let ran = project.apply().exits(0);
    let names = [
        "video.vram",
        "video.used",
        "video.free",
        "video.total",
        "video.power",
        "spent.gpu",
    ];
    assert_eq!(
        names.map(|name| ran.metric(name)),
        [3e8, 1e9, 7e9, 8e9, 71.5, 2.5]
    );
    assert_eq!(
        ran.absent("video.utilisation"),
        "the GPU does not report this"
    );
    assert_eq!(ran.absent("other.vram"), "there is no GPU 9: NVML lists 1");
    assert!(
        project
            .read("out/report.md")
            .contains("NVML, for all that runs on Test GPU")
    );
}
