//! The mistakes that types alone do not catch.

use std::collections::BTreeSet;

use rehearse_base::text::{advise, closest};

use crate::template::{self, Part, Source};
use crate::yaml::{Dialect, Node};
use crate::{
    Action, Capture, Check, Claim, Click, Document, Flow, Launch, Login, OnFailure, Origin, Place, Problem, Step, Type,
};

const START: Place = Place { line: 1, column: 1 };

/// `complete` says that no step was dropped for an error, so that an empty list really is empty.
pub fn structure(document: &Document, complete: bool) -> Vec<Problem> {
    let mut problems = Vec::new();
    if complete && document.steps.is_empty() && !document.is_library() {
        problems.push(Problem::error(START, "the test has no steps").with_fix("add some under `steps:`"));
    }
    if document.data.as_ref().is_some_and(Vec::is_empty) {
        problems.push(Problem::error(START, "`data` has no rows, so the test would never run"));
    }
    let empty_flows = document.define.values().filter(|flow| complete && flow.steps.is_empty());
    problems.extend(empty_flows.map(|flow| Problem::error(flow.at, "the flow has no steps")));
    let strict = !document.dialect().is_lax();
    for each in document.all_steps() {
        problems.extend(step(each).or_else(|| in_file(each, strict)));
        problems.extend(empty_block(each).filter(|_| complete));
        if let Action::Call { file: None, .. } = each.action {
            problems.extend(call(each, document));
        }
    }
    problems
}

/// Keys that need or exclude each other.
pub fn step(step: &Step) -> Option<Problem> {
    let message = match &step.action {
        Action::Click(Click { selector: None, ai_locator: None, .. })
        | Action::Type(Type { selector: None, ai_locator: None, .. }) => "`selector` is missing",
        Action::Select(select)
            if [&select.value, &select.label, &select.option].iter().all(|list| list.0.is_empty()) =>
        {
            "`select` needs `value`, `label` or `option`"
        }
        Action::Scroll { selector: None, x: None, y: None } => "`scroll` needs `selector`, `x` or `y`",
        Action::Wait { duration: None, condition: None, idle: None } => {
            "`wait` needs `duration`, `condition` or `idle`"
        }
        Action::Wait { duration, condition, idle: Some(_) } if duration.is_some() || condition.is_some() => {
            "`wait` takes `idle` without `duration` and `condition`"
        }
        Action::Exec(exec) if exec.command.written().trim().is_empty() => "`command` is empty",
        Action::Launch(Launch { command: Some(_), browser: Some(_), .. }) => {
            "`launch` takes `command` or `browser`, not both"
        }
        Action::Http(http)
            if [http.body.is_some(), http.json.is_some(), http.form.is_some()].iter().filter(|is| **is).count() > 1 =>
        {
            "`http` takes only one of `body`, `json` and `form`"
        }
        Action::Mock(mock) if mock.body.is_some() && mock.json.is_some() => "`mock` takes `body` or `json`, not both",
        Action::Call { flow: None, file: None, .. } => "`flow` is missing",
        Action::Login(Login { check: None, shared: true, .. }) => "`check` is missing",
        Action::Login(login) => check_mistake(login.check.as_ref()?)?,
        Action::Capture(capture) => capture_mistake(capture)?,
        Action::Assert { assertion: check }
        | Action::If { condition: check, .. }
        | Action::Loop { condition: check, .. } => check_mistake(check)?,
        _ => return None,
    };
    Some(Problem::error(step.at, message))
}

fn capture_mistake(capture: &Capture) -> Option<&'static str> {
    use Origin::{Attribute, Count, Header, Html, Text, Value};
    match capture.from {
        Text | Value | Attribute | Html | Count if capture.selector.is_none() => Some("`selector` is missing"),
        Attribute | Header if capture.key.is_none() => Some("`key` must name the attribute or header"),
        _ => None,
    }
}

fn check_mistake(check: &Check) -> Option<&'static str> {
    match &check.claim {
        Claim::ScreenshotMatches(baseline) if !(0.0..1.0).contains(&baseline.threshold) => {
            Some("`threshold` is a share, from 0 to below 1")
        }
        Claim::Duration { .. } => Some("`duration` is a condition only for `wait`"),
        claim => claim
            .variable()
            .filter(|name| template::variable(name).is_none())
            .map(|_| "`variable` is written `name`, `vars.name` or `env.NAME`, without `${}`"),
    }
}

/// Mistakes only in a file, which must mean the same at every run.
fn in_file(step: &Step, strict: bool) -> Option<Problem> {
    let message = match (&step.action, step.on_failure) {
        (Action::Assert { assertion: check } | Action::Wait { condition: Some(check), .. }, _) if matches!(&check.claim, Claim::ScreenshotMatches(baseline) if baseline.update) => {
            "a test with `update` could never fail; use `rehearse run --update-screenshots`"
        }
        (Action::Type(Type { text: None, .. }), _) if strict => "`text` is missing",
        (Action::Wait { duration: Some(_), condition: Some(_), .. }, _) if strict => {
            "`wait` takes `duration` or `condition`, not both"
        }
        (_, policy) if strict && step.retry.is_some() && policy != Some(OnFailure::Retry) => {
            "`retry` needs `on_failure: retry`"
        }
        (_, policy) if strict && !step.fallback.is_empty() && policy != Some(OnFailure::Fallback) => {
            "`fallback` needs `on_failure: fallback`"
        }
        _ => return None,
    };
    Some(Problem::error(step.at, message))
}

