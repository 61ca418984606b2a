//! The queue of runs. It holds each unfinished test's record, and gives every planned test exactly one verdict.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use actix::{Actor, AsyncContext, Context, Handler, Message, MessageResult, ResponseFuture, Supervised};
use rehearse_base::logbook::{self, Level};
use rehearse_runner::plan::Case;
use rehearse_runner::record::{Progress, Record, Status, Verdict};
use rehearse_runner::{Answer, Cause, Failure, Outcome, RunOptions, also};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::browser_host::DropSpares;
use crate::events::{Feed, Notice, Publish, Subject, Subscribe, Topic};
use crate::execution::Execution;
use crate::lifecycle::Suite;
use crate::link::{Link, Peers, TestLink};
use crate::store::{Commit, Prune, Save};
use crate::supervisor::{Budget, Exit, supervise};
use crate::{Error, Result};

/// A record that follows its run.
pub type Watch = watch::Receiver<Record>;

/// How the tests of one run are scheduled.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub workers: usize,
    pub retries: u32,
    /// Skips what has not started once a test has failed.
    pub fail_fast: bool,
    /// Whether a client is there to answer an `ai_locator`.
    pub has_agent: bool,
}

pub struct Scheduler {
    /// The most tests at a time, over all runs.
    capacity: usize,
    runs: Vec<Run>,
    open: HashMap<Uuid, Entry>,
    peers: Peers,
}

struct Run {
    id: Uuid,
    options: Arc<RunOptions>,
    policy: Policy,
    records: Vec<Watch>,
    waiting: VecDeque<(Uuid, Case)>,
    running: usize,
    has_failed: bool,
    /// How many of its tests have no verdict yet.
    undecided: usize,
    suite: Option<Suite>,
}

struct Entry {
    record: watch::Sender<Record>,
    cancel: CancellationToken,
    answer: Option<oneshot::Sender<Answer>>,
    /// Whether it belongs in the history.
    is_kept: bool,
    /// Whether it has a verdict, which may be waiting for the hooks after its suite.
    is_decided: bool,
}

/// Queues tests whose records are already in the history.
#[derive(Message)]
#[rtype(result = "Vec<Watch>")]
pub struct Enqueue {
    pub tests: Vec<(Record, Case)>,
    pub options: RunOptions,
    pub policy: Policy,
}

/// Follows work that runs elsewhere, so that it can be watched and cancelled like a test.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Track(pub watch::Sender<Record>, pub CancellationToken);

/// Has tracked work recorded in the history, because its id has been given out.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Keep(pub Uuid);

#[derive(Message)]
#[rtype(result = "()")]
pub struct Report(pub Uuid, pub Progress);

/// The records of an execution or a run that is not over, or of everything unfinished.
#[derive(Message)]
#[rtype(result = "Vec<Watch>")]
pub struct Find(pub Option<Uuid>);

/// An unfinished execution's record as it is now. Every later event, and no earlier one, goes to the feed.
#[derive(Message)]
#[rtype(result = "Result<(Option<Record>, u64)>")]
pub struct Follow(pub Uuid, pub Feed);

/// Cancels an execution, a run or everything, and answers with what was cancelled.
#[derive(Message)]
#[rtype(result = "Vec<Watch>")]
pub struct Cancel(pub Option<Uuid>);

#[derive(Message)]
#[rtype(result = "oneshot::Receiver<Answer>")]
pub struct AwaitAnswer(pub Uuid);

#[derive(Message)]
#[rtype(result = "Result<()>")]
pub struct SubmitAnswer(pub Uuid, pub Answer);

impl Run {
    fn is_over(&self) -> bool {
        self.records.iter().all(|record| record.borrow().status.is_final())
    }
}

impl Scheduler {
    pub fn new(capacity: usize, peers: Peers) -> Self {
        Self { capacity, runs: Vec::new(), open: HashMap::new(), peers }
    }

    /// Gives a test its one verdict. The last of a run waits for the hooks after the suite, and fails if they do.
    fn decide(&mut self, id: Uuid, verdict: Verdict, ctx: &mut Context<Self>) {
        let Some(entry) = self.open.get_mut(&id).filter(|entry| !entry.is_decided) else { return };
        entry.is_decided = true;
        let run_id = entry.record.borrow().run_id;
        let suite = self.runs.iter_mut().find(|run| run.id == run_id).and_then(|run| {
            run.undecided -= 1;
            run.suite.take_if(|_| run.undecided == 0)
        });
        let Some(hooks) = suite.map(Suite::end) else { return self.conclude(id, verdict, ctx) };
        let scheduler = ctx.address();
        actix::spawn(async move { scheduler.do_send(SuiteEnded { id, verdict, hooks: hooks.await }) });
    }

