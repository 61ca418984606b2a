//! The app under test, for runs that nobody has started it for. Runs that overlap share one.

use std::sync::Arc;

use rehearse_base::settings::{BaseUrl, Settings};
use rehearse_runner::app::App;
use rehearse_runner::plan::Plan;

use super::{Run, RunRequest, Service};
use crate::{Error, Result};

impl Service {
    /// The app is up until every holder has dropped this.
    pub(crate) async fn app(&self, settings: &Settings, of_tests: Option<BaseUrl>) -> Result<Arc<App>> {
        let mut shared = self.app.lock().await;
        if let Some(app) = shared.upgrade().filter(|app| app.is_own()) {
            return Ok(app);
        }
        let app = App::start(settings, &self.env()?, of_tests).await;
        let app = Arc::new(app.map_err(|error| Error::Unavailable(self.secrets().mask(&error.to_string())))?);
        *shared = Arc::downgrade(&app);
        Ok(app)
    }

    /// Starts a run, with the app up until it ends.
    pub async fn run_with_app(&self, plan: Plan, request: RunRequest) -> Result<Run> {
        let app = self.app(&request.settings, plan.base_url()).await?;
        let run = self.run_plan(plan, request).await?;
        let mut followed = run.clone();
        tokio::spawn(async move {
            followed.finished().await;
            release(app).await;
        });
        Ok(run)
    }
}

/// Lets the app end in good order, if nobody else uses it.
pub(crate) async fn release(app: Arc<App>) {
    if let Some(app) = Arc::into_inner(app) {
        app.stop().await;
    }
}
