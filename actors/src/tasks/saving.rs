//! A task that succeeded, as a test file.

use rehearse_base::text::{clip, count};
use rehearse_lang::english;
use rehearse_runner::recorder::{DraftOptions, Drafter};
use rehearse_store::CaseChange;

use super::task::Task;
use crate::{Error, Result};

impl Task {
    /// Writes the test, and returns the message of a success.
    pub(super) async fn save(&mut self) -> String {
        let latest = |lines: &[String]| lines[lines.len().saturating_sub(5)..].to_vec();
        let skipped = self.skipped.iter().map(|sentence| format!("Skipped: {sentence}"));
        let shown = skipped.chain(latest(&self.doubts)).chain(latest(&self.evidence));
        let proof = format!(
            "{} passed.\n{}",
            count(self.session.data.blocks.len(), "step"),
            shown.collect::<Vec<_>>().join("\n")
        );
        match self.write_test().await {
            Ok(saved) => format!("{proof}\n{saved}"),
            Err(error) => format!("{proof}\nThe test could not be saved: {error}"),
        }
    }

    async fn write_test(&mut self) -> Result<String> {
        let text = self.secrets.mask(&self.text);
        let mut sentences = english::sentences(&text);
        sentences.retain(|sentence| !self.skipped.iter().any(|skipped| self.secrets.mask(skipped).contains(sentence)));
        // What it checks last says most about it.
        let title =
            sentences.iter().find(|it| english::lower(it).is_none()).or(sentences.last()).copied().unwrap_or("task");
        let mut options =
            DraftOptions { name: clip(title.trim_end_matches('.'), 60).into(), ..DraftOptions::default() };
        let server_base_url = self.service.settings().base_url.clone();
        if let Some(base_url) = self.settings.base_url.as_ref().filter(|url| Some(*url) != server_base_url.as_ref()) {
            options.header.insert("base_url".into(), base_url.prefix().into());
        }
        if let Some(file) = &self.dependency {
            options.header.insert("depends_on".into(), file.as_str().into());
        }
        let session = self.service.get_session_record(Some(self.id)).await?;
        let draft = Drafter::new(session, options, false).create_draft().map_err(Error::invalid)?;
        for (name, value) in &draft.env_values {
            self.service.hold(name.clone(), value.clone());
        }
        let change = CaseChange {
            name: Some(draft.name),
            description: Some(text),
            source: Some(draft.yaml),
            ..CaseChange::default()
        };
        let case = self.service.save_case(None, None, change).await?;
        self.session.data.test_id = Some(case.id.clone());
        let held = self.service.settings().held.clone();
        let unset: Vec<_> =
            draft.env_names.iter().filter(|name| held.contains_key(*name)).map(String::as_str).collect();
        let note = if unset.is_empty() {
            String::new()
        } else {
            format!(" Only this server knows {}; set that in the environment or .env.", unset.join(", "))
        };
        Ok(format!("Saved as {} (test id {}).{note}", case.relative_path, case.id))
    }
}
