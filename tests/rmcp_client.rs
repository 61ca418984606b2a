//! The real binary through rmcp's client, over both transports and in both eras of the protocol.
#![allow(clippy::unwrap_used)]

use std::process::Stdio;

use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction,
    ProtocolVersion,
};
use rmcp::service::{ClientLifecycleMode, RequestContext, RunningService, serve_client_with_lifecycle};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

fn eras() -> [ClientLifecycleMode; 2] {
    [
        ClientLifecycleMode::Initialize,
        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] },
    ]
}

fn rehearse(project: &TempDir) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rehearse"));
    command
        .current_dir(project)
        .env("REHEARSE_DATA_DIR", project.path().join("data"))
        .env("REHEARSE_TOKEN", "token")
        .env("HOME", project.path())
        .env_remove("QA_USE_API_KEY")
        .kill_on_drop(true);
    command
}

async fn call(client: &RunningService<RoleClient, impl ClientHandler>, name: &'static str, arguments: Value) -> String {
    let result = client
        .call_tool(CallToolRequestParams::new(name).with_arguments(arguments.as_object().unwrap().clone()))
        .await
        .unwrap();
    let text = result.content[0].as_text().unwrap().text.clone();
    assert_ne!(result.is_error, Some(true), "{text}");
    text
}

async fn explore_and_save(client: RunningService<RoleClient, ()>) {
    let call = async |name, arguments| call(&client, name, arguments).await;
    assert!(client.list_all_tools().await.unwrap().iter().any(|tool| tool.name == "run_code"));
    let started =
        call("start_browser", json!({ "url": "data:text/html,<button onclick='this.append(`ne`)'>Go</button>" })).await;
    let session = &started[..36];
    assert!(
        call("run_code", json!({ "session": session, "code": "I.click('Go'); I.see('Gone')" }))
            .await
            .contains("+ button \"Gone\"")
    );
    let saved: Value =
        serde_json::from_str(&call("save_case", json!({ "session": session, "name": "go" })).await).unwrap();
    assert_eq!(saved["replay"]["status"], "completed");
    client.cancel().await.unwrap();
}

#[tokio::test]
async fn over_stdio() {
    for era in eras() {
        let project = TempDir::new().unwrap();
        let transport = TokioChildProcess::new(rehearse(&project)).unwrap();
        explore_and_save(serve_client_with_lifecycle((), transport, era).await.unwrap()).await;
    }
}

#[tokio::test]
async fn over_http() {
    let project = TempDir::new().unwrap();
    let mut server = rehearse(&project).args(["--http", "--port", "0"]).stderr(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(server.stderr.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
    let url = greeting.split(' ').find(|word| word.starts_with("http://")).unwrap();
    for era in eras() {
        let config = StreamableHttpClientTransportConfig::with_uri(format!("{url}/mcp")).auth_header("token");
        explore_and_save(
            serve_client_with_lifecycle((), StreamableHttpClientTransport::from_config(config), era).await.unwrap(),
        )
        .await;
    }
}

/// A client whose user answers every question with one check.
struct Answering;

impl ClientHandler for Answering {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.capabilities = ClientCapabilities::builder().enable_elicitation().build();
        info
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(ElicitResult::new(ElicitationAction::Accept)
            .with_content(json!({ "answer": "Verify that 'hello' is shown" })))
    }
}

#[tokio::test]
async fn a_question_is_elicited_in_both_eras() {
    for era in eras() {
        let project = TempDir::new().unwrap();
        let client = serve_client_with_lifecycle(Answering, TokioChildProcess::new(rehearse(&project)).unwrap(), era)
            .await
            .unwrap();
        let started =
            call(&client, "start_automated_session", json!({ "task": "Check that it greets", "url": "data:,hello" }))
                .await;
        let id = serde_json::from_str::<Value>(&started).unwrap()["sessionId"].clone();
        let report = call(&client, "monitor_session", json!({ "sessionId": id, "wait": true })).await;
        assert!(report.contains("It succeeded"), "{report}");
        client.cancel().await.unwrap();
    }
}
