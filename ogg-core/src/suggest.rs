//! "Did you mean" for mistyped words.

/// No keyword is longer, so a longer word is not worth comparing.
const WORD_BYTES_MAX: usize = 64;

/// The candidate that `word` most likely is a slip for, whatever the letter case.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > WORD_BYTES_MAX {
        return None;
    }
    let word = word.to_ascii_uppercase();
    let slips_max = (word.len() / 3).clamp(1, 3);

    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_ascii_uppercase()), candidate))
        .filter(|(slips, _)| *slips <= slips_max)
        .min_by_key(|(slips, _)| *slips)
        .map(|(_, candidate)| candidate)
}

/// ` Did you mean EXTTRAIL?` with its leading space, or nothing if no candidate is close.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    closest(word, candidates).map(|meant| format!(" Did you mean {meant}?")).unwrap_or_default()
}
