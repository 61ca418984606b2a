//! Splits a selector at `>>` and reads each part by its engine.

use rehearse_base::text::{advise, closest};

use super::scan::{Scanned, Scanner};
use super::{Comparison, FuzzyKind, Part, TextMatch, css, escape};

const MAX_BYTES: usize = 16 << 10;
const TEXT_ENGINES: [&str; 5] = ["text", "label", "placeholder", "alt", "title"];
const ENGINES: [&str; 21] = [
    "element",
    "button",
    "link",
    "css",
    "xpath",
    "text",
    "role",
    "label",
    "placeholder",
    "alt",
    "title",
    "id",
    "data-testid",
    "data-test-id",
    "data-test",
    "nth",
    "visible",
    "ref",
    "clickable",
    "field",
    "checkable",
];
const ROLES: &str = "alert alertdialog application article banner blockquote button caption cell checkbox code \
    columnheader combobox complementary contentinfo definition deletion dialog directory document emphasis feed figure \
    form generic grid gridcell group heading img insertion link list listbox listitem log main mark marquee math menu \
    menubar menuitem menuitemcheckbox menuitemradio meter navigation none note option paragraph presentation \
    progressbar radio radiogroup region row rowgroup rowheader scrollbar search searchbox separator slider spinbutton \
    status strong subscript superscript switch tab table tablist tabpanel term textbox time timer toolbar tooltip tree \
    treegrid treeitem";
/// What unquoted text escapes with a backslash.
const TEXT_SPECIALS: &str = "\\\"'/>";

pub fn parts(selector: &str) -> Scanned<Vec<Part>> {
    if selector.len() > MAX_BYTES {
        return Err(format!("is longer than the limit of {} KiB", MAX_BYTES >> 10));
    }
    split(selector).0.into_iter().map(|text| part(text.trim())).collect()
}

/// Returns the source text of each part of `selector`.
pub fn split_parts(selector: &str) -> Vec<&str> {
    split(selector).0.into_iter().map(str::trim).collect()
}

/// The text between each `>>`, and the quote that is still open at the end.
fn split(selector: &str) -> (Vec<&str>, Option<char>) {
    let (mut parts, mut start, mut quote) = (Vec::new(), 0, None);
    let mut chars = selector.char_indices();
    while let Some((at, c)) = chars.next() {
        let part = &selector[start..at];
        match c {
            '\\' if !is_xpath(part) => drop(chars.next()),
            '"' | '\'' if quote == Some(c) => quote = None,
            // An apostrophe inside unquoted text opens nothing.
            '"' | '\'' if quote.is_none() && unquoted_text(part).is_none_or(|text| text.trim().is_empty()) => {
                quote = Some(c)
            }
            '>' if quote.is_none() && selector[at..].starts_with(">>") => {
                parts.push(part);
                chars.next();
                start = at + 2;
            }
            _ => {}
        }
    }
    parts.push(&selector[start..]);
    (parts, quote)
}

fn engine(part: &str) -> Option<(&str, &str)> {
    let mut scanner = Scanner { rest: part.trim_start() };
    let name = scanner.word();
    scanner.skip_spaces();
    (!name.is_empty() && scanner.eat("=")).then_some((name, scanner.rest))
}

fn is_xpath(part: &str) -> bool {
    let path = part.trim_start_matches(['(', ' ']);
    ["//", "./", "..", "xpath="].iter().any(|start| path.starts_with(start))
}

fn unquoted_text(part: &str) -> Option<&str> {
    engine(part).filter(|(name, _)| TEXT_ENGINES.contains(name)).map(|(_, body)| body)
}

/// `text`, written so that it stays text after `before`. Anywhere but in quotes or unquoted text it is a selector.
pub fn embed(before: &str, text: &str) -> String {
    let (parts, quote) = split(before);
    let part = parts.last().copied().unwrap_or_default();
    match (quote, unquoted_text(part)) {
        // XPath has no escapes. The page rebuilds such a literal with concat().
        (Some(quote), _) if is_xpath(part) => text.replace(quote, if quote == '"' { "\u{e000}" } else { "\u{e001}" }),
        (Some(_), _) => escape(text, "\\\"'"),
        (None, Some(body)) if body.trim_start().starts_with('/') => escape(text, "\\/>^$.*+?()[]{}|"),
        (None, Some(_)) => escape(text, TEXT_SPECIALS),
        (None, None) => text.into(),
    }
}

