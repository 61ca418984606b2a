//! Which element of today's page is the one that a step used to find. No answer is better than a wrong one.

use std::collections::{HashMap, HashSet};

use rehearse_browser::{Fingerprint, Glance};

use super::wording::{self, Wording};

/// How far ahead of the next the best score must be.
const LEAD: f64 = 0.5;

/// Attributes that say what a control is for.
const IDENTITY: [&str; 9] =
    ["id", "name", "href", "data-testid", "data-test-id", "data-test", "data-action", "onclick", "icon"];

/// A page, with how often each of its lines occurs.
struct Lines<'a> {
    page: &'a Glance,
    counts: HashMap<&'a str, usize>,
}

impl<'a> Lines<'a> {
    fn of(page: &'a Glance) -> Self {
        let mut counts = HashMap::new();
        page.lines.iter().for_each(|line| *counts.entry(line.as_str()).or_default() += 1);
        Self { page, counts }
    }

    /// The element's own line, or the one `offset` from it.
    fn near(&self, element: &Fingerprint, offset: isize) -> Option<&'a str> {
        let index = element.line?.checked_add_signed(offset);
        Some(index.and_then(|index| self.page.lines.get(index)).map_or("", String::as_str))
    }

    fn count(&self, line: Option<&str>) -> usize {
        line.and_then(|line| self.counts.get(line)).copied().unwrap_or(0)
    }
}

struct Comparison<'a> {
    lost: &'a Fingerprint,
    then: Lines<'a>,
    now: Lines<'a>,
    /// The first words around the lost element that stood nowhere else on its page.
    title: Option<&'a String>,
    is_reworded: bool,
}

/// The likely ones of `candidates`, best first.
pub fn rank<T: Copy>(lost: &Fingerprint, then: &Glance, now: &Glance, candidates: &[(T, Fingerprint)]) -> Vec<T> {
    let is_landmark = |text: &&String| {
        let named = format!(" {}", rehearse_lang::selector::quote(text));
        then.lines.iter().filter(|line| line == text || line.ends_with(&named)).count() <= 1
    };
    let unique = || lost.around.iter().filter(is_landmark);
    let title = unique().find(|text| text.contains(char::is_alphabetic)).or_else(|| unique().next());
    let comparison =
        Comparison { lost, then: Lines::of(then), now: Lines::of(now), title, is_reworded: is_reworded(then, now) };
    if !comparison.is_same_page() {
        return Vec::new();
    }
    let mut scored: Vec<_> = candidates.iter().filter_map(|(id, it)| Some((comparison.score(it)?, *id))).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    if matches!(scored[..], [(best, _), (next, _), ..] if best - next < LEAD) {
        return Vec::new();
    }
    scored.into_iter().map(|(_, id)| id).collect()
}

/// What can be done with a control. An element that is none can only be clicked.
fn family(element: &Fingerprint) -> &str {
    match element.role.as_str() {
        _ if ["input password", "input file"].contains(&element.tag.as_str()) => &element.tag,
        "textbox" | "searchbox" | "combobox" | "listbox" | "spinbutton" | "slider" | "radiogroup" => "field",
        "checkbox" | "radio" | "switch" | "menuitemcheckbox" | "menuitemradio" => "choice",
        _ => "button",
    }
}

/// Whether the page has kept its shape but changed many of its words, as a translation does.
fn is_reworded(Glance { lines: then, .. }: &Glance, Glance { lines: now, .. }: &Glance) -> bool {
    then.len() == now.len() && then.iter().zip(now).filter(|(a, b)| a != b).count() > (then.len() / 4).max(2)
}

fn overlap(a: &[String], b: &[String]) -> f64 {
    let (a, b): (HashSet<_>, HashSet<_>) = (a.iter().collect(), b.iter().collect());
    a.intersection(&b).count() as f64 / a.union(&b).count().max(1) as f64
}

