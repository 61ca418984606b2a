//! The `http` step.

use std::collections::BTreeMap;
use std::time::Duration;

use rehearse_base::http::{cause, client_for};
use rehearse_base::secrets::is_secret_name;
use rehearse_base::time::Seconds;
use rehearse_browser::Cookie;
use rehearse_lang::{Http, OptionalExpr, Text};
use reqwest::cookie::{CookieStore, Jar};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout};
use url::Url;

use super::Executor;
use super::step::{Current, Notes};
use crate::failure::Outcome;
use crate::{Cause, Failure};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_REDIRECTS: usize = 10;

/// The HTTP steps of one test, which share their cookies.
#[derive(Default)]
pub(super) struct Exchanges {
    jar: Jar,
    pub last: Option<Reply>,
    /// The failure that the last status amounts to, unless something checks it.
    unchecked: Option<Box<Failure>>,
}

pub(super) struct Reply {
    status: u16,
    headers: HeaderMap,
    pub body: String,
    pub elapsed: Duration,
}

struct Outgoing {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<String>,
}

impl Exchanges {
    pub fn last(&self) -> Outcome<&Reply> {
        self.last.as_ref().ok_or_else(|| Failure::error("no `http` step has had a reply, so there is nothing to check"))
    }

    pub fn check_status(&mut self) -> Outcome<u16> {
        self.unchecked = None;
        Ok(self.last()?.status)
    }

    pub fn take_unchecked(&mut self) -> Outcome {
        self.unchecked.take().map_or(Ok(()), Err)
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<String> {
        let values: Vec<_> =
            self.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        (!values.is_empty()).then(|| values.join(", "))
    }
}

impl Executor {
    pub(super) async fn request(&mut self, http: &Http, current: Current<'_>, notes: &mut Notes) -> Outcome {
        self.http.last = None;
        self.http.take_unchecked()?;
        let outgoing = self.outgoing(http)?;
        let label = format!("{} {}", outgoing.method, outgoing.url);
        notes.set("url", outgoing.url.as_str());
        let limit = current.limit.unwrap_or(DEFAULT_TIMEOUT);
        let timed_out = |_| Failure::new(Cause::TimedOut, format!("{label} did not answer within {}", Seconds(limit)));
        let reply = timeout(limit, self.exchange(outgoing, http)).await.map_err(timed_out)??;

        if let Ok(json) = serde_json::from_str(&reply.body) {
            self.secrets().add_fields(&json, 8);
        }
        notes.set("status_code", reply.status);
        notes.set("body", reply.body.as_str());
        let Reply { status, body, .. } = self.http.last.insert(reply);
        if *status < 400 {
            return Ok(());
        }
        let mut failure = Failure::new(Cause::Unmet, format!("{label} answered {status}, and nothing checks that"))
            .seeing(body.as_str());
        if !current.ahead.checks_status {
            return Err(failure);
        }
        (failure.step, failure.is_belated) = (self.running.last().cloned(), true);
        self.http.unchecked = Some(failure);
        Ok(())
    }

    fn outgoing(&self, http: &Http) -> Outcome<Outgoing> {
        let mut url = self.url(&http.url)?;
        if !http.query.is_empty() {
            url.query_pairs_mut().extend_pairs(self.pairs(&http.query)?);
        }
        let mut headers = HeaderMap::new();
        let mut content = |kind: &'static str, body: String| {
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
            Some(body)
        };
        let body = match (&http.json, &http.form) {
            (Some(json), _) => {
                let json = self.vars.json(json)?;
                self.secrets().add_fields(&json, 1);
                content("application/json", json.to_string())
            }
            (_, Some(form)) => {
                let encoded =
                    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(self.pairs(form)?).finish();
                content("application/x-www-form-urlencoded", encoded)
            }
            _ => http.body.eval(&self.vars)?,
        };
        for (name, value) in self.pairs(&http.headers)? {
            let invalid = || Failure::error(format!("the header {name} has a character that a header cannot hold"));
            headers.insert(
                HeaderName::try_from(name).map_err(|_| invalid())?,
                HeaderValue::try_from(value).map_err(|_| invalid())?,
            );
        }
        let method =
            http.method.eval(&self.vars)?.unwrap_or_else(|| if body.is_some() { "POST" } else { "GET" }.into());
        let method =
            method.to_uppercase().parse().map_err(|_| Failure::error(format!("`{method}` is not an HTTP method")))?;
        Ok(Outgoing { method, url, headers, body })
    }

