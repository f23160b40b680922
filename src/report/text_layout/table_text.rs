//! Chooses the first of four layouts in which a table fits: plain columns, several narrower
//! tables, the last column under each row, or a record for each row.

use unicode_width::UnicodeWidthStr;

use super::columns::{FittedColumns, TextColumn};
use super::wrap::{hanging_lines, paragraph};
use crate::report::escape::strip_control_characters;
use crate::report::table::Table;

/// The values of a record are aligned, unless that would take more than this width for the labels.
const MAX_ALIGNED_LABEL_WIDTH: usize = 32;

/// The table's title, its rows and a blank line.
pub fn table_text(table: &Table) -> String {
    let grid = TextGrid::new(table);
    let body = grid
        .as_columns()
        .or_else(|| grid.as_several_tables(table.key_columns))
        .or_else(|| grid.with_last_column_below())
        .unwrap_or_else(|| grid.as_records());
    format!("{}{body}\n", paragraph(&table.title))
}

struct TextGrid {
    columns: Vec<TextColumn>,
    has_header: bool,
    /// Includes the header.
    row_count: usize,
}

impl TextGrid {
    fn new(table: &Table) -> Self {
        let has_header = !table.header.is_empty();
        let mut rows: Vec<&Vec<String>> = table.rows.iter().collect();
        if has_header {
            rows.insert(0, &table.header);
        }
        let column_count = rows.iter().map(|row| row.len()).max().unwrap_or(0);
        let mut columns = Vec::new();
        for index in 0..column_count {
            let cells = rows
                .iter()
                .map(|row| row.get(index).map_or("", String::as_str));
            columns.push(TextColumn::new(
                cells.map(strip_control_characters).collect(),
            ));
        }
        Self {
            columns,
            has_header,
            row_count: rows.len(),
        }
    }

    fn all_rows(&self, fitted: &FittedColumns) -> String {
        (0..self.row_count)
            .map(|row| fitted.row_text(row))
            .collect()
    }

    fn as_columns(&self) -> Option<String> {
        Some(self.all_rows(&FittedColumns::new(&self.columns)?))
    }

    /// Each of the tables repeats the first `key_count` columns.
    fn as_several_tables(&self, key_count: usize) -> Option<String> {
        if key_count == 0 {
            return None;
        }
        let (keys, mut remaining) = self.columns.split_at_checked(key_count)?;
        let mut tables = Vec::new();
        while !remaining.is_empty() {
            let fit = |count: usize| FittedColumns::new(keys.iter().chain(&remaining[..count]));
            let fitting = (1..=remaining.len()).map_while(|count| Some((count, fit(count)?)));
            let (count, fitted) = fitting.last()?;
            tables.push(self.all_rows(&fitted));
            remaining = &remaining[count..];
        }
        (!tables.is_empty()).then(|| tables.join("\n"))
    }

    /// This suits a table that ends in a sentence, such as the reason for a gate's outcome.
    fn with_last_column_below(&self) -> Option<String> {
        let (last, others) = self.columns.split_last()?;
        if !self.has_header || others.is_empty() {
            return None;
        }
        let fitted = FittedColumns::new(others)?;
        let mut text = fitted.row_text(0);
        for row in 1..self.row_count {
            text += &fitted.row_text(row);
            if !last.cells[row].is_empty() {
                let labelled = format!("{}: {}", last.cells[0], last.cells[row]);
                text += &hanging_lines("   ", "     ", &labelled);
            }
        }
        Some(text)
    }

    /// A line for each cell that has a value, with a blank line between rows.
    fn as_records(&self) -> String {
        let first_row = usize::from(self.has_header);
        let mut labels = vec![String::new(); self.columns.len()];
        if self.has_header {
            for (label, column) in labels.iter_mut().zip(&self.columns) {
                *label = format!("{}: ", column.cells[0].replace('\n', " "));
            }
        }
        let label_width = labels.iter().map(|label| label.width()).max().unwrap_or(0);

        let mut records = Vec::new();
        for row in first_row..self.row_count {
            let mut record = String::new();
            for (label, column) in labels.iter().zip(&self.columns) {
                if !column.cells[row].is_empty() {
                    record += &record_line(label, label_width, &column.cells[row]);
                }
            }
            records.push(record);
        }
        records.join("\n")
    }
}

fn record_line(label: &str, label_width: usize, value: &str) -> String {
    if label_width > MAX_ALIGNED_LABEL_WIDTH {
        return hanging_lines(" ", "   ", &format!("{label}{value}"));
    }
    let padding = " ".repeat(label_width - label.width());
    let indent = " ".repeat(1 + label_width);
    hanging_lines(&format!(" {label}{padding}"), &indent, value)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::wrap::MAX_WIDTH;
    use super::*;

    fn count(text: &str, wanted: char) -> usize {
        text.chars()
            .filter(|character| *character == wanted)
            .count()
    }

    proptest! {
        /// The header has no `x` or `語`, so repeating it does not change their counts.
        #[test]
        fn any_table_fits_and_loses_nothing(
            header in prop::collection::vec("[h ]{1,20}|h{1,120}", 1..9),
            cells in prop::collection::vec("[x語 (\n]{0,12}|[xxx ]{0,150}|x{0,220}", 24),
            key_columns in 0..3_usize,
        ) {
            let mut rows: Vec<Vec<String>> = cells.chunks_exact(header.len()).map(Vec::from).collect();
            for row in &mut rows {
                for key in row.iter_mut().take(key_columns) {
                    *key = key.replace(['x', '語'], "k");
                }
            }
            let content = rows.concat().concat();
            let text = table_text(&Table { header, rows, key_columns, ..Table::default() });
            for line in text.lines() {
                prop_assert!(line.width() <= MAX_WIDTH, "{text}");
            }
            for character in ['x', '語'] {
                prop_assert_eq!(count(&text, character), count(&content, character));
            }
        }
    }

    #[test]
    fn a_cell_breaks_before_its_bracket_and_not_between_a_number_and_its_unit() {
        let cell = "41.2 tokens/s (+8.0%, outside)";
        let table = Table::new("Sweep", &["a", "b", "c", "d"], [vec![cell.to_owned(); 4]]);
        let text = table_text(&table);
        assert_eq!(text.matches("41.2 tokens/s").count(), 4, "{text}");
        assert_eq!(text.matches("(+8.0%, outside)").count(), 4, "{text}");
    }
}
