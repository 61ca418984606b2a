//! Values that may hold `${...}`.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use rehearse_base::settings::BaseUrl;
use rehearse_base::text::advise;
use rehearse_base::time::Seconds;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::{ColorScheme, Size};
use crate::keys::Chord;
use crate::selector::{self, Selector};
use crate::template;
use crate::vars::{ExpandError, Vars};

/// Text that becomes a `T` once its variables are expanded. Without variables it is checked as the file is read.
#[derive(Deserialize)]
#[serde(try_from = "String", bound = "T: Literal")]
pub struct Expr<T> {
    written: String,
    meaning: PhantomData<fn() -> T>,
}

pub type Text = Expr<String>;

/// What an [`Expr`] can stand for.
pub trait Literal: Sized {
    /// The JSON types that a file may write it as.
    const JSON: &[&str] = &["string"];

    fn read(text: &str) -> Result<Self, String>;

    fn expand(template: &str, vars: &Vars) -> Result<String, ExpandError> {
        vars.expand(template)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error(transparent)]
    Expand(#[from] ExpandError),
    #[error("{0}")]
    Invalid(String),
}

impl<T: Literal> Expr<T> {
    pub fn eval(&self, vars: &Vars) -> Result<T, ValueError> {
        T::read(&T::expand(&self.written, vars)?).map_err(ValueError::Invalid)
    }

    /// The value, if it needs no variables.
    pub fn constant(&self) -> Option<T> {
        T::read(&template::unescape(&self.written)).ok().filter(|_| !template::has_holes(&self.written))
    }
}

impl<T> Expr<T> {
    pub fn written(&self) -> &str {
        &self.written
    }
}

/// Evaluates a key that may have been left out.
pub trait OptionalExpr<T> {
    fn eval(&self, vars: &Vars) -> Result<Option<T>, ValueError>;
}

impl<T: Literal> OptionalExpr<T> for Option<Expr<T>> {
    fn eval(&self, vars: &Vars) -> Result<Option<T>, ValueError> {
        self.as_ref().map(|expr| expr.eval(vars)).transpose()
    }
}

impl<T: Literal> TryFrom<String> for Expr<T> {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        if !template::has_holes(&written) {
            T::read(&template::unescape(&written))?;
        }
        Ok(Self { written, meaning: PhantomData })
    }
}

impl<T> Display for Expr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl<T> fmt::Debug for Expr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.written, f)
    }
}

impl<T: Literal> JsonSchema for Expr<T> {
    fn schema_name() -> Cow<'static, str> {
        "Value".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": T::JSON })
    }
}

fn parsed<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

impl Literal for String {
    const JSON: &[&str] = &["string", "number", "boolean"];

    fn read(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}

/// Text to look for. Empty text is found everywhere, so a check for it could never fail.
pub struct Needle(pub String);

impl Literal for Needle {
    const JSON: &[&str] = String::JSON;

    fn read(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            Err("the text to look for is empty, so it is always found".into())
        } else {
            Ok(Self(text.into()))
        }
    }
}

impl Literal for bool {
    const JSON: &[&str] = &["boolean", "string"];

    fn read(text: &str) -> Result<Self, String> {
        text.to_lowercase().parse().map_err(|_| format!("`{text}` is not `true` or `false`"))
    }
}

macro_rules! numbers {
    ($($type:ty: $name:literal),*) => {$(
        impl Literal for $type {
            const JSON: &[&str] = &["number", "string"];

            fn read(text: &str) -> Result<Self, String> {
                text.trim().parse().map_err(|_| format!("`{text}` is not {}", $name))
            }
        }
    )*};
}

numbers!(i32: "a whole number", u32: "a count", std::num::NonZeroU16: "a number from 1 to 65535", Seconds: "a number of seconds");

impl Literal for Selector {
    fn read(text: &str) -> Result<Self, String> {
        parsed(text)
    }

    fn expand(template: &str, vars: &Vars) -> Result<String, ExpandError> {
        selector::expand(template, vars)
    }
}

impl Literal for Chord {
    const JSON: &[&str] = &["string", "number"];

    fn read(text: &str) -> Result<Self, String> {
        parsed(text)
    }
}

