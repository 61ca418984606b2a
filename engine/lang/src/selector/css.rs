//! CSS, taken apart only as far as shadow piercing and Playwright's pseudo-classes need.

use super::scan::{Scanned, Scanner};
use super::{Comparison, Complex, Compound, Filter, TextMatch};

const MAX_NESTING: usize = 16;

pub fn list(text: &str) -> Scanned<Vec<Complex>> {
    nested_list(text, 0)
}

fn nested_list(text: &str, depth: usize) -> Scanned<Vec<Complex>> {
    if depth > MAX_NESTING {
        return Err(format!("is nested deeper than the limit of {MAX_NESTING} levels"));
    }
    let mut scanner = Scanner { rest: text };
    let mut list = vec![complex(&mut scanner, depth)?];
    while scanner.eat(",") {
        list.push(complex(&mut scanner, depth)?);
    }
    Ok(list)
}

fn complex(scanner: &mut Scanner, depth: usize) -> Scanned<Complex> {
    let mut compounds = Vec::new();
    loop {
        scanner.skip_spaces();
        let combinator = ['>', '+', '~'].into_iter().find(|sign| scanner.eat(&sign.to_string()));
        scanner.skip_spaces();
        compounds.push(Compound { combinator, ..compound(scanner, depth)? });
        scanner.skip_spaces();
        if matches!(scanner.peek(), None | Some(',')) {
            return Ok(compounds);
        }
    }
}

fn compound(scanner: &mut Scanner, depth: usize) -> Scanned<Compound> {
    let mut compound = Compound::default();
    while let Some(c) = scanner.peek().filter(|c| !c.is_whitespace() && !",>+~".contains(*c)) {
        match c {
            '[' => compound.css += scanner.bracketed()?,
            ':' => pseudo_class(scanner, depth, &mut compound)?,
            '\\' => {
                compound.css.extend(scanner.bump());
                // One space after a hexadecimal escape belongs to the escape.
                match scanner.take_while(|c| c.is_ascii_hexdigit()) {
                    "" => compound.css.extend(scanner.bump()),
                    digits => compound.css += &format!("{digits}{}", if scanner.eat(" ") { " " } else { "" }),
                }
            }
            _ if c.is_ascii_punctuation() && !"#.*|-_&".contains(c) => {
                return Err(format!("is not CSS at `{c}`; to find text, write text=\"...\""));
            }
            _ => compound.css.extend(scanner.bump()),
        }
    }
    if compound == Compound::default() { Err("ends too soon".into()) } else { Ok(compound) }
}

fn pseudo_class(scanner: &mut Scanner, depth: usize, compound: &mut Compound) -> Scanned<()> {
    let colons = scanner.take_while(|c| c == ':');
    let name = scanner.word();
    let bracketed = if scanner.peek() == Some('(') { scanner.bracketed()? } else { "" };
    let inside = bracketed.get(1..bracketed.len().saturating_sub(1)).unwrap_or_default().trim();
    let mut arguments = Scanner { rest: inside };
    let mut string = || arguments.quoted()?.ok_or_else(|| format!("needs quoted text in `:{name}(...)`"));
    let list = |text| nested_list(text, depth + 1);
    compound.filters.push(match name {
        "has-text" => Filter::HasText { text: TextMatch::new(Comparison::Contains, string()?, "i") },
        "has-words" => Filter::HasWords { words: string()? },
        "text" => Filter::Text { text: TextMatch::new(Comparison::Contains, string()?, "i") },
        "text-is" => Filter::Text { text: TextMatch::new(Comparison::Equals, string()?, "") },
        "text-matches" => {
            let pattern = string()?;
            let flags = arguments.rest.trim_matches([',', ' ', '"', '\'']);
            Filter::Text { text: TextMatch::new(Comparison::Matches, pattern, flags) }
        }
        "visible" => Filter::Visible,
        "scope" => Filter::Scope,
        "has" => Filter::Has { list: list(inside)? },
        "is" | "where" => Filter::Is { list: list(inside)? },
        "not" => Filter::Not { list: list(inside)? },
        "nth-match" => {
            let split = inside.rsplit_once(',').and_then(|(css, index)| Some((css, index.trim().parse().ok()?)));
            let (css, index) = split.ok_or("needs a selector and a number in `:nth-match(...)`")?;
            Filter::NthMatch { list: list(css)?, index }
        }
        "contains" => return Err("uses `:contains`, which is not CSS; try `:has-text(\"...\")`".into()),
        _ => {
            compound.css += &format!("{colons}{name}{bracketed}");
            return Ok(());
        }
    });
    Ok(())
}
