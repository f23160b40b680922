//! Renders a Jinja template, either a built-in one or a user's. Every value that a template prints
//! is escaped for the template's language.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use regex::Regex;
use serde::Serialize;

use super::escape::{
    escape_html, escape_markdown, sentence_as_html, sentence_as_markdown, strip_control_characters,
};
use crate::results::regular_file;
use crate::template::{check_depth, watched};
use crate::units::{WrittenUnit, format_percent_change, format_value};

/// Pairs the name of each file in `templates/` with its text.
macro_rules! embed_templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../templates/", $name)))),*] };
}

const BUILT_IN_TEMPLATES: &[(&str, &str)] = &embed_templates![
    "report.md.j2",
    "table.md.j2",
    "suite.md.j2",
    "document.md.j2",
    "report.html.j2",
    "page.html.j2",
    "parts.html.j2",
    "suite.html.j2",
    "document.html.j2",
    "style.css",
    "junit.xml.j2",
    "init.toml.j2"
];

/// The most instructions that one rendering may execute. This is many times what 10,000 runs need,
/// and it stops a template that loops forever within seconds.
const MAX_INSTRUCTIONS: u64 = 100_000_000;
/// An instruction also pays for 64 bytes of memory. So a user's template gets only this many, and
/// this many more for each value in the results.
const BASE_USER_INSTRUCTIONS: u64 = 2_000_000;
const USER_INSTRUCTIONS_PER_VALUE: u64 = 500;
const MAX_FILE_MIB: u64 = 1;

/// The language of a template's output, which decides how values are escaped.
#[derive(Clone, Copy, PartialEq)]
pub enum OutputLanguage {
    Markdown,
    /// HTML or XML.
    Html,
    PlainText,
}

impl OutputLanguage {
    /// Looks at the last two extensions, so that both `notes.md` and `notes.md.j2` are Markdown.
    fn from_file_name(name: &str) -> Option<Self> {
        let mut extensions = name.rsplit('.').take(2);
        extensions.find_map(|extension| match extension {
            "md" | "markdown" => Some(Self::Markdown),
            "html" | "htm" | "xml" | "svg" => Some(Self::Html),
            _ => None,
        })
    }

    /// The text to print for `value`. A value that is marked `safe` is not escaped.
    fn format(self, value: &Value) -> String {
        if value.is_none() {
            return String::new();
        }
        let text = value.to_string();
        if value.is_safe() {
            return text;
        }
        match self {
            Self::Markdown => escape_markdown(&text),
            Self::Html => escape_html(&text),
            Self::PlainText => strip_control_characters(&text),
        }
    }

    /// The filter `with_code`, which escapes a sentence and shows its backticks as code.
    fn with_code(self, sentence: &Value) -> Value {
        match (self, sentence.as_str()) {
            _ if sentence.is_safe() => sentence.clone(),
            (Self::Markdown, Some(text)) => Value::from_safe_string(sentence_as_markdown(text)),
            (Self::Html, Some(text)) => Value::from_safe_string(sentence_as_html(text)),
            (Self::PlainText, _) | (_, None) => sentence.clone(),
        }
    }
}

pub struct ReportTemplate {
    name: String,
    /// The text of a user's template. `None` for a built-in one, which is loaded by its name.
    user_source: Option<String>,
    language: OutputLanguage,
    /// The names of the blocks that a user's template defines.
    replaced_blocks: Vec<String>,
}

impl ReportTemplate {
    /// `name` is that of a file in `templates/`.
    pub fn built_in(name: &str) -> Self {
        Self {
            name: name.into(),
            user_source: None,
            language: OutputLanguage::from_file_name(name).unwrap_or(OutputLanguage::PlainText),
            replaced_blocks: Vec::new(),
        }
    }

