//! Test Running Agent's `test-agent.config.json`, as a layer of settings.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::SettingsError;
use super::watch::Runner;
use crate::text;

pub const FILE: &str = "test-agent.config.json";
/// The flag that names the file.
pub const FLAG: &str = "test_agent";

/// Its keys, and ours.
const KEYS: &[(&str, &str)] = &[
    ("/excludePatterns", "watch.exclude"),
    ("/cursorPort", "watch.port"),
    ("/coverage/enabled", "coverage.enabled"),
    ("/coverage/persistPath", "coverage.path"),
    ("/coverage/thresholds/unit", "coverage.widen_file_below"),
    ("/coverage/thresholds/e2e", "coverage.widen_all_below"),
    ("/complexity/enabled", "complexity.on_save"),
    ("/complexity/warningThreshold", "complexity.warning"),
    ("/complexity/errorThreshold", "complexity.error"),
    ("/complexity/includePatterns", "complexity.include"),
    ("/complexity/excludePatterns", "complexity.exclude"),
    ("/git/mainBranch", "git.main"),
    ("/git/autoFetch", "git.fetch"),
    ("/notifications/slack/webhookUrl", "notifications.slack_webhook"),
    ("/notifications/slack/channel", "notifications.slack_channel"),
];
/// The same, for the sections that count only when they are `enabled`. Each has the same name here.
const SERVICE_KEYS: [(&str, &str); 5] = [
    ("github", "token"),
    ("jira", "baseUrl:url email apiToken:token branchPattern:pattern"),
    ("environments", "checkUrl:url notifyOnNonMaster:notify"),
    ("sentry", "dsn environment release"),
    ("posthog", "apiKey:key host:url"),
];
/// Its switches, our channels, and the level of one that is on.
const CHANNELS: [(&str, &str, &str); 4] = [
    ("consoleOutput", "console", "info"),
    ("webSocket", "websocket", "info"),
    ("systemNotifications", "desktop", "success"),
    ("enabled", "slack", "warning"),
];
const TRACKING: [(&str, &str); 3] =
    [("enableUserTracking", "usage"), ("enableTestTracking", "tests"), ("enableErrorTracking", "errors")];
const SUITE_KEYS: &str = "type:runner name command coverageCommand:coverage_command cwd:folder env priority enabled \
    collections environment globals iterationCount:iterations scenarios scenariosPath:scenarios_path baseUrl:base_url";
/// The changes that these run after, unless a suite says otherwise.
const TRIGGERS: [(&str, &[&str]); 2] = [
    ("postman", &["**/{api,routes,controllers}/**", "**/*.{controller,route}.*"]),
    ("stagehand", &["**/{components,pages,views}/**", "**/*.{tsx,jsx,vue}"]),
];

pub struct TestAgent {
    pub path: PathBuf,
    json: Value,
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_else(|| [value.clone()].into_iter().filter(|it| !it.is_null()).collect())
}

/// The fields of `given` under our names. `keys` are words of the form `theirs:ours`, or just the name if it is the same.
fn renamed(given: &Value, keys: &str) -> Map<String, Value> {
    let keys = keys.split(' ').map(|keys| keys.split_once(':').unwrap_or((keys, keys)));
    keys.filter_map(|(theirs, ours)| Some((ours.into(), given.get(theirs)?.clone()))).collect()
}

fn services(json: &Value) -> Vec<(String, Value)> {
    let (mut all, is_on) = (Vec::new(), |section: &str| json[section]["enabled"] == true);
    for (section, keys) in SERVICE_KEYS.into_iter().filter(|(section, _)| is_on(section)) {
        all.extend(renamed(&json[section], keys).into_iter().map(|(key, value)| (format!("{section}.{key}"), value)));
    }
    let github = &json["github"];
    let named = github["owner"].as_str().zip(github["repo"].as_str());
    let named = named.filter(|_| is_on("github") && github["autoDetect"] != true);
    all.extend(named.map(|(owner, name)| ("github.repository".into(), format!("{owner}/{name}").into())));
    let tracked = TRACKING.into_iter().filter(|(switch, _)| json["posthog"][switch] == true);
    all.extend(is_on("posthog").then(|| ("posthog.events".into(), tracked.map(|(_, ours)| ours).collect())));
    let notifications = &json["notifications"];
    for (switch, channel, level) in CHANNELS {
        let is_on = if notifications["enabled"] == false { Some(false) } else { notifications[switch].as_bool() };
        all.extend(is_on.map(|is_on| (format!("notifications.{channel}"), if is_on { level } else { "off" }.into())));
    }
    all
}

