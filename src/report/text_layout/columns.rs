//! Aligns cells in columns, and wraps the widest columns until the rows fit.

use unicode_width::UnicodeWidthStr;

use super::wrap::{MAX_WIDTH, wrap};

const MARGIN: &str = " ";
const GAP: &str = "  ";

/// A phrase of up to this width stays on one line, so that a number keeps its unit.
const MAX_UNBROKEN_WIDTH: usize = 26;
/// A wider cell is prose, which is hard to read in a column narrower than `MIN_PROSE_WIDTH`.
const PROSE_WIDTH: usize = 64;
const MIN_PROSE_WIDTH: usize = 44;

/// The cells of one column from the top, which is its header if the table has one.
pub struct TextColumn {
    pub cells: Vec<String>,
    /// The width at which no cell is wrapped.
    full_width: usize,
    /// The least width at which the column is easy to read. No word is split at it.
    min_width: usize,
}

impl TextColumn {
    pub fn new(cells: Vec<String>) -> Self {
        let lines = cells.iter().flat_map(|cell| cell.split('\n'));
        let full_width = lines.clone().map(str::width).max().unwrap_or(0);
        let min_width = lines.map(min_width_of).max().unwrap_or(0);
        Self {
            cells,
            full_width,
            min_width,
        }
    }
}

fn min_width_of(line: &str) -> usize {
    let longest_word = line.split(' ').map(str::width).max().unwrap_or(0);
    if line.width() > PROSE_WIDTH {
        return longest_word.max(MIN_PROSE_WIDTH);
    }
    let (value, remark) = split_off_remark(line);
    let longest_phrase = value.width().max(remark.width());
    longest_word.max(longest_phrase.min(MAX_UNBROKEN_WIDTH))
}

/// Splits "90.4 MB (90.1–90.6)" before its bracket. The second part is empty if there is none.
fn split_off_remark(line: &str) -> (&str, &str) {
    match line.find(" (") {
        Some(space) => (&line[..space], &line[space + 1..]),
        None => (line, ""),
    }
}

/// Columns, and widths at which they fit side by side.
pub struct FittedColumns<'a> {
    columns: Vec<&'a TextColumn>,
    widths: Vec<usize>,
}

impl<'a> FittedColumns<'a> {
    /// Returns `None` if the columns are too wide even when they are wrapped.
    pub fn new(columns: impl IntoIterator<Item = &'a TextColumn>) -> Option<Self> {
        let columns: Vec<&TextColumn> = columns.into_iter().collect();
        let spacing = MARGIN.len() + GAP.len() * columns.len().saturating_sub(1);
        let mut widths: Vec<usize> = columns.iter().map(|column| column.min_width).collect();
        let mut room = MAX_WIDTH.checked_sub(spacing + widths.iter().sum::<usize>())?;

        // The columns that need the least get it first, so that as few as possible are wrapped.
        let mut order: Vec<usize> = (0..columns.len()).collect();
        order.sort_by_key(|&index| columns[index].full_width - widths[index]);
        for index in order {
            let extra = room.min(columns[index].full_width - widths[index]);
            widths[index] += extra;
            room -= extra;
        }
        Some(Self { columns, widths })
    }

    /// The lines of the row at `index`.
    pub fn row_text(&self, index: usize) -> String {
        let mut cells = Vec::new();
        for (column, &width) in self.columns.iter().zip(&self.widths) {
            cells.push(cell_lines(&column.cells[index], width));
        }
        let height = cells.iter().map(Vec::len).max().unwrap_or(0);
        let mut text = String::new();
        for line_index in 0..height {
            let mut line = MARGIN.to_owned();
            for (cell, width) in cells.iter().zip(&self.widths) {
                let part = cell.get(line_index).map_or("", String::as_str);
                line += part;
                line += &" ".repeat(width.saturating_sub(part.width()));
                line += GAP;
            }
            text += line.trim_end();
            text.push('\n');
        }
        text
    }
}

fn cell_lines(cell: &str, width: usize) -> Vec<String> {
    let (value, remark) = split_off_remark(cell);
    let breaks_at_remark = cell.width() > width && value.width().max(remark.width()) <= width;
    let is_prose = cell.width() > PROSE_WIDTH || cell.contains('\n');
    if breaks_at_remark && !is_prose {
        return vec![value.into(), remark.into()];
    }
    wrap(cell, width, width)
}
