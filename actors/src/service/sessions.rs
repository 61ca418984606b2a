//! Interactive sessions, and the pages of paused tests.

use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use rehearse_base::settings::{BaseUrl, Settings};
use rehearse_base::time::Seconds;
use rehearse_runner::explore::{Look, Program, Reply};
use rehearse_runner::recorder::{RecordingEdit, SessionRecord};
use rehearse_runner::{BrowserRequest, Cause, Failure, Outcome};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Job, Service};
use crate::browser_session::{BrowserSession, Command, Opening};
use crate::events::Feed;
use crate::lifecycle::{Awaited, promise};
use crate::link::Link;
use crate::registry::{Admit, Borrow, End, Kind, Lease, List};
use crate::store::Prune;
use crate::supervisor::{Budget, supervise};
use crate::switchboard::OnActorThread;
use crate::{Error, Result, SessionInfo};

/// A session that has its slot. Commands wait until it is ready.
#[derive(Clone)]
pub struct Starting {
    pub id: Uuid,
    ready: Awaited<()>,
    pub(crate) ended: CancellationToken,
    reason: Arc<OnceLock<String>>,
}

impl Starting {
    /// Why it ended.
    pub(crate) fn reason(&self) -> &str {
        self.reason.get().map_or("", String::as_str)
    }

    pub async fn ready(self) -> Result<Uuid> {
        self.ready.await.map(|()| self.id).map_err(|failure| Error::Unavailable(failure.to_string()))
    }
}

impl Service {
    pub async fn start_session(&self, settings: Arc<Settings>) -> Result<Starting> {
        self.open_session(settings, Kind::Browser).await
    }

    pub(crate) async fn open_session(&self, settings: Arc<Settings>, kind: Kind) -> Result<Starting> {
        self.peers.store.do_send(Prune);
        let mut request = BrowserRequest::from(&*settings);
        request.context.is_shared = settings.browser.attach.is_some();
        let options = self.run_options(settings)?;
        let (seat, lease) = self.peers.registry.send(Admit(Uuid::new_v4(), kind)).await??;
        let (id, link, (is_ready, ready)) = (seat.id, self.link(Uuid::nil()), promise());
        let (ended, reason) = (seat.ended.clone(), seat.reason.clone());
        let session = BrowserSession(Some(Opening { seat, link, options, request, ready: is_ready }));
        self.switchboard.do_send(OnActorThread(Box::new(|| drop(supervise(session, Budget::NONE, drop)))));
        // It cannot expire while its hooks run.
        let opening = ready.clone();
        tokio::spawn(async move { drop((opening.await, lease)) });
        Ok(Starting { id, ready, ended, reason })
    }

    fn link(&self, id: Uuid) -> Link {
        Link::new(id, self.scheduler.clone(), self.peers.clone())
    }

    pub(crate) async fn borrow(&self, session: Option<Uuid>) -> Result<Lease> {
        self.peers.registry.send(Borrow(session)).await?
    }

