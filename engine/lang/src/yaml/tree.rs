//! Builds the tree from the parser's events, within limits.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rehearse_base::text::MAX_FILE_BYTES;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle};

use crate::{Place, Problem};

const MAX_DEPTH: usize = 64;
/// Counted with every alias written out, as is the limit on bytes.
const MAX_VALUES: usize = 1_000_000;

#[derive(Clone, Debug)]
pub struct Node {
    pub at: Place,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// A `plain` scalar had no quotes, so it may also mean a number, a boolean or null.
    Scalar {
        text: Rc<str>,
        plain: bool,
    },
    List(Rc<[Node]>),
    Map(Rc<[(Node, Node)]>),
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            _ => &[],
        }
    }

    pub fn entries(&self) -> &[(Node, Node)] {
        match &self.kind {
            Kind::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().rfind(|(name, _)| name.text() == Some(key)).map(|(_, value)| value)
    }

    pub(crate) fn scalar(at: Place, text: &str, plain: bool) -> Self {
        Self { at, kind: Kind::Scalar { text: text.into(), plain } }
    }

    pub fn from_json(json: &Value) -> Self {
        Self::from_json_at(json, Place::default())
    }

    pub(super) fn from_json_at(json: &Value, at: Place) -> Self {
        let entry = |(key, value): (&String, &Value)| (Self::scalar(at, key, false), Self::from_json_at(value, at));
        match json {
            Value::String(text) => Self::scalar(at, text, false),
            Value::Array(items) => {
                Self { at, kind: Kind::List(items.iter().map(|item| Self::from_json_at(item, at)).collect()) }
            }
            Value::Object(fields) => Self { at, kind: Kind::Map(fields.iter().map(entry).collect()) },
            other => Self::scalar(at, &other.to_string(), true),
        }
    }
}

/// What a node costs once its aliases are written out.
#[derive(Clone, Copy, Default)]
struct Weight {
    values: usize,
    bytes: usize,
    depth: usize,
}

/// A list or map whose end has not been seen yet.
#[derive(Default)]
struct Open {
    at: Place,
    anchor: usize,
    children: Vec<Node>,
    weight: Weight,
}

pub fn parse(source: &str) -> Result<Node, Problem> {
    let start = Place { line: 1, column: 1 };
    if source.len() > MAX_FILE_BYTES {
        return Err(Problem::error(
            start,
            format!("the test is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20),
        ));
    }
    let place = |marker: &Marker| Place { line: marker.line(), column: marker.col() + 1 };
    let mut anchors: HashMap<usize, (Node, Weight)> = HashMap::new();
    let mut parents: Vec<Open> = Vec::new();
    let mut open = Open::default();

    for event in Parser::new_from_str(source.trim_start_matches('\u{feff}')) {
        let (event, span) = event.map_err(|error| syntax(source, place(error.marker()), &error.kind().to_string()))?;
        let at = place(&span.start);
        let (node, weight, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_string = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let plain = matches!(style, ScalarStyle::Plain { .. }) && !is_string;
                let text = if matches!(style, ScalarStyle::Plain { implicit: true, .. }) { "" } else { &value };
                (Node::scalar(at, text, plain), Weight { values: 1, bytes: text.len(), depth: 0 }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let found = anchors.get(&anchor_id).cloned();
                let (node, weight) = found.ok_or_else(|| Problem::error(at, "an alias cannot be inside its anchor"))?;
                (node, weight, 0)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                parents.push(std::mem::replace(&mut open, Open { at, anchor: anchor_id, ..Open::default() }));
                within_limits(at, parents.len(), Weight::default())?;
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let done = std::mem::replace(&mut open, parents.pop().unwrap_or_default());
                let is_map = matches!(event, Event::MappingEnd { .. });
                let kind = if is_map { Kind::Map(merged(&done.children)?) } else { Kind::List(done.children.into()) };
                let weight = Weight { values: done.weight.values + 1, depth: done.weight.depth + 1, ..done.weight };
                (Node { at: done.at, kind }, weight, done.anchor)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, (node.clone(), weight));
        }
        open.weight.values += weight.values;
        open.weight.bytes += weight.bytes;
        open.weight.depth = open.weight.depth.max(weight.depth);
        within_limits(at, parents.len(), open.weight)?;
        open.children.push(node);
    }

    let mut documents = open.children.into_iter().filter(|document| document.text() != Some(""));
    match (documents.next(), documents.next()) {
        (Some(root), None) => Ok(root),
        (None, _) => Err(Problem::error(start, "the file is empty").with_fix("add `steps:`")),
        (_, Some(second)) => {
            Err(Problem::error(second.at, "a file holds one test").with_fix("move this to a new file"))
        }
    }
}

fn within_limits(at: Place, level: usize, weight: Weight) -> Result<(), Problem> {
    let excess = if level + weight.depth > MAX_DEPTH {
        format!("this is nested deeper than the limit of {MAX_DEPTH} levels")
    } else if weight.values > MAX_VALUES {
        format!("with its aliases written out, the file passes the limit of {MAX_VALUES} values")
    } else if weight.bytes > MAX_FILE_BYTES {
        format!("with its aliases written out, the file passes the limit of {} MiB", MAX_FILE_BYTES >> 20)
    } else {
        return Ok(());
    };
    Err(Problem::error(at, excess))
}

/// Pairs keys with values, adding what `<<` brings in unless the map has it already.
fn merged(children: &[Node]) -> Result<Rc<[(Node, Node)]>, Problem> {
    let is_merge = |key: &Node| matches!(&key.kind, Kind::Scalar { text, plain: true } if &**text == "<<");
    let (merges, own): (Vec<_>, Vec<_>) = children.as_chunks::<2>().0.iter().partition(|[key, _]| is_merge(key));
    let mut entries: Vec<_> = own.iter().map(|[key, value]| (key.clone(), value.clone())).collect();
    if merges.is_empty() {
        return Ok(entries.into());
    }
    let mut taken: HashSet<_> = own.iter().map(|[key, _]| key.text()).collect();
    for [_, value] in merges {
        let sources = if matches!(value.kind, Kind::List(_)) { value.items() } else { std::slice::from_ref(value) };
        for source in sources {
            if !matches!(source.kind, Kind::Map(_)) {
                return Err(Problem::error(source.at, "`<<` takes a map, or a list of maps"));
            }
            entries.extend(source.entries().iter().filter(|(key, _)| taken.insert(key.text())).cloned());
        }
    }
    Ok(entries.into())
}

fn syntax(source: &str, at: Place, cause: &str) -> Problem {
    let line = source.lines().nth(at.line.saturating_sub(1)).unwrap_or_default();
    let indent = &line[..line.len() - line.trim_start().len()];
    let fix = match indent.contains(|c| c != ' ') {
        true => "indent with plain spaces",
        false => "check the indentation, and put 'quotes' around values that hold any of : # [ ] { } ,",
    };
    Problem::error(at, format!("this is not valid YAML: {cause}")).with_fix(fix)
}
