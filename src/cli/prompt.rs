//! A session as a terminal prompt: that of `rehearse shell`, and that of a test paused in `rehearse run`.

use std::error::Error;
use std::io::IsTerminal;
use std::sync::{Arc, mpsc};

use rehearse_actors::Service;
use rehearse_base::text::printable;
use rehearse_lang::english;
use rehearse_runner::explore::signatures;
use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{Editor, Helper, Highlighter, Hinter, Validator};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::{Signal, interrupted};
use crate::operation::{Call, Output};
use crate::tools::{self, Tool, Toolset};

const HELP: &str = "\
I.click('Sign in')   runs JavaScript with the I.* commands; Tab completes them
Click 'Sign in'      runs plain-English steps
snapshot [TEXT]      shows the page, or its lines with TEXT
screenshot           saves a picture of the page
actions              lists the commands
save NAME            saves the steps that worked as a test, and replays it
continue             lets a paused test go on, as does Ctrl+D
exit                 ends the session or the paused test";

/// How a conversation ended.
#[derive(PartialEq)]
pub enum Leaving {
    /// The input is over, or says to go on.
    Done,
    Exit,
    Terminated,
}

pub struct Prompt {
    service: Service,
    tools: Arc<[Tool]>,
    /// The editor blocks, so it has a thread, which reads a line when it is asked for one.
    reader: mpsc::Sender<(&'static str, oneshot::Sender<rustyline::Result<String>>)>,
    /// Leaves standard output to a report.
    on_stderr: bool,
    pub has_failed: bool,
    #[cfg(unix)]
    terminal: Option<nix::sys::termios::Termios>,
}

/// A signal can end the process while the editor has the terminal in raw mode.
#[cfg(unix)]
impl Drop for Prompt {
    fn drop(&mut self) {
        if let Some(terminal) = &self.terminal {
            let _ = nix::sys::termios::tcsetattr(std::io::stdin(), nix::sys::termios::SetArg::TCSANOW, terminal);
        }
    }
}

#[derive(Helper, Hinter, Highlighter, Validator)]
struct Commands(Vec<String>);

impl rustyline::completion::Completer for Commands {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &rustyline::Context) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..cursor].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '.').len();
        Ok((start, self.0.iter().filter(|command| command.starts_with(&line[start..cursor])).cloned().collect()))
    }
}

/// Whether a bracket or template is still open, so that the code goes on in the next line.
fn is_unfinished(code: &str) -> bool {
    let (mut depth, mut quote, mut chars) = (0, None, code.chars());
    while let Some(c) = chars.next() {
        match (quote, c) {
            (_, '\\') => drop(chars.next()),
            (Some(open), _) if c == open || (c == '\n' && open != '`') => quote = None,
            (None, '"' | '\'' | '`') => quote = Some(c),
            (None, '/') if chars.as_str().starts_with('/') => drop(chars.find(|c| *c == '\n')),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth -= 1,
            _ => {}
        }
    }
    (depth > 0 && quote.is_none()) || quote == Some('`')
}

impl Prompt {
    pub fn new(service: Service, on_stderr: bool) -> Result<Self, Box<dyn Error>> {
        // Lines may hold passwords, so the history is never written down.
        let mut editor = Editor::with_history(
            rustyline::Config::builder().auto_add_history(true).bracketed_paste(false).build(),
            MemHistory::new(),
        )?;
        let words = HELP.lines().skip(2).filter_map(|line| line.split(' ').next()).map(String::from);
        editor.set_helper(Some(Commands(
            signatures()?.iter().filter_map(|it| Some(format!("I.{}(", it.first()?))).chain(words).collect(),
        )));
        let (reader, requests) = mpsc::channel::<(_, oneshot::Sender<_>)>();
        std::thread::spawn(move || {
            requests.into_iter().for_each(|(label, line)| drop(line.send(editor.readline(label))))
        });
        Ok(Self {
            service,
            tools: tools::table(&[Toolset::All]).into(),
            reader,
            on_stderr,
            has_failed: false,
            #[cfg(unix)]
            terminal: nix::sys::termios::tcgetattr(std::io::stdin()).ok(),
        })
    }

