//! The actors on the MCP side: one for each client connection, and the bridge to standard input and output.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use actix::{
    Actor, ActorContext, ActorFutureExt, Addr, AsyncContext, Context, Handler, Message, ResponseActFuture, Supervised,
    WrapFuture,
};
use futures::FutureExt;
use futures::future::BoxFuture;
use rmcp::model::{CallToolResponse, ProgressNotificationParam, ProgressToken};
use rmcp::{Peer, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::events::{Event, Notice};
use crate::supervisor::{Budget, supervise};
use crate::switchboard::Switchboard;
use crate::{Error, Result};

#[derive(Message)]
#[rtype(result = "Connection")]
pub(crate) struct Connect;

/// One stdio client, HTTP session or stateless request. Dropping it cancels its calls, but ends no browser session.
#[derive(actix::MessageResponse)]
pub struct Connection(pub(crate) Addr<McpConnection>);

#[derive(Default)]
pub(crate) struct McpConnection {
    closed: CancellationToken,
}

/// A tool call.
#[derive(Message)]
#[rtype(result = "Result<CallToolResponse>")]
pub struct Call {
    /// Is given a token that fires if the client cancels or goes away.
    pub work: Box<dyn FnOnce(CancellationToken) -> BoxFuture<'static, CallToolResponse> + Send>,
    pub cancelled: CancellationToken,
    pub progress: Option<ProgressLine>,
}

/// What a client wants to hear while its call runs.
pub struct ProgressLine {
    pub events: mpsc::Receiver<Arc<Event>>,
    pub remarks: mpsc::Receiver<Remark>,
    pub peer: Peer<RoleServer>,
    pub token: Option<ProgressToken>,
    pub wants_logs: bool,
}

/// A log message. Its `message` field is also sent as progress.
pub struct Remark {
    pub logger: &'static str,
    pub data: serde_json::Value,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Close;

impl Connection {
    pub async fn call(&self, call: Call) -> Result<CallToolResponse> {
        self.0.send(call).await?
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.do_send(Close);
    }
}

impl ProgressLine {
    /// Forwards each step's start and each remark until `work` is done. Nothing is sent after the reply.
    async fn alongside<T>(mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        let (mut done, mut count) = (None, 0);
        loop {
            let (message, remark) = tokio::select! {
                           biased;
                           Some(event) = self.events.recv(), if done.is_none() => match &event.notice {
                               Notice::StepStart { step, .. } => (step.description.clone(), None),
            Notice::SuiteStart { suite, .. } => (format!("running {suite}"), None),
                               _ => continue,
                           },
                           Some(remark) = self.remarks.recv() => (remark.data["message"].as_str().unwrap_or_default().into(), Some(remark)),
                           () = std::future::ready(()), if done.is_some() => break,
                           result = &mut work, if done.is_none() => {
                               done = Some(result);
                               continue;
                           }
                       };
            count += 1;
            // A client that has stopped reading must not keep the call from ending.
            if tokio::time::timeout(std::time::Duration::from_secs(1), self.tell(count, message, remark)).await.is_err()
            {
                break;
            }
        }
        match done {
            Some(done) => done,
            None => work.await,
        }
    }

    #[expect(deprecated, reason = "QA-Use's clients read log messages")]
    async fn tell(&self, count: u32, message: String, remark: Option<Remark>) {
        use rmcp::model::{LoggingLevel, LoggingMessageNotificationParam};
        if let Some(token) = self.token.clone() {
            let _ = self
                .peer
                .notify_progress(ProgressNotificationParam::new(token, count.into()).with_message(message))
                .await;
        }
        if let Some(Remark { logger, data }) = remark.filter(|_| self.wants_logs) {
            let _ = self
                .peer
                .notify_logging_message(
                    LoggingMessageNotificationParam::new(LoggingLevel::Info, data).with_logger(logger),
                )
                .await;
        }
    }
}

impl Handler<Connect> for Switchboard {
    type Result = Connection;

    fn handle(&mut self, _: Connect, _: &mut Context<Self>) -> Connection {
        Connection(crate::supervisor::restarting(McpConnection::default()))
    }
}

impl Actor for McpConnection {
    type Context = Context<Self>;
}

/// A restart fails the calls in flight, and the connection goes on.
impl Supervised for McpConnection {}

impl Handler<Call> for McpConnection {
    type Result = ResponseActFuture<Self, Result<CallToolResponse>>;

    fn handle(&mut self, Call { work, cancelled, progress }: Call, _: &mut Context<Self>) -> Self::Result {
        let cancel = self.closed.child_token();
        let call = async move {
            let mut work = work(cancel.clone());
            let relay = async {
                if let Some(done) = cancelled.run_until_cancelled(&mut work).await {
                    return done;
                }
                cancel.cancel();
                work.await
            };
            match progress {
                Some(progress) => progress.alongside(relay).await,
                None => relay.await,
            }
        };
        Box::pin(AssertUnwindSafe(call).catch_unwind().map(|done| done.map_err(|_| Error::Crashed)).into_actor(self))
    }
}

impl Handler<Close> for McpConnection {
    type Result = ();

    /// The actor stops by itself once the cancelled calls have cleaned up.
    fn handle(&mut self, _: Close, _: &mut Context<Self>) {
        self.closed.cancel();
    }
}

/// Serves one client over standard input and output.
struct StdioBridge<H> {
    handler: Option<H>,
}

/// Resolves at the end of input, or when the bridge fails.
pub async fn serve_stdio(handler: impl ServerHandler + Unpin) {
    let (ended, end) = oneshot::channel();
    let _bridge = supervise(StdioBridge { handler: Some(handler) }, Budget::NONE, |exit| drop(ended.send(exit)));
    let _ = end.await;
}

impl<H: ServerHandler + Unpin> Actor for StdioBridge<H> {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let Some(handler) = self.handler.take() else { return ctx.stop() };
        let serve = async {
            match handler.serve(rmcp::transport::io::stdio_pipes()).await {
                Ok(service) => drop(service.waiting().await),
                Err(error) => log::info!("the MCP client left before it began: {error}"),
            }
        };
        ctx.spawn(serve.into_actor(self).map(|(), _, ctx| ctx.stop()));
    }
}

impl<H: ServerHandler + Unpin> Supervised for StdioBridge<H> {}
