//! Adds or removes Rehearse's entry in a client's settings, and leaves every other byte as it is.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use rehearse_base::toml_text;
use toml_edit::{Array, Item, Table, value};

const NAME: &str = "rehearse";
const CODEX_SECTION: &str = "mcp_servers";

#[derive(Clone, Copy)]
pub enum Format {
    /// With comments. `is_typed` is whether an entry says `"type": "stdio"`.
    Json {
        section: &'static str,
        is_typed: bool,
    },
    Toml,
}

pub struct Entry {
    pub command: String,
    /// The arguments of a new entry.
    pub usual: Vec<String>,
    /// The flags that were asked for, with their values.
    pub given: Vec<(&'static str, String)>,
}

impl Entry {
    /// The arguments that are there stay, except for the flags that were asked for.
    pub fn arguments(&self, old: Option<Vec<String>>) -> Vec<String> {
        let mut all = old.unwrap_or_else(|| self.usual.clone());
        for (flag, value) in &self.given {
            all.retain(|argument| !argument.starts_with(&format!("{flag}=")));
            match all.iter().position(|argument| argument == flag).and_then(|at| all.get_mut(at + 1)) {
                Some(old) => old.clone_from(value),
                None => all.extend([flag.to_string(), value.clone()]),
            }
        }
        all
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    #[error(transparent)]
    Json(#[from] jsonc_parser::errors::ParseError),
    #[error(transparent)]
    Toml(#[from] toml_text::Malformed),
    #[error("{0} is not a set of names and values")]
    Shape(&'static str),
    #[error("`{0}` is there twice")]
    Twice(&'static str),
    #[error("its `{NAME}` entry is for a server at a URL; remove that first with --uninstall")]
    Remote,
}

/// The text with `entry`, or without any. An entry that is there keeps its other keys, such as `env`.
pub fn apply(format: Format, text: &str, entry: Option<&Entry>) -> Result<String, Unfit> {
    match format {
        Format::Json { section, is_typed } => json(text, section, is_typed, entry),
        Format::Toml => toml(text, entry),
    }
}

/// The object under `name`, which is created if need be.
fn inner(object: &CstObject, name: &'static str) -> Result<CstObject, Unfit> {
    let is_named = |it: &&jsonc_parser::cst::CstObjectProp| {
        it.name().is_some_and(|it| it.decoded_value().is_ok_and(|it| it == name))
    };
    if object.properties().iter().filter(is_named).count() > 1 {
        return Err(Unfit::Twice(name));
    }
    object.object_value_or_create(name).ok_or(Unfit::Shape(name))
}

fn json(text: &str, section: &'static str, is_typed: bool, entry: Option<&Entry>) -> Result<String, Unfit> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(text, &options)?;
    let servers = inner(&root.object_value_or_create().ok_or(Unfit::Shape("the file"))?, section)?;
    let Some(entry) = entry else {
        return Ok(servers.get(NAME).map(|ours| ours.remove()).map_or(text.into(), |()| root.to_string()));
    };
    let ours = inner(&servers, NAME)?;
    if ours.get("url").or(ours.get("httpUrl")).is_some() {
        return Err(Unfit::Remote);
    }
    let text = |node: &CstNode| node.as_string_lit()?.decoded_value().ok();
    let old: Option<Vec<_>> = ours.array_value("args").map(|old| old.elements().iter().filter_map(text).collect());
    let arguments = Some(entry.arguments(old.clone())).filter(|new| Some(new) != old.as_ref());
    let arguments = arguments.map(|new| ("args", CstInputValue::Array(new.into_iter().map(Into::into).collect())));
    let fields = is_typed
        .then(|| ("type", "stdio".into()))
        .into_iter()
        .chain([("command", entry.command.as_str().into())])
        .chain(arguments);
    for (name, value) in fields {
        match ours.get(name) {
            Some(field) => field.set_value(value),
            None => drop(ours.append(name, value)),
        }
    }
    Ok(root.to_string())
}

fn toml(text: &str, entry: Option<&Entry>) -> Result<String, Unfit> {
    let mut document = toml_text::parse(text)?;
    let mut unwritten = Table::new();
    unwritten.set_implicit(true);
    let servers = document.entry(CODEX_SECTION).or_insert(Item::Table(unwritten));
    let fresh = if servers.is_inline_table() { value(toml_edit::InlineTable::new()) } else { toml_edit::table() };
    let servers = servers.as_table_like_mut().ok_or(Unfit::Shape(CODEX_SECTION))?;
    match entry {
        Some(entry) => {
            let ours = servers.entry(NAME).or_insert(fresh).as_table_like_mut().ok_or(Unfit::Shape(NAME))?;
            if ours.contains_key("url") {
                return Err(Unfit::Remote);
            }
            let texts = |old: &Array| Vec::from_iter(old.iter().filter_map(|it| Some(it.as_str()?.to_string())));
            let old = ours.get("args").and_then(Item::as_array).map(texts);
            let arguments = Some(entry.arguments(old.clone())).filter(|new| Some(new) != old.as_ref());
            toml_text::set(ours, "command", entry.command.as_str().into());
            arguments.into_iter().for_each(|new| toml_text::set(ours, "args", Array::from_iter(new).into()));
        }
        None => {
            let Some(removed) = servers.remove(NAME) else { return Ok(text.into()) };
            removed.as_table().into_iter().for_each(|removed| toml_text::keep_comments_of(removed, &mut document));
        }
    }
    Ok(toml_text::write(&document, text))
}
