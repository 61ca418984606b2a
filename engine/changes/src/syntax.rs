//! Syntax trees of any of the languages, walked without recursion.

use tree_sitter::{Node, Parser, Tree};

use crate::kind::{self, Kind};

/// `None` for a file in no known language.
pub fn parse(path: &str, text: &str) -> Option<Tree> {
    let language = match Kind::of(path) {
        Kind::Script if kind::extension(path).ends_with("ts") => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Kind::Script => tree_sitter_typescript::LANGUAGE_TSX,
        Kind::Python => tree_sitter_python::LANGUAGE,
        Kind::Rust => tree_sitter_rust::LANGUAGE,
        _ => return None,
    };
    let mut parser = Parser::new();
    parser.set_language(&language.into()).ok()?;
    parser.parse(text, None)
}

/// Every node with its parent, in the order of the text.
pub fn nodes(tree: &Tree) -> impl Iterator<Item = (Node<'_>, Node<'_>)> {
    let (mut cursor, mut parents) = (tree.walk(), Vec::new());
    std::iter::from_fn(move || {
        let node = cursor.node();
        if cursor.goto_first_child() {
            parents.push(node);
        } else {
            while !cursor.goto_next_sibling() {
                parents.pop()?;
                cursor.goto_parent();
            }
        }
        Some((cursor.node(), *parents.last()?))
    })
}

pub fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub fn field<'a>(node: Node, name: &str, source: &'a str) -> Option<&'a str> {
    node.child_by_field_name(name).map(|child| text(child, source))
}
