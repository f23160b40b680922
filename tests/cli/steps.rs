//! Steps, phases and services.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use crate::support::{assert_between, sample_app, scenario, shell};

fn note(word: &str) -> String {
    format!("{{ kind = 'exec', command = ['sh', '-c', 'echo {word} >> order'] }}")
}

#[test]
fn the_parts_of_a_run_come_in_order() {
    let daemon = |name: &str| {
        let script = format!(
            "trap \"echo {name}-stopped >> order; exit\" TERM; echo {name} >> order; echo up; while :; do sleep 0.02; done"
        );
        format!(
            "{{ command = ['sh', '-c', '{script}'], ready = {{ kind = 'log', pattern = 'up' }} }}"
        )
    };
    let [prepare, setup, before, step, check, teardown] =
        ["prepare", "setup", "before", "step", "check", "teardown"].map(note);
    let [first, second, app] = ["first", "second", "app"].map(daemon);
    let project = scenario(&format!(
        "services = {{ first = {first}, second = {second} }}\nprepare = [{prepare}]\nlaunch = {app}\nsetup = [{setup}]\n\
         phases = [{{ name = 'p', before = [{before}], steps = [{step}], repeat = 2 }}]\nchecks.c = {check}\nteardown = [{teardown}]"
    ));
    project.apply().exits(0);
    let expected = "first second prepare app setup before step step check app-stopped teardown second-stopped first-stopped ";
    assert_eq!(project.read("order").replace('\n', " "), expected);
}

#[test]
fn services_export_values_and_stay_out_of_the_figures() {
    let body = r#"
        protocol.steady = '300ms'
        files.conf.content = '{{ services.bus.ADDRESS }}'
        setup = [{ kind = 'exec', command = ['sh', '-c', 'echo "$ADDRESS" > step'] }]
        launch.command = ['sh', '-c', 'echo "$ADDRESS $(cat ~/conf) {{ ports.a }} {{ ports.b }}" > app; echo up; exec sleep 600']
        launch.ready = { kind = 'log', pattern = 'up' }
        [services.bus]
        command = ['{{ runner.exe }}', 'sample-app', '--workers=2', '--poll=10ms', '--work=1ms']
        ready = { kind = 'log', pattern = 'listening with (?<workers>\d+)' }
        exports.ADDRESS = '{{ services.bus.workers }}:{{ ports.a }}'"#;
    let project = scenario(body);
    let ran = project.apply().exits(0);
    let app = project.read("app");
    let [exported, in_file, a, b] = app.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{app}")
    };
    assert_eq!(
        [exported, in_file, project.read("step").trim()],
        [&format!("2:{a}"); 3]
    );
    assert!(a != b && a.parse::<u16>().unwrap() > 1023);
    assert!(ran.metric("processes") == 1.0 && ran.metric("cpu") < 5.0);
}

#[test]
fn a_service_that_dies_fails_the_run() {
    let body = shell("sleep 600")
        + "protocol.steady = '1h'\nservices.x.command = ['sh', '-c', 'sleep 0.3; echo lost; exit 4']";
    scenario(&body)
        .apply()
        .exits(1)
        .ended("failed", "the service x exited with code 4")
        .says("lost");
}

#[test]
fn a_log_step_sees_the_step_before_and_consumes_its_line() {
    let setup = |steps: &str| {
        scenario(&format!(
            "{}protocol.steady = '10ms'\nsetup = [{steps}]",
            sample_app("--workers=0")
        ))
        .apply()
    };
    let (toggle, pause) = (
        "{ kind = 'signal', signal = 'USR1' }",
        "{ kind = 'sleep', duration = '10ms' }",
    );
    let log = |pattern, timeout| {
        format!("{{ kind = 'log', pattern = '{pattern}', timeout = '{timeout}' }}")
    };
    let (received, started) = (log("toggle received", "30s"), log("capture started", "30s"));
    setup(&format!("{toggle}, {received}, {started}")).exits(0);
    setup(&format!("{toggle}, {started}, {}", log("capture", "300ms")))
        .exits(1)
        .ended("failed", "timed out after 300 ms");
    setup(&format!("{pause}, {}", log("listening|loaded", "300ms")))
        .exits(1)
        .ended("failed", "no line matched");
}

