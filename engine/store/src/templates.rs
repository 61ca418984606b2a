//! Tests with `${name}` holes in them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use indexmap::IndexSet;
use rehearse_base::secrets::is_secret_name;
use rehearse_lang::template::{self, Part, Source};
use rehearse_lang::yaml::{self, Dialect};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::{Result, StoreError, TargetType, at, check_id, read_json, write_json};

pub const CATEGORIES: [&str; 8] = ["cli", "api", "tui", "gui", "auth", "database", "workflow", "other"];

/// Id, category and text. Each begins with a comment that describes it.
const BUILT_IN: [(&str, &str, &str); 5] = [
    ("login", "auth", include_str!("../templates/login.yaml")),
    ("form", "workflow", include_str!("../templates/form.yaml")),
    ("navigation", "workflow", include_str!("../templates/navigation.yaml")),
    ("checkout", "workflow", include_str!("../templates/checkout.yaml")),
    ("api-health", "api", include_str!("../templates/api-health.yaml")),
];

pub struct Templates {
    folder: PathBuf,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    pub id: String,
    pub name: String,
    pub description: String,
    pub target_type: TargetType,
    pub dsl_template: String,
    pub variables: Vec<TemplateVariable>,
    pub metadata: TemplateMetadata,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub usage_count: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TemplateVariable {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub default_value: Option<Value>,
    #[serde(default = "yes")]
    pub required: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TemplateMetadata {
    pub author: String,
    pub version: String,
    pub tags: Vec<String>,
    pub category: String,
}

fn yes() -> bool {
    true
}

impl Default for TemplateMetadata {
    fn default() -> Self {
        Self { author: String::new(), version: "1.0".into(), tags: Vec::new(), category: "other".into() }
    }
}

impl Template {
    pub fn new(name: String, text: String) -> Self {
        let now = Utc::now();
        let mut template =
            Self { id: Uuid::new_v4().to_string(), name, created_at: now, updated_at: now, ..Self::default() };
        template.set_text(text);
        template
    }

    /// A template from a test's text, with each literal replaced by the hole that it maps to.
    pub fn from_test(name: String, source: &str, mappings: &BTreeMap<String, String>) -> Result<Self> {
        if let Some((literal, hole)) = mappings
            .iter()
            .find(|(literal, hole)| !template::is_name(hole) || literal.is_empty() || !source.contains(*literal))
        {
            return Err(StoreError::Invalid(format!(
                "`{literal}` is not in the case, or `{hole}` cannot name a variable"
            )));
        }
        // One pass, longest literal first, so that a hole is never itself replaced.
        let (mut text, mut rest) = (String::new(), source);
        while let Some(c) = rest.chars().next() {
            let found = mappings
                .iter()
                .filter(|(literal, _)| rest.starts_with(*literal))
                .max_by_key(|(literal, _)| literal.len());
            text += &found.map_or(c.into(), |(_, hole)| format!("${{{hole}}}"));
            rest = &rest[found.map_or(c.len_utf8(), |(literal, _)| literal.len())..];
        }
        Ok(Self::new(name, text))
    }

    /// Sets the text, and makes a variable of each hole that the test does not fill by itself.
    pub fn set_text(&mut self, text: String) {
        let own = own_names(&text);
        let mut earlier = std::mem::take(&mut self.variables);
        let mut seen = IndexSet::new();
        for (name, default) in template::parts(&text)
            .iter()
            .filter_map(hole)
            .filter(|(name, _)| !own.contains(*name) && seen.insert(*name))
        {
            let kept =
                earlier.iter().position(|variable| variable.name == name).map(|index| earlier.swap_remove(index));
            let default_value = default.map(Value::from);
            self.variables.push(kept.unwrap_or(TemplateVariable {
                name: name.into(),
                description: String::new(),
                required: default.is_none(),
                default_value,
            }));
        }
        self.dsl_template = text;
    }

    /// The test for these values. A plain word is written in place. Anything else is listed under `inputs`, where it
    /// can become neither YAML nor shell syntax.
    pub fn fill(&self, given: &Map<String, Value>) -> Result<String> {
        let parts = template::parts(&self.dsl_template);
        let holes: IndexSet<_> = parts.iter().filter_map(hole).map(|(name, _)| name).collect();
        let declared = || self.variables.iter().map(|variable| variable.name.as_str());
        if let Some(unknown) =
            given.keys().find(|name| !holes.contains(name.as_str()) && !declared().any(|it| it == *name))
        {
            let advice = rehearse_base::text::advise(unknown, &declared().collect::<Vec<_>>());
            return Err(StoreError::Invalid(format!("the template has no variable `{unknown}`; {advice}")));
        }
        let mut values: BTreeMap<_, _> =
            given.iter().map(|(name, value)| (name.as_str(), Dialect::Strict.text(value))).collect();
        for TemplateVariable { name, default_value, required, .. } in &self.variables {
            let value = values
                .entry(name)
                .or_insert_with(|| default_value.as_ref().map(|it| Dialect::Strict.text(it)).unwrap_or_default());
            if *required && value.trim().is_empty() {
                return Err(StoreError::Invalid(format!("the template's variable `{name}` needs a value")));
            }
        }

        let (mut text, mut inputs) = (String::new(), BTreeMap::new());
        for part in &parts {
            let filled = hole(part).and_then(|(name, _)| values.get_key_value(name));
            match (part, filled) {
                (_, Some((name, value))) if if is_secret_name(name) { is_variable(value) } else { is_word(value) } => {
                    text += value
                }
                (Part::Hole { written, .. }, filled) => {
                    inputs.extend(filled);
                    text += written;
                }
                (Part::Literal(literal), _) => text += literal,
                (Part::Escape, _) => text += "\\${",
            }
        }
        Ok(if inputs.is_empty() { text } else { with_inputs(text, inputs) })
    }
}

/// Appending keeps the text's comments and layout, but does not work for JSON, or for a test that has `inputs` already.
fn with_inputs(text: String, inputs: BTreeMap<&&str, &String>) -> String {
    let needs_rewrite = |root: &yaml::Node| root.get("inputs").is_some() || text.trim_start().starts_with('{');
    let Some(Value::Object(mut test)) =
        yaml::parse(&text).ok().filter(needs_rewrite).and_then(|root| yaml::decode(&root, Dialect::of(&root)).0)
    else {
        let lines = inputs.iter().map(|(name, value)| format!("  {name}: {}\n", yaml::scalar(value)));
        return format!("{text}{}inputs:\n{}", if text.ends_with('\n') { "" } else { "\n" }, lines.collect::<String>());
    };
    let mut all = test.shift_remove("inputs").and_then(|own| own.as_object().cloned()).unwrap_or_default();
    all.extend(inputs.into_iter().map(|(name, value)| (name.to_string(), value.as_str().into())));
    test.insert("inputs".into(), all.into());
    test.iter().map(|(key, value)| format!("{}: {}\n", yaml::scalar(key), yaml::flow(value))).collect()
}

/// A hole's name and default. `${vars.name}` and `${env.NAME}` are left for run time.
fn hole<'a>(part: &Part<'a>) -> Option<(&'a str, Option<&'a str>)> {
    match *part {
        Part::Hole { source: Source::Var(name), default, written }
            if template::is_name(name) && !written.starts_with("${vars.") =>
        {
            Some((name, default))
        }
        _ => None,
    }
}

fn is_variable(text: &str) -> bool {
    text.strip_circumfix("${env.", '}').is_some_and(template::is_name)
}

/// Whether text means itself in any YAML scalar, shell word, selector or URL.
fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphanumeric() || c == '/')
        && !text.ends_with(':')
        && text.chars().all(|c| c.is_alphanumeric() || "_-./:@".contains(c))
        && (yaml::scalar(text) == text
            || text.contains("://")
            || text.parse::<u32>().is_ok_and(|number| number.to_string() == text))
}

