//! Where a test stops, and how it lends out its page meanwhile.

use std::str::FromStr;

use rehearse_base::settings::plugins::Trigger;
use rehearse_base::text;
use rehearse_lang::template::Source;
use rehearse_lang::{Action, Step};

use super::Executor;
use super::step::Notes;
use crate::explore::Explorer;
use crate::failure::Outcome;
use crate::plugins::Cue;
use crate::record::{Pause, PausedAfter, Progress, StepRecord, StepStatus};
use crate::recorder::PausedTest;
use crate::{Failure, Origin};

/// How CodeceptJS words the steps that have another name here.
const ALSO_CALLED: [(&str, &str); 5] = [
    ("type", "I fill field"),
    ("navigate", "I am on page"),
    ("assert", "I see"),
    ("select", "I select option"),
    ("check", "I check option"),
];

/// Where the caller wants to stop. A run that has none of this has nobody to wait for, and never pauses.
#[derive(Clone, Debug, Default)]
pub struct Pausing {
    pub after_every_step: bool,
    pub at: Option<PauseAt>,
}

#[derive(Clone, Debug)]
pub enum PauseAt {
    /// A top-level step, counted from 1.
    Number(usize),
    /// In lower case.
    Text(String),
    Pattern(fancy_regex::Regex),
}

impl FromStr for PauseAt {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        match written.trim().parse::<f64>() {
            Ok(_) => written
                .trim()
                .parse()
                .ok()
                .filter(|number| *number > 0)
                .map(Self::Number)
                .ok_or("steps are counted from 1".into()),
            Err(_) if text::slashed(written).is_some() => text::regex(written).map(Self::Pattern),
            Err(_) => Ok(Self::Text(written.to_lowercase())),
        }
    }
}

impl PauseAt {
    fn matches(&self, step: &Origin, record: &StepRecord, is_top_level: bool) -> bool {
        let verb = ALSO_CALLED.iter().find(|(action, _)| *action == record.action);
        let reworded =
            verb.map_or(format!("I {}", step.description), |(action, verb)| step.description.replacen(action, verb, 1));
        let mut wordings = [&step.description, &reworded].into_iter().chain(&record.name);
        match self {
            Self::Number(number) => is_top_level && step.number == *number,
            Self::Text(text) => wordings.any(|wording| wording.to_lowercase().contains(text)),
            Self::Pattern(pattern) => wordings.any(|wording| pattern.is_match(wording).unwrap_or(false)),
        }
    }
}

/// The state of one test's pausing.
pub(super) struct Breakpoints {
    asked: Pausing,
    /// The `pause` plugin's trigger, until it has fired.
    trigger: Option<Trigger>,
    latest: Option<PausedAfter>,
    /// Whether a step that failed was one to stop after. The stop waits until the failure has been explained.
    is_owed: bool,
    is_decided: bool,
}

impl Breakpoints {
    pub fn new(asked: Pausing, trigger: Option<Trigger>) -> Self {
        Self { asked, trigger, latest: None, is_owed: false, is_decided: false }
    }
}

impl Executor {
    fn breakpoints(&mut self) -> Option<&mut Breakpoints> {
        self.breakpoints.as_mut().filter(|_| !self.is_in_hook)
    }

    pub(super) async fn pause_before(&mut self, step: &Step, number: usize) -> Outcome {
        let Some(step) = self.breakpoints.is_some().then(|| self.origin(step, number)) else { return Ok(()) };
        let fires = |trigger: &mut Trigger| match trigger {
            Trigger::Step => true,
            Trigger::File { .. } => Cue::Starting(&step).is_selected_by(trigger, ""),
            _ => false,
        };
        match self.breakpoints().and_then(|it| it.trigger.take_if(fires)) {
            Some(_) => self.pause(None).await,
            None => Ok(()),
        }
    }

    pub(super) async fn pause_after(&mut self, step: &Origin, record: &StepRecord) -> Outcome {
        let (is_top_level, url) = (self.running.is_empty(), self.url_now());
        let Some(breakpoints) = self.breakpoints() else { return Ok(()) };
        let status = if record.status == StepStatus::Passed {
            "success".into()
        } else {
            text::of_json(&serde_json::json!(record.status))
        };
        let is_leaf = record.children.is_empty();
        if is_leaf {
            breakpoints.latest = Some(PausedAfter { index: step.number, name: step.description.clone(), status });
        }
        let fires = |trigger: &mut Trigger| {
            matches!(trigger, Trigger::Url(_)) && Cue::Finished(step, record).is_selected_by(trigger, &url)
        };
        let is_wanted = breakpoints.trigger.take_if(fires).is_some()
            || (breakpoints.asked.after_every_step && is_leaf)
            || breakpoints.asked.at.as_ref().is_some_and(|at| at.matches(step, record, is_top_level));
        if record.status == StepStatus::Failed && !record.data.contains_key("ignored") {
            breakpoints.is_owed |= is_wanted;
            return Ok(());
        }
        breakpoints.is_owed = false;
        if is_wanted && record.action != Action::Pause.name() { self.pause(None).await } else { Ok(()) }
    }

