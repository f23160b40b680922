//! Finds the word to suggest in a "did you mean" message.

/// A word must score more than this to be suggested.
const MIN_SIMILARITY: f64 = 0.8;
/// In a shorter word, a single edit changes too much of it to be taken for a typo.
const MIN_LENGTH_FOR_SINGLE_EDIT: usize = 3;

/// Returns the known word that `typed` is most likely a misspelling of. Case is ignored.
pub fn closest_match<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let (_, closest) = known
        .into_iter()
        .map(|word| (similarity(&typed, &word.to_lowercase()), word))
        .filter(|(score, _)| *score > MIN_SIMILARITY)
        .max_by(|(a, _), (b, _)| a.total_cmp(b))?;
    Some(closest)
}

/// The Jaro-Winkler similarity, which is between 0 and 1 and favours a common prefix. It underrates
/// swapped letters in a short word, so a word that is one edit away gets 1 added.
fn similarity(typed: &str, word: &str) -> f64 {
    let is_one_edit_away =
        typed.len() >= MIN_LENGTH_FOR_SINGLE_EDIT && strsim::damerau_levenshtein(typed, word) == 1;
    let bonus = if is_one_edit_away { 1.0 } else { 0.0 };
    strsim::jaro_winkler(typed, word) + bonus
}
