//! Things that are true or false. `assert`, `wait`, `if` and `loop` all take the same ones.

use std::fmt;
use std::num::NonZeroU16;

use rehearse_base::text::of_json;
use rehearse_base::time::Seconds;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json_path::JsonPath;

use super::{Alias, Expr, Needle, OneOrMany, Pattern, Text};
use crate::selector::Selector;

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Check {
    /// Holds when the check does not.
    #[serde(default)]
    pub not: bool,
    /// Seconds to keep trying.
    pub timeout: Option<Expr<Seconds>>,
    #[serde(rename = "$type")]
    #[schemars(flatten)]
    pub claim: Claim,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(tag = "type")]
pub enum Claim {
    UrlContains {
        expected: Expr<Needle>,
    },
    /// A relative URL is appended to the base URL.
    UrlEquals {
        expected: Text,
    },
    UrlMatches {
        expected: Expr<Pattern>,
    },
    TitleContains {
        expected: Expr<Needle>,
    },
    TitleEquals {
        expected: Text,
    },
    ElementVisible {
        selector: Expr<Selector>,
        /// Accepts several matches if one is visible.
        #[serde(default)]
        any: bool,
        expected: Option<Expr<bool>>,
    },
    /// No match is visible.
    ElementHidden {
        selector: Expr<Selector>,
    },
    /// Something matches, visible or not.
    ElementExists {
        selector: Expr<Selector>,
    },
    /// The element's visible text, with runs of spaces read as one, includes `expected`.
    ElementContainsText {
        selector: Expr<Selector>,
        expected: Expr<Needle>,
        /// Accepts several matches if one has the text.
        #[serde(default)]
        any: bool,
    },
    ElementTextEquals {
        selector: Expr<Selector>,
        expected: Text,
    },
    ElementTextMatches {
        selector: Expr<Selector>,
        expected: Expr<Pattern>,
        /// Accepts several matches if the text of one matches.
        #[serde(default)]
        any: bool,
    },
    ElementValue {
        selector: Expr<Selector>,
        expected: Text,
    },
    /// The attribute has the value `expected` or, without one, is present.
    ElementAttribute {
        selector: Expr<Selector>,
        attribute: Text,
        expected: Option<Text>,
    },
    ElementState {
        selector: Expr<Selector>,
        expected: ElementState,
    },
    ElementCount {
        selector: Expr<Selector>,
        expected: Expr<u32>,
    },

    /// The snapshot has these lines, in this order and nesting. A line may leave out its marks and value.
    AriaSnapshot {
        selector: Option<Expr<Selector>>,
        expected: Expr<Needle>,
    },
    ScreenshotMatches(Baseline),
    /// No console error or uncaught exception so far, other than those with an `ignore` text in them.
    NoConsoleErrors {
        #[serde(default)]
        ignore: OneOrMany<Expr<Needle>>,
    },
    /// The page has made a request to a URL that matches as in `mock`.
    RequestMade {
        url: Text,
        method: Option<Text>,
        status: Option<Expr<NonZeroU16>>,
    },
    /// A download has ended whose file name matches `expected`, where `*` stands for any text.
    Downloaded {
        expected: Option<Text>,
        contains: Option<Expr<Needle>>,
    },
    DialogContains {
        expected: Expr<Needle>,
    },

    #[schemars(transform = Alias("expected", "expected_code"))]
    ExitCode {
        #[serde(alias = "expected_code")]
        expected: Option<Expr<i32>>,
    },
    StdoutContains {
        expected: Expr<Needle>,
    },
    /// Compared without the final line end.
    StdoutEquals {
        expected: Text,
    },
    StdoutMatches {
        expected: Expr<Pattern>,
    },
    StderrContains {
        expected: Expr<Needle>,
    },
    StderrEmpty {
        expected: Option<Value>,
    },
    /// Either stream of the last command, or of one that was launched, includes `pattern`.
    #[schemars(transform = Alias("pattern", "expected"))]
    OutputContains {
        #[serde(alias = "expected")]
        pattern: Expr<Needle>,
    },

    Status {
        expected: Expr<NonZeroU16>,
    },
    HeaderEquals {
        header: Text,
        expected: Text,
    },
    HeaderContains {
        header: Text,
        expected: Expr<Needle>,
    },
    BodyContains {
        expected: Expr<Needle>,
    },
    /// The path selects `expected` in the reply or, without one, selects something.
    JsonPath {
        path: Expr<JsonPath>,
        expected: Option<Value>,
    },
    /// The reply took less than `expected` seconds.
    ResponseTimeUnder {
        expected: Expr<Seconds>,
    },

