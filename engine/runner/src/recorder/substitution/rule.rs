//! One replacement of a session's value by a variable.

use std::ops::Range;

use serde_json::Value;

use crate::recorder::grabs::Projection;
use crate::recorder::patterns::is_whole_word;
use crate::recorder::variables::UniqueValue;

/// A text of the session, and what the test writes in its place.
#[derive(Clone)]
pub(super) struct Rule {
    pub text: String,
    /// Whether `text` is too plain to be recognised inside a longer word.
    pub needs_whole_word: bool,
    /// If not empty, one of these must directly precede `text`.
    pub prefixes: Vec<String>,
    /// The index of the first step that it applies to.
    pub first_step: usize,
    pub replacement: Replacement,
}

#[derive(Clone)]
pub(super) enum Replacement {
    WholeUnique(UniqueValue),
    /// The generated part of the value, between these two texts.
    GeneratedPart {
        value: UniqueValue,
        before: String,
        after: String,
    },
    UppercaseGeneratedPart(UniqueValue),
    /// A variable that the test already has.
    Variable(String),
    Grabbed {
        projection: Projection,
        is_speculative: bool,
    },
    ServerId {
        action_index: usize,
        capture: Value,
        label: String,
    },
}

impl Rule {
    pub(super) fn new(text: &str, replacement: Replacement) -> Self {
        Self { text: text.into(), needs_whole_word: false, prefixes: Vec::new(), first_step: 0, replacement }
    }

    pub(super) fn for_word(text: &str, first_step: usize, replacement: Replacement) -> Self {
        Self { needs_whole_word: true, first_step, ..Self::new(text, replacement) }
    }

    pub(super) fn matches_at(&self, text: &str, range: Range<usize>) -> bool {
        let before = &text[..range.start];
        let has_prefix = self.prefixes.is_empty()
            || self.prefixes.iter().any(|prefix| !prefix.is_empty() && before.ends_with(prefix));
        // A selector's own numbers are syntax.
        let is_syntax = ["nth=", "level=", "-child(", "-type("].iter().any(|syntax| before.ends_with(syntax));
        has_prefix && !is_syntax && (!self.needs_whole_word || is_whole_word(text, range))
    }
}
