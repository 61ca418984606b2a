//! Cyclomatic complexity: one for a function, and one more for each branch in it. A nested function scores by itself.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use rayon::prelude::*;
use serde::Serialize;

use crate::syntax::{self, field};
use crate::{Error, Result};

const FUNCTIONS: &str = "function_declaration function_expression generator_function generator_function_declaration \
    arrow_function method_definition function_definition lambda function_item closure_expression";
const CLASSES: &str = "class class_declaration abstract_class_declaration class_definition impl_item trait_item";
const BRANCHES: &str = "if_statement ternary_expression switch_case switch_default for_statement for_in_statement \
    while_statement do_statement catch_clause elif_clause conditional_expression except_clause case_clause for_in_clause \
    if_clause boolean_operator if_expression for_expression while_expression loop_expression match_arm";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Function {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub complexity: u32,
    pub line: usize,
    pub column: usize,
}

pub fn total(functions: &[Function]) -> u32 {
    functions.iter().map(|function| function.complexity).sum()
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Function,
    Class,
    Branch,
}

static ROLES: LazyLock<HashMap<&str, Role>> = LazyLock::new(|| {
    let lists = [(FUNCTIONS, Role::Function), (CLASSES, Role::Class), (BRANCHES, Role::Branch)];
    lists.into_iter().flat_map(|(kinds, role)| kinds.split(' ').map(move |kind| (kind, role))).collect()
});

/// The functions of a file, in order.
pub fn measure(path: &str, text: &str) -> Result<Vec<Function>> {
    let tree =
        syntax::parse(path, text).ok_or_else(|| Error::at(path, "it is not JavaScript, TypeScript, Python or Rust"))?;
    let mut functions: Vec<Function> = Vec::new();
    // What the walk is inside of, each with its end: a function's place in the list, or a class's name.
    let mut open: Vec<(usize, Result<usize, &str>)> = Vec::new();
    for (node, parent) in syntax::nodes(&tree) {
        let (line, column) = (node.start_position().row + 1, node.start_position().column + 1);
        if node.is_error() || node.is_missing() {
            return Err(Error::at(format!("{path}:{line}:{column}"), "this cannot be parsed"));
        }
        while open.pop_if(|(end, _)| *end <= node.start_byte()).is_some() {}
        let inside = open.last().map(|(_, inside)| *inside);
        let is_logical =
            || node.kind() == "binary_expression" && matches!(field(node, "operator", text), Some("&&" | "||" | "??"));
        let role = node.is_named().then(|| ROLES.get(node.kind()).copied()).flatten();
        if role == Some(Role::Function) {
            let given = || {
                ["name", "key", "left", "pattern"]
                    .iter()
                    .find_map(|it| field(parent, it, text).filter(|_| parent.child_by_field_name(it) != Some(node)))
            };
            let name = rehearse_base::text::clip(field(node, "name", text).or_else(given).unwrap_or("(anonymous)"), 80);
            let (name, kind) = match inside {
                Some(Err(class)) => (format!("{class}.{name}"), "method"),
                _ => (name.into(), "function"),
            };
            open.push((node.end_byte(), Ok(functions.len())));
            functions.push(Function { name, kind, complexity: 1, line, column });
        } else if role == Some(Role::Class) {
            open.push((
                node.end_byte(),
                Err(field(node, "name", text).or(field(node, "type", text)).unwrap_or("(class)")),
            ));
        } else if let Some(Ok(at)) = inside {
            functions[at].complexity += u32::from(
                role == Some(Role::Branch) || is_logical() || (node.kind() == "&&" && parent.kind() == "let_chain"),
            );
        }
    }
    Ok(functions)
}

/// On every core.
pub fn measure_files(root: &Path, files: BTreeSet<String>) -> Vec<(String, Result<Vec<Function>>)> {
    let read = |path: &str| rehearse_base::text::read(&root.join(path)).map_err(|error| Error::at(path, error));
    files.into_par_iter().map(|path| (path.clone(), read(&path).and_then(|text| measure(&path, &text)))).collect()
}

/// A file's total now, against an earlier one.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub file_path: String,
    pub previous: u32,
    pub current: u32,
    pub change: i64,
    /// `None` for a file that had no functions.
    pub percentage_change: Option<f64>,
    pub increased: bool,
    pub summary: String,
    /// Those whose score is not what it was.
    pub functions: Vec<String>,
}

impl Comparison {
    pub fn new(path: &str, before: &[Function], now: &[Function]) -> Self {
        let (previous, current) = (total(before), total(now));
        let change = i64::from(current) - i64::from(previous);
        let mut earlier: HashMap<_, Vec<_>> = HashMap::new();
        before.iter().rev().for_each(|function| earlier.entry(&function.name).or_default().push(function.complexity));
        let functions = now.iter().filter_map(|Function { name, complexity, line, .. }| {
            match earlier.get_mut(name).and_then(Vec::pop) {
                Some(was) => (was != *complexity).then(|| format!("{name} (line {line}): {was} → {complexity}")),
                None => Some(format!("{name} (line {line}): new, {complexity}")),
            }
        });
        Self {
            functions: functions.collect(),
            file_path: path.into(),
            previous,
            current,
            change,
            percentage_change: (previous > 0).then(|| (change as f64 * 1000.0 / f64::from(previous)).round() / 10.0),
            increased: change > 0,
            summary: format!("{path}: {previous} → {current} ({change:+})"),
        }
    }

    pub fn is_notable(&self) -> bool {
        self.change.abs() >= 3 || self.percentage_change.is_some_and(|percent| percent.abs() >= 20.0)
    }
}
