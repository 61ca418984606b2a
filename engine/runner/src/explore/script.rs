//! Runs an agent's JavaScript in QuickJS, on a thread of its own, with no access to files or the network.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rehearse_base::text::closest;
use rehearse_lang::generator::Generator;
use rquickjs::{CatchResultExt, CaughtError, Context, Ctx, Function, Object, Promise, Runtime};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::dataflow::{Dataflow, SiteId, instrument_code};
use super::url_api::install_url_functions;
use crate::recorder::{GeneratedValue, Relation};

const PRELUDE: &str = concat!(
    "(host => { 'use strict';",
    include_str!("../../js/actor.js"),
    include_str!("../../js/assert.js"),
    include_str!("../../js/generated.js"),
    include_str!("../../js/url.js"),
    include_str!("../../js/globals.js"),
    "})"
);
const MAX_MEMORY_BYTES: usize = 128 << 20;
const MAX_STACK_BYTES: usize = 1 << 20;
const MAX_LOG_LINES: usize = 100;
/// Code that draws more random numbers than this in one call does not use them as names.
const MAX_GENERATED_VALUES: usize = 2000;

/// What the script wants next.
pub enum Message {
    Step(Request, oneshot::Sender<Result<Value, String>>),
    /// The script waits until the sender is dropped, so a loop cannot fill the queue.
    Report(Report, oneshot::Sender<()>),
    Analyzed(Dataflow),
    Log(String),
    /// What it returned, or what it threw.
    Done(Result<Option<String>, String>),
}

#[derive(Deserialize)]
pub struct Request {
    pub step: Value,
    /// Inside `tryTo`.
    pub tolerated: bool,
    pub site: Option<SiteId>,
}

/// Something that the script did by itself, and that the recording needs.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Assertion(AssertionReport),
    Generated(GeneratedValue),
    Secret(String),
    AttemptStarted(Attempt),
    AttemptEnded { has_passed: bool },
}

#[derive(Deserialize)]
pub struct AssertionReport {
    pub site: Option<SiteId>,
    pub relation: Relation,
    pub is_negated: bool,
    /// The arguments or, for `assert.ok`, the operands of its conditions.
    pub operands: Vec<Value>,
    pub failure: Option<String>,
    /// Inside `tryTo`.
    pub tolerated: bool,
}

/// One attempt of a `retryTo` block.
#[derive(Clone, Copy, Deserialize)]
pub struct Attempt {
    pub retry_count: u32,
    /// Seconds between attempts.
    pub interval: f64,
    pub is_first: bool,
    pub is_last: bool,
}

/// A running script, which is interrupted when this is dropped.
pub struct Script {
    pub messages: mpsc::UnboundedReceiver<Message>,
    _interrupt: DropGuard,
}

pub fn start(code: String) -> Script {
    let (sender, messages) = mpsc::unbounded_channel();
    let stop = CancellationToken::new();
    let _interrupt = stop.clone().drop_guard();
    tokio::task::spawn_blocking(move || {
        let result = sandbox(stop, |ctx, rejected| {
            let api = install(&ctx, sender.clone())?;
            let returned = api.get::<_, Function>("run")?.call::<_, Promise>((code,))?.finish()?;
            // Async functions that nobody awaited still get to run, and to fail.
            ctx.drain_jobs().or_else(|thrown| Err(ctx.throw(thrown.into_value(&ctx)?)))?;
            Ok(rejected.borrow_mut().pop().map_or(Ok(returned), Err))
        });
        let _ = sender.send(Message::Done(result.and_then(|outcome| outcome)));
    });
    Script { messages, _interrupt }
}

/// Each command's name and signature.
pub fn signatures() -> Result<Vec<Vec<String>>, String> {
    sandbox(CancellationToken::new(), |ctx, _| {
        install(&ctx, mpsc::unbounded_channel().0)?.get::<_, Function>("signatures")?.call(())
    })
}

/// Runs `work` in a fresh engine. It is also given the messages of the promises that were rejected with no handler.
fn sandbox<T>(
    stop: CancellationToken,
    work: impl for<'js> FnOnce(Ctx<'js>, &RefCell<Vec<String>>) -> rquickjs::Result<T>,
) -> Result<T, String> {
    let runtime = Runtime::new().map_err(|error| error.to_string())?;
    runtime.set_memory_limit(MAX_MEMORY_BYTES);
    runtime.set_max_stack_size(MAX_STACK_BYTES);
    runtime.set_interrupt_handler(Some(Box::new(move || stop.is_cancelled())));
    let rejected = Rc::new(RefCell::new(Vec::new()));
    let noted = rejected.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |_, _, reason, is_handled| {
        let (reason, mut noted) = (describe(&reason), noted.borrow_mut());
        match noted.iter().position(|earlier| *earlier == reason) {
            Some(index) if is_handled => drop(noted.remove(index)),
            _ if is_handled => {}
            _ => noted.push(reason),
        }
    })));
    Context::full(&runtime).map_err(|error| error.to_string())?.with(|ctx| {
        work(ctx.clone(), &rejected).catch(&ctx).map_err(|caught| match caught {
            CaughtError::Exception(thrown) => describe(thrown.as_value()),
            CaughtError::Value(thrown) => describe(&thrown),
            CaughtError::Error(rquickjs::Error::WouldBlock) => {
                "the code awaits a promise that nothing can resolve".into()
            }
            CaughtError::Error(error) => error.to_string(),
        })
    })
}