#[test]
fn optional_steps_tell_failing_from_hanging_and_leave_no_duration() {
    let probe = |name, script, timeout| {
        format!(
            "{{ kind = 'exec', name = '{name}', optional = true, timeout = '{timeout}', command = ['sh', '-c', '{script}'] }}"
        )
    };
    let steps = [
        probe("fine", "sleep 0.2", "30s"),
        probe("fails", "exit 3", "30s"),
        probe("hangs", "sleep 600 & wait", "300ms"),
    ]
    .join(", ");
    let skipped =
        "{ kind = 'exec', name = 'skipped', when = \"host.os == 'beos'\", command = ['false'] }";
    let ran = scenario(&format!(
        "phases = [{{ name = 'p', steps = [{steps}, {skipped}] }}]"
    ))
    .apply()
    .exits(0)
    .says("timed out");
    let outcomes: Vec<_> = ran.runs()[0]["optional_steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["outcome"].as_str().unwrap())
        .collect();
    assert_eq!(outcomes, ["ok", "failed", "timed_out"]);
    assert!(ran.metric("p.fine") >= 0.2);
    assert_eq!(
        [ran.absent("p.fails"), ran.absent("p.hangs")],
        ["the step did not succeed"; 2]
    );
    assert!(ran.absent("p.skipped").contains("`when`"));
}

#[test]
fn steps_loop_through_the_warm_up_but_count_only_in_the_window() {
    let step = "{ kind = 'exec', name = 'tick', command = ['sh', '-c', 'echo >> ticks'] }";
    let project = scenario(&format!(
        "phases = [{{ name = 'p', warmup = '1s', steady = '1s', every = '200ms', steps = [{step}] }}]"
    ));
    let counted = project.apply().exits(0).metric("p.tick.count");
    assert_between(counted, 1.0, 6.0);
    assert_between(project.read("ticks").len() as f64, counted + 1.0, 16.0);
}

#[test]
fn a_file_step_waits_for_text_and_for_absence() {
    let steps = "launch.ready = { kind = 'file', path = 'state', pattern = '^done$' }\nsetup = [{ kind = 'file', path = 'lock', absent = true }]\n";
    let project = scenario(
        &(shell(
            "touch lock; echo no > state; sleep 0.1; echo done >> state; sleep 0.1; rm lock; sleep 600",
        ) + steps
            + "protocol.steady = '10ms'"),
    );
    project.apply().exits(0);
    assert!(!project.path("lock").exists());
    project
        .apply_with(&[
            "--set",
            "launch.ready.path=other",
            "--set",
            "launch.ready.timeout=100ms",
        ])
        .exits(1)
        .ended("failed", "other does not exist");
}

#[test]
fn an_http_step_is_retried_as_ready_but_not_elsewhere() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/x", server.local_addr().unwrap());
    let requests = std::thread::spawn(move || {
        let answer = |status| {
            let mut client = BufReader::new(server.accept().unwrap().0);
            let mut request = String::new();
            while !request.ends_with("\r\n\r\n") {
                client.read_line(&mut request).unwrap();
            }
            client
                .by_ref()
                .take(if request.starts_with("POST") { 7 } else { 0 })
                .read_to_string(&mut request)
                .unwrap();
            write!(
                client.get_mut(),
                "HTTP/1.1 {status} X\r\ncontent-length: 7\r\n\r\nsaid {}",
                status / 10
            )
            .unwrap();
            request
        };
        [503, 503, 200, 500].map(answer)
    });
    let post = format!(
        "{{ kind = 'http', url = '{url}', body = '{{\"a\":1}}', headers.x-run = '{{{{ run.repetition }}}}' }}"
    );
    let body = shell("sleep 600")
        + &format!(
            "protocol.steady = '1h'\nlaunch.ready = {{ kind = 'http', url = '{url}', pattern = 'said 20' }}\nsetup = [{post}]"
        );
    scenario(&body)
        .apply()
        .exits(1)
        .ended("failed", "the status was 500: said 50");
    let last = &requests.join().unwrap()[3];
    assert!(
        last.starts_with("POST /x")
            && last.contains("x-run: 1")
            && last.contains("application/json")
            && last.ends_with("{\"a\":1}"),
        "{last}"
    );
}

#[test]
fn without_a_display_a_window_cannot_be_known() {
    let project =
        scenario(&(shell("sleep 600") + "protocol.steady = '1h'\nsetup = [{ kind = 'window' }]"));
    project
        .apply()
        .exits(1)
        .ended("failed", "it cannot be known: there is no display");
    let mut on_wayland = project.command(&["apply", "scenario.toml", "--out", "wayland"]);
    project
        .finish(
            on_wayland
                .env("WAYLAND_DISPLAY", "wayland-0")
                .spawn()
                .unwrap(),
        )
        .exits(1)
        .says("an `exec` step can ask your compositor");
}
