//! A cursor over selector text.

use super::{Comparison, TextMatch};

/// What is wrong, worded to follow "the selector `...`".
pub type Scanned<T> = Result<T, String>;

pub struct Scanner<'a> {
    pub rest: &'a str,
}

impl<'a> Scanner<'a> {
    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub fn bump(&mut self) -> Option<char> {
        let c = self.peek()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, closer: &str) -> Scanned<()> {
        self.skip_spaces();
        if self.eat(closer) { Ok(()) } else { Err(format!("lacks a `{closer}`")) }
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub fn skip_spaces(&mut self) {
        self.take_while(char::is_whitespace);
    }

    pub fn word(&mut self) -> &'a str {
        self.take_while(|c| c.is_alphanumeric() || c == '-' || c == '_')
    }

    /// A string in either kind of quotes, if one starts here.
    pub fn quoted(&mut self) -> Scanned<Option<String>> {
        let Some(quote) = self.peek().filter(|c| matches!(c, '"' | '\'')) else { return Ok(None) };
        self.bump();
        let mut text = String::new();
        loop {
            match self.bump() {
                Some('\\') => text.extend(self.bump()),
                Some(c) if c == quote => return Ok(Some(text)),
                Some(c) => text.push(c),
                None => return Err(format!("lacks a closing {quote}")),
            }
        }
    }

    /// `/pattern/flags`, if it starts here.
    pub fn regex(&mut self) -> Option<TextMatch> {
        let body = self.rest.strip_prefix('/')?;
        let (mut escaped, mut in_class) = (false, false);
        let end = body.chars().take_while(|&c| {
            let ends = c == '/' && !escaped && !in_class;
            in_class = if escaped { in_class } else { c == '[' || (in_class && c != ']') };
            escaped = c == '\\' && !escaped;
            !ends
        });
        let (pattern, after) = body.split_at(end.map(char::len_utf8).sum());
        self.rest = after.strip_prefix('/')?;
        Some(TextMatch::new(Comparison::Matches, pattern, self.take_while(|c| "imsu".contains(c))))
    }

    /// Everything up to and including the bracket that closes the one here.
    pub fn bracketed(&mut self) -> Scanned<&'a str> {
        let start = self.rest;
        let mut closers = Vec::new();
        loop {
            self.quoted()?;
            match self.peek() {
                Some('"' | '\'') => continue,
                Some('\\') => drop(self.bump()),
                Some('(') => closers.push(')'),
                Some('[') => closers.push(']'),
                Some(c) if closers.last() == Some(&c) => drop(closers.pop()),
                Some(_) => {}
                None => return Err(format!("lacks a `{}`", closers.last().unwrap_or(&')'))),
            }
            self.bump();
            if closers.is_empty() {
                return Ok(&start[..start.len() - self.rest.len()]);
            }
        }
    }
}