/// A thrown value's text, and the line of the agent's code that it came from.
fn describe(thrown: &rquickjs::Value) -> String {
    let text = thrown.get::<rquickjs::Coerced<String>>().map_or_else(|_| "an error".into(), |text| text.0);
    let stack = thrown.as_exception().and_then(|error| error.stack()).unwrap_or_default();
    let line = stack.split("<input>:").nth(1).and_then(|place| place.split([':', ')', '\n']).next());
    match line {
        _ if thrown.is_null() => format!("the code ran out of its {} MiB of memory", MAX_MEMORY_BYTES >> 20),
        Some(line) => format!("{text} (line {line})"),
        None => text,
    }
}

/// Creates the function with which the script sends a [`Report`].
fn create_report_function(sender: mpsc::UnboundedSender<Message>) -> impl Fn(Ctx, String) -> rquickjs::Result<()> {
    let generated_count = Cell::new(0);
    move |context, json| {
        let report = serde_json::from_str(&json)
            .map_err(|error| rquickjs::Exception::throw_type(&context, &error.to_string()))?;
        if matches!(report, Report::Generated(GeneratedValue::Fragments(_)))
            && generated_count.replace(generated_count.get() + 1) >= MAX_GENERATED_VALUES
        {
            return Ok(());
        }
        let (done_sender, done) = oneshot::channel();
        let _ = sender.send(Message::Report(report, done_sender));
        let _ = done.blocking_recv();
        Ok(())
    }
}

fn install<'js>(ctx: &Ctx<'js>, sender: mpsc::UnboundedSender<Message>) -> rquickjs::Result<Object<'js>> {
    let (commands, logged) = (Rc::new(Cell::new(0_u32)), Cell::new(0));
    let (steps, counted) = (sender.clone(), commands.clone());
    let step = move |request: String| {
        counted.set(counted.get().saturating_add(1));
        let (reply, replied) = oneshot::channel();
        let outcome = serde_json::from_str(&request).map_err(|error| error.to_string()).and_then(|request| {
            let _ = steps.send(Message::Step(request, reply));
            replied.blocking_recv().unwrap_or_else(|_| Err("the call has ended".into()))
        });
        outcome.map_or_else(|error| json!({ "error": error }), |value| json!({ "value": value })).to_string()
    };
    let analyses = sender.clone();
    let instrument = move |code: String| {
        let (dataflow, marked_code) = instrument_code(&code)?;
        let _ = analyses.send(Message::Analyzed(dataflow));
        Some(marked_code)
    };
    let report = create_report_function(sender.clone());
    let log = move |line: String| {
        if logged.replace(logged.get() + 1) < MAX_LOG_LINES {
            let _ = sender.send(Message::Log(line));
        }
    };
    let generate = |name: String| Generator::parse(&name).map(Generator::generate_value);
    let unknown = |name: String, known: Vec<String>| match closest(&name, known.iter().map(String::as_str)) {
        Some(like) => format!("there is no I.{name}; try I.{like}"),
        None => format!("there is no I.{name}; list_actions shows the commands"),
    };

    let english = |ctx: Ctx, text: String| {
        let steps = rehearse_lang::english::lower_all(&text).map(|steps| Value::from(steps).to_string());
        steps.ok_or_else(|| rquickjs::Exception::throw_type(&ctx, "this is not understood as plain-English steps"))
    };

    let host = Object::new(ctx.clone())?;
    host.set("step", Function::new(ctx.clone(), step)?)?;
    host.set("commands", Function::new(ctx.clone(), move || commands.get())?)?;
    host.set("log", Function::new(ctx.clone(), log)?)?;
    host.set("report", Function::new(ctx.clone(), report)?)?;
    host.set("instrument", Function::new(ctx.clone(), instrument)?)?;
    host.set("generate", Function::new(ctx.clone(), generate)?)?;
    install_url_functions(ctx, &host)?;
    host.set("english", Function::new(ctx.clone(), english)?)?;
    host.set("unknown", Function::new(ctx.clone(), unknown)?)?;
    ctx.eval::<Function, _>(PRELUDE)?.call::<_, ()>((host,))?;
    ctx.globals().get("rehearse")
}
