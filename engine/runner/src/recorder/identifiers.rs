//! Finds the ids that the server generated during the session, and the captures that read them in a later run.

use std::ops::Range;

use serde_json::{Value, json};

use super::patterns::{
    contains_any, contains_digit, contains_whole_word, create_pattern, find_whole_words, is_whole_word,
};
use super::recording::{Observation, RecordedStep, Recording};

/// Words that mark the number after them as an id.
const ID_LABELS: &str = "id|no|nr|number|order|invoice|ticket|issue|ref|reference|code|booking|confirmation";
/// Words that mark the number after them as a quantity.
const QUANTITY_LABELS: &str = "total|sum|amount|balance|count|price|points|score|page|limit|size|offset|year";
/// A shorter id is recognised only together with the text before it.
const MIN_DISTINCT_LENGTH: usize = 3;

/// An id that first appeared after the session wrote to the server.
pub struct ServerId {
    pub value: String,
    /// For a short id: the texts, one of which must directly precede it.
    pub prefixes: Vec<String>,
    /// The index of the action after which it can be captured.
    pub action_index: usize,
    /// The `capture` step, without `into`.
    pub capture: Value,
    /// A word to name its variable after.
    pub label: String,
    /// Whether that action is the one that wrote, so that the id is very likely a new one.
    pub follows_write: bool,
}

/// Whether `value` looks like an id wherever it stands.
pub fn is_distinct_id(value: &str) -> bool {
    let digit_count = value.bytes().filter(u8::is_ascii_digit).count();
    let is_one_token = value.chars().all(|character| character.is_ascii_alphanumeric() || "-_".contains(character));
    is_one_token && (digit_count >= MIN_DISTINCT_LENGTH || (digit_count > 0 && value.len() >= 6))
}

/// Returns the range of each token in `text` that has a digit: a whole hyphenated token, and then its parts.
fn find_token_ranges(text: &str) -> Vec<Range<usize>> {
    let tokens = text
        .split(|character: char| !character.is_alphanumeric() && character != '-')
        .map(|token| token.trim_matches('-'));
    let is_word_slug = |token: &str| token.split('-').any(|part| !contains_digit(part) && part.len() > 4);
    let with_parts = tokens.flat_map(|token| {
        (!is_word_slug(token)).then_some(token).into_iter().chain(token.split('-').filter(move |part| *part != token))
    });
    let ranges =
        with_parts.filter(|token| contains_digit(token)).filter_map(|token| text.substr_range(token)).map(Range::from);
    ranges.filter(|range| is_whole_word(text, range.clone())).collect()
}

/// Returns the word before `start`, with the characters between the two.
fn get_prefix(text: &str, start: usize) -> &str {
    let before = &text[..start];
    let without_word =
        before.trim_end_matches(|it: char| !it.is_alphanumeric()).trim_end_matches(char::is_alphanumeric);
    &before[without_word.len()..]
}

fn get_label(prefix: &str) -> String {
    prefix.trim_end_matches(|character: char| !character.is_alphanumeric()).to_lowercase()
}

fn has_label(prefix: &str, labels: &str) -> bool {
    labels.split('|').any(|label| label == get_label(prefix))
}

/// Returns the path, query and fragment of `url`.
fn strip_origin(url: &str) -> &str {
    let without_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    without_scheme.find('/').map_or("", |index| &without_scheme[index..])
}

/// Whether the token at `range` of a page's text is presented as an id, and not as an amount, a year or a time.
fn is_presented_as_id(text: &str, range: Range<usize>) -> bool {
    let prefix = get_prefix(text, range.start);
    let value = &text[range.clone()];
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let is_labelled = prefix.ends_with('#') || has_label(prefix, ID_LABELS);
    let is_year = value.len() == 4 && (value.starts_with("19") || value.starts_with("20"));
    let is_date = value.len() == 10 && value.split('-').map(str::len).eq([4, 2, 2]);
    let is_amount = has_label(prefix, QUANTITY_LABELS)
        || contains_any(prefix, "$|€|£|¥")
        || text[range.end..].trim_start().starts_with(['%', '€', ':']);
    is_labelled || (is_distinct_id(value) && !is_date && (!is_number || (value.len() > 3 && !is_year && !is_amount)))
}

