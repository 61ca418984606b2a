//! The steps before a task's own: the viewport, its dependency or a login, and the first page.

use rehearse_base::settings::app::{AppConfig, PASSWORD, USERNAME};
use rehearse_lang::english;
use rehearse_lang::template::escape;
use serde_json::{Value, json};

const PASSWORD_FIELD: &str = "input[type=password] >> visible=true >> nth=0";
/// Of the text fields before the password, the nearest; a search box in the header is further away.
const USER_FIELD: &str = "input[type=password] >> visible=true >> nth=0 >> xpath=preceding::input[not(@type) or @type='text' or @type='email' or @type='tel'] >> visible=true >> nth=-1";
/// On a page that asks for the password only afterwards. Where that leaves several, the login fails rather than guess.
const LONE_USER_FIELD: &str = "input:is([type=email], [type=text], [type=tel], :not([type])):not(:is(header, footer, nav, aside, [role=search]) *, [placeholder*=search i], [aria-label*=search i]) >> visible=true";
const NEXT: &str = "role=button[name=/^(next|continue|log ?in|sign ?in|submit)$/i] >> nth=-1";
const SIGN_IN: &str = "role=button[name=/^(log ?in|sign ?in)$/i] >> nth=-1";
const REFUSAL: &str =
    r"/(invalid|incorrect|wrong) (login|credentials|password|user|e-?mail)|(login|sign.?in|authentication) failed/i";

/// A task about signing in has to start signed out. What it only looks for does not count.
fn is_about_login(task: &str, url: Option<&str>, login_url: &str) -> bool {
    let only_looks = |sentence| {
        english::lower(sentence).is_some_and(|steps| steps.iter().all(|step| english::check_of(step).is_some()))
    };
    let doing: Vec<_> = english::sentences(task).into_iter().filter(|sentence| !only_looks(sentence)).collect();
    let doing = doing.join("\n").to_lowercase().replace('-', " ");
    let words = ["password", "log in", "login", "sign in", "signin", "sign up", "signup", "register"];
    words.iter().any(|word| doing.contains(word))
        || url.is_some_and(|url| url.ends_with(login_url) || login_url.ends_with(url) && url != "/")
}

/// `step`, with what to do if it fails within `seconds`.
fn or_else(mut step: Value, seconds: u8, instead: Value) -> Value {
    (step["timeout"], step["on_failure"], step["fallback"]) = (seconds.into(), "fallback".into(), instead);
    step
}

fn login(url: &str) -> Vec<Value> {
    let typing = |selector: &str, variable: &str| json!({ "action": "type", "selector": selector, "text": format!("${{env.{variable}}}") });
    let click = |selector: &str| json!({ "action": "click", "selector": selector });
    let assert = |check: Value| json!({ "action": "assert", "assertion": check });
    let enter = json!({ "action": "press", "key": "Enter" });
    let asks = assert(json!({ "type": "element_visible", "selector": PASSWORD_FIELD }));
    let accepted = assert(json!({ "type": "element_hidden", "selector": "input[type=password]" }));
    let two_pages = json!([typing(LONE_USER_FIELD, USERNAME), enter, or_else(asks.clone(), 3, json!([click(NEXT)]))]);
    let submit = json!([or_else(click(SIGN_IN), 1, json!([click(NEXT)])), accepted]);
    let mut steps = vec![
        json!({ "action": "navigate", "url": escape(url) }),
        or_else(typing(USER_FIELD, USERNAME), 2, two_pages),
        typing(PASSWORD_FIELD, PASSWORD),
        enter,
        or_else(accepted, 5, submit),
        // A form may hide while it signs in. Most then move on, and leaving sooner would cut that short.
        or_else(
            assert(json!({ "type": "url_equals", "expected": escape(url), "not": true })),
            2,
            json!([{ "action": "wait", "duration": 0 }]),
        ),
        assert(json!({ "type": "element_text_matches", "selector": "body", "expected": REFUSAL, "not": true })),
    ];
    steps.extend([401, 403].map(|status| {
        assert(json!({ "type": "request_made", "url": "**", "method": "POST", "status": status, "not": true }))
    }));
    steps
}

/// `dependency` is a test file, relative to the tests folder. It stands in for the login.
pub fn steps(app: &AppConfig, task: &str, url: Option<&str>, dependency: Option<&str>) -> Vec<Value> {
    let viewport =
        app.vp_type.iter().filter(|it| *it != "desktop").map(|it| json!({ "action": "emulate", "viewport": it }));
    let has_account =
        [&app.login_username, &app.login_password].iter().all(|it| it.as_ref().is_some_and(|it| !it.is_empty()));
    let login_url =
        app.login_url.as_deref().filter(|at| has_account && dependency.is_none() && !is_about_login(task, url, at));
    let earlier = dependency.map(|file| json!({ "action": "call", "file": file }));
    let first_page = url.map(|url| json!({ "action": "navigate", "url": escape(url) }));
    viewport.chain(earlier).chain(login_url.into_iter().flat_map(login)).chain(first_page).collect()
}
