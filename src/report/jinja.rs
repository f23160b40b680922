//! The Jinja templates, ours and a team's own. Every value that they print is escaped, so users' text stays text.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use serde::Serialize;

use super::{markdown, strip_control_characters};
use crate::units::{WrittenUnit, format_percent_change, format_value};

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../templates/", $name)))),*] };
}

const EMBEDDED: &[(&str, &str)] = &embedded![
    "report.md.j2",
    "table.md.j2",
    "suite.md.j2",
    "document.md.j2",
    "pr-comment.md.j2",
    "report.html.j2",
    "page.html.j2",
    "parts.html.j2",
    "suite.html.j2",
    "document.html.j2",
    "style.css",
    "junit.xml.j2",
    "init.toml.j2"
];

/// Enough for 10,000 runs many times over; a template that never ends runs out within seconds.
const FUEL: u64 = 100_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Markdown,
    /// Also XML.
    Html,
    Plain,
}

pub struct ReportTemplate {
    name: String,
    /// That of a team's own.
    source: Option<String>,
    pub(super) language: Language,
}

impl Language {
    fn of(name: &str) -> Option<Self> {
        name.rsplit('.')
            .take(2)
            .find_map(|extension| match extension {
                "md" | "markdown" => Some(Self::Markdown),
                "html" | "htm" | "xml" | "svg" => Some(Self::Html),
                _ => None,
            })
    }
}

impl ReportTemplate {
    pub fn built_in(name: &str) -> Self {
        Self {
            name: name.into(),
            source: None,
            language: Language::of(name).unwrap_or(Language::Plain),
        }
    }

    /// Its language is that of the template of ours that it extends, or else what its name says.
    pub fn read(path: &Path) -> Result<Self> {
        let source = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let extends = regex::Regex::new(r#"\{%[-+]?\s*extends\s*["']([^"']*)"#)?;
        let parent = extends
            .captures(&source)
            .and_then(|found| Language::of(&found[1]));
        let language = parent
            .or(Language::of(&path.to_string_lossy()))
            .unwrap_or(Language::Plain);
        // A team's `report.md.j2` can extend ours of that name.
        let name = Path::new(".").join(path).display().to_string();
        Ok(Self {
            name,
            source: Some(source.trim_start_matches('\u{feff}').replace("\r\n", "\n")),
            language,
        })
    }

    pub(super) fn is_ours(&self) -> bool {
        self.source.is_none()
    }

    pub fn render(&self, context: impl Serialize) -> Result<String> {
        let (mut jinja, language) = (Environment::new(), self.language);
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        jinja.set_fuel(Some(FUEL));
        let syntax = SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build();
        jinja.set_syntax(syntax?);
        // With any kind of escaping on, what macros and `super()` give counts as escaped already.
        jinja.set_auto_escape_callback(|_| AutoEscape::Html);
        jinja.set_formatter(move |out, _, value| {
            let text = if value.is_none() {
                String::new()
            } else {
                value.to_string()
            };
            Ok(out.write_str(&match language {
                _ if value.is_safe() => text,
                Language::Markdown => markdown::escape(&text),
                Language::Html => escape_html(&text),
                Language::Plain => strip_control_characters(&text),
            })?)
        });
        jinja.add_filter("show", |value: Option<f64>, unit: &str| {
            Some(format_value(
                value?,
                &unit.parse::<WrittenUnit>().ok()?.base,
            ))
        });
        jinja.add_filter("percent", |fraction: Option<f64>| {
            fraction.map(format_percent_change)
        });
        jinja.set_loader(|name| {
            Ok(EMBEDDED
                .iter()
                .find(|(own, _)| *own == name)
                .map(|(_, text)| text.to_string()))
        });
        let context = Value::from(Serde(context));
        let rendered = match &self.source {
            Some(source) => jinja.render_named_str(&self.name, source, context),
            None => jinja
                .get_template(&self.name)
                .and_then(|template| template.render(context)),
        };
        rendered.map_err(|error| anyhow!("{}", anyhow::Error::new(error).root_cause()))
    }
}

fn escape_html(text: &str) -> String {
    strip_control_characters(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}
