//! A task session's state in prose.

use std::hash::{DefaultHasher, Hash, Hasher};

use rehearse_base::text::{clip, count, of_json};
use rehearse_outside::hosted::{Done, Issue, Session, State};
use serde_json::Value;

const MAX_ISSUES: usize = 50;

fn intent_name(intent: &Value) -> Option<&str> {
    intent["intent"]["short_name"].as_str().or(intent["intent"]["type"].as_str())
}

/// The status and the latest step.
pub fn headline(session: &Session) -> String {
    let latest = session.data.history.last().and_then(|item| intent_name(item.intents.last()?));
    [session.status()].into_iter().chain(latest).collect::<Vec<_>>().join(": ")
}

/// What tells the open question from any other.
pub fn question_key(session: &Session) -> Option<String> {
    let asked = session.data.pending_user_input.as_ref().filter(|_| session.state() == State::NeedUserInput)?;
    let mut hasher = DefaultHasher::new();
    (&session.id, &asked.question, session.data.history.len(), session.data.blocks.len()).hash(&mut hasher);
    Some(format!("{:x}", hasher.finish()))
}

pub fn report(id: &str, session: &Session) -> String {
    let data = &session.data;
    let verdict = data.last_done.as_ref().map(|done| done.status.as_str());
    let advice = match (session.state(), verdict) {
        (State::Closed, Some("success")) => "It succeeded.",
        (State::Closed, Some("failure")) => "It failed.",
        (State::Closed, _) => "It ended without a verdict.",
        (State::NeedUserInput, _) => "Answer with interact_with_session, action respond.",
        (State::Idle, _) => "It waits for steps from interact_with_session.",
        (State::Paused, _) => "Respond `continue` to go on.",
        (State::Pending | State::Running, _) => "Call monitor_session with wait: true for its outcome.",
    };
    let latest = data.history.last();
    let intents: Vec<_> = latest.iter().flat_map(|item| &item.intents).filter_map(intent_name).collect();
    let items = |status: &str| data.history.iter().filter(|item| item.status == status).count();
    let asked = data.pending_user_input.clone().filter(|_| session.state() == State::NeedUserInput).unwrap_or_default();
    let fields = [
        ("Task", clip(session.task(), 300).into()),
        ("Question", asked.question),
        ("Priority", asked.priority),
        (
            "Error",
            latest.and_then(|item| item.error.clone()).filter(|_| session.state() == State::Idle).unwrap_or_default(),
        ),
        ("Latest steps", intents[intents.len().saturating_sub(3)..].join("; ")),
        (
            "Progress",
            format!(
                "{}; {} completed, {} failed",
                count(data.blocks.len(), "block"),
                items("completed"),
                items("failed")
            ),
        ),
        ("Live view", data.liveview_url.clone().unwrap_or_default()),
        ("Context", asked.reasoning),
    ];
    let (before, after) = fields.split_at(3);
    let all = before.iter().cloned().chain(data.last_done.iter().flat_map(outcome)).chain(after.iter().cloned());
    let lines = all
        .filter(|(_, text)| !text.is_empty())
        .map(|(label, text)| format!("\n{label}: {}", text.replace('\n', "\n  ")));
    format!("Session {id}\nStatus: {}. {advice}{}", session.status(), lines.collect::<String>())
}

fn outcome(done: &Done) -> Vec<(&'static str, String)> {
    let severe =
        |levels: [&str; 2]| done.issues.iter().filter(|issue| levels.contains(&issue.severity.as_str())).count();
    let tally = format!(
        "{} ({} critical, {} high)",
        done.issues.len(),
        severe(["critical", "blocker"]),
        severe(["high", "major"])
    );
    let issue = |Issue { title, description, url, severity, issue_type, recommendations }: &Issue| {
        let advice = Some(recommendations).filter(|it| !it.is_null()).map(of_json).unwrap_or_default();
        (
            "Issue",
            clip(format!("[{severity} {issue_type}] {title}. {description} {url} {advice}").trim_end(), 1000).into(),
        )
    };
    let fields = [
        ("Result", done.status.clone()),
        ("Message", done.message.clone()),
        ("Reasoning", clip(&done.reasoning, 600).into()),
        ("Kind", done.is_positive.map_or("", |it| if it { "positive test" } else { "negative test" }).into()),
        ("Explanation", clip(&done.explanation, 600).into()),
        ("Issues", if done.issues.is_empty() { String::new() } else { tally }),
    ];
    fields.into_iter().chain(done.issues.iter().take(MAX_ISSUES).map(issue)).collect()
}
