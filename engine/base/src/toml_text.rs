//! Changes to a TOML file that a person keeps, which leave its comments and line ends as they are.

use toml_edit::visit_mut::{VisitMut, visit_table_mut};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

/// toml_edit's own message quotes the line, which may hold a key.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Malformed {
    line: usize,
    problem: String,
}

pub fn parse(text: &str) -> Result<DocumentMut, Malformed> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = text.get(..error.span().unwrap_or_default().start).unwrap_or_default();
        Malformed { line: before.matches('\n').count() + 1, problem: error.message().into() }
    })
}

/// The document, with the line ends of `original`.
pub fn write(document: &DocumentMut, original: &str) -> String {
    let written = document.to_string();
    if original.contains("\r\n") { written.replace("\r\n", "\n").replace('\n', "\r\n") } else { written }
}

/// Keeps the comment after the old value.
pub fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    let item = table.entry(key).or_insert(Item::None);
    item.as_value().into_iter().for_each(|old| value.decor_mut().clone_from(old.decor()));
    *item = Item::Value(value);
}

/// Moves the comments above a table that has been removed to what followed it. They may be the whole file's.
pub fn keep_comments_of(removed: &Table, document: &mut DocumentMut) {
    struct Each<F>(F);
    impl<F: FnMut(&mut Table)> VisitMut for Each<F> {
        fn visit_table_mut(&mut self, table: &mut Table) {
            self.0(table);
            visit_table_mut(self, table);
        }
    }

    let above = |table: &Table| table.decor().prefix().and_then(|it| it.as_str()).unwrap_or_default().to_string();
    let (comments, mut later) = (above(removed), Vec::new());
    if !comments.contains('#') {
        return;
    }
    let place = |table: &Table| table.position().filter(|at| !table.is_implicit() && Some(*at) > removed.position());
    Each(|table: &mut Table| later.extend(place(table))).visit_document_mut(document);
    let Some(next) = later.into_iter().min() else {
        return document.set_trailing(comments + document.trailing().as_str().unwrap_or_default());
    };
    Each(|table: &mut Table| {
        if place(table) == Some(next) {
            let both = comments.clone() + &above(table);
            table.decor_mut().set_prefix(both);
        }
    })
    .visit_document_mut(document);
}
