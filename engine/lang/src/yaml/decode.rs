//! A serde deserializer over the tree that notes a mistake and reads on, so that one pass finds them all.
//!
//! Two field names are special in a struct. `$at` receives the map's place. `$action` or `$type` receives the enum
//! that the key `action` or `type` selects, built from every key that the struct itself does not claim.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;

use rehearse_base::text::{advise, clip, closest};
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use serde_json::{Value, json};

use super::{Dialect, Kind, Node, sentence};
use crate::{Place, Problem};

const MAX_REREADS: usize = 100;

type Names = &'static [&'static str];

/// Whatever could be read, and every problem met. The value is partial if any problem is an error.
pub fn decode<T: DeserializeOwned>(root: &Node, dialect: Dialect) -> (Option<T>, Vec<Problem>) {
    let context = Context { dialect, problems: RefCell::default(), in_check: Cell::new(false), rereads: Cell::new(0) };
    let value = T::deserialize(Decoder::new(root, &context)).map_err(|error| context.note(error.at(root.at))).ok();
    (value, context.problems.into_inner())
}

struct Context {
    dialect: Dialect,
    problems: RefCell<Vec<Problem>>,
    /// An unknown key in an assertion or condition is an error in every dialect.
    in_check: Cell<bool>,
    rereads: Cell<usize>,
}

impl Context {
    fn note(&self, problem: Problem) {
        self.problems.borrow_mut().push(problem);
    }
}

impl Problem {
    fn at(self, at: Place) -> Self {
        if self.at == Place::default() { Self { at, ..self } } else { self }
    }
}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::error(Place::default(), message.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format!("`{field}` is missing")).with_fix(format!("add `{field}:`"))
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::custom(format!("`{field}` is given twice, under two of its names")).with_fix("remove one")
    }
}

#[derive(Clone, Copy)]
struct Decoder<'a> {
    node: &'a Node,
    context: &'a Context,
    /// The key that selects this enum's variant.
    tag: Option<&'static str>,
    /// The keys of the struct around this enum, which are no mistake here.
    outer: Names,
}

impl<'a> Decoder<'a> {
    fn new(node: &'a Node, context: &'a Context) -> Self {
        Self { node, context, tag: None, outer: &[] }
    }

    fn of(self, node: &'a Node) -> Self {
        Self::new(node, self.context)
    }

    fn resolved(self) -> Option<Value> {
        match &self.node.kind {
            Kind::Scalar { text, plain: true } => Some(self.context.dialect.resolve(text)),
            Kind::Scalar { text, .. } => Some((**text).into()),
            _ => None,
        }
    }

    fn is_null(self) -> bool {
        self.resolved() == Some(Value::Null)
    }

    fn mismatch(self, wanted: &str) -> Problem {
        let found = match &self.node.kind {
            Kind::Scalar { .. } if self.is_null() => "nothing",
            Kind::Scalar { .. } => "a single value",
            Kind::List(_) => "a list",
            Kind::Map(_) => "a map",
        };
        Problem::error(self.node.at, format!("expected {wanted}, found {found}"))
    }

    /// The map's entries by key. A repeated key is an error, except that OpenTester lets the last one win.
    fn entries(self) -> Result<Vec<(&'a str, &'a Node, &'a Node)>, Problem> {
        if !matches!(self.node.kind, Kind::Map(_)) && !self.is_null() {
            return Err(self.mismatch("a map of `key: value`"));
        }
        let mut entries: Vec<(&str, &Node, &Node)> = Vec::new();
        let mut index_of = HashMap::new();
        for (key, value) in self.node.entries() {
            let name = key.text().ok_or_else(|| self.of(key).mismatch("a key"))?;
            let index = *index_of.entry(name).or_insert(entries.len());
            match entries.get_mut(index) {
                Some(earlier) if self.context.dialect.is_lax() => earlier.2 = value,
                Some(_) => {
                    let repeated = Problem::error(key.at, format!("`{}` is given twice", clip(name, 40)));
                    self.context.note(repeated.with_fix("remove one, or start a new step with `- `"));
                }
                None => entries.push((name, key, value)),
            }
        }
        Ok(entries)
    }

