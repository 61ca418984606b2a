//! The imports of Python, as dotted names. A relative one keeps its leading dots.

use super::{Facts, Import, mention};
use crate::syntax::{self, field};

pub fn facts(path: &str, text: &str) -> Facts {
    let Some(tree) = syntax::parse(path, text) else { return Facts::default() };
    let mut facts = Facts { is_unparsable: tree.root_node().has_error(), ..Facts::default() };
    let names_plugins = text.contains("pytest_plugins");
    for (node, _) in syntax::nodes(&tree) {
        match node.kind() {
            "import_statement" | "import_from_statement" => {
                let from = field(node, "module_name", text).unwrap_or_default();
                let dot = if from.is_empty() || from.ends_with('.') { "" } else { "." };
                let mut cursor = node.walk();
                let names = node.children_by_field_name("name", &mut cursor);
                let names = names.map(|name| field(name, "name", text).unwrap_or(syntax::text(name, text)));
                facts
                    .imports
                    .extend(names.map(|name| format!("{from}{dot}{name}")).chain([from.into()]).map(Import::Module));
            }
            "call" => {
                let callee = field(node, "function", text).unwrap_or_default();
                facts.lists_folders |= super::lists_folders(callee);
                if ["import_module", "__import__", "spec_from_file_location", "run_path", "run_module", "walk_packages"]
                    .iter()
                    .any(|it| callee.ends_with(it))
                {
                    let given = field(node, "arguments", text).unwrap_or_default().trim_matches(['(', ')']);
                    let name = given
                        .strip_prefix(['"', '\''])
                        .and_then(|it| it.strip_suffix(['"', '\'']))
                        .filter(|it| is_dotted(it));
                    facts
                        .imports
                        .push(name.map_or(Import::Starting(String::new()), |name| Import::Module(name.into())));
                }
            }
            // As in `mock.patch("shop.cart.total")`, or a framework's settings.
            "string_content" => {
                let content = syntax::text(node, text);
                facts.imports.extend(
                    (is_dotted(content) && (names_plugins || content.contains('.')))
                        .then(|| Import::Module(content.into())),
                );
                facts.imports.extend(mention(content));
            }
            _ => {}
        }
    }
    facts
}

fn is_dotted(text: &str) -> bool {
    text.len() < 200
        && text.split('.').all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_'))
}
