//! Plain-English steps. A sentence lowers to the JSON of ordinary steps, or is not understood: nothing is guessed.

mod credentials;
mod phrases;
mod rules;
mod words;

use serde_json::Value;

pub use self::credentials::credentials;
use self::words::Word;
pub use self::words::sentences;

/// A longer sentence is not one step.
const MAX_WORDS: usize = 120;
/// What may come before the verb.
const PREAMBLE: [&str; 17] = [
    "please",
    "then",
    "and",
    "next",
    "now",
    "first",
    "finally",
    "lastly",
    "afterwards",
    "after that",
    "also",
    "given",
    "when",
    "i",
    "we",
    "you",
    ",",
];
const CONNECTIVES: [&str; 3] = ["and", "then", ","];

/// The steps that a sentence stands for. Its texts are templates, as in a file.
pub fn lower(sentence: &str) -> Option<Vec<Value>> {
    let words =
        words::split(sentence.trim().trim_end_matches(['.', '!', ';'])).filter(|words| words.len() <= MAX_WORDS)?;
    // Each clause that starts at a word, with all those after it. Filled from the end, so that none is read twice.
    let mut from: Vec<Option<Vec<Value>>> = vec![None; words.len() + 1];
    for start in (0..words.len()).rev().filter(|start| *start == 0 || is_connective(&words[start - 1])) {
        let cuts = (start + 1..words.len()).filter(|cut| is_connective(&words[*cut]));
        let mut joined = cuts.filter_map(|cut| {
            let rest = from[cut + 1].clone().or_else(|| elliptic(&words[start..cut], &words, cut + 1, &from))?;
            Some([clause(&words[start..cut])?].into_iter().chain(rest).collect())
        });
        from[start] = joined.next().or_else(|| Some(vec![clause(&words[start..])?]));
    }
    from.swap_remove(0)
}

/// The steps of a whole text, if it has some and every sentence is understood.
pub fn lower_all(text: &str) -> Option<Vec<Value>> {
    let each: Option<Vec<_>> = sentences(text).into_iter().map(lower).collect();
    each.map(|each| each.concat()).filter(|steps| !steps.is_empty())
}

/// What a lowered step checks, if anything.
pub fn check_of(step: &Value) -> Option<&Value> {
    step.get("assertion").or(step.get("condition"))
}

/// Whether a sentence asks for something to be checked, even if it is not understood.
pub fn is_a_check(sentence: &str) -> bool {
    let words = words::split(sentence).unwrap_or_default();
    let has = |at: usize, phrases| phrases::after_any(&words[at..], phrases).is_some();
    (0..words.len()).any(|at| has(at, "should|expected") || (has(at, rules::VERIFY) && !has(at, "check_out|check_in")))
}

fn is_connective(word: &Word) -> bool {
    CONNECTIVES.iter().any(|connective| word.is(connective))
}

fn without_preamble<'a>(mut words: &'a [Word<'a>]) -> &'a [Word<'a>] {
    while let Some(rest) = PREAMBLE.iter().find_map(|phrase| words::after(words, phrase)) {
        words = rest;
    }
    words
}

fn clause(words: &[Word]) -> Option<Value> {
    rules::apply(without_preamble(words))
}

/// "Type 'a' in Name and 'b' in City": the second clause, which borrows the verb of the first, and those after it.
fn elliptic(first: &[Word], words: &[Word], start: usize, from: &[Option<Vec<Value>>]) -> Option<Vec<Value>> {
    let verb = *without_preamble(first).first().filter(|_| matches!(words.get(start), Some(Word::Quoted(_))))?;
    let mut ends = (start + 1..=words.len()).filter(|end| words.get(*end).is_none_or(is_connective));
    ends.find_map(|end| {
        let rest = if end == words.len() { Vec::new() } else { from[end + 1].clone()? };
        Some([clause(&[&[verb], &words[start..end]].concat())?].into_iter().chain(rest).collect())
    })
}
