//! A table of text, which every format can print.

use serde::Serialize;

/// The content of a cell that has no value.
pub const NO_VALUE: &str = "–";

/// The content of a cell whose value was to be measured, but could not be.
pub const ABSENT: &str = "absent";

/// Users' templates read these fields by name.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The index of the column of verdicts or outcomes, which HTML shows as badges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub badge_column: Option<usize>,
    /// Whether the last column holds the runner's own sentences, in which backticks mark code.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ends_in_sentences: bool,
    /// How many of the first columns identify a row. If there are any, a terminal shows a table
    /// that is too wide as several tables, which each repeat them.
    #[serde(skip)]
    pub key_columns: usize,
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
            ends_in_sentences: false,
            key_columns: 0,
        }
    }

    /// Marks the column at `index` as the one that holds verdicts or outcomes.
    pub fn with_badge_column(mut self, index: usize) -> Self {
        self.badge_column = Some(index);
        self
    }

    pub fn ending_in_sentences(mut self) -> Self {
        self.ends_in_sentences = true;
        self
    }

    pub fn with_key_columns(mut self, count: usize) -> Self {
        self.key_columns = count;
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

    /// A copy with at most `limit` rows, under a title that says how many are left out.
    pub fn first_rows(&self, limit: usize) -> Self {
        let mut title = self.title.clone();
        if self.rows.len() > limit {
            title += &format!(" ({} more are in the report)", self.rows.len() - limit);
        }
        Self {
            title,
            header: self.header.clone(),
            rows: self.rows.iter().take(limit).cloned().collect(),
            ..*self
        }
    }
}
