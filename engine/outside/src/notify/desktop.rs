//! The desktop's own notifications. The text is an argument or a variable, never part of a script.

use std::process::Stdio;

use rehearse_base::process::ProcessTree;
use rehearse_base::text::{clip, printable};
use tokio::process::Command;

use super::{Delivery, Notification, PATIENCE, Undelivered, escape};

const MAX_CHARS: usize = 400;
const APPLESCRIPT: &str = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
const POWERSHELL: &str = "Add-Type -AssemblyName System.Windows.Forms; $icon = New-Object System.Windows.Forms.NotifyIcon; \
    $icon.Icon = [System.Drawing.SystemIcons]::Information; $icon.Visible = $true; \
    $icon.ShowBalloonTip(5000, $env:TITLE, $env:MESSAGE, 'None'); Start-Sleep 5; $icon.Dispose()";

/// Shows the gravest, and counts the rest.
pub async fn to_desktop(all: &[Notification]) -> Delivery {
    let Some(Notification { title, message, .. }) = all.iter().max_by_key(|it| it.level) else { return Ok(()) };
    let more = if all.len() > 1 { format!("\n(and {} more)", all.len() - 1) } else { String::new() };
    let message = printable(&clip(message, MAX_CHARS)) + &more;
    // notify-send reads backslash escapes.
    let markup = escape(&message).replace('\\', "\\\\");
    let (program, arguments) = match std::env::consts::OS {
        "macos" => ("osascript", vec!["-e", APPLESCRIPT, title, &message]),
        "windows" => ("powershell", vec!["-NoProfile", "-Command", POWERSHELL]),
        _ => ("notify-send", vec!["--app-name=Rehearse", "--", title, &markup]),
    };
    let mut command = Command::new(program);
    command.args(arguments).envs([("TITLE", *title), ("MESSAGE", &message)]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let failed = |why: String| Undelivered::Refused(format!("{program} {why}"));
    let mut shown = ProcessTree::spawn(command).map_err(|error| failed(format!("cannot be started: {error}")))?;
    match tokio::time::timeout(PATIENCE, shown.exited()).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        _ => Err(failed("failed; is there a desktop session?".into())),
    }
}
