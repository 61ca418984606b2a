//! The keys of the actions that have many.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use rehearse_base::time::Seconds;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use serde_json_path::JsonPath;

use super::{Alias, Check, Expr, Name, OneOrMany, Pattern, Steps, Text};
use crate::keys::Modifier;
use crate::selector::Selector;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Click {
    pub selector: Option<Expr<Selector>>,
    pub ai_locator: Option<AiLocator>,
    #[serde(default)]
    pub button: Button,
    /// 2 for a double click.
    pub count: Option<Expr<NonZeroU16>>,
    #[serde(default)]
    pub modifiers: OneOrMany<Modifier>,
    pub position: Option<Offset>,
    /// Clicks by script, even a hidden or covered element.
    #[serde(default)]
    pub force: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Button {
    #[default]
    Left,
    Middle,
    Right,
}

/// Pixels from the element's top left corner.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Offset {
    pub x: Expr<i32>,
    pub y: Expr<i32>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Type {
    pub selector: Option<Expr<Selector>>,
    pub ai_locator: Option<AiLocator>,
    pub text: Option<Text>,
    /// `false` keeps the existing text and types after it, key by key.
    pub clear: Option<Expr<bool>>,
    /// Types through IME composition, as for Japanese or Chinese.
    #[serde(default)]
    pub ime: bool,
}

/// An element that the attached agent finds from a description. Its answer is remembered beside the test.
#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct AiLocator {
    pub description: Text,
    pub context: Option<Text>,
    pub fallback_selector: Option<Expr<Selector>>,
    /// Seconds to wait for the agent. Default 300.
    pub timeout: Option<Expr<Seconds>>,
    pub include_screenshot: Option<bool>,
    /// Asks again although an answer is remembered.
    #[serde(default)]
    pub force_refresh: bool,
}

/// Chooses options of a select, list box, combo box or radio group.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Select {
    pub selector: Expr<Selector>,
    #[serde(default)]
    pub value: OneOrMany<Text>,
    #[serde(default)]
    pub label: OneOrMany<Text>,
    /// A label or, failing that, a value.
    #[serde(default)]
    pub option: OneOrMany<Text>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Viewport {
    pub width: Expr<NonZeroU16>,
    pub height: Expr<NonZeroU16>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(transform = Alias("key", "attribute"), transform = Alias("key", "header"))]
pub struct Capture {
    pub into: Name,
    pub from: Origin,
    pub selector: Option<Expr<Selector>>,
    /// Which attribute, header or cookie.
    #[serde(alias = "attribute", alias = "header")]
    pub key: Option<Text>,
    /// Takes a list, with a value for every match of `selector`.
    #[serde(default)]
    pub all: bool,
    /// Reads the value as JSON, and keeps what this JSONPath selects.
    pub path: Option<Expr<JsonPath>>,
    /// Keeps the first group of this regular expression. On the page, the step waits until it matches.
    pub pattern: Option<Expr<Pattern>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Text,
    Value,
    Attribute,
    Html,
    Count,
    Aria,
    Url,
    Title,
    Source,
    Cookie,
    Console,
    /// The path of the latest downloaded file.
    Download,
    Stdout,
    Stderr,
    ExitCode,
    Body,
    Status,
    Header,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Exec {
    pub command: Text,
    pub working_dir: Option<Text>,
    #[serde(default)]
    pub env: BTreeMap<String, Text>,
    /// The streams to keep. Default: all.
    pub capture: Option<Vec<Stream>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
    ExitCode,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Launch {
    pub command: Option<Text>,
    pub working_dir: Option<Text>,
    #[serde(default)]
    pub env: BTreeMap<String, Text>,
    pub browser: Option<Text>,
    pub headless: Option<Expr<bool>>,
    pub viewport: Option<Viewport>,
}

/// Sends an HTTP request. A 4xx or 5xx reply fails the test unless its status is then checked.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Http {
    /// Default GET, or POST with a body.
    pub method: Option<Text>,
    pub url: Text,
    #[serde(default)]
    pub query: BTreeMap<String, Text>,
    #[serde(default)]
    pub headers: BTreeMap<String, Text>,
    pub body: Option<Text>,
    pub json: Option<Value>,
    pub form: Option<BTreeMap<String, Text>>,
    /// Sends the browser's cookies, and gives it those of the reply.
    #[serde(default)]
    pub browser_cookies: bool,
    pub follow_redirects: Option<bool>,
}

/// Makes the browser pass for another device or place. It also applies to tabs that open later.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Emulate {
    /// `big_desktop`, `desktop`, `tablet`, `mobile`, or a size such as 800x600.
    pub viewport: Option<Expr<Size>>,
    /// Such as de-DE.
    pub locale: Option<Text>,
    /// Such as Asia/Tokyo.
    pub timezone: Option<Text>,
    pub color_scheme: Option<Expr<ColorScheme>>,
    /// Such as geolocation, notifications or clipboard-read.
    #[serde(default)]
    pub permissions: OneOrMany<Text>,
    /// Latitude and longitude.
    pub geolocation: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub width: u16,
    pub height: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ColorScheme {
    Light,
    Dark,
}

/// Answers the page's requests to matching URLs. The latest mock that matches wins.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Mock {
    /// A whole URL, or a path that starts with /. `*` stands for any text. Without a `?` the query is not compared.
    pub url: Text,
    pub method: Option<Text>,
    pub status: Option<Expr<NonZeroU16>>,
    #[serde(default)]
    pub headers: BTreeMap<String, Text>,
    pub body: Option<Text>,
    pub json: Option<Value>,
}

/// Restores a saved login or, if there is none or `check` fails, signs in with `steps` and saves that for other tests.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Login {
    /// A name for the login, such as admin.
    pub account: Text,
    pub steps: Steps,
    /// What holds of the page that `steps` end on, only while signed in. A shared login needs it.
    pub check: Option<Check>,
    /// `false` is for a test that signs out or changes the password. It signs in afresh, saves nothing, and does not
    /// run beside other tests of the account.
    #[serde(default = "is_shared_by_default")]
    pub shared: bool,
}

fn is_shared_by_default() -> bool {
    true
}
