//! Finds values in text, and writes the regular expressions that will find their successors in a later run.

use std::ops::Range;

use fancy_regex::Regex;

/// How many words on each side of a value a pattern may use.
const MAX_CONTEXT_WORDS: usize = 3;
const MAX_CONTEXT_BYTES: usize = 120;

/// Returns the byte range of each run of letters and digits in `text`.
pub fn find_word_ranges(text: &str) -> Vec<Range<usize>> {
    let words = text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.filter_map(|word| text.substr_range(word)).map(Into::into).collect()
}

/// Whether the text at `range` is neither part of a longer word nor part of a longer number.
pub fn is_whole_word(text: &str, range: Range<usize>) -> bool {
    let value = &text[range.clone()];
    let before = &text[..range.start];
    let after = &text[range.end..];
    let is_digit = |character: char| character.is_ascii_digit();
    let joins_before = before.ends_with(char::is_alphanumeric) && value.starts_with(char::is_alphanumeric);
    let joins_after = after.starts_with(char::is_alphanumeric) && value.ends_with(char::is_alphanumeric);
    let is_fraction =
        value.starts_with(is_digit) && before.strip_suffix(['.', ',']).is_some_and(|it| it.ends_with(is_digit));
    let has_fraction =
        value.ends_with(is_digit) && after.strip_prefix(['.', ',']).is_some_and(|it| it.starts_with(is_digit));
    !(joins_before || joins_after || is_fraction || has_fraction)
}

/// Returns the byte range of each occurrence of `value` in `text` as a whole word.
pub fn find_whole_words<'a>(text: &'a str, value: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let ranges = text.match_indices(value).map(|(start, found)| start..start + found.len());
    ranges.filter(|range| !range.is_empty() && is_whole_word(text, range.clone()))
}

pub fn contains_whole_word(text: &str, value: &str) -> bool {
    find_whole_words(text, value).next().is_some()
}

pub fn contains_digit(text: &str) -> bool {
    text.contains(|character: char| character.is_ascii_digit())
}

/// Whether `text` contains any of the lowercase `words`, which are separated by `|`, in any case.
pub fn contains_any(text: &str, words: &str) -> bool {
    let lowercase = text.to_lowercase();
    words.split('|').any(|word| lowercase.contains(word))
}

/// Escapes the characters that have a meaning in both JavaScript's and Python's regular expressions.
pub fn escape_regex(text: &str) -> String {
    let escape = |character: char| "\\^$.*+?()[]{}|".contains(character).then_some('\\').into_iter().chain([character]);
    text.chars().flat_map(escape).collect()
}

/// Returns a regular expression for values of the same kind as `value`.
fn get_value_class(value: &str) -> &'static str {
    let consists_of = |punctuation: &str, is_allowed: fn(&char) -> bool| {
        value.chars().all(|character| is_allowed(&character) || punctuation.contains(character))
    };
    // A short hexadecimal id may be all digits by chance, but a number this short is a number.
    if consists_of("", char::is_ascii_digit) && value.len() < 16 {
        r"\d+"
    } else if consists_of(".,-", char::is_ascii_digit) && value.contains(['.', ',']) {
        r"-?[\d.,]*\d"
    } else if consists_of("-_", char::is_ascii_alphanumeric) {
        r"[\w-]+"
    } else if value.contains(char::is_whitespace) {
        ".+?"
    } else {
        r"\S+"
    }
}

/// Escapes the text beside a value. Its numbers become `\d+`, except in a word that contains one of `anchors`.
fn format_context(context: &str, anchors: &[String]) -> String {
    let mut pattern = String::new();
    let mut copied_bytes = 0;
    for range in find_word_ranges(context) {
        let word = &context[range.clone()];
        if contains_digit(word) && !anchors.iter().any(|anchor| word.contains(anchor)) {
            pattern += &escape_regex(&context[copied_bytes..range.start]);
            pattern += if word.bytes().all(|byte| byte.is_ascii_digit()) { r"\d+" } else { r"\w+" };
            copied_bytes = range.end;
        }
    }
    pattern + &escape_regex(&context[copied_bytes..])
}

