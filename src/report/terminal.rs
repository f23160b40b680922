//! The summary for a terminal.

use comfy_table::presets;

use super::view::{Table, View};

/// `text` without the characters that would steer a terminal or turn its lines round.
pub fn strip_control_characters(text: &str) -> String {
    let steers = |c: char| {
        c.is_control() && c != '\n'
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.replace(steers, " ")
}

pub fn render_table(table: &Table) -> String {
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING);
    if !table.header.is_empty() {
        drawn.set_header(
            table
                .header
                .iter()
                .map(|cell| strip_control_characters(cell)),
        );
    }
    drawn.add_rows(
        table
            .rows
            .iter()
            .map(|row| row.iter().map(|cell| strip_control_characters(cell))),
    );
    format!(
        "{}\n{}\n\n",
        strip_control_characters(&table.title),
        drawn.trim_fmt()
    )
}

pub fn terminal(view: &View) -> String {
    const MOST_TROUBLES: usize = 5;
    let pairs = view
        .sections
        .iter()
        .map(|section| &section.main)
        .filter(|_| view.sweeps.is_empty());
    let tables = view.sweeps.iter().chain(pairs).chain([
        &view.thresholds,
        &view.optional_steps,
        &view.gates,
    ]);
    let mut text: String = tables
        .filter(|table| !table.rows.is_empty())
        .map(render_table)
        .collect();
    if !view.troubles.rows.is_empty() {
        let rows = view
            .troubles
            .rows
            .iter()
            .take(MOST_TROUBLES)
            .cloned()
            .collect();
        let more = view.troubles.rows.len().saturating_sub(MOST_TROUBLES);
        let title = if more > 0 {
            format!("{} ({more} more are in the report)", view.troubles.title)
        } else {
            view.troubles.title.clone()
        };
        text += &render_table(&Table {
            title,
            header: view.troubles.header.clone(),
            rows,
        });
    }
    let notes = view
        .notes
        .iter()
        .chain(&view.warnings)
        .chain(&view.one_sided)
        .map(|note| format!("{note}\n"));
    let outcome = format!(
        "{}: {}\n",
        view.outcome.to_string().to_uppercase(),
        view.sentence
    );
    text + &strip_control_characters(&notes.chain([outcome]).collect::<String>())
}
