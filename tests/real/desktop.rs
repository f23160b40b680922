//! Chromium on a private display.

use crate::shipped;
use crate::support::Project;

/// Chromium with the Overview's guards, and something done to it in the middle of the window.
fn disturbed(command: &str) -> Project {
    let changes = format!(
        "protocol.replacements = 0\nguards.on_screen.kind = 'window'\n[[phases]]\nname = 'p'\nsteady = '20s'\nrepeat = 1\n\
         steps = [{{ kind = 'sleep', duration = '2s' }}, {{ kind = 'exec', command = ['sh', '-c', '{command}'] }}]"
    );
    shipped(
        "scenarios/parts/chromium.toml",
        &format!("format = 1\nname = 'disturbed'\n{changes}"),
    )
}

#[test]
#[ignore = "needs examples/install.sh desktop"]
fn the_overview_counts_a_visible_window_and_fails_a_dead_page_although_it_is_cheaper() {
    // The candidate's page never redraws.
    let changes = "protocol = { repetitions = 4, steady = '2s' }\nartifacts.candidate.vars.redraw_ms = 3600000\nchecks.page_is_live.min = '40/s'";
    let ran = shipped("scenarios/overview.toml", changes).apply().exits(1);
    let of = |arm: &'static str| ran.runs().iter().filter(move |run| run["arm"] == arm);
    assert!(
        of("baseline")
            .all(|run| run["status"] == "ok" && run["metrics"]["crash_handler.processes"] == 2.0)
    );
    assert!(of("candidate").all(|run| {
        run["reason"]
            .as_str()
            .unwrap()
            .starts_with("the check page_is_live")
    }));
    let cpu = |arm| {
        of(arm)
            .map(|run| run["metrics"]["cpu"].as_f64().unwrap())
            .sum::<f64>()
    };
    assert!(cpu("candidate") < cpu("baseline"));
}

#[test]
#[ignore = "needs examples/install.sh desktop"]
fn a_covered_or_minimised_window_excludes_the_run() {
    disturbed("xterm -maximized -e sleep 600 &")
        .apply()
        .exits(3)
        .ended("excluded", "the guard on_screen: the window is covered");
    let minimise = "xdotool search --onlyvisible --name ^Overview windowminimize";
    disturbed(minimise)
        .apply()
        .exits(3)
        .ended("excluded", "the guard on_screen: the window is minimised");
}

#[test]
#[ignore = "needs examples/install.sh desktop"]
fn synthetic_input_excludes_the_run() {
    disturbed("xdotool key shift").apply().exits(3).ended(
        "excluded",
        "the guard untouched: the keyboard or pointer was used",
    );
}

#[test]
#[ignore = "needs examples/install.sh desktop"]
fn closing_chromiums_window_leaves_less_running() {
    let ran = shipped("examples/chromium-tray.toml", "").apply().exits(0);
    assert!(ran.metric("closed.renderer.processes") < ran.metric("open.renderer.processes"));
    assert!(
        ran.metric("closed.footprint") < ran.metric("open.footprint")
            && ran.metric("closed.gpu.footprint") > 0.0
    );
}
