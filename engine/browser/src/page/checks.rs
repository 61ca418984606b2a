//! Assertions about the page, and values read from it.

use std::time::Duration;

use rehearse_lang::ElementState;
use rehearse_lang::selector::{Selector, TextMatch};
use serde_json::{Value, json};

use super::locate::{Budget, Operation, op};
use super::{Page, Patience, Target};
use crate::{BrowserError, Result};

/// Something that can be true of the page, or of what a selector matches.
#[derive(Clone, Debug)]
pub enum Expectation {
    Url(TextMatch),
    Title(TextMatch),
    /// The one match is visible.
    Visible,
    AnyVisible,
    Count(u32),
    Text(TextMatch),
    /// The text of at least one match.
    AnyText(TextMatch),
    Value(String),
    Attribute {
        name: String,
        expected: Option<String>,
    },
    State(ElementState),
}

impl Expectation {
    fn operation(&self, negate: bool) -> Operation {
        let (name, mut args) = match self {
            Self::Url(text) => ("document", json!({ "of": "url", "match": text })),
            Self::Title(text) => ("document", json!({ "of": "title", "match": text })),
            Self::Visible if !negate => ("visible", json!({})),
            Self::Visible | Self::AnyVisible => ("any_visible", json!({})),
            Self::Count(expected) => ("count", json!({ "expected": expected })),
            Self::Text(text) => ("text", json!({ "match": text })),
            Self::AnyText(text) => ("any_text", json!({ "match": text })),
            Self::Value(expected) => ("value", json!({ "expected": expected })),
            Self::Attribute { name, expected } => ("attribute", json!({ "name": name, "expected": expected })),
            Self::State(state) => ("state", json!({ "state": state })),
        };
        args["negate"] = negate.into();
        op(name, args)
    }

    /// Whether this holds of a page that has not shown anything yet.
    fn is_about_absence(&self, negate: bool) -> bool {
        let is_empty = match self {
            Self::Count(count) => *count == 0,
            Self::Text(text) | Self::AnyText(text) | Self::Title(text) => text.value.is_empty(),
            Self::Value(value) => value.is_empty(),
            _ => false,
        };
        negate != is_empty
    }
}

/// Something to read from an element.
#[derive(Clone, Debug)]
pub enum Reading {
    Text,
    Value,
    Attribute(String),
    Html,
}

impl Reading {
    fn args(&self) -> Value {
        match self {
            Self::Text => json!({ "from": "text" }),
            Self::Value => json!({ "from": "value" }),
            Self::Attribute(name) => json!({ "from": "attribute", "key": name }),
            Self::Html => json!({ "from": "html" }),
        }
    }
}

impl Page {
    /// Waits until the expectation holds or, with `negate`, until it does not.
    pub async fn expect(
        &mut self,
        selector: Option<&Selector>,
        expectation: &Expectation,
        negate: bool,
        timeout: Duration,
    ) -> Result<()> {
        let is_about_absence = expectation.is_about_absence(negate);
        if is_about_absence {
            self.settle(Patience::Full).await?;
        }
        let operation = expectation.operation(negate);
        let description = match self.until::<()>(selector, &operation, &mut Budget::new(timeout)).await {
            // A ref that was real and is gone is as absent as can be.
            Err(BrowserError::Stale(_))
                if is_about_absence
                    && matches!(operation.name, "any_visible" | "count")
                    && self.refs.knows(selector) =>
            {
                None
            }
            found => found?.description,
        };
        // The page has shown what was expected of it, so it needs no further turn to answer.
        self.answered_activity = self.activity();
        let description = match description {
            Some(description) => Some(self.refine_region(selector, &operation, description).await),
            None => None,
        };
        if let Some(selector) = selector {
            self.record_target(selector, description);
        }
        Ok(())
    }

    pub async fn read(&mut self, target: Target<'_>, reading: &Reading) -> Result<Option<String>> {
        self.settle(Patience::Brief).await?;
        Ok(self.find(target, op("read", reading.args())).await?.value)
    }

    pub async fn read_all(&mut self, target: Target<'_>, reading: &Reading) -> Result<Vec<Option<String>>> {
        self.settle(Patience::Brief).await?;
        Ok(self.find(target, op("read_all", reading.args())).await?.value)
    }

    pub async fn count(&mut self, target: Target<'_>) -> Result<usize> {
        self.settle(Patience::Brief).await?;
        Ok(self.find(target, op("counted", json!({}))).await?.value)
    }

    pub async fn title(&mut self) -> Result<String> {
        self.about("title").await
    }

    /// The current frame's URL.
    pub async fn location(&mut self) -> Result<String> {
        self.about("url").await
    }

    pub async fn source(&mut self) -> Result<String> {
        self.about("source").await
    }

    async fn about(&mut self, what: &'static str) -> Result<String> {
        self.settle(Patience::Brief).await?;
        Ok(self.until(None, &op(what, json!({})), &mut Budget::new(self.options.step_timeout)).await?.value)
    }
}
