//! Whether two names of a control could mean the same.

/// English words that name the same thing in an interface. A word may be in several groups.
const THEMES: [&str; 24] = [
    "save submit apply update confirm ok done continue next proceed send publish post finish yes go",
    "cancel close dismiss discard back no skip",
    "delete remove trash clear drop erase",
    "edit manage modify change update rename",
    "add new create invite",
    "export download",
    "import upload attach",
    "login signin sign log continue enter",
    "register signup sign join create",
    "logout signout sign log",
    "search filter find",
    "sort order",
    "buy cart bag basket checkout pay purchase order",
    "upgrade pricing plans plan billing payments subscription",
    "help support contact faq",
    "restore undo recover reset forgot",
    "notify notifications alerts subscribe",
    "settings preferences options",
    "email username user login",
    "password passphrase passcode",
    "phone mobile telephone",
    "company organisation organization business",
    "discount promo coupon voucher",
    "theme dark light appearance",
];
/// Words that say nothing about what a control is for.
const FILLERS: [&str; 12] = ["a", "the", "to", "of", "in", "by", "for", "with", "me", "my", "your", "now"];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Wording {
    /// They name different things, as Save and Discard do.
    Opposed,
    Unrelated,
    /// They share a word or a theme.
    Related,
    /// One is the other with more words.
    Extended,
    Same,
}

fn words(name: &str) -> Vec<&str> {
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

fn is_in(theme: &str, word: &str) -> bool {
    theme.split(' ').any(|it| it == word)
}

/// The first word that has a theme, which in a name such as "Save changes" is the verb.
fn keyword<'a>(words: &[&'a str]) -> Option<&'a str> {
    words.iter().copied().find(|word| THEMES.iter().any(|theme| is_in(theme, word)))
}

fn echoes(keyword: Option<&str>, words: &[&str]) -> bool {
    let mut themes = THEMES.iter().filter(|theme| keyword.is_some_and(|keyword| is_in(theme, keyword)));
    themes.any(|theme| words.iter().any(|word| is_in(theme, word)))
}

/// "Continue with Google" and "Continue with GitHub".
fn swaps_a_proper_noun(a: &[&str], b: &[&str]) -> bool {
    let is_proper = |word: &str| word.starts_with(char::is_uppercase);
    let is_title_case = a.iter().all(|word| is_proper(word));
    a.len() == b.len() && !is_title_case && a.iter().zip(b).skip(1).any(|(a, b)| a != b && is_proper(a) && is_proper(b))
}

/// Whether one word of several was replaced by one that could mean the same, as in "Create Issue" and "Submit Issue".
fn rewords_one_word(old_words: &[&str], new_words: &[&str]) -> bool {
    let [submit_theme, cancel_theme, delete_theme, ..] = THEMES;
    let changed_pairs: Vec<_> = old_words.iter().zip(new_words).filter(|(old, new)| old != new).collect();
    let [(old, new)] = changed_pairs[..] else { return false };
    let has_common_subject = old_words.iter().any(|word| word != old && !FILLERS.contains(word));
    let is_destructive = |word: &str| is_in(cancel_theme, word) || is_in(delete_theme, word);
    // A word that submits, or that has no theme, can stand for a more specific verb.
    let is_general = |word: &str| is_in(submit_theme, word) || keyword(&[word]).is_none();
    old_words.len() == new_words.len()
        && has_common_subject
        && !(is_destructive(old) || is_destructive(new))
        && (is_general(old) || is_general(new))
}

pub fn compare(old: &str, new: &str) -> Wording {
    let (lower_old, lower_new) = (old.to_lowercase(), new.to_lowercase());
    let (a, b) = (words(&lower_old), words(&lower_new));
    let holds =
        |long: &[&str], short: &[&str]| !short.is_empty() && long.windows(short.len()).any(|part| part == short);
    let (key_a, key_b) = (keyword(&a), keyword(&b));
    let shares_a_theme = echoes(key_a, &b) || echoes(key_b, &a);
    let is_negated = |a: &[&str], b: &[&str]| {
        a.iter().any(|word| {
            word.strip_prefix("un").is_some_and(|root| b.contains(&root)) || (*word == "out" && b.contains(&"in"))
        })
    };
    match () {
        () if !old.is_empty() && lower_old == lower_new => Wording::Same,
        () if is_negated(&a, &b) || is_negated(&b, &a) || swaps_a_proper_noun(&words(old), &words(new)) => {
            Wording::Opposed
        }
        () if rewords_one_word(&a, &b) => Wording::Related,
        () if key_a.is_some() && key_b.is_some() && !shares_a_theme => Wording::Opposed,
        () if holds(&a, &b) || holds(&b, &a) => Wording::Extended,
        () if shares_a_theme
            || (key_a.is_none() && a.iter().any(|word| b.contains(word) && !FILLERS.contains(word))) =>
        {
            Wording::Related
        }
        () => Wording::Unrelated,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_one_changed_word_is_related_unless_the_word_names_another_operation() {
        for new in ["Submit Issue", "File Issue", "Create Ticket"] {
            assert_eq!(compare("Create Issue", new), Wording::Related, "{new}");
        }
        for new in ["Delete Issue", "Close Issue", "Export Issue"] {
            assert_eq!(compare("Create Issue", new), Wording::Opposed, "{new}");
        }
    }
}
