//! Owns the database and the test files' metadata, on a thread of its own since they block.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, Addr, Arbiter, Context, Handler, Message, Supervised};
use rehearse_base::settings::Settings;
use rehearse_runner::diagnosis::Memory;
use rehearse_runner::record::Record;
use rehearse_store::{Storage, StoreError};
use uuid::Uuid;

use crate::supervisor::{self, Budget};

/// Pruning looks at every artifact.
const PRUNE_PERIOD: Duration = Duration::from_secs(60);

pub struct Store {
    settings: Arc<Settings>,
    /// Opened on first use, so that a server starts at once and a failure has someone to be reported to.
    storage: Option<Storage>,
    pruned: Option<Instant>,
    /// What could not be written yet, as on a full disk.
    unsaved: HashMap<Uuid, Record>,
}

type Work<T> = Box<dyn FnOnce(&mut Storage) -> Result<T, StoreError> + Send>;

/// Reads or changes what is stored for the project with these settings.
pub struct Access<T>(pub Arc<Settings>, pub Work<T>);

/// Records a run's state. After a failure it is tried again with each message, and last at [`Close`].
#[derive(Message)]
#[rtype(result = "()")]
pub struct Save(pub Record);

/// Records a run's state now, or not at all.
#[derive(Message)]
#[rtype(result = "Result<(), StoreError>")]
pub struct Commit(pub Record);

/// Keeps what a passing test saw.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Remember {
    pub settings: Arc<Settings>,
    pub key: String,
    pub is_trial: bool,
    pub memory: Memory,
}

/// Answered once everything before it is written.
#[derive(Message)]
#[rtype(result = "Result<(), StoreError>")]
pub struct Close;

#[derive(Message)]
#[rtype(result = "()")]
pub struct Prune;

impl<T: 'static> Message for Access<T> {
    type Result = Result<T, StoreError>;
}

impl Store {
    pub fn start(settings: Arc<Settings>) -> Addr<Self> {
        let (sender, mailbox) = actix::dev::channel::channel(1024);
        Arbiter::new().spawn_fn(move || {
            actix::spawn(supervisor::run(
                Self { settings, storage: None, unsaved: HashMap::new(), pruned: None },
                Context::with_receiver(mailbox),
                Budget::USUAL,
            ));
        });
        Addr::new(sender)
    }

    fn storage(&mut self, project: &Settings) -> Result<&mut Storage, StoreError> {
        let storage = self.storage.take().map_or_else(|| Storage::open(&self.settings), Ok)?;
        Ok(self.storage.insert(storage).turn_to(project))
    }

    fn flush(&mut self) -> Result<(), StoreError> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        let records = Vec::from_iter(self.unsaved.drain().map(|(_, record)| record));
        let saved = self.storage(&self.settings.clone()).and_then(|storage| storage.history.save(&records));
        saved.inspect_err(|_| self.unsaved.extend(records.into_iter().map(|record| (record.execution_id, record))))
    }
}

impl Actor for Store {
    type Context = Context<Self>;
}

/// A transaction that a panic interrupts is rolled back as it unwinds, so the connection is still good.
impl Supervised for Store {}

impl<T: 'static> Handler<Access<T>> for Store {
    type Result = Result<T, StoreError>;

    fn handle(&mut self, Access(settings, work): Access<T>, _: &mut Context<Self>) -> Self::Result {
        let _ = self.flush();
        work(self.storage(&settings)?)
    }
}

impl Handler<Save> for Store {
    type Result = ();

    fn handle(&mut self, Save(record): Save, _: &mut Context<Self>) {
        self.unsaved.insert(record.execution_id, record);
        if let Err(error) = self.flush() {
            log::error!("a run could not be recorded yet: {error}");
        }
    }
}

impl Handler<Commit> for Store {
    type Result = Result<(), StoreError>;

    fn handle(&mut self, Commit(record): Commit, _: &mut Context<Self>) -> Self::Result {
        self.storage(&self.settings.clone())?.history.save(&[record])
    }
}

impl Handler<Remember> for Store {
    type Result = ();

    fn handle(&mut self, Remember { settings, key, is_trial, memory }: Remember, _: &mut Context<Self>) {
        if let Err(error) =
            self.storage(&settings).and_then(|storage| storage.history.remember(&key, is_trial, &memory))
        {
            log::warn!("what {key} saw could not be kept: {error}");
        }
    }
}

impl Handler<Prune> for Store {
    type Result = ();

    fn handle(&mut self, _: Prune, _: &mut Context<Self>) {
        if self.pruned.is_none_or(|time| time.elapsed() > PRUNE_PERIOD) {
            self.pruned = Some(Instant::now());
            rehearse_store::artifacts::prune(&self.settings);
        }
    }
}

impl Handler<Close> for Store {
    type Result = Result<(), StoreError>;

    fn handle(&mut self, _: Close, _: &mut Context<Self>) -> Self::Result {
        let flushed = self.flush();
        self.storage = None;
        flushed
    }
}
