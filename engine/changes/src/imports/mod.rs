//! What one file says about others, before any of it is resolved.

mod python;
mod script;

use std::ops::Range;

use serde_json::Value;

use crate::kind::{self, Kind};

const SETTINGS_KEYS: [&str; 4] = ["setupFiles", "globalSetup", "moduleNameMapper", "<rootDir>"];
const LISTERS: [&str; 9] = ["readdir", "opendir", "glob", "globby", "fg", "listdir", "scandir", "iterdir", "rglob"];

#[derive(Clone, Debug, PartialEq)]
pub enum Import {
    Module(String),
    /// It is gone by the time that the code runs.
    Types(String),
    /// A computed name, of which only the start is known.
    Starting(String),
    /// A text that may be a path.
    Mention(String),
}

#[derive(Debug, Default)]
pub struct Facts {
    pub imports: Vec<Import>,
    pub is_unparsable: bool,
    pub declares_tests: bool,
    /// Whether it reads like a runner's settings, whatever its name.
    pub is_settings: bool,
    pub lists_folders: bool,
    /// The bytes inside the outermost functions.
    pub bodies: Vec<Range<u32>>,
    /// The hash of all the rest.
    pub skeleton: Option<u64>,
}

/// `bytes` is `None` for a file that could not be read.
pub fn facts(path: &str, bytes: Option<&[u8]>) -> Facts {
    let (kind, name) = (Kind::of(path), kind::name(path));
    if !kind.is_code() && kind::extension(path) != "json" {
        return Facts::default();
    }
    let Some(text) = bytes.map(String::from_utf8_lossy) else {
        return Facts { is_unparsable: kind.is_code(), ..Facts::default() };
    };
    let is_settings = SETTINGS_KEYS.iter().any(|key| text.contains(key)) && !kind::is_named_a_test(path);
    let facts = match kind {
        Kind::Script => script::facts(path, &text),
        Kind::Markup => markup(&text),
        Kind::Python => python::facts(path, &text),
        Kind::Data if is_settings || name == "package.json" => {
            let json: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
            let settings = if name == "package.json" { &json["jest"] } else { &json };
            Facts { imports: settings.to_string().split('"').filter_map(mention).collect(), ..Facts::default() }
        }
        _ => Facts::default(),
    };
    Facts { is_settings, ..facts }
}

fn lists_folders(callee: &str) -> bool {
    LISTERS.contains(&callee.trim_end_matches(".sync").rsplit('.').next().unwrap_or_default().trim_end_matches("Sync"))
}

fn mention(text: &str) -> Option<Import> {
    let is_path = text.len() < 200 && text.contains(['.', '/']) && !text.contains([' ', '\n', ':']);
    is_path.then(|| Import::Mention(text.into()))
}

/// The scripts in a component, and the style sheets and files that it or a style sheet names.
fn markup(text: &str) -> Facts {
    let blocks = text.split("<script").skip(1).filter_map(|rest| rest.split_once('>')?.1.split("</script").next());
    let front_matter = text.strip_prefix("---").and_then(|rest| rest.split("\n---").next());
    let mut all = Facts::default();
    for facts in blocks.chain(front_matter).map(|block| script::facts("block.ts", block)) {
        all.is_unparsable |= facts.is_unparsable;
        all.imports.extend(facts.imports);
    }
    for marker in ["@import", "@use", "@forward", "url(", " src="] {
        let named = text
            .split(marker)
            .skip(1)
            .filter_map(|rest| rest.trim_start_matches([' ', '"', '\'']).split(['"', '\'', ')', ';', '\n']).next());
        all.imports.extend(named.map(|name| Import::Mention(format!("./{name}"))));
    }
    all
}
