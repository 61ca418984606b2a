//! Variables, and their expansion into text that remembers which stretches came from outside the test file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rehearse_base::env::Env;
use rehearse_base::secrets::{Secrets, is_secret_name};
use rehearse_base::{paths, text};
use serde_json::Value;

use crate::template::{self, Part, Source};
use crate::yaml::Dialect;

const MAX_NESTING: usize = 16;
const MAX_EXPANDED_BYTES: usize = 16 << 20;
const MAX_HOLES: usize = 100_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// The test's author wrote it, so it may be shell or selector syntax.
    Own(String),
    /// Always plain text, wherever it lands.
    Outside(String),
    /// `${name}` with no such variable. A shell may still know it; anywhere else it is an error.
    Unresolved { name: String, written: String },
}

impl Piece {
    pub fn text(&self) -> &str {
        let (Self::Own(text) | Self::Outside(text) | Self::Unresolved { written: text, .. }) = self;
        text
    }
}

#[derive(Clone, Debug)]
pub enum Binding {
    /// Written in the file. Its strings are templates, expanded at each use.
    Template(Value),
    /// Data whose strings are final. `outside` says whether any of it came from outside the file.
    Data {
        value: Value,
        outside: bool,
    },
    Expanded(Vec<Piece>),
}

impl Binding {
    pub fn outside(value: impl Into<Value>) -> Self {
        Self::Data { value: value.into(), outside: true }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ExpandError {
    #[error("the variable `{0}` is not set; give it in `vars`, with --var {0}=..., or a default as ${{{0}:default}}")]
    Unset(String),
    #[error("the environment variable {0} is not set; export it, or add it to the project's .env")]
    UnsetEnv(String),
    #[error("{0} is not a placeholder; use {forms}", forms = template::BUILTIN_FORMS)]
    UnknownBuiltin(String),
    #[error("cannot read {path}: {cause}")]
    File { path: String, cause: String },
    #[error("variables refer to each other in a circle, or deeper than the limit of {MAX_NESTING}")]
    Circular,
    #[error("the value expands past the limit of {} MiB or {MAX_HOLES} variables", MAX_EXPANDED_BYTES >> 20)]
    TooLarge,
}

/// The variables of one run.
#[derive(Clone)]
pub struct Vars {
    bindings: HashMap<String, Binding>,
    env: Arc<Env>,
    declared_secrets: Vec<String>,
    secrets: Secrets,
    pub dialect: Dialect,
    /// The folder that relative paths start from and may not leave.
    pub root: PathBuf,
}

/// One expansion in progress.
#[derive(Default)]
struct Expansion {
    pieces: Vec<Piece>,
    depth: usize,
    bytes: usize,
    holes: usize,
}

impl Expansion {
    fn push(&mut self, piece: Piece) -> Result<(), ExpandError> {
        self.bytes += piece.text().len();
        self.pieces.push(piece);
        if self.bytes > MAX_EXPANDED_BYTES || self.pieces.len() > MAX_HOLES {
            Err(ExpandError::TooLarge)
        } else {
            Ok(())
        }
    }
}

/// One expansion of a list or map in progress.
#[derive(Default)]
struct Copied {
    bytes: usize,
    outside: bool,
}

impl Copied {
    fn add(&mut self, value: &Value) -> Result<(), ExpandError> {
        const BYTES_PER_VALUE: usize = 16;
        self.bytes += BYTES_PER_VALUE + value.as_str().map_or(0, str::len);
        match value {
            _ if self.bytes > MAX_EXPANDED_BYTES => Err(ExpandError::TooLarge),
            Value::Array(items) => items.iter().try_for_each(|item| self.add(item)),
            Value::Object(fields) => fields.values().try_for_each(|field| self.add(field)),
            _ => Ok(()),
        }
    }
}

impl Vars {
    pub fn new(env: Arc<Env>, declared_secrets: Vec<String>, root: PathBuf) -> Self {
        let secrets = Secrets::from_env(&env, &declared_secrets);
        Self { bindings: HashMap::new(), env, declared_secrets, secrets, dialect: Dialect::Strict, root }
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    pub fn set_env(&mut self, env: Arc<Env>) {
        if self.env != env {
            Secrets::from_env(&env, &self.declared_secrets).values().iter().for_each(|value| self.secrets.add(value));
            self.env = env;
        }
    }

    /// Takes over the variables and secrets of an earlier stage.
    pub fn inherit(&mut self, earlier: &Self) {
        earlier.secrets.values().iter().for_each(|value| self.secrets.add(value));
        self.bindings.extend(earlier.bindings.clone());
    }

    pub fn has(&self, name: &str) -> bool {
        self.bindings.contains_key(name)
    }

    pub fn declare_secrets(&mut self, names: &[String]) {
        let new: Vec<_> = names.iter().filter(|name| !self.declared_secrets.contains(name)).cloned().collect();
        self.declared_secrets.extend(new);
    }

    /// Binds or unbinds a name, and returns what it meant before.
    pub fn replace(&mut self, name: &str, binding: Option<Binding>) -> Option<Binding> {
        let Some(binding) = binding else { return self.bindings.remove(name) };
        if let Binding::Template(value) | Binding::Data { value, .. } = &binding {
            self.secrets.add_fields(value, 1);
        }
        let previous = self.bindings.insert(name.into(), binding);
        if self.is_secret(name) {
            // Looking a secret up is what registers it.
            let _ = self.lookup(Source::Var(name));
        }
        previous
    }

    pub fn set(&mut self, name: &str, binding: Binding) {
        self.replace(name, Some(binding));
    }

    /// Sets one of the file's own variables.
    pub fn define(&mut self, name: &str, value: Value) {
        self.set(name, self.create_template_binding(value));
    }

    /// Binds a value from `vars`. A generated placeholder in it, such as `${{unique}}`, has the same value at each use,
    /// except in an OpenTester file.
    pub fn create_template_binding(&self, mut value: Value) -> Binding {
        if !self.dialect.is_lax() {
            self.freeze(&mut value);
        }
        Binding::Template(value)
    }

    fn freeze(&self, value: &mut Value) {
        let frozen = |part: Part| match part {
            Part::Hole { source: Source::Generated(generator), .. } => generator.generate_value(),
            Part::Hole { written: text, .. } | Part::Literal(text) => text.into(),
            Part::Escape => "\\${".into(),
        };
        match value {
            Value::String(text) => *text = template::parts(&text.clone()).into_iter().map(frozen).collect(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.freeze(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.freeze(field)),
            _ => {}
        }
    }

    /// A value from the file, expanded now. A lone `${name}` passes a list or map on whole.
    pub fn bind(&self, value: &Value) -> Result<Binding, ExpandError> {
        if let Value::String(template) = value
            && self.lone(template).is_none_or(|(value, _)| value.is_string())
        {
            let pieces = self.pieces(template)?;
            return self.join(pieces.clone()).map(|_| Binding::Expanded(pieces));
        }
        let mut copied = Copied::default();
        let value = self.data(value, 0, &mut copied)?;
        Ok(Binding::Data { value, outside: copied.outside })
    }

    /// A value from the file with every string in it expanded.
    pub fn json(&self, value: &Value) -> Result<Value, ExpandError> {
        self.data(value, 0, &mut Copied::default())
    }

    fn data(&self, value: &Value, depth: usize, copied: &mut Copied) -> Result<Value, ExpandError> {
        copied.add(&Value::Null)?;
        Ok(match value {
            _ if depth > MAX_NESTING => return Err(ExpandError::Circular),
            Value::String(template) => match self.lone(template) {
                Some((value, Binding::Template(_))) if !value.is_string() => self.data(value, depth + 1, copied)?,
                Some((value, Binding::Data { outside, .. })) if !value.is_string() => {
                    copied.outside |= outside;
                    copied.add(value).map(|()| value.clone())?
                }
                _ => {
                    let pieces = self.pieces(template)?;
                    copied.outside |= pieces.iter().any(|piece| matches!(piece, Piece::Outside(_)));
                    let text = self.join(pieces)?.into();
                    copied.add(&text).map(|()| text)?
                }
            },
            Value::Array(items) => items.iter().map(|item| self.data(item, depth, copied)).collect::<Result<_, _>>()?,
            Value::Object(fields) => {
                let field = |(key, value): (&String, _)| Ok((key.clone(), self.data(value, depth, copied)?));
                Value::Object(fields.iter().map(field).collect::<Result<_, _>>()?)
            }
            other => other.clone(),
        })
    }

    /// The data behind a template that is one variable and nothing else.
    fn lone(&self, template: &str) -> Option<(&Value, &Binding)> {
        let [Part::Hole { source: Source::Var(path), .. }] = template::parts(template)[..] else { return None };
        self.find(path)
    }

    fn find(&self, path: &str) -> Option<(&Value, &Binding)> {
        let binding = self.bindings.get(template::root_of(path))?;
        let (Binding::Template(value) | Binding::Data { value, .. }) = binding else { return None };
        let pointer = path[template::root_of(path).len()..].replace('.', "/");
        Some((value.pointer(&pointer)?, binding))
    }

    pub fn expand(&self, template: &str) -> Result<String, ExpandError> {
        self.join(self.pieces(template)?)
    }

    pub fn pieces(&self, template: &str) -> Result<Vec<Piece>, ExpandError> {
        let mut out = Expansion::default();
        self.expand_into(template, &mut out).map(|()| out.pieces)
    }

    /// Pieces as one text. OpenTester leaves an unresolved variable as it was written.
    pub fn join(&self, pieces: impl IntoIterator<Item = Piece>) -> Result<String, ExpandError> {
        let text = |piece| match piece {
            Piece::Own(text) | Piece::Outside(text) => Ok(text),
            Piece::Unresolved { written, .. } if self.dialect.is_lax() => Ok(written),
            Piece::Unresolved { name, .. } => Err(ExpandError::Unset(name)),
        };
        pieces.into_iter().map(text).collect()
    }

    /// The text of a variable, or `None` if it is unset or null.
    pub fn lookup(&self, source: Source) -> Result<Option<String>, ExpandError> {
        let mut out = Expansion::default();
        let is_null = matches!(source, Source::Var(path) if self.find(path).is_some_and(|(value, _)| value.is_null()));
        if !is_null && self.resolve(source, &mut out)? { self.join(out.pieces).map(Some) } else { Ok(None) }
    }

    fn expand_into(&self, template: &str, out: &mut Expansion) -> Result<(), ExpandError> {
        out.depth += 1;
        if out.depth > MAX_NESTING {
            return Err(ExpandError::Circular);
        }
        for part in template::parts(template) {
            match part {
                Part::Literal(text) => out.push(Piece::Own(text.into()))?,
                Part::Escape => out.push(Piece::Own("${".into()))?,
                Part::Hole { source, default, written } => self.fill(source, default, written, out)?,
            }
        }
        out.depth -= 1;
        Ok(())
    }

    fn fill(
        &self,
        source: Source,
        default: Option<&str>,
        written: &str,
        out: &mut Expansion,
    ) -> Result<(), ExpandError> {
        out.holes += 1;
        if out.holes > MAX_HOLES {
            return Err(ExpandError::TooLarge);
        }
        let error = match (self.resolve(source, out), source, default) {
            (Ok(true), ..) => return Ok(()),
            // `${name:-word}` and its kin are the shell's.
            (Ok(false), Source::Var(_), Some(word))
                if word.starts_with(['-', '=', '+', '?']) && word.parse::<f64>().is_err() =>
            {
                return out.push(Piece::Own(written.into()));
            }
            (Ok(false), _, Some(default)) => return self.expand_into(default, out),
            (Ok(false), Source::Var(name), None) => {
                return out.push(Piece::Unresolved { name: name.into(), written: written.into() });
            }
            (Ok(false), Source::Env(name), None) => ExpandError::UnsetEnv(name.into()),
            (Ok(false), ..) => ExpandError::UnknownBuiltin(written.into()),
            (Err(error @ ExpandError::File { .. }), ..) => error,
            (Err(error), ..) => return Err(error),
        };
        if self.dialect.is_lax() { out.push(Piece::Own(written.into())) } else { Err(error) }
    }

    /// Appends the value of `source`, and says whether it has one.
    fn resolve(&self, source: Source, out: &mut Expansion) -> Result<bool, ExpandError> {
        let first = out.pieces.len();
        match source {
            Source::Var(path) => match (self.bindings.get(path), self.find(path)) {
                (Some(Binding::Expanded(pieces)), _) => pieces.iter().try_for_each(|piece| out.push(piece.clone()))?,
                (_, Some((Value::Null, _))) if !self.dialect.is_lax() => return Ok(false),
                (_, Some((value, Binding::Template(_)))) => self.expand_into(&self.dialect.text(value), out)?,
                (_, Some((value, Binding::Data { outside: false, .. }))) => {
                    out.push(Piece::Own(self.dialect.text(value)))?
                }
                (_, Some((value, _))) => out.push(Piece::Outside(self.dialect.text(value)))?,
                (_, None) => return Ok(false),
            },
            Source::Env(name) => match self.env.get(name) {
                Some(value) => out.push(Piece::Outside(value.clone()))?,
                None => return Ok(false),
            },
            Source::Generated(generator) => out.push(Piece::Own(generator.generate_value()))?,
            Source::Upper(name) => {
                if !self.resolve(Source::Var(name), out)? {
                    return Err(ExpandError::Unset(name.into()));
                }
                let uppercase = self.join(out.pieces.split_off(first))?.to_uppercase();
                if self.is_secret(name) {
                    self.secrets.add(&uppercase);
                }
                out.push(Piece::Outside(uppercase))?;
            }
            Source::File(path) => {
                self.expand_into(path, out)?;
                let path = self.join(out.pieces.split_off(first))?;
                out.push(Piece::Outside(self.read(&path)?))?;
            }
            Source::Unknown => return Ok(false),
        }
        if let Source::Var(name) | Source::Env(name) = source
            && self.is_secret(name)
            && let Ok(value) = self.join(out.pieces[first..].to_vec())
        {
            self.secrets.add(&value);
        }
        Ok(true)
    }

    fn is_secret(&self, path: &str) -> bool {
        is_secret_name(path) || self.declared_secrets.iter().any(|name| name == template::root_of(path))
    }

    fn read(&self, path: &str) -> Result<String, ExpandError> {
        let failed = |cause: String| ExpandError::File { path: path.into(), cause };
        let confined = paths::confine(&self.root, Path::new(path)).map_err(|error| failed(error.to_string()))?;
        text::read(&confined).map_err(|error| failed(error.to_string()))
    }
}