    fn pairs<'a>(&self, templates: &'a BTreeMap<String, Text>) -> Outcome<Vec<(&'a str, String)>> {
        let pair = |(name, template): (&'a String, &Text)| {
            let value = template.eval(&self.vars)?;
            if is_secret_name(name) || name.eq_ignore_ascii_case("cookie") {
                self.secrets().add(value.trim_prefix("Bearer "));
            }
            Ok((name.as_str(), value))
        };
        templates.iter().map(pair).collect()
    }

    /// Follows redirects here, so that each hop sends and receives cookies.
    async fn exchange(&mut self, mut outgoing: Outgoing, http: &Http) -> Outcome<Reply> {
        let mut elapsed = Duration::ZERO;
        for _ in 0..=MAX_REDIRECTS {
            let Outgoing { method, url, headers, body } = &outgoing;
            let failed = |error: reqwest::Error| Failure::error(format!("{method} {url} failed: {}", cause(&error)));
            let client = client_for(url, self.settings.browser.ignore_https_errors).map_err(failed)?;
            let mut headers = headers.clone();
            let cookies = if http.browser_cookies {
                jar_of(&self.page().await?.cookies().await?).cookies(url)
            } else {
                self.http.jar.cookies(url)
            };
            if let Some(cookies) = cookies {
                headers.entry(header::COOKIE).or_insert(cookies);
            }
            let mut request = client.request(method.clone(), url.clone()).headers(headers);
            if let Some(body) = body {
                request = request.body(body.clone());
            }
            let started = Instant::now();
            let mut response = request.send().await.map_err(failed)?;
            elapsed += started.elapsed();
            self.keep_cookies(&response, http.browser_cookies).await?;

            let location =
                response.headers().get(header::LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok());
            let status = response.status();
            let Some(next) = location.filter(|_| status.is_redirection() && http.follow_redirects != Some(false))
            else {
                let (mut bytes, started) = (Vec::new(), Instant::now());
                while let Some(chunk) = response.chunk().await.map_err(failed)? {
                    bytes.extend_from_slice(&chunk);
                    if bytes.len() > MAX_BODY_BYTES {
                        return Err(Failure::error(format!(
                            "the reply is larger than the limit of {} MiB",
                            MAX_BODY_BYTES >> 20
                        )));
                    }
                }
                let (headers, body) = (response.headers().clone(), String::from_utf8_lossy(&bytes).into());
                return Ok(Reply { status: status.as_u16(), headers, body, elapsed: elapsed + started.elapsed() });
            };
            // The test's headers may hold credentials, which were meant for the first origin only.
            if next.origin() != outgoing.url.origin() {
                outgoing.headers = outgoing
                    .headers
                    .remove(header::CONTENT_TYPE)
                    .map(|kind| (header::CONTENT_TYPE, kind))
                    .into_iter()
                    .collect();
            }
            if status.as_u16() < 307 && outgoing.method != Method::HEAD {
                (outgoing.method, outgoing.body) = (Method::GET, None);
            }
            outgoing.url = next;
        }
        Err(Failure::error(format!("there were more than {MAX_REDIRECTS} redirects")))
    }

    async fn keep_cookies(&mut self, response: &Response, in_browser: bool) -> Outcome {
        let cookies: Vec<_> = response.cookies().map(|cookie| for_browser(&cookie, response.url())).collect();
        cookies.iter().for_each(|cookie| self.note_cookie(cookie));
        if !in_browser {
            self.http.jar.set_cookies(&mut response.headers().get_all(header::SET_COOKIE).iter(), response.url());
        } else if !cookies.is_empty() {
            self.page().await?.set_cookies(&cookies).await?;
        }
        Ok(())
    }
}

fn jar_of(cookies: &[Cookie]) -> Jar {
    let jar = Jar::default();
    for Cookie { name, value, attributes } in cookies {
        let text = |key: &str| attributes.get(key).and_then(Value::as_str).unwrap_or_default();
        let (domain, secure) =
            (text("domain"), if attributes.get("secure") == Some(&json!(true)) { "; Secure" } else { "" });
        // A leading dot is how the browser marks a cookie that subdomains also get.
        let scope = domain.strip_prefix('.').map(|parent| format!("; Domain={parent}")).unwrap_or_default();
        if let Ok(origin) = format!("https://{}", domain.trim_start_matches('.')).parse() {
            jar.add_cookie_str(&format!("{name}={value}; Path={}{scope}{secure}", text("path")), &origin);
        }
    }
    jar
}

fn for_browser(cookie: &reqwest::cookie::Cookie, from: &Url) -> Cookie {
    let expiry = cookie.max_age().and_then(|age| std::time::SystemTime::now().checked_add(age)).or(cookie.expires());
    let expires = expiry.map(|at| at.duration_since(std::time::UNIX_EPOCH).map_or(1, |since| since.as_secs().max(1)));
    let same_site =
        [(cookie.same_site_strict(), "Strict"), (cookie.same_site_lax(), "Lax")].into_iter().find(|(is, _)| *is);
    let attributes = [
        ("url", json!(from)),
        ("domain", json!(cookie.domain().map(|domain| format!(".{domain}")))),
        ("path", json!(cookie.path())),
        ("secure", json!(cookie.secure())),
        ("httpOnly", json!(cookie.http_only())),
        ("sameSite", json!(same_site.map(|(_, name)| name))),
        ("expires", json!(expires)),
    ];
    let attributes: Map<_, _> =
        attributes.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)).collect();
    Cookie { name: cookie.name().into(), value: cookie.value().into(), attributes }
}
