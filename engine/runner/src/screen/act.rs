//! What a person does to a page, and the steps that would do it again.

use rehearse_base::secrets::{MASK, MIN_EMBEDDED_BYTES};
use rehearse_base::settings::BaseUrl;
use rehearse_base::text::clip;
use rehearse_browser::{Choice, Destination, Element, Gesture, Page, Point, Target};
use rehearse_lang::keys::{Chord, Modifier};
use rehearse_lang::template::escape;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Deed, Screen};
use crate::recorder::create_idle_wait;
use crate::{Failure, Outcome};

const MAX_DEEDS: usize = 10_000;
/// In a field, any other key only moves the caret or changes the value.
const LEAVING_KEYS: [&str; 5] = ["Enter", "Tab", "Escape", "ArrowDown", "ArrowUp"];
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Act {
    Move {
        at: Point,
    },
    /// `count` is 2 for the second click of a double one.
    Click {
        at: Point,
        count: Option<u16>,
        #[serde(default)]
        modifiers: Vec<Modifier>,
    },
    Drag {
        at: Point,
        to: Point,
    },
    Scroll {
        at: Point,
        by: Point,
    },
    Select {
        at: Point,
        option: String,
    },
    /// Records a check of the text at a point.
    Check {
        at: Point,
    },
    Type {
        text: String,
    },
    Press {
        key: String,
    },
    Navigate {
        url: String,
    },
    Dialog {
        accept: bool,
        text: Option<String>,
    },
}

impl Screen {
    /// Returns the options to choose from, if it was a click on a `<select>`.
    pub async fn act(&self, act: Act) -> Outcome<Option<Vec<String>>> {
        if !self.renew() {
            return Err(Failure::error("take the page over first"));
        }
        self.state.send_modify(|state| state.is_touched = true);
        self.masked(self.carry_out(act, self.page()?).await)
    }

    async fn carry_out(&self, act: Act, mut page: Page) -> Outcome<Option<Vec<String>>> {
        let selector = |element: &Element| escape(&element.selector).to_string();
        match act {
            Act::Move { at } => page.gesture(Gesture::Move(at)).await?,
            Act::Scroll { at, by } => page.wheel(at, by).await?,
            Act::Click { at, count, modifiers } => {
                let (target, count) = (page.element(Some(at), false).await?, count.unwrap_or(1).clamp(1, 3));
                if target.options.is_some() {
                    return Ok(target.options.map(|all| all.iter().map(|it| self.remote.secrets.mask(it)).collect()));
                }
                let mut step = json!({ "action": "click", "selector": selector(&target) });
                (count > 1).then(|| step["count"] = count.into());
                (!modifiers.is_empty()).then(|| step["modifiers"] = json!(modifiers));
                if let Some(delay_ms) = page.take_late_typing_effect_ms().await {
                    self.record(create_idle_wait(delay_ms), None, |_| false);
                }
                // Before the click, whose effect may end a step that is waiting, and that must come after it.
                self.record(step, None, |last| count > 1 && last["action"] == "click");
                page.gesture(Gesture::Click(at, count, &modifiers)).await?;
                self.record_change(&page, &target).await;
            }
            Act::Drag { at, to } => {
                let (from, onto) = (page.element(Some(at), false).await?, page.element(Some(to), false).await?);
                if from.selector != onto.selector {
                    self.record(
                        json!({ "action": "drag", "selector": selector(&from), "to": selector(&onto) }),
                        None,
                        |_| false,
                    );
                }
                page.gesture(Gesture::Drag(at, to)).await?;
                self.record_change(&page, &from).await;
            }
            Act::Select { at, option } => {
                let list = page.element(Some(at), false).await?;
                let target = Target { selector: &list.selector.parse().map_err(Failure::error)?, timeout: PATIENCE };
                page.select(target, &[Choice::Label(option.clone())]).await?;
                self.record(
                    json!({ "action": "select", "selector": selector(&list), "label": escape(&option) }),
                    None,
                    |_| false,
                );
            }
            Act::Check { at } => {
                let shown = page.element(Some(at), true).await?;
                let (kind, expected) = match &shown.value {
                    Some(value) if !shown.holds_secret() => ("element_value", value),
                    _ if shown.text.is_empty() => return Err(Failure::error("there is no text there to check")),
                    _ => ("element_contains_text", &shown.text),
                };
                let assertion = json!({ "type": kind, "selector": selector(&shown), "expected": escape(expected) });
                self.record(json!({ "action": "assert", "assertion": assertion }), None, |_| false);
            }
            Act::Type { text } => {
                let field = page.element(None, false).await?;
                page.gesture(Gesture::Text(&text)).await?;
                match &field.value {
                    Some(before) => {
                        self.record_value(&field, page.value_of(&field).await.unwrap_or(before.clone() + &text))
                    }
                    None => self.record(json!({ "action": "keys", "text": escape(&text) }), None, |_| false),
                }
            }
            Act::Press { key } => {
                let (chord, field) = (key.parse::<Chord>().map_err(Failure::error)?, page.element(None, false).await?);
                let is_step = field.value.is_none() || LEAVING_KEYS.contains(&chord.key.key.as_str());
                is_step.then(|| self.record(json!({ "action": "press", "key": escape(&key) }), None, |_| false));
                page.gesture(Gesture::Press(&chord)).await?;
                if !is_step {
                    self.record_change(&page, &field).await;
                }
            }
            Act::Navigate { url } => {
                let whole = page
                    .url()
                    .parse::<url::Url>()
                    .and_then(|here| here.join(&url))
                    .ok()
                    .filter(|_| url.starts_with('/'));
                let url = whole.map_or(url, String::from).parse::<BaseUrl>().map_err(Failure::error)?.url().clone();
                page.navigate(&Destination::Url(url.clone()), None).await?;
                self.record(json!({ "action": "navigate", "url": escape(url.as_str()) }), None, |_| false);
            }
            Act::Dialog { accept, text } => {
                page.answer_dialog(accept, text.as_deref()).await?;
                let mut step = json!({ "action": "dialog", "accept": accept });
                text.filter(|text| !text.is_empty()).into_iter().for_each(|text| step["text"] = json!(escape(&text)));
                self.record(step, None, |_| false);
            }
        }
        Ok(None)
    }

