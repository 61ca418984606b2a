//! Typing, checking and uploading. Each reads the result back, as a page may refuse what it was given.

use std::path::PathBuf;
use std::time::Duration;

use rehearse_lang::keys::{Chord, Key, Modifier};
use serde::Deserialize;
use serde_json::json;

use super::locate::{Budget, Found, op};
use super::pointer::point_op;
use super::{ClickOptions, Page, Target};
use crate::{BrowserError, Handle, Input, Result, Unmet};

/// Longer text is committed after this many characters have been composed one by one.
const MAX_COMPOSED: usize = 200;

#[derive(Clone, Copy, Debug, Default)]
pub struct Typing {
    /// Types after the existing text, instead of replacing it.
    pub keep: bool,
    pub ime: bool,
}

#[derive(Deserialize)]
struct Field {
    is_new: bool,
    is_proxy: bool,
    is_selected: bool,
    handle: Handle,
    password: bool,
    picked: bool,
    before: String,
    max_length: Option<usize>,
}

#[derive(Deserialize)]
struct ReadBack {
    /// The field had lost the focus, and nothing was typed.
    missed: bool,
    value: String,
    checked: bool,
}

impl Field {
    /// Fails if the field, which now holds `value`, did not take `text`. Remarks on it if it only reformatted it.
    fn judge(&self, text: &str, keep: bool, value: String) -> Result<Option<String>> {
        let wanted = if keep { format!("{}{text}", self.before) } else { text.replace("\r\n", "\n") };
        // An editor's text area holds only some of its text, so all that it can show is that the old text is still there.
        let is_untouched = value == self.before && !wanted.contains(&value);
        if (self.is_proxy && !is_untouched) || value.split_whitespace().eq(wanted.split_whitespace()) {
            return Ok(None);
        }
        let essence = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let (held, meant, old) = (essence(&value), essence(&wanted), essence(&self.before));
        let is_dropped =
            self.picked || value.is_empty() || value == self.before || held.len() < meant.trim_matches('0').len();
        let why = if self.max_length.is_some_and(|most| wanted.encode_utf16().count() > most) {
            "the text is longer than the field allows"
        } else if is_dropped && held != meant {
            "the field did not take the text"
        } else if old.len() > 3 && !meant.contains(&old) && held.contains(&old) {
            "the field kept its old text"
        } else {
            return Ok(Some(format!("The field reformatted the text to {value:?}.")));
        };
        Err(BrowserError::Unmet(Unmet { seen: Some(value), ..Unmet::because(why) }))
    }
}

pub(super) fn stroke(key: Key) -> [Input; 2] {
    [Input::KeyDown(key.clone()), Input::KeyUp(key)]
}

pub(super) fn chord_events(chord: &Chord) -> Vec<Input> {
    holding(&chord.held, stroke(chord.key.clone()))
}

pub(super) fn holding(held: &[Modifier], events: impl IntoIterator<Item = Input>) -> Vec<Input> {
    let hold = held.iter().map(|modifier| Input::KeyDown(modifier.key()));
    let release = held.iter().rev().map(|modifier| Input::KeyUp(modifier.key()));
    hold.chain(events).chain(release).collect()
}

impl Page {
    /// Types into a field. Returns whether it is a password field.
    pub async fn fill(&mut self, target: Target<'_>, text: &str, how: Typing) -> Result<bool> {
        self.begin_action().await?;
        let (prepare, mut budget) = (op("type", json!({ "keep": how.keep })), Budget::new(target.timeout));
        let mut is_hydrated = false;
        loop {
            let Found { frame, value: field, description } =
                self.until::<Field>(Some(target.selector), &prepare, &mut budget).await?;
            if field.is_new && !std::mem::replace(&mut is_hydrated, true) && self.await_hydration(&frame, None).await? {
                continue;
            }
            if field.password {
                self.secrets.add(text);
            }
            self.enter_text(&field, text, how).await?;
            let held = self
                .yield_in::<Option<ReadBack>>(&frame, "read_back", json!({ "handle": field.handle }))
                .await?
                .flatten();
            if held.as_ref().is_some_and(|held| held.missed) {
                budget.pause("the field keeps losing the focus").await?;
                continue;
            }
            self.record_target(target.selector, description);
            self.remarks.extend(held.map(|held| field.judge(text, how.keep, held.value)).transpose()?.flatten());
            return self.await_arrival().await.map(|()| field.password);
        }
    }

