//! Recognises the sign-in at the start of a session, and the later steps that would end that login.

use rehearse_base::secrets::is_login_name;
use rehearse_lang::template::{self, Part, Source};
use serde_json::{Value, json};

use super::draft::{DraftOptions, SessionRecord};
use super::logins::LoginFile;
use super::patterns::contains_any;
use super::recording::{RecordedStep, Recording, SignInOutcome, StepKind};
use super::revision::{LoginMode, Revisions};

const MAX_SIGN_IN_ACTIONS: usize = 12;
/// The controls that may be clicked on the way to a sign-in form.
const LEADING_CONTROL_WORDS: &str = "sign|log|accept|agree|cookie|account|continue|next|email|password|remember|menu";
const SIGN_OUT_URL_WORDS: &str = "logout|log-out|log_out|signout|sign-out|sign_out|logoff";
/// The steps that set up the browser. They stay in the test, before the shared flow.
const SETUP_ACTIONS: [&str; 6] = ["emulate", "resize", "mock", "block", "unmock", "set_cookie"];
const SIGNED_OUT_SELECTOR: &str = r#"input[type=password], :is(a, button):text-matches("^(sign|log) ?in$", "i")"#;

/// The sign-in with which a session begins.
pub struct SignIn {
    pub account: String,
    /// The indexes of the recorded steps that fill in and submit the form. Empty if the session began signed in.
    pub form_indexes: Vec<usize>,
    /// The index of the step that completed the sign-in.
    pub last_index: usize,
    /// An assertion that holds only while signed in.
    pub check: Value,
    /// Whether `check` looks for something that only a signed-in user gets.
    pub has_positive_check: bool,
    pub password_index: Option<usize>,
    cookie_names: Vec<String>,
}

impl SessionRecord {
    /// Returns the sign-in that the session begins with, unless the steps before it are a test of their own.
    pub(super) fn find_sign_in(&self) -> Option<SignIn> {
        let steps = &self.recording.steps;
        let is_complete = |step: &RecordedStep| {
            matches!(step.sign_in, Some(SignInOutcome::Accepted { .. }))
                || matches!(step.kind, StepKind::SharedLogin { .. })
        };
        let last_index = steps.iter().position(is_complete).filter(|_| self.paused_test.is_none())?;
        let mut sign_in = SignIn {
            account: String::new(),
            form_indexes: Vec::new(),
            last_index,
            check: json!({ "type": "element_hidden", "selector": SIGNED_OUT_SELECTOR }),
            has_positive_check: false,
            password_index: None,
            cookie_names: Vec::new(),
        };
        if let StepKind::SharedLogin { account } = &steps[last_index].kind {
            return Some(SignIn { account: account.clone(), ..sign_in });
        }
        if let Some(SignInOutcome::Accepted { signed_in_selector, cookie_names }) = &steps[last_index].sign_in {
            sign_in.cookie_names.clone_from(cookie_names);
            if let Some(selector) =
                signed_in_selector.as_ref().filter(|selector| self.secrets.mask(selector) == **selector)
            {
                sign_in.check = json!({ "type": "element_exists", "selector": template::escape(selector) });
                sign_in.has_positive_check = true;
            }
        }
        // A recording that was cleared still needs the whole of its sign-in.
        let is_kept = |index: &usize| !steps[*index].is_dropped || steps[last_index].is_dropped;
        let is_form_step = |index: &usize| {
            !SETUP_ACTIONS.contains(&steps[*index].get_action()) && steps[*index].get_action() != "capture"
        };
        sign_in.form_indexes = (0..=last_index).filter(is_kept).filter(is_form_step).collect();
        let password_index = sign_in.form_indexes.iter().copied().rfind(|index| steps[*index].is_password)?;
        let username_index = sign_in
            .form_indexes
            .iter()
            .copied()
            .rfind(|index| *index < password_index && steps[*index].get_typed_text().is_some());
        sign_in.password_index = Some(password_index);
        sign_in.account = username_index.map_or_else(|| "default".into(), |index| self.get_account_name(&steps[index]));
        self.is_plain_sign_in(&sign_in, username_index.unwrap_or(password_index)).then_some(sign_in)
    }

