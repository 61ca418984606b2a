//! MCP's requests as messages to the actors. rmcp owns the wire, in both eras of the protocol.

mod elicitation;
mod exchange;
mod guides;
mod resources;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use rehearse_actors::mcp::{self, Connection, ProgressLine};
use rehearse_actors::{Result, Service, events};
use rehearse_base::text::advise;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse, Implementation,
    ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ProtocolVersion, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig,
    SubscribeRequestParams, SubscriptionFilter, UnsubscribeRequestParams,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::{OnceCell, mpsc};

use self::exchange::{Asked, Exchange, result};
use crate::operation::Call;
use crate::tools::Tool;

const INSTRUCTIONS: &str = "Rehearse turns what you try in a browser into a test that replays without you. Call start_browser, \
    drive the app and check outcomes with run_code, then save_case. run_test, or `rehearse run` in CI, replays it.";

type Context = RequestContext<RoleServer>;

/// rmcp makes one of these for each session or stateless request, and more for lookups, so making one does nothing.
pub struct Handler {
    service: Service,
    tools: Arc<[Tool]>,
    is_shared: bool,
    connection: OnceCell<Connection>,
    subscriptions: resources::Subscriptions,
    /// Whether the client has asked for no log messages as slight as ours.
    is_quiet: AtomicBool,
    asked: Asked,
}

impl Handler {
    pub fn new(service: Service, tools: Arc<[Tool]>, is_shared: bool) -> Self {
        Self {
            service,
            tools,
            is_shared,
            connection: OnceCell::new(),
            subscriptions: resources::Subscriptions::default(),
            is_quiet: AtomicBool::new(false),
            asked: Asked::default(),
        }
    }

    /// Before 2026-07-28 a client hears logs unless it has said otherwise, and from then on only if it asks.
    #[expect(deprecated, reason = "QA-Use's clients read log messages")]
    fn wants_logs(&self, context: &Context) -> bool {
        use rmcp::model::LoggingLevel::{Debug, Info};
        match is_stateless(context) {
            true => matches!(context.meta.log_level(), Some(Debug | Info)),
            false => !self.is_quiet.load(Ordering::Relaxed),
        }
    }

    async fn run(&self, index: usize, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse> {
        let ((feed, events), (remark, remarks)) = (events::feed(), mpsc::channel(100));
        let (token, wants_logs) = (context.meta.get_progress_token(), self.wants_logs(&context));
        let call = Call {
            feed: token.as_ref().map(|_| feed),
            remarks: Some(remark),
            ..Call::new(self.service.clone(), self.is_shared)
        };
        let progress = Some(ProgressLine { events, remarks, peer: context.peer.clone(), token, wants_logs });
        let (tools, asked, cancelled) = (self.tools.clone(), self.asked.clone(), context.ct.clone());
        let work =
            move |cancel| Exchange { tools, index, request, context, asked }.finish(Call { cancel, ..call }).boxed();
        let connection = self.connection.get_or_try_init(|| self.service.connect()).await?;
        connection.call(mcp::Call { work: Box::new(work), cancelled, progress }).await
    }
}

/// Whether the client speaks 2026-07-28 or later.
fn is_stateless(context: &Context) -> bool {
    context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28)
}

fn describe(tool: &Tool) -> rmcp::model::Tool {
    rmcp::model::Tool::new(tool.name, tool.description, tool.operation.schema.clone())
}

impl ServerHandler for Handler {
    #[expect(deprecated, reason = "QA-Use's clients read log messages")]
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_logging()
            .enable_prompts()
            .enable_tools()
            .enable_resources()
            .enable_resources_subscribe()
            .build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("rehearse", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(describe).collect()))
    }

    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        self.tools.iter().find(|tool| tool.name == name).map(describe)
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let Some(index) = self.tools.iter().position(|tool| tool.name == request.name) else {
            let advice =
                match crate::tools::table(&[crate::tools::Toolset::All]).iter().any(|tool| tool.name == request.name) {
                    true => "start the server with `--tools all` to have it".into(),
                    false => advise(&request.name, &self.tools.iter().map(|tool| tool.name).collect::<Vec<_>>()),
                };
            return Err(ErrorData::invalid_params(
                format!("there is no tool called `{}`; {advice}", request.name),
                None,
            ));
        };
        Ok(self.run(index, request, context).await.unwrap_or_else(|error| result(Err(error)).into()))
    }

    #[expect(deprecated, reason = "QA-Use's clients read log messages")]
    async fn set_level(&self, request: rmcp::model::SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        use rmcp::model::LoggingLevel::{Debug, Info};
        self.is_quiet.store(!matches!(request.level, Debug | Info), Ordering::Relaxed);
        Ok(())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(vec![guides::prompt()]))
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, _: Context) -> Result<GetPromptResponse, ErrorData> {
        match request.name == guides::PROMPT {
            true => Ok(guides::render(&request.arguments.unwrap_or_default()).into()),
            false => Err(ErrorData::invalid_params(format!("the only prompt is {}", guides::PROMPT), None)),
        }
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        resources::list(&self.service).await
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(resources::templates())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        Ok(resources::read(&self.service, &request.uri).await?.into())
    }

    async fn subscribe(&self, request: SubscribeRequestParams, context: Context) -> Result<(), ErrorData> {
        self.subscriptions.add(&self.service, request.uri, context.peer).await
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        self.subscriptions.remove(&request.uri).await;
        Ok(())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        let mut accepted = SubscriptionFilter::new();
        accepted.resource_subscriptions = requested.resource_subscriptions.clone();
        accepted.resource_subscriptions.iter_mut().for_each(|uris| uris.retain(|uri| resources::run_id(uri).is_ok()));
        Some(accepted)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        resources::listen(&self.service, context).await
    }
}
