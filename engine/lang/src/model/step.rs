//! Steps and their actions.

use std::fmt;
use std::num::NonZeroU16;
use std::ops::Deref;

use rehearse_base::text::clip;
use rehearse_base::time::Seconds;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::{
    AiLocator, Alias, Capture, Check, Click, Emulate, Exec, Expr, Http, Launch, Login, Mock, Name, Offset, OneOrMany,
    Select, Text, Type, Viewport,
};
use crate::Place;
use crate::keys::Chord;
use crate::selector::Selector;

#[derive(Debug, Default, JsonSchema)]
pub struct Steps(#[schemars(with = "Vec<WrittenStep>")] Vec<Step>);

/// A step, or a sentence in plain English.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum WrittenStep {
    Step(Box<Step>),
    Sentence(String),
    /// A sentence with other keys of a step, such as `timeout`.
    WithOptions {
        r#do: String,
    },
}

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Step {
    #[serde(rename = "$at")]
    #[schemars(skip)]
    pub at: Place,
    /// A label for reports. It also names a screenshot.
    pub name: Option<Text>,
    /// Seconds that the step may take.
    pub timeout: Option<Expr<Seconds>>,
    /// Skips the step if its element does not appear in time.
    #[serde(default)]
    pub optional: bool,
    pub on_failure: Option<OnFailure>,
    /// How to retry, with `on_failure: retry`.
    pub retry: Option<Retry>,
    /// What to run instead, with `on_failure: fallback`.
    #[serde(default)]
    pub fallback: Steps,
    #[serde(rename = "$action")]
    #[schemars(flatten)]
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    Fail,
    Ignore,
    Retry,
    Fallback,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Retry {
    /// Further tries. Default 3.
    pub count: Option<Expr<u32>>,
    /// Seconds before each. Default 2.
    pub interval: Option<Expr<Seconds>>,
    pub backoff: Option<Backoff>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backoff {
    Fixed,
    Exponential,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(tag = "action")]
pub enum Action {
    /// Opens a URL. An HTTP error fails the step unless `status` declares it.
    Navigate {
        url: Text,
        status: Option<Expr<NonZeroU16>>,
    },
    Reload,
    Back,
    Forward,
    Click(Click),
    /// Moves the mouse onto an element.
    Hover {
        selector: Expr<Selector>,
        position: Option<Offset>,
    },
    /// Replaces the text of a field.
    Type(Type),
    /// Types text key by key into whatever has the focus.
    Keys {
        text: Text,
        delay: Option<Expr<Seconds>>,
    },
    /// Presses a key or a chord such as Control+a.
    Press {
        key: Expr<Chord>,
        selector: Option<Expr<Selector>>,
    },
    Select(Select),
    Check {
        selector: Expr<Selector>,
    },
    Uncheck {
        selector: Expr<Selector>,
    },
    Drag {
        selector: Expr<Selector>,
        to: Expr<Selector>,
    },
    /// Scrolls an element into view, then by `x` and `y` pixels.
    Scroll {
        selector: Option<Expr<Selector>>,
        x: Option<Expr<i32>>,
        y: Option<Expr<i32>>,
    },
    /// Gives files from the project to a file input, or to the button that opens its chooser.
    Upload {
        selector: Expr<Selector>,
        files: OneOrMany<Text>,
    },
    /// Answers the open alert, confirm or prompt.
    Dialog {
        accept: Option<Expr<bool>>,
        text: Option<Text>,
    },
    Resize(Viewport),
    Emulate(Emulate),
    Mock(Mock),
    /// Makes the page's requests to matching URLs fail.
    Block {
        url: Text,
    },
    /// Removes the mocks and blocks with this `url`, or all of them.
    Unmock {
        url: Option<Text>,
    },
    Login(Login),
    /// Makes later selectors start inside an iframe or, without `selector`, at the top again.
    SwitchFrame {
        selector: Option<Expr<Selector>>,
    },
    OpenTab,
    /// Waits for a tab and switches to it: by `index` from 1, by `offset` from this one, by a part of its `url`, or the newest.
    SwitchTab {
        index: Option<Expr<NonZeroU16>>,
        offset: Option<Expr<i32>>,
        url: Option<Text>,
    },
    CloseTab,
    /// Runs JavaScript in the page: an expression, or a function that is given `args`.
    Script {
        code: String,
        #[serde(default)]
        args: Vec<Value>,
        into: Option<Name>,
    },
    SetCookie {
        cookie: Map<String, Value>,
    },
    /// Removes the named cookie, or all of them.
    ClearCookies {
        cookie: Option<Text>,
    },
    Screenshot {
        full_page: Option<Expr<bool>>,
    },
    /// Sleeps for `duration`, waits until `condition` holds, or waits until the page is `idle`.
    Wait {
        /// Waits for the page's timers of up to this many seconds, such as a debounce, and for the requests that they send.
        idle: Option<Expr<Seconds>>,
        duration: Option<Expr<Seconds>>,
        condition: Option<Check>,
    },
    /// Holds the test for an agent or a person to look at. With nobody attached it does nothing.
    Pause,
    Assert {
        assertion: Check,
    },
    /// Stores a value from the page, the last command or the last HTTP reply in a variable.
    Capture(Capture),
    /// Runs a shell command to its end.
    Exec(Exec),
    /// Starts a `command` in the background or, without one, a fresh browser context.
    Launch(Launch),
    /// Ends the browser context and every launched command.
    Close,
    Http(Http),
    #[schemars(transform = Alias("then", "then_steps"), transform = Alias("else", "else_steps"))]
    If {
        condition: Check,
        #[serde(default, alias = "then_steps")]
        then: Steps,
        #[serde(default, rename = "else", alias = "else_steps")]
        otherwise: Steps,
    },
    /// Repeats `body` while `condition` holds. Reaching `max_iterations` (10) is a failure.
    Loop {
        condition: Check,
        body: Steps,
        max_iterations: Option<Expr<u32>>,
        loop_interval: Option<Expr<Seconds>>,
    },
    #[schemars(transform = Alias("items", "in"), transform = Alias("var", "for_each_var"), transform = Alias("body", "steps"))]
    ForEach {
        /// A list, or text to split at commas and line ends.
        #[serde(alias = "in")]
        items: Value,
        /// Default `item`.
        #[serde(alias = "for_each_var")]
        var: Option<Name>,
        #[serde(alias = "steps")]
        body: Steps,
    },
    /// Runs `steps` as one step, so that `on_failure` and `timeout` apply to all of them together.
    Group {
        steps: Steps,
    },
    /// Runs a flow under `define`, in this file or in `file`; or, without `flow`, that file's setup and steps.
    Call {
        flow: Option<String>,
        file: Option<String>,
        #[serde(default)]
        args: Map<String, Value>,
    },
}

impl Step {
    /// The lists of steps inside this one.
    pub fn blocks(&self) -> Vec<&Steps> {
        let own = match &self.action {
            Action::If { then, otherwise, .. } => vec![then, otherwise],
            Action::Loop { body, .. } | Action::ForEach { body, .. } => vec![body],
            Action::Group { steps } => vec![steps],
            Action::Login(login) => vec![&login.steps],
            _ => Vec::new(),
        };
        own.into_iter().chain([&self.fallback]).collect()
    }
}

impl Steps {
    pub fn flattened(&self) -> Vec<&Step> {
        self.iter()
            .flat_map(|step| std::iter::once(step).chain(step.blocks().into_iter().flat_map(Self::flattened)))
            .collect()
    }
}

impl Deref for Steps {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Steps {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct ReadOn;

        impl<'de> Visitor<'de> for ReadOn {
            type Value = Steps;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list of steps")
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<Steps, D::Error> {
                input.deserialize_seq(self)
            }

            /// The decoder has already noted each bad step, which makes the document invalid.
            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Steps, A::Error> {
                Ok(Steps(std::iter::from_fn(|| items.next_element().transpose()).flatten().collect()))
            }
        }

        input.deserialize_newtype_struct("Steps", ReadOn)
    }
}

impl Action {
    /// The name that a file uses.
    pub fn name(&self) -> &'static str {
        self.summary().0
    }

    /// The element that the action works on.
    pub fn selector(&self) -> Option<&Expr<Selector>> {
        match self {
            Self::Hover { selector, .. }
            | Self::Select(Select { selector, .. })
            | Self::Check { selector }
            | Self::Uncheck { selector }
            | Self::Drag { selector, .. }
            | Self::Upload { selector, .. } => Some(selector),
            Self::Click(Click { selector, .. })
            | Self::Type(Type { selector, .. })
            | Self::Press { selector, .. }
            | Self::Scroll { selector, .. }
            | Self::SwitchFrame { selector }
            | Self::Capture(Capture { selector, .. }) => selector.as_ref(),
            _ => None,
        }
    }

    /// The elements that the action does something to. One that is only read is part of what a test checks.
    pub fn targets(&self) -> impl Iterator<Item = &Expr<Selector>> {
        let destination = if let Self::Drag { to, .. } = self { Some(to) } else { None };
        self.selector().filter(|_| !matches!(self, Self::Capture(_))).into_iter().chain(destination)
    }

    /// The name and the main argument. Typed text is never part of it, as it may turn out to be a password.
    fn summary(&self) -> (&'static str, String) {
        let target = |selector: &Option<Expr<Selector>>, ai: &Option<AiLocator>| {
            ai.as_ref().map_or_else(|| shown(selector), |ai| format!("\"{}\"", ai.description))
        };
        match self {
            Self::Navigate { url, .. } => ("navigate", url.to_string()),
            Self::Reload => ("reload", String::new()),
            Self::Back => ("back", String::new()),
            Self::Forward => ("forward", String::new()),
            Self::Click(click) => ("click", target(&click.selector, &click.ai_locator)),
            Self::Hover { selector, .. } => ("hover", selector.to_string()),
            Self::Type(typing) => ("type", format!("into {}", target(&typing.selector, &typing.ai_locator))),
            Self::Keys { .. } => ("keys", String::new()),
            Self::Press { key, .. } => ("press", key.to_string()),
            Self::Select(select) => ("select", format!("in {}", select.selector)),
            Self::Check { selector } => ("check", selector.to_string()),
            Self::Uncheck { selector } => ("uncheck", selector.to_string()),
            Self::Drag { selector, to } => ("drag", format!("{selector} to {to}")),
            Self::Scroll { selector, .. } => ("scroll", shown(selector)),
            Self::Upload { selector, .. } => ("upload", format!("to {selector}")),
            Self::Dialog { .. } => ("dialog", String::new()),
            Self::Resize(Viewport { width, height }) => ("resize", format!("{width}x{height}")),
            Self::SwitchFrame { selector } => ("switch_frame", shown(selector)),
            Self::OpenTab => ("open_tab", String::new()),
            Self::SwitchTab { index, url, .. } => ("switch_tab", shown(index) + &shown(url)),
            Self::CloseTab => ("close_tab", String::new()),
            Self::Emulate(_) => ("emulate", String::new()),
            Self::Mock(mock) => ("mock", mock.url.to_string()),
            Self::Block { url } => ("block", url.to_string()),
            Self::Unmock { url } => ("unmock", shown(url)),
            Self::Login(login) => ("login", login.account.to_string()),
            Self::Script { .. } => ("script", String::new()),
            Self::SetCookie { .. } => ("set_cookie", String::new()),
            Self::ClearCookies { cookie } => ("clear_cookies", shown(cookie)),
            Self::Screenshot { .. } => ("screenshot", String::new()),
            Self::Wait { duration: Some(duration), .. } => ("wait", format!("{duration} s")),
            Self::Wait { idle: Some(idle), .. } => ("wait", format!("until the page is idle for {idle} s")),
            Self::Wait { condition, .. } => ("wait", format!("until {}", shown(condition))),
            Self::Assert { assertion } => ("assert", assertion.to_string()),
            Self::Capture(capture) => ("capture", format!("{} {}", capture.into.0, shown(&capture.selector))),
            Self::Exec(exec) => ("exec", exec.command.to_string()),
            Self::Launch(launch) => ("launch", shown(&launch.command)),
            Self::Close => ("close", String::new()),
            Self::Pause => ("pause", String::new()),
            Self::Http(http) => ("http", format!("{} {}", shown(&http.method), http.url)),
            Self::If { condition, .. } => ("if", condition.to_string()),
            Self::Loop { condition, .. } => ("loop", format!("while {condition}")),
            Self::ForEach { var, .. } => ("for_each", var.as_ref().map_or("item", |name| &name.0).into()),
            Self::Group { .. } => ("group", String::new()),
            Self::Call { flow, file, .. } => ("call", shown(&flow.as_ref().or(file.as_ref()))),
        }
    }

    /// One line for reports. `mask` runs before the line is shortened.
    pub fn describe(&self, mask: impl Fn(&str) -> String) -> String {
        let (name, argument) = self.summary();
        let line = rehearse_base::text::one_line(&mask(&format!("{name} {argument}")));
        clip(&line, 200).into()
    }
}

fn shown(value: &Option<impl fmt::Display>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}
