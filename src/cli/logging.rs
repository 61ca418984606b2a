//! The log: warnings on standard error, and more in the data folder for the dashboard.

use std::io::Write;

use log::{LevelFilter, Log, Metadata, Record};
use rehearse_base::logbook::{self, Level};
use rehearse_base::settings::Settings;

struct Logger(env_logger::Logger);

impl Log for Logger {
    /// Libraries log whole requests when asked for detail, so only Rehearse's own log can be turned up.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("rehearse")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let level = match record.level() {
                log::Level::Error => Level::Error,
                log::Level::Warn => Level::Warn,
                log::Level::Info => Level::Info,
                log::Level::Debug | log::Level::Trace => Level::Debug,
            };
            logbook::note(level, record.target().split("::").nth(1).unwrap_or("rehearse"), &record.args().to_string());
            self.0.log(record);
        }
    }

    fn flush(&self) {}
}

pub fn start(settings: &Settings) {
    let level = std::env::var("REHEARSE_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::Warn);
    let secrets = logbook::open(settings);
    let stderr = env_logger::Builder::new()
        .filter_level(level)
        .format(move |out, entry| writeln!(out, "{} {}", entry.level(), secrets.mask(&entry.args().to_string())))
        .build();
    let _ = log::set_boxed_logger(Box::new(Logger(stderr)));
    log::set_max_level(level.max(LevelFilter::Info));
}
