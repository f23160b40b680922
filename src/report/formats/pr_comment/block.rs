//! One heading, list or table of a comment, which can be written with any number of its lines.

use crate::report::escape::escape_markdown;
use crate::report::table::Table;

/// What a comment that is too long keeps, from the most important to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// The heading of a suite, and those of the scenarios that did not pass.
    Outcome,
    Failure,
    PassedOutcome,
    Cause,
    /// Warnings, undecided gates, and regressions that failed no gate.
    Doubt,
    /// The builds, and what was not covered.
    Context,
    Figures,
}

/// How much of each text, such as a cell or a list's item, is written.
#[derive(Clone, Copy)]
pub enum TextLength {
    Whole,
    /// The text ends in `…` after this many characters.
    AtMost(usize),
}

pub enum BlockContent {
    /// A heading whose level is the number of `#`, and a sentence that may be empty.
    Heading {
        level: usize,
        title: String,
        sentence: String,
    },
    Quotes(Vec<String>),
    List {
        title: String,
        items: Vec<String>,
    },
    Table(Table),
    CollapsedTable(Table),
}

pub struct Block {
    pub priority: Priority,
    pub content: BlockContent,
}

/// A block as Markdown. It is well-formed with any number of `lines` between the other two fields.
pub struct BlockMarkdown {
    pub priority: Priority,
    pub opening: String,
    pub lines: Vec<String>,
    pub closing: &'static str,
}

impl Block {
    pub fn markdown(&self, length: TextLength) -> BlockMarkdown {
        let mut markdown = BlockMarkdown {
            priority: self.priority,
            opening: String::new(),
            lines: Vec::new(),
            closing: "\n",
        };
        let text = |text: &str| comment_text(text, length);
        match &self.content {
            BlockContent::Heading {
                level,
                title,
                sentence,
            } => {
                let heading = format!(
                    "{} {}\n\n{}",
                    "#".repeat(*level),
                    text(title),
                    text(sentence)
                );
                markdown.lines.push(format!("{}\n", heading.trim_end()));
            }
            BlockContent::Quotes(quotes) => {
                for (index, quote) in quotes.iter().enumerate() {
                    let separator = if index == 0 { "" } else { "\n" };
                    markdown
                        .lines
                        .push(format!("{separator}> {}\n", text(quote)));
                }
            }
            BlockContent::List { title, items } => {
                markdown.opening = format!("**{}**\n\n", text(title));
                markdown.lines = items
                    .iter()
                    .map(|item| format!("- {}\n", text(item)))
                    .collect();
            }
            BlockContent::Table(table) => {
                markdown.opening = format!("**{}**\n\n", text(&table.title));
                markdown.add_table(table, length);
            }
            BlockContent::CollapsedTable(table) => {
                markdown.opening = format!(
                    "<details><summary>\n\n{}\n\n</summary>\n\n",
                    text(&table.title)
                );
                markdown.add_table(table, length);
                markdown.closing = "\n</details>\n\n";
            }
        }
        markdown
    }
}

impl BlockMarkdown {
    fn add_table(&mut self, table: &Table, length: TextLength) {
        self.opening += &table_row(&table.header, length);
        self.opening += &format!("|{}\n", "---|".repeat(table.header.len()));
        self.lines = table
            .rows
            .iter()
            .map(|row| table_row(row, length))
            .collect();
    }
}

fn table_row(cells: &[String], length: TextLength) -> String {
    let mut row = "|".to_owned();
    for cell in cells {
        row += &format!(" {} |", comment_text(cell, length));
    }
    row + "\n"
}

fn comment_text(text: &str, length: TextLength) -> String {
    let mut shown = text.to_owned();
    if let TextLength::AtMost(limit) = length
        && let Some((end, _)) = text.char_indices().nth(limit)
    {
        shown = format!("{}…", &text[..end]);
    }
    // A zero-width space after each `@` keeps GitHub from taking a name for a mention.
    escape_markdown(&shown).replace('@', "@&#8203;")
}
