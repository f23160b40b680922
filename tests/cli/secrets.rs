//! Secrets stay out of what is stored and printed, and redacting them changes nothing else.

use crate::support::{Project, RunnerOutput, scenario, shell};

fn everything_written(project: &Project, output: &RunnerOutput) -> String {
    project.stored_text() + &output.stdout + &output.stderr
}

#[test]
fn a_secret_reaches_the_app_and_no_file_or_report() {
    let secret = "sk-\"very\"-private";
    // The app prints the secret whole, split over two writes, and across the column at which the
    // excerpt of its last output is truncated.
    let script = r#"echo "$T" > seen; echo "a $T"; printf %.6s "$T"; sleep 0.1; echo "$T" | cut -c7-; printf '%0190d%s\n' 0 "$T" >&2; exit 1"#;
    let settings = "secrets = ['TOKEN']\nlaunch.env.T = '{{ env.TOKEN }}'\nteardown = [{ kind = 'exec', command = ['echo', '{{ env.TOKEN }}'] }]";
    let project = scenario(&(shell(script) + settings));
    project.apply().exits(2).says("TOKEN is not set");
    let project = project.with_env("TOKEN", secret);
    let output = project.apply().exits(1);
    assert_eq!(project.read("seen").trim(), secret);
    assert_eq!(
        project.read("out/runs/001-baseline/stdout.log"),
        "a [secret TOKEN]\n[secret TOKEN]\n"
    );
    let everything_written = project.stored_text() + &output.stdout + &output.stderr;
    assert!(!everything_written.contains("sk-"));
}

#[test]
fn a_secret_that_is_a_word_changes_no_command_name_or_pattern() {
    let body = r#"
        secrets = ['PGPASSWORD']
        vars.unit = 'postgresql'
        artifacts.postgres = {}
        launch.command = ['sh', '-c', 'echo postgres took 5; test -e up || { touch up; sleep 600; }']
        collectors.postgres_time = { kind = 'log', pattern = 'postgres took (.+)' }
        teardown = [{ kind = 'exec', command = ['sh', '-c', 'echo postgres {{ vars.unit }} >> started'] }]
    "#;
    let project = scenario(body).with_env("PGPASSWORD", "postgres");
    let mut runner = project.start_apply(&[]);
    project.wait_for_file("up");
    runner.kill().unwrap();
    project.finish(runner).says("also occurs in the manifest");
    let output = project.resume().exits(0);
    assert_eq!(project.read("started"), "postgres postgresql\n".repeat(2));
    assert_eq!(output.field_of_each_run("arm"), ["postgres"]);
    assert_eq!(output.metric("postgres_time"), 5.0);
    let log = project.read("out/runs/002-postgres/stdout.log");
    assert_eq!(log, "[secret PGPASSWORD] took 5\n");
}

#[test]
fn a_secret_that_is_a_number_or_a_key_leaves_json_whole() {
    let body = format!(
        "{}secrets = ['PIN', 'WORD']\ncollectors.size = {{ kind = 'log', pattern = 'size (.+)' }}",
        shell("echo size 9$((12345677 + 1))")
    );
    let project = scenario(&body)
        .with_env("PIN", "12345678")
        .with_env("WORD", "repetition");
    let output = project.apply_with(&["--format", "json"]).exits(0);
    assert_eq!(output.metric("size"), 912345678.0);
    assert_eq!(output.stdout_json()["runs"][0]["repetition"], 1);
}

#[test]
fn a_secret_stays_out_of_the_names_of_metrics_and_processes() {
    let script = r#"printf '{"name": "%s", "ms": 1}' "$T" > rows.json; cp "$(command -v sh)" ~/"$T"; touch up; ~/"$T" -c 'sleep 600; true'"#;
    let settings = r#"
        secrets = ['TOKEN']
        launch.env.T = '{{ env.TOKEN }}'
        launch.ready = { kind = 'file', path = 'up' }
        protocol.steady = '300ms'
        collectors.process.kind = 'process'
        collectors.rows = { kind = 'json', file = 'rows.json', metrics.ms = { path = '$.ms', key = '$.name' } }
    "#;
    let project =
        scenario(&(shell(script) + settings)).with_env("TOKEN", "CANARY.1234567890.abcdef");
    let output = project.apply().exits(0);
    assert_eq!(output.metric("rows.ms._secret_TOKEN_"), 1.0);
    assert!(!everything_written(&project, &output).contains("CANARY"));
}

#[test]
fn each_line_of_a_secret_is_redacted() {
    let body = shell("echo \"$T\" | sed 's/^/key: /'; exit 1")
        + "secrets = ['KEY']\nlaunch.env.T = '{{ env.KEY }}'";
    let project = scenario(&body).with_env("KEY", "first-CANARY\nsecond-CANARY");
    let output = project.apply().exits(1).says("key: [secret KEY, line 2]");
    assert!(!everything_written(&project, &output).contains("CANARY"));
}

#[test]
fn an_api_key_is_a_secret_from_the_start() {
    let body = "prepare = [{ kind = 'exec', command = ['sh', '-c', 'printenv KEY; exit 1'] }]\n\
        phases = [{ name = 'p', steps = [{ kind = 'llm', url = 'http://127.0.0.1:{{ ports.p }}/v1/completions', api_key_env = 'KEY' }] }]";
    let project = scenario(body).with_env("KEY", "sk-CANARY");
    let output = project.apply().exits(1).says("[secret KEY]");
    assert!(!everything_written(&project, &output).contains("CANARY"));
}

#[test]
fn a_secret_that_a_service_exports_is_not_stored_and_still_reaches_teardown_after_a_kill() {
    let settings = r#"
        secrets = ['TOKEN']
        services.s = { command = ['sleep', '600'], exports.URL = 'db://{{ env.TOKEN }}@here' }
        teardown = [{ kind = 'exec', command = ['sh', '-c', 'echo "$URL" > seen'] }]
    "#;
    let project =
        scenario(&(shell("touch up; sleep 600") + settings)).with_env("TOKEN", "a\"CANARY\"");
    let mut runner = project.start_apply(&[]);
    project.wait_for_file("up");
    assert!(project.stored_text().contains("db://[secret TOKEN]@here"));
    assert!(!project.stored_text().contains("CANARY"));
    runner.kill().unwrap();
    project.finish(runner);
    assert_eq!(project.read("seen"), "db://a\"CANARY\"@here\n");
}