    async fn enter_text(&mut self, field: &Field, text: &str, Typing { keep, ime }: Typing) -> Result<()> {
        if field.picked {
            let frame = self.addressed.clone();
            return self
                .yield_in::<()>(&frame, "pick", json!({ "handle": field.handle, "value": text }))
                .await
                .map(drop);
        }
        let mut events = Vec::new();
        if keep && field.is_selected {
            events.extend(stroke(Key::special("ArrowRight", 39)));
        } else if !keep && field.is_proxy {
            events =
                chord_events(&"ControlOrMeta+a".parse().map_err(|_| BrowserError::Unsupported("select all text"))?);
        }
        if ime && !text.is_empty() {
            let ends = text.char_indices().map(|(at, c)| at + c.len_utf8()).take(MAX_COMPOSED);
            events.extend(ends.map(|end| Input::Compose(text[..end].into())).chain([Input::Text(text.into())]));
        } else if !keep && text.is_empty() {
            events.extend(stroke(Key::special("Delete", 46)));
        } else if !keep {
            // As a virtual keyboard does it, so that pages which listen for keys notice too.
            let [down, up] = stroke(Key { key: "Unidentified".into(), code: String::new(), key_code: 229 });
            events.extend([down, Input::Text(text.into()), up]);
        }
        self.deliver(self.driver.input(&self.addressed, &events)).await?;
        if keep && !ime { self.send_keys(text, Duration::ZERO).await } else { Ok(()) }
    }

    /// Types into whatever has the focus. Returns whether that is a password field.
    pub async fn type_keys(&mut self, text: &str, delay: Duration) -> Result<bool> {
        self.begin_action().await?;
        let password = self.ask(&self.frame, "focus_is_password", json!({})).await?;
        if password {
            self.secrets.add(text.trim_end_matches(['\n', '\t']));
        }
        self.send_keys(text, delay).await?;
        self.end_action().await.map(|()| password)
    }

    /// One key at a time, since a page may move the focus after each.
    async fn send_keys(&self, text: &str, delay: Duration) -> Result<()> {
        for c in text.replace("\r\n", "\n").chars() {
            let key = Key::typing(c);
            let events = if key.code.is_empty() { vec![Input::Text(c.into())] } else { stroke(key).into() };
            self.deliver(self.driver.input(&self.addressed, &events)).await?;
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
        }
        Ok(())
    }

    pub async fn press(&mut self, target: Option<Target<'_>>, chord: &Chord) -> Result<()> {
        self.begin_action().await?;
        if let Some(target) = target {
            self.find::<()>(target, op("focus", json!({}))).await?;
        }
        self.deliver(self.driver.input(&self.addressed, &chord_events(chord))).await?;
        self.end_action().await
    }

    pub async fn set_checked(&mut self, target: Target<'_>, checked: bool) -> Result<()> {
        self.begin_action().await?;
        let found =
            self.press_on(target, &op("check", json!({ "checked": checked })), &ClickOptions::default()).await?;
        self.record_target(target.selector, found.description);
        let Some(aim) = found.value else { return Ok(()) };
        // The page may ask its server before it shows the new state.
        let budget = Budget::new(target.timeout);
        while let Some(Some(held)) =
            self.yield_in::<Option<ReadBack>>(&found.frame, "read_back", json!({ "handle": aim.handle })).await?
            && held.checked != checked
        {
            budget.pause(format!("the click did not {} it", if checked { "check" } else { "uncheck" })).await?;
        }
        self.await_arrival().await
    }

    /// Gives files to a file input, or to the chooser that clicking the target opens.
    pub async fn upload(&mut self, target: Target<'_>, files: &[PathBuf]) -> Result<()> {
        self.begin_action().await?;
        let found = self.find::<Option<Handle>>(target, op("upload", json!({ "count": files.len() }))).await?;
        if let Some(input) = found.value {
            self.deliver(self.driver.set_files(&found.frame, input, files)).await?;
        } else {
            let click = ClickOptions::default().events(self.point_at(target, &point_op(None, false)).await?.value);
            match self.guarded(target.timeout, self.driver.choose_files(&click, files)).await {
                Err(BrowserError::Unresponsive) => {
                    return Err(BrowserError::Unmet(Unmet {
                        waited: target.timeout,
                        ..Unmet::because("the click opened no file chooser")
                    }));
                }
                chosen => chosen?,
            }
        }
        self.end_action().await
    }
}
