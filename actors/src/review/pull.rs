//! The checks of a pull request. Only what GitHub records settles a comment; a guess never makes a check clean.

use std::collections::HashMap;

use rehearse_base::secrets::Secrets;
use rehearse_base::settings::Settings;
use rehearse_base::settings::review::Repository;
use rehearse_base::text::count;
use rehearse_changes::git::{self, Revision};
use rehearse_outside::review::github::{Discussion, GitHub, InlineComment, PullRequest, Remark, User};
use rehearse_outside::review::{Result, Unchecked};
use serde_json::{Value, json};

use super::resolution::{Judge, Later, Resolution};
use super::wording::{Class, Words};
use super::{Check, MAX_LISTED, quote, unreachable};

const METHOD: &str = "A heuristic. 100% is what GitHub records as resolved or approved; a lower figure only says whether \
    the commented lines changed afterwards, not whether the change is right.";
const MAX_CHARS: usize = 300;

/// A comment or thread that may need an answer.
struct Item {
    text: String,
    /// Empty without any telling word.
    classes: Vec<Class>,
    file: Option<String>,
    resolution: Resolution,
}

impl Item {
    fn is_open(&self) -> bool {
        self.resolution.confidence < 1.0
    }

    fn is_scored(&self) -> bool {
        self.classes != [Class::Suggestion]
    }
}

fn login(user: &Option<User>) -> &str {
    user.as_ref().map_or("ghost", |user| &user.login)
}

pub async fn find(settings: &Settings, branch: &str) -> Result<(GitHub, Option<(Repository, PullRequest)>)> {
    let remotes = git::remote_urls(super::git::repository(settings)?).await.map_err(unreachable)?;
    let github = GitHub::new(settings, &remotes)?;
    let mut found = github.find(branch).await?;
    // It may have been pushed under another name. One that was started from main tracks that until it is pushed.
    if found.is_none()
        && let Some((remote, name)) = git::tracked(&settings.project, branch).await
        && name != branch
        && git::main_branch(settings).await.ok().flatten() != Some(format!("{remote}/{name}"))
    {
        found = github.find(&name).await?;
    }
    Ok((github, found))
}

/// The conversation and the reviews' verdicts. A person's approval settles what they said before it.
fn remarks(Discussion { conversation, reviews, .. }: &Discussion, author: &str, secrets: &Secrets) -> Vec<Item> {
    let is = |remark: &Remark, state| remark.state.as_deref() == Some(state);
    let approvals: HashMap<_, _> =
        reviews.iter().filter(|it| is(it, "APPROVED")).map(|it| (login(&it.user), it.created_at)).collect();
    let item = |remark: &Remark| {
        let (who, body, is_verdict) =
            (login(&remark.user), remark.body.as_deref().unwrap_or_default(), is(remark, "CHANGES_REQUESTED"));
        let is_bot = remark.user.as_ref().is_some_and(|user| user.kind == "Bot");
        let classes = if is_verdict { vec![Class::RequestedChange] } else { Words::of(body).classes(false) };
        if (body.trim().is_empty() && !is_verdict)
            || who == author
            || is(remark, "PENDING")
            || is(remark, "DISMISSED")
            || (is_bot && !is_verdict)
        {
            return None;
        }
        let resolution = match approvals.get(who).is_some_and(|approved| *approved >= remark.created_at) {
            true => Resolution::new(1.0, "its writer has approved since"),
            false => Resolution::new(0.0, "it names no lines, and its writer has not approved since"),
        };
        let text = format!(
            "@{who}{}: {}",
            if is_verdict { " requested changes" } else { "" },
            quote(secrets, body, MAX_CHARS)
        );
        Some(Item { text: text.trim_end_matches(": ").into(), classes, file: None, resolution })
    };
    reviews.iter().chain(conversation).filter_map(item).collect()
}

/// Each thread in which someone other than the author has spoken.
async fn threads(
    Discussion { inline, resolved, .. }: &Discussion,
    author: &str,
    secrets: &Secrets,
    mut judge: Judge<'_>,
) -> Vec<Item> {
    let (mut said, mut items) = (HashMap::<_, Vec<&InlineComment>>::new(), Vec::new());
    for comment in inline.iter().filter(|comment| login(&comment.user) != author) {
        said.entry(comment.in_reply_to_id.unwrap_or(comment.id)).or_default().push(comment);
    }
    for root in inline {
        let Some(comments @ [first, ..]) = said.get(&root.id).map(Vec::as_slice) else { continue };
        let place = root.line.or(root.original_line).map_or(root.path.clone(), |line| format!("{}:{line}", root.path));
        items.push(Item {
            text: format!("@{} on {place}: {}", login(&first.user), quote(secrets, &first.body, MAX_CHARS)),
            classes: Words::of(&comments.iter().map(|it| it.body.as_str()).collect::<Vec<_>>().join("\n"))
                .classes(true),
            file: Some(root.path.clone()),
            resolution: match resolved.contains(&root.node_id) {
                true => Resolution::new(1.0, "its thread is resolved on GitHub"),
                false => judge.judge(root).await,
            },
        });
    }
    items
}