    VarEquals(VarComparison),
    VarNotEquals(VarComparison),
    #[schemars(transform = Alias("expected", "pattern"))]
    VarContains {
        variable: String,
        #[serde(alias = "pattern")]
        expected: Expr<Needle>,
    },
    VarMatches {
        variable: String,
        expected: Expr<Pattern>,
    },
    /// Compares the number in the variable's text with the number in `expected`, plus `offset`.
    VarCompare {
        variable: String,
        operator: NumberOperator,
        expected: Text,
        #[serde(default)]
        offset: f64,
    },
    VarEmpty {
        variable: String,
    },
    VarNotEmpty {
        variable: String,
    },

    /// Only in `wait`: sleeps for `value` seconds.
    Duration {
        value: Option<Expr<Seconds>>,
    },
}

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(transform = Alias("expected", "value"))]
pub struct VarComparison {
    /// `name`, `vars.name` or `env.NAME`, without `${}`.
    pub variable: String,
    #[serde(alias = "value")]
    pub expected: Text,
}

/// The page, or one element, looks like a picture in the `screenshots` folder beside the test.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Baseline {
    pub name: Text,
    pub selector: Option<Expr<Selector>>,
    /// Elements whose area is not compared.
    #[serde(default)]
    pub mask: OneOrMany<Expr<Selector>>,
    /// The share of pixels that may differ, from 0 (the default) to 1.
    #[serde(default)]
    pub threshold: f64,
    #[serde(default)]
    pub full_page: bool,
    /// Writes the picture instead. Only an agent's session may say this.
    #[serde(default)]
    #[schemars(skip)]
    pub update: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ElementState {
    Checked,
    Unchecked,
    Enabled,
    Disabled,
    Editable,
    Focused,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum NumberOperator {
    #[serde(rename = "==")]
    Equal,
    #[serde(rename = "!=")]
    NotEqual,
    #[serde(rename = "<")]
    Less,
    #[serde(rename = "<=")]
    LessOrEqual,
    #[serde(rename = ">")]
    Greater,
    #[serde(rename = ">=")]
    GreaterOrEqual,
}

impl NumberOperator {
    /// Evaluates `actual OPERATOR expected`. A difference that is only a rounding error counts as equal.
    pub fn compare_numbers(self, actual: f64, expected: f64) -> bool {
        let is_equal = (actual - expected).abs() < 1e-9;
        match self {
            Self::Equal => is_equal,
            Self::NotEqual => !is_equal,
            Self::Less => actual < expected && !is_equal,
            Self::LessOrEqual => actual < expected || is_equal,
            Self::Greater => actual > expected && !is_equal,
            Self::GreaterOrEqual => actual > expected || is_equal,
        }
    }

    /// Returns the operator that gives the same result when the operands are swapped.
    pub fn swap_operands(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::NotEqual => self,
        }
    }
}

impl Check {
    /// Whether it holds of a page that lacks what it names.
    pub fn is_about_absence(&self) -> bool {
        let denies = match &self.claim {
            Claim::ElementHidden { .. } => true,
            Claim::ElementVisible { expected: Some(expected), .. } => expected.constant() != Some(true),
            Claim::ElementCount { expected, .. } => expected.constant().is_none_or(|count| count == 0),
            _ => false,
        };
        denies != self.not
    }
}

