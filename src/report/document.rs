//! A plain document of tables, lists and charts, for whatever is not a scenario's report.

use anyhow::Result;
use serde::Serialize;

use super::chart::Plot;
use super::{ReportTemplate, Table, render_table, strip_control_characters};

#[derive(Default, Serialize)]
pub struct Document {
    pub title: String,
    pub lead: String,
    pub parts: Vec<Part>,
}

#[derive(Default, Serialize)]
pub struct Part {
    /// Its title is the part's.
    pub table: Table,
    pub items: Vec<String>,
    /// Only HTML has these.
    pub plots: Vec<Plot>,
}

impl Part {
    pub fn list(title: &str, items: impl IntoIterator<Item = String>) -> Self {
        Self {
            table: Table::new(title, &[], []),
            items: items.into_iter().collect(),
            plots: Vec::new(),
        }
    }
}

impl From<Table> for Part {
    fn from(table: Table) -> Self {
        Self {
            table,
            ..Self::default()
        }
    }
}

impl Document {
    /// Leaves out the parts that have nothing to show.
    pub fn new(title: String, lead: String, parts: impl IntoIterator<Item = Part>) -> Self {
        let filled = |part: &Part| {
            !(part.table.rows.is_empty() && part.items.is_empty() && part.plots.is_empty())
        };
        Self {
            title,
            lead,
            parts: parts.into_iter().filter(filled).collect(),
        }
    }

    pub fn text(&self) -> String {
        let part = |Part { table, items, .. }: &Part| match table.rows.is_empty() {
            true => format!(
                "{}\n{}\n",
                table.title,
                items
                    .iter()
                    .map(|item| format!("- {item}\n"))
                    .collect::<String>()
            ),
            false => render_table(table),
        };
        let text = format!(
            "{}\n{}\n\n{}",
            self.title,
            self.lead,
            self.parts.iter().map(part).collect::<String>()
        );
        strip_control_characters(text.trim_end()) + "\n"
    }

    pub fn markdown(&self) -> Result<String> {
        ReportTemplate::built_in("document.md.j2").render(self)
    }

    pub fn html(&self) -> Result<String> {
        ReportTemplate::built_in("document.html.j2").render(self)
    }
}
