//! The parts of a sentence that vary: elements, texts, URLs, keys and numbers.

use super::words::{Word, after};
use crate::keys::Chord;
use crate::selector::{Selector, quote};

/// No phrase is longer.
pub const MAX_WORDS: usize = 16;
/// An unquoted name has at most this many words.
const MAX_NAME_WORDS: usize = 6;
/// Words that make a phrase a description or a condition rather than a name.
const NOT_IN_NAMES: [&str; 36] = [
    "a", "an", "no", "if", "unless", "until", "when", "while", "then", "that", "which", "where", "whose", "is", "are",
    "not", "or", "but", "with", "without", "each", "every", "any", "some", "it", "them", "the", "twice", "times",
    "again", "random", "under", "near", "beside", "should", ",",
];
/// What a control may be called, and the selector engine for it. Longer names come first.
const NOUNS: [(&str, &str); 11] = [
    ("radio_button|radio|checkbox|check_box|tick_box|toggle|switch", "checkable"),
    ("text_field|input_field|text_input|input_box|text_box|textbox|text_area|textarea|field|input", "field"),
    ("dropdown_menu|dropdown_list|dropdown|drop-down|select_box|combobox|select|list", "field"),
    ("button|btn", "button"),
    ("link", "link"),
    ("menu_item|menu_option|option|tab|icon|menu", "clickable"),
    ("box|bar", "field"),
    ("heading|header", "heading"),
    ("image|logo", "img"),
    ("dialog|modal", "dialog"),
    ("message|text|label|alert|banner|element", "element"),
];
const REGIONS: [(&str, &str); 8] = [
    ("dialog|modal|popup", ":is(dialog, [role=dialog], [role=alertdialog]):visible"),
    ("header", "role=banner"),
    ("footer", "role=contentinfo"),
    ("navigation_bar|navigation_menu|navigation|navbar|nav", "role=navigation"),
    ("sidebar", "role=complementary"),
    ("main_content|main_area", "role=main"),
    ("table", "role=table"),
    ("page", "body"),
];
const ORDINALS: [(&str, i32); 6] =
    [("first", 0), ("second", 1), ("third", 2), ("fourth", 3), ("fifth", 4), ("last", -1)];

/// The words after the first of the `|`-separated phrases that they start with.
pub fn after_any<'a, 'b>(words: &'a [Word<'b>], phrases: &str) -> Option<&'a [Word<'b>]> {
    phrases.split('|').find_map(|phrase| after(words, phrase))
}

fn skipping<'a, 'b>(words: &'a [Word<'b>], phrases: &str) -> &'a [Word<'b>] {
    after_any(words, phrases).unwrap_or(words)
}

fn is_exactly(words: &[Word], phrases: &str) -> bool {
    phrases.split('|').any(|phrase| after(words, phrase).is_some_and(<[_]>::is_empty))
}

/// What `words` stand for as this kind of phrase.
pub fn read(kind: &str, words: &[Word]) -> Option<String> {
    match (kind, words) {
        ("url", [word]) => url(word.text()),
        ("part", [Word::Bare(text)]) | ("value" | "part", [Word::Quoted(text) | Word::Code(text)]) => {
            Some((*text).into())
        }
        ("value", [Word::Bare(text)]) => is_literal(text).then(|| (*text).into()),
        ("option", _) => name(words, false).filter(|_| position(words).is_none()),
        ("text", _) => {
            let nouns = "text|word|words|phrase|message|error_message|success_message|heading";
            // "The Login form" describes something.
            let described = after_any(words, "the|a|an").filter(|rest| after_any(rest, nouns).is_none());
            text(skipping(skipping(words, "the|a|an"), nouns))
                .filter(|_| described.is_none_or(|rest| matches!(rest, [Word::Quoted(_), ..])))
        }
        ("quoted", _) => read("text", words).filter(|_| words.iter().any(|word| matches!(word, Word::Quoted(_)))),
        ("seconds", _) => seconds(words),
        ("key", _) => key(words),
        ("pressable", [Word::Bare(name)]) if name.len() > 1 && name.parse::<Chord>().is_ok() => None,
        ("pressable", _) => read("clickable", words),
        ("region", _) => region(words),
        // "The error message" describes something, and names nothing.
        ("control", _) => element(words, "clickable", true).filter(|selector| !selector.contains("element=")),
        ("input", _) => element(words, "clickable", true)
            .filter(|selector| selector.contains("field=") || selector.starts_with(['#', 'r'])),
        ("clickable" | "field" | "checkable" | "element", _) => element(words, kind, false),
        ("choice", _) => element(words, "checkable", true).filter(|selector| selector.contains("checkable=")),
        _ => None,
    }
}

