//! Playwright's selector strings, parsed here and evaluated in the page.

mod css;
mod parse;
mod scan;

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::vars::{ExpandError, Piece, Vars};

/// Parts joined by `>>`. Each searches inside, or filters, what the one before it found.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    pub parts: Vec<Part>,
    written: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "engine", rename_all = "snake_case")]
pub enum Part {
    Css {
        list: Vec<Complex>,
    },
    Xpath {
        path: String,
    },
    Text {
        text: TextMatch,
    },
    Label {
        text: TextMatch,
    },
    Attribute {
        name: String,
        text: TextMatch,
    },
    Role {
        role: String,
        name: Option<TextMatch>,
        states: Vec<(String, String)>,
        hidden: bool,
    },
    Nth {
        index: i64,
    },
    Visible {
        visible: bool,
    },
    /// An element of a snapshot, such as `e12`.
    Ref {
        id: u64,
    },
    /// What a person would call the control. An exact name beats a substring.
    Fuzzy {
        kind: FuzzyKind,
        text: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FuzzyKind {
    Clickable,
    /// Clickable, and of several with one name the button.
    Button,
    Link,
    Field,
    Checkable,
    /// Anything with that name or text.
    Element,
}

/// Compound selectors, each with the combinator that leads to it.
pub type Complex = Vec<Compound>;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Compound {
    /// `>`, `+`, `~`, or none for a descendant.
    pub combinator: Option<char>,
    /// What the browser can match by itself.
    pub css: String,
    pub filters: Vec<Filter>,
}

/// A pseudo-class that the browser lacks, or that may hold one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "pseudo", rename_all = "snake_case")]
pub enum Filter {
    HasText { text: TextMatch },
    HasWords { words: String },
    Text { text: TextMatch },
    Visible,
    Scope,
    Has { list: Vec<Complex> },
    Is { list: Vec<Complex> },
    Not { list: Vec<Complex> },
    NthMatch { list: Vec<Complex>, index: u64 },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TextMatch {
    pub how: Comparison,
    pub value: String,
    /// A regular expression's flags; `i` also applies to the other comparisons.
    pub flags: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    Equals,
    Contains,
    Starts,
    Ends,
    Matches,
}

impl TextMatch {
    pub fn new(how: Comparison, value: impl Into<String>, flags: &str) -> Self {
        Self { how, value: value.into(), flags: flags.into() }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the selector `{selector}` {problem}")]
pub struct SelectorError {
    selector: String,
    problem: String,
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        match parse::parts(text) {
            Ok(parts) => Ok(Self { parts, written: text.trim().into() }),
            Err(problem) => Err(SelectorError { selector: text.into(), problem }),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl Selector {
    /// The name or text that the selector's last such part asks for.
    pub fn name(&self) -> Option<&str> {
        self.parts.iter().rev().find_map(|part| match part {
            Part::Text { text } | Part::Label { text } | Part::Role { name: Some(text), .. } => {
                Some(text.value.as_str())
            }
            Part::Fuzzy { text, .. } => Some(text.as_str()),
            _ => None,
        })
    }

    /// Returns the source text of each of `parts`.
    pub fn get_part_texts(&self) -> Vec<&str> {
        parse::split_parts(&self.written)
    }

    /// Whether it suits the page as it is now, rather than a saved test.
    pub fn is_fleeting(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Ref { .. } | Part::Fuzzy { .. }))
    }

    /// The snapshot ref that the selector goes through, if any.
    pub fn reference(&self) -> Option<u64> {
        self.parts.iter().rev().find_map(|part| if let Part::Ref { id } = part { Some(*id) } else { None })
    }
}

/// `text` in double quotes, as a selector reads it.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", escape(text, "\\\""))
}

fn escape(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Expands a selector's variables. Inside quotes or after `text=`, an outside value cannot become syntax.
pub fn expand(template: &str, vars: &Vars) -> Result<String, ExpandError> {
    let mut selector = String::new();
    for piece in vars.pieces(template)? {
        selector += &match piece {
            Piece::Outside(text) => parse::embed(&selector, &text),
            own => vars.join([own])?,
        };
    }
    Ok(selector)
}
