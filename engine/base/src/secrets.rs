//! The one place that knows what is secret and how to mask it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::env::Env;

pub const MASK: &str = "***";

/// A shorter secret is masked only as a whole word, or "1234" would hide parts of ids and prices.
pub const MIN_EMBEDDED_BYTES: usize = 6;

/// Whether a variable, field or parameter is named like a key, token or password.
pub fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["password", "passwd", "passphrase", "secret", "token", "apikey", "credential", "credentials", "authorization"];
    const WORDS: [&str; 4] = ["key", "pass", "pwd", "pw"];
    // The shell's own names for the working directory.
    if matches!(name, "PWD" | "OLDPWD") {
        return false;
    }
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if !c.is_alphabetic() || (after_lower && c.is_uppercase()) {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase().filter(|c| c.is_alphabetic()));
        after_lower = c.is_lowercase();
    }
    spaced.split(' ').any(|word| WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

/// Whether a cookie or stored value is named like a secret, or like the proof of a login.
pub fn is_login_name(name: &str) -> bool {
    is_secret_name(name) || ["sess", "sid", "auth", "jwt"].iter().any(|part| name.to_lowercase().contains(part))
}

/// The secret values of one session or run. Clones share what they learn.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Known>>);

#[derive(Default)]
struct Known {
    values: BTreeSet<String>,
    /// Built when it is next needed.
    finder: OnceLock<Option<AhoCorasick>>,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(MASK)
    }
}

impl Secrets {
    /// Knows the `declared` variables of `env`, and those with a secret's name and a value that could be one.
    pub fn from_env(env: &Env, declared: &[String]) -> Self {
        let secrets = Self::default();
        let likely = |name: &str, value: &str| is_secret_name(name) && value.len() >= MIN_EMBEDDED_BYTES;
        let chosen = env.iter().filter(|(name, value)| declared.contains(name) || likely(name, value));
        secrets.extend(chosen.map(|(_, value)| value.as_str()));
        secrets
    }

    pub fn add(&self, value: &str) {
        self.extend([value]);
    }

    /// A page sees each beginning of what is typed key by key. Those that could be a plain word are left alone.
    pub fn add_typed(&self, value: &str) {
        let beginnings = value.char_indices().take(64).map(|(end, _)| &value[..end]);
        let is_telling = |part: &&str| part.len() >= MIN_EMBEDDED_BYTES && !part.chars().all(char::is_alphabetic);
        self.extend(beginnings.filter(is_telling).chain([value]));
    }

    /// Adds the values of fields such as `password` and `access_token`, at any depth, that have at least `min_bytes`.
    pub fn add_fields(&self, json: &serde_json::Value, min_bytes: usize) {
        json.as_array().into_iter().flatten().take(100).for_each(|item| self.add_fields(item, min_bytes));
        for (name, value) in json.as_object().into_iter().flatten() {
            match value.as_str().filter(|text| text.len() >= min_bytes && !text.contains("${")) {
                Some(text) if name != "key" && is_secret_name(name) => self.add(text),
                _ => self.add_fields(value, min_bytes),
            }
        }
    }

    /// Adds each JSON Web Token in `text`.
    pub fn add_json_web_tokens(&self, text: &str) {
        let is_separator = |character: char| !character.is_ascii_alphanumeric() && !"-_.".contains(character);
        let is_token = |word: &&str| word.starts_with("eyJ") && word.matches('.').count() >= 2;
        self.extend(text.split(is_separator).filter(is_token));
    }

    fn extend<'a>(&self, values: impl IntoIterator<Item = &'a str>) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let before = known.values.len();
        // Masking one character wherever it stands would give it away.
        known.values.extend(values.into_iter().filter(|value| value.trim().chars().nth(1).is_some()).map(String::from));
        if known.values.len() > before {
            known.finder.take();
        }
    }

    pub fn values(&self) -> Vec<String> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).values.iter().cloned().collect()
    }

    /// How many secrets are known. It only grows.
    pub fn count(&self) -> usize {
        self.0.read().unwrap_or_else(PoisonError::into_inner).values.len()
    }

    /// Masks what an app keeps in the browser under `name`. Nobody has said which of it is secret, so whatever is
    /// named like a credential, or looks like a token, is taken for one.
    pub fn mask_stored(&self, name: &str, value: &str) -> String {
        fn is_like_token(word: &str) -> bool {
            word.len() >= if word.contains(|c: char| c.is_ascii_digit()) { 8 } else { 16 }
        }
        fn walk(secrets: &Secrets, name: &str, value: &mut serde_json::Value) {
            use serde_json::Value;
            match value {
                _ if is_login_name(name) && !value.is_object() => *value = MASK.into(),
                Value::Array(items) => items.iter_mut().for_each(|item| walk(secrets, name, item)),
                Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| walk(secrets, name, field)),
                Value::String(text) if text.split(' ').any(is_like_token) => *text = MASK.into(),
                Value::String(text) => *text = secrets.mask(text),
                _ => {}
            }
        }
        let parsed = serde_json::from_str(value).ok().filter(|it: &serde_json::Value| it.is_object() || it.is_array());
        let mut value = parsed.unwrap_or_else(|| value.into());
        walk(self, name, &mut value);
        self.mask(&crate::text::of_json(&value))
    }

    pub fn mask(&self, text: &str) -> String {
        self.replace(text, |_| MASK.into())
    }

    /// Masks every string in a JSON value.
    pub fn mask_json(&self, value: &mut serde_json::Value) {
        use serde_json::Value;
        match value {
            Value::String(text) => *text = self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field)),
            _ => {}
        }
    }

    /// Replaces each stretch of `text` that holds a secret, in any of its encodings.
    pub fn replace(&self, text: &str, mut with: impl FnMut(&str) -> String) -> String {
        let mut result = String::with_capacity(text.len());
        let mut copied = 0;
        for found in self.find(text) {
            result.push_str(&text[copied..found.start]);
            copied = found.end;
            result.push_str(&with(&text[found]));
        }
        result + &text[copied..]
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let build =
            || AhoCorasick::new(known.values.iter().flat_map(|value| forms(value)).collect::<BTreeSet<_>>()).ok();
        let finder = known.finder.get_or_init(build);
        let whole_word = |at: &Range<usize>| {
            !text[..at.start].ends_with(char::is_alphanumeric) && !text[at.end..].starts_with(char::is_alphanumeric)
        };
        let found = finder.iter().flat_map(|finder| finder.find_overlapping_iter(text)).map(|found| found.range());
        let mut found: Vec<_> = found.filter(|at| at.len() >= MIN_EMBEDDED_BYTES || whole_word(at)).collect();
        found.extend(in_urls(text));
        found.sort_by_key(|at| at.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = kept.end.max(if overlaps { next.end } else { 0 });
            overlaps
        });
        found
    }
}

