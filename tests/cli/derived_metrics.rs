//! Derived metrics, the control arm and the audio sample.

use sha2::{Digest, Sha256};

use crate::support::{scenario, shell};

const PEAK_COLLECTOR: &str =
    "collectors.peak = { kind = 'log', pattern = 'peak (.+) MB', unit = 'MB' }\n";

#[test]
fn a_threshold_is_the_largest_run_and_its_derivation_is_printed() {
    let derived = "protocol.repetitions = 3\nvars.headroom = '25%'\ngates.cutoff.max = '400 MB'\n\
                   derived.cutoff = { expr = 'peak * (1 + vars.headroom) + 50 MB', aggregate = 'max' }";
    scenario(&(shell("echo peak {{ run.repetition }}00 MB") + PEAK_COLLECTOR + derived))
        .apply()
        .exits(1)
        .says("300 MB * (1 + 25%) + 50 MB")
        .says("the maximum is 425 MB, and must be at most 400 MB");
}

#[test]
fn a_derived_metric_is_in_each_phase_or_across_them_and_absent_with_its_operand() {
    let body = shell("sleep 600")
        + "collectors.app = { kind = 'process', groups.nobody.name = '^nobody$' }\n"
        + "protocol.steady = '50ms'\nphases = [{ name = 'a' }, { name = 'b' }]\n[derived]\n\
           twice.expr = 'processes * 2'\nsum.expr = 'a.twice + b.twice'\nidle.expr = 'nobody.wakeups * 2'\nnone.expr = 'sum / 0'";
    let output = scenario(&body).apply().exits(0);
    assert!(output.metric("a.twice") >= 2.0);
    assert_eq!(
        output.metric("sum"),
        output.metric("a.twice") + output.metric("b.twice")
    );
    assert!(
        output
            .absent_reason("b.idle")
            .starts_with("it needs b.nobody.wakeups: ")
    );
    assert!(output.absent_reason("none").contains("finite"));
}

#[test]
fn a_wrong_derivation_is_refused_before_anything_runs() {
    for (keys, cause) in [
        ("expr = 'rss.mx * 2'", "did you mean `rss.max`?"),
        ("expr = 'rss-footprint'", "to subtract, put spaces"),
        (
            "expr = 'rss + cpu'",
            "one side is in bytes and the other in %",
        ),
        ("expr = 'rss * vars.margin'", "`vars.margin` is not defined"),
        ("expr = 'rss *'", "unexpected end of the expression"),
        ("fit = { x = 'rss', y = 'cpu' }", "a fit needs several"),
    ] {
        scenario(&format!("{}derived.x = {{ {keys} }}", shell("true")))
            .apply()
            .exits(2)
            .says(cause);
    }
}

#[test]
fn the_sample_has_fixed_bytes_and_a_wav_input_tells_its_duration() {
    let body = shell("echo peak {{ inputs.s.duration }} MB")
        + PEAK_COLLECTOR
        + "inputs.s.path = 's.wav'\nderived.speed.expr = 'inputs.s.size / inputs.s.duration'";
    let project = scenario(&body);
    let make_sample = |seed| project.run(&["make-sample", "--seed", seed, "--out", "s.wav"]);
    make_sample("1").exits(0);
    make_sample("2").exits(2).says("was not overwritten");
    let bytes = std::fs::read(project.path("s.wav")).unwrap();
    assert_eq!(
        hex::encode(Sha256::digest(&bytes)),
        "b411c913debe9081ef8ee71a374751f8daea50072ddc6a171f5fd04f4bbf2fbf"
    );
    let output = project.apply().exits(0);
    assert_eq!(output.metric("peak"), 30e6);
    assert_eq!(output.metric("speed").floor(), 32_001.0);

    // A truncated WAV file has no duration.
    std::fs::write(project.path("s.wav"), &bytes[..1000]).unwrap();
    project
        .apply()
        .exits(2)
        .says("`inputs.s.duration` is not defined");
}

#[test]
fn the_control_closes_each_round_and_sets_the_drift_band() {
    let arms = "protocol.control = true\nprotocol.repetitions = 2\nartifacts = { baseline.vars.n = 100, near.vars.n = 115, far.vars.n = 70 }\n";
    let script = "echo peak {{ vars.n + (20 if artifact.name == 'control' else 0) }} MB";
    let output = scenario(&(shell(script) + PEAK_COLLECTOR + arms))
        .apply_with(&["--set", "headline=['peak']"])
        .exits(0);
    assert_eq!(
        output.field_of_each_run("arm"),
        [
            "baseline", "near", "far", "control", "near", "far", "baseline", "control"
        ]
    );
    assert_eq!(
        output.summary["drift"][0]["band"],
        serde_json::json!([80e6, 120e6])
    );
    output
        .says("115 MB (+15.0%, inside)")
        .says("70 MB (-30.0%, outside)")
        .says("±20.0%")
        .says("Outside the drift band, far is on the better side in peak (-30.0%).");
}

#[test]
fn a_derived_metric_takes_its_direction_and_its_kind_from_its_operands() {
    let collectors = "[collectors]\napp.kind = 'process'\n\
        speed = { kind = 'log', pattern = 'a (.+)', unit = 'tokens/s' }\n\
        plain = { kind = 'log', pattern = 'b (.+)' }\n\
        done = { kind = 'log', pattern = 'c', count_better = 'higher' }\n[derived]\n";
    let expected = [
        ("speed / 2", "higher", ""),
        ("10 s / wall_time", "higher", ""),
        ("done / wall_time", "higher", ""),
        ("1 / speed", "lower", ""),
        ("1000 / plain", "lower", ""),
        ("rss.max - private", "lower", ""),
        ("cpu_time / done", "lower", ""),
        ("cpu - 0.5%", "lower", "time_averaged"),
        ("cpu_time / wall_time", "lower", "time_averaged"),
        ("cpu_time * 2", "lower", "cumulative"),
        ("wakeups * wall_time", "lower", "cumulative"),
    ];
    let mut body = shell("true") + collectors;
    for (index, (expression, ..)) in expected.iter().enumerate() {
        body += &format!("m{index}.expr = '{expression}'\n");
    }
    let summary = scenario(&body).apply().exits(0).summary;
    let metrics = summary["provenance"]["metrics"].as_array().unwrap();
    for (expression, better, kind) in expected {
        let metric = metrics
            .iter()
            .find(|metric| metric["source"] == expression)
            .unwrap();
        assert_eq!(metric["better"], better, "{expression}");
        for flag in ["time_averaged", "cumulative"] {
            assert_eq!(metric[flag] == true, flag == kind, "{expression}: {flag}");
        }
    }
}
