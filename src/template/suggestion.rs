//! Finds the word to suggest in a "did you mean" message.

use super::budget::{self, Resource};

/// Comparing two words takes time and memory in proportion to the product of their lengths.
const MAX_WORD_BYTES: usize = 200;
const CHARACTER_PAIRS_PER_STEP: usize = 4;
/// A word must score more than this to be suggested.
const MIN_SIMILARITY: f64 = 0.8;
/// In a shorter word, a single edit changes too much of it to be taken for a typo.
const MIN_LENGTH_FOR_SINGLE_EDIT: usize = 3;

/// Returns the known word that `typed` is most likely a misspelling of. Case is ignored.
pub fn closest_match<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let mut closest = None;
    let mut best_score = MIN_SIMILARITY;
    for word in known {
        if typed.len().max(word.len()) > MAX_WORD_BYTES {
            continue;
        }
        let steps = typed.len() * word.len() / CHARACTER_PAIRS_PER_STEP;
        budget::spend(Resource::Steps, steps).ok()?;
        let score = similarity(&typed, &word.to_lowercase());
        if score > MIN_SIMILARITY && score >= best_score {
            closest = Some(word);
            best_score = score;
        }
    }
    closest
}

/// The Jaro-Winkler similarity, which is between 0 and 1 and favours a common prefix. It underrates
/// swapped letters in a short word, so a word that is one edit away gets 1 added.
fn similarity(typed: &str, word: &str) -> f64 {
    let is_one_edit_away =
        typed.len() >= MIN_LENGTH_FOR_SINGLE_EDIT && strsim::damerau_levenshtein(typed, word) == 1;
    let bonus = if is_one_edit_away { 1.0 } else { 0.0 };
    strsim::jaro_winkler(typed, word) + bonus
}
