//! The check of a Jira ticket.

use rehearse_base::settings::Settings;
use rehearse_base::text::{self, clip};
use rehearse_changes::git;
use rehearse_outside::review::jira::{Comment, Jira, Key, Ticket};
use rehearse_outside::review::{Result, Unchecked};
use serde_json::json;

use super::wording::Words;
use super::{Check, MAX_LISTED, quote, unreachable};

const REQUIREMENTS: &str =
    "acceptance criteria,requirement,requirements,must have,should have,user story,definition of done";
const PLAIN_REQUESTS: &str = "please,could you,can you,would you,need,needs,should,must";
const DONE: &str = "done,fixed,addressed,resolved,implemented,completed";
/// `t` is what is left of "isn't" and its like.
const NOT_YET: &str = "not,t,no,none,nothing,never,will,ll,when,once,until,if,almost,nearly,partly,partially";
const MAX_DESCRIPTION_CHARS: usize = 8000;

/// The ticket in the branch's name. A key in lower case is only a guess, as `node-22` looks like one too.
pub async fn of_branch(jira: &Jira, settings: &Settings) -> Result<Option<Ticket>> {
    let pattern = text::regex(&format!("(?i){}", settings.jira.pattern))
        .map_err(|why| unreachable(format!("jira.pattern: {why}")))?;
    let branch = git::branch(&settings.project).await.unwrap_or_default();
    let matches = pattern.captures_iter(&branch).flatten();
    let mut found: Vec<_> = matches
        .filter_map(|it| {
            it.iter()
                .flatten()
                .find_map(|it| Some((it.as_str().contains(char::is_lowercase), Key::parse(it.as_str())?)))
        })
        .collect();
    found.sort_by_key(|(is_guess, _)| *is_guess);
    for (is_guess, key) in found {
        match jira.ticket(&key).await {
            Err(Unchecked::NotFound(_)) if is_guess => {}
            read => return read.map(Some).map_err(|why| unreachable(format!("{key}: {why}"))),
        }
    }
    Ok(None)
}

/// Someone else's "done" closes the latest request, or all of them if it says so.
fn open_requests(comments: &[Comment]) -> Vec<&Comment> {
    let mut open: Vec<&Comment> = Vec::new();
    for comment in comments {
        let words = Words::of(&comment.body);
        if words.has(DONE) && !words.has(NOT_YET) && !comment.body.contains('?') {
            match open.iter().rposition(|request| request.author != comment.author) {
                Some(_) if words.has("all,both,everything") => open.retain(|request| request.author == comment.author),
                Some(latest) => drop(open.remove(latest)),
                None => {}
            }
            open.extend(words.has(PLAIN_REQUESTS).then_some(comment));
        } else if words.has(PLAIN_REQUESTS) || words.has("fix,change") {
            open.push(comment);
        }
    }
    open
}

pub async fn check(settings: &Settings, given: Option<&str>) -> Result<Check> {
    let (jira, secrets) = (Jira::new(settings)?, settings.known_secrets());
    let not_a_key = |text| unreachable(format!("`{}` is not a key such as DEV-12.", clip(text, 60)));
    let ticket = match given {
        Some(text) => Some(jira.ticket(&Key::parse(text).ok_or_else(|| not_a_key(text))?).await?),
        None => of_branch(&jira, settings).await?,
    };
    let Some(mut ticket) = ticket else {
        let findings = vec!["The branch's name has no ticket key that Jira shows to these credentials".to_string()];
        let facts = json!({ "ticketKey": null, "ticket": null, "issues": findings });
        return Ok(Check::new("There is no ticket to check.".into(), findings, facts));
    };
    let key = ticket.key.clone();
    let mut comments = jira.comments(&key).await?;
    let lack = match &ticket.description {
        text if text.is_empty() => Some(format!("{key} has no description")),
        text => {
            (!Words::of(text).has(REQUIREMENTS)).then(|| format!("{key} has no requirements or acceptance criteria"))
        }
    };
    let requests = open_requests(&comments).into_iter().rev();
    let requests = requests.map(|it| format!("Open request from {}: {}", it.author, quote(&secrets, &it.body, 300)));
    let findings: Vec<_> = lack.into_iter().chain(requests).collect();

    let message = format!("{key}, \"{}\", is {}.", quote(&secrets, &ticket.summary, 300), ticket.status);
    ticket.description = clip(&secrets.mask(&ticket.description), MAX_DESCRIPTION_CHARS).into();
    let (total, mut latest) = (comments.len(), comments.split_off(comments.len().saturating_sub(MAX_LISTED)));
    latest.iter_mut().for_each(|comment| comment.body = quote(&secrets, &comment.body, 500));
    let mut check = Check::new(message, findings, json!({ "ticketKey": key, "ticket": ticket }));
    check.facts.insert("issues".into(), json!(check.findings));
    if let Some(ticket) = check.facts.get_mut("ticket") {
        (ticket["comments"], ticket["commentCount"]) = (json!(latest), total.into());
    }
    Ok(check)
}