fn suite(given: &Value) -> Map<String, Value> {
    let mut suite = renamed(given, SUITE_KEYS);
    suite.extend(given["timeout"].as_f64().map(|millis| ("timeout".into(), json!(millis / 1000.0))));
    suite.insert("watch".into(), list(&given["watchPattern"]).into());
    suite.retain(|_, value| !value.is_null() && value != "");
    suite
}

impl TestAgent {
    /// The file that is named, which must exist, or else one in `folder` or up to three folders above it.
    pub fn find(folder: &Path, named: Option<&Path>) -> Result<Option<Self>, SettingsError> {
        let near = || folder.ancestors().take(4).map(|it| it.join(FILE)).find(|path| path.is_file());
        let from_env = std::env::var_os("TEST_AGENT_CONFIG").filter(|it| !it.is_empty()).map(PathBuf::from);
        let Some(path) = named.map(Path::to_path_buf).or(from_env).or_else(near) else { return Ok(None) };
        let read = || Ok((path.canonicalize()?, Value::Object(serde_json::from_str(&text::read(&path)?)?)));
        let (path, json) = read().map_err(|source| SettingsError::Read { path: path.clone(), source })?;
        for (at, suite) in list(&json["testSuites"]).iter().enumerate() {
            let place = format!("{}: testSuites[{at}].type", path.display());
            Runner::deserialize(&suite["type"])
                .map_err(|error| SettingsError::Invalid { place, problem: error.to_string() })?;
        }
        Ok(Some(Self { path, json }))
    }

    pub fn project_root(&self) -> Option<PathBuf> {
        Some(self.path.with_file_name(".").join(self.json["projectRoot"].as_str()?))
    }

    pub fn notices(&self) -> Vec<String> {
        let idle = ["mcp", "figma"].into_iter().filter(|section| self.json.get(section).is_some());
        idle.map(|section| format!("The `{section}` settings in {} do nothing.", self.path.display())).collect()
    }

    pub(super) fn overrides(&self) -> Vec<(String, Value)> {
        let json = &self.json;
        let mut all: Vec<_> =
            KEYS.iter().filter_map(|(theirs, ours)| Some((*ours, json.pointer(theirs)?.clone()))).collect();
        all.extend(
            json.get("debounceMs")
                .map(|it| ("watch.debounce", it.as_f64().map_or(it.clone(), |millis| json!(millis / 1000.0)))),
        );
        let critical = &json["criticalPaths"];
        if critical["enabled"] == true {
            let parts = list(&critical["paths"]).into_iter().map(|part| text::of_json(&part));
            let globs = parts.flat_map(|part| {
                let edge = |is_whole| if is_whole { "" } else { "*" };
                let (name, start, end) = (
                    part.trim_start_matches("./").trim_matches('/'),
                    edge(part.starts_with('/')),
                    edge(part.ends_with('/')),
                );
                [format!("**/{start}{name}{end}"), format!("**/{start}{name}{end}/**")].map(Value::from)
            });
            all.push(("watch.critical", globs.chain(list(&critical["patterns"])).collect()));
        }
        let mut suites: Vec<_> = list(&json["testSuites"]).iter().map(suite).collect();
        for (runner, watch) in TRIGGERS.into_iter().filter(|(runner, _)| json[runner]["enabled"] == true) {
            // The section says more than an entry of its type does.
            let listed = suites.extract_if(.., |it| it.get("runner").is_some_and(|it| it == runner)).last();
            let watch =
                listed.and_then(|mut it| it.remove("watch")).filter(|it| *it != json!([])).unwrap_or(json!(watch));
            let mut section = suite(&json[runner]);
            section.extend([("runner".into(), runner.into()), ("watch".into(), watch)]);
            suites.push(section);
        }
        all.push(("detect_suites", json.get("testSuites").is_none().into()));
        all.push(("suites", json!(suites)));
        // Expanding `${NAME}` would let a project's file pass the user's credentials off as its own.
        let is_given = |value: &Value| !value.is_null() && !value.as_str().is_some_and(|text| text.starts_with("${"));
        let all = all.into_iter().map(|(key, value)| (key.into(), value)).chain(services(json));
        all.filter(|(_, value)| is_given(value)).collect()
    }
}
