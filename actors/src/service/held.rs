//! Secrets that a client spelt out. They are held in memory, and files get a variable instead.

use std::sync::Arc;

use rehearse_base::secrets::is_secret_name;
use rehearse_base::text::numbered;
use rehearse_lang::english;

use super::Service;
use crate::Result;

impl Service {
    pub(crate) fn hold(&self, name: String, value: String) {
        self.settings.send_modify(|settings| drop(Arc::make_mut(settings).held.insert(name, value)));
    }

    /// `${env.NAME}` for a secret variable that has this value, which is named after `stem` if there is none yet.
    pub(crate) fn variable_for(&self, value: &str, stem: &str) -> Result<String> {
        let (env, mut name) = (self.env()?, String::new());
        self.settings.send_modify(|settings| {
            let held = &mut Arc::make_mut(settings).held;
            let holder = env.iter().chain(&*held).find(|(name, known)| *known == value && is_secret_name(name));
            let free = || numbered(stem, '_').find(|name| !env.contains_key(name) && !held.contains_key(name));
            name = holder.map(|(name, _)| name.clone()).or_else(free).unwrap_or_default();
            if !env.contains_key(&name) {
                held.insert(name.clone(), value.into());
            }
        });
        Ok(format!("${{env.{name}}}"))
    }

    /// A task with a variable in place of each password that it spells out.
    pub(crate) fn without_passwords(&self, task: &str) -> Result<String> {
        english::credentials(task).iter().try_fold(task.to_string(), |task, password| {
            let variable = self.variable_for(password, "APP_PASSWORD")?;
            // A password such as "password" is also an ordinary word of the sentence.
            let quoted = [('\'', '\''), ('"', '"'), ('“', '”'), ('‘', '’')]
                .map(|(open, close)| format!("{open}{password}{close}"));
            Ok(match quoted.iter().find(|quoted| task.contains(*quoted)) {
                Some(quoted) => task.replace(quoted, &format!("'{variable}'")),
                None if task.contains(&variable) => task,
                None => task.replace(password, &variable),
            })
        })
    }
}
