//! Damages valid input for the tests of parsers. `FUZZ_ROUNDS` and `FUZZ_SEED` make the search longer, or another one.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Syntax, edges of numbers, and characters whose length changes with their case or encoding.
const ODD: &str = "' \" ` \\ $ { } ${ ${{ }} :- : - # , [ ] ( ) >> = / * ? @ % + . 0 -1 99999999999999999999 1e999 \
    é İ ß ẞ ǅ K 日 🎉 ’ “ ” \u{301} \0 \n \r\n \t \u{85} \u{a0} \u{2028} \u{3000} \u{feff}";

/// Calls `check` with damaged copies of the `corpus`, and names the input if it panics.
pub fn fuzz(corpus: &[&str], check: impl Fn(&str)) {
    let setting = |name, usual| std::env::var(name).ok().and_then(|it| it.parse().ok()).unwrap_or(usual);
    let (mut random, odd) = (Rng::with_seed(setting("FUZZ_SEED", 1)), Vec::from_iter(ODD.split(' ').chain([" "])));
    for _ in 0..setting("FUZZ_ROUNDS", 3000) {
        let mut text = corpus[random.usize(..corpus.len())].to_string();
        for _ in 0..random.u8(1..5) {
            let (place, other) = (stretch(&mut random, &text), corpus[random.usize(..corpus.len())]);
            let new = match random.u8(..100) {
                // Depth and length.
                0 => text[place.clone()].repeat(random.usize(..2000)),
                1..45 => odd[random.usize(..odd.len())].into(),
                45..75 => other[stretch(&mut random, other)].into(),
                75..85 => other.into(),
                _ => String::new(),
            };
            text.replace_range(place, &new);
        }
        assert!(catch_unwind(AssertUnwindSafe(|| check(&text))).is_ok(), "the input was {text:?}");
    }
}

fn stretch(random: &mut Rng, text: &str) -> std::ops::Range<usize> {
    let from = text.floor_char_boundary(random.usize(..=text.len()));
    from..text.floor_char_boundary(from + [0, 1, random.usize(..12)][random.usize(..3)])
}