    /// Sends a command and waits for its answer. If the session ends first, the error says why it did.
    async fn command<T>(&self, lease: Lease, command: impl FnOnce(oneshot::Sender<T>) -> Command) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        lease.send(command(reply));
        match replied.await {
            Ok(answer) => Ok(answer),
            Err(_) => Err(self.borrow(Some(lease.id)).await.err().unwrap_or(Error::Crashed)),
        }
    }

    /// Queues a program in a session. Its steps are announced to `feed`.
    pub async fn run_code(
        &self,
        session: Option<Uuid>,
        program: Program,
        limit: Seconds,
        feed: Option<Feed>,
    ) -> Result<Job> {
        let (lease, env, service) = (self.borrow(session).await?, Arc::new(self.env()?), self.clone());
        let work = move |id, cancel| async move {
            let host = Box::new(service.link(id));
            let answer =
                service.command(lease, |reply| Command::RunCode { program, host, env, limit, cancel, reply }).await;
            answer.unwrap_or_else(|error| Failure::new(Cause::BrowserLost, error).into())
        };
        self.start_job("run_code", feed, work).await
    }

    /// Runs a task's steps, which are no execution of their own.
    pub(crate) async fn run_program(
        &self,
        session: Uuid,
        program: Program,
        cancel: CancellationToken,
    ) -> Result<Reply> {
        let (host, env, limit) =
            (Box::new(self.link(Uuid::nil())), Arc::new(self.env()?), self.settings().run.test_timeout);
        self.command(self.borrow(Some(session)).await?, |reply| Command::RunCode {
            program,
            host,
            env,
            limit,
            cancel,
            reply,
        })
        .await
    }

    pub(crate) async fn confine(&self, session: Uuid, origins: Vec<String>) -> Result<()> {
        let confined =
            self.command(self.borrow(Some(session)).await?, |reply| Command::Confine { origins, reply }).await?;
        confined.map_err(Error::invalid)
    }

    pub async fn snapshot(&self, session: Option<Uuid>, look: Look) -> Result<Reply> {
        self.command(self.borrow(session).await?, |reply| Command::Snapshot { look, reply }).await
    }

    /// Returns what a session has recorded so far.
    pub async fn get_session_record(&self, session: Option<Uuid>) -> Result<SessionRecord> {
        self.command(self.borrow(session).await?, |reply| Command::GetSessionRecord { reply }).await
    }

    /// Edits a session's recording, and returns its listing.
    pub async fn edit_recording(&self, session: Option<Uuid>, edit: RecordingEdit) -> Result<String> {
        let listing = self.command(self.borrow(session).await?, |reply| Command::EditRecording { edit, reply }).await?;
        listing.map_err(Error::invalid)
    }

    /// Creates the program that signs a session in as `account`, with the flow that an earlier save wrote for the app
    /// at `url`.
    pub async fn create_login_program(&self, account: String, url: Option<&str>) -> Result<Program> {
        let files = self.read_login_files().await?;
        let origin = url.and_then(|url| BaseUrl::origin_of(&url.parse().ok()?));
        let mut app_files = files.iter().filter(|file| file.is_for_app(origin.as_ref()));
        let Some(logins) = app_files.find(|file| file.find_account(&account).is_some()).cloned() else {
            let accounts: Vec<_> = files
                .iter()
                .filter(|file| file.is_for_app(origin.as_ref()))
                .flat_map(|file| file.list_accounts())
                .collect();
            let hint = match accounts.is_empty() {
                true => "sign in with run_code, and save_case will write one".into(),
                false => format!("the accounts are: {}", accounts.join(", ")),
            };
            return Err(Error::NotFound(format!("there is no saved sign-in for the account `{account}`; {hint}")));
        };
        let mut loader = self.loader(Vec::new());
        let path = logins.path.clone();
        let file = self.store(move |_| Ok(loader.file(&path))).await?.map_err(Error::invalid)?;
        Ok(Program::Login { account, logins, file })
    }

    /// Ends a session. The future is the outcome of its after hooks.
    pub async fn stop_session(&self, session: Option<Uuid>) -> Result<(Uuid, impl Future<Output = Outcome> + use<>)> {
        let id = self.borrow(session).await?.id;
        Ok((id, self.end_session(id, "it was stopped").await?))
    }

    pub(crate) async fn end_session(&self, id: Uuid, reason: &str) -> Result<impl Future<Output = Outcome> + use<>> {
        let closed = self.peers.registry.send(End { id, reason: reason.into() }).await?;
        Ok(async { futures::future::OptionFuture::from(closed).await.unwrap_or(Ok(())) })
    }

    /// Ends every session, and returns how many there were. The future resolves when their hooks have run.
    pub async fn reset_sessions(&self) -> Result<(usize, impl Future<Output = Vec<Outcome>> + use<>)> {
        let mut closing = Vec::new();
        for session in self.sessions().await? {
            closing.push(self.end_session(session.id, "all sessions were reset").await?);
        }
        Ok((closing.len(), join_all(closing)))
    }

    pub async fn sessions(&self) -> Result<Vec<SessionInfo>> {
        Ok(self.peers.registry.send(List).await?)
    }
}