    /// Notes an unknown key, and returns the field that it misspells so that no second error follows from it.
    fn unknown_key(self, name: &str, at: Place, fields: Names) -> Option<&'static str> {
        let known: Vec<_> = fields.iter().chain(self.outer).copied().filter(|field| !field.starts_with('$')).collect();
        let message = format!("there is no key called `{}` here", clip(name, 40));
        if self.context.dialect.is_lax() && !self.context.in_check.get() {
            self.context.note(Problem::warning(at, message + ", so it is ignored").with_fix(advise(name, &known)));
            return None;
        }
        self.context.note(Problem::error(at, message).with_fix(advise(name, &known)));
        closest(name, fields.iter().copied()).filter(|field| self.node.get(field).is_none())
    }

    fn variant(self, variants: Names) -> Result<&'static str, Problem> {
        let (noun, named) = match self.tag {
            None => ("choice", self.node),
            // OpenTester's `wait` may leave out `type: duration`.
            Some("type")
                if self.node.get("type").is_none()
                    && self.node.entries().len() == 1
                    && self.node.get("value").is_some() =>
            {
                return Ok("duration");
            }
            Some(tag) => (tag, self.node.get(tag).ok_or_else(|| self.missing_tag(tag))?),
        };
        let name = named.text().ok_or_else(|| self.of(named).mismatch("a name"))?;
        variants.iter().copied().find(|variant| *variant == name).ok_or_else(|| {
            Problem::error(named.at, format!("there is no {noun} called `{}`", clip(name, 40)))
                .with_fix(advise(name, variants))
        })
    }

    fn missing_tag(self, tag: &'static str) -> Problem {
        let mut keys = self.node.entries().iter().map(|(key, _)| key);
        match keys.find(|key| key.text().and_then(|key| closest(key, [tag])).is_some()) {
            Some(key) => Problem::error(key.at, format!("`{tag}` is misspelt")).with_fix(format!("try `{tag}`")),
            None => <Problem as de::Error>::missing_field(tag).at(self.node.at),
        }
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident $wanted:literal,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            let text = self.resolved().map(|value| Dialect::Strict.text(&value)).ok_or_else(|| self.mismatch($wanted))?;
            visitor.$visit(text.parse().unwrap_or_else(|_| {
                self.context.note(Problem::error(self.node.at, format!("`{}` is not {}", clip(&text, 40), $wanted)));
                Default::default()
            }))
        }
    )*};
}

