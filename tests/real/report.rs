//! The HTML report, as Chromium renders it.

use crate::shipped::shipped_scenario;
use crate::support::Project;

const DARK_SCHEME: u8 = 0;
const LIGHT_SCHEME: u8 = 1;
const PHONE_WIDTH: u32 = 375;
/// Charts stand side by side at this width, and so are at their narrowest.
const TABLET_WIDTH: u32 = 820;

/// A page that loads the report in a frame that is `WIDTH` pixels wide, and then replaces its own body with
/// JSON that describes how the report was rendered.
const PROBE: &str = r#"<iframe src="out/report.html" width="WIDTH" height="800"></iframe><script>onload = () => {
  const frame = frames[0], page = frame.document, root = page.documentElement;
  const drawn = tag => [...page.querySelectorAll(tag)].filter(mark => mark.getBoundingClientRect().width > 0).length;
  const touch = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const labels = [...page.querySelectorAll(".axis span")].map(label => label.getBoundingClientRect());
  document.body.textContent = JSON.stringify({
    overflow: root.scrollWidth - root.clientWidth, paper: frame.getComputedStyle(page.body).backgroundColor,
    first: page.body.innerText.trim().split("\n")[0], scripts: page.scripts.length,
    fetched: frame.performance.getEntriesByType("resource").length + page.querySelectorAll("[src], [href]").length,
    collisions: labels.filter((label, index) => labels.slice(0, index).some(other => touch(label, other))).length,
    dots: drawn(".dots circle"), intervals: drawn(".bar.interval"), timelines: drawn("polyline"), warmups: drawn(".warmup"),
  });
}</script>"#;

/// Opens a page of the project in headless Chromium, and returns what Chromium prints.
fn run_chromium(project: &Project, flags: &str, page: &str) -> String {
    let common_flags = "--headless --no-sandbox --allow-file-access-from-files --disable-background-networking --user-data-dir=profile";
    let url = format!("file://{}", project.path(page).display());
    let mut args: Vec<&str> = common_flags.split(' ').collect();
    args.extend(flags.split(' '));
    args.push(&url);
    duct::cmd("chromium", args)
        .dir(project.path(""))
        .stderr_null()
        .read()
        .unwrap()
}

/// What `PROBE` finds under a colour scheme, which is given by Blink's number for it.
fn probe_report(project: &Project, scheme: u8, width: u32) -> serde_json::Value {
    project.write("probe.html", &PROBE.replace("WIDTH", &width.to_string()));
    let flags = format!("--dump-dom --blink-settings=preferredColorScheme={scheme}");
    let dom = run_chromium(project, &flags, "probe.html");
    let json = &dom[dom.find('{').unwrap()..=dom.rfind('}').unwrap()];
    serde_json::from_str(json).unwrap()
}

#[test]
#[ignore = "needs examples/install.sh desktop"]
fn the_report_fits_a_phone_in_light_and_dark_fetches_nothing_and_prints() {
    let overrides = "name = '<script>top.close()</script>'\nheadline = ['cpu', 'private']\ngates.private.max_regression = '50%'\n\
        protocol = { repetitions = 5, warmup = '200ms', steady = '1s', interval = '100ms' }";
    let project = shipped_scenario("scenarios/tray.toml", overrides);
    let outcome = project.apply().summary["outcome"]
        .as_str()
        .unwrap()
        .to_uppercase();
    for (scheme, width, background) in [
        (LIGHT_SCHEME, PHONE_WIDTH, "rgb(255, 255, 255)"),
        (DARK_SCHEME, TABLET_WIDTH, "rgb(18, 22, 28)"),
    ] {
        let rendered = probe_report(&project, scheme, width);
        assert_eq!(rendered["paper"], background);
        assert_eq!(rendered["overflow"], 0);
        assert_eq!(rendered["collisions"], 0);
        assert_eq!(rendered["scripts"], 0);
        assert_eq!(rendered["fetched"], 0);
        // `private` has no chart if it is the same in every run.
        assert!(
            rendered["dots"] == 10 || rendered["dots"] == 20,
            "{rendered}"
        );
        for key in ["intervals", "timelines", "warmups"] {
            assert!(rendered[key].as_i64().unwrap() > 0, "{rendered}");
        }
        let first_line = rendered["first"].as_str().unwrap();
        assert!(
            first_line.starts_with(&format!("{outcome} &lt;script")),
            "{rendered}"
        );
    }
    run_chromium(&project, "--print-to-pdf=report.pdf", "out/report.html");
    assert!(project.path("report.pdf").metadata().unwrap().len() > 20_000);
}