/// The check, with the fields that `facts` makes of the items.
async fn review(
    settings: &Settings,
    branch: Option<&str>,
    only: &[String],
    facts: fn(&[Item]) -> Value,
) -> Result<Check> {
    let (folder, secrets) = (&settings.project, &settings.known_secrets());
    let current = git::branch(folder).await;
    let detached = || Unchecked::NotConfigured("No branch is checked out; name one.".into());
    let branch = branch.or(current.as_deref()).ok_or_else(detached)?;
    let (github, Some((repository, pull))) = find(settings, branch).await? else {
        return Ok(Check::new(
            format!("Branch {branch} has no open pull request."),
            Vec::new(),
            json!({ "pullRequest": null }),
        ));
    };
    let (discussion, author) = (github.discussion(&repository, pull.number).await?, login(&pull.user));
    let later = match Some(branch) == current.as_deref() {
        true => Later::WorkTree,
        false => Later::Commit(Revision::named(folder, &pull.head.sha).await.ok()),
    };
    // A deleted account's comments are not the author's, even if the author's account is deleted too.
    let author = if pull.user.is_some() { author } else { "" };
    let (others, mut items): (Vec<_>, _) =
        remarks(&discussion, author, secrets).into_iter().partition(|it| it.classes.is_empty());
    let others = Vec::from_iter(others.into_iter().rev().filter(Item::is_open).map(|item| item.text));
    items.extend(
        threads(
            &discussion,
            author,
            secrets,
            Judge { folder, later, only, commits: HashMap::new(), diffs: HashMap::new() },
        )
        .await,
    );
    items.sort_by(|a, b| a.resolution.confidence.total_cmp(&b.resolution.confidence));

    let finding = |item: &Item| match item.resolution {
        Resolution { confidence: Resolution::POSSIBLE.., reasoning } => format!("{} ({reasoning})", item.text),
        _ => item.text.clone(),
    };
    let findings: Vec<_> = items.iter().filter(|item| item.is_open()).map(finding).collect();
    let message = format!(
        "#{} in {repository}, \"{}\": {}.",
        pull.number,
        quote(secrets, &pull.title, MAX_CHARS),
        count(findings.len(), "open comment")
    );
    let unsorted = others
        .first()
        .map(|last| format!(" {} without a telling word; the latest is {last}", count(others.len(), "other comment")));
    let mut check = Check::new(message + &unsorted.unwrap_or_default(), findings, facts(&items));
    check.facts.insert("otherComments".into(), others.into_iter().take(MAX_LISTED).collect());
    check.facts.extend([("pullRequest".into(), json!(pull)), ("confidenceMethod".into(), METHOD.into())]);
    Ok(check)
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// How many are resolved, partly and not at all, and the mean confidence. Suggestions are not scored.
fn score(items: &[Item]) -> ([usize; 3], String) {
    let scores: Vec<_> = items.iter().filter(|item| item.is_scored()).map(|item| item.resolution.confidence).collect();
    let bands = [Resolution::LIKELY..f64::MAX, Resolution::POSSIBLE..Resolution::LIKELY, 0.0..Resolution::POSSIBLE];
    let mean = if scores.is_empty() { 1.0 } else { scores.iter().sum::<f64>() / scores.len() as f64 };
    (bands.map(|band| scores.iter().filter(|score| band.contains(score)).count()), percent(mean))
}

pub async fn check(settings: &Settings, branch: Option<&str>) -> Result<Check> {
    review(settings, branch, &[], |items| {
        let ([resolved, partly, unresolved], confidence) = score(items);
        let mut summary = json!({ "resolved": resolved, "partiallyResolved": partly, "unresolved": unresolved, "resolutionConfidence": confidence });
        let mut details = json!({});
        for (name, class) in [("actionItems", Class::ActionItem), ("requestedChanges", Class::RequestedChange), ("concerns", Class::Concern), ("suggestions", Class::Suggestion)] {
            let of_class = items.iter().filter(|item| item.classes.contains(&class));
            summary[name] = of_class.clone().count().into();
            details[name] = of_class.filter(|item| item.is_open()).take(3).map(|item| item.text.as_str()).collect();
        }
        json!({ "summary": summary, "details": details })
    })
    .await
}

pub async fn check_resolutions(settings: &Settings, only: &[String]) -> Result<Check> {
    review(settings, None, only, |items| {
        let ([resolved, partly, unresolved], confidence) = score(items);
        let view = |Item { text, classes, file, resolution }: &Item| json!({
            "comment": text, "type": classes.first().map_or(json!("comment"), |class| json!(class)),
            "confidence": percent(resolution.confidence), "reasoning": resolution.reasoning, "relatedFiles": Vec::from_iter(file),
        });
        json!({
            "overallConfidence": confidence,
            "summary": { "resolved": resolved, "partiallyResolved": partly, "unresolved": unresolved, "total": resolved + partly + unresolved },
            "resolutions": Vec::from_iter(items.iter().filter(|item| item.is_scored()).take(MAX_LISTED).map(view)),
        })
    })
    .await
}
