//! Works out which part of a grabbed value the code used, so that a capture can read that part in a later run.

use rehearse_base::text::{clip, of_json};
use rehearse_lang::number::{find_number_ranges, parse_only_number};
use serde_json::Value;

use super::patterns::{contains_digit, create_pattern, find_whole_words, find_word_ranges};
use super::recording::RecordedStep;

/// Values past this many in a grabbed list or object are not searched.
const MAX_LEAVES: usize = 500;
const MAX_SEARCHED_WORDS: usize = 100;

/// A part of the value that the step at `grab_index` read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Projection {
    pub grab_index: usize,
    /// The keys that lead to the part in a list or object, each after a dot.
    pub path: String,
    /// The regular expression that extracts the part from the text.
    pub pattern: Option<String>,
}

/// Returns `value` and each value inside it, with its path.
fn list_parts(value: &Value) -> Vec<(String, &Value)> {
    let mut parts = vec![(String::new(), value)];
    let mut index = 0;
    while let Some((path, parent)) = parts.get(index).cloned().filter(|_| parts.len() < MAX_LEAVES) {
        let items = parent.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
        let fields = parent.as_object().into_iter().flatten().map(|(key, field)| (key.clone(), field));
        let children = items.chain(fields).filter(|(key, _)| key.chars().all(|it| it.is_alphanumeric() || it == '_'));
        parts.extend(children.take(MAX_LEAVES).map(|(key, child)| (format!("{path}.{key}"), child)));
        index += 1;
    }
    parts
}

/// A grab, with its index in the recording.
#[derive(Clone, Copy)]
pub struct IndexedGrab<'a> {
    pub index: usize,
    step: &'a RecordedStep,
    pub value: &'a Value,
}

impl<'a> IndexedGrab<'a> {
    pub fn find_at(steps: &'a [RecordedStep], index: usize) -> Option<Self> {
        let step = steps.get(index)?;
        Some(Self { index, step, value: &step.get_grab()?.value })
    }

    pub fn create_projection(&self, path: String) -> Projection {
        Projection { grab_index: self.index, path, pattern: None }
    }

    /// Returns the text that a `pattern` could be applied to. A script's result takes no pattern.
    fn get_searchable_text(&self) -> Option<&'a str> {
        self.value.as_str().filter(|_| self.step.get_action() == "capture")
    }

    /// Returns the projection that gives the text `part`, where that is only a part of the grabbed text.
    pub fn project_substring(&self, part: &str) -> Option<Projection> {
        let text = self.get_searchable_text()?;
        let min_words = usize::from(self.step.json["from"] == "url");
        let pattern =
            find_whole_words(text, part).take(3).find_map(|range| create_pattern(text, range, &[], min_words))?;
        Some(Projection { pattern: Some(pattern), ..self.create_projection(String::new()) })
    }

    /// Returns the projection that gives exactly `expected`.
    pub fn project_value(&self, expected: &Value) -> Option<Projection> {
        let is_equal =
            |part: &Value| part == expected || (!part.is_null() && of_json(part).trim() == of_json(expected));
        let whole_part = list_parts(self.value).into_iter().find(|(_, part)| is_equal(part));
        whole_part.map(|(path, _)| self.create_projection(path)).or_else(|| self.project_substring(expected.as_str()?))
    }

    /// Returns the projection whose only number is `expected`.
    pub fn project_number(&self, expected: f64) -> Option<Projection> {
        let has_number = |text: &str| parse_only_number(text).is_some_and(|number| (number - expected).abs() < 1e-9);
        let is_scalar = |part: &Value| part.is_string() || part.is_number();
        let mut parts = list_parts(self.value).into_iter();
        if let Some((path, _)) = parts.find(|(_, part)| is_scalar(part) && has_number(&of_json(part))) {
            return Some(self.create_projection(path));
        }
        let text = self.get_searchable_text()?;
        let mut ranges = find_number_ranges(text).into_iter().filter(|range| has_number(&text[range.clone()]));
        let range = ranges.next()?;
        // In "3 of 3", the value does not show which number the code read.
        let is_ambiguous = ranges.next().is_some();
        self.project_substring(&text[range]).filter(|_| !is_ambiguous)
    }

    /// Returns each whole text or number of the grabbed value, with its projection.
    pub fn list_scalars(&self) -> Vec<(String, Projection)> {
        let scalars = list_parts(self.value).into_iter().filter(|(_, part)| part.is_string() || part.is_number());
        let texts = scalars.map(|(path, part)| (of_json(part).trim().to_string(), self.create_projection(path)));
        texts.filter(|(text, _)| !text.is_empty()).collect()
    }

    /// Returns the longest run of words of `text` that the grabbed text has too, narrowed to its words with digits
    /// if it has any.
    pub fn find_shared_text<'t>(&self, text: &'t str) -> Option<&'t str> {
        let grabbed = self.get_searchable_text()?;
        let words = find_word_ranges(text);
        let words = &words[..words.len().min(MAX_SEARCHED_WORDS)];
        let is_shared = |first: usize, last: usize| {
            find_whole_words(grabbed, &text[words[first].start..words[last].end]).next().is_some()
        };
        let extend_run = |first: usize| {
            let last = (first..words.len()).rev().find(|last| is_shared(first, *last))?;
            Some(&words[first..=last])
        };
        let has_digit = |word: &&std::ops::Range<usize>| contains_digit(&text[word.start..word.end]);
        let run = (0..words.len())
            .filter_map(extend_run)
            .max_by_key(|run| (run.iter().any(|word| has_digit(&word)), run.len()))?;
        let first = run.iter().find(has_digit).or(run.first())?;
        let last = run.iter().rfind(has_digit).or(run.last())?;
        Some(&text[first.start..last.end])
    }

    /// Names what was read, such as "the text of #total".
    pub fn describe_source(&self) -> String {
        let json = &self.step.json;
        match (json["from"].as_str(), json["selector"].as_str()) {
            (Some(origin), Some(selector)) => format!("the {origin} of {selector}"),
            (Some(origin), None) => format!("the {origin} of the page"),
            (None, _) => {
                format!("the result of the script `{}`", clip(json["code"].as_str().unwrap_or_default(), 2000))
            }
        }
    }
}