impl Comparison<'_> {
    /// On another page, such as an error page, the locator is not what is wrong.
    fn is_same_page(&self) -> bool {
        let path = |lines: &Lines| url::Url::parse(&lines.page.url).map(|url| url.path().to_string()).ok();
        path(&self.then) == path(&self.now) || overlap(&self.then.page.lines, &self.now.page.lines) >= 0.5
    }

    /// `None` for an element that is not the lost one, however much it looks like it.
    fn score(&self, found: &Fingerprint) -> Option<f64> {
        let Self { lost, then, now, .. } = self;
        let is_kept = |name: &str| lost.attributes.get(name).map(|value| found.attributes.get(name) == Some(value));
        let [agreeing, differing] =
            [true, false].map(|kept| IDENTITY.iter().filter(|name| is_kept(name) == Some(kept)).count());
        let wording = wording::compare(&lost.name, &found.name);
        let is_same_place = lost.path == found.path;
        let is_beside = |side: &isize| then.near(lost, *side).is_some_and(|line| now.near(found, *side) == Some(line));
        let neighbours = match self.is_reworded && is_same_place && lost.line == found.line {
            true => 2,
            false => [-1, 1].into_iter().filter(is_beside).count(),
        };
        let is_same_kind = lost.role == found.role;
        let looks_the_same = is_same_kind && lost.tag == found.tag && lost.classes == found.classes;
        let is_in_its_place = neighbours == 2 || (is_same_place && (neighbours == 1 || looks_the_same));

        // The less the names have in common, the more else must be as it was.
        let has_evidence = match wording {
            Wording::Same => true,
            _ if agreeing > 0 => wording != Wording::Opposed || differing == 0,
            Wording::Extended => is_in_its_place || (differing == 0 && (neighbours > 0 || looks_the_same)),
            Wording::Related => {
                is_same_kind && (is_in_its_place || (differing == 0 && neighbours > 0 && looks_the_same))
            }
            Wording::Unrelated => is_in_its_place && differing == 0 && (looks_the_same || lost.role.is_empty()),
            Wording::Opposed => false,
        };
        let is_unfit = family(lost) != family(found) || (found.disabled && !lost.disabled);
        let is_other_choice = family(lost) == "choice" && is_kept("value") == Some(false) && wording != Wording::Same;
        // Past the end of a cut page, what was there before is not known.
        let may_be_old = then.page.is_cut && agreeing == 0 && wording != Wording::Same;
        let is_elsewhere = is_kept("id") != Some(true) && self.is_in_another_row(found, neighbours);
        if !has_evidence || is_unfit || is_other_choice || may_be_old || is_elsewhere || self.was_there(found) {
            return None;
        }

        let other_attributes =
            lost.attributes.keys().filter(|name| !IDENTITY.contains(&name.as_str()) && is_kept(name) == Some(true));
        let terms = [
            (5.0, f64::from(wording == Wording::Same)),
            (1.5, f64::from(wording >= Wording::Related) + f64::from(wording == Wording::Extended)),
            (4.0, agreeing.min(2) as f64),
            (-1.0, differing as f64),
            (1.5, neighbours as f64),
            (1.5, overlap(&lost.around, &found.around)),
            (1.0, other_attributes.count().min(2) as f64),
            (1.0, overlap(&lost.classes, &found.classes)),
            (1.0, f64::from(is_same_place)),
            (0.5, f64::from(lost.tag == found.tag)),
            (1.0, f64::from(!found.role.is_empty())),
        ];
        Some(terms.iter().map(|(weight, value)| weight * value).sum())
    }

    /// What stood on the page beside the lost element cannot be it.
    fn was_there(&self, found: &Fingerprint) -> bool {
        let line = self.now.near(found, 0);
        line != self.then.near(self.lost, 0) && self.now.count(line).max(1) <= self.then.count(line)
    }

    /// An element in a row, or with twins, is known by what it belongs to.
    fn is_in_another_row(&self, found: &Fingerprint, neighbours: usize) -> bool {
        let Self { lost, then, now, .. } = self;
        let line = then.near(lost, 0);
        let is_a_remaining_twin = now.near(found, 0) == line && now.count(line) < then.count(line) && neighbours < 2;
        let needs_title = lost.in_row || (then.count(line) > 1 && !lost.name.is_empty());
        is_a_remaining_twin || (needs_title && self.title.is_none_or(|title| !found.around.contains(title)))
    }
}
