//! llama.cpp's server.

use crate::shipped;
use crate::support::assert_between;

#[test]
#[ignore = "needs examples/install.sh llama"]
fn both_builds_answer_and_our_decode_rate_is_the_servers_own() {
    let ran = shipped(
        "scenarios/inference.toml",
        "protocol.repetitions = 4\ngates.decode.case.tracing = 'off'\nvars.requests = 1",
    )
    .apply();
    assert_eq!(ran.each("status"), ["ok"; 16], "{}", ran.stderr);
    let of = |run: &serde_json::Value, name: &str| {
        run["metrics"][format!("requests.{name}")].as_f64().unwrap()
    };
    let mut ratios: Vec<f64> = ran
        .runs()
        .iter()
        .map(|run| of(run, "decode") / of(run, "server_decode"))
        .collect();
    ratios.sort_by(f64::total_cmp);
    assert_between(ratios[8], 0.95, 1.05);
    // Only the chat template's opening can come from the cache.
    assert!(
        ran.runs()
            .iter()
            .all(|run| of(run, "prompt_tokens") - of(run, "cached_tokens") >= 64.0)
    );
    let writes = |tracing| {
        ran.runs()
            .iter()
            .filter(|run| run["case"]["tracing"] == tracing)
            .map(|run| of(run, "writes"))
            .sum::<f64>()
    };
    assert!(writes("on") > writes("off"));
}
