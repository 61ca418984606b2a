//! The `sessions` toolset: QA-Use's tools, written once over both backends.

mod account;
mod catalog;
mod progress;
mod sessions;

use rehearse_actors::{Error, Result};
use tokio::time::timeout_at;

pub use self::sessions::interact;
use super::{Tool, tool};
use crate::operation::{Call, Operation};

pub fn tools() -> Vec<Tool> {
    vec![
        tool(
            "ensure_installed",
            Operation::new(account::ensure_installed),
            "Checks that task sessions can start. They need no account.",
        ),
        tool(
            "register_user",
            Operation::new(account::register),
            "Creates an account with the hosted service. Local sessions need none.",
        ),
        tool(
            "update_configuration",
            Operation::new(account::update),
            "Sets the app's URL, login and viewport for task sessions.",
        ),
        tool("get_configuration", Operation::new(account::get), "The app's configuration, without secrets."),
        tool(
            "start_automated_session",
            Operation::new(sessions::start_automated),
            "Carries out a task, and saves it as a test if its check holds. Write plain-English steps, a line each: Go to /login. Type \
             'a@b.c' in the email field. Click the Continue button. Verify that 'Welcome' is shown. Then call monitor_session.",
        ),
        tool(
            "start_dev_session",
            Operation::new(sessions::start_dev),
            "Opens a session that does each step sent with interact_with_session.",
        ),
        tool(
            "monitor_session",
            Operation::new(sessions::monitor),
            "A task session's or local test run's progress, open question or verdict.",
        ),
        tool("interact_with_session", Operation::new(sessions::interact), "Answers, pauses or closes a task session."),
        tool("search_sessions", Operation::new(catalog::sessions), "Lists task sessions, newest first."),
        tool("search_automated_tests", Operation::new(catalog::tests), "Lists tests, or gets one by id."),
        tool(
            "run_automated_tests",
            Operation::new(catalog::run),
            "Starts tests in parallel, after those that they depend on. It does not wait.",
        ),
        tool(
            "search_automated_test_runs",
            Operation::new(catalog::runs),
            "Lists runs, newest first, with each test's flakiness (pfs_*).",
        ),
    ]
}

/// Work that must not be dropped half way, such as creating something remotely. It goes on past the call's deadline.
async fn to_its_end<T: Send + 'static>(
    call: &Call,
    later: &str,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let late = |_| Error::Unavailable(format!("This is taking long, and goes on in the background. {later}"));
    timeout_at(call.deadline, tokio::spawn(work)).await.map_err(late)?.map_err(|_| Error::Crashed)?
}

/// A reading that may take several requests.
async fn promptly<T>(call: &Call, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout_at(call.deadline, work)
        .await
        .map_err(|_| Error::Unavailable("No answer came in time. Try again.".into()))?
}
