//! Finds the passwords that a task spells out, so that they can be replaced before it is shown, stored or sent on.

use rehearse_base::secrets::is_secret_name;

use super::phrases::after_any;
use super::words::{self, Word};
use crate::template;

/// What leads from "password" to its value.
const LINKS: &str = "is|of|=|:|-";
/// What may follow "with password" or "password is" without being one.
const PROSE: &str = "a|an|the|and|or|to|in|for|from|that|which|then|not|too|field|box|input|reset|link|login|wrong|incorrect|\
    invalid|valid|correct|required|empty|blank|shown|hidden|visible|masked|changed|updated|accepted|rejected|weak|strong|,";
const SIGNING_IN: &str = "log_in|login|sign_in|signin";

/// Texts that are typed into a field named like a password, or follow such a word.
pub fn credentials(task: &str) -> Vec<String> {
    let mut found = Vec::new();
    for sentence in words::sentences(task) {
        match super::lower(sentence) {
            Some(steps) => {
                let typed = steps.iter().filter(|step| step["selector"].as_str().is_some_and(is_secret_name));
                found.extend(typed.filter_map(|step| step["text"].as_str()).map(String::from));
            }
            None => {
                let words = words::split(sentence.trim_end_matches('.')).unwrap_or_default();
                found.extend((0..words.len()).filter_map(|at| value_of(&words, at)).map(String::from));
            }
        }
    }
    found.retain(|value| !value.trim().is_empty() && !template::has_holes(value));
    found
}

/// The password that the word at `at` points to.
fn value_of<'a>(words: &[Word<'a>], at: usize) -> Option<&'a str> {
    let (before, [word @ Word::Bare(name), following @ ..]) = words.split_at(at) else { return None };
    // "Log in with admin / secret".
    if *name == "/" && (0..at).any(|start| after_any(&before[start..], SIGNING_IN).is_some()) {
        return following.first().map(Word::text);
    }
    if !is_secret_name(name) || word.is("key") {
        return None;
    }
    let assigned = name.split_once(['=', ':']).map(|(_, value)| value);
    let linked = after_any(following, LINKS);
    let rest = linked.unwrap_or(following);
    let is_introduced = before.last().is_some_and(|it| ["with", "and", "using", "use"].iter().any(|word| it.is(word)));
    let is_announced = assigned.is_some() || (linked.is_some() || is_introduced) && after_any(rest, PROSE).is_none();
    let next = rest.first().filter(|next| is_announced || is_no_plain_word(next));
    // "'x' in the password field", "'x' as password".
    let typed =
        before.iter().rev().take(3).position(|it| !["the", "in", "into", "as", "for"].iter().any(|word| it.is(word)));
    let typed = typed.filter(|gap| *gap > 0).map(|gap| &before[at - 1 - gap]).filter(|it| is_no_plain_word(it));
    // "The password for bob, which is x".
    let later = rest.windows(2).find(|pair| pair[0].is("is") && is_no_plain_word(&pair[1])).map(|pair| &pair[1]);
    assigned.filter(|value| !value.is_empty()).or(next.or(typed).or(later).map(Word::text))
}

fn is_no_plain_word(word: &Word) -> bool {
    !matches!(word, Word::Bare(text) if text.len() <= 3 || text.chars().all(char::is_alphabetic))
}
