//! Which plugins are on, and with what options. The names are CodeceptJS's.

use std::num::NonZeroU16;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{BrowserName, Settings};
use crate::text::advise;

/// Options by plugin name, as a call or the settings give them.
pub type PluginRequest = Map<String, Value>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "PluginRequest")]
pub struct Plugins {
    pub ai_trace: Option<Plugin<TraceOptions>>,
    pub screenshot: Option<Plugin<ScreenshotOptions>>,
    pub screencast: Option<Plugin<ScreencastOptions>>,
    pub pause: Option<Plugin<NoOptions>>,
    written: PluginRequest,
}

#[derive(Clone, Debug)]
pub struct Plugin<T> {
    pub on: Trigger,
    pub options: T,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Trigger {
    Step,
    Fail,
    Test,
    /// The steps of files whose path holds this text, or only the one at `line`.
    File {
        path: String,
        line: Option<usize>,
    },
    /// The steps that end on a URL with this in it. `*` stands for any text.
    Url(String),
}

#[derive(Debug, thiserror::Error)]
#[error("plugin `{name}`: {problem}")]
pub struct PluginError {
    name: String,
    problem: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct TraceOptions {
    pub delete_successful: bool,
    pub full_page_screenshots: bool,
    /// A folder of the project that gets a copy of each trace.
    pub output: Option<PathBuf>,
    pub ignore_steps: Patterns,
    #[serde(rename = "captureHTML")]
    pub capture_html: Option<bool>,
    #[serde(rename = "captureARIA")]
    pub capture_aria: Option<bool>,
    pub capture_browser_logs: Option<bool>,
    #[serde(rename = "captureHTTP")]
    pub capture_http: Option<bool>,
    pub capture_debug_output: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ScreenshotOptions {
    pub full_page_screenshots: bool,
    pub disable_screenshots: bool,
    pub slides: bool,
    pub delete_successful: Option<bool>,
    pub animate_slides: Option<bool>,
    pub ignore_steps: Patterns,
    /// Names are always unique.
    #[serde(rename = "uniqueScreenshotNames")]
    _unique_names: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ScreencastOptions {
    pub video: Option<bool>,
    pub captions: Option<bool>,
    pub subtitles: bool,
    pub save_screenshots: bool,
    pub size: Option<Dimensions>,
    pub quality: Option<u8>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoOptions {}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct BrowserOptions {
    show: Option<bool>,
    hide: Option<bool>,
    browser: Option<BrowserName>,
    window_size: Option<Dimensions>,
    url: Option<String>,
    #[serde(rename = "ignoreHTTPSErrors")]
    ignore_https_errors: Option<bool>,
}

/// `"800x600"`, or `{width, height}`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Dimensions(pub NonZeroU16, pub NonZeroU16);

impl TryFrom<Value> for Dimensions {
    type Error = &'static str;

    fn try_from(size: Value) -> Result<Self, Self::Error> {
        let text = size.as_str().map_or_else(|| format!("{}x{}", size["width"], size["height"]), String::from);
        let sides =
            text.split_once('x').and_then(|(width, height)| Some(Self(width.parse().ok()?, height.parse().ok()?)));
        sides.ok_or("write a size as WIDTHxHEIGHT")
    }
}

/// One regular expression, or a list of them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Patterns(Vec<fancy_regex::Regex>);

impl TryFrom<Value> for Patterns {
    type Error = String;

    fn try_from(given: Value) -> Result<Self, String> {
        let all = given.as_array().map_or(std::slice::from_ref(&given), Vec::as_slice);
        all.iter().map(|one| crate::text::regex(&crate::text::of_json(one))).collect::<Result<_, _>>().map(Self)
    }
}

impl Patterns {
    pub fn match_any(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.is_match(text).unwrap_or(false))
    }
}

impl Trigger {
    /// Takes the trigger's keys out of `options`. The first of `choices` is the default.
    fn take(options: &mut PluginRequest, choices: &[&str]) -> Result<Self, String> {
        let [on, path, line, pattern] =
            ["on", "path", "line", "pattern"].map(|key| options.shift_remove(key).as_ref().map(crate::text::of_json));
        let on = on.as_deref().or(choices.first().copied()).unwrap_or_default();
        Ok(match on {
            _ if !choices.contains(&on) => return Err(format!("`on` cannot be `{on}`; {}", advise(on, choices))),
            "file" => Self::File {
                path: path.ok_or("`on: file` needs `path`")?,
                line: line.map(|line| line.parse()).transpose().map_err(|_| "`line` is not a line number")?,
            },
            "url" => Self::Url(pattern.ok_or("`on: url` needs `pattern`")?),
            "step" => Self::Step,
            "test" => Self::Test,
            _ => Self::Fail,
        })
    }
}

/// A plugin's options, or `None` if it is off.
fn options_of(given: &Value) -> Result<Option<PluginRequest>, String> {
    let mut options = match given {
        Value::Bool(false) => return Ok(None),
        Value::Bool(true) | Value::Null => PluginRequest::new(),
        Value::Object(options) => options.clone(),
        _ => return Err("give true, false or a map of options".into()),
    };
    match options.shift_remove("enabled") {
        None | Some(Value::Bool(true)) => Ok(Some(options)),
        Some(Value::Bool(false)) => Ok(None),
        Some(_) => Err("`enabled` is true or false".into()),
    }
}

fn typed<T: DeserializeOwned>(options: PluginRequest) -> Result<T, String> {
    serde_path_to_error::deserialize(Value::Object(options)).map_err(|error| error.to_string())
}

fn plugin<T: DeserializeOwned>(given: &Value, triggers: &[&str]) -> Result<Option<Plugin<T>>, String> {
    let read = |mut options| Ok(Plugin { on: Trigger::take(&mut options, triggers)?, options: typed(options)? });
    options_of(given)?.map(read).transpose()
}

impl TryFrom<PluginRequest> for Plugins {
    type Error = PluginError;

    fn try_from(written: PluginRequest) -> Result<Self, PluginError> {
        const FAIL_FIRST: &[&str] = &["fail", "test", "step", "file", "url"];
        let mut plugins = Self::default();
        for (name, given) in &written {
            let read = match name.as_str() {
                "aiTrace" => plugin(given, &["step", "fail", "test", "file", "url"]).map(|it| plugins.ai_trace = it),
                "screenshot" => plugin(given, FAIL_FIRST).map(|it| plugins.screenshot = it),
                "screencast" => plugin(given, &["fail", "test"]).map(|it| plugins.screencast = it),
                "pause" => plugin(given, FAIL_FIRST).map(|it| plugins.pause = it),
                "browser" => Err("it is for one call; a project has the [browser] settings".into()),
                _ => Err(format!(
                    "there is no such plugin; {}",
                    advise(name, &["aiTrace", "screenshot", "screencast", "pause", "browser"])
                )),
            };
            read.map_err(|problem| PluginError { name: name.clone(), problem })?;
        }
        Ok(Self { written, ..plugins })
    }
}

impl Settings {
    /// These settings with one call's plugins merged over the project's.
    pub fn with_plugins(&self, mut asked: PluginRequest) -> Result<Self, PluginError> {
        let mut settings = self.clone();
        if let Some(browser) = asked.shift_remove("browser") {
            settings.change_browser(&browser).map_err(|problem| PluginError { name: "browser".into(), problem })?;
        }
        let mut merged = self.plugins.written.clone();
        for (name, given) in asked {
            let options = options_of(&given).map_err(|problem| PluginError { name: name.clone(), problem })?;
            let mut base = merged.get(&name).and_then(Value::as_object).cloned().unwrap_or_default();
            base.shift_remove("enabled");
            merged.insert(name, options.map_or(false.into(), |options| base.into_iter().chain(options).collect()));
        }
        settings.plugins = merged.try_into()?;
        Ok(settings)
    }

    fn change_browser(&mut self, given: &Value) -> Result<(), String> {
        let asked: BrowserOptions = options_of(given)?.map(typed).transpose()?.unwrap_or_default();
        let browser = &mut self.browser;
        browser.headless = asked.show.map(|show| !show).or(asked.hide).unwrap_or(browser.headless);
        browser.name = asked.browser.unwrap_or(browser.name);
        browser.ignore_https_errors = asked.ignore_https_errors.unwrap_or(browser.ignore_https_errors);
        Dimensions(browser.width, browser.height) =
            asked.window_size.unwrap_or(Dimensions(browser.width, browser.height));
        if let Some(url) = asked.url {
            self.base_url = Some(url.parse().map_err(|error| format!("url: {error}"))?);
        }
        Ok(())
    }
}
