//! The suites that run on Rehearse's own browser: test files, and Stagehand scenarios.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rehearse_base::paths;
use rehearse_base::settings::watch::Suite;
use rehearse_base::usage::Usage;
use rehearse_changes::footprint::{Downloads, Footprint, Tracer, Use};
use rehearse_changes::kind;
use rehearse_changes::suites::{Status, SuiteResult, TestResult, scenarios};
use rehearse_lang::load::{TestFile, discover};
use rehearse_runner::app::App;
use rehearse_runner::plan::Plan;
use rehearse_runner::record::{self, Record};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Project;
use crate::service::app::release;
use crate::{Error, Result, RunRequest};

/// Each test file, with itself and those that it calls or depends on.
type Sources = BTreeMap<String, Vec<String>>;

fn result_of(record: &Record) -> TestResult {
    TestResult {
        name: record.name.clone(),
        file: record.file.clone(),
        line: record.failure.as_ref().and_then(|failure| Some(failure.step.as_ref()?.line as u64)),
        status: match record.status {
            record::Status::Completed => Status::Passed,
            record::Status::Stopped => Status::Cancelled,
            _ => Status::Failed,
        },
        duration_ms: record.duration_ms,
        message: record.failure.as_ref().map(ToString::to_string).or(record.error_message.clone()).unwrap_or_default(),
    }
}

impl Project {
    fn sources(&self, plan: &Plan) -> Sources {
        let mut sources = Sources::new();
        for case in &plan.cases {
            let needed = case.needs.iter().filter_map(|at| sources.get(&plan.cases[*at].file.label));
            let (mut files, mut open): (Vec<_>, Vec<&TestFile>) =
                (needed.flatten().cloned().collect(), vec![&case.file]);
            while let Some(file) = open.pop() {
                files.push(paths::display(&self.root, &file.path));
                open.extend(file.imports.values().map(AsRef::as_ref));
            }
            files.sort();
            files.dedup();
            sources.insert(case.file.label.clone(), files);
        }
        sources
    }

    async fn whole_plan(&self) -> Result<Plan> {
        self.service.plan(discover(&self.service.settings().tests).map_err(Error::invalid)?, &self.request).await
    }

    /// The inner error is a test file's.
    pub(super) async fn browser_tests(&self) -> Result<Result<(Sources, HashMap<String, Footprint>)>> {
        let (plan, footprints) =
            tokio::join!(self.whole_plan(), self.store(|storage, project| storage.history.footprints(project)));
        let footprints = footprints?.into_iter().collect();
        Ok(plan.map(|plan| (self.sources(&plan), footprints)))
    }

    /// The app is up until the second value is dropped.
    async fn replay(
        &self,
        plan: Plan,
        request: RunRequest,
        cancel: &CancellationToken,
    ) -> Result<(Vec<Record>, Arc<App>)> {
        let app = cancel.run_until_cancelled(self.service.app(&request.settings, plan.base_url())).await;
        let app = app.ok_or(Error::invalid("it was cancelled"))??;
        let mut run = self.service.run_plan(plan, request).await?;
        if cancel.run_until_cancelled(run.finished()).await.is_none() {
            // It may have ended meanwhile.
            let _ = self.service.cancel(Some(run.id)).await;
        }
        Ok((run.finished().await, app))
    }

    /// `tests` is empty for all of them.
    pub(super) async fn run_browser(&self, tests: &[&str], cancel: &CancellationToken) -> Result<SuiteResult> {
        let mut plan = self.whole_plan().await?;
        plan.retain(|_, case| tests.is_empty() || tests.contains(&case.file.label.as_str()));
        let (sources, base, (sink, mut heard)) = (self.sources(&plan), plan.base_url(), mpsc::unbounded_channel());
        let mut request = RunRequest { usage: Some(sink), ..self.request.clone() };
        Arc::make_mut(&mut request.settings).browser.records_usage = true;
        let (records, app) = self.replay(plan, request, cancel).await?;
        let result = SuiteResult::of(records.iter().map(result_of).collect());
        if !cancel.is_cancelled() {
            let usages: HashMap<_, _> = std::iter::from_fn(|| heard.try_recv().ok()).collect();
            self.keep_footprints(records, usages, sources, base).await?;
        }
        release(app).await;
        Ok(result)
    }

    /// A file gets a footprint only if each of its tests passed and could be traced.
    async fn keep_footprints(
        &self,
        records: Vec<Record>,
        usages: HashMap<Uuid, Usage>,
        sources: Sources,
        base: Option<rehearse_base::settings::BaseUrl>,
    ) -> Result<()> {
        let names =
            self.with_index(|index| index.files.keys().map(|path| kind::name(path).to_string()).collect()).await?;
        let base = self.request.settings.base_url.as_ref().or(base.as_ref());
        let downloads = Downloads::fetch(&usages.values().collect::<Vec<_>>(), &names, base).await;
        let footprints = self.with_index(move |index| {
            let (tracer, mut footprints) = (Tracer::new(index, &downloads), BTreeMap::new());
            for record in records {
                let footprint = footprints.entry(record.file.clone()).or_insert(Some(Footprint::default()));
                let usage = usages.get(&record.execution_id).filter(|_| record.status == record::Status::Completed);
                *footprint = footprint.take().zip(usage).and_then(|(mut footprint, usage)| {
                    sources.get(&record.file)?.iter().for_each(|file| footprint.add(index, file, Use::Used));
                    tracer.trace(usage, &mut footprint).map(|()| footprint)
                });
            }
            Vec::from_iter(footprints)
        });
        let footprints = footprints.await?;
        self.store(move |storage, project| storage.history.save_footprints(project, &footprints)).await
    }

    /// `names` is empty for all of them.
    pub(super) async fn run_scenarios(
        &self,
        suite: &Suite,
        names: &[&str],
        cancel: &CancellationToken,
    ) -> Result<SuiteResult> {
        let (mut request, mut tests, all) = (self.request.clone(), Vec::new(), scenarios::load(suite, &self.root)?);
        if let Some(url) = &suite.base_url {
            Arc::make_mut(&mut request.settings).base_url =
                Some(url.parse().map_err(|error| Error::Invalid(format!("{url}: {error}")))?);
        }
        for (scenario, number) in
            all.iter().zip(1..).filter(|(it, _)| names.is_empty() || names.contains(&it.name.as_str()))
        {
            match scenarios::as_test(scenario, number, &self.root) {
                Ok((path, text)) => drop(request.drafts.insert(path, text)),
                Err(error) => {
                    let message = self.service.secrets().mask(&error.to_string());
                    tests.push(TestResult { name: scenario.name.clone(), message, ..TestResult::default() });
                }
            }
        }
        let mut files: Vec<_> = request.drafts.keys().cloned().collect();
        files.sort();
        if !files.is_empty() {
            let (records, app) = self.replay(self.service.plan(files, &request).await?, request, cancel).await?;
            tests.extend(records.iter().map(|record| TestResult {
                file: String::new(),
                line: None,
                ..result_of(record)
            }));
            release(app).await;
        }
        Ok(SuiteResult::of(tests))
    }
}
