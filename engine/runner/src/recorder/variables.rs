//! The variables of a test that is being written: their names, and the values that are generated in each run.

use std::collections::HashSet;

use indexmap::IndexMap;
use rehearse_base::text::numbered;
use rehearse_lang::generator::{Generator, UNIQUE_LENGTH};
use rehearse_lang::template;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::patterns::find_word_ranges;

/// A shorter fragment of a random number counts only at the start or the end of that number.
const MIN_INNER_FRAGMENT_LENGTH: usize = 6;
const MIN_FRAGMENT_LENGTH: usize = 4;

/// A value that the session's code generated.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
pub enum GeneratedValue {
    /// A result of `unique()`.
    Unique(String),
    Uuid(String),
    /// A time or a random number in one radix, of which the code may use any part.
    Fragments(String),
}

impl GeneratedValue {
    /// Returns the generated letters of a result of `unique()`.
    pub(super) fn get_unique_suffix(&self) -> Option<&str> {
        let Self::Unique(value) = self else { return None };
        value.get(value.len().checked_sub(UNIQUE_LENGTH)?..)
    }

    /// Whether `text` was made from this value.
    pub(super) fn is_part_of(&self, text: &str) -> bool {
        self.get_unique_suffix().is_some_and(|suffix| text.contains(suffix)) || self.find_fragment(text).is_some()
    }

    /// Returns the longest part of this value that `text` contains, and the generator of values like that part.
    pub(super) fn find_fragment<'t>(&self, text: &'t str) -> Option<(&'t str, Generator)> {
        let source = match self {
            Self::Unique(_) => return None,
            Self::Uuid(uuid) if let Some(start) = text.find(uuid) => {
                return Some((&text[start..start + uuid.len()], Generator::Uuid));
            }
            Self::Uuid(uuid) => uuid.replace('-', ""),
            Self::Fragments(digits) => digits.clone(),
        };
        let lowercase = text.to_ascii_lowercase();
        let find_with_length = |length: usize| {
            let last_start = source.len() - length;
            let starts = (0..=last_start)
                .filter(|start| length >= MIN_INNER_FRAGMENT_LENGTH || *start <= 2 || *start == last_start);
            let start = starts
                .filter_map(|start| source.get(start..start + length))
                .find_map(|fragment| lowercase.find(fragment))?;
            text.get(start..start + length)
        };
        // Most texts contain no fragment, which the shortest lengths show.
        find_with_length(MIN_FRAGMENT_LENGTH.min(source.len()))
            .or_else(|| find_with_length(MIN_INNER_FRAGMENT_LENGTH.min(source.len())))?;
        let fragment = (MIN_FRAGMENT_LENGTH..=source.len()).rev().find_map(find_with_length)?;
        let length = fragment.len();
        let is_hexadecimal = fragment.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_uppercase = fragment.bytes().any(|byte| byte.is_ascii_uppercase());
        Some((
            fragment,
            if is_hexadecimal || is_uppercase { Generator::Digits { length } } else { Generator::Unique { length } },
        ))
    }
}

/// A value that each run generates, between two fixed texts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct UniqueValue {
    /// The text of the session that identifies it.
    pub key: String,
    pub prefix: String,
    /// The placeholder that generates the varying part.
    pub placeholder: String,
    pub suffix: String,
    /// A text to name its variable after.
    pub label: String,
}

#[derive(Default)]
struct UniqueNames {
    whole: Option<String>,
    generated_part: Option<String>,
}

#[derive(Default)]
pub struct Variables {
    used_names: HashSet<String>,
    unique_values: IndexMap<UniqueValue, UniqueNames>,
}

impl Variables {
    /// `reserved_names` are the variables that the test already has.
    pub fn new(reserved_names: impl IntoIterator<Item = String>) -> Self {
        Self { used_names: reserved_names.into_iter().collect(), ..Self::default() }
    }

    /// Returns an unused name made from the first words of `label`.
    pub fn allocate_name(&mut self, label: &str) -> String {
        let stem = create_identifier(label).unwrap_or_else(|| "value".into());
        let name = numbered(&stem, '_').find(|name| !self.used_names.contains(name)).unwrap_or_default();
        self.used_names.insert(name.clone());
        name
    }

    /// Returns the variable that holds the whole of `value`.
    pub fn get_whole_name(&mut self, value: &UniqueValue) -> String {
        self.get_unique_name(value, &value.label, |names| &mut names.whole)
    }

    /// Returns the variable that holds only the generated part of `value`.
    pub fn get_generated_part_name(&mut self, value: &UniqueValue) -> String {
        let stem = create_identifier(&value.label).unwrap_or_else(|| "unique".into());
        self.get_unique_name(value, &format!("{stem} suffix"), |names| &mut names.generated_part)
    }

    fn get_unique_name(
        &mut self,
        value: &UniqueValue,
        label: &str,
        select: fn(&mut UniqueNames) -> &mut Option<String>,
    ) -> String {
        if let Some(name) = select(self.unique_values.entry(value.clone()).or_default()) {
            return name.clone();
        }
        let name = self.allocate_name(label);
        *select(self.unique_values.entry(value.clone()).or_default()) = Some(name.clone());
        name
    }

    /// Returns the entries of `vars`.
    pub fn get_definitions(&self) -> Map<String, Value> {
        let mut definitions = Map::new();
        for (value, UniqueNames { whole, generated_part }) in &self.unique_values {
            let mut varying_part = value.placeholder.clone();
            if let Some(name) = generated_part {
                definitions.insert(name.clone(), varying_part.into());
                varying_part = format!("${{{name}}}");
            }
            if let Some(name) = whole {
                let text = [template::escape(&value.prefix), varying_part, template::escape(&value.suffix)].concat();
                definitions.insert(name.clone(), text.into());
            }
        }
        definitions
    }
}

/// Joins the first words of `label` with underscores. Returns `None` if it has no word that starts with a letter.
pub fn create_identifier(label: &str) -> Option<String> {
    let words = find_word_ranges(label).into_iter().map(|range| label[range].to_lowercase());
    let words: Vec<_> =
        words.filter(|word| word.starts_with(char::is_alphabetic) && template::is_name(word)).take(4).collect();
    Some(words.join("_")).filter(|name| !name.is_empty() && name != "env" && name != "vars")
}