    /// Records the value of a field or slider, if it is no longer the one that it was found with.
    async fn record_change(&self, page: &Page, field: &Element) {
        if let Some(before) = &field.value
            && let Some(now) = page.value_of(field).await.filter(|now| now != before)
        {
            self.record_value(field, now);
        }
    }

    /// A click on a field, and all the keys after it, are one step.
    fn record_value(&self, field: &Element, value: String) {
        let step = json!({ "action": "type", "selector": escape(&field.selector), "text": escape(&value) });
        let is_same = |last: &Value| {
            last["selector"] == step["selector"] && (last["action"] == "type" || last["action"] == "click")
        };
        // Its typist has come back to a password, whose first half is of no use.
        let is_first_half =
            |deed: &Deed| is_same(&deed.step) && deed.password.is_some() && deed.password == field.value;
        self.state.send_modify(|state| {
            let earlier = state.deeds.len().saturating_sub(1);
            state.deeds[..earlier].iter().rposition(is_first_half).map(|index| state.deeds.remove(index));
        });
        self.record(step.clone(), field.holds_secret().then_some(value), is_same);
    }

    /// Adds a step, in place of the last one if it `replaces` that.
    fn record(&self, step: Value, password: Option<String>, replaces: impl Fn(&Value) -> bool) {
        let mut shown = step.clone();
        password.iter().for_each(|_| shown["text"] = MASK.into());
        let mask = |text: &str| self.remote.secrets.mask(text);
        let description = rehearse_lang::parse_step(&shown).map(|step| step.action.describe(mask)).unwrap_or_default();
        self.state.send_modify(|state| {
            if state.deeds.pop_if(|last| replaces(&last.step)).is_some() {
                state.steps.pop_back();
            }
            // Its typist has moved on. A short one may be unfinished, and would mask ordinary words for good.
            let typed = state.deeds.last().and_then(|last| last.password.as_ref());
            typed
                .filter(|it| it.len() >= MIN_EMBEDDED_BYTES)
                .into_iter()
                .for_each(|it| self.remote.secrets.add_typed(it));
            state.deeds.extend((state.deeds.len() <= MAX_DEEDS).then_some(Deed { step, password }));
            state.list(clip(&description, 300).into(), true);
        });
    }
}
