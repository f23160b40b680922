//! One heading, list or table of a comment, which can be written with any number of its lines.

use crate::report::escape::{escape_markdown, sentence_as_markdown};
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
    /// The runner's own sentences, in which backticks mark code.
    Quotes(Vec<String>),
    List {
        title: String,
        items: Vec<ListItem>,
    },
    Table(Table),
    CollapsedTable(Table),
}

/// An item is written as "TEXT: SENTENCE". Either part may be empty.
#[derive(Default)]
pub struct ListItem {
    pub text: String,
    /// The runner's own words, in which backticks mark code.
    pub sentence: String,
}

impl ListItem {
    pub fn of_text(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }

    pub fn of_sentence(sentence: String) -> Self {
        Self {
            sentence,
            ..Self::default()
        }
    }

    fn markdown(&self, length: TextLength) -> String {
        let mut parts = vec![
            comment_text(&self.text, length),
            comment_sentence(&self.sentence, length),
        ];
        parts.retain(|part| !part.is_empty());
        parts.join(": ")
    }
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
                    markdown.lines.push(format!(
                        "{separator}> {}\n",
                        comment_sentence(quote, length)
                    ));
                }
            }
            BlockContent::List { title, items } => {
                markdown.opening = format!("**{}**\n\n", text(title));
                markdown.lines = items
                    .iter()
                    .map(|item| format!("- {}\n", item.markdown(length)))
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
        self.opening += &table_row(&table.header, false, length);
        self.opening += &format!("|{}\n", "---|".repeat(table.header.len()));
        self.lines = table
            .rows
            .iter()
            .map(|row| table_row(row, table.ends_in_sentences, length))
            .collect();
    }
}

fn table_row(cells: &[String], ends_in_sentence: bool, length: TextLength) -> String {
    let mut row = "|".to_owned();
    for (index, cell) in cells.iter().enumerate() {
        let markdown = if ends_in_sentence && index + 1 == cells.len() {
            comment_sentence(cell, length)
        } else {
            comment_text(cell, length)
        };
        row += &format!(" {markdown} |");
    }
    row + "\n"
}

fn comment_text(text: &str, length: TextLength) -> String {
    without_mentions(&escape_markdown(&shortened(text, length)))
}

fn comment_sentence(sentence: &str, length: TextLength) -> String {
    without_mentions(&sentence_as_markdown(&shortened(sentence, length)))
}

fn shortened(text: &str, length: TextLength) -> String {
    if let TextLength::AtMost(limit) = length
        && let Some((end, _)) = text.char_indices().nth(limit)
    {
        return format!("{}…", &text[..end]);
    }
    text.to_owned()
}

/// A zero-width space after each `@` keeps GitHub from taking a name for a mention.
fn without_mentions(markdown: &str) -> String {
    markdown.replace('@', "@&#8203;")
}
