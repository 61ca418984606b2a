//! Selects options of a `<select>`, a radio group, or an ARIA combobox or listbox.

use rehearse_lang::keys::Key;
use rehearse_lang::selector::{self, Selector};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::forms::stroke;
use super::locate::{Budget, op};
use super::pointer::{Aim, point_op};
use super::{ClickOptions, Page, Target};
use crate::{BrowserError, Frame, Handle, Input, Result, Unmet};

/// An option to select.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "by", content = "text", rename_all = "snake_case")]
pub enum Choice {
    Value(String),
    Label(String),
    /// A label or, failing that, a value.
    #[serde(rename = "option")]
    Either(String),
}

impl Choice {
    fn get_text(&self) -> &str {
        let (Self::Value(text) | Self::Label(text) | Self::Either(text)) = self;
        text
    }
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum SelectControl {
    Select { handle: Handle, indexes: Vec<usize> },
    Popup { handle: Handle },
    Radiogroup,
}

/// The next input that `js/combobox.js` needs to select an option.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum SelectionInput {
    ClickControl(Aim),
    ClickOption(Aim),
    /// The option is not listed, so its text is typed as a search.
    TypeText,
    Wait(Unmet),
    Selected,
}

impl Page {
    pub async fn select(&mut self, target: Target<'_>, choices: &[Choice]) -> Result<()> {
        self.begin_action().await?;
        let found = self.find::<SelectControl>(target, op("select", json!({ "choices": choices }))).await?;
        match found.value {
            SelectControl::Select { handle, indexes } => {
                self.yield_in::<()>(&found.frame, "select", json!({ "handle": handle, "indexes": indexes })).await?;
            }
            SelectControl::Popup { handle } => {
                self.addressed = found.frame.clone();
                for choice in choices {
                    self.select_in_popup(&found.frame, handle, choice, &Budget::new(target.timeout)).await?;
                }
                let is_open = self.yield_in(&found.frame, "is_popup_left_open", json!({ "handle": handle })).await?;
                if is_open == Some(true) {
                    self.deliver(self.driver.input(&found.frame, &stroke(Key::special("Escape", 27)))).await?;
                }
            }
            SelectControl::Radiogroup => {
                for choice in choices {
                    self.click_radio_button(target, choice).await?;
                }
            }
        }
        self.end_action().await
    }

    async fn click_radio_button(&mut self, group: Target<'_>, choice: &Choice) -> Result<()> {
        let selector = format!("{} >> role=radio[name={}]", group.selector, selector::quote(choice.get_text()));
        let selector = selector.parse::<Selector>().map_err(|error| BrowserError::Refused(error.to_string()))?;
        let target = Target { selector: &selector, ..group };
        self.press_on(target, &point_op(None, true), &ClickOptions::default()).await.map(drop)
    }

    async fn select_in_popup(&mut self, frame: &Frame, handle: Handle, choice: &Choice, budget: &Budget) -> Result<()> {
        let mut restart = true;
        loop {
            let arguments = json!({ "handle": handle, "choice": choice, "restart": restart });
            restart = false;
            match self.ask(frame, "next_selection_input", arguments).await? {
                SelectionInput::Selected => return Ok(()),
                SelectionInput::Wait(unmet) => budget.pause_unmet(Unmet { missing: false, ..unmet }).await?,
                SelectionInput::TypeText => {
                    self.deliver(self.driver.input(frame, &[Input::Text(choice.get_text().into())])).await?;
                }
                SelectionInput::ClickControl(aim) => restart = !self.try_click(frame, aim, budget).await?,
                SelectionInput::ClickOption(aim) => {
                    if self.try_click(frame, aim, budget).await? {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// Clicks at `aim` in `frame`. Returns false if another element intercepted the click.
    async fn try_click(&mut self, frame: &Frame, aim: Aim, budget: &Budget) -> Result<bool> {
        let obstacle = match self.lift(frame, aim.point).await? {
            Ok(point) => self.send_click(frame, point, &ClickOptions::default()).await?,
            Err(unmet) => Some(unmet.why),
        };
        let Some(obstacle) = obstacle else { return Ok(true) };
        budget.pause(obstacle).await?;
        Ok(false)
    }
}
