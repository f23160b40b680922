//! The desktop scenarios and guards, on Chromium in a private X11 display.

use crate::shipped::shipped_scenario;
use crate::support::Project;

/// Chromium with the guards of the Overview scenario. The shell command `command` runs 2 s into
/// the measurement window.
fn chromium_disturbed_by(command: &str) -> Project {
    let overrides = format!(
        "protocol.replacements = 0\nguards.on_screen.kind = 'window'\n[[phases]]\nname = 'p'\nsteady = '20s'\nrepeat = 1\n\
         steps = [{{ kind = 'sleep', duration = '2s' }}, {{ kind = 'exec', command = ['sh', '-c', '{command}'] }}]"
    );
    shipped_scenario(
        "scenarios/parts/chromium.toml",
        &format!("format = 1\nname = 'disturbed'\n{overrides}"),
    )
}

#[test]
#[ignore = "needs examples/install.sh desktop"]
fn the_overview_counts_a_visible_window_and_fails_a_dead_page_although_it_is_cheaper() {
    // The candidate's page never redraws.
    let overrides = "protocol = { repetitions = 4, steady = '2s' }\nartifacts.candidate.vars.redraw_ms = 3600000\nchecks.page_is_live.min = '40/s'";
    let output = shipped_scenario("scenarios/overview.toml", overrides)
        .apply()
        .exits(1);
    let mut baseline_cpu = 0.0;
    let mut candidate_cpu = 0.0;
    for run in output.runs() {
        let cpu = run["metrics"]["cpu"].as_f64().unwrap();
        if run["arm"] == "baseline" {
            assert_eq!(run["status"], "ok");
            assert_eq!(run["metrics"]["crash_handler.processes"], 2.0);
            baseline_cpu += cpu;
        } else if run["arm"] == "candidate" {
            let reason = run["reason"].as_str().unwrap();
            assert!(reason.starts_with("the check page_is_live"));
            candidate_cpu += cpu;
        }
    }
    assert!(candidate_cpu < baseline_cpu);
}

#[test]
#[ignore = "needs examples/install.sh desktop"]
fn a_covered_or_minimised_window_excludes_the_run() {
    chromium_disturbed_by("xterm -maximized -e sleep 600 &")
        .apply()
        .exits(3)
        .last_run_ended("excluded", "the guard on_screen: the window is covered");
    let minimise = "xdotool search --onlyvisible --name ^Overview windowminimize";
    chromium_disturbed_by(minimise)
        .apply()
        .exits(3)
        .last_run_ended("excluded", "the guard on_screen: the window is minimised");
}

#[test]
#[ignore = "needs examples/install.sh desktop"]
fn synthetic_input_excludes_the_run() {
    chromium_disturbed_by("xdotool key shift")
        .apply()
        .exits(3)
        .last_run_ended(
            "excluded",
            "the guard untouched: the keyboard or pointer was used",
        );
}

#[test]
#[ignore = "needs examples/install.sh desktop"]
fn closing_chromiums_window_leaves_less_running() {
    let output = shipped_scenario("examples/chromium-tray.toml", "")
        .apply()
        .exits(0);
    assert!(output.metric("closed.renderer.processes") < output.metric("open.renderer.processes"));
    assert!(output.metric("closed.footprint") < output.metric("open.footprint"));
    assert!(output.metric("closed.gpu.footprint") > 0.0);
}