    /// Reads a user's template. Its language is that of the built-in template that it extends, or
    /// else the one that its file name shows.
    pub fn read(path: &Path) -> Result<Self> {
        let source = regular_file::read_text(path, MAX_FILE_MIB)
            .with_context(|| format!("cannot read {}", path.display()))?;
        check_depth(&source).with_context(|| format!("cannot use {}", path.display()))?;
        let extends_tag = Regex::new(r#"\{%[-+]?\s*extends\s*["']([^"']*)"#)?;
        let language = extends_tag
            .captures(&source)
            .and_then(|captures| OutputLanguage::from_file_name(&captures[1]))
            .or(OutputLanguage::from_file_name(&path.to_string_lossy()))
            .unwrap_or(OutputLanguage::PlainText);
        // The leading `./` lets a user's `report.md.j2` extend the built-in one of the same name.
        let name = Path::new(".").join(path).display().to_string();
        // Editors on Windows may add a byte order mark and carriage returns.
        let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let block_tag = Regex::new(r"\{%[-+]?\s*block\s+(\w+)")?;
        let block_tags = block_tag.captures_iter(&source);
        Ok(Self {
            name,
            replaced_blocks: block_tags.map(|captures| captures[1].to_owned()).collect(),
            user_source: Some(source),
            language,
        })
    }

    pub fn language(&self) -> OutputLanguage {
        self.language
    }

    pub(super) fn replaced_blocks(&self) -> &[String] {
        &self.replaced_blocks
    }

    pub(super) fn is_built_in(&self) -> bool {
        self.user_source.is_none()
    }

    /// The fields of `context` are the template's variables.
    pub fn render(&self, context: impl Serialize) -> Result<String> {
        let mut jinja = jinja_environment(self.language)?;
        let context = Value::from(Serde(context));
        let rendered = match &self.user_source {
            Some(source) => {
                let fuel =
                    BASE_USER_INSTRUCTIONS + USER_INSTRUCTIONS_PER_VALUE * count_values(&context);
                jinja.set_fuel(Some(fuel.min(MAX_INSTRUCTIONS)));
                watched(|| jinja.render_named_str(&self.name, source, context))
            }
            None => jinja
                .get_template(&self.name)
                .and_then(|template| template.render(context)),
        };
        // The root cause names the line that is wrong. The errors around it only name the blocks
        // and includes that led there.
        rendered.map_err(|error| anyhow!("{}", anyhow::Error::new(error).root_cause()))
    }
}

/// The number of values in `value` at any depth, including itself.
fn count_values(value: &Value) -> u64 {
    let children = value.as_object().and_then(|object| object.try_iter_pairs());
    let counts = children
        .into_iter()
        .flatten()
        .map(|(_, child)| count_values(&child));
    1 + counts.sum::<u64>()
}

fn jinja_environment(language: OutputLanguage) -> Result<Environment<'static>> {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_fuel(Some(MAX_INSTRUCTIONS));
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build()?;
    jinja.set_syntax(syntax);
    // The formatter does the escaping. Auto-escaping must still be on, because only then is the
    // output of macros and of `super()` marked as safe, and so not escaped a second time.
    jinja.set_auto_escape_callback(|_| AutoEscape::Html);
    jinja.set_formatter(move |output, _, value| Ok(output.write_str(&language.format(value))?));
    jinja.add_filter("show", show_filter);
    jinja.add_filter("percent", percent_filter);
    jinja.add_filter("with_code", move |sentence: Value| {
        language.with_code(&sentence)
    });
    jinja.set_loader(|name| Ok(built_in_source(name)));
    Ok(jinja)
}

fn built_in_source(name: &str) -> Option<String> {
    let mut templates = BUILT_IN_TEMPLATES.iter();
    let (_, source) = templates.find(|(file_name, _)| *file_name == name)?;
    Some(source.to_string())
}

/// `{{ 2500000 | show("bytes") }}` prints "2.50 MB".
fn show_filter(value: Option<f64>, unit: &str) -> Option<String> {
    let unit: WrittenUnit = unit.parse().ok()?;
    Some(format_value(value?, &unit.base))
}

/// `{{ 0.05 | percent }}` prints "+5.0%".
fn percent_filter(fraction: Option<f64>) -> Option<String> {
    fraction.map(format_percent_change)
}
