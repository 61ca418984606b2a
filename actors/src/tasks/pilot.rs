//! Lets a model pursue a goal, in a loop of snapshot and steps. It writes plain-English steps, which is a language that
//! has no way to reach the shell, a file or a script.

use rehearse_base::settings::{BaseUrl, app};
use rehearse_lang::selector::Selector;
use rehearse_lang::template::{self, Part, Source};
use rehearse_lang::{english, parse_step};
use rehearse_outside::model::{Model, Turn};
use rehearse_runner::explore::{Look, Program};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::task::{Stop, Task};

const INSTRUCTIONS: &str = include_str!("pilot.md");
/// How many earlier exchanges the model is reminded of. Only the latest comes with its page.
const MAX_REMINDED: usize = 20;
const MAX_STEPS_PER_TURN: usize = 10;

/// How the model left a goal.
pub enum Landing {
    Done,
    Failed(String),
    /// A question for the user.
    Stuck(String),
}

#[derive(Default)]
struct Flight {
    /// The page before the model touched it, in lower case.
    first_page: String,
    /// Whether the goal is a check, and the model has only looked. Then a check need not show anything new.
    is_looking: bool,
    /// Whether a check has held since the last action that would not have held before the first.
    has_proof: bool,
    steps: usize,
}

/// The variables that `text` mentions, as written.
fn variables(text: &str) -> impl Iterator<Item = String> {
    template::parts(text).into_iter().filter_map(|part| match part {
        Part::Hole { source: Source::Generated(_), .. } => None,
        Part::Hole { written, .. } => Some(written.to_string()),
        _ => None,
    })
}

/// The lines of a reply, without a reasoning model's thoughts or Markdown's fences.
fn lines(reply: &str) -> impl Iterator<Item = &str> {
    let answer = reply.rsplit("</think>").next().unwrap_or_default();
    answer
        .lines()
        .map(|line| line.trim().trim_start_matches(['-', '*', ' ']))
        .filter(|line| !line.is_empty() && !line.starts_with("```"))
}

impl Flight {
    fn note(&mut self, step: &Value) {
        let Some(check) = english::check_of(step) else {
            (self.is_looking, self.has_proof) = (false, false);
            return;
        };
        let name = check["selector"].as_str().and_then(|it| it.parse::<Selector>().ok()?.name().map(String::from));
        let needle = check["expected"].as_str().map(String::from).or(name);
        let denies = check["not"] == true || check["type"] == "element_hidden";
        let is_news = needle.is_some_and(|needle| self.first_page.contains(&needle.to_lowercase()) == denies);
        self.has_proof |= is_news || self.is_looking;
    }
}

impl Task {
    /// With `must_prove`, the model is not done until a check shows it.
    pub(super) async fn fly(&mut self, model: &Model, goal: &str, must_prove: bool) -> Result<Landing, Stop> {
        let limit = self.settings.model.timeout;
        if let Err(error) = self.service.confine(self.id, self.origins()).await {
            return Ok(Landing::Stuck(error.to_string()));
        }
        let landing = timeout(limit.0, self.pursue(model, goal, must_prove)).await;
        self.is_proved &= matches!(landing, Ok(Ok(Landing::Done)));
        self.cancel_steps();
        self.service.confine(self.id, Vec::new()).await?;
        landing.unwrap_or_else(|_| Ok(Landing::Stuck(format!("The model did not finish within its limit of {limit}."))))
    }

    /// Where a model may take the browser: the app, the page that it was given, and what the task and settings name.
    fn origins(&self) -> Vec<String> {
        let named = self.text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let bases = self.settings.base_url.iter().chain(&self.site).map(BaseUrl::prefix);
        let urls = named.chain(bases).chain(self.session.data.page_url.as_deref());
        let origins = urls.filter_map(|url| Some(BaseUrl::origin_of(&url.parse().ok()?)?.prefix().to_string()));
        // An empty list would allow everything.
        origins.chain(self.settings.model.origins.iter().cloned()).chain(["about:blank".into()]).collect()
    }