/// The credentials that URLs carry: a password before the host, and long values of parameters with a secret's name.
fn in_urls(text: &str) -> impl Iterator<Item = Range<usize>> {
    const MIN_TOKEN_BYTES: usize = 8;
    let length = |from: usize, ends: &str| {
        let is_end = |c: char| c.is_whitespace() || "\"'<>`".contains(c) || ends.contains(c);
        text[from..].find(is_end).unwrap_or(text.len() - from)
    };
    let passwords = text.match_indices("://").filter_map(move |(at, _)| {
        let authority = &text[at + 3..][..length(at + 3, "/?#")];
        Some(at + 4 + authority.find(':')?..at + 3 + authority.rfind('@')?).filter(|password| !password.is_empty())
    });
    let parameters = text.match_indices(['?', '&', '#']).filter_map(move |(at, _)| {
        let pair = &text[at + 1..][..length(at + 1, "?&#")];
        let (name, value) =
            pair.split_once('=').filter(|(name, value)| value.len() >= MIN_TOKEN_BYTES && is_secret_name(name))?;
        Some(at + 2 + name.len()..at + 2 + name.len() + value.len())
    });
    // A variable's name is what a test writes in place of the secret.
    passwords.chain(parameters).filter(|found| !text[found.clone()].starts_with("${"))
}

/// The ways in which `value` turns up in URLs, forms, JSON, HTML, headers and text with its spaces tidied.
fn forms(value: &str) -> Vec<String> {
    const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    const JAVASCRIPT: &AsciiSet = &COMPONENT.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');
    const QUERY: &AsciiSet = &percent_encoding::CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\'');
    let json = serde_json::Value::from(value).to_string();
    let html = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut forms = vec![
        value.to_string(),
        crate::text::one_line(value),
        json[1..json.len() - 1].to_string(),
        html.replace('"', "&quot;"),
        html,
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
    ];
    forms.extend([COMPONENT, JAVASCRIPT, QUERY].map(|set| utf8_percent_encode(value, set).to_string()));
    // Output is often cut down to its last lines.
    forms.extend(value.lines().map(str::trim).filter(|line| line.len() >= MIN_EMBEDDED_BYTES).map(String::from));
    // Inside longer base64, such as Basic credentials, the value starts at any of three offsets.
    for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
        for offset in 0..3 {
            let encoded = engine.encode([&[0, 0][..offset], value.as_bytes()].concat());
            let own = encoded.get((offset * 4).div_ceil(3)..(offset + value.len()) * 4 / 3);
            forms.extend(own.filter(|own| own.len() >= MIN_EMBEDDED_BYTES).map(String::from));
        }
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knowing(values: &[&str]) -> Secrets {
        let secrets = Secrets::default();
        secrets.extend(values.iter().copied());
        secrets
    }

    #[test]
    fn names_are_judged_by_their_words() {
        for name in ["APP_PASSWORD", "apiKey", "github-token", "PGPASSWORD", "db_pass", "password2", "MYSQL_PWD"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["PWD", "keyboard", "passenger", "monkey", "TOKENIZERS_PARALLELISM", "author"] {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn encoded_forms_are_masked() {
        let secrets = knowing(&["p@ss \"wörd\"&1"]);
        for text in ["p%40ss%20%22w%C3%B6rd%22%261", "p%40ss+%22w%C3%B6rd%22%261", r#"p@ss \"wörd\"&1"#] {
            assert_eq!(secrets.mask(&format!("a={text};")), "a=***;");
        }
        for user in ["a", "ab", "abc"] {
            let basic = STANDARD_NO_PAD.encode(format!("{user}:p@ss \"wörd\"&1"));
            assert!(secrets.mask(&basic).len() < 12, "{}", secrets.mask(&basic));
        }
    }

    #[test]
    fn credentials_in_urls_are_masked_without_being_known() {
        let masked = Secrets::default().mask("GET http://me:pw@host:80/a?key=red&access_token=0123456789#top");
        assert_eq!(masked, "GET http://me:***@host:80/a?key=red&access_token=***#top");
    }

    #[test]
    fn overlapping_secrets_leave_nothing_behind() {
        assert_eq!(knowing(&["abcdefgh", "efghijkl"]).mask("<abcdefghijkl>"), "<***>");
    }

    #[test]
    fn short_secrets_are_masked_as_whole_words() {
        assert_eq!(knowing(&["1234"]).mask("pin 1234, order 512345"), "pin ***, order 512345");
    }
}
