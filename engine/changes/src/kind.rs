//! What a path says about its file. Paths here are relative to the project, with `/` between their parts.

use globset::{GlobBuilder, GlobSet};

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// JavaScript or TypeScript.
    Script,
    /// A component or style sheet, which can import but is not all script.
    Markup,
    Python,
    Rust,
    /// Prose, and the settings of editors and forges.
    Document,
    Data,
}

pub const TEST_FOLDERS: [&str; 8] =
    ["test", "tests", "__tests__", "spec", "specs", "fixtures", "__fixtures__", "testdata"];

impl Kind {
    pub fn of(path: &str) -> Self {
        match extension(path) {
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::Script,
            "vue" | "svelte" | "astro" | "css" | "scss" | "sass" | "less" => Self::Markup,
            "py" => Self::Python,
            "rs" => Self::Rust,
            _ if is_in(path, &TEST_FOLDERS) => Self::Data,
            "md" | "rst" | "adoc" => Self::Document,
            _ if is_notice(path) => Self::Document,
            _ => Self::Data,
        }
    }

    pub fn is_code(self) -> bool {
        !matches!(self, Self::Document | Self::Data)
    }
}

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn extension(path: &str) -> &str {
    name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Empty for the project's own.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders that hold `path`, nearest first.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder(path)), |inner| (!inner.is_empty()).then(|| folder(inner)))
}

/// The rest of `path`, if it is inside `folder`.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

pub fn is_in(path: &str, folders: &[&str]) -> bool {
    folder(path).split('/').any(|part| folders.contains(&part))
}

/// `None` if it leads out of the project.
pub fn join(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// `*` stays within a folder, and `**` does not.
pub fn globs(patterns: &[impl AsRef<str>]) -> Result<GlobSet> {
    let each = patterns
        .iter()
        .map(|it| GlobBuilder::new(it.as_ref().trim_start_matches("./")).literal_separator(true).build());
    Ok(GlobSet::new(each.collect::<Result<Vec<_>, _>>()?)?)
}

pub fn is_named_a_test(path: &str) -> bool {
    let name = name(path);
    match Kind::of(path) {
        Kind::Script => name.rsplit('.').nth(1).is_some_and(|part| part == "test" || part == "spec"),
        Kind::Python => name.starts_with("test_") || name.ends_with("_test.py"),
        _ => false,
    }
}

/// Whether it is about the project. Other prose may be an app's content.
pub fn is_notice(path: &str) -> bool {
    const STEMS: [&str; 10] = [
        "LICENSE",
        "LICENCE",
        "README",
        "CHANGELOG",
        "CONTRIBUTING",
        "AUTHORS",
        "NOTICE",
        "CODEOWNERS",
        ".gitignore",
        ".editorconfig",
    ];
    STEMS.contains(&name(path).trim_end_matches(".md")) || is_in(path, &[".github", ".vscode", ".idea"])
}

/// Whether an app could be made of it.
pub fn may_be_of_app(path: &str) -> bool {
    !is_notice(path) && !is_named_a_test(path)
}
