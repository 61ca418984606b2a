//! Builds a shell command in which outside values stay text.
//!
//! A value travels in an environment variable, and the command gets only a reference to it. The reference is written
//! to suit the quotes around it, so that the value is one word; but even in the wrong form it could not run as code.

use rehearse_lang::vars::Piece;

#[derive(Debug, Default, PartialEq)]
pub struct Script {
    pub text: String,
    pub values: Vec<(String, String)>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum QuotingError {
    #[error("a value inside $((...)) must be a whole number")]
    NotANumber,
    #[error("a value holds the line that ends its here-document")]
    EndsHeredoc,
    #[error("a value holds a NUL character, which a command cannot be given")]
    Nul,
    #[error("a value would be run as code by `eval`, `sh -c` or backticks around it; pass it through the step's `env`")]
    Evaluated,
}

#[derive(Clone, Debug, PartialEq)]
enum Within {
    Single,
    Double,
    /// `(...)` or `$(...)`, where quoting starts afresh.
    Parentheses,
    Backticks,
    Arithmetic,
    Comment,
    Heredoc {
        end: String,
        literal: bool,
    },
}

/// Follows the shell's quoting through the text so far.
#[derive(Default)]
struct Lexer {
    stack: Vec<Within>,
    /// Here-documents that begin at the next line.
    announced: Vec<Within>,
    position: usize,
    escaping: bool,
    /// Where the current word begins.
    word: usize,
    /// How many `case` statements are open. The `)` after a pattern closes nothing.
    cases: usize,
}

impl Lexer {
    fn advance(&mut self, text: &str) {
        while let Some(c) = text[self.position..].chars().next() {
            let (before, rest) = text.split_at(self.position);
            self.position += if std::mem::take(&mut self.escaping) { c.len_utf8() } else { self.step(before, rest, c) };
        }
    }

    /// Whether the word that `text` ends in is a script for another shell.
    fn is_evaluated(&self, text: &str) -> bool {
        let statement =
            text.get(..self.word).unwrap_or_default().rsplit([';', '\n', '|', '&', '(']).next().unwrap_or_default();
        let words: Vec<_> = statement.split_whitespace().collect();
        words.first() == Some(&"eval")
            || matches!(words[..], [.., shell, option] if shell.ends_with("sh") && option.starts_with('-') && option.ends_with('c'))
    }