impl<'de> Deserializer<'de> for Decoder<'_> {
    type Error = Problem;

    serde::forward_to_deserialize_any! { i8 i16 i32 i64 u8 u16 u32 f32 char bytes byte_buf unit unit_struct tuple tuple_struct }

    numbers! {
        deserialize_bool visit_bool "`true` or `false`",
        deserialize_u64 visit_u64 "a whole number",
        deserialize_f64 visit_f64 "a number",
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match (self.resolved(), &self.node.kind) {
            (Some(value), _) => value.deserialize_any(visitor).map_err(de::Error::custom),
            (None, Kind::List(_)) => self.deserialize_seq(visitor),
            (None, _) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match (self.node.text(), self.resolved()) {
            (Some(""), Some(Value::Null)) => Err(self
                .mismatch("a value")
                .with_fix("put it in quotes: an unquoted # starts a comment, and '' is empty text")),
            (_, Some(value)) if self.context.dialect.is_lax() => visitor.visit_string(Dialect::OpenTester.text(&value)),
            (Some(text), _) => visitor.visit_str(text),
            (None, _) => Err(self.mismatch("text").with_fix("put it in quotes")),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    /// A strict file has no use for an empty key, and `selector: #id` is one by accident.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.is_null() && self.context.dialect.is_lax() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Problem> {
        match (name, &self.node.kind) {
            ("OneOrMany", Kind::Scalar { .. }) => visitor.visit_newtype_struct(
                self.of(&Node { at: self.node.at, kind: Kind::List([self.node.clone()].into()) }),
            ),
            ("Steps", Kind::List(items)) if items.iter().any(|item| item.get("action").is_none()) => {
                let lowered =
                    items.iter().map(|item| sentence::lower(item).map_err(|problem| self.context.note(problem)));
                let kind = Kind::List(lowered.flatten().flatten().collect());
                visitor.visit_newtype_struct(self.of(&Node { at: self.node.at, kind }))
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if !matches!(self.node.kind, Kind::List(_)) && !self.is_null() {
            return Err(self.mismatch("a list").with_fix("start each item with `- `"));
        }
        visitor.visit_seq(Items { rest: self.node.items().iter(), again: None, context: self.context })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let entries = self.entries()?.into_iter().map(|(name, _, value)| (name, self.of(value)));
        visitor.visit_map(Entries::new(entries.collect()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let inner = fields.iter().copied().find(|field| matches!(*field, "$action" | "$type"));
        let place = fields.contains(&"$at").then(|| Node::from_json(&json!(self.node.at)));
        let mut entries: Vec<_> = place.iter().map(|place| ("$at", self.of(place))).collect();
        for (name, key, value) in self.entries()? {
            let is_own = fields.contains(&name) && !name.starts_with('$');
            if is_own && !(self.context.dialect.is_lax() && self.of(value).is_null()) {
                entries.push((name, self.of(value)));
            } else if !is_own && inner.is_none() && self.tag != Some(name) && !self.outer.contains(&name) {
                entries.extend(self.unknown_key(name, key.at, fields).map(|field| (field, self.of(value))));
            }
        }
        entries.extend(inner.map(|field| (field, Self { tag: Some(&field[1..]), outer: fields, ..self })));
        let was_in_check = self.context.in_check.replace(self.context.in_check.get() || inner == Some("$type"));
        let value = visitor.visit_map(Entries::new(entries));
        self.context.in_check.set(was_in_check);
        value
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_enum(Variant { name: self.variant(variants)?, body: self })
    }
}

struct Items<'a> {
    rest: std::slice::Iter<'a, Node>,
    again: Option<Node>,
    context: &'a Context,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Problem;

    /// An item's mistake is noted here, so a visitor may drop the error and ask for the next item. That may be the
    /// same item again without its bad value, to find what else is wrong with it.
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Problem> {
        let again = self.again.take();
        let Some(node) = again.as_ref().or_else(|| self.rest.next()) else { return Ok(None) };
        let problem = match seed.deserialize(Decoder::new(node, self.context)) {
            Ok(item) if again.is_none() => return Ok(Some(item)),
            Ok(_) => Problem::error(node.at, ""),
            Err(problem) => problem.at(node.at),
        };
        // What the item lacks on a second reading is what was taken out of it.
        if again.is_none() || problem.at != node.at {
            self.context.note(problem.clone());
        }
        let others: Vec<_> = node.entries().iter().filter(|(_, value)| value.at != problem.at).cloned().collect();
        if others.len() < node.entries().len()
            && self.context.rereads.replace(self.context.rereads.get() + 1) < MAX_REREADS
        {
            self.again = Some(Node { at: node.at, kind: Kind::Map(others.into()) });
        }
        Err(problem)
    }
}

struct Entries<'a> {
    rest: std::vec::IntoIter<(&'a str, Decoder<'a>)>,
    value: Option<Decoder<'a>>,
}

impl<'a> Entries<'a> {
    fn new(entries: Vec<(&'a str, Decoder<'a>)>) -> Self {
        Self { rest: entries.into_iter(), value: None }
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Problem> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.value = Some(value);
        seed.deserialize(StrDeserializer::new(key)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let value = self.value.take().ok_or_else(|| <Problem as de::Error>::custom("a value has no key"))?;
        seed.deserialize(value).map_err(|error| error.at(value.node.at))
    }
}

struct Variant<'a> {
    name: &'static str,
    body: Decoder<'a>,
}

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = Problem;
    type Variant = Decoder<'a>;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Decoder<'a>), Problem> {
        Ok((seed.deserialize(StrDeserializer::<Problem>::new(self.name))?, self.body))
    }
}

impl<'de> de::VariantAccess<'de> for Decoder<'_> {
    type Error = Problem;

    fn unit_variant(self) -> Result<(), Problem> {
        self.tag.map_or(Ok(()), |_| self.deserialize_struct("", &[], de::IgnoredAny).map(drop))
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Problem> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_struct("", fields, visitor)
    }
}
