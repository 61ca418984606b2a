//! The environment that settings and tests see: the project's `.env` under the process's own variables.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::secrets::Secrets;
use crate::text;

/// What git gives its hooks. A test that inherited them would run `git init` or `git add` on the user's repository.
pub const OF_GIT_HOOKS: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX", "GIT_INDEX_FILE"];

pub type Env = BTreeMap<String, String>;

#[derive(Debug, thiserror::Error)]
pub enum EnvError {
    #[error("{}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    // The line is not quoted, because it probably holds a secret.
    #[error("{}:{line}: this is not NAME=value; put a value that has spaces, quotes or $ in 'single quotes'", path.display())]
    Syntax { path: PathBuf, line: usize },
}

pub fn load(project: &Path) -> Result<Env, EnvError> {
    Ok(dot_env(project)?.into_iter().chain(of_process()).collect())
}

pub fn of_process() -> Env {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _): &(String, _)| !OF_GIT_HOOKS.contains(&name.as_str()))
        .collect()
}

/// Takes out the variables of a `.env` that got a secret of `own` through `${NAME}`. They are the user's, not the project's.
pub fn take_borrowed(dot_env: &mut Env, project: &Path, own: &Env) -> Env {
    let written = text::read(&project.join(".env")).unwrap_or_default();
    let mut secrets = Secrets::from_env(own, &[]).values();
    secrets.retain(|secret| !written.contains(secret));
    dot_env.extract_if(.., |_, value| secrets.iter().any(|secret| value.contains(secret))).collect()
}

pub fn dot_env(project: &Path) -> Result<Env, EnvError> {
    let path = project.join(".env");
    // Python projects often keep a virtual environment under this name.
    if !path.is_file() {
        return Ok(Env::new());
    }
    let source = match text::read(&path) {
        Ok(source) => source.replace("\r\n", "\n").replace('\r', "\n"),
        Err(source) => return Err(EnvError::Read { path, source }),
    };
    // `pa$word` would silently become `pa`.
    let is_ambiguous = |line: &str| {
        let value =
            line.split_once('=').filter(|(name, _)| !name.contains('#')).map_or("", |(_, value)| value.trim_start());
        let value = value.split(" #").next().unwrap_or_default().replace("\\$", "").replace("${", "");
        !value.starts_with('\'') && value.contains('$')
    };
    if let Some(index) = source.lines().position(is_ambiguous) {
        return Err(EnvError::Syntax { path, line: index + 1 });
    }
    dotenvy::from_read_iter(source.as_bytes()).collect::<Result<_, _>>().map_err(|error| {
        let offset = match error {
            dotenvy::Error::LineParse(fragment, _) => source.find(fragment.trim()).unwrap_or(0),
            _ => 0,
        };
        EnvError::Syntax { path, line: source[..offset].matches('\n').count() + 1 }
    })
}
