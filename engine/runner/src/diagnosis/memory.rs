//! What a test saw the last time that it passed.

use std::collections::{BTreeSet, HashMap};

use rehearse_base::secrets::{MASK, Secrets};
use rehearse_browser::{Fingerprint, Glance, Sighting};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Origin;

/// A test remembers no more steps once it has this many, or its pages have this much text.
const MAX_STEPS: usize = 1000;
const MAX_BYTES: usize = 2 << 20;
const MAX_ERRORS: usize = 100;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Steps in a row often see the same one.
    pages: Vec<Glance>,
    /// By file, description and occurrence, which outlast edits elsewhere in the file.
    steps: HashMap<String, Vec<Seen>>,
    /// The console errors and failed requests that did not keep the test from passing.
    errors: BTreeSet<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Seen {
    selector: String,
    page: usize,
    element: Option<Fingerprint>,
}

impl Memory {
    /// The page at that step and, if `selector` matched one there, its element.
    pub(super) fn at(&self, step: &str, selector: &str) -> Option<(&Glance, Option<&Fingerprint>)> {
        let all = self.steps.get(step)?;
        let own = all.iter().find(|seen| seen.selector == selector);
        Some((self.pages.get(own.or(all.first())?.page)?, own.and_then(|seen| seen.element.as_ref())))
    }

    pub(super) fn had_error(&self, error: &str) -> bool {
        self.errors.contains(error)
    }
}

/// A memory in the making.
#[derive(Default)]
pub struct Notebook {
    memory: Memory,
    /// How often each step has passed so far.
    passes: HashMap<String, usize>,
    bytes: usize,
}

impl Notebook {
    /// The name of this turn of `step`, if it has not passed yet.
    pub(super) fn key(&self, step: &Origin) -> String {
        let name = Self::name(step);
        format!("{name}\n{}", self.passes.get(&name).unwrap_or(&0))
    }

    fn name(step: &Origin) -> String {
        format!("{}\n{}", step.file, step.description)
    }

    pub fn is_full(&self) -> bool {
        self.memory.steps.len() >= MAX_STEPS || self.bytes >= MAX_BYTES
    }

    pub fn note(&mut self, step: &Origin, sightings: Vec<Sighting>) {
        if sightings.is_empty() {
            return;
        }
        let mut all: Vec<Seen> = Vec::new();
        for Sighting { selector, glance, element } in sightings {
            if all.iter().any(|seen| seen.selector == selector) {
                continue;
            }
            if self.memory.pages.last() != Some(&glance) {
                self.bytes += glance.lines.iter().map(String::len).sum::<usize>();
                self.memory.pages.push(glance);
            }
            all.push(Seen { selector, page: self.memory.pages.len() - 1, element });
        }
        self.memory.steps.insert(self.key(step), all);
        *self.passes.entry(Self::name(step)).or_default() += 1;
    }

    pub fn note_error(&mut self, error: &str) {
        if self.memory.errors.len() < MAX_ERRORS {
            self.memory.errors.insert(error.into());
        }
    }

    /// Masked only now, when every secret is known.
    pub fn finish(self, secrets: &Secrets) -> Option<Memory> {
        let Memory { mut pages, steps, errors } = self.memory;
        pages.iter_mut().for_each(|page| mask_page(page, secrets));
        let mask_step = |(key, mut all): (String, Vec<Seen>)| {
            for seen in &mut all {
                seen.selector = secrets.mask(&seen.selector);
                seen.element.iter_mut().for_each(|element| mask_element(element, secrets));
            }
            (secrets.mask(&key), all)
        };
        let errors = errors.iter().map(|error| secrets.mask(error)).collect();
        (!pages.is_empty()).then(|| Memory { pages, steps: steps.into_iter().map(mask_step).collect(), errors })
    }
}

/// A page may show a token that no step ever names. Anything like one is kept only as a short digest.
fn conceal(text: &str, secrets: &Secrets) -> String {
    const MIN_TOKEN_BYTES: usize = 20;
    let is_in_token = |c: char| c.is_ascii_alphanumeric() || "-_+".contains(c);
    let digest = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_in_token(c));
        match word.len() >= MIN_TOKEN_BYTES && word.contains(|c: char| c.is_ascii_digit()) {
            true => {
                format!("{MASK}{:.4}{}", Uuid::new_v5(&Uuid::nil(), word.as_bytes()).to_string(), &piece[word.len()..])
            }
            false => piece.into(),
        }
    };
    secrets.mask(text).split_inclusive(|c| !is_in_token(c)).map(digest).collect()
}

pub(super) fn mask_page(page: &mut Glance, secrets: &Secrets) {
    page.lines.iter_mut().chain([&mut page.url]).for_each(|text| *text = conceal(text, secrets));
}

pub(super) fn mask_element(element: &mut Fingerprint, secrets: &Secrets) {
    let Fingerprint { name, attributes, classes, around, .. } = element;
    attributes.retain(|name, _| !rehearse_base::secrets::is_secret_name(name));
    attributes.values_mut().chain(classes).chain(around).chain([name]).for_each(|text| *text = conceal(text, secrets));
}
