//! Renders judged results, of one scenario or of a suite, in each format.

use anyhow::Result;
use serde::Serialize;

use super::jinja::{Language, ReportTemplate};
use super::pictures::Pictures;
use super::terminal::{strip_control_characters, terminal};
use super::view::{Table, View};
use crate::analysis::{JudgedResults, Outcome, ScenarioResults, SuiteSummary, Summary};
use crate::results::safe_file_name;

/// What a report's template sees.
#[derive(Serialize)]
struct Page<'a> {
    #[serde(flatten)]
    view: View,
    /// It is a part of a suite's report.
    nested: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pictures: Option<Pictures>,
    /// Ours do without it, and it is large.
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'a Summary>,
}

#[derive(Serialize)]
struct Publication {
    name: String,
    description: Option<String>,
    outcome: Outcome,
    publishable: bool,
    missing: Vec<String>,
    minimums: String,
    overview: Table,
    notes: Vec<(String, String)>,
    not_covered: Vec<String>,
}

fn view(member: &ScenarioResults) -> View {
    View {
        name: member.name.clone(),
        ..View::new(&member.judged)
    }
}

impl JudgedResults {
    fn publication(&self) -> Option<Publication> {
        let (
            SuiteSummary {
                outcome,
                publishable,
                missing,
                ..
            },
            scenario,
        ) = (self.suite_summary()?, self.suite.as_ref()?);
        let rows = self
            .members
            .iter()
            .map(|ScenarioResults { name, judged, .. }| {
                vec![
                    name.clone(),
                    judged.summary.outcome.to_string(),
                    super::comparisons::sentence(&judged.summary),
                ]
            });
        Some(Publication {
            name: scenario.name.clone(),
            description: scenario.description.clone(),
            outcome,
            publishable,
            missing: missing.iter().map(ToString::to_string).collect(),
            minimums: scenario.suite.as_ref()?.minimums.to_string(),
            overview: Table::new("Scenarios", &["Scenario", "Outcome", "Why"], rows),
            notes: scenario.notes.entries(),
            not_covered: scenario.not_covered.clone(),
        })
    }

    pub fn json(&self) -> Result<String> {
        let json = match self.suite_summary() {
            Some(suite) => serde_json::to_string_pretty(&suite),
            None => serde_json::to_string_pretty(
                &self.members.first().map(|member| &member.judged.summary),
            ),
        };
        Ok(json? + "\n")
    }

    pub fn text(&self) -> String {
        let Some(suite) = self.publication() else {
            return self
                .members
                .iter()
                .map(|member| terminal(&view(member)))
                .collect();
        };
        let parts = self
            .members
            .iter()
            .map(|member| format!("== {}\n{}\n", member.name, terminal(&view(member))));
        let may = if suite.publishable {
            "may be published."
        } else {
            "may not be published:"
        };
        let outcomes = suite
            .overview
            .rows
            .iter()
            .map(|row| row[..2].join(": "))
            .collect::<Vec<_>>()
            .join(", ");
        let last = format!(
            "{} ({outcomes}).\nThese figures {may}\n",
            suite.outcome.to_string().to_uppercase()
        );
        parts
            .chain([last])
            .chain(
                suite
                    .missing
                    .iter()
                    .map(|what| strip_control_characters(&format!("- {what}\n"))),
            )
            .collect()
    }

    /// `template` renders each scenario, and a suite's opening goes before them.
    pub fn render(&self, template: &ReportTemplate) -> Result<String> {
        let part = |member: &ScenarioResults| {
            template.render(Page {
                view: view(member),
                nested: self.suite.is_some(),
                pictures: (template.language == Language::Html).then(|| Pictures::new(member)),
                summary: (!template.is_ours()).then_some(&member.judged.summary),
            })
        };
        let parts = self.members.iter().map(part).collect::<Result<Vec<_>>>()?;
        let frame = match template.language {
            Language::Markdown => Some("suite.md.j2"),
            Language::Html => Some("suite.html.j2"),
            Language::Plain => None,
        };
        match self.publication().zip(frame) {
            Some((suite, frame)) => ReportTemplate::built_in(frame)
                .render(serde_json::json!({"suite": suite, "parts": parts})),
            None => Ok(parts.concat()),
        }
    }

    fn together(&self, template: &str) -> Result<String> {
        let views: Vec<View> = self.members.iter().map(view).collect();
        let name = self
            .suite
            .as_ref()
            .map(|suite| &suite.name)
            .or(self.members.first().map(|member| &member.name));
        let gates: Vec<_> = self
            .members
            .iter()
            .map(|member| &member.judged.summary.gates)
            .collect();
        let key = name.map(|name| safe_file_name(name).replace('-', "_"));
        let context = serde_json::json!({"key": key, "suite": self.publication(), "views": views, "gates": gates});
        ReportTemplate::built_in(template).render(context)
    }

    pub fn junit(&self) -> Result<String> {
        self.together("junit.xml.j2")
    }

    /// Short enough for GitHub, and mentions nobody.
    pub fn pr_comment(&self) -> Result<String> {
        const LONGEST: usize = 65_000;
        let text = self.together("pr-comment.md.j2")?.replace('@', "@&#8203;");
        let whole_lines = text[..text.floor_char_boundary(LONGEST)]
            .rsplit_once('\n')
            .filter(|_| text.len() > LONGEST);
        Ok(whole_lines.map_or(text.clone(), |(start, _)| {
            format!("{start}\n\n*Cut short; the report has the rest.*\n")
        }))
    }
}
