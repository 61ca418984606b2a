//! What a step saw, for comparing with a later run. Nothing here is masked yet.

use std::collections::BTreeMap;

use rehearse_lang::selector::Selector;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Page;
use super::locate::{Budget, op};
use crate::{Frame, Handle, Result};

/// A line for each visible control and piece of text of one document.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Glance {
    /// Without its query.
    pub url: String,
    pub lines: Vec<String>,
    /// Whether the page goes on past the last line.
    pub is_cut: bool,
}

/// What tells an element from others, whatever selector found it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fingerprint {
    /// Empty unless it is a control.
    pub role: String,
    /// With an input's type.
    pub tag: String,
    pub name: String,
    pub attributes: BTreeMap<String, String>,
    pub classes: Vec<String>,
    /// Its position among its ancestors' children.
    pub path: String,
    /// Its place in the glance.
    pub line: Option<usize>,
    pub disabled: bool,
    /// The texts near it.
    pub around: Vec<String>,
    /// Whether those are the texts of a row or card that it belongs to.
    pub in_row: bool,
}

/// The page at the moment when a step found its element, or its check held.
#[derive(Debug, Deserialize)]
pub struct Sighting {
    #[serde(skip)]
    pub selector: String,
    pub glance: Glance,
    pub element: Option<Fingerprint>,
}

/// The page now, and its elements that might stand in for a lost one.
#[derive(Debug, Deserialize)]
pub struct Survey {
    pub glance: Glance,
    pub candidates: Vec<(Handle, Fingerprint)>,
    #[serde(skip)]
    frame: Frame,
}

impl Page {
    /// While remembering: what was seen since the last call.
    pub fn take_sightings(&mut self) -> Vec<Sighting> {
        std::mem::take(&mut self.sightings)
    }

    /// Looks over the document that `selector` leads to. There are candidates only if it is known what is `lost`.
    pub async fn survey(&mut self, selector: Option<&Selector>, lost: Option<&Fingerprint>) -> Result<Survey> {
        let was = json!({ "tag": lost.map(|it| &it.tag), "name": lost.map(|it| &it.name) });
        let found = self.until(selector, &op("survey", was), &mut Budget::new(self.options.step_timeout)).await?;
        Ok(Survey { frame: found.frame, ..found.value })
    }

    /// A lasting selector for one of a survey's candidates.
    pub async fn selector_of(&self, survey: &Survey, handle: Handle) -> Result<String> {
        let mut path = self.path_to(&survey.frame).await?;
        path.push(self.ask(&survey.frame, "selectors_of", json!({ "handle": handle })).await?);
        let best_selectors: Vec<_> = path.into_iter().filter_map(|selectors| selectors.into_iter().next()).collect();
        Ok(best_selectors.join(" >> "))
    }
}
