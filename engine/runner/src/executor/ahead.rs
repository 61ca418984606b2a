//! Looks at the steps to come: for a check on an exit code or HTTP status, so that a bad one that nothing checks fails
//! its own step; and for a capture into a secret, so that the output it comes from is never shown.

use std::collections::BTreeSet;

use rehearse_base::secrets::is_secret_name;
use rehearse_lang::load::TestFile;
use rehearse_lang::{Action, Check, Claim, Origin, Place, Step};

/// What the steps after the current one do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ahead {
    pub checks_exit_code: bool,
    pub checks_status: bool,
    pub waits_next: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    ExitCode,
    Status,
}

impl Ahead {
    /// The view from just before `steps`, when `self` is the view from after them.
    pub fn before<'a>(self, steps: impl Iterator<Item = &'a Step> + Clone) -> Self {
        // Nobody checks a command's exit code this many steps later, and looking further would be quadratic.
        let steps = steps.take(200);
        let next = steps.clone().next().map(|step| &step.action);
        Self {
            checks_exit_code: is_checked(steps.clone(), Subject::ExitCode).unwrap_or(self.checks_exit_code),
            checks_status: is_checked(steps, Subject::Status).unwrap_or(self.checks_status),
            waits_next: matches!(
                next,
                Some(Action::Wait {
                    condition: Some(Check { claim: Claim::OutputContains { .. }, not: false, .. }),
                    ..
                })
            ),
        }
    }

    /// The view from just before `check`.
    pub fn before_check(self, check: &Check) -> Self {
        Self {
            checks_exit_code: self.checks_exit_code || subject(check) == Some(Subject::ExitCode),
            checks_status: self.checks_status || subject(check) == Some(Subject::Status),
            waits_next: false,
        }
    }
}

fn subject(check: &Check) -> Option<Subject> {
    match check.claim {
        Claim::ExitCode { .. } => Some(Subject::ExitCode),
        Claim::Status { .. } => Some(Subject::Status),
        _ => None,
    }
}

/// Whether `steps` may check it before replacing it, or `None` if they do neither. A "may" that does not come true
/// is caught when the next command or the end of the test finds the value still unchecked.
fn is_checked<'a>(mut steps: impl Iterator<Item = &'a Step>, wanted: Subject) -> Option<bool> {
    steps.find_map(|step| match &step.action {
        Action::Assert { assertion: check }
        | Action::Wait { condition: Some(check), .. }
        | Action::If { condition: check, .. }
        | Action::Loop { condition: check, .. }
            if subject(check) == Some(wanted) =>
        {
            Some(true)
        }
        Action::Capture(capture) => [(Origin::ExitCode, Subject::ExitCode), (Origin::Status, Subject::Status)]
            .contains(&(capture.from, wanted))
            .then_some(true),
        Action::Exec(_) if wanted == Subject::ExitCode => Some(false),
        Action::Http(_) if wanted == Subject::Status => Some(false),
        Action::Call { .. } => Some(true),
        _ => step.blocks().iter().any(|block| is_checked_in(block, wanted)).then_some(true),
    })
}

fn is_checked_in(block: &[Step], wanted: Subject) -> bool {
    is_checked(block.iter(), wanted) == Some(true)
}

/// The commands and requests whose output a later step captures into a secret variable.
pub fn confidential(file: &TestFile, declared: &[String]) -> BTreeSet<(String, Place)> {
    let mut files = vec![file];
    let (mut found, mut visited) = (BTreeSet::new(), BTreeSet::new());
    while let Some(file) = files.pop() {
        files.extend(file.imports.values().filter(|other| visited.insert(&other.path)).map(|other| &**other));
        let is_secret =
            |name: &String| is_secret_name(name) || declared.contains(name) || file.document.secrets.0.contains(name);
        let (mut command, mut request) = (None, None);
        for step in file.document.all_steps() {
            let source = match &step.action {
                Action::Exec(_) => command.replace(step.at).and(None),
                Action::Http(_) => request.replace(step.at).and(None),
                Action::Capture(capture) if is_secret(&capture.into.0) && capture.from == Origin::Body => request,
                Action::Capture(capture)
                    if is_secret(&capture.into.0) && matches!(capture.from, Origin::Stdout | Origin::Stderr) =>
                {
                    command
                }
                _ => None,
            };
            found.extend(source.map(|at| (file.label.clone(), at)));
        }
    }
    found
}