    fn get_account_name(&self, username_step: &RecordedStep) -> String {
        let text = username_step.get_typed_text().unwrap_or_default();
        match template::parts(text)[..] {
            [Part::Hole { source: Source::Env(name), .. }] => name.to_lowercase(),
            _ if self.recording.declared_secrets.contains(text) => {
                format!("user-{:.8}", uuid::Uuid::new_v5(&uuid::Uuid::nil(), text.as_bytes()).to_string())
            }
            _ => text.replace("${", ""),
        }
    }

    /// Whether the steps do nothing but sign in. `first_field` is the index of the step that fills the first field.
    fn is_plain_sign_in(&self, sign_in: &SignIn, first_field: usize) -> bool {
        let steps = &self.recording.steps;
        let get_url_before =
            |index: usize| self.recording.get_observation_before(index).map(|observation| &observation.url);
        let is_plain_step = |index: usize| {
            let step = &steps[index];
            let is_on_form_page = index >= first_field
                || steps[index..first_field].iter().all(|step| step.get_action() != "navigate")
                    && get_url_before(index) == get_url_before(first_field);
            let is_earlier_attempt =
                index < sign_in.last_index && matches!(step.sign_in, Some(SignInOutcome::Rejected)) && !step.is_dropped;
            let is_expected_action = match step.get_action() {
                "navigate" | "wait" | "press" | "check" | "uncheck" | "select" | "type" | "keys" => true,
                "click" => {
                    index > first_field
                        || step.target.field.is_some()
                        || contains_any(&step.target.name, LEADING_CONTROL_WORDS)
                }
                "assert" => is_on_form_page,
                _ => false,
            };
            is_expected_action && !is_earlier_attempt && step.retry_blocks.is_empty() && step.input_grabs.is_empty()
        };
        let form_steps: Vec<_> = sign_in
            .form_indexes
            .iter()
            .map(|index| &steps[*index])
            .filter(|step| !step.is_dropped || step.sign_in.is_none())
            .collect();
        let typed_texts: Vec<_> = form_steps.iter().filter_map(|step| step.get_typed_text()).collect();
        let is_generated = |text: &&str| self.recording.generated_values.iter().any(|value| value.is_part_of(text));
        let is_disposable =
            |step: &&RecordedStep| step.get_field_kind() == Some(rehearse_browser::FieldKind::NewPassword);
        let is_sign_up = contains_any(&steps[sign_in.last_index].target.name, "sign up|signup|register|create|join");
        let next_action = steps[sign_in.last_index + 1..].iter().find(|step| step.is_page_action());
        let has_second_factor = !sign_in.has_positive_check
            && next_action.is_some_and(|step| {
                step.get_typed_text().is_some() && contains_any(&step.target.name, "code|otp|token")
            });
        form_steps.first().is_some_and(|step| step.get_action() == "navigate")
            && form_steps.iter().filter(|step| step.is_page_action()).count() <= MAX_SIGN_IN_ACTIONS
            && typed_texts.len() <= 4
            && !typed_texts.iter().any(is_generated)
            && (!form_steps.iter().any(is_disposable) || form_steps.iter().filter(|step| step.is_password).count() == 1)
            && !is_sign_up
            && !has_second_factor
            && sign_in.form_indexes.iter().all(|index| is_plain_step(*index))
    }

    /// Whether a selected step after `sign_in` signs out or types another password, either of which could end the
    /// login of a concurrent test.
    pub(super) fn ends_login(&self, after_index: usize, sign_in: Option<&SignIn>, is_selected: &[bool]) -> bool {
        let steps = &self.recording.steps;
        let is_sign_out = |step: &RecordedStep| {
            let urls = step.write_urls.iter().map(String::as_str).chain(step.json["url"].as_str());
            step.target.is_sign_out || urls.into_iter().any(|url| contains_any(url, SIGN_OUT_URL_WORDS))
        };
        let mut later_steps =
            (after_index + 1..steps.len()).filter(|index| is_selected[*index]).map(|index| &steps[index]);
        let login_cookies =
            sign_in.into_iter().flat_map(|sign_in| &sign_in.cookie_names).filter(|name| is_login_name(name));
        let has_lost_cookie =
            login_cookies.into_iter().any(|name| self.cookie_names.as_ref().is_some_and(|names| !names.contains(name)));
        has_lost_cookie || later_steps.any(|step| step.is_password || is_sign_out(step))
    }
}