    async fn pursue(&mut self, model: &Model, goal: &str, must_prove: bool) -> Result<Landing, Stop> {
        let (limits, env) = (self.settings.model.clone(), self.service.env()?);
        let deadline = Instant::now() + limits.timeout.0;
        let login = [app::USERNAME, app::PASSWORD].into_iter().filter(|name| env.contains_key(*name));
        let allowed: Vec<_> =
            login.map(|name| format!("${{env.{name}}}")).chain(variables(goal)).chain(variables(&self.text)).collect();
        let secrets = if allowed.is_empty() {
            String::new()
        } else {
            format!("\nNames that you may type: {}", allowed.join(" "))
        };
        let system = format!("{INSTRUCTIONS}\nThe whole task:\n{}\n\nYour goal now:\n{goal}\n{secrets}", self.text);

        let mut flight = Flight { is_looking: english::is_a_check(goal), ..Flight::default() };
        let (mut turns, mut news) = (Vec::new(), String::from("Begin."));
        while flight.steps < usize::from(limits.max_steps.get()) {
            self.hold_if_paused().await?;
            let page = self.service.snapshot(Some(self.id), Look::default()).await?.text;
            if turns.is_empty() {
                flight.first_page = page.to_lowercase();
            }
            let recent = &turns[turns.len().saturating_sub(MAX_REMINDED * 2)..];
            let asked = [recent, &[Turn::User(self.secrets.mask(&format!("{news}\n{page}")))]].concat();
            let reply = match model.reply(&self.secrets.mask(&system), &asked, deadline - Instant::now()).await {
                Ok(reply) => reply,
                Err(error) => return Ok(Landing::Stuck(format!("No help came from the model: {error}."))),
            };
            turns.extend([Turn::User(self.secrets.mask(&news)), Turn::Assistant(reply.clone())]);
            news = "Every step passed.".into();
            flight.steps += usize::from(lines(&reply).next().is_none());
            for line in lines(&reply).take(MAX_STEPS_PER_TURN) {
                let problem = match line.split_once(':').unwrap_or((line, "")) {
                    ("DONE", _) if flight.has_proof || !must_prove => {
                        self.is_proved = flight.has_proof;
                        return Ok(Landing::Done);
                    }
                    ("FAIL", why) => {
                        return Ok(Landing::Failed(format!("The model found that the app misbehaved: {}", why.trim())));
                    }
                    ("ASK", question) => return Ok(Landing::Stuck(question.trim().into())),
                    _ if flight.steps >= usize::from(limits.max_steps.get()) => break,
                    ("DONE", _) => Some("Not yet: verify something that was not so before your steps.".into()),
                    _ => self.follow(line, &allowed, &mut flight).await?,
                };
                flight.steps += 1;
                if let Some(problem) = problem {
                    news = format!("`{line}` failed, and later lines were not run: {problem}");
                    break;
                }
            }
        }
        Ok(Landing::Stuck(format!("The model did not finish within its limit of {} steps.", limits.max_steps)))
    }

    /// Carries out one of the model's lines, or says why not.
    async fn follow(&mut self, line: &str, allowed: &[String], flight: &mut Flight) -> Result<Option<String>, Stop> {
        let Some(steps) = english::lower_all(line).filter(|steps| steps.iter().all(|step| parse_step(step).is_ok()))
        else {
            return Ok(Some("it is not worded like the examples".into()));
        };
        for step in steps {
            // Only the text that is typed may hold a variable, so that none ends up in a URL.
            let is_typed =
                |name: &String| allowed.contains(name) && step["text"].as_str().is_some_and(|text| text.contains(name));
            if let Some(name) = variables(&step.to_string().replace('\\', "")).find(|name| !is_typed(name)) {
                return Ok(Some(format!("{name} is not a name that you may type")));
            }
            if let Some(failure) = self.perform(Program::Steps(vec![step.clone()], None)).await? {
                flight.has_proof = false;
                return Ok(Some(failure.to_string()));
            }
            flight.note(&step);
        }
        Ok(None)
    }
}
