//! A login that tests share. It lives in the data folder, where a lock lets one worker renew it for all.

use std::path::PathBuf;
use std::time::Duration;

use rehearse_base::paths::{self, Writing};
use rehearse_browser::SavedLogin;
use rehearse_lang::{Action, Login, Step};
use uuid::Uuid;

use super::Executor;
use super::account_lock::{LockMode, lock_account, lock_file};
use super::step::{Current, Notes};
use crate::Failure;
use crate::failure::Outcome;

impl Executor {
    pub(super) async fn login(&mut self, login: &Login, current: Current<'_>, notes: &mut Notes) -> Outcome {
        let (path, limit) = (self.login_path(login)?, current.limit.unwrap_or(self.element_timeout()));
        let unusable =
            |error: std::io::Error| Failure::error(format!("cannot keep the login in {}: {error}", path.display()));
        self.clear_earlier_login().await?;
        self.page().await?.set_timeout_extensible(current.limit.is_none());
        self.acquire_account(login).await?;
        if !login.shared {
            self.run_block(&login.steps, current.ahead, notes).await?;
            return self.verify_login(login, limit).await;
        }
        let first = std::fs::read(&path).ok();
        notes.set("reused", true);
        if self.resume(first.as_deref(), login, limit).await? {
            return Ok(());
        }
        let _alone = lock_file(&path.with_extension("lock"), LockMode::Exclusive).await.map_err(unusable)?;
        let renewed = std::fs::read(&path).ok().filter(|latest| Some(latest) != first.as_ref());
        if self.resume(renewed.as_deref(), login, limit).await? {
            return Ok(());
        }

        notes.set("reused", false);
        self.run_block(&login.steps, current.ahead, notes).await?;
        self.verify_login(login, limit).await?;
        let saved = self.page().await?.save_login().await?;
        saved.cookies.iter().for_each(|cookie| self.note_cookie(cookie));
        paths::write(&path, &serde_json::to_vec(&saved).map_err(Failure::error)?, Writing::ReplacePrivate)
            .map_err(unusable)?;
        if self.verification.is_some() {
            // Every later run restores the login, so that is the state in which the test must be verified.
            self.page().await?.restore_login(&saved).await?;
            self.verify_login(login, limit).await?;
        }
        Ok(())
    }

    async fn verify_login(&mut self, login: &Login, timeout: Duration) -> Outcome {
        let Some(check) = &login.check else { return Ok(()) };
        self.verify(check, timeout).await
    }

    /// Takes the account for the rest of the test. Some apps end every login of an account when one signs out, so a test
    /// with a login of its own does not run beside other tests of that account.
    async fn acquire_account(&mut self, login: &Login) -> Outcome {
        self.account_lock = None;
        // A session may stay open for a long time, and would block the replay of its own test.
        if self.test_file.is_none() {
            return Ok(());
        }
        let key = format!("{:?}", (&self.settings.project, &self.base_url, login.account.eval(&self.vars)?));
        let path = self.get_login_file_path(&key);
        let _stopped_clock = self.clock.stop();
        let lock = lock_account(&path, if login.shared { LockMode::Shared } else { LockMode::Exclusive }).await;
        self.account_lock =
            Some(lock.map_err(|error| Failure::error(format!("cannot lock {}: {error}", path.display())))?);
        Ok(())
    }

    fn get_login_file_path(&self, key: &str) -> PathBuf {
        self.settings.data_dir.join(format!("logins/{}.json", Uuid::new_v5(&Uuid::NAMESPACE_URL, key.as_bytes())))
    }

    /// Removes the cookies and storage of an earlier sign-in of this test.
    async fn clear_earlier_login(&mut self) -> Outcome {
        let has_signed_in = std::mem::replace(&mut self.has_signed_in, true);
        let Some(page) = self.page.as_mut().filter(|_| has_signed_in) else { return Ok(()) };
        match page.url().parse::<url::Url>().ok().filter(|url| url.scheme().starts_with("http")) {
            Some(url) => Ok(page.clear_login(&url).await?),
            None => Ok(page.clear_cookies(None).await?),
        }
    }

    /// Whether the saved login still works. If not, the context is left signed out.
    async fn resume(&mut self, saved: Option<&[u8]>, login: &Login, limit: Duration) -> Outcome<bool> {
        let Some(saved) = saved.and_then(|json| serde_json::from_slice::<SavedLogin>(json).ok()) else {
            return Ok(false);
        };
        saved.cookies.iter().for_each(|cookie| self.note_cookie(cookie));
        self.page().await?.restore_login(&saved).await?;
        match self.verify_login(login, limit).await {
            Err(failure) if failure.is_false() => {
                Ok(self.page().await?.clear_login(&saved.url).await.map(|()| false)?)
            }
            verified => verified.map(|()| true),
        }
    }

    /// Returns the steps of the flow that `step` calls without arguments, whose typed values are then its only inputs.
    fn get_called_steps(&self, step: &Step) -> Vec<&Step> {
        let find_flow = || {
            let Action::Call { flow, file, args } = &step.action else { return None };
            let caller = self.file.as_ref().filter(|_| args.is_empty())?;
            let callee = file.as_ref().map_or(Some(caller), |file| caller.imports.get(file))?;
            callee.document.define.get(flow.as_ref()?)
        };
        find_flow().map(|flow| flow.steps.flattened()).unwrap_or_default()
    }

    /// A login belongs to an account on one app in one browser, and to the steps and values that made it: changing the
    /// user or password signs in afresh.
    fn login_path(&self, login: &Login) -> Outcome<PathBuf> {
        let account = login.account.eval(&self.vars)?;
        let steps = login.steps.flattened().into_iter();
        let steps = steps.flat_map(|step| std::iter::once(step).chain(self.get_called_steps(step)));
        let inputs = steps.flat_map(|step| match &step.action {
            Action::Navigate { url: text, .. } | Action::Keys { text, .. } => text.eval(&self.vars).ok(),
            Action::Type(typing) => typing.text.as_ref().and_then(|text| text.eval(&self.vars).ok()),
            Action::Call { flow, args, .. } => {
                self.vars.json(&args.clone().into()).ok().map(|args| format!("{flow:?}{args}"))
            }
            _ => None,
        });
        let key = format!(
            "{:?}",
            (&self.settings.project, &self.base_url, self.browser, account, inputs.collect::<Vec<_>>())
        );
        Ok(self.get_login_file_path(&key))
    }
}