impl Recording {
    /// Returns the server-generated ids that `text` uses. `text` is an argument of the step at `step_index`, and
    /// `anchors` are values unique to this run.
    pub(super) fn find_server_ids(&self, text: &str, step_index: usize, anchors: &[String]) -> Vec<ServerId> {
        if !contains_digit(text) {
            return Vec::new();
        }
        let sign_in_index = self.steps.iter().position(|step| step.sign_in.is_some());
        let is_write = |index: &usize| !self.steps[*index].write_urls.is_empty() && Some(*index) != sign_in_index;
        let Some(first_write) = (0..step_index).find(is_write) else { return Vec::new() };
        let mut ids: Vec<ServerId> = Vec::new();
        for range in find_token_ranges(text).into_iter().take(20) {
            let value = &text[range.clone()];
            let is_typed =
                |step: &RecordedStep| step.get_typed_text().is_some_and(|typed| contains_whole_word(typed, value));
            let is_own =
                anchors.iter().any(|anchor| value.contains(anchor)) || ids.iter().any(|id| id.value.contains(value));
            if is_own || (is_distinct_id(value) && self.steps[..step_index].iter().any(is_typed)) {
                continue;
            }
            let usage = IdUsage { value, prefix: get_prefix(text, range.start), step_index, first_write, anchors };
            ids.extend(self.find_server_id(&usage));
        }
        ids
    }

    fn find_server_id(&self, usage: &IdUsage) -> Option<ServerId> {
        let next_action = (usage.step_index..self.steps.len()).find(|index| self.steps[*index].is_page_action());
        let count = self.observations.partition_point(|it| it.step_count <= next_action.unwrap_or(self.steps.len()));
        let (earlier, later): (Vec<_>, Vec<_>) =
            self.observations[..count].iter().partition(|it| it.step_count <= usage.first_write);
        let is_shown = |observation: &&Observation| {
            usage.find_in_url(observation).is_some() || usage.find_in_text(observation).next().is_some()
        };
        if earlier.iter().any(is_shown) {
            return None;
        }
        let get_action_index = |observation: &Observation| {
            self.steps[..observation.step_count].iter().rposition(|step| step.is_page_action())
        };
        let create_id = |observation: &Observation, text: &str, range: Range<usize>, mut capture: Value| {
            let action_index = get_action_index(observation).filter(|index| !self.steps[*index].is_dropped)?;
            // A page that was opened by its id cannot be the source of that id.
            if contains_whole_word(&self.steps[action_index].json.to_string(), usage.value) {
                return None;
            }
            // A URL has one id of each kind, but a list needs the unique name of the row to tell its id from others.
            let anchors = if capture["from"] == "url" { &[] } else { usage.anchors };
            capture["pattern"] =
                rehearse_lang::template::escape(&create_pattern(text, range.clone(), anchors, 1)?).into();
            let prefix = get_prefix(text, range.start);
            let prefixes = if is_distinct_id(usage.value) {
                Vec::new()
            } else {
                vec![prefix.into(), usage.prefix.into(), "#".into()]
            };
            let follows_write = !self.steps[action_index].write_urls.is_empty();
            Some(ServerId {
                value: usage.value.into(),
                prefixes,
                action_index,
                capture,
                label: get_label(prefix),
                follows_write,
            })
        };
        let from_url = later.iter().find_map(|observation| {
            let range = usage.find_in_url(observation)?;
            create_id(observation, strip_origin(&observation.url), range, json!({ "from": "url" }))
        });
        from_url.or_else(|| {
            later.iter().find_map(|observation| {
                let text = observation.text.as_deref()?;
                let capture = json!({ "from": "text", "selector": "body" });
                usage
                    .find_in_text(observation)
                    .take(3)
                    .find_map(|range| create_id(observation, text, range, capture.clone()))
            })
        })
    }
}

/// A token in the argument of a step that may be a server-generated id.
struct IdUsage<'a> {
    value: &'a str,
    /// The text before it in the argument.
    prefix: &'a str,
    step_index: usize,
    first_write: usize,
    anchors: &'a [String],
}

impl IdUsage<'_> {
    fn is_in_url_argument(&self) -> bool {
        self.prefix.ends_with(['/', '='])
    }

    fn find_in_url(&self, observation: &Observation) -> Option<Range<usize>> {
        let url = strip_origin(&observation.url);
        find_whole_words(url, self.value).find(|range| {
            let prefix = get_prefix(url, range.start);
            let is_same_usage = prefix.ends_with(self.prefix) && !self.prefix.is_empty();
            let is_labelled = self.prefix.ends_with('#')
                || has_label(self.prefix, ID_LABELS)
                || get_label(prefix).starts_with(&get_label(self.prefix)) && get_label(self.prefix).len() > 2;
            let is_segment = prefix.ends_with(['/', '=']) && !has_label(prefix, QUANTITY_LABELS);
            is_segment && (is_distinct_id(self.value) || is_same_usage || is_labelled)
        })
    }

    fn find_in_text<'o>(&'o self, observation: &'o Observation) -> impl Iterator<Item = Range<usize>> + 'o {
        let text = observation.text.as_deref().unwrap_or_default();
        let is_usable = is_distinct_id(self.value)
            || self.prefix.ends_with('#')
            || self.is_in_url_argument()
            || has_label(self.prefix, ID_LABELS);
        let is_distinct_in_url = self.is_in_url_argument() && is_distinct_id(self.value);
        find_whole_words(text, self.value)
            .filter(move |range| is_usable && (is_distinct_in_url || is_presented_as_id(text, range.clone())))
    }
}
