//! Carries watch mode's events to the desktop, Slack, Sentry and PostHog. Each has a queue, so none holds up another
//! or a test.

mod measures;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use actix::{
    Actor, ActorContext, Addr, AsyncContext, Context, Handler, Message, StreamHandler, Supervised, WrapFuture,
};
use rehearse_base::secrets::Secrets;
use rehearse_base::settings::Settings;
use rehearse_outside::notify::{self, Measure, PostHog, Sentry, Undelivered};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::Service;
use crate::events::{self, Event, Level, Notice, Notification, Subscribe, Topic};
use crate::supervisor::restarting;

/// What comes while this many are waiting for a service is dropped.
const QUEUE: usize = 200;
/// The same warning or error is not sent again within this, unless the tests have passed meanwhile.
const REPEATS: Duration = Duration::from_secs(300);

/// A way out for notifications.
pub enum Channel {
    Desktop,
    Slack(Arc<Settings>),
    Sentry(Box<Sentry>),
}

impl Channel {
    /// Those that are on, each with the least level that it gets.
    pub fn all(settings: &Arc<Settings>) -> impl Iterator<Item = (Self, Level)> + use<> {
        let chosen = &settings.notifications;
        let slack = chosen.slack_webhook.as_ref().map(|_| (Self::Slack(settings.clone()), chosen.slack));
        let sentry = Sentry::of(settings).map(|sentry| (Self::Sentry(Box::new(sentry)), Level::Warning));
        [Some((Self::Desktop, chosen.desktop)), slack, sentry]
            .into_iter()
            .flatten()
            .filter(|(_, least)| *least != Level::Off)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Desktop => "desktop",
            Self::Slack(_) => "Slack",
            Self::Sentry(_) => "Sentry",
        }
    }

    pub async fn send(&mut self, all: &[Notification]) -> Result<(), Undelivered> {
        match self {
            Self::Desktop => notify::to_desktop(all).await,
            Self::Slack(settings) => notify::to_slack(&settings.notifications, all).await,
            Self::Sentry(sentry) => sentry.report(all).await,
        }
    }
}

/// Sends what is queued as one, and then rests. A failure is logged when it begins, not each time.
async fn drain<T>(
    name: &str,
    mut queue: mpsc::Receiver<T>,
    (rest, secrets): (Duration, Secrets),
    mut send: impl AsyncFnMut(Vec<T>) -> Result<(), Undelivered>,
) {
    let (mut all, mut was_failing) = (Vec::new(), false);
    while queue.recv_many(&mut all, QUEUE).await > 0 {
        let failure = send(std::mem::take(&mut all)).await.err();
        if let Some(failure) = failure.as_ref().filter(|_| !was_failing) {
            log::warn!("nothing was sent to {name}: {}", secrets.mask(&failure.to_string()));
        }
        was_failing = failure.is_some();
        sleep(rest).await;
    }
}

struct Notifier {
    service: Service,
    channels: Vec<(Level, mpsc::Sender<Notification>)>,
    posthog: Option<mpsc::Sender<Measure>>,
    /// The last message under each title, and when it was sent.
    sent: HashMap<&'static str, (String, Instant)>,
}

/// The notifier runs until this is dropped.
pub(crate) struct Notifying(Addr<Notifier>);

#[derive(Message)]
#[rtype(result = "()")]
struct Stop;

impl Notifying {
    pub fn start(service: Service) -> Self {
        Self(restarting(Notifier { service, channels: Vec::new(), posthog: None, sent: HashMap::new() }))
    }
}

impl Drop for Notifying {
    fn drop(&mut self) {
        self.0.do_send(Stop);
    }
}

impl Notifier {
    fn listen(&self, ctx: &mut Context<Self>) {
        let (feed, mut events) = events::feed();
        self.service.peers.events.do_send(Subscribe { topics: vec![Topic::Watch], since: None, feed });
        ctx.add_stream(futures::stream::poll_fn(move |cx| events.poll_recv(cx)));
    }

    fn measure(&self, measures: Vec<Measure>) {
        let (Some(queue), settings) = (&self.posthog, self.service.settings()) else { return };
        let wanted = measures.into_iter().filter(|measure| settings.posthog.events.contains(&measure.kind));
        wanted.for_each(|measure| drop(queue.try_send(measure)));
    }

    fn is_news(&mut self, Notification { level, title, message }: &Notification) -> bool {
        if *level == Level::Success {
            self.sent.remove(crate::watch::TESTS_FAILED);
        } else if self.sent.get(title).is_some_and(|(last, at)| last == message && at.elapsed() < REPEATS) {
            return false;
        }
        self.sent.insert(title, (message.clone(), Instant::now()));
        true
    }
}

impl Actor for Notifier {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let settings = self.service.settings();
        let pace = (settings.notifications.interval.0, self.service.secrets());
        self.channels.clear();
        for (mut channel, least) in Channel::all(&settings) {
            let ((queue, queued), name) = (mpsc::channel(QUEUE), channel.name());
            ctx.spawn(drain(name, queued, pace.clone(), async move |all| channel.send(&all).await).into_actor(self));
            self.channels.push((least, queue));
        }
        self.posthog = PostHog::of(&settings).inspect_err(|why| log::warn!("{why}")).ok().flatten().map(|posthog| {
            let (queue, queued) = mpsc::channel(QUEUE);
            ctx.spawn(drain("PostHog", queued, pace, async move |all| posthog.capture(all).await).into_actor(self));
            queue
        });
        self.measure(vec![measures::of_start(&settings)]);
        self.listen(ctx);
    }
}

impl Supervised for Notifier {}

impl Handler<Stop> for Notifier {
    type Result = ();

    fn handle(&mut self, _: Stop, ctx: &mut Context<Self>) {
        ctx.stop();
    }
}

impl StreamHandler<Arc<Event>> for Notifier {
    fn handle(&mut self, event: Arc<Event>, _: &mut Context<Self>) {
        self.measure(measures::of(&event.notice));
        if let Notice::Notification(notification) = &event.notice
            && self.is_news(notification)
        {
            let wanted = self.channels.iter().filter(|(least, _)| notification.level >= *least);
            wanted.for_each(|(_, queue)| drop(queue.try_send(notification.clone())));
        }
    }

    /// The bus has restarted, or found this reader too slow.
    fn finished(&mut self, ctx: &mut Context<Self>) {
        ctx.run_later(Duration::from_secs(1), |notifier, ctx| notifier.listen(ctx));
    }
}
