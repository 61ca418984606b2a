//! Explains a failure by comparing with the last passing run, and offers a repair where a locator has gone stale.

mod memory;
mod ranking;
mod wording;

use std::collections::HashSet;
use std::sync::Arc;

use rehearse_base::secrets::Secrets;
use rehearse_browser::{Glance, Page};
use rehearse_lang::load::TestFile;
use rehearse_lang::selector::Selector;
use rehearse_lang::{Action, Check, Place, Step, edit, template};
use serde::{Deserialize, Serialize};

pub use self::memory::Memory;
pub(crate) use self::memory::Notebook;
use crate::Failure;

const MAX_CANDIDATES: usize = 3;
/// On each side of the comparison.
const MAX_CHANGES: usize = 4;
const MAX_ERRORS: usize = 3;

/// The step that failed, as far as a repair needs it.
#[derive(Debug)]
pub struct Culprit {
    pub file: Arc<TestFile>,
    pub at: Place,
    /// The selector that it was stuck on.
    pub selector: Option<Selector>,
    /// That selector as written, if it is an action's and found no one element.
    pub repairable: Option<String>,
}

/// Selectors that could take the place of one that has stopped matching.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repair {
    /// Relative to the project.
    pub file: String,
    pub step: Place,
    pub old: String,
    /// Best first.
    pub candidates: Vec<String>,
    /// The change that the first makes.
    pub diff: String,
}

/// The changed lines of a file, in the unified format.
pub fn diff(file: &str, before: &str, after: &str) -> String {
    let diff = similar::TextDiff::from_lines(before, after);
    diff.unified_diff().context_radius(0).missing_newline_hint(false).header(file, file).to_string().replace('\r', "")
}

/// The first check that something is absent, or condition, that names what the selector `old` did. It would hold for the
/// wrong reason once that element has another name.
pub fn hollowed_check(file: &TestFile, old: &str) -> Option<String> {
    let name = old.parse::<Selector>().ok().and_then(|old| old.name().map(str::to_lowercase));
    let names_it = |check: &Check| {
        let text = check.claim.to_string();
        text.contains(old) || name.as_ref().is_some_and(|name| text.to_lowercase().contains(name))
    };
    let is_hollow = |step: &&Step| match &step.action {
        Action::If { condition, .. } | Action::Loop { condition, .. } => names_it(condition),
        Action::Assert { assertion: check } | Action::Wait { condition: Some(check), .. } => {
            check.is_about_absence() && names_it(check)
        }
        _ => false,
    };
    let own =
        file.document.all_steps().into_iter().find(is_hollow).map(|step| format!("{}:{}", file.label, step.at.line));
    own.or_else(|| file.imports.values().find_map(|other| hollowed_check(other, old)))
}

/// The latest of `errors` that the last passing run did not have. No kind, such as failed requests, crowds out another.
pub(crate) fn new_errors(mut errors: Vec<String>, memory: Option<&Memory>) -> Vec<String> {
    errors.retain(|error| memory.is_none_or(|memory| !memory.had_error(error)));
    let mut kinds = HashSet::new();
    let (latest_of_kind, others): (Vec<_>, Vec<_>) =
        errors.into_iter().rev().partition(|error| kinds.insert(error.split(':').next().map(String::from)));
    latest_of_kind.into_iter().chain(others).take(MAX_ERRORS).collect()
}

/// Adds to `failure` how the page differs from the remembered one, and any repair.
pub(crate) async fn compare(
    failure: &mut Failure,
    page: &mut Page,
    memory: &Memory,
    notes: &Notebook,
    secrets: &Secrets,
) -> Option<()> {
    let (culprit, step) = (failure.culprit.take()?, failure.step.as_ref()?);
    let selector = culprit.selector.as_ref().map(|selector| secrets.mask(&selector.to_string())).unwrap_or_default();
    let (then, lost) = memory.at(&secrets.mask(&notes.key(step)), &selector)?;
    let lost = lost.filter(|_| culprit.repairable.is_some());
    let mut now = page.survey(culprit.selector.as_ref(), lost).await.ok()?;
    memory::mask_page(&mut now.glance, secrets);
    now.candidates.iter_mut().for_each(|(_, element)| memory::mask_element(element, secrets));
    failure.changes = changes(then, &now.glance);
    let mut candidates = Vec::new();
    for handle in ranking::rank(lost?, then, &now.glance, &now.candidates).into_iter().take(MAX_CANDIDATES) {
        candidates.push(template::escape(&page.selector_of(&now, handle).await.ok()?));
    }
    let best = candidates.first().filter(|best| culprit.repairable.as_ref() != Some(best))?.clone();
    failure.repair = repair(&culprit, candidates, secrets).map(Box::new);
    if failure.repair.is_none() {
        failure.clues.push(format!("it may now be {best}, but this step has to be edited by hand"));
    }
    Some(())
}

fn changes(then: &Glance, now: &Glance) -> Vec<String> {
    let only_in = |page: &Glance, other: &Glance, sign: char| {
        let mut seen: HashSet<_> = other.lines.iter().collect();
        let mut own: Vec<_> =
            page.lines.iter().filter(|line| seen.insert(line)).map(|line| format!("{sign} {line}")).collect();
        if own.len() > MAX_CHANGES + 1 {
            let more = own.split_off(MAX_CHANGES).len();
            own.push(format!("{sign} ({more} more)"));
        }
        own
    };
    let path = |page: &Glance| url::Url::parse(&page.url).map_or_else(|_| page.url.clone(), |url| url.path().into());
    let moved = (path(then) != path(now)).then(|| format!("it was on {}", path(then)));
    let all: Vec<_> = moved.into_iter().chain(only_in(then, now, '-')).chain(only_in(now, then, '+')).collect();
    match (all.is_empty(), now.lines.len().cmp(&then.lines.len())) {
        (true, std::cmp::Ordering::Equal) => vec!["the same text and controls".into()],
        (true, _) => {
            vec![format!("the same text and controls, in {} lines instead of {}", now.lines.len(), then.lines.len())]
        }
        _ => all,
    }
}

fn repair(culprit: &Culprit, candidates: Vec<String>, secrets: &Secrets) -> Option<Repair> {
    // A selector with a variable in it serves other values too, which one made from today's page would not.
    let old = culprit.repairable.clone().filter(|written| !template::has_holes(written))?;
    if candidates.iter().chain([&old]).any(|selector| secrets.mask(selector) != *selector) {
        return None;
    }
    let TestFile { label, source, .. } = &*culprit.file;
    let edited = edit::replace_selector(source, culprit.at, &old, candidates.first()?).ok()?;
    Some(Repair {
        file: label.clone(),
        step: culprit.at,
        old,
        candidates,
        diff: secrets.mask(&diff(label, source, &edited)),
    })
}