fn part(text: &str) -> Scanned<Part> {
    let (name, body) = match engine(text) {
        _ if text.is_empty() => return Err("has an empty part".into()),
        Some((name, body)) => (name, body.trim()),
        None if is_xpath(text) => ("xpath", text),
        None if text.starts_with(['"', '\'']) => ("text", text),
        None => ("css", text),
    };
    let literal = || whole(body, Scanner::quoted).map(|quoted| quoted.unwrap_or_else(|| body.into()));
    let fuzzy = |kind| Ok(Part::Fuzzy { kind, text: literal()? });
    match name {
        _ if body.is_empty() => Err(format!("has nothing after `{name}=`")),
        "css" => Ok(Part::Css { list: css::list(body)? }),
        "xpath" => Ok(Part::Xpath { path: body.into() }),
        "text" => Ok(Part::Text { text: text_match(body)? }),
        "label" => Ok(Part::Label { text: text_match(body)? }),
        "placeholder" | "alt" | "title" => Ok(Part::Attribute { name: name.into(), text: text_match(body)? }),
        "id" | "data-testid" | "data-test-id" | "data-test" => {
            Ok(Part::Attribute { name: name.into(), text: TextMatch::new(Comparison::Equals, literal()?, "") })
        }
        "role" => whole(body, |scanner| role(scanner).map(Some))?.ok_or_else(String::new),
        "nth" => body.parse().map(|index| Part::Nth { index }).map_err(|_| "needs a whole number after `nth=`".into()),
        "visible" => body
            .parse()
            .map(|visible| Part::Visible { visible })
            .map_err(|_| "needs `visible=true` or `visible=false`".into()),
        "ref" | "aria-ref" => {
            let id = body.strip_prefix('e').and_then(|id| id.parse().ok());
            id.map(|id| Part::Ref { id }).ok_or_else(|| "needs a ref such as `e12`".into())
        }
        "clickable" => fuzzy(FuzzyKind::Clickable),
        "button" => fuzzy(FuzzyKind::Button),
        "link" => fuzzy(FuzzyKind::Link),
        "field" => fuzzy(FuzzyKind::Field),
        "element" => fuzzy(FuzzyKind::Element),
        "checkable" => fuzzy(FuzzyKind::Checkable),
        _ => Err(format!("has no engine called `{name}`; {}", advise(name, &ENGINES))),
    }
}

/// Runs `read`, and requires that whatever it finds is the whole of `body`.
fn whole<'a, T>(body: &'a str, read: impl Fn(&mut Scanner<'a>) -> Scanned<Option<T>>) -> Scanned<Option<T>> {
    let mut scanner = Scanner { rest: body };
    match read(&mut scanner)? {
        Some(_) if !scanner.rest.is_empty() => Err(format!("has `{}` left over", scanner.rest)),
        found => Ok(found),
    }
}

/// Quoted text must match whole, `/.../` is a regular expression, and anything else is a substring in any case.
fn text_match(body: &str) -> Scanned<TextMatch> {
    if let Some(text) = whole(body, Scanner::quoted)? {
        return Ok(TextMatch::new(Comparison::Equals, text, ""));
    }
    if let Ok(Some(regex)) = whole(body, |scanner| Ok(scanner.regex())) {
        return Ok(regex);
    }
    let mut chars = body.chars().peekable();
    let mut text = String::new();
    while let Some(c) = chars.next() {
        text.push(chars.next_if(|next| c == '\\' && TEXT_SPECIALS.contains(*next)).unwrap_or(c));
    }
    Ok(TextMatch::new(Comparison::Contains, text, "i"))
}

fn role(scanner: &mut Scanner) -> Scanned<Part> {
    const ATTRIBUTES: [&str; 8] =
        ["name", "checked", "disabled", "expanded", "level", "pressed", "selected", "include-hidden"];
    let role = scanner.word().to_lowercase();
    if !ROLES.split(' ').any(|known| known == role) {
        let like = closest(&role, ROLES.split(' ')).unwrap_or("button`, `link` or `textbox");
        return Err(format!("has no role called `{role}`; try `{like}`"));
    }
    let (mut name, mut states, mut hidden) = (None, Vec::new(), false);
    while scanner.eat("[") {
        scanner.skip_spaces();
        match (scanner.word(), attribute_value(scanner)?) {
            ("name", value) => name = Some(value.ok_or("needs a value for `name`")?),
            ("include-hidden", value) => hidden = value.is_none_or(|value| value.value == "true"),
            (state, value) if ATTRIBUTES.contains(&state) => {
                states.push((state.into(), value.map_or("true".into(), |value| value.value)));
            }
            (other, _) => {
                return Err(format!("has no role attribute called `{other}`; {}", advise(other, &ATTRIBUTES)));
            }
        }
        scanner.expect("]")?;
    }
    Ok(Part::Role { role, name, states, hidden })
}

fn attribute_value(scanner: &mut Scanner) -> Scanned<Option<TextMatch>> {
    use Comparison::{Contains, Ends, Equals, Starts};
    scanner.skip_spaces();
    let operators = [("=", Equals), ("*=", Contains), ("^=", Starts), ("$=", Ends)];
    let Some((_, how)) = operators.into_iter().find(|(sign, _)| scanner.eat(sign)) else { return Ok(None) };
    scanner.skip_spaces();
    if let Some(regex) = scanner.regex() {
        return Ok(Some(regex));
    }
    let value = scanner.quoted()?.unwrap_or_else(|| scanner.take_while(|c| c != ']').trim().into());
    scanner.skip_spaces();
    let any_case = scanner.take_while(|c| "iIsS".contains(c)).eq_ignore_ascii_case("i");
    Ok(Some(TextMatch::new(how, value, if any_case { "i" } else { "" })))
}