impl Claim {
    pub fn selector(&self) -> Option<&Expr<Selector>> {
        match self {
            Self::ElementVisible { selector, .. }
            | Self::ElementHidden { selector }
            | Self::ElementExists { selector }
            | Self::ElementContainsText { selector, .. }
            | Self::ElementTextEquals { selector, .. }
            | Self::ElementTextMatches { selector, .. }
            | Self::ElementValue { selector, .. }
            | Self::ElementAttribute { selector, .. }
            | Self::ElementState { selector, .. }
            | Self::ElementCount { selector, .. } => Some(selector),
            Self::AriaSnapshot { selector, .. } | Self::ScreenshotMatches(Baseline { selector, .. }) => {
                selector.as_ref()
            }
            _ => None,
        }
    }

    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::VarEquals(VarComparison { variable, .. })
            | Self::VarNotEquals(VarComparison { variable, .. })
            | Self::VarContains { variable, .. }
            | Self::VarMatches { variable, .. }
            | Self::VarCompare { variable, .. }
            | Self::VarEmpty { variable }
            | Self::VarNotEmpty { variable } => Some(variable),
            _ => None,
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.not { "not: " } else { "" }, self.claim)
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UrlContains { expected } => write!(f, "URL contains \"{expected}\""),
            Self::UrlEquals { expected } => write!(f, "URL is {expected}"),
            Self::UrlMatches { expected } => write!(f, "URL matches /{expected}/"),
            Self::TitleContains { expected } => write!(f, "title contains \"{expected}\""),
            Self::TitleEquals { expected } => write!(f, "title is \"{expected}\""),
            Self::ElementVisible { selector, .. } => write!(f, "{selector} is visible"),
            Self::ElementHidden { selector } => write!(f, "{selector} is hidden"),
            Self::ElementExists { selector } => write!(f, "{selector} exists"),
            Self::ElementContainsText { selector, expected, .. } => write!(f, "{selector} contains \"{expected}\""),
            Self::ElementTextEquals { selector, expected } => write!(f, "{selector} reads \"{expected}\""),
            Self::ElementTextMatches { selector, expected, .. } => write!(f, "{selector} matches /{expected}/"),
            // The field may be a password.
            Self::ElementValue { selector, .. } => write!(f, "{selector} has the expected value"),
            Self::ElementAttribute { selector, attribute, .. } => write!(f, "{selector} has attribute {attribute}"),
            Self::ElementState { selector, expected } => {
                write!(f, "{selector} is {}", format!("{expected:?}").to_lowercase())
            }
            Self::ElementCount { selector, expected } => write!(f, "{selector} has {expected} matches"),
            Self::AriaSnapshot { .. } => write!(f, "the snapshot matches"),
            Self::ScreenshotMatches(baseline) => write!(f, "the screenshot matches {}", baseline.name),
            Self::NoConsoleErrors { .. } => write!(f, "there are no console errors"),
            Self::RequestMade { url, .. } => write!(f, "a request was made to {url}"),
            Self::Downloaded { expected, .. } => {
                write!(f, "{} was downloaded", expected.as_ref().map_or("a file", Expr::written))
            }
            Self::DialogContains { expected } => write!(f, "the dialog contains \"{expected}\""),
            Self::ExitCode { expected } => write!(f, "exit code is {}", expected.as_ref().map_or("0", Expr::written)),
            Self::StdoutContains { expected } => write!(f, "stdout contains \"{expected}\""),
            Self::StdoutEquals { expected } => write!(f, "stdout is \"{expected}\""),
            Self::StdoutMatches { expected } => write!(f, "stdout matches /{expected}/"),
            Self::StderrContains { expected } => write!(f, "stderr contains \"{expected}\""),
            Self::StderrEmpty { .. } => write!(f, "stderr is empty"),
            Self::OutputContains { pattern } => write!(f, "output contains \"{pattern}\""),
            Self::Status { expected } => write!(f, "status is {expected}"),
            Self::HeaderEquals { header, expected } => write!(f, "header {header} is \"{expected}\""),
            Self::HeaderContains { header, expected } => write!(f, "header {header} contains \"{expected}\""),
            Self::BodyContains { expected } => write!(f, "body contains \"{expected}\""),
            Self::JsonPath { path, expected: Some(expected) } => write!(f, "{path} is {expected}"),
            Self::JsonPath { path, expected: None } => write!(f, "{path} exists"),
            Self::ResponseTimeUnder { expected } => write!(f, "the reply took under {expected} s"),
            Self::VarEquals(VarComparison { variable, expected }) => write!(f, "{variable} is \"{expected}\""),
            Self::VarNotEquals(VarComparison { variable, expected }) => write!(f, "{variable} is not \"{expected}\""),
            Self::VarContains { variable, expected } => write!(f, "{variable} contains \"{expected}\""),
            Self::VarMatches { variable, expected } => write!(f, "{variable} matches /{expected}/"),
            Self::VarCompare { variable, operator, expected, offset } => {
                write!(f, "{variable} {} {expected}", of_json(&serde_json::json!(operator)))?;
                if *offset == 0.0 { Ok(()) } else { write!(f, " {offset:+}") }
            }
            Self::VarEmpty { variable } => write!(f, "{variable} is empty"),
            Self::VarNotEmpty { variable } => write!(f, "{variable} is not empty"),
            Self::Duration { value } => write!(f, "{} s have passed", value.as_ref().map_or("1", Expr::written)),
        }
    }
}
