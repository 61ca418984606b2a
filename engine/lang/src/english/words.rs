//! Text as sentences, and a sentence as words and quotations.

const QUOTES: [(char, char); 6] = [('\'', '\''), ('"', '"'), ('“', '”'), ('‘', '’'), ('«', '»'), ('`', '`')];
/// Headings of the arrange, act, assert form, and of lists.
const LABELS: [&str; 7] = ["arrange", "act", "assert", "steps", "step", "task", "expected"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Word<'a> {
    Bare(&'a str),
    Quoted(&'a str),
    /// In backticks.
    Code(&'a str),
}

impl<'a> Word<'a> {
    pub fn is(&self, word: &str) -> bool {
        matches!(self, Self::Bare(own) if own.eq_ignore_ascii_case(word))
    }

    pub fn text(&self) -> &'a str {
        let (Self::Bare(text) | Self::Quoted(text) | Self::Code(text)) = self;
        text
    }
}

/// The words that follow `phrase`, if they start with it.
pub fn after<'a, 'b>(words: &'a [Word<'b>], phrase: &str) -> Option<&'a [Word<'b>]> {
    phrase
        .split([' ', '_'])
        .try_fold(words, |words, wanted| words.split_first().filter(|(word, _)| word.is(wanted)).map(|(_, rest)| rest))
}

/// The length of the quotation that `text` starts with. A quote inside a word, as in "it's", does not end it.
fn quotation(text: &str) -> Option<Result<usize, Unclosed>> {
    let (open, close) = QUOTES.into_iter().find(|(open, _)| text.starts_with(*open))?;
    let line = text.lines().next().unwrap_or_default();
    let mut ends =
        line.match_indices(close).filter(|(at, _)| *at >= open.len_utf8()).map(|(at, _)| at + close.len_utf8());
    let ends_word =
        |end: &usize| line[*end..].chars().next().is_none_or(|next| next.is_whitespace() || ",.;:!?)".contains(next));
    Some(ends.find(ends_word).ok_or(Unclosed))
}

struct Unclosed;

/// `None` if a quotation is left open.
pub fn split(mut rest: &str) -> Option<Vec<Word<'_>>> {
    let mut words = Vec::new();
    loop {
        rest = rest.trim_start();
        let (word, length) = match quotation(rest) {
            _ if rest.is_empty() => return Some(words),
            Some(length) => {
                let mut inner = rest[..length.ok()?].chars();
                let (open, close) = (inner.next()?, inner.next_back()?);
                let length = inner.as_str().len() + open.len_utf8() + close.len_utf8();
                (if open == '`' { Word::Code(inner.as_str()) } else { Word::Quoted(inner.as_str()) }, length)
            }
            None => {
                let whole = rest.split(char::is_whitespace).next()?;
                let word = whole.strip_suffix(',').filter(|word| !word.is_empty()).unwrap_or(whole);
                (Word::Bare(word), word.len())
            }
        };
        words.push(word);
        rest = &rest[length..];
    }
}

/// Each line or sentence, without list marks and headings.
pub fn sentences(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for line in text.trim_start_matches('\u{feff}').split(['\n', '\r']) {
        let (mut start, mut at) = (0, 0);
        while let Some(rest) = line.get(at..).filter(|rest| !rest.is_empty()) {
            // A quotation that is left open takes the rest of its line, which is then not understood.
            let quoted = quotation(rest).map(|length| length.unwrap_or(rest.len()));
            let word = quoted.unwrap_or(0)
                + rest[quoted.unwrap_or(0)..].find(char::is_whitespace).unwrap_or(rest.len() - quoted.unwrap_or(0));
            at += word;
            if rest[..word].ends_with(['.', ';', '!']) {
                found.push(&line[start..at]);
                start = at;
            }
            at = line.len() - line[at..].trim_start().len();
        }
        found.push(&line[start..]);
    }
    found.into_iter().map(without_marks).filter(|sentence| !sentence.is_empty()).collect()
}

fn without_marks(sentence: &str) -> &str {
    let mut rest = sentence.trim();
    loop {
        let (first, others) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let core = first.trim_matches(|c: char| "-*•#.):[]".contains(c));
        let is_number = |word: &str| word.chars().all(|c| c.is_ascii_digit());
        let is_numbered = core.eq_ignore_ascii_case("step") && others.starts_with(|c: char| c.is_ascii_digit());
        let is_label =
            LABELS.iter().any(|label| core.eq_ignore_ascii_case(label)) && (first.contains(':') || others.is_empty());
        if rest.is_empty() || !(is_label || is_numbered || (is_number(core) && core != first)) {
            return rest;
        }
        rest = others.trim_start();
    }
}
