//! A document of tables, lists and plots, which can be printed as text, Markdown, HTML or JSON.

use anyhow::Result;
use serde::Serialize;

use crate::report::charts::Plot;
use crate::report::report_template::ReportTemplate;
use crate::report::table::Table;
use crate::report::text_layout::{list_text, paragraph, table_text};

/// `--format json` prints these fields, and those of the parts, under their names.
#[derive(Default, Serialize)]
pub struct Document {
    pub title: String,
    /// The summary that follows the title.
    pub lead: String,
    pub parts: Vec<DocumentPart>,
}

impl Document {
    /// Leaves out the parts that have nothing to show.
    pub fn new(title: String, lead: String, parts: impl IntoIterator<Item = DocumentPart>) -> Self {
        Self {
            title,
            lead,
            parts: parts.into_iter().filter(|part| !part.is_empty()).collect(),
        }
    }

    pub fn text(&self) -> String {
        let mut text = format!("{}{}\n", paragraph(&self.title), paragraph(&self.lead));
        for part in &self.parts {
            text += &part.text();
        }
        format!("{}\n", text.trim_end())
    }

    pub fn markdown(&self) -> Result<String> {
        ReportTemplate::built_in("document.md.j2").render(self)
    }

    pub fn html(&self) -> Result<String> {
        ReportTemplate::built_in("document.html.j2").render(self)
    }
}

/// A table or a list under a heading.
#[derive(Default, Serialize)]
pub struct DocumentPart {
    /// The table's title is the heading of the part, so a list has a table without rows.
    pub table: Table,
    pub items: Vec<String>,
    /// Text and Markdown do not show these.
    pub plots: Vec<Plot>,
}

impl DocumentPart {
    pub fn list(title: &str, items: impl IntoIterator<Item = String>) -> Self {
        Self {
            table: Table::new(title, &[], []),
            items: items.into_iter().collect(),
            plots: Vec::new(),
        }
    }

    fn is_empty(&self) -> bool {
        self.table.is_empty() && self.items.is_empty() && self.plots.is_empty()
    }

    fn text(&self) -> String {
        if self.table.is_empty() {
            list_text(&self.table.title, &self.items)
        } else {
            table_text(&self.table)
        }
    }
}

impl From<Table> for DocumentPart {
    fn from(table: Table) -> Self {
        Self {
            table,
            ..Self::default()
        }
    }
}
