//! The dashboard's files, compiled in. Those in `shared` make the HTML report too.

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!($name))),*] };
}

pub const PAGE: &str = include_str!("index.html");

/// A shared module comes after those that it imports.
pub const FILES: &[(&str, &str)] = files!(
    "shared/dom.js" "shared/format.js" "shared/player.js" "shared/run.js" "shared/base.css" "shared/run.css"
    "app.css" "icon.svg" "api.js" "charts.js" "live.js" "main.js" "parts.js" "place.js" "screen.js"
    "views/ask.js" "views/editor.js" "views/logs.js" "views/run.js" "views/runs.js" "views/session.js" "views/sessions.js"
    "views/settings.js" "views/system.js" "views/template.js" "views/tests.js" "views/trends.js"
);

pub const REPORT_STYLE: &str = concat!(include_str!("shared/base.css"), include_str!("shared/run.css"));

/// The shared modules and the report's own as one, in which their imports are not needed.
pub fn report_script() -> String {
    let shared =
        FILES.iter().filter(|(name, _)| name.starts_with("shared/") && name.ends_with(".js")).map(|(_, text)| *text);
    let lines = shared.chain([include_str!("report.js")]).flat_map(|text| text.split_inclusive('\n'));
    lines.filter(|line| !line.starts_with("import ")).collect()
}
