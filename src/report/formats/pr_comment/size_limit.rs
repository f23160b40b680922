//! Leaves the least important lines out of a comment that is too long.

use std::collections::BTreeSet;

use super::block::{Block, BlockMarkdown, Priority, TextLength};

/// GitHub accepts comments of up to 65,536 characters. This leaves room for the first line and for
/// the note on what was left out.
const MAX_BLOCKS_BYTES: usize = 64_000;
/// The room that is kept in each block for the number of its lines that were left out.
const OMISSION_NOTE_BYTES: usize = 40;

/// In a comment that is too long, no single text may crowd out the others.
const SHORTENED_TEXT: TextLength = TextLength::AtMost(1000);
/// If even the failures do not fit, it is better to name more of them than to give whole reasons.
const SHORTEST_TEXT: TextLength = TextLength::AtMost(60);

const CUT_NOTE: &str = "> **This comment was cut to fit its size limit.** Failures were kept before all else. The full report has the rest.\n\n";

/// All of `blocks` if they fit. Otherwise, a note that says so and as many lines as fit.
pub fn fitted_markdown(blocks: &[Block]) -> String {
    let whole = Selection::new(blocks, TextLength::Whole);
    if whole.first_cut.is_none() {
        return whole.text();
    }
    let mut selection = Selection::new(blocks, SHORTENED_TEXT);
    if selection
        .first_cut
        .is_some_and(|priority| priority <= Priority::Failure)
    {
        selection = Selection::new(blocks, SHORTEST_TEXT);
    }
    format!(
        "{CUT_NOTE}{}{}",
        selection.text(),
        selection.lost_failures_note()
    )
}

/// How many lines of each block are shown.
struct Selection {
    blocks: Vec<BlockMarkdown>,
    shown: Vec<usize>,
    /// The priority at which the room ran out. No less important line is shown.
    first_cut: Option<Priority>,
}

impl Selection {
    fn new(blocks: &[Block], length: TextLength) -> Self {
        let mut selection = Self {
            blocks: blocks.iter().map(|block| block.markdown(length)).collect(),
            shown: vec![0; blocks.len()],
            first_cut: None,
        };
        let priorities: BTreeSet<Priority> = blocks.iter().map(|block| block.priority).collect();
        let mut room = MAX_BLOCKS_BYTES;
        for priority in priorities {
            let Some(remaining) = selection.add_lines(priority, room) else {
                selection.first_cut = Some(priority);
                break;
            };
            room = remaining;
        }
        selection
    }

    /// Returns the room that remains, or `None` if it ran out. The blocks take a line each in turn,
    /// so that one scenario's many failures do not hide another's.
    fn add_lines(&mut self, priority: Priority, mut room: usize) -> Option<usize> {
        let mut unfinished: Vec<usize> = (0..self.blocks.len()).collect();
        unfinished.retain(|&index| self.blocks[index].priority == priority);
        loop {
            unfinished.retain(|&index| self.shown[index] < self.blocks[index].lines.len());
            if unfinished.is_empty() {
                return Some(room);
            }
            for &index in &unfinished {
                room = room.checked_sub(self.cost_of_next_line(index))?;
                self.shown[index] += 1;
            }
        }
    }

    fn cost_of_next_line(&self, index: usize) -> usize {
        let block = &self.blocks[index];
        let line = block.lines[self.shown[index]].len();
        if self.shown[index] > 0 {
            return line;
        }
        line + block.opening.len() + block.closing.len() + OMISSION_NOTE_BYTES
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for (block, &shown) in self.blocks.iter().zip(&self.shown) {
            if shown == 0 {
                continue;
            }
            text += &block.opening;
            text += &block.lines[..shown].concat();
            if shown < block.lines.len() {
                text += &format!("\n*{} more are left out.*\n", block.lines.len() - shown);
            }
            text += block.closing;
        }
        text
    }

    fn lost_failures_note(&self) -> String {
        let mut lost = 0;
        for (block, shown) in self.blocks.iter().zip(&self.shown) {
            if block.priority == Priority::Failure {
                lost += block.lines.len() - shown;
            }
        }
        if lost == 0 {
            return String::new();
        }
        format!("**{lost} more failures do not fit into this comment.**\n")
    }
}

#[cfg(test)]
mod tests {
    use super::super::block::BlockContent;
    use super::*;
    use crate::report::table::Table;

    fn table(name: &str, row_count: usize, reason: &str) -> Table {
        let rows = (0..row_count).map(|index| vec![format!("{name}{index}"), reason.to_owned()]);
        Table::new(name, &["Name", "Reason"], rows)
    }

    fn failures(name: &str, row_count: usize, reason: &str) -> Block {
        Block {
            priority: Priority::Failure,
            content: BlockContent::Table(table(name, row_count, reason)),
        }
    }

    fn fitted(blocks: &[Block]) -> String {
        let comment = fitted_markdown(blocks);
        assert!(comment.len() < 65_000);
        assert_eq!(
            comment.matches("<details>").count(),
            comment.matches("</details>").count()
        );
        for row in comment.lines().filter(|line| line.starts_with('|')) {
            assert_eq!(row.matches('|').count(), 3, "{row}");
        }
        comment
    }

    #[test]
    fn figures_give_way_to_a_failure_that_comes_after_them() {
        let figures = Block {
            priority: Priority::Figures,
            content: BlockContent::CollapsedTable(table("figure", 5000, "``` @µ")),
        };
        let comment = fitted(&[figures, failures("gate", 2, "worse")]);
        assert!(comment.starts_with(CUT_NOTE));
        assert!(comment.contains("more are left out.*\n\n</details>"));
        assert!(comment.ends_with("| gate1 | worse |\n\n"));
    }

    #[test]
    fn long_reasons_are_shortened_before_a_failure_is_left_out() {
        let comment = fitted(&[failures("gate", 500, &"long ".repeat(20_000))]);
        assert_eq!(comment.matches("| gate").count(), 500);
        assert!(comment.starts_with(CUT_NOTE));
    }

    #[test]
    fn failures_that_cannot_fit_are_counted_and_hide_no_other_scenario() {
        let comment = fitted(&[failures("many", 9000, "worse"), failures("few", 1, "worse")]);
        assert!(comment.contains("| few0 |"));
        let lost = 9000 - comment.matches("| many").count();
        assert!(comment.contains(&format!("**{lost} more failures do not fit")));
    }

    #[test]
    fn a_comment_that_fits_is_not_cut() {
        let reason = "long ".repeat(1000) + "end";
        let comment = fitted(&[failures("gate", 1, &reason)]);
        assert!(comment.contains(&reason) && !comment.contains("cut"));
    }
}
