//! Owns the Chromium processes: one hidden and, if asked for, one with windows. Sessions share them as contexts.
//! Any other browser is a WebDriver session of its own for each context.

use std::collections::HashMap;

use actix::{Actor, Context, Handler, Message, ResponseFuture, Supervised};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use rehearse_base::settings::BrowserSettings;
use rehearse_browser::chromium::{self, LaunchError};
use rehearse_browser::observed::Loss;
use rehearse_browser::{Browser, BrowserError, ContextOptions, Driver, Unused, webdriver};
use rehearse_runner::{BrowserRequest, Cause, Failure, Outcome};

use crate::spares::Spares;

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(20);

type Launch = Shared<BoxFuture<'static, Result<Browser, LaunchError>>>;

pub struct BrowserHost {
    settings: BrowserSettings,
    /// By whether they are headless.
    browsers: HashMap<bool, Launch>,
    spares: Spares,
}

/// A fresh context. A browser that has died is launched again.
#[derive(Clone, Message)]
#[rtype(result = "Outcome<Box<dyn Driver>>")]
pub struct OpenContext {
    pub request: BrowserRequest,
    /// Whether more tests are waiting, for which one can be made ahead.
    pub is_followed: bool,
}

#[derive(Message)]
#[rtype(result = "()")]
pub struct DropSpares;

/// Starts the browser ahead of its first use, and answers with its version.
#[derive(Message)]
#[rtype(result = "Result<String, String>")]
pub struct Launched {
    pub headless: bool,
}

#[derive(Message)]
#[rtype(result = "()")]
pub struct CloseBrowsers;

impl BrowserHost {
    pub fn new(settings: BrowserSettings) -> Self {
        Self { settings, browsers: HashMap::new(), spares: Spares::default() }
    }

    fn browser(&mut self, headless: bool) -> Launch {
        let headless = headless || !chromium::has_display() || self.settings.attach.is_some();
        self.browsers.retain(|_, launch| launch.peek().is_none_or(|done| done.as_ref().is_ok_and(Browser::is_alive)));
        let settings = self.settings.clone();
        let start = || {
            let launch = async move {
                match &settings.attach {
                    Some(address) => chromium::attach(address).await,
                    None => chromium::launch(&settings, headless).await,
                }
            }
            .boxed()
            .shared();
            // It goes on even if whoever asked first gives up.
            actix::spawn(launch.clone());
            launch
        };
        self.browsers.entry(headless).or_insert_with(start).clone()
    }
}

impl Actor for BrowserHost {
    type Context = Context<Self>;

    fn started(&mut self, _: &mut Context<Self>) {
        std::thread::spawn(chromium::sweep_profiles);
    }
}

impl Supervised for BrowserHost {}

/// Asks for a context, a second time if the browser turns out to have died unnoticed.
pub async fn open_context(host: &actix::Addr<BrowserHost>, wanted: OpenContext) -> Outcome<Box<dyn Driver>> {
    let ask = async |wanted| host.send(wanted).await.map_err(|_| crate::lifecycle::crashed())?;
    match ask(wanted.clone()).await {
        Err(failure) if failure.cause == Cause::BrowserLost => ask(wanted).await,
        opened => opened,
    }
}

async fn make_context(launch: Launch, options: ContextOptions) -> Outcome<Unused> {
    let browser = launch.await.map_err(Failure::error)?;
    let Ok(made) = tokio::time::timeout(PATIENCE, browser.new_context(options)).await else {
        // A browser that cannot do this is frozen, and so is every session in it.
        browser.close().await;
        return Err(BrowserError::Lost(Loss::Browser).into());
    };
    Ok(made?)
}

impl Handler<OpenContext> for BrowserHost {
    type Result = ResponseFuture<Outcome<Box<dyn Driver>>>;

    fn handle(&mut self, OpenContext { request, is_followed }: OpenContext, _: &mut Context<Self>) -> Self::Result {
        let BrowserRequest { name, headless, context, downloads } = request;
        if !self.settings.is_local_chromium(name) {
            let settings = self.settings.clone();
            return Box::pin(async move { Ok(webdriver::open(&settings, name, headless, context).await?) });
        }
        let (launch, is_hidden) = (self.browser(headless), headless && self.settings.attach.is_none());
        let spare = is_hidden.then(|| self.spares.take(&context)).flatten();
        if is_hidden && is_followed {
            self.spares.order(context.clone(), make_context(launch.clone(), context.clone()));
        }
        Box::pin(async move {
            let unused = match spare {
                Some(spare) => spare,
                None => make_context(launch, context).await?,
            };
            Ok(unused.hand_over(downloads))
        })
    }
}

impl Handler<DropSpares> for BrowserHost {
    type Result = ();

    fn handle(&mut self, _: DropSpares, _: &mut Context<Self>) {
        self.spares = Spares::default();
    }
}

impl Handler<Launched> for BrowserHost {
    type Result = ResponseFuture<Result<String, String>>;

    fn handle(&mut self, Launched { headless }: Launched, _: &mut Context<Self>) -> Self::Result {
        if !self.settings.is_local_chromium(self.settings.name) {
            let driver = || webdriver::find_driver(self.settings.name).map(|path| path.display().to_string());
            let place = self
                .settings
                .webdriver
                .as_ref()
                .map_or_else(driver, |url| Ok(url.url().origin().ascii_serialization()));
            let name = self.settings.name;
            return Box::pin(std::future::ready(
                place.map(|place| format!("{name} through {place}")).map_err(|error| error.to_string()),
            ));
        }
        Box::pin(
            self.browser(headless)
                .map(|launched| launched.map(|browser| browser.version().into()).map_err(|error| error.to_string())),
        )
    }
}

impl Handler<CloseBrowsers> for BrowserHost {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: CloseBrowsers, _: &mut Context<Self>) -> Self::Result {
        // One that is still starting is killed when its task is dropped.
        let running: Vec<_> = self.browsers.drain().filter_map(|(_, launch)| launch.peek()?.clone().ok()).collect();
        Box::pin(async move {
            join_all(running.iter().map(Browser::close)).await;
            webdriver::sessions_ended().await;
        })
    }
}