/// Returns a regular expression whose every match in `text` has the value at `range` as its group, or `None`.
/// It prefers context that contains one of `anchors`, which are values unique to this run, and otherwise the shortest
/// context of at least `min_words` words.
pub fn create_pattern(text: &str, range: Range<usize>, anchors: &[String], min_words: usize) -> Option<String> {
    let value = &text[range.clone()];
    let before = &text[text.ceil_char_boundary(range.start.saturating_sub(MAX_CONTEXT_BYTES))..range.start];
    let after = &text[range.end..text.floor_char_boundary(range.end + MAX_CONTEXT_BYTES)];
    let left_contexts =
        find_word_ranges(before).into_iter().rev().map(|word| format_context(&before[word.start..], anchors));
    let right_contexts = find_word_ranges(after).into_iter().map(|word| format_context(&after[..word.end], anchors));
    let start_anchor = (range.start == before.len()).then(|| format!("^{}", format_context(before, anchors)));
    let end_anchor = (range.end + after.len() == text.len()).then(|| format_context(after, anchors) + "$");
    let left_contexts: Vec<_> =
        [String::new()].into_iter().chain(left_contexts.take(MAX_CONTEXT_WORDS)).chain(start_anchor).collect();
    let right_contexts: Vec<_> =
        [String::new()].into_iter().chain(right_contexts.take(MAX_CONTEXT_WORDS)).chain(end_anchor).collect();

    let mut candidates = Vec::new();
    for (right_words, right) in right_contexts.iter().enumerate() {
        for (left_words, left) in left_contexts.iter().enumerate().filter(|(count, _)| count + right_words >= min_words)
        {
            let pattern = format!("{left}({}){right}", get_value_class(value));
            let is_anchored = anchors.iter().any(|anchor| pattern.contains(anchor));
            candidates.push((!is_anchored, left_words + right_words, pattern));
        }
    }
    candidates.sort_by_key(|(is_unanchored, word_count, _)| (*is_unanchored, *word_count));
    candidates.into_iter().map(|(.., pattern)| pattern).find(|pattern| matches_only(pattern, text, value))
}

fn matches_only(pattern: &str, text: &str, value: &str) -> bool {
    let Ok(regex) = Regex::new(pattern) else { return false };
    let mut groups = regex.captures_iter(text).map(|captures| Some(captures.ok()?.get(1)?.as_str())).peekable();
    groups.peek().is_some() && groups.all(|group| group == Some(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_pattern_for(text: &str, value: &str, anchors: &[String]) -> Option<String> {
        create_pattern(text, find_whole_words(text, value).next()?, anchors, 1)
    }

    #[test]
    fn a_pattern_uses_the_nearest_word_or_the_unique_name_of_the_row() {
        assert_eq!(create_pattern_for("Created. Number 7001 All", "7001", &[]).unwrap(), r"Number (\d+)");
        assert_eq!(create_pattern_for("http://a:80/v2/issues/17", "17", &[]).unwrap(), r"issues/(\d+)");
        let anchors = ["xkcd".into()];
        assert_eq!(create_pattern_for("ID 7 Old 8 Crewxkcd", "8", &anchors).unwrap(), r"(\d+) Crewxkcd");
    }

    #[test]
    fn a_created_pattern_extracts_the_value_from_random_text() {
        let fragments = ["a", "Zoë", "12", "3.50", " ", " ", "/", "(", "$", "#", "-", "日本", "\\", "x7"];
        let mut random = fastrand::Rng::with_seed(15);
        let mut pattern_count = 0;
        for _ in 0..200 {
            let mut create_text =
                || (0..random.usize(..8)).map(|_| fragments[random.usize(..fragments.len())]).collect::<String>();
            let text = format!("{} 90417 {}", create_text(), create_text());
            let Some(pattern) = create_pattern_for(&text, "90417", &[]) else { continue };
            pattern_count += 1;
            assert!(matches_only(&pattern, &text.replace("90417", "8"), "8"), "{pattern} in {text}");
        }
        assert!(pattern_count > 180, "{pattern_count}");
    }
}
