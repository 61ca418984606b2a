//! The ways into Rehearse: the command line, MCP, REST and WebSocket.

mod api;
mod cli;
mod dashboard;
mod http;
mod mcp;
mod operation;
mod report;
mod tools;
mod workflow;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::main()
}
