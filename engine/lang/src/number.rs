//! Reads the number in a text, such as the amount in "Total: $1,250.00".

use std::ops::Range;

/// Returns the byte range of each run of digits in `text`, with its sign and its inner separators.
pub fn find_number_ranges(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let is_digit_at = |index: usize| bytes.get(index).is_some_and(u8::is_ascii_digit);
    let mut ranges = Vec::new();
    let mut end = 0;
    while let Some(start) = (end..bytes.len()).find(|index| is_digit_at(*index)) {
        end = start;
        while is_digit_at(end) || (matches!(bytes.get(end), Some(b'.' | b',')) && is_digit_at(end + 1)) {
            end += 1;
        }
        let before_sign = text[..start].strip_suffix('-');
        let is_negative = before_sign.is_some_and(|before| !before.ends_with(char::is_alphanumeric));
        ranges.push(start - usize::from(is_negative)..end);
    }
    ranges
}

/// Parses the only number in `text`. A comma must separate thousands, and the decimal separator must be a point.
/// Returns `None` if `text` has no number, several numbers, or a number in another notation.
pub fn parse_only_number(text: &str) -> Option<f64> {
    let [range] = find_number_ranges(text).try_into().ok()?;
    let number = &text[range];
    let (integer_part, fraction) = number.split_once('.').unwrap_or((number, ""));
    let has_valid_groups = integer_part.split(',').skip(1).all(|group| group.len() == 3);
    if !has_valid_groups || fraction.contains(',') {
        return None;
    }
    number.replace(',', "").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_with_one_number_gives_that_number() {
        let cases = [("3", 3.0), ("Total: $1,250.50.", 1250.5), ("-4 °C", -4.0), ("ORD-17", 17.0), ("Cart (0)", 0.0)];
        for (text, expected) in cases {
            assert_eq!(parse_only_number(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn a_text_without_exactly_one_unambiguous_number_gives_none() {
        for text in ["", "none", "3 of 5", "42,50 €", "1.250,00", "1.2.3"] {
            assert_eq!(parse_only_number(text), None, "{text}");
        }
    }
}
