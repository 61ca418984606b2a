//! The rules for values that each run generates anew.

use rehearse_base::paths::slug;
use rehearse_lang::generator::{Generator, UNIQUE_LENGTH};

use super::Substitution;
use super::rule::{Replacement, Rule};
use crate::recorder::recording::RecordedStep;
use crate::recorder::templates::list_templates;
use crate::recorder::variables::{GeneratedValue, UniqueValue};

impl Substitution<'_> {
    pub(super) fn add_generated_rules(&mut self) {
        let steps = &self.recording.steps;
        let get_texts =
            |step: &RecordedStep| list_templates(&step.json).into_iter().filter(|(key, _)| key != "selector");
        let has_fragments = self.recording.generated_values.iter().any(|it| !matches!(it, GeneratedValue::Unique(_)));
        let texts: Vec<_> = steps
            .iter()
            .filter(|_| has_fragments)
            .flat_map(|step| get_texts(step).map(move |(_, text)| (step, text)))
            .collect();
        let mut fragments = Vec::new();
        for generated in &self.recording.generated_values {
            if let (GeneratedValue::Unique(text), Some(suffix)) = (generated, generated.get_unique_suffix()) {
                let prefix = text.trim_suffix(suffix);
                self.add_unique_rules(prefix, suffix, Generator::Unique { length: UNIQUE_LENGTH }, prefix);
            }
            let find_fragment = |(step, text): &'_ (&RecordedStep, String)| {
                generated.find_fragment(text).map(|(fragment, generator)| {
                    (fragment.to_string(), generator, step.target.name.clone(), text.clone())
                })
            };
            fragments.extend(texts.iter().filter_map(find_fragment));
        }
        // Two times from one session share their first digits, which only the longer fragment accounts for.
        fragments.sort_by_key(|(fragment, ..)| std::cmp::Reverse(fragment.len()));
        for (fragment, generator, label, text) in fragments {
            let unexplained = self.anchors.iter().fold(text, |rest, anchor| rest.replace(anchor, " "));
            if unexplained.contains(&fragment) {
                self.add_unique_rules("", &fragment, generator, &label);
            }
        }
    }

    fn add_unique_rules(&mut self, prefix: &str, generated_part: &str, generator: Generator, label: &str) {
        let value = UniqueValue {
            key: generated_part.into(),
            prefix: prefix.into(),
            placeholder: generator.to_string(),
            suffix: String::new(),
            label: label.into(),
        };
        // A variable of the file is not escaped in a selector or a pattern, so it must not hold their syntax.
        if !prefix.is_empty() && is_plain_text(prefix) {
            self.rules.push(Rule::new(&format!("{prefix}{generated_part}"), Replacement::WholeUnique(value.clone())));
        }
        let part = Replacement::GeneratedPart { value: value.clone(), before: String::new(), after: String::new() };
        self.rules.push(Rule::new(generated_part, part));
        self.rules.push(Rule::new(&generated_part.to_uppercase(), Replacement::UppercaseGeneratedPart(value)));
        self.anchors.push(generated_part.into());
    }

    /// Makes the literal that the step at `index` typed unique, also where it appears in a slug or a URL.
    pub(super) fn add_literal_rules(&mut self, index: usize) {
        let Some(step) = self.recording.steps.get(index) else { return };
        let Some(literal) = step.get_typed_literal() else { return };
        let (stem, suffix) =
            literal.split_at(literal.rfind('@').filter(|_| !literal.contains(' ')).unwrap_or(literal.len()));
        let separator = if stem.contains(' ') { " " } else { "" };
        let max_length = step.target.field.and_then(|field| field.max_length).unwrap_or(usize::MAX);
        let kept_length = max_length.saturating_sub(UNIQUE_LENGTH + separator.len() + suffix.len());
        let prefix = stem.chars().take(kept_length).collect::<String>().trim_end().to_string() + separator;
        let placeholder = Generator::Unique { length: UNIQUE_LENGTH.min(max_length) }.to_string();
        let value =
            UniqueValue { key: literal.clone(), prefix, placeholder, suffix: suffix.into(), label: stem.into() };
        if is_plain_text(&literal) {
            self.rules.push(Rule::for_word(&literal, index, Replacement::WholeUnique(value.clone())));
        }
        let spellings: [fn(&str) -> String; 5] = [
            str::to_string,
            str::to_lowercase,
            |text| slug(text) + if text.ends_with(' ') { "-" } else { "" },
            |text| text.replace(' ', "%20").replace('@', "%40"),
            |text| text.replace(' ', "+").replace('@', "%40"),
        ];
        for spell in spellings {
            let part =
                Replacement::GeneratedPart { value: value.clone(), before: spell(&value.prefix), after: spell(suffix) };
            self.rules.push(Rule::for_word(&spell(&literal), index, part));
        }
        self.anchors.push(literal);
    }
}

fn is_plain_text(text: &str) -> bool {
    text.chars().all(|character| character.is_alphanumeric() || " -_.@:".contains(character))
}
