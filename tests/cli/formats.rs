//! Every format of a report, a team's own template, and suites.

use serde_json::{Value, json};

use crate::support::{Project, scenario, shell};

const NASTY: &str = "=1+1|<script>alert(1)</script>\"@me";

fn measured() -> Project {
    let body = format!(
        "name = '{NASTY}'\nmatrix.m = ['{NASTY}']\nprotocol.repetitions = 4\nartifacts = {{ baseline.vars.n = 1, '{NASTY}'.vars.n = 2 }}\n\
         collectors.score = {{ kind = 'log', pattern = 'score (.*)', unit = 'ms' }}\ngates.score.max_regression = '5%'\n\
         collectors.rate = {{ kind = 'log', pattern = 'rate (.*)', better = 'higher' }}\ncollectors.never = {{ kind = 'log', pattern = 'never (.*)' }}\n"
    );
    let project = scenario(
        &(shell("echo score {{ vars.n }}0.{{ run.repetition * 2 - 2 }}; echo rate 7") + &body),
    );
    project.apply().exits(1);
    project
}

fn report(project: &Project, format: &str) -> String {
    project
        .run(&["report", "out", "--format", format])
        .exits(0)
        .stdout
}

#[test]
fn each_export_has_the_figures_and_no_zero_for_what_is_absent() {
    let project = measured();
    let table = report(&project, "csv");
    let rows: Vec<csv::StringRecord> = csv::Reader::from_reader(table.as_bytes())
        .records()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        (&rows[0][0], &rows[0][6], &rows[0][7], &rows[0][8]),
        (&*format!("'{NASTY}"), "score", "0.01", "s")
    );
    assert!(
        rows.iter()
            .filter(|row| &row[6] == "never")
            .all(|row| row[7].is_empty() && !row[10].is_empty())
    );
    assert!(rows.iter().flatten().all(|cell| !cell.starts_with('=')));

    let json = |format| serde_json::from_str::<Value>(&report(&project, format)).unwrap();
    let baseline = &json("bencher")[format!("{NASTY}/m={NASTY}/baseline")];
    assert_eq!(
        (&baseline["rate"], &baseline["never"]),
        (
            &json!({"value": 7.0, "lower_value": 7.0, "upper_value": 7.0}),
            &Value::Null
        )
    );
    let named = |format, name: &str| {
        json(format)
            .as_array()
            .unwrap()
            .iter()
            .filter(|one| one["name"].as_str().unwrap().ends_with(name))
            .count()
    };
    let formats = ["github-action-benchmark", "github-action-benchmark-bigger"];
    assert_eq!(
        formats.map(|format| [named(format, "/score"), named(format, "/rate")]),
        [[2, 0], [0, 2]]
    );

    let go = report(&project, "go");
    assert!(
        go.contains("/arm=baseline 1 0.01 score-sec ") && go.contains("Unit rate better=higher"),
        "{go}"
    );
    let junit = report(&project, "junit");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    assert_eq!(junit.root_element().attribute("name"), Some(NASTY));
    assert_eq!(
        junit
            .descendants()
            .filter(|node| node.has_tag_name("failure"))
            .count(),
        2
    );

    for page in ["md", "pr-comment", "html"].map(|format| report(&project, format)) {
        assert!(
            page.contains("+97.1%") && !page.contains("<script>") && !page.contains("1|\\<"),
            "{page}"
        );
    }
    assert!(!report(&project, "pr-comment").contains("@me"));
    assert_eq!(report(&project, "html"), project.read("out/report.html"));
}

#[test]
fn a_teams_template_extends_ours_and_its_mistakes_are_located() {
    let footer = "{% block footer %}{{ super() }}{{ summary.comparisons[0].change | percent }} {{ 2500000 | show('bytes') }} {{ name }}{% endblock %}";
    let project = measured()
        .file(
            "report.md.j2",
            &format!(
                "\u{feff}{{% extends \"report.md.j2\" %}}\r\n{{% block runs %}}{{% endblock %}}{footer}"
            ),
        )
        .file("page.j2", &format!("{{% extends 'report.html.j2' %}}{footer}"))
        .file("wrong.txt", "one\n{{ nothing }}");
    let with = |template| project.run(&["report", "out", "--template", template]);
    let own = with("report.md.j2")
        .exits(0)
        .says("## Gates")
        .says(r"+97.1% 2.50 MB =1+1\|\<script");
    assert!(!own.stdout.contains("## Runs"));
    with("page.j2")
        .exits(0)
        .says("<!doctype html>")
        .says("2.50 MB =1+1|&lt;script");
    with("wrong.txt").exits(2).says("wrong.txt:2");
}

#[test]
fn a_suite_opens_with_whether_it_may_be_published_and_what_is_missing() {
    let member = "format = 1\nname = 'idle'\nartifacts = { baseline.path = 'sleep', candidate = {} }\n\
        launch.command = ['{{ artifact.path }}', '600']\nprotocol = { steady = '50ms', repetitions = 1 }\n";
    let suite = "format = 1\nname = 'all'\n[suite]\nminimums = { runs = 2, steady = '100ms' }\nscenarios.one.path = 'sub/idle.toml'\n\
        [profiles.full.suite.scenarios.one.set]\nprotocol = { steady = '100ms', repetitions = 2 }\nchecks.processes.min = 1";
    let project = Project::empty()
        .file("sub/idle.toml", member)
        .file("scenario.toml", suite);
    let short = project
        .apply()
        .exits(0)
        .says("may not be published")
        .says("one: candidate has 1 of the 2 usable runs");
    let short = short.says("no check shows that the app worked");
    assert_eq!(short.summary["publishable"], false);
    assert!(
        project
            .read("out/report.md")
            .starts_with("# all\n\n**These figures may not be published.**")
    );
    assert_eq!(project.read("out/report.html").matches("<html").count(), 1);

    let full = project
        .apply_with(&["--profile", "full"])
        .exits(0)
        .says("These figures may be published");
    assert_eq!(
        full.summary["scenarios"][0]["runs"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    project
        .apply_with(&["--artifact", "one.candidate=missing/app"])
        .exits(2)
        .says("missing/app does not exist");
    assert!(!project.path("out").exists());
}
