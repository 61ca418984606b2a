//! Settings that are changed while a server runs. Most go to the project's `rehearse.toml`. Secrets, and the addresses
//! that they are sent to, go to a private file in the data folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Serialize;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table};

use super::load::{DEFAULTS, Drafts, HOSTS};
use super::{PROJECT_FILE, Settings, SettingsError};
use crate::paths::{self, Writing};
use crate::secrets::{MASK, is_secret_name};
use crate::{text, toml_text};

/// Those that say where everything else is, and those that are more than a value or a list of texts.
const FIXED: [&str; 5] = ["tests", "data_dir", "suites", "hooks", "plugins"];
const OTHER_SECRETS: [&str; 3] = ["hosted.headers", "notifications.slack_webhook", "sentry.dsn"];
/// The keys, and sections, that are read only as a process starts.
const READ_AT_START: &str = "server sessions hosted artifacts watch.port run.workers browser.executable \
    browser.attach browser.webdriver browser.sandbox browser.args";

static FIELDS: LazyLock<Vec<Field>> = LazyLock::new(|| {
    let mut fields = Vec::new();
    toml_text::parse(DEFAULTS).iter().for_each(|defaults| collect("", defaults, &mut fields));
    fields
});

#[derive(Serialize)]
pub struct Field {
    pub key: String,
    /// Its comment in `default.toml`.
    pub help: String,
    pub default: Value,
    pub is_secret: bool,
    pub needs_restart: bool,
}

fn collect(section: &str, table: &Table, fields: &mut Vec<Field>) {
    for (name, item) in table.iter().filter(|(name, _)| !(section.is_empty() && FIXED.contains(name))) {
        let key = if section.is_empty() { name.into() } else { format!("{section}.{name}") };
        if let Some(inner) = item.as_table() {
            collect(&key, inner, fields);
            continue;
        }
        let above = table.key(name).and_then(|key| key.leaf_decor().prefix()?.as_str()).unwrap_or_default();
        fields.push(Field {
            help: text::one_line(&above.rsplit("\n\n").next().unwrap_or_default().replace("# ", "")),
            default: serde_json::from_str(&item.to_string().replace('\\', "\\\\").replace('\'', "\""))
                .unwrap_or_default(),
            is_secret: item.is_str() && (is_secret_name(name) || OTHER_SECRETS.contains(&key.as_str())),
            needs_restart: READ_AT_START.split_whitespace().any(|it| it == key || it == section),
            key,
        });
    }
}

pub fn fields() -> &'static [Field] {
    &FIELDS
}

pub(super) fn private_file(data_dir: &Path, project: &Path) -> PathBuf {
    data_dir.join(format!("settings/{}.toml", super::project_id(project)))
}

impl Field {
    /// `None` if it is not of the default's kind.
    fn to_toml(&self, value: &Value) -> Option<toml_edit::Value> {
        Some(match (&self.default, value) {
            (Value::Bool(_), Value::Bool(switch)) => (*switch).into(),
            (Value::String(_), Value::String(text)) => text.into(),
            (Value::Number(_), Value::Number(number)) => {
                number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?
            }
            (Value::Array(_), Value::Array(items)) => {
                items.iter().map(Value::as_str).collect::<Option<toml_edit::Array>>()?.into()
            }
            _ => return None,
        })
    }

    /// Null removes it, so that a weaker layer applies.
    fn apply(&self, document: &mut DocumentMut, value: &Value) -> Result<(), &'static str> {
        let (table, name) = match self.key.split_once('.') {
            Some((section, _)) if value.is_null() && !document.contains_key(section) => return Ok(()),
            Some((section, name)) => (document.entry(section).or_insert_with(toml_edit::table), name),
            None => (document.as_item_mut(), self.key.as_str()),
        };
        let table = Item::as_table_like_mut(table).ok_or("its section is not a table")?;
        match value {
            Value::Null => drop(table.remove(name)),
            _ => toml_text::set(table, name, self.to_toml(value).ok_or("this is not the kind of value that it takes")?),
        }
        Ok(())
    }
}