    /// Nobody hears of a pass until it is stored. One that cannot be would read as cut off later, so it fails now.
    fn conclude(&mut self, id: Uuid, verdict: Verdict, ctx: &mut Context<Self>) {
        let (Some(entry), Verdict::Passed) = (self.open.get(&id).filter(|entry| entry.is_kept), &verdict) else {
            return self.report(id, Progress::Finished(verdict));
        };
        let mut record = entry.record.borrow().clone();
        record.apply(Progress::Finished(verdict));
        let (commit, scheduler) = (self.peers.store.send(Commit(record.clone())), ctx.address());
        actix::spawn(async move {
            let outcome = async { Ok(commit.await??) };
            scheduler.do_send(Committed(id, outcome.await.map(|()| record)));
        });
    }

    fn report(&mut self, id: Uuid, progress: Progress) {
        let Some(entry) = self.open.get(&id) else { return };
        let before = entry.record.borrow().status;
        entry.record.send_modify(|record| record.apply(progress.clone()));
        // The store hears of it before any subscriber can ask the store about it.
        if entry.is_kept && entry.record.borrow().status != before {
            self.peers.store.do_send(Save(entry.record.borrow().clone()));
        }
        self.publish(id, progress);
    }

    /// Tells of progress that the record already shows.
    fn publish(&mut self, id: Uuid, progress: Progress) {
        let Some(entry) = self.open.get(&id) else { return };
        let record = entry.record.borrow();
        let (run_id, status) = (record.run_id, record.status);
        if entry.is_kept && status.is_final() {
            let (level, why) =
                record.error_message.as_deref().map_or((Level::Success, "passed"), |why| (Level::Error, why));
            let level = if matches!(status, Status::Stopped | Status::Skipped) { Level::Warn } else { level };
            logbook::note(level, "runs", &format!("{}: {why}", record.name));
        }
        for notice in Notice::of(progress, &record) {
            self.peers.events.do_send(Publish(Subject::Execution { execution_id: id, run_id }, notice));
        }
        drop(record);
        if status.is_final() {
            self.open.remove(&id);
            self.runs
                .iter_mut()
                .filter(|run| run.id == run_id)
                .for_each(|run| run.has_failed |= status == Status::Failed);
        }
    }

    /// Starts or skips every waiting test that can be, oldest run first.
    fn advance(&mut self, ctx: &mut Context<Self>) {
        for index in 0..self.runs.len() {
            while let Some((id, case, skip)) = self.take_next(index) {
                match skip {
                    Some(why) => self.decide(id, Verdict::Skipped(why), ctx),
                    None => self.start(index, id, case, ctx),
                }
            }
        }
        if self.runs.extract_if(.., |run| run.running == 0 && run.waiting.is_empty() && run.is_over()).count() > 0 {
            self.peers.store.do_send(Prune);
            self.peers.browsers.do_send(DropSpares);
        }
    }

    /// The next test of a run whose turn has come, and why to skip it, if so.
    fn take_next(&mut self, index: usize) -> Option<(Uuid, Case, Option<String>)> {
        let is_full = self.runs.iter().map(|run| run.running).sum::<usize>() >= self.capacity;
        let run = self.runs.get_mut(index).filter(|run| !is_full && run.running < run.policy.workers)?;
        let status = |needed: &usize| run.records.get(*needed).map(|record| record.borrow().status);
        let ready =
            run.waiting.iter().position(|(_, case)| case.needs.iter().filter_map(status).all(Status::is_final))?;
        let (id, case) = run.waiting.remove(ready)?;
        let unmet = case
            .needs
            .iter()
            .filter_map(|needed| run.records.get(*needed))
            .find(|record| record.borrow().status != Status::Completed);
        let skip = unmet.map(|record| format!("it depends on {}, which did not pass", record.borrow().key));
        Some((
            id,
            case,
            skip.or((run.policy.fail_fast && run.has_failed).then(|| "the run stopped at its first failure".into())),
        ))
    }

