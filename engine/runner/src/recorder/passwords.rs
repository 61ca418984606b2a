//! Keeps secrets out of a test file. A real one becomes an environment variable, and a password that only has to be
//! wrong or new becomes a generated value.

use indexmap::{IndexMap, IndexSet};
use rehearse_base::secrets::is_secret_name;
use rehearse_base::text::numbered;
use rehearse_browser::FieldKind;
use rehearse_lang::template::{self, Part, Source};
use serde_json::Value;

use super::draft::SessionRecord;
use super::patterns::contains_any;
use super::recording::{RecordedStep, SignInOutcome};
use super::templates::visit_templates;
use super::variables::{UniqueValue, Variables};

const SIGN_UP_WORDS: &str = "sign up|signup|register|create|join|set password|change|reset|add ";

/// The passwords that were typed as literals and need no environment variable, each with what the test types instead.
pub fn find_disposable_passwords(session: &SessionRecord) -> IndexMap<String, UniqueValue> {
    let steps = &session.recording.steps;
    let mut labels: IndexMap<String, Option<&str>> = IndexMap::new();
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.is_password) {
        let Some(password) = step.get_typed_literal().filter(|password| !password.is_empty()) else { continue };
        let later_actions = || steps[index + 1..].iter().filter(|step| step.is_page_action()).take(6);
        let submission = later_actions().find(|step| {
            !step.write_urls.is_empty()
                || matches!(step.sign_in, Some(SignInOutcome::Rejected | SignInOutcome::Accepted { .. }))
        });
        let is_confirmed =
            later_actions().next().is_some_and(|next| next.is_password && next.json["text"] == step.json["text"]);
        let is_sign_up = submission.is_some_and(|step| contains_any(&step.target.name, SIGN_UP_WORDS));
        let is_only_password =
            !later_actions().take_while(|step| step.write_urls.is_empty()).any(|step| step.is_password);
        let is_new =
            step.get_field_kind() == Some(FieldKind::NewPassword) || is_confirmed || (is_sign_up && is_only_password);
        let is_rejected = submission.is_some_and(|step| matches!(step.sign_in, Some(SignInOutcome::Rejected)));
        let label = if is_new { Some("new password") } else { is_rejected.then_some("wrong password") };
        // A new password stays disposable when it is then used to sign in. A rejected one does not.
        let known_label = labels.entry(password).or_insert(label);
        if *known_label == Some("wrong password") && label.is_none() {
            *known_label = None;
        }
    }
    let is_real = |password: &String| {
        session.recording.declared_secrets.contains(password) || session.find_secret_variable(password).is_some()
    };
    let disposable = labels.into_iter().filter(|(password, _)| !is_real(password));
    disposable.filter_map(|(password, label)| Some((password.clone(), create_stand_in(&password, label?)))).collect()
}

/// Creates a generated value with the length and the character classes of `password`, so that it passes and fails the
/// same rules. It has none of the password's characters, in case that is a real one with a typing mistake.
fn create_stand_in(password: &str, label: &str) -> UniqueValue {
    let classes = [
        (password.contains(char::is_uppercase), 'Q'),
        (password.contains(char::is_numeric), '7'),
        (password.contains(|character: char| !character.is_alphanumeric()), '!'),
    ];
    let prefix: String = classes.into_iter().filter(|(is_used, _)| *is_used).map(|(_, sample)| sample).collect();
    let length = password.chars().count().saturating_sub(prefix.len()).clamp(1, 64);
    let generator = if password.contains(char::is_lowercase) { "unique" } else { "digits" };
    let placeholder = format!("${{{{{generator}:{length}}}}}");
    UniqueValue { key: password.into(), prefix, placeholder, suffix: String::new(), label: label.into() }
}

/// Replaces the secrets in the steps of one test.
pub struct SecretReplacer<'a> {
    session: &'a SessionRecord,
    disposable_passwords: IndexMap<String, UniqueValue>,
    /// Environment variables that other accounts use.
    reserved_names: Vec<String>,
    /// The environment variables that stand for secrets, with the values that the session used.
    pub env_values: IndexMap<String, String>,
    /// Every environment variable that the steps read.
    pub env_names: IndexSet<String>,
    pub has_stand_ins: bool,
}