/// A word that could hardly be a description of a value, as "something" or "valid" is.
fn is_literal(word: &str) -> bool {
    !word.chars().all(|c| c.is_lowercase() || c == '-')
}

fn url(text: &str) -> Option<String> {
    let host = text.split(['/', ':']).next()?;
    let is_local = host == "localhost" || host.parse::<std::net::Ipv4Addr>().is_ok();
    match text {
        _ if text.contains(char::is_whitespace) => None,
        _ if ["/", "${", "http://", "https://"].iter().any(|start| text.starts_with(start)) => Some(text.into()),
        _ if is_local => Some(format!("http://{text}")),
        _ => text.starts_with("www.").then(|| format!("https://{text}")),
    }
}

/// Text to look for. Without quotes it must begin like a name, or "the cart" would be looked for letter by letter.
fn text(words: &[Word]) -> Option<String> {
    match words {
        [Word::Quoted(text), rest @ ..] if rest.is_empty() || is_exactly(rest, "text|message|heading") => {
            Some((*text).into())
        }
        // "3 rows" and "No errors" are counts.
        [Word::Bare(first), _, ..] if first.starts_with(|c: char| c.is_ascii_digit()) => None,
        [Word::Bare(first), ..] if !first.starts_with(char::is_lowercase) && noun(words).is_none() => {
            name(words, false).filter(|_| !words.iter().any(|word| word.is("page") || word.is("no")))
        }
        _ => None,
    }
    .filter(|text| !text.trim().is_empty())
}

/// `is_closed` says that a noun marks where the name ends, so that "and" may be in it.
fn name(words: &[Word], is_closed: bool) -> Option<String> {
    let is_plain = |word: &Word| {
        matches!(word, Word::Bare(_)) && !NOT_IN_NAMES.contains(&word.text()) && (is_closed || !word.is("and"))
    };
    match words {
        [Word::Quoted(text)] => Some((*text).into()).filter(|text: &String| !text.trim().is_empty()),
        _ if (1..=MAX_NAME_WORDS).contains(&words.len()) && words.iter().all(is_plain) => {
            Some(words.iter().map(Word::text).collect::<Vec<_>>().join(" "))
        }
        _ => None,
    }
}

/// The words before the noun that ends the phrase, and that noun's engine.
fn noun<'a, 'b>(words: &'a [Word<'b>]) -> Option<(&'a [Word<'b>], &'static str)> {
    let mut endings = (words.len().saturating_sub(2)..words.len()).map(|at| words.split_at(at));
    endings.find_map(|(before, end)| Some((before, NOUNS.iter().find(|(nouns, _)| is_exactly(end, nouns))?.1)))
}

fn element(words: &[Word], usual: &str, needs_noun: bool) -> Option<String> {
    let scoped = (1..words.len()).find_map(|at| {
        let region = region(after_any(&words[at..], "in|inside|within|on|of|from")?)?;
        Some(format!("{region} >> {}", unscoped(&words[..at], usual, needs_noun)?))
    });
    scoped.or_else(|| unscoped(words, usual, needs_noun))
}