    fn start(&mut self, index: usize, id: Uuid, case: Case, ctx: &mut Context<Self>) {
        let (Some(run), Some(entry)) = (self.runs.get_mut(index), self.open.get(&id)) else { return };
        run.running += 1;
        let (key, is_trial) = (case.key(), entry.record.borrow().trial);
        let test = Some(TestLink {
            settings: run.options.settings.clone(),
            key,
            is_trial,
            has_agent: run.policy.has_agent,
            is_followed: !run.waiting.is_empty(),
            slot: None,
        });
        let execution = Execution {
            case,
            options: run.options.clone(),
            retries: run.policy.retries,
            cancel: entry.cancel.clone(),
            suite: run.suite.as_ref().map(|suite| suite.ready.clone()),
            link: Link { test, ..Link::new(id, ctx.address(), self.peers.clone()) },
        };
        let (scheduler, run_id) = (ctx.address(), run.id);
        supervise(execution, Budget::NONE, move |exit| scheduler.do_send(Exited { run_id, id, exit }));
    }

    fn matching(&self, id: Option<Uuid>) -> Vec<Watch> {
        match (self.runs.iter().find(|run| Some(run.id) == id), id) {
            (Some(run), _) => run.records.clone(),
            (None, Some(id)) => self.open.get(&id).map(|entry| entry.record.subscribe()).into_iter().collect(),
            (None, None) => self.open.values().map(|entry| entry.record.subscribe()).collect(),
        }
    }
}

#[derive(Message)]
#[rtype(result = "()")]
struct Exited {
    run_id: Uuid,
    id: Uuid,
    exit: Exit,
}

#[derive(Message)]
#[rtype(result = "()")]
struct SuiteEnded {
    id: Uuid,
    verdict: Verdict,
    hooks: Outcome,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Committed(Uuid, Result<Record>);

impl Actor for Scheduler {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.advance(ctx);
    }
}

/// Executions are actors of their own, and go on through a restart. So does the queue.
impl Supervised for Scheduler {}

impl Handler<Enqueue> for Scheduler {
    type Result = MessageResult<Enqueue>;

    fn handle(&mut self, Enqueue { tests, options, policy }: Enqueue, ctx: &mut Context<Self>) -> Self::Result {
        let id = tests.first().map(|(record, _)| record.run_id).unwrap_or_default();
        let mut run = Run {
            id,
            suite: Suite::begin(&self.peers, Link::new(Uuid::nil(), ctx.address(), self.peers.clone()), &options),
            undecided: tests.len(),
            options: Arc::new(options),
            policy,
            records: Vec::new(),
            waiting: VecDeque::new(),
            running: 0,
            has_failed: false,
        };
        for (record, case) in tests {
            let id = record.execution_id;
            let (record, watch) = watch::channel(record);
            self.open.insert(
                id,
                Entry { record, cancel: CancellationToken::new(), answer: None, is_kept: true, is_decided: false },
            );
            run.records.push(watch);
            run.waiting.push_back((id, case));
        }
        let records = run.records.clone();
        self.runs.push(run);
        self.advance(ctx);
        MessageResult(records)
    }
}

impl Handler<Exited> for Scheduler {
    type Result = ();

    fn handle(&mut self, Exited { run_id, id, exit }: Exited, ctx: &mut Context<Self>) {
        // A test that has its verdict keeps it, so this applies only to one that ended without.
        let cause = if let Exit::Crashed(_) = exit {
            "Rehearse crashed while running the test; its log has the cause"
        } else {
            "the test ended without a verdict"
        };
        self.decide(id, Verdict::Failed(Failure::new(Cause::Internal, cause)), ctx);
        self.runs.iter_mut().filter(|run| run.id == run_id).for_each(|run| run.running -= 1);
        self.advance(ctx);
    }
}

impl Handler<SuiteEnded> for Scheduler {
    type Result = ();

    fn handle(&mut self, SuiteEnded { id, verdict, hooks }: SuiteEnded, ctx: &mut Context<Self>) {
        let verdict = match verdict {
            Verdict::Failed(failure) => also(Err(failure), hooks).into(),
            other => hooks.map_or_else(Verdict::Failed, |()| other),
        };
        self.conclude(id, verdict, ctx);
        self.advance(ctx);
    }
}

