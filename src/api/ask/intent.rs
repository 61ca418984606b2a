//! What a request in plain English asks for. A sentence is understood whole or not at all, so that "don't run the
//! tests" runs nothing.

use std::time::Duration;

use rehearse_actors::{Error, Result};
use rehearse_base::settings::Settings;
use rehearse_base::text::{self, one_line};
use rehearse_outside::model::{Model, Turn};
use serde::{Deserialize, Serialize};

const MODEL_PATIENCE: Duration = Duration::from_secs(15);
const DAY: u32 = 24 * 60;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "intent", rename_all = "snake_case")]
pub enum Intent {
    RunFailed,
    RunAll,
    Run { test: String },
    Stop,
    Failures { minutes: u32 },
    Status,
    Flaky,
    Metrics,
    Coverage,
    Complexity,
    Errors,
    Git,
    Watch { on: bool },
    Help,
    Unknown,
}

const PERIOD: &str = r"(?: (?:(?:in|during|over) )?(?:the )?(?:last|past) (?<count>\d{1,4} )?(?<unit>minute|hour|day|week)s?| (?<today>today)| recently)?";
const SHOW: &str = r"(?:(?:show|list|get|check|what(?:'s| is| are)|how(?:'s| is| are))(?: me)?(?: the| our| my)? )?";

pub fn by_rule(prompt: &str) -> Intent {
    let sentence = one_line(prompt).replace('’', "'");
    let read = |pattern: &str| {
        let whole =
            text::regex(&format!(r"(?i)^(?:please |can you |could you )?(?:{pattern})(?:,? please)?[.?!]*$")).ok()?;
        whole.captures(&sentence).ok()?
    };
    let failures = format!(
        "(?:(?:what|which tests?)(?: has| have)? failed|(?:what|which tests?)(?:'s| is| are) failing|{SHOW}(?:failures|fail(?:ed|ing) tests)){PERIOD}"
    );
    if let Some(found) = read(&failures) {
        let part = |name| found.name(name).map(|it| it.as_str().trim().to_lowercase());
        let unit = [("minute", 1), ("hour", 60), ("week", 7 * DAY)]
            .into_iter()
            .find(|(name, _)| part("unit").as_deref() == Some(name));
        let minutes =
            part("count").and_then(|it| it.parse().ok()).unwrap_or(1) * unit.map_or(DAY, |(_, minutes)| minutes);
        let today =
            part("today").map(|_| (chrono::Local::now().time() - chrono::NaiveTime::MIN).num_minutes() as u32 + 1);
        return Intent::Failures { minutes: today.unwrap_or(minutes) };
    }
    let plain = [
        (
            "(?:re-?)?(?:run|try)(?: all)?(?: the)? (?:fail(?:ed|ing)(?: tests| ones)?|failures)(?: again)?".into(),
            Intent::RunFailed,
        ),
        ("(?:re-?)?(?:run|execute)(?: all)?(?: the| my)? (?:tests|everything|all)(?: again)?".into(), Intent::RunAll),
        ("(?:start|begin) (?:watching|the watcher)|watch".into(), Intent::Watch { on: true }),
        ("stop (?:watching|the watcher)".into(), Intent::Watch { on: false }),
        ("(?:stop|cancel)(?: all)?(?: the)?(?: tests| runs?| everything)?".into(), Intent::Stop),
        (format!("{SHOW}(?:current )?(?:status|running|sessions)(?: now)?"), Intent::Status),
        (format!("{SHOW}flak(?:y|iest)(?: tests?)?|which tests? (?:is|are) flaky"), Intent::Flaky),
        (format!("{SHOW}(?:metrics|performance|pass rate|trends)"), Intent::Metrics),
        (format!("{SHOW}(?:test |code )?coverage"), Intent::Coverage),
        (format!("{SHOW}complexity"), Intent::Complexity),
        (format!("{SHOW}(?:recent |latest )?(?:errors|error logs?|logs)"), Intent::Errors),
        (format!("{SHOW}git(?: status)?|is (?:my|the|this) branch up to date"), Intent::Git),
        ("help|what can (?:you|i) (?:do|ask)".into(), Intent::Help),
    ];
    let named = || {
        Some(
            read(r"(?:re-?)?run (?:the )?(?:test )?(?<test>.+?)(?: test)?")?
                .name("test")?
                .as_str()
                .trim_matches(['"', '\''])
                .into(),
        )
    };
    let found = plain.into_iter().find(|(pattern, _): &(String, _)| read(pattern).is_some()).map(|(_, intent)| intent);
    found.or_else(|| named().map(|test| Intent::Run { test })).unwrap_or(Intent::Unknown)
}

/// `None` if no model is configured. A model only chooses among the intents; it sees no results, and writes no answer.
pub async fn by_model(settings: &Settings, prompt: &str, tests: &[String]) -> Result<Option<Intent>> {
    let Some(model) = Model::of(settings).map_err(Error::invalid)? else { return Ok(None) };
    let system = format!("{}\n{}", include_str!("intents.md"), tests.join("\n"));
    let turns = [Turn::User(settings.known_secrets().mask(prompt))];
    let reply =
        model.reply(&system, &turns, MODEL_PATIENCE).await.map_err(|error| Error::Unavailable(error.to_string()))?;
    let object = reply.find('{').zip(reply.rfind('}')).and_then(|(start, end)| reply.get(start..=end));
    Ok(Some(object.and_then(|json| serde_json::from_str(json).ok()).unwrap_or(Intent::Unknown)))
}

#[cfg(test)]
mod tests {
    use super::{Intent, by_rule};

    #[test]
    fn a_sentence_is_understood_whole_or_not_at_all() {
        for (prompt, intent) in [
            ("Please rerun the failing tests.", Intent::RunFailed),
            ("What failed in the last hour?", Intent::Failures { minutes: 60 }),
            ("show me failures over the past 2 days", Intent::Failures { minutes: 2880 }),
            ("run the \"Sign in\" test", Intent::Run { test: "Sign in".into() }),
            ("don't run the tests", Intent::Unknown),
            ("stop the tests if they fail", Intent::Unknown),
            ("what failed last year", Intent::Unknown),
        ] {
            assert_eq!(by_rule(prompt), intent, "{prompt}");
        }
    }
}
