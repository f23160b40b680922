//! A table of text, which every format can print.

use comfy_table::presets;
use serde::Serialize;

use super::escape::strip_control_characters;

/// The content of a cell that has no value.
pub const NO_VALUE: &str = "–";

/// Users' templates read these fields by name.
#[derive(Debug, Default, Serialize)]
pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The index of the column of verdicts or outcomes, which HTML shows as badges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub badge_column: Option<usize>,
}

impl Table {
    pub fn new(
        title: impl Into<String>,
        header: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        Self {
            title: title.into(),
            header: header.iter().map(|&cell| cell.into()).collect(),
            rows: rows.into_iter().collect(),
            badge_column: None,
        }
    }

    /// Marks the column at `index` as the one that holds verdicts or outcomes.
    pub fn with_badge_column(mut self, index: usize) -> Self {
        self.badge_column = Some(index);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Removes the columns in which no row has a value.
    pub fn without_empty_columns(mut self) -> Self {
        for column in (0..self.header.len()).rev() {
            let mut cells = self.rows.iter().map(|row| &row[column]);
            if cells.all(|cell| cell.is_empty() || cell == NO_VALUE) {
                self.header.remove(column);
                for row in &mut self.rows {
                    row.remove(column);
                }
                self.badge_column = match self.badge_column {
                    Some(index) if index > column => Some(index - 1),
                    Some(index) if index < column => Some(index),
                    _ => None,
                };
            }
        }
        self
    }

    /// The table for a terminal: its title, its aligned columns and a blank line.
    pub fn to_text(&self) -> String {
        let mut aligned = comfy_table::Table::new();
        aligned.load_style(presets::NOTHING);
        if !self.header.is_empty() {
            aligned.set_header(printable_cells(&self.header));
        }
        for row in &self.rows {
            aligned.add_row(printable_cells(row));
        }
        let title = strip_control_characters(&self.title);
        format!("{title}\n{}\n\n", aligned.trim_fmt())
    }
}

fn printable_cells(cells: &[String]) -> impl Iterator<Item = String> {
    cells.iter().map(|cell| strip_control_characters(cell))
}