impl Handler<Committed> for Scheduler {
    type Result = ();

    fn handle(&mut self, Committed(id, outcome): Committed, ctx: &mut Context<Self>) {
        match outcome {
            Ok(record) => {
                self.open.get(&id).map(|entry| entry.record.send_replace(record));
                self.publish(id, Progress::Finished(Verdict::Passed));
            }
            Err(error) => {
                let failure =
                    Failure::new(Cause::Internal, format!("its steps passed, but that could not be recorded: {error}"));
                self.report(id, Progress::Finished(Verdict::Failed(failure)));
            }
        }
        self.advance(ctx);
    }
}

impl Handler<Track> for Scheduler {
    type Result = ();

    fn handle(&mut self, Track(record, cancel): Track, _: &mut Context<Self>) {
        let id = record.borrow().execution_id;
        self.open.insert(id, Entry { record, cancel, answer: None, is_kept: false, is_decided: false });
        self.report(id, Progress::Started);
    }
}

impl Handler<Keep> for Scheduler {
    type Result = ();

    fn handle(&mut self, Keep(id): Keep, _: &mut Context<Self>) {
        if let Some(entry) = self.open.get_mut(&id) {
            entry.is_kept = true;
            self.peers.store.do_send(Save(entry.record.borrow().clone()));
        }
    }
}

impl Handler<Report> for Scheduler {
    type Result = ();

    fn handle(&mut self, Report(id, progress): Report, ctx: &mut Context<Self>) {
        match progress {
            Progress::Finished(verdict) => self.decide(id, verdict, ctx),
            progress => self.report(id, progress),
        }
    }
}

impl Handler<Find> for Scheduler {
    type Result = MessageResult<Find>;

    fn handle(&mut self, Find(id): Find, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.matching(id))
    }
}

impl Handler<Follow> for Scheduler {
    type Result = ResponseFuture<Result<(Option<Record>, u64)>>;

    fn handle(&mut self, Follow(id, feed): Follow, _: &mut Context<Self>) -> Self::Result {
        let subscribed = self.peers.events.send(Subscribe { topics: vec![Topic::Id(id)], since: None, feed });
        let record = self.open.get(&id).map(|entry| entry.record.borrow().clone());
        Box::pin(async { Ok((record, subscribed.await?.seq)) })
    }
}

impl Handler<Cancel> for Scheduler {
    type Result = MessageResult<Cancel>;

    fn handle(&mut self, Cancel(id): Cancel, ctx: &mut Context<Self>) -> Self::Result {
        let mut records = self.matching(id);
        records.retain(|record| !record.borrow().status.is_final());
        let ids = records.iter().map(|record| record.borrow().execution_id);
        ids.filter_map(|id| self.open.get(&id)).for_each(|entry| entry.cancel.cancel());

        // Those that have not started have no execution to notice.
        let is_cancelled = |(id, _): &(Uuid, Case)| self.open.get(id).is_some_and(|entry| entry.cancel.is_cancelled());
        let mut unstarted = VecDeque::new();
        for run in &mut self.runs {
            let (mut cancelled, waiting) = std::mem::take(&mut run.waiting).into_iter().partition(is_cancelled);
            run.waiting = waiting;
            unstarted.append(&mut cancelled);
        }
        for (id, _) in unstarted {
            self.decide(id, Verdict::Failed(Failure::cancelled()), ctx);
        }
        self.advance(ctx);
        MessageResult(records)
    }
}

impl Handler<AwaitAnswer> for Scheduler {
    type Result = MessageResult<AwaitAnswer>;

    fn handle(&mut self, AwaitAnswer(id): AwaitAnswer, _: &mut Context<Self>) -> Self::Result {
        let (answer, answered) = oneshot::channel();
        self.open.entry(id).and_modify(|entry| entry.answer = Some(answer));
        MessageResult(answered)
    }
}

impl Handler<SubmitAnswer> for Scheduler {
    type Result = Result<()>;

    fn handle(&mut self, SubmitAnswer(id, answer): SubmitAnswer, _: &mut Context<Self>) -> Result<()> {
        let waiting = self.open.get_mut(&id).and_then(|entry| entry.answer.take());
        waiting
            .and_then(|waiting| waiting.send(answer).ok())
            .ok_or_else(|| Error::Invalid(format!("execution {id} is not waiting for a selector")))
    }
}