fn unscoped(words: &[Word], usual: &str, needs_noun: bool) -> Option<String> {
    let words = after(words, "the").filter(|rest| !rest.is_empty()).unwrap_or(words);
    if let Some(written) = selector(words) {
        return Some(written);
    }
    if let Some((index, rest)) = position(words) {
        // "The first product" does not say what a product is.
        let named =
            Some(rest).filter(|rest| !matches!(rest, [Word::Bare(text), ..] if text.starts_with(char::is_lowercase)));
        return Some(format!("{} >> nth={index}", unscoped(named?, usual, needs_noun)?));
    }
    let leading = NOUNS.iter().find_map(|(nouns, engine)| {
        let rest = after_any(words, nouns)?;
        let labelled = after_any(rest, "labeled|labelled|named|called|that_says|with_the_text|with_text");
        Some((name(labelled.or(matches!(rest, [Word::Quoted(_)]).then_some(rest))?, false)?, *engine))
    });
    let (name, engine) = match (leading, noun(words)) {
        (Some(found), _) => found,
        (None, Some((before, engine))) if !before.is_empty() => (name(before, true)?, engine),
        // A noun with a capital, as in "Menu", is a name.
        (None, Some(_)) if words.iter().all(|word| !is_literal(word.text())) => return None,
        _ if needs_noun => return None,
        _ => (name(words, false)?, usual),
    };
    Some(match engine {
        "heading" | "img" | "dialog" => format!("role={engine}[name*={} i]", quote(&name)),
        _ if usual == "field" || (usual == "checkable" && !["button", "link", "element"].contains(&engine)) => {
            format!("{usual}={}", quote(&name))
        }
        _ => format!("{engine}={}", quote(&name)),
    })
}

/// The place that a lower-case ordinal gives, and the words after it. "first name" is a name.
fn position<'a, 'b>(words: &'a [Word<'b>]) -> Option<(i32, &'a [Word<'b>])> {
    let (first, rest) = words.split_first().filter(|(_, rest)| after(rest, "name").is_none())?;
    ORDINALS.iter().find(|(ordinal, _)| *first == Word::Bare(ordinal)).map(|(_, index)| (*index, rest))
}

/// A selector in backticks, an id, or a snapshot's ref.
fn selector(words: &[Word]) -> Option<String> {
    let [word] = words else { return None };
    let reference = word.text().trim_matches(['[', ']']);
    match word {
        _ if reference.strip_prefix('e').is_some_and(|digits| digits.parse::<u64>().is_ok()) => {
            Some(format!("ref={reference}"))
        }
        Word::Code(text) => Some((*text).into()),
        Word::Bare(text) if text.starts_with('#') && text.parse::<Selector>().is_ok() => Some((*text).into()),
        _ => None,
    }
}

/// A part of the page: a landmark, or the row that says something.
fn region(words: &[Word]) -> Option<String> {
    let words = skipping(words, "the");
    let label = match words.split_last()? {
        (last, before) if last.is("row") && !before.is_empty() => Some(before),
        _ => after(words, "row").map(|rest| skipping(rest, "for|with|of|containing|that_contains")),
    };
    match label {
        Some(label) => Some(format!(":is(tr, li, [role=row]):has-words({})", quote(&name(label, true)?))),
        None => REGIONS
            .iter()
            .find(|(names, _)| is_exactly(words, names))
            .map(|(_, it)| (*it).into())
            .or_else(|| selector(words)),
    }
}

fn seconds(words: &[Word]) -> Option<String> {
    let joined: String = words.iter().map(Word::text).collect();
    let (number, unit) = joined.split_at(joined.find(char::is_alphabetic)?);
    let scale = match unit {
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "ms" | "milliseconds" => 0.001,
        _ => return None,
    };
    Some((number.parse::<f64>().ok()? * scale).to_string())
}

/// Only a key that no button would be named after, unless the sentence calls it a key.
fn key(words: &[Word]) -> Option<String> {
    const PLAINLY_KEYS: [&str; 7] = ["enter", "return", "tab", "escape", "esc", "backspace", "space"];
    let (written, is_called_a_key) = match skipping(words, "the") {
        [word] => (word.text(), false),
        [word, noun] if noun.is("key") => (word.text(), true),
        _ => return None,
    };
    let lower = written.to_lowercase();
    let is_key = is_called_a_key
        || written.contains('+')
        || lower.starts_with("arrow")
        || PLAINLY_KEYS.contains(&lower.as_str());
    (is_key && written.parse::<Chord>().is_ok()).then(|| written.into())
}