    fn say(&self, text: impl ToString) {
        crate::report::print(&text.to_string(), self.on_stderr);
    }

    /// One command, which may take several lines. `None` at the end of input.
    async fn read(&self, mut label: &'static str) -> Option<String> {
        let mut code = String::new();
        loop {
            let (line, typed) = oneshot::channel();
            self.reader.send((label, line)).ok()?;
            match typed.await.ok()? {
                Ok(line) => code += &(line + "\n"),
                Err(ReadlineError::Interrupted) => return Some(String::new()),
                Err(_) => return Some(code).filter(|code| !code.is_empty()),
            }
            if !is_unfinished(&code) {
                return Some(code);
            }
            label = "... ";
        }
    }

    pub async fn converse(&mut self, session: Uuid, label: &'static str) -> Result<Leaving, Box<dyn Error>> {
        loop {
            let line = tokio::select! {
                line = self.read(label) => line,
                _ = interrupted()? => return Ok(Leaving::Terminated),
            };
            let Some(line) = line else { return Ok(Leaving::Done) };
            let (tool, arguments) = match line.trim().split_once(' ').unwrap_or((line.trim(), "")) {
                ("", _) => continue,
                ("continue" | "resume", "") => return Ok(Leaving::Done),
                ("exit" | "quit", "") => return Ok(Leaving::Exit),
                ("help" | "?", "") => {
                    self.say(HELP);
                    continue;
                }
                ("actions", "") => {
                    self.say(signatures()?.iter().filter_map(|it| it.last().cloned()).collect::<Vec<_>>().join("\n"));
                    continue;
                }
                ("snapshot", search) => ("snapshot", json!({ "search": search.trim() })),
                ("screenshot", "") => ("snapshot", json!({ "screenshot": true, "offset": usize::MAX })),
                ("save", name) => ("save_case", json!({ "name": name.trim() })),
                _ if english::lower_all(&line).is_some() => {
                    ("run_code", json!({ "code": format!("I.do({})", json!(line.trim())), "timeout": u32::MAX }))
                }
                _ => ("run_code", json!({ "code": line, "timeout": u32::MAX })),
            };
            if self.call(tool, crate::operation::with(arguments, json!({ "session": session }))).await? {
                return Ok(Leaving::Terminated);
            }
        }
    }

    /// Calls a tool and prints its reply. Ctrl+C cancels it. Returns whether the process has been told to end.
    pub async fn call(&mut self, name: &str, arguments: Value) -> Result<bool, Box<dyn Error>> {
        let tool = self.tools.iter().find(|tool| tool.name == name).ok_or("there is no such tool")?;
        let call = Call::unhurried(self.service.clone());
        let (cancel, mut is_terminated) = (call.cancel.clone(), false);
        let mut work = std::pin::pin!(tool.call(call, arguments.as_object().cloned().unwrap_or_default()));
        let output = tokio::select! {
            output = &mut work => output,
            signal = interrupted()? => {
                is_terminated = signal == Signal::Terminate || !std::io::stdin().is_terminal();
                cancel.cancel();
                work.await
            }
        };
        let (text, is_error) = match output {
            Ok(Output::Json(saved)) => (saved_text(&saved), saved["replay"]["status"] != "completed"),
            Ok(Output::Text { text, is_error, .. }) => (text, is_error),
            Ok(Output::File(_) | Output::Asking { .. }) => (String::new(), false),
            Err(error) => (error.to_string(), true),
        };
        self.has_failed |= is_error;
        self.say(if is_error { console::style(printable(&text)).red() } else { console::style(printable(&text)) });
        Ok(is_terminated)
    }
}

fn saved_text(saved: &Value) -> String {
    let text = |value: &Value| value.as_str().map(String::from);
    let verdict = if saved["replay"]["status"] == "completed" { "passed" } else { "did not pass" };
    let first = format!("Saved {}. Its replay {verdict}.", text(&saved["path"]).unwrap_or_default());
    let notes = saved["notes"].as_array().into_iter().flatten().chain([&saved["replay"]["error"]]);
    [first].into_iter().chain(notes.filter_map(text)).collect::<Vec<_>>().join("\n")
}
