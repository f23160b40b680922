//! report.html in Chromium.

use crate::shipped;

/// Loads the report in a frame as wide as a phone, and writes down what it finds.
const PROBE: &str = r#"<iframe src="out/report.html" width="375" height="800"></iframe><script>onload = () => {
  const frame = frames[0], page = frame.document, root = page.documentElement;
  const drawn = tag => [...page.querySelectorAll(tag)].filter(mark => mark.getBoundingClientRect().width > 0).length;
  document.body.textContent = JSON.stringify({
    overflow: root.scrollWidth - root.clientWidth, paper: frame.getComputedStyle(page.body).backgroundColor,
    first: page.body.innerText.trim().split("\n")[0], scripts: page.scripts.length,
    fetched: frame.performance.getEntriesByType("resource").length + page.querySelectorAll("[src], [href]").length,
    dots: drawn(".dots circle"), intervals: drawn(".bar.interval"), timelines: drawn("polyline"), warmups: drawn(".warmup"),
  });
}</script>"#;

#[test]
#[ignore = "needs examples/install.sh desktop"]
fn the_report_fits_a_phone_in_light_and_dark_fetches_nothing_and_prints() {
    let changes = "name = '<script>top.close()</script>'\nheadline = ['cpu', 'footprint']\ngates.footprint.max_regression = '50%'\n\
        protocol = { repetitions = 5, warmup = '200ms', steady = '1s', interval = '100ms' }";
    let project = shipped("scenarios/tray.toml", changes).file("probe.html", PROBE);
    let outcome = project.apply().summary["outcome"]
        .as_str()
        .unwrap()
        .to_uppercase();
    let chromium = |flags: &str, page: &str| {
        let common = "--headless --no-sandbox --allow-file-access-from-files --disable-background-networking --user-data-dir=profile";
        let words = common
            .split(' ')
            .chain(flags.split(' '))
            .map(String::from)
            .chain([format!("file://{}", project.path(page).display())]);
        duct::cmd("chromium", words)
            .dir(project.path(""))
            .stderr_null()
            .read()
            .unwrap()
    };
    for (scheme, paper) in [(1, "rgb(255, 255, 255)"), (0, "rgb(18, 22, 28)")] {
        let page = chromium(
            &format!("--dump-dom --blink-settings=preferredColorScheme={scheme}"),
            "probe.html",
        );
        let found: serde_json::Value =
            serde_json::from_str(&page[page.find('{').unwrap()..=page.rfind('}').unwrap()])
                .unwrap();
        assert_eq!(found["paper"], paper);
        assert_eq!(
            ["overflow", "scripts", "fetched", "dots"].map(|key| found[key].as_i64().unwrap()),
            [0, 0, 0, 20]
        );
        assert!(
            ["intervals", "timelines", "warmups"]
                .iter()
                .all(|key| found[key].as_i64() > Some(0)),
            "{found}"
        );
        assert!(
            found["first"]
                .as_str()
                .unwrap()
                .starts_with(&format!("{outcome} &lt;script")),
            "{found}"
        );
    }
    chromium("--print-to-pdf=report.pdf", "out/report.html");
    assert!(project.path("report.pdf").metadata().unwrap().len() > 20_000);
}
