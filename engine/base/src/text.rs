//! Reading, shortening and correcting text that people wrote.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The largest test, settings or `.env` file that is read.
pub const MAX_FILE_BYTES: usize = 8 << 20;

/// Reads a UTF-8 file, or one whose byte order mark names its encoding.
pub fn read(path: &Path) -> io::Result<String> {
    read_up_to(path, MAX_FILE_BYTES)
}

pub fn read_up_to(path: &Path, limit: usize) -> io::Result<String> {
    let invalid = |why: String| io::Error::new(io::ErrorKind::InvalidData, why);
    // Opening a pipe would wait for its writer.
    if !path.metadata()?.is_file() {
        return Err(invalid("this is not a regular file".into()));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(invalid(format!("the file is larger than the limit of {} MiB", limit >> 20)));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.lines().position(|line| line.contains('\0') || (malformed && line.contains('\u{fffd}'))) {
        Some(index) => Err(invalid(format!("line {} is not UTF-8 text; save the file as UTF-8", index + 1))),
        None => Ok(text.into_owned()),
    }
}

/// Replaces a file's text, keeping its encoding, byte order mark, owner and permissions.
pub fn rewrite(path: &Path, text: &str) -> io::Result<()> {
    let (old, metadata) = (std::fs::read(path)?, path.metadata()?);
    let (encoding, mark) = encoding_rs::Encoding::for_bom(&old).unwrap_or((encoding_rs::UTF_8, 0));
    let mut bytes = old[..mark].to_vec();
    match encoding.name() {
        "UTF-16LE" => bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
        "UTF-16BE" => bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
        _ => bytes.extend(text.bytes()),
    }
    crate::paths::write(path, &bytes, crate::paths::Writing::ReplacePrivate)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, chown};
        // Only root may, and only root would have changed the owner.
        let _ = chown(path, Some(metadata.uid()), Some(metadata.gid()));
    }
    std::fs::set_permissions(path, metadata.permissions())
}

/// The first `chars` characters, with an ellipsis if there were more. Mask secrets first: half of one is not found.
pub fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Makes text from a page or a program safe for a terminal, by replacing control characters other than line ends.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// `text` on one line, with single spaces.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A string as it is, and any other value as JSON.
pub fn of_json(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Compiles a regular expression, which may be written as `/pattern/flags`.
pub fn regex(written: &str) -> Result<fancy_regex::Regex, String> {
    let pattern = match slashed(written) {
        Some((pattern, flags)) => format!("(?u{}){pattern}", flags.replace(['g', 'u'], "")),
        None => written.into(),
    };
    pattern.parse().map_err(|error| format!("`{written}` is not a regular expression: {error}"))
}

/// The pattern and flags of `/pattern/flags`.
pub fn slashed(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix('/')?.rsplit_once('/').filter(|(_, flags)| flags.chars().all(|flag| "gimsu".contains(flag)))
}

/// `stem`, and then `stem-2`, `stem-3` and so on with the given separator: the names to try until one is free.
pub fn numbered(stem: &str, separator: char) -> impl Iterator<Item = String> {
    (1_u64..).map(move |copy| if copy == 1 { stem.into() } else { format!("{stem}{separator}{copy}") })
}

/// "1 test", "2 tests".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = clip(word.trim(), 64).to_lowercase();
    let tolerance = (word.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// How alike two texts are, from 0 to 1.
pub fn likeness(a: &str, b: &str) -> f64 {
    let (a, b) = (a.to_lowercase(), b.to_lowercase());
    let is_part = a.len().min(b.len()) >= 3 && (a.contains(&b) || b.contains(&a));
    strsim::sorensen_dice(&a, &b).max(if is_part { 0.5 } else { 0.0 })
}

/// The likely correction of `word`, or else all the choices.
pub fn advise(word: &str, choices: &[&str]) -> String {
    match closest(word, choices.iter().copied()) {
        Some(choice) => format!("try `{choice}`"),
        None => format!("use one of: {}", choices.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_bytes(bytes: &[u8]) -> io::Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path())
    }

    #[test]
    fn a_byte_order_mark_picks_the_encoding() {
        assert_eq!(read_bytes(b"\xef\xbb\xbfcaf\xc3\xa9").unwrap(), "café");
        assert_eq!(read_bytes(b"\xff\xfec\0\xe9\0").unwrap(), "cé");
    }

    #[test]
    fn other_encodings_are_refused_with_the_line() {
        assert!(read_bytes(b"a\ncaf\xe9\n").unwrap_err().to_string().starts_with("line 2 is not UTF-8"));
    }

    #[test]
    fn clipping_keeps_characters_whole() {
        assert_eq!(clip("日本語", 2), "日本…");
        assert_eq!(clip("日本", 2), "日本");
    }
}