    /// The `pause` step.
    pub(super) async fn pause_here(&mut self, notes: &mut Notes) -> Outcome {
        let is_attended = self.breakpoints().is_some();
        notes.set("paused", is_attended);
        if is_attended { self.pause(None).await } else { Ok(()) }
    }

    /// Stops before the teardown, if asked to. The verdict is in by now, and nothing done to the page changes it.
    pub(super) async fn pause_at_end(&mut self, failure: Option<&Failure>) {
        let is_wanted = self.breakpoints().is_some_and(|Breakpoints { trigger, is_owed, .. }| {
            *trigger == Some(Trigger::Test) || (failure.is_some() && (*is_owed || *trigger == Some(Trigger::Fail)))
        });
        if is_wanted {
            self.breakpoints.iter_mut().for_each(|it| it.is_decided = true);
            let _ = self.pause(failure).await;
        }
    }

    async fn pause(&mut self, failure: Option<&Failure>) -> Outcome {
        let _stopped = self.clock.stop();
        let page = match &mut self.page {
            Some(page) => {
                let _ = page.rest().await;
                Some(page.whereabouts().await)
            }
            None => None,
        };
        let after = self.breakpoints().and_then(|it| it.latest.clone());
        let pause = Pause { after, page, failure: failure.cloned() };
        // A pause can last for as long as a session, and other tests of the account must not wait for that.
        self.account_lock = None;
        let paused_test = self.describe_paused_test(failure);
        let side = self.lend();
        let guest = self.guest.insert(Box::new(Explorer::visiting(side, paused_test)));
        let mut outcome = self.host.pause(guest, pause).await;
        self.take_back();
        outcome.as_mut().err().into_iter().for_each(|failure| failure.is_belated = true);
        outcome
    }

    /// Describes where in the test's file the steps of this pause belong. `failure` is the verdict that follows it.
    fn describe_paused_test(&self, failure: Option<&Failure>) -> Option<PausedTest> {
        let file = self.test_file.as_ref()?;
        let document = &file.document;
        let total_step_count = document.setup.len() + document.steps.len();
        let passed_step_count = match (failure.and_then(|failure| failure.step.as_ref()), &self.running[..]) {
            (Some(failed_step), _) => Some(failed_step.number.saturating_sub(1)),
            (None, []) => Some(self.begun),
            (None, [step]) if step.description == Action::Pause.name() => Some(self.begun),
            (None, _) => None,
        };
        let root = rehearse_lang::yaml::parse(&file.source).ok()?;
        let get_variable =
            |name: &str| (name.to_string(), self.vars.lookup(Source::Var(name)).ok().flatten().unwrap_or_default());
        Some(PausedTest {
            path: file.path.clone(),
            source: file.source.clone(),
            name: file.name(),
            passed_step_count: passed_step_count.map(|count| count.min(total_step_count)),
            setup_step_count: document.setup.len(),
            total_step_count,
            variables: rehearse_lang::defined_names(&root).into_iter().map(get_variable).collect(),
        })
    }

    /// An executor that has this one's page and a copy of its variables.
    fn lend(&mut self) -> Executor {
        let mut side = Executor::bare(self.id, self.host.companion(), self.settings.clone(), self.vars.clone());
        (side.page, side.base_url, side.browser) = (self.page.take(), self.base_url.clone(), self.browser);
        (side.journal_cursor, side.screen) = (self.journal_cursor, self.screen.clone());
        side.use_file(None);
        side
    }

    /// Ends a pause, even one whose future was dropped.
    pub(super) fn take_back(&mut self) {
        let Some(guest) = self.guest.take() else { return };
        let (mut side, has_acted) = guest.leave();
        (self.page, self.screen) = (side.page.take(), side.screen.take());
        self.page.iter_mut().for_each(|page| drop(page.take_sightings()));
        self.use_file(self.file.clone());
        if has_acted && self.breakpoints.as_ref().is_some_and(|it| !it.is_decided) {
            self.notebook = None;
            self.host.report(Progress::Assisted);
        }
    }
}