impl<'a> SecretReplacer<'a> {
    pub fn new(
        session: &'a SessionRecord,
        disposable_passwords: IndexMap<String, UniqueValue>,
        reserved_names: Vec<String>,
    ) -> Self {
        Self {
            session,
            disposable_passwords,
            reserved_names,
            env_values: IndexMap::new(),
            env_names: IndexSet::new(),
            has_stand_ins: false,
        }
    }

    /// Supplies the environment variable `name`, which a shared flow reads, unless the environment has it.
    pub fn supply_variable(&mut self, name: &str, value: Option<String>) {
        self.env_names.insert(name.into());
        if let Some(value) = value.filter(|_| !self.session.env.contains_key(name)) {
            self.env_values.insert(name.into(), value);
        }
    }

    /// `recorded` is the step that `step` was made from.
    pub fn replace_secrets(&mut self, step: &mut Value, recorded: &RecordedStep, variables: &mut Variables) {
        visit_templates("", step, &mut |key, text| {
            let is_password = key == "text" && recorded.is_password;
            *text = template::map_literals(text, |literal| match is_password {
                true => self.format_variable(literal, variables),
                false => self.replace_in_literal(literal, key, variables),
            });
            for part in template::parts(text) {
                if let Part::Hole { source: Source::Env(name), .. } = part {
                    self.env_names.insert(name.into());
                }
            }
        });
    }

    fn replace_in_literal(&mut self, literal: &str, key: &str, variables: &mut Variables) -> String {
        /// Stands for the `$` of a variable while the literal `${` is escaped.
        const DOLLAR: &str = "\u{e003}";
        let replaced = self.session.secrets.replace(literal, |found| {
            // A word such as "wrong" is in a message or a selector for its own reasons.
            if self.disposable_passwords.contains_key(found) && found.chars().all(char::is_alphabetic) {
                return found.into();
            }
            // A variable is encoded again when it is put into a URL.
            let decoded = percent_encoding::percent_decode_str(found).decode_utf8_lossy();
            self.format_variable(if key == "url" { &decoded } else { found }, variables).replacen('$', DOLLAR, 1)
        });
        template::escape(&replaced).replace(DOLLAR, "$")
    }

    fn format_variable(&mut self, secret: &str, variables: &mut Variables) -> String {
        if let Some(stand_in) = self.disposable_passwords.get(secret) {
            self.has_stand_ins = true;
            return format!("${{{}}}", variables.get_whole_name(stand_in));
        }
        format!("${{env.{}}}", self.get_env_name(secret))
    }

    /// Returns the secret variable that already holds `secret`, or else a name that nothing uses.
    fn get_env_name(&mut self, secret: &str) -> String {
        let own_name = self.env_values.iter().find(|(_, value)| *value == secret).map(|(name, _)| name);
        let known_name = own_name.or_else(|| self.session.find_secret_variable(secret)).cloned();
        let name = known_name.unwrap_or_else(|| {
            let is_typed =
                |step: &RecordedStep| step.is_password && step.get_typed_literal().as_deref() == Some(secret);
            let stem = if self.session.recording.steps.iter().any(is_typed) { "APP_PASSWORD" } else { "APP_SECRET" };
            let is_used = |name: &String| {
                self.session.env.contains_key(name)
                    || self.env_values.contains_key(name)
                    || self.reserved_names.contains(name)
            };
            numbered(stem, '_').find(|name| !is_used(name)).unwrap_or_default()
        });
        self.env_values.insert(name.clone(), secret.into());
        name
    }
}

impl SessionRecord {
    /// Returns the name of a secret environment variable whose value is `secret`.
    fn find_secret_variable(&self, secret: &str) -> Option<&String> {
        let is_secret = |name: &String| is_secret_name(name) || self.settings.secrets.contains(name);
        self.env.iter().find(|(name, value)| *value == secret && is_secret(name)).map(|(name, _)| name)
    }
}