fn empty_block(step: &Step) -> Option<Problem> {
    let message = match &step.action {
        Action::If { then, otherwise, .. } if then.is_empty() && otherwise.is_empty() => {
            "`if` needs steps under `then` or `else`"
        }
        Action::Loop { body, .. } | Action::ForEach { body, .. } if body.is_empty() => "`body` has no steps",
        Action::Group { steps } if steps.is_empty() => "`group` has no steps",
        Action::Login(login) if login.steps.is_empty() => "`login` has no steps",
        _ if step.on_failure == Some(OnFailure::Fallback) && step.fallback.is_empty() => "`fallback` has no steps",
        _ => return None,
    };
    Some(Problem::error(step.at, message))
}

/// Checks a `call` against the document that should define its flow.
pub fn call(step: &Step, owner: &Document) -> Option<Problem> {
    let Action::Call { flow, args, .. } = &step.action else { return None };
    let Some(flow) = flow else {
        return owner
            .steps
            .is_empty()
            .then(|| Problem::error(step.at, "the file has no steps").with_fix("name a `flow`"));
    };
    let Some(Flow { params, .. }) = owner.define.get(flow) else {
        let flows: Vec<_> = owner.define.keys().map(String::as_str).collect();
        let fix = if flows.is_empty() { "add it under `define:`".into() } else { advise(flow, &flows) };
        return Some(Problem::error(step.at, format!("there is no flow called `{flow}`")).with_fix(fix));
    };
    if let Some(extra) = args.keys().find(|name| !params.contains(name)) {
        let names: Vec<_> = params.iter().map(String::as_str).collect();
        let fix = if names.is_empty() { "add it to the flow's `params`".into() } else { advise(extra, &names) };
        return Some(Problem::error(step.at, format!("`{flow}` has no parameter called `{extra}`")).with_fix(fix));
    }
    let missing = params.iter().find(|name| !args.contains_key(*name))?;
    Some(Problem::error(step.at, format!("`{flow}` needs the argument `{missing}`")).with_fix("add it under `args:`"))
}

/// Finds `${name}` with no such variable, and snapshot refs. It reads the tree, which has every value's place.
pub fn variables(root: &Node, dialect: Dialect, given: &[String]) -> Vec<Problem> {
    // The flows of a library also see the variables of whichever test calls them.
    if dialect.is_lax() || root.get("steps").is_none() {
        return Vec::new();
    }
    let mut names = defined_names(root);
    names.extend(given.iter().map(String::as_str));
    let mut values = Vec::new();
    scalars("", root, &mut values);
    // A flow in another file may capture variables that this one uses.
    let imports = values.iter().any(|(key, ..)| *key == "file");

    let mut problems = Vec::new();
    for (key, at, text) in values {
        if key == "selector" && text.parse::<crate::selector::Selector>().is_ok_and(|it| it.reference().is_some()) {
            problems.push(Problem::error(at, "a ref means nothing outside its session").with_fix("use role= or text="));
        }
        for part in template::parts(text) {
            match part {
                Part::Hole { source: Source::Var(path) | Source::Upper(path), default: None, .. }
                    if key != "command" && !imports =>
                {
                    let name = template::root_of(path);
                    if !names.contains(name) {
                        let fix = match closest(name, names.iter().copied().take(1000)) {
                            Some(like) => format!("try `{like}`"),
                            None => format!("add it under `vars:`, pass --var {name}=..., or write ${{env.{name}}}"),
                        };
                        problems
                            .push(Problem::error(at, format!("there is no variable called `{name}`")).with_fix(fix));
                    }
                }
                Part::Hole { source: Source::Unknown, written, .. } => {
                    let fix = format!("use {}", template::BUILTIN_FORMS);
                    problems.push(Problem::error(at, format!("{written} means nothing")).with_fix(fix));
                }
                _ => {}
            }
        }
    }
    problems
}

/// Every variable that the file sets anywhere.
pub fn defined_names(root: &Node) -> BTreeSet<&str> {
    let rows = root.get("data").into_iter().flat_map(Node::items);
    let tables = root.get("vars").into_iter().chain(root.get("inputs")).chain(rows);
    let mut values = Vec::new();
    scalars("", root, &mut values);
    let bound = values.into_iter().filter_map(|(key, _, text)| match (key, text) {
        ("into" | "var" | "for_each_var" | "params", name) => Some(name),
        ("action", "for_each") => Some("item"),
        _ => None,
    });
    tables.flat_map(Node::entries).filter_map(|(key, _)| key.text()).chain(bound).collect()
}

/// Every scalar that is expanded or names something, with the key that it stands under.
fn scalars<'a>(key: &'a str, node: &'a Node, found: &mut Vec<(&'a str, Place, &'a str)>) {
    found.extend(node.text().map(|text| (key, node.at, text)));
    node.items().iter().for_each(|item| scalars(key, item, found));
    for (name, value) in node.entries() {
        match (key, name.text().unwrap_or_default()) {
            ("", "meta" | "inputs") | (_, "code") => {}
            // A variable may hold a command, with the shell's own variables in it.
            ("vars", _) => scalars("command", value, found),
            (_, name) => scalars(name, value, found),
        }
    }
}
