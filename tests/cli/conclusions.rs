//! What a report concludes, and that it claims no more than the runs show.

use crate::support::{scenario, shell};

const SCORE_COLLECTOR: &str = "collectors.score = { kind = 'log', pattern = 'score (.*)' }\n";

#[test]
fn a_users_name_is_not_shown_as_a_badge() {
    let rest = "artifacts = { baseline = {}, worse = {} }\ngates.score.max = 5";
    let project = scenario(&(shell("echo score 1") + SCORE_COLLECTOR + rest));
    project.apply().exits(0);
    let html = project.read("out/report.html");
    assert!(html.contains(r#"<td>worse</td><td><span class="badge pass">pass</span></td>"#));
    assert!(!html.contains("badge worse"));
}