/// The variables that a template's test defines for itself, other than from a hole of the same name.
fn own_names(text: &str) -> IndexSet<String> {
    let Ok(root) = yaml::parse(text) else { return IndexSet::new() };
    let mut names: IndexSet<_> = rehearse_lang::defined_names(&root).into_iter().map(String::from).collect();
    for (key, value) in root.get("vars").into_iter().flat_map(yaml::Node::entries) {
        let (key, parts) = (key.text().unwrap_or_default(), template::parts(value.text().unwrap_or_default()));
        if parts.iter().filter_map(hole).any(|(name, _)| name == key) {
            names.swap_remove(key);
        }
    }
    names
}

impl Templates {
    pub fn new(data_dir: &Path) -> Self {
        Self { folder: data_dir.join("templates") }
    }

    /// The most used first, then by name.
    pub fn list(&self) -> Result<Vec<Template>> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut all: Vec<Template> = files
            .filter(|path| path.extension().is_some_and(|it| it == "json"))
            .map(|path| read_json(&path))
            .collect::<Result<_>>()?;
        for mut template in built_in() {
            // What is stored of a built-in template is only how often it was used.
            template.usage_count =
                all.extract_if(.., |stored| stored.id == template.id).map(|stored| stored.usage_count).sum();
            all.push(template);
        }
        all.sort_by(|a, b| b.usage_count.cmp(&a.usage_count).then_with(|| a.name.cmp(&b.name)));
        Ok(all)
    }

    pub fn get(&self, id: &str) -> Result<Template> {
        self.list()?
            .into_iter()
            .find(|template| template.id == id)
            .ok_or_else(|| StoreError::NotFound("template", id.into()))
    }

    pub fn save(&self, template: &Template) -> Result<()> {
        if template.name.trim().is_empty() || template.dsl_template.trim().is_empty() {
            return Err(StoreError::Invalid("a template needs a name and some text".into()));
        }
        write_json(&self.own_path(&template.id)?, template)
    }

    pub fn note_use(&self, id: &str) -> Result<()> {
        let template = self.get(id)?;
        check_id(id)?;
        write_json(
            &self.folder.join(format!("{id}.json")),
            &Template { usage_count: template.usage_count.saturating_add(1), ..template },
        )
    }

    pub fn delete(&self, id: &str) -> Result<Template> {
        let (template, path) = (self.get(id)?, self.own_path(id)?);
        fs::remove_file(&path).map_err(at(&path)).map(|()| template)
    }

    fn own_path(&self, id: &str) -> Result<PathBuf> {
        check_id(id)?;
        if BUILT_IN.iter().any(|(built_in, ..)| *built_in == id) {
            return Err(StoreError::Invalid("a built-in template cannot be changed; create one from its text".into()));
        }
        Ok(self.folder.join(format!("{id}.json")))
    }
}

fn built_in() -> impl Iterator<Item = Template> {
    BUILT_IN.into_iter().map(|(id, category, text)| {
        let (comment, text) = text.split_once('\n').unwrap_or_default();
        Template {
            id: id.into(),
            description: comment.trim_start_matches("# ").into(),
            target_type: TargetType::Web,
            metadata: TemplateMetadata {
                category: category.into(),
                tags: vec!["built-in".into()],
                ..TemplateMetadata::default()
            },
            created_at: DateTime::UNIX_EPOCH,
            updated_at: DateTime::UNIX_EPOCH,
            ..Template::new(id.into(), text.into())
        }
    })
}