impl Settings {
    /// The value in effect. A secret is `***` if it is set.
    pub fn value(&self, field: &Field) -> Value {
        let merged = &self.merged;
        let value = match field.default {
            Value::Bool(_) => merged.get_bool(&field.key).map(Value::from),
            Value::Number(_) => {
                merged.get_float(&field.key).map(|it| if it.fract() == 0.0 { (it as i64).into() } else { it.into() })
            }
            _ => merged.get(&field.key),
        };
        match value.unwrap_or_default() {
            value if field.is_secret && value != "" => MASK.into(),
            value => value,
        }
    }

    /// Whether the value differs from the one in `other`, even if it is a secret.
    pub fn differs_from(&self, other: &Self, field: &Field) -> bool {
        self.merged.get::<Value>(&field.key).ok() != other.merged.get::<Value>(&field.key).ok()
    }

    /// Writes the changes, if every one of them is valid and would take effect, and returns the settings that then apply.
    pub fn change(&self, changes: &BTreeMap<String, Value>) -> Result<Self, SettingsError> {
        let invalid = |place: &dyn ToString, problem: &dyn ToString| SettingsError::Invalid {
            place: place.to_string(),
            problem: problem.to_string(),
        };
        let open = |path: PathBuf| {
            let old = if path.exists() {
                text::read(&path).map_err(|error| invalid(&path.display(), &error))?
            } else {
                String::new()
            };
            Ok::<_, SettingsError>((
                toml_text::parse(&old).map_err(|error| invalid(&path.display(), &error))?,
                old,
                path,
            ))
        };
        let mut files = [open(self.project.join(PROJECT_FILE))?, open(private_file(&self.data_dir, &self.project))?];
        let (mut changed, secrets) = (Vec::new(), self.known_secrets());
        let masked = |mut value: Value| {
            secrets.mask_json(&mut value);
            value
        };
        for (key, value) in changes {
            let known = || Vec::from_iter(FIELDS.iter().map(|field| field.key.as_str()));
            let unknown = || invalid(key, &format!("it cannot be set here; {}", text::advise(key, &known())));
            let field = FIELDS.iter().find(|field| field.key == *key).ok_or_else(unknown)?;
            // What was read can be sent back whole.
            let shown = masked(self.value(field));
            if *value == shown {
                continue;
            } else if [value, &shown].iter().all(|it| it.to_string().contains(MASK)) {
                return Err(invalid(key, &format!("{MASK} only stands for the secret; give the whole value")));
            }
            let is_private = field.is_secret || HOSTS.contains(&key.as_str()) || key == "browser.webdriver";
            let [shared, private] = &mut files;
            let outcome = if is_private || masked(value.clone()) != *value {
                field.apply(&mut private.0, value)
            } else {
                field.apply(&mut private.0, &Value::Null).and(field.apply(&mut shared.0, value))
            };
            outcome.map_err(|problem| invalid(key, &problem))?;
            changed.push((field, value));
        }
        let texts = files.map(|(document, old, path)| (toml_text::write(&document, &old), old, path));
        let files =
            texts.iter().filter(|(new, old, _)| new != old).map(|(new, _, path)| (path.clone(), new.clone())).collect();
        let drafts = Drafts { files, ..Drafts::default() };
        let settings = self.reload_with(&drafts)?;
        for (field, value) in changed.into_iter().filter(|(_, value)| !value.is_null()) {
            let is_set = settings.merged.get::<Value>(&field.key).is_ok_and(|now| now == *value)
                || settings.value(field) == *value;
            if !is_set {
                return Err(invalid(&field.key, &"a flag, the environment or .env sets it, and would still win"));
            }
        }
        for (path, text) in &drafts.files {
            let how = if path.starts_with(&self.data_dir) { Writing::NewPrivate } else { Writing::New };
            let written = path
                .canonicalize()
                .map_or_else(|_| paths::write(path, text.as_bytes(), how), |real| text::rewrite(&real, text));
            written.map_err(|error| invalid(&path.display(), &error))?;
        }
        Ok(settings)
    }
}
