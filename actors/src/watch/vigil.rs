//! Runs a cycle after each burst of saves. The system's events only say when to look; the index says what changed.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture};
use notify::event::ModifyKind;
use notify::{EventKind, RecursiveMode, Watcher as _};
use rehearse_changes::index::Changes;
use rehearse_changes::kind::Kind;
use rehearse_changes::select::Scope;
use rehearse_lang::load::is_yaml;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::echo::{Author, Echoes};
use super::{Cycle, Project, Selection, Wanted};
use crate::events::{Level, Notice};
use crate::{Error, Result};

/// The writes of one save come within this, and a file that is written without pause costs a look only this often.
const BURST: Duration = Duration::from_millis(15);

#[derive(Clone, Default)]
pub struct WatchState {
    /// `None` while nothing is watched.
    pub project: Option<Project>,
    pub is_testing: bool,
    /// The changes that no finished cycle has covered.
    pub untested: Vec<String>,
    pub last: Option<Arc<Cycle>>,
}

pub enum Order {
    RunAll,
    Cancel,
    /// Answered once everything saved so far has been tested.
    Settle(oneshot::Sender<()>),
}

/// The watching of one project.
pub struct Vigil {
    pub project: Project,
    state: watch::Sender<WatchState>,
    events: notify::RecommendedWatcher,
    stirred: Arc<Notify>,
    /// What was deleted or moved. A folder that is back by the next look is a new one, which nothing watches.
    replaced: mpsc::UnboundedReceiver<PathBuf>,
    folders: HashSet<PathBuf>,
    echoes: Echoes,
    /// Since the current or last cycle began.
    saved: Changes,
    /// What the current cycle is for. A cycle that is cut short leaves it to the next.
    in_hand: Changes,
    failures: BTreeMap<String, Scope>,
    wants_all: bool,
    /// When the next cycle starts, and with what: that is worked out while the debounce runs.
    due: Option<(Instant, Option<Result<Selection>>)>,
    cancel: CancellationToken,
    /// When the complexity of the whole project was last measured.
    measured: Option<Instant>,
}

