//! `rehearse` and `rehearse --http`.

use std::error::Error;
use std::io::{self, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rehearse_actors::Service;
use rehearse_base::settings::Settings;
use tokio::task::JoinHandle;

use super::{BrowserFlags, Outcome, interrupted, settings};
use crate::http::{self, Guard};
use crate::mcp::Handler;
use crate::tools::{self, Tool, Toolset};

/// How long the teardowns of cancelled tests get. MCP clients kill a server that takes much longer to leave.
pub const GRACE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Options {
    /// Serves MCP, REST and WebSocket over HTTP.
    #[arg(long, alias = "api")]
    http: bool,
    /// 0 picks a free one.
    #[arg(long, short, default_value_t = 3000, requires = "http")]
    port: u16,
    #[arg(long, default_value = "127.0.0.1", requires = "http")]
    host: String,
    /// Asks for no token. Only on a loopback address.
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// The project's folder. Default: the one that the working directory is in.
    #[arg(long, value_name = "FOLDER")]
    project: Option<PathBuf>,
    /// The toolsets to offer.
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "browser,tests,sessions")]
    tools: Vec<Toolset>,
    #[command(flatten)]
    browser: BrowserFlags,
}

pub async fn serve(options: Options) -> Outcome {
    if let Some(folder) = &options.project {
        std::env::set_current_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    }
    let (interrupted, mut settings) = (interrupted()?, settings(&[], options.browser.flags())?);
    let tools: Arc<[_]> = tools::table(&options.tools).into();
    if !options.http {
        let service = Service::start(settings);
        let _present = http::offer_locally(&service, "stdio");
        tokio::select! {
            () = rehearse_actors::mcp::serve_stdio(Handler::new(service.clone(), tools, false)) => {}
            _ = interrupted => {}
        }
        return Ok(service.shut_down(GRACE).await.map(|()| 0)?);
    }

    let listening = Listening::on(&options.host, options.port, !options.no_auth, &mut settings)?;
    let service = Service::start(settings);
    let _present = http::offer_locally(&service, "http");
    let server = listening.serve(service.clone(), tools)?;
    tokio::select! {
        ended = server => ended??,
        _ = interrupted => {}
    }
    Ok(service.shut_down(GRACE).await.map(|()| 0)?)
}

/// A port that is ready to be served.
pub struct Listening {
    listener: TcpListener,
    guard: Guard,
    access: String,
}

impl Listening {
    /// Puts the token in the settings, so that it is masked.
    pub fn on(host: &str, port: u16, needs_token: bool, settings: &mut Settings) -> Result<Self, Box<dyn Error>> {
        let guard = Guard::new(settings, host, needs_token)?;
        let listener = TcpListener::bind((host, port))
            .map_err(|error| format!("cannot listen on {host}:{port}: {error}; choose another with --port"))?;
        let access = match &settings.server.token {
            _ if !needs_token => "no token is needed".into(),
            Some(_) => "the token is the configured one".into(),
            None => format!("the token is in {}", http::token_path(settings).display()),
        };
        settings.server.token = guard.token().or(settings.server.token.take());
        Ok(Self { listener, guard, access })
    }

    /// A link that signs a browser in for as long as this process lasts, so that the lasting token is printed nowhere.
    pub fn link(&mut self) -> io::Result<String> {
        Ok(format!("http://{}/?token={}", self.listener.local_addr()?, self.guard.add_pass()))
    }

    pub fn serve(self, service: Service, tools: Arc<[Tool]>) -> io::Result<JoinHandle<io::Result<()>>> {
        let address = self.listener.local_addr()?;
        let server = http::serve(service, tools, self.guard, http::Listener::Tcp(self.listener))?;
        // In one write, so that a script that reads the address never sees half of it.
        io::stderr().write_all(format!("Listening on http://{address} (MCP at /mcp); {}\n", self.access).as_bytes())?;
        Ok(actix::spawn(server))
    }
}
