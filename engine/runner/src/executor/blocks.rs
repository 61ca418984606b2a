//! `if`, `loop`, `for_each`, `group` and `call`. A failure inside a block is the block's failure.

use std::sync::Arc;
use std::time::Duration;

use rehearse_base::time::Seconds;
use rehearse_lang::load::TestFile;
use rehearse_lang::vars::{Binding, Piece};
use rehearse_lang::{Action, Check, OptionalExpr, Step};
use serde_json::{Map, Value};
use tokio::time::sleep;

use super::step::{Current, Notes};
use super::{Ahead, Executor};
use crate::failure::Outcome;
use crate::{Cause, Failure};

const MAX_CALL_DEPTH: usize = 32;
/// Counts blocks of every kind, as each takes room on the stack.
const MAX_NESTING: usize = 100;
/// A test's record keeps this many nested steps, and any that failed.
const MAX_NESTED_RECORDS: usize = 2000;

/// What a flow or loop replaced, to be put back when it ends.
pub(super) struct Scope {
    shadowed: Vec<(String, Option<Binding>)>,
    file: Option<Arc<TestFile>>,
    is_call: bool,
}

impl Executor {
    pub(super) async fn run_block(&mut self, steps: &[Step], ahead: Ahead, notes: &mut Notes) -> Outcome {
        if self.running.len() > MAX_NESTING {
            return Err(Failure::error(format!("blocks and calls are nested deeper than the limit of {MAX_NESTING}")));
        }
        for (index, step) in steps.iter().enumerate() {
            self.pause_before(step, self.begun).await?;
            let (origin, record, outcome) = self.run_step(step, index, ahead.before(steps[index + 1..].iter())).await;
            let resumed = self.pause_after(&origin, &record).await;
            self.nested_steps += 1;
            if self.nested_steps <= MAX_NESTED_RECORDS || outcome.is_err() {
                notes.children.push(record);
            }
            outcome?;
            resumed?;
            // A loop of steps that never wait must not starve the other tests, or its own deadline.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    pub(super) async fn run_control(&mut self, current: Current<'_>, notes: &mut Notes) -> Outcome {
        let (scopes, running) = (self.scopes.len(), self.running.len());
        let outcome = match current.limit {
            Some(limit) => self.clock.clone().within(limit, self.control(current, notes)).await.unwrap_or_else(|| {
                Err(Failure::new(
                    Cause::TimedOut,
                    format!("the block took longer than its limit of {}", Seconds(limit)),
                ))
            }),
            None => self.control(current, notes).await,
        };
        self.running.truncate(running);
        self.unwind_to(scopes);
        outcome
    }

    async fn control(&mut self, Current { step, ahead, .. }: Current<'_>, notes: &mut Notes) -> Outcome {
        match &step.action {
            Action::If { condition, then, otherwise } => {
                let holds = self.holds(condition).await?;
                notes.set("condition_met", holds);
                notes.set("executed_branch", if holds { "then" } else { "else" });
                self.run_block(if holds { then } else { otherwise }, ahead, notes).await
            }
            Action::Loop { condition, body, max_iterations, loop_interval } => {
                let most = max_iterations.eval(&self.vars)?.unwrap_or(10);
                let interval = loop_interval.eval(&self.vars)?.map_or(Duration::from_millis(500), |seconds| seconds.0);
                self.repeat(condition, body, (most, interval), ahead.before_check(condition), notes).await
            }
            Action::ForEach { items, var, body } => {
                let (name, items) = (var.as_ref().map_or("item", |name| &name.0), self.items(items)?);
                notes.set("item_count", items.len());
                notes.set("var_name", name);
                if items.is_empty() && !self.is_lax() && !step.optional {
                    return Err(Failure::error(
                        "there are no items, so nothing would be checked; add `optional: true` to allow that",
                    ));
                }
                // In OpenTester the variable outlives its loop.
                if !self.is_lax() {
                    self.enter(vec![(name.into(), Binding::Template(Value::Null))], None);
                }
                for item in items {
                    self.vars.set(name, item);
                    self.run_block(body, ahead, notes).await?;
                }
                Ok(())
            }
            Action::Group { steps } => self.run_block(steps, ahead, notes).await,
            Action::Call { flow, file, args } => self.call(flow.as_deref(), file.as_deref(), args, ahead, notes).await,
            _ => Ok(()),
        }
    }

    async fn repeat(
        &mut self,
        condition: &Check,
        body: &[Step],
        (most, interval): (u32, Duration),
        ahead: Ahead,
        notes: &mut Notes,
    ) -> Outcome {
        notes.set("max_iterations", most);
        for done in 0.. {
            notes.set("iterations", done);
            if !self.holds(condition).await? || (done == most && self.is_lax()) {
                break;
            }
            if done == most {
                return Err(Failure::new(
                    Cause::Unmet,
                    format!("the condition still holds after the limit of {most} iterations"),
                ));
            }
            if done > 0 && !interval.is_zero() {
                sleep(interval).await;
            }
            self.run_block(body, ahead, notes).await?;
        }
        Ok(())
    }

    /// A list's entries, or the pieces of a text between its commas and line ends.
    fn items(&self, items: &Value) -> Outcome<Vec<Binding>> {
        if let Value::Array(entries) = items {
            return Ok(entries.iter().map(|entry| self.vars.bind(entry)).collect::<Result<_, _>>()?);
        }
        let (values, outside): (Vec<Value>, bool) = match self.vars.bind(items)? {
            Binding::Data { value: Value::Array(entries), outside } => (entries, outside),
            Binding::Expanded(pieces) => {
                let outside = pieces.iter().any(|piece| matches!(piece, Piece::Outside(_)));
                let text = self.vars.join(pieces)?;
                (
                    text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(Value::from).collect(),
                    outside,
                )
            }
            _ => return Err(Failure::error("`items` must be a list, or text to split at commas")),
        };
        Ok(values.into_iter().map(|value| Binding::Data { value, outside }).collect())
    }

    async fn call(
        &mut self,
        flow: Option<&str>,
        file: Option<&str>,
        args: &Map<String, Value>,
        ahead: Ahead,
        notes: &mut Notes,
    ) -> Outcome {
        if self.scopes.iter().filter(|scope| scope.is_call).count() >= MAX_CALL_DEPTH {
            return Err(Failure::error(format!("flows call each other deeper than the limit of {MAX_CALL_DEPTH}")));
        }
        let owner = self.file.as_ref().and_then(|own| file.map_or(Some(own), |file| own.imports.get(file))).cloned();
        let unknown = || Failure::error(format!("there is no flow called `{}`", flow.unwrap_or_default()));
        let owner = &owner.ok_or_else(unknown)?;
        let blocks = match flow {
            Some(flow) => vec![&owner.document.define.get(flow).ok_or_else(unknown)?.steps],
            None => vec![&owner.document.setup, &owner.document.steps],
        };
        // Another file's own variables are defaults, which the caller's override.
        let defaults = owner.document.vars.iter().filter(|(name, _)| !self.vars.has(name));
        let mut bindings: Vec<_> =
            defaults.map(|(name, value)| (name.clone(), self.vars.create_template_binding(value.clone()))).collect();
        bindings
            .extend(owner.document.inputs.iter().map(|(name, value)| (name.clone(), Binding::outside(value.clone()))));
        for (name, value) in args {
            bindings.push((name.clone(), self.vars.bind(value)?));
        }
        self.vars.declare_secrets(&owner.document.secrets.0);
        self.enter(bindings, Some(owner.clone()));
        if self.base_url.is_none() && flow.is_none() {
            self.base_url = owner.document.base_url.eval(&self.vars)?;
        }
        for block in blocks {
            self.run_block(block, ahead, notes).await?;
        }
        Ok(())
    }

    fn enter(&mut self, bindings: Vec<(String, Binding)>, callee: Option<Arc<TestFile>>) {
        let shadow = |(name, binding): (String, Binding)| {
            let previous = self.vars.replace(&name, Some(binding));
            (name, previous)
        };
        let shadowed = bindings.into_iter().map(shadow).collect();
        self.scopes.push(Scope { shadowed, file: self.file.clone(), is_call: callee.is_some() });
        if callee.is_some() {
            self.use_file(callee);
        }
    }

    pub(super) fn unwind_to(&mut self, depth: usize) {
        while self.scopes.len() > depth
            && let Some(scope) = self.scopes.pop()
        {
            scope.shadowed.into_iter().rev().for_each(|(name, previous)| drop(self.vars.replace(&name, previous)));
            self.use_file(scope.file);
        }
    }

    pub fn use_file(&mut self, file: Option<Arc<TestFile>>) {
        self.vars.dialect = file.as_ref().map(|file| file.document.dialect()).unwrap_or_default();
        self.file = file;
        if let Some(page) = &mut self.page {
            page.options_mut().lax = self.vars.dialect.is_lax();
        }
    }
}