impl Literal for Size {
    fn read(text: &str) -> Result<Self, String> {
        const PRESETS: [(&str, (u16, u16)); 4] =
            [("big_desktop", (1920, 1080)), ("desktop", (1280, 720)), ("tablet", (768, 1024)), ("mobile", (390, 844))];
        let side = |text: &str| text.trim().parse::<std::num::NonZeroU16>().ok().map(u16::from);
        let preset = PRESETS.into_iter().find(|(name, _)| *name == text).map(|(_, size)| size);
        let size = preset.or_else(|| text.split_once('x').and_then(|(width, height)| side(width).zip(side(height))));
        let unknown =
            || format!("`{text}` is not a size such as 800x600; {}", advise(text, &PRESETS.map(|(name, _)| name)));
        size.map(|(width, height)| Self { width, height }).ok_or_else(unknown)
    }
}

impl Literal for ColorScheme {
    fn read(text: &str) -> Result<Self, String> {
        match text {
            "light" => Ok(Self::Light),
            "dark" => Ok(Self::Dark),
            _ => Err(format!("`{text}` is not `light` or `dark`")),
        }
    }
}

impl Literal for BaseUrl {
    fn read(text: &str) -> Result<Self, String> {
        parsed(text)
    }
}

impl Literal for serde_json_path::JsonPath {
    fn read(text: &str) -> Result<Self, String> {
        const MAX_NESTING: i32 = 8;
        let depths = text.chars().scan(0, |depth, c| {
            *depth += i32::from("[(".contains(c)) - i32::from("])".contains(c));
            Some(*depth)
        });
        if depths.max() > Some(MAX_NESTING) {
            return Err(format!("the JSONPath is nested deeper than the limit of {MAX_NESTING} levels"));
        }
        parsed(text).map_err(|cause| format!("`{text}` is not a JSONPath such as $.items[0].id: {cause}"))
    }
}

/// A regular expression as Python reads it: with look-around, and with `$` matching before a final newline.
pub struct Pattern(fancy_regex::Regex);

impl Pattern {
    /// The first group of the first match, or the whole match if there is no group.
    pub fn find<'a>(&self, text: &'a str) -> Result<Option<&'a str>, ValueError> {
        for text in std::iter::once(text).chain(text.strip_suffix('\n')) {
            let gave_up = |error| ValueError::Invalid(format!("the regular expression gave up: {error}"));
            if let Some(groups) = self.0.captures(text).map_err(gave_up)? {
                return Ok(groups.get(1).or(groups.get(0)).map(|group| group.as_str()));
            }
        }
        Ok(None)
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl Literal for Pattern {
    const JSON: &[&str] = &["string", "number"];

    fn read(text: &str) -> Result<Self, String> {
        Needle::read(text)?;
        parsed(text).map(Self).map_err(|cause| format!("this is not a regular expression: {cause}"))
    }
}

/// Tells the schema that a key, the first, may also be spelt as the second. schemars does not read serde's aliases.
pub(super) struct Alias(pub &'static str, pub &'static str);

impl schemars::transform::Transform for Alias {
    fn transform(&mut self, schema: &mut Schema) {
        if let Some(properties) = schema.get_mut("properties").and_then(|properties| properties.as_object_mut()) {
            properties.insert(self.1.into(), properties.get(self.0).cloned().unwrap_or_default());
        }
        if let Some(required) = schema.get_mut("required").and_then(|required| required.as_array_mut()) {
            required.retain(|key| key != self.0);
        }
    }
}

/// The name of a variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match template::is_name(&name) {
            true => Ok(Self(name)),
            false => Err(format!("`{name}` cannot name a variable; use letters, digits and _")),
        }
    }
}

/// A list, or a single value that stands for a list of one.
#[derive(Debug, Deserialize)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Literal> OneOrMany<Expr<T>> {
    pub fn eval(&self, vars: &Vars) -> Result<Vec<T>, ValueError> {
        self.0.iter().map(|expr| expr.eval(vars)).collect()
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> Cow<'static, str> {
        "OneOrMany".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [item, { "type": "array", "items": item }] })
    }
}