impl Vigil {
    pub fn new(project: Project, state: watch::Sender<WatchState>) -> Result<Self> {
        let stirred = Arc::new(Notify::new());
        let (stir, (gone, replaced)) = (stirred.clone(), mpsc::unbounded_channel());
        let events = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            match event {
                Ok(event) if event.kind.is_access() => return,
                Ok(event) if matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))) => {
                    event.paths.into_iter().for_each(|path| drop(gone.send(path)));
                }
                _ => {}
            }
            stir.notify_one();
        });
        Ok(Self {
            events: events.map_err(|error| Error::Unavailable(format!("files cannot be watched: {error}")))?,
            project,
            state,
            stirred,
            replaced,
            folders: HashSet::new(),
            echoes: Echoes::default(),
            saved: Changes::new(),
            in_hand: Changes::new(),
            failures: BTreeMap::new(),
            wants_all: false,
            due: None,
            cancel: CancellationToken::new(),
            measured: None,
        })
    }

    pub async fn keep(mut self, mut orders: mpsc::UnboundedReceiver<Order>) {
        let (mut cycle, mut waiters): (Option<BoxFuture<Result<Cycle>>>, Vec<oneshot::Sender<()>>) = (None, Vec::new());
        self.look(false, Instant::now()).await;
        loop {
            let (is_testing, due) = (cycle.is_some(), self.due.as_ref().map(|(due, _)| *due));
            let untested = self.in_hand.keys().chain(self.saved.keys()).cloned().collect();
            self.state
                .send_modify(|state| (state.is_testing, state.untested) = (is_testing || due.is_some(), untested));
            waiters
                .extract_if(.., |waiter| waiter.is_closed() || (!is_testing && due.is_none()))
                .for_each(|waiter| waiter.send(()).unwrap_or(()));
            tokio::select! {
                biased;
                Some(ended) = OptionFuture::from(cycle.as_mut()) => {
                    cycle = None;
                    self.end(ended).await;
                }
                Some(()) = OptionFuture::from(due.filter(|_| !is_testing).map(sleep_until)) => cycle = self.begin().await,
                order = orders.recv() => match order {
                    Some(Order::Settle(waiter)) => {
                        self.look(is_testing, Instant::now()).await;
                        waiters.push(waiter);
                    }
                    Some(Order::RunAll) => {
                        self.cancel.cancel();
                        (self.wants_all, self.due) = (true, Some((Instant::now(), None)));
                    }
                    Some(Order::Cancel) => {
                        self.cancel.cancel();
                        (self.wants_all, self.due) = (false, None);
                    }
                    None => break,
                },
                () = self.stirred.notified() => {
                    let heard = Instant::now();
                    sleep(BURST).await;
                    self.look(is_testing, heard).await;
                }
            }
        }
        self.cancel.cancel();
        OptionFuture::from(cycle).await;
    }

    fn tell(&self, level: Level, title: &'static str, message: impl ToString) {
        self.project.service.notify(level, title, message);
    }

    /// Takes in what has changed, and puts the next cycle off until a debounce after `heard`.
    async fn look(&mut self, is_testing: bool, heard: Instant) {
        let scan = self.project.with_index(|index| {
            let changes: Vec<_> =
                index.refresh()?.into_iter().map(|(path, before)| (index.hash_of(&path), path, before)).collect();
            Ok((changes, index.folders.iter().cloned().collect::<HashSet<_>>()))
        });
        let (changes, folders) = match scan.await.flatten() {
            Ok(found) => found,
            Err(error) => return self.tell(Level::Error, "The project cannot be read", error),
        };
        self.follow(folders);

        let (settings, mut files) = (self.project.service.settings(), Vec::new());
        for (now, path, before) in changes {
            let is_source = Kind::of(&path).is_code()
                || (self.project.root.join(&path).starts_with(&settings.tests) && is_yaml(path.as_ref()));
            match is_testing.then(|| self.echoes.during_a_run(&path, is_source, before.is_none())) {
                Some(Author::Tests) if before.is_none() && !is_source => continue,
                Some(Author::Tests) => {
                    self.tell(
                        Level::Info,
                        "Taken for test output",
                        format!("{path} changes in every run. If that was you, save it again."),
                    );
                    continue;
                }
                Some(Author::Person) => self.cancel.cancel(),
                Some(Author::Unknown) => {}
                None => self.echoes.while_idle(&path),
            }
            // An editor that saves by renaming takes the file away, and leaves others, only for a moment.
            if *self.saved.entry(path.clone()).or_insert(before) == now {
                self.saved.remove(&path);
            }
            files.push(path);
        }
        if !files.is_empty() {
            self.project.service.announce(Notice::FileChange { files });
            let selection = if is_testing { None } else { Some(self.project.select(self.wanted()).await) };
            self.due = Some((heard + settings.watch.debounce.0, selection));
        }
    }

    /// Each folder is watched by itself, so that ignored ones cost nothing.
    fn follow(&mut self, folders: HashSet<PathBuf>) {
        let (mut known, replaced): (_, HashSet<_>) =
            (std::mem::take(&mut self.folders), std::iter::from_fn(|| self.replaced.try_recv().ok()).collect());
        let is_gone =
            |folder: &PathBuf| !folders.contains(folder) || folder.ancestors().any(|it| replaced.contains(it));
        known.extract_if(is_gone).for_each(|gone| drop(self.events.unwatch(&gone)));
        let mut failure = None;
        for folder in folders.difference(&known) {
            failure =
                self.events.watch(folder, RecursiveMode::NonRecursive).err().filter(|_| folder.is_dir()).or(failure);
            // Something may have been put in it before it was watched.
            self.stirred.notify_one();
        }
        failure.into_iter().for_each(|error| self.tell(Level::Error, "Some saves will not be seen", error));
        self.folders = folders;
    }

    fn wanted(&self) -> Wanted {
        let changed = self.in_hand.keys().chain(self.saved.keys()).cloned().collect();
        Wanted { changed: (!self.wants_all).then_some(changed), suites: Vec::new(), also: self.failures.clone() }
    }

    async fn begin(&mut self) -> Option<BoxFuture<'static, Result<Cycle>>> {
        let ((_, ready), wanted) = (self.due.take()?, self.wanted());
        if wanted.changed.as_ref().is_some_and(|changed| changed.is_empty()) {
            return None;
        }
        self.in_hand.append(&mut self.saved);
        self.cancel = CancellationToken::new();
        let (project, cancel) = (self.project.clone(), self.cancel.clone());
        let cycle = tokio::spawn(async move {
            let selection = match ready {
                Some(selection) => selection?,
                None => project.select(wanted).await?,
            };
            Ok(project.run(selection, project.service.settings().coverage.enabled, "HEAD", &cancel).await)
        });
        Some(cycle.map(|ended| ended.unwrap_or(Err(Error::Crashed))).boxed())
    }

    async fn end(&mut self, ended: Result<Cycle>) {
        let was_cut_short = self.cancel.is_cancelled();
        self.look(true, Instant::now()).await;
        self.echoes.next_run();
        match ended {
            Ok(_) if was_cut_short => {}
            Ok(cycle) => {
                (self.failures, self.wants_all) = (cycle.failures(&self.project.root), false);
                self.in_hand.clear();
                cycle.notifications().for_each(|it| self.tell(it.level, it.title, it.message));
                self.report_complexity(&cycle).await;
                self.state.send_modify(|state| state.last = Some(Arc::new(cycle)));
            }
            Err(error) => {
                self.state.send_modify(|state| state.last = None);
                self.tell(Level::Error, "The tests could not be chosen", error);
            }
        }
    }

    async fn report_complexity(&mut self, cycle: &Cycle) {
        const MOST_FILES: usize = 20;
        const WHOLE_EVERY: Duration = Duration::from_secs(600);
        if !self.project.service.settings().complexity.on_save {
            return;
        }
        if self.measured.is_none_or(|at| at.elapsed() > WHOLE_EVERY) {
            self.measured = Some(Instant::now());
            let project = self.project.clone();
            tokio::spawn(async move { project.complexity(project.all_measurable().await?).await.map(drop) });
        }
        let files = self.project.measurable(cycle.selection.changed.clone()).ok();
        for file in files.into_iter().flatten().take(MOST_FILES) {
            if let Some(change) = self.project.compare_complexity(file, "HEAD").await.ok().filter(|it| it.is_notable())
            {
                self.tell(
                    if change.increased { Level::Warning } else { Level::Info },
                    "Complexity changed",
                    change.summary,
                );
            }
        }
    }
}
