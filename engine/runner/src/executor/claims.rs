//! Decides whether a check holds.

use std::time::Duration;

use rehearse_base::text::of_json;
use rehearse_browser::{Expectation, Patience};
use rehearse_lang::selector::{Comparison, TextMatch};
use rehearse_lang::vars::Vars;
use rehearse_lang::{Check, Claim, Expr, Needle, OptionalExpr, Pattern, Stream, Text, VarComparison, number, template};
use serde_json::{Value, json};

use super::Executor;
use crate::failure::Outcome;
use crate::{Cause, Failure};

/// A claim about the page, with its variables filled in.
struct OnPage {
    expectation: Expectation,
    negated: bool,
    expected: Option<String>,
}

/// One look at something that does not change by waiting.
struct Finding {
    holds: bool,
    expected: Option<String>,
    seen: String,
}

impl Finding {
    fn contains(seen: &str, needle: &Expr<Needle>, vars: &Vars) -> Outcome<Self> {
        let Needle(needle) = needle.eval(vars)?;
        Ok(Self { holds: seen.contains(&needle), expected: Some(needle), seen: seen.into() })
    }

    fn matches(actual: &str, pattern: &Expr<Pattern>, vars: &Vars) -> Outcome<Self> {
        let pattern = pattern.eval(vars)?;
        Ok(Self {
            holds: pattern.find(actual)?.is_some(),
            expected: Some(pattern.as_str().into()),
            seen: actual.into(),
        })
    }

    fn equals(seen: impl ToString, expected: impl ToString) -> Self {
        let (seen, expected) = (seen.to_string(), expected.to_string());
        Self { holds: seen == expected, expected: Some(expected), seen }
    }

    fn that(holds: bool, seen: impl Into<String>) -> Self {
        Self { holds, expected: None, seen: seen.into() }
    }
}

impl Executor {
    /// Waits until the check holds. Only the page and launched commands are worth waiting for.
    pub(super) async fn verify(&mut self, check: &Check, usual: Duration) -> Outcome {
        let limit = check.timeout.eval(&self.vars)?.map_or(usual, |seconds| seconds.0);
        if let Some(OnPage { expectation, negated, expected }) = self.on_page(&check.claim)? {
            let selector = self.evaluate_selector(check.claim.selector())?;
            let page = self.opened_page()?;
            let negate = negated != check.not;
            let outcome = page.expect(selector.as_ref(), &expectation, negate, limit).await;
            let expected = expected.filter(|_| !negate);
            let outcome = outcome.map_err(|error| Box::<Failure>::from(error).expecting(expected));
            return if limit.is_zero() { outcome } else { self.explain(outcome, selector.as_ref()).await };
        }
        if let Some(outcome) = self.verify_observed(check, limit).await {
            return outcome;
        }
        match &check.claim {
            Claim::ScreenshotMatches(baseline) => return self.compare_picture(baseline, check.not, limit).await,
            Claim::AriaSnapshot { selector, expected } => {
                let (selector, expected) = (selector.eval(&self.vars)?, expected.eval(&self.vars)?.0);
                return Ok(self.opened_page()?.expect_outline(selector.as_ref(), &expected, check.not, limit).await?);
            }
            Claim::OutputContains { .. } if check.not && self.shell.has_lost_output() => {
                return Err(Failure::error("a launched command wrote more than is kept, so this cannot be known"));
            }
            _ => {}
        }
        let started = tokio::time::Instant::now();
        if let (Claim::OutputContains { pattern }, false) = (&check.claim, check.not) {
            self.shell.await_output(&pattern.eval(&self.vars)?.0, limit).await;
        }
        let Finding { holds, expected, seen } = self.examine(&check.claim)?;
        if holds != check.not {
            return Ok(());
        }
        let failure =
            Failure::new(Cause::Unmet, if check.not { "it holds, and should not" } else { "it does not hold" });
        Err(failure.expecting(expected.filter(|_| !check.not)).seeing(seen).after(started.elapsed()))
    }

