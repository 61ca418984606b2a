//! `rehearse doctor`.

use std::time::Duration;

use rehearse_actors::Service;
use rehearse_base::settings::{Flags, Settings};
use rehearse_base::text::{count, of_json};
use rehearse_browser::chromium;
use rehearse_outside::model::Model;

use super::{FAILED, Outcome, say, settings};

pub async fn doctor(flags: Flags) -> Outcome {
    let service = Service::start(settings(&[], flags)?);
    let settings = service.settings();
    let browser = async {
        let version = service.launch_browser().await.map_err(|error| error.to_string())?;
        let mut bare = Settings::clone(&settings);
        bare.hooks.clear();
        async { service.start_session(bare.into()).await?.ready().await }.await.map_err(|error| error.to_string())?;
        let browser = &settings.browser;
        let is_launched = browser.is_local_chromium(browser.name) && browser.attach.is_none();
        let path = chromium::find(browser, browser.headless || !chromium::has_display()).ok().filter(|_| is_launched);
        Ok(path.iter().fold(version, |version, path| format!("{version} at {}", path.display())))
    };
    let sandbox = match (chromium::is_root(), settings.browser.sandbox) {
        (true, _) => "off, because this is root",
        (_, false) => "off, by the settings",
        _ => "on",
    };
    let tests = |cases: Vec<_>| format!("{} in {}", count(cases.len(), "file"), settings.tests.display());
    let data = service
        .store(|_| Ok(()))
        .await
        .map_err(|error| format!("{error}; set REHEARSE_DATA_DIR to a folder that you can write"));
    let tasks = async {
        let backend = service.backend().await?;
        let (Some(url), Some(key)) = (backend.url(), settings.source("hosted.api_key")) else {
            return Ok("run here, with no account".into());
        };
        match backend.account().await? {
            refused if refused["success"] == false => {
                Err(rehearse_actors::Error::Invalid(of_json(&refused["message"])))
            }
            _ => Ok(format!("hosted at {url}, with the key from {}; {}", key.place, backend.prepare().await?)),
        }
    };
    let model = Model::of(&settings)
        .map(|model| model.map_or("none, so tasks need plain-English steps".into(), |_| settings.model.name.clone()));
    let checks: [(_, Result<String, String>); 9] = [
        ("project", Ok(settings.project.display().to_string())),
        ("data", data.map(|()| settings.data_dir.display().to_string())),
        ("tests", service.cases(None).await.map(tests).map_err(|error| error.to_string())),
        ("browser", browser.await),
        (
            "video",
            Ok(which::which("ffmpeg").map_or("timed frames, as there is no ffmpeg", |_| "WebM, through ffmpeg").into()),
        ),
        ("tasks", tasks.await.map_err(|error| error.to_string())),
        ("model", model.map_err(|error| error.to_string())),
        ("sandbox", Ok(sandbox.into())),
        (
            "display",
            Ok(if chromium::has_display() { "found" } else { "none, so the browser is always headless" }.into()),
        ),
    ];
    service.shut_down(Duration::ZERO).await?;
    for (name, check) in &checks {
        let (mark, text) = check.as_ref().map_or_else(|problem| ("MISSING", problem), |fine| ("ok", fine));
        say(format!("{mark:7} {name:8} {text}"))?;
    }
    Ok(if checks.iter().all(|(_, check)| check.is_ok()) { 0 } else { FAILED })
}