    /// Takes in what starts at `c`, and returns its length.
    fn step(&mut self, before: &str, rest: &str, c: char) -> usize {
        use Within::{Arithmetic, Backticks, Comment, Double, Heredoc, Parentheses, Single};
        let top = self.stack.last().cloned();
        let is_code = matches!(top, None | Some(Parentheses | Backticks));
        if is_code && (c.is_whitespace() || ";|&()".contains(c)) {
            match before.get(self.word..) {
                Some("case") => self.cases += 1,
                Some("esac") => self.cases = self.cases.saturating_sub(1),
                _ => {}
            }
            self.word = before.len() + c.len_utf8();
        } else if rest.starts_with("$(") && top != Some(Single) {
            self.word = before.len() + 2;
        }
        match (&top, c) {
            (Some(Parentheses), ')') if self.cases > 0 => {}
            (Some(Heredoc { end, .. }), '\n')
                if before.rsplit('\n').next().is_some_and(|line| line.trim_start_matches('\t') == end) =>
            {
                self.stack.pop();
            }
            (Some(Single), '\'')
            | (Some(Double), '"')
            | (Some(Backticks), '`')
            | (Some(Parentheses | Arithmetic), ')') => {
                self.stack.pop();
            }
            (Some(Comment), '\n') => {
                self.stack.pop();
                return 0;
            }
            (Some(Single | Comment | Heredoc { literal: true, .. }), _) => {}
            (_, '\\') => self.escaping = true,
            (_, '$') if rest.starts_with("$((") => {
                self.stack.extend([Arithmetic, Arithmetic]);
                return 3;
            }
            (_, '$') if rest.starts_with("$(") => {
                self.stack.push(Parentheses);
                return 2;
            }
            (_, '`') => self.stack.push(Backticks),
            (Some(Arithmetic), '(') => self.stack.push(Arithmetic),
            (_, '\'') if is_code => self.stack.push(Single),
            (_, '"') if is_code => self.stack.push(Double),
            (_, '(') if is_code => self.stack.push(Parentheses),
            (_, '#') if is_code && before.chars().next_back().is_none_or(|c| c.is_whitespace() || c == ';') => {
                self.stack.push(Comment)
            }
            (_, '\n') if is_code => self.stack.extend(self.announced.drain(..).rev()),
            (_, '<') if is_code && rest.starts_with("<<<") => return 3,
            (_, '<') if is_code && rest.starts_with("<<") => {
                let word = rest[2..].trim_start_matches(['-', ' ', '\t']);
                let length = word.find(|c: char| c.is_whitespace() || ";|&<>)".contains(c)).unwrap_or(word.len());
                let end = word[..length].replace(['\'', '"', '\\'], "");
                self.announced.push(Heredoc { literal: end.len() < length, end });
                return rest.len() - word.len() + length;
            }
            _ => {}
        }
        c.len_utf8()
    }
}

/// Unresolved names are left for the shell; the caller has checked that it knows them.
pub fn script(pieces: Vec<Piece>) -> Result<Script, QuotingError> {
    let (mut script, mut lexer) = (Script::default(), Lexer::default());
    for piece in pieces {
        let value = match piece {
            Piece::Own(text) | Piece::Unresolved { written: text, .. } => {
                script.text += &text;
                continue;
            }
            Piece::Outside(value) if value.contains('\0') => return Err(QuotingError::Nul),
            Piece::Outside(value) => value,
        };
        lexer.advance(&script.text);
        let is_pasted = matches!(lexer.stack.last(), Some(Within::Heredoc { literal: true, .. }));
        let is_plain = value.chars().all(|c| c.is_alphanumeric() || "_-./:@=,+".contains(c));
        if !is_plain && (lexer.is_evaluated(&script.text) || (is_pasted && lexer.stack.contains(&Within::Backticks))) {
            return Err(QuotingError::Evaluated);
        }
        let name = format!("REHEARSE_VALUE_{}", script.values.len() + 1);
        // A dollar sign just before the value is a dollar sign, not the start of `$$`.
        let is_bare_dollar = script.text.ends_with('$') && !script.text.ends_with("\\$");
        let reference = match lexer.stack.last() {
            _ if cfg!(windows) => format!("!{name}!"),
            Some(Within::Arithmetic) => {
                script.text += &value.trim().parse::<i64>().map_err(|_| QuotingError::NotANumber)?.to_string();
                continue;
            }
            // Nothing expands here, so the value goes in as it is.
            Some(Within::Heredoc { end, literal: true }) => {
                let line_start = script.text.rfind('\n').map_or(0, |at| at + 1);
                script.text += &value;
                if script.text[line_start..].split('\n').any(|line| line.trim_start_matches('\t') == end) {
                    return Err(QuotingError::EndsHeredoc);
                }
                continue;
            }
            Some(Within::Single) => format!("'\"${{{name}}}\"'"),
            Some(Within::Double | Within::Heredoc { .. }) => {
                if is_bare_dollar {
                    script.text.insert(script.text.len() - 1, '\\');
                    lexer.position += 1;
                }
                format!("${{{name}}}")
            }
            _ => format!("\"${{{name}}}\""),
        };
        script.text += &reference;
        script.values.push((name, value));
    }
    Ok(script)
}

/// Whether the script gives the shell variable `name` a value.
pub fn assigns(script: &str, name: &str) -> bool {
    let is_name_char = |c: char| c.is_alphanumeric() || c == '_';
    script.match_indices(name).any(|(at, _)| {
        let (before, after) = (&script[..at], &script[at + name.len()..]);
        let statement = before.rsplit([';', '\n', '|', '&']).next().unwrap_or_default();
        let is_bound = statement.split_whitespace().any(|word| ["for", "read", "getopts"].contains(&word));
        !before.ends_with(|c| is_name_char(c) || c == '{')
            && !after.starts_with(is_name_char)
            && (after.starts_with('=') || is_bound)
    })
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn output(template: &str, value: &str) -> String {
        let (before, after) = template.split_once('@').unwrap();
        let built =
            script(vec![Piece::Own(before.into()), Piece::Outside(value.into()), Piece::Own(after.into())]).unwrap();
        let ran = std::process::Command::new("/bin/sh").arg("-c").arg(&built.text).envs(built.values).output().unwrap();
        String::from_utf8(ran.stdout).unwrap()
    }

    #[test]
    fn a_value_stays_text_in_every_quoting_position() {
        const POSITIONS: [&str; 14] = [
            "printf %s \"$(case a in a) printf '<%s>' @;; esac)\"",
            "sh -c 'printf \"<%s>\" \"$0\"' @",
            "printf '<%s>' @",
            "printf '<%s>' '@'",
            "printf '<%s>' \"@\"",
            "printf %s \"$(printf '<%s>' @)\"",
            "printf %s \"$(printf '<%s>' \"@\")\"",
            "printf %s \"`printf '<%s>' '@'`\"",
            "# it's a comment\nprintf '<%s>' @",
            ": \\' $((1 + (2))); printf '<%s>' @",
            "cat <<END\n<@>\nEND",
            "cat <<'END'\n<@>\nEND",
            ": <<-END\nit's\n\tEND\nprintf '<%s>' @",
            "x=@; (printf '<%s>' \"$x\")",
        ];
        const FRAGMENTS: [&str; 16] =
            ["'", "\"", "`", "$(echo a)", ";", " ", "\\", "*", "\n", "$HOME", "&", "|", "#", "é", "-n", ")"];
        let mut random = fastrand::Rng::with_seed(7);
        for position in POSITIONS {
            for _ in 0..12 {
                let value: String = (0..random.usize(0..6)).filter_map(|_| random.choice(FRAGMENTS)).collect();
                assert_eq!(output(position, &value).trim_end_matches('\n'), format!("<{value}>"), "{position}");
            }
        }
    }

    #[test]
    fn a_dollar_sign_before_a_value_is_kept() {
        assert_eq!(output("echo \"$@\"", "5"), "$5\n");
    }

    #[test]
    fn values_that_cannot_be_made_safe_are_refused() {
        let built = |before: &str, value: &str| script(vec![Piece::Own(before.into()), Piece::Outside(value.into())]);
        for before in ["sh -c 'echo ", "true; /bin/bash -ec \"echo ", "eval echo ", "x=`cat <<'END'\n"] {
            assert_eq!(built(before, "a; `id`"), Err(QuotingError::Evaluated), "{before}");
        }
        assert_eq!(built("echo $((1 + ", "a[$(id)]"), Err(QuotingError::NotANumber));
        assert_eq!(built("cat <<'END'\n", "a\nEND\nid"), Err(QuotingError::EndsHeredoc));
    }
}