    /// Whether the condition of an `if` or `loop` holds once the page has answered the last action.
    pub(super) async fn holds(&mut self, condition: &Check) -> Outcome<bool> {
        if self.is_lax()
            && matches!(condition.claim, Claim::ExitCode { .. } | Claim::OutputContains { .. })
            && !self.shell.has_run()
        {
            return Ok(false);
        }
        let is_observed = matches!(
            condition.claim,
            Claim::AriaSnapshot { .. } | Claim::RequestMade { .. } | Claim::Downloaded { .. }
        );
        if let (true, Some(page)) = (is_observed || self.on_page(&condition.claim)?.is_some(), &mut self.page) {
            page.settle(Patience::Full).await?;
        }
        match self.verify(condition, Duration::ZERO).await {
            Ok(()) => Ok(true),
            Err(failure) if failure.is_false() => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    fn on_page(&self, claim: &Claim) -> Outcome<Option<OnPage>> {
        use Comparison::{Contains, Equals, Matches};
        let vars = &self.vars;
        let text = |wrap: fn(TextMatch) -> Expectation, how, value: String| OnPage {
            expectation: wrap(TextMatch::new(how, value.clone(), "")),
            negated: false,
            expected: Some(value),
        };
        let regex = |wrap: fn(TextMatch) -> Expectation, pattern: Pattern| {
            // JavaScript has no inline flags.
            let (source, flags) =
                pattern.as_str().strip_prefix("(?i)").map_or((pattern.as_str(), ""), |rest| (rest, "i"));
            OnPage {
                expectation: wrap(TextMatch::new(Matches, source, flags)),
                negated: false,
                expected: Some(source.into()),
            }
        };
        let choose_text_expectation = |any: bool| if any { Expectation::AnyText } else { Expectation::Text };
        let plain = |expectation, negated| OnPage { expectation, negated, expected: None };
        Ok(Some(match claim {
            Claim::UrlContains { expected } => text(Expectation::Url, Contains, expected.eval(vars)?.0),
            Claim::UrlEquals { expected } => text(Expectation::Url, Equals, self.url(expected)?.into()),
            Claim::UrlMatches { expected } => regex(Expectation::Url, expected.eval(vars)?),
            Claim::TitleContains { expected } => text(Expectation::Title, Contains, expected.eval(vars)?.0),
            Claim::TitleEquals { expected } => text(Expectation::Title, Equals, expected.eval(vars)?),
            Claim::ElementVisible { any, expected, .. } => plain(
                if *any { Expectation::AnyVisible } else { Expectation::Visible },
                expected.eval(vars)? == Some(false),
            ),
            Claim::ElementHidden { .. } => plain(Expectation::AnyVisible, true),
            Claim::ElementExists { .. } => plain(Expectation::Count(0), true),
            Claim::ElementContainsText { expected, any, .. } => {
                text(choose_text_expectation(*any), Contains, expected.eval(vars)?.0)
            }
            Claim::ElementTextEquals { expected, .. } => text(Expectation::Text, Equals, expected.eval(vars)?),
            Claim::ElementTextMatches { expected, any, .. } => {
                regex(choose_text_expectation(*any), expected.eval(vars)?)
            }
            Claim::ElementValue { expected, .. } => {
                let value = expected.eval(vars)?;
                OnPage { expected: Some(value.clone()), ..plain(Expectation::Value(value), false) }
            }
            Claim::ElementAttribute { attribute, expected, .. } => {
                let expected = expected.eval(vars)?;
                OnPage {
                    expected: expected.clone(),
                    ..plain(Expectation::Attribute { name: attribute.eval(vars)?, expected }, false)
                }
            }
            Claim::ElementState { expected, .. } => plain(Expectation::State(*expected), false),
            Claim::ElementCount { expected, .. } => {
                let count = expected.eval(vars)?;
                OnPage { expected: Some(count.to_string()), ..plain(Expectation::Count(count), false) }
            }
            _ => return Ok(None),
        }))
    }

    fn examine(&mut self, claim: &Claim) -> Outcome<Finding> {
        let vars = &self.vars;
        let header = |name: &Text| Outcome::Ok(self.http.last()?.header(&name.eval(vars)?));
        Ok(match claim {
            Claim::ExitCode { expected } => {
                Finding::equals(self.shell.check_exit_code()?, expected.eval(vars)?.unwrap_or(0))
            }
            Claim::StdoutContains { expected } => {
                Finding::contains(self.shell.stream(Stream::Stdout)?, expected, vars)?
            }
            Claim::StderrContains { expected } => {
                Finding::contains(self.shell.stream(Stream::Stderr)?, expected, vars)?
            }
            Claim::StdoutEquals { expected } => {
                let line = |text: &str| text.trim_end_matches(['\r', '\n']).to_string();
                Finding::equals(line(self.shell.stream(Stream::Stdout)?), line(&expected.eval(vars)?))
            }
            Claim::StdoutMatches { expected } => Finding::matches(self.shell.stream(Stream::Stdout)?, expected, vars)?,
            Claim::StderrEmpty { .. } => {
                self.shell.stream(Stream::Stderr).map(|stderr| Finding::that(stderr.trim().is_empty(), stderr))?
            }
            Claim::OutputContains { pattern } => Finding::contains(&self.shell.all_output()?, pattern, vars)?,

            Claim::Status { expected } => Finding::equals(self.http.check_status()?, expected.eval(vars)?),
            Claim::HeaderEquals { header: name, expected } => match header(name)? {
                Some(value) => Finding::equals(value, expected.eval(vars)?),
                None => Finding::that(false, "(no such header)"),
            },
            Claim::HeaderContains { header: name, expected } => {
                Finding::contains(&header(name)?.unwrap_or_default(), expected, vars)?
            }
            Claim::BodyContains { expected } => Finding::contains(&self.http.last()?.body, expected, vars)?,
            Claim::JsonPath { path, expected } => match (select(&self.http.last()?.body, &path.eval(vars)?)?, expected)
            {
                (None, _) => Finding::that(false, format!("(no match in) {}", self.http.last()?.body)),
                (Some(found), None) => Finding::that(true, found.to_string()),
                (Some(found), Some(written)) => {
                    let expected = vars.json(written)?;
                    // A variable's value is text, whatever it stands for.
                    let as_text = written.as_str().is_some_and(template::has_holes)
                        && expected.as_str() == Some(&found.to_string());
                    Finding { holds: as_text || same_json(&found, &expected), ..Finding::equals(found, expected) }
                }
            },
            Claim::ResponseTimeUnder { expected } => {
                let elapsed = self.http.last()?.elapsed;
                Finding::that(elapsed < expected.eval(vars)?.0, format!("{} s", elapsed.as_secs_f64()))
            }

            Claim::VarEquals(VarComparison { variable, expected }) => {
                Finding::equals(self.variable(variable)?, expected.eval(vars)?)
            }
            Claim::VarNotEquals(VarComparison { variable, expected }) => {
                let value = self.variable(variable)?;
                Finding::that(value != expected.eval(vars)?, value)
            }
            Claim::VarContains { variable, expected } => Finding::contains(&self.variable(variable)?, expected, vars)?,
            Claim::VarMatches { variable, expected } => Finding::matches(&self.variable(variable)?, expected, vars)?,
            Claim::VarCompare { variable, operator, expected, offset } => {
                let actual = self.variable(variable)?;
                let expected = parse_number("`expected`", &expected.eval(vars)?)? + offset;
                let holds =
                    operator.compare_numbers(parse_number(&format!("the variable `{variable}`"), &actual)?, expected);
                Finding { holds, expected: Some(format!("{} {expected}", of_json(&json!(operator)))), seen: actual }
            }
            Claim::VarEmpty { variable } | Claim::VarNotEmpty { variable } => {
                let value = self.lookup(variable)?.unwrap_or_default();
                Finding::that(value.is_empty() == matches!(claim, Claim::VarEmpty { .. }), value)
            }
            other => return Err(Failure::error(format!("`{other}` cannot be checked here"))),
        })
    }

    fn lookup(&self, variable: &str) -> Outcome<Option<String>> {
        Ok(template::variable(variable).map(|source| self.vars.lookup(source)).transpose()?.flatten())
    }

    /// A variable's text. An unset environment variable is empty, but any other unset name is probably a typing mistake.
    pub(super) fn variable(&self, variable: &str) -> Outcome<String> {
        match self.lookup(variable)? {
            Some(value) => Ok(value),
            None if self.is_lax() => Ok("None".into()),
            None if variable.starts_with("env.") || self.vars.has(variable.trim_start_matches("vars.")) => {
                Ok(String::new())
            }
            None => Err(Failure::error(format!("the variable `{variable}` is not set"))),
        }
    }
}

/// Parses the number in `text`. `subject` names the text in the error.
fn parse_number(subject: &str, text: &str) -> Outcome<f64> {
    let create_error =
        || Failure::error(format!("{subject} must contain exactly one number, such as 3 or 1,250.50")).seeing(text);
    number::parse_only_number(text).ok_or_else(create_error)
}

/// What `path` selects in a JSON text: the one match, or a list of several.
pub(super) fn select(json: &str, path: &serde_json_path::JsonPath) -> Outcome<Option<Value>> {
    let parsed: Value = serde_json::from_str(json)
        .map_err(|error| Failure::error(format!("the text is not JSON: {error}")).seeing(json))?;
    let mut found: Vec<_> = path.query(&parsed).into_iter().cloned().collect();
    Ok(if found.len() > 1 { Some(found.into()) } else { found.pop() })
}

/// JSON equality, in which 1 and 1.0 are the same number.
fn same_json(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_json(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_json(a, b)))
        }
        _ => a == b,
    }
}