/// How the test that is being written signs in.
pub struct LoginPlan {
    pub sign_in: SignIn,
    pub mode: LoginMode,
    /// The file that has the flows of the account, or gets them.
    pub file: Option<LoginFile>,
    /// The path from the test's directory to that of `file`.
    pub directory: String,
    /// Whether the shared flow may end on another page than the session's sign-in did.
    pub lands_elsewhere: bool,
}

impl LoginPlan {
    /// Whether the call of the flow takes the place of the recorded step at `index`.
    pub fn is_in_flow(&self, index: usize, revisions: &Revisions) -> bool {
        let is_sign_in = index == self.sign_in.last_index || self.sign_in.form_indexes.contains(&index);
        self.mode != LoginMode::Inline && (is_sign_in || revisions.login_assertions.contains(&index))
    }

    /// Returns the password, if the session typed it as a literal.
    pub fn get_password(&self, recording: &Recording) -> Option<String> {
        recording.steps[self.sign_in.password_index?].get_typed_literal()
    }

    /// Describes the assertions of the session's sign-in that the existing flow, with `flow_steps`, does not make.
    pub fn describe_unshared_assertions(
        &self,
        session: &SessionRecord,
        revisions: &Revisions,
        flow_steps: &[Value],
    ) -> Vec<String> {
        let recording = &session.recording;
        let indexes = self.sign_in.form_indexes.iter().chain(&revisions.login_assertions);
        let is_unshared = |index: &&usize| {
            recording.steps[**index].is_assertion() && !flow_steps.contains(&recording.steps[**index].json)
        };
        let describe = |index: &usize| {
            format!(
                "`{}` is part of the sign-in, whose shared flow does not have it.",
                recording.describe_step(*index, &session.secrets)
            )
        };
        indexes.filter(is_unshared).map(describe).collect()
    }
}

impl SessionRecord {
    /// Decides how the test signs in, and selects the steps of the sign-in if a range or a cleared recording left them out.
    pub(super) fn plan_login(
        &self,
        options: &DraftOptions,
        revisions: &Revisions,
        is_selected: &mut [bool],
    ) -> Option<LoginPlan> {
        let steps = &self.recording.steps;
        let sign_in = self.find_sign_in()?;
        let first_selected = (sign_in.last_index..steps.len()).find(|index| is_selected[*index])?;
        let is_skipped: Vec<_> = (0..steps.len()).map(|index| index < first_selected).collect();
        if self.ends_login(sign_in.last_index, None, &is_skipped) {
            return None;
        }
        for &index in sign_in.form_indexes.iter().chain([&sign_in.last_index]) {
            is_selected[index] = true;
        }

        let app_files = || options.login_files.iter().filter(|file| file.is_for_app(self.base_url.as_ref()));
        let existing = app_files().find_map(|file| Some((file, file.find_account(&sign_in.account)?)));
        let has_form = !sign_in.form_indexes.is_empty();
        // A restored login would skip the very steps that a test of the sign-in is about.
        let tests_sign_in = has_form
            && !(sign_in.last_index + 1..steps.len()).any(|index| is_selected[index] && steps[index].is_page_action());
        let mut mode = revisions.login_mode;
        if mode == LoginMode::Shared && self.ends_login(sign_in.last_index, Some(&sign_in), is_selected) {
            mode = LoginMode::Own;
        }
        let is_shareable = mode != LoginMode::Inline && (!tests_sign_in || sign_in.has_positive_check);
        let file = existing
            .as_ref()
            .map(|(file, _)| *file)
            .or_else(|| app_files().next())
            .filter(|_| is_shareable || !has_form);
        if has_form && (tests_sign_in || file.is_none()) {
            mode = LoginMode::Inline;
        } else if mode == LoginMode::Inline {
            mode = LoginMode::Own;
        }
        let own_url = sign_in.form_indexes.first().and_then(|index| steps[*index].json["url"].as_str());
        let is_same_start = |flow_steps: &[Value]| {
            let flow_url = flow_steps.first().and_then(|step| step["url"].as_str());
            let resolve = |url: Option<&str>| url?.parse().ok().or_else(|| self.base_url.as_ref()?.join(url?).ok());
            resolve(flow_url) == resolve(own_url)
        };
        let lands_elsewhere = has_form
            && mode != LoginMode::Inline
            && existing.as_ref().is_some_and(|(_, flows)| !is_same_start(&flows.form_steps));
        Some(LoginPlan {
            sign_in,
            mode,
            file: file.cloned(),
            directory: options.login_directory.clone(),
            lands_elsewhere,
        })
    }
}
