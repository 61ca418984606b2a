//! Emulation and request interception, for the sessions that exist and those to come.

use base64::Engine;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::connection::Session;
use super::context::Context;
use super::events::{Request, RequestHeaders};
use crate::{Emulation, MockReply, Result, Rule, Size, is_allowed};

impl Context {
    /// Brings a new session in line with the others.
    pub fn control(&self, session: &Session, is_tab: bool) {
        let wiring = self.wiring.borrow();
        let initial =
            Emulation { viewport: (!self.options.is_shared).then_some(self.options.viewport), ..Emulation::default() };
        let changes =
            [&initial].into_iter().chain(&wiring.emulations).flat_map(|emulation| commands(emulation, is_tab));
        changes.chain(self.interception(&wiring.rules)).for_each(|(method, params)| session.post(method, params));
    }

    pub async fn emulate(&self, emulation: &Emulation) -> Result<()> {
        for name in &emulation.permissions {
            self.root
                .run(
                    "Browser.setPermission",
                    self.scoped(json!({ "permission": { "name": name }, "setting": "granted" })),
                )
                .await?;
        }
        let (current, sessions) = (self.tab()?, self.wiring.borrow().sessions());
        // A tab that shares its process with this one refuses a second locale or time zone, and already has it.
        for session in sessions.iter().filter(|session| session.id() != current.id()) {
            let is_tab = self.wiring.borrow().is_tab(session);
            commands(emulation, is_tab).into_iter().for_each(|(method, params)| session.post(method, params));
        }
        try_join_all(commands(emulation, true).into_iter().map(|(method, params)| current.run(method, params))).await?;
        self.wiring.send_modify(|wiring| wiring.emulations.push(emulation.clone()));
        Ok(())
    }

    pub async fn route(&self, rules: &[Rule]) -> Result<()> {
        self.wiring.send_modify(|wiring| wiring.rules = rules.into());
        let (method, params) = self.interception(rules).unwrap_or(("Fetch.disable", json!({})));
        let sessions = self.wiring.borrow().sessions();
        // A reply from the cache or a service worker would go round the rules.
        let switches = [("Network.setCacheDisabled", "cacheDisabled"), ("Network.setBypassServiceWorker", "bypass")];
        for (session, (switch, key)) in sessions.iter().flat_map(|session| switches.map(|switch| (session, switch))) {
            session.post(switch, json!({ key: !rules.is_empty() }));
        }
        try_join_all(sessions.iter().map(|session| session.run(method, params.clone()))).await.map(drop)
    }

    pub async fn confine(&self, origins: &[String]) -> Result<()> {
        self.wiring.send_modify(|wiring| wiring.confined_to = origins.into());
        let rules = self.wiring.borrow().rules.clone();
        self.route(&rules).await
    }

    /// Pausing requests slows them, so it is done only while something needs it.
    fn interception(&self, rules: &[Rule]) -> Option<(&'static str, Value)> {
        let pattern = match (
            rules.is_empty(),
            self.options.allowed_origins.is_empty() && self.wiring.borrow().confined_to.is_empty(),
        ) {
            (true, true) => return None,
            (true, false) => json!({ "resourceType": "Document" }),
            (false, _) => json!({ "urlPattern": "*" }),
        };
        Some(("Fetch.enable", json!({ "patterns": [pattern] })))
    }

    pub fn intercept(&self, session: &Session, id: &str, is_document: bool, request: &Request) {
        let wiring = self.wiring.borrow();
        let RequestHeaders { preflight_method, preflight_headers, .. } = &request.headers;
        let method = preflight_method.as_ref().unwrap_or(&request.method);
        match wiring.rules.iter().rfind(|rule| rule.requests.matches(method, &request.url)).map(|rule| &rule.reply) {
            Some(Some(_)) if preflight_method.is_some() => {
                let granted = [
                    ("access-control-allow-methods", preflight_method),
                    ("access-control-allow-headers", preflight_headers),
                ];
                let headers =
                    granted.into_iter().filter_map(|(name, value)| Some((name.into(), value.clone()?))).collect();
                session.post(
                    "Fetch.fulfillRequest",
                    fulfilment(id, &MockReply { status: 204, headers, body: String::new() }, request),
                );
            }
            Some(Some(reply)) => session.post("Fetch.fulfillRequest", fulfilment(id, reply, request)),
            None if !is_document
                || [&self.options.allowed_origins, &wiring.confined_to]
                    .iter()
                    .all(|it| is_allowed(&request.url, it)) =>
            {
                session.post("Fetch.continueRequest", json!({ "requestId": id }));
            }
            _ => session.post("Fetch.failRequest", json!({ "requestId": id, "errorReason": "BlockedByClient" })),
        }
    }
}

fn fulfilment(id: &str, MockReply { status, headers, body }: &MockReply, request: &Request) -> Value {
    let is_unset = |name: &str| !headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name));
    let cors =
        request.headers.origin.iter().flat_map(|origin| {
            [("access-control-allow-origin", &**origin), ("access-control-allow-credentials", "true")]
        });
    let all = headers.iter().map(|(name, value)| (&**name, &**value)).chain(cors.filter(|(name, _)| is_unset(name)));
    json!({
        "requestId": id, "responseCode": status, "responsePhrase": "Mocked", "body": base64::engine::general_purpose::STANDARD.encode(body),
        "responseHeaders": all.map(|(name, value)| json!({ "name": name, "value": value })).collect::<Vec<_>>(),
    })
}

fn commands(emulation: &Emulation, is_tab: bool) -> Vec<(&'static str, Value)> {
    let Emulation { viewport, locale, timezone, color_scheme, geolocation, .. } = emulation;
    let metrics =
        |Size { width, height }| json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
    let all = [
        ("Emulation.setDeviceMetricsOverride", viewport.filter(|_| is_tab).map(metrics)),
        ("Emulation.setLocaleOverride", locale.as_ref().map(|locale| json!({ "locale": locale }))),
        (
            "Emulation.setUserAgentOverride",
            locale.as_ref().map(|locale| json!({ "userAgent": "", "acceptLanguage": locale })),
        ),
        ("Emulation.setTimezoneOverride", timezone.as_ref().map(|zone| json!({ "timezoneId": zone }))),
        (
            "Emulation.setEmulatedMedia",
            color_scheme.map(|it| json!({ "features": [{ "name": "prefers-color-scheme", "value": it }] })),
        ),
        (
            "Emulation.setGeolocationOverride",
            geolocation.map(|[north, east]| json!({ "latitude": north, "longitude": east, "accuracy": 1 })),
        ),
    ];
    all.into_iter().filter_map(|(method, params)| Some((method, params?))).collect()
}
