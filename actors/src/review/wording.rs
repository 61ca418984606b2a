//! What a comment is, by its whole words.

use serde::Serialize;

const REQUESTS: &str = "please,could you,can you,would you,fix,change,update,modify,add,remove,need,needs,require,\
    requires,required,must,should,todo,fixme";
const SUGGESTIONS: &str = "consider,suggest,recommend,maybe,perhaps,might,could be,think about,how about,what if";
const CONCERNS: &str = "concern,concerns,concerned,worried,issue,issues,problem,problems,bug,bugs,error,errors,\
    incorrect,wrong,breaking,regression,failure,broken,breaks,crash,crashes,leak,leaks,blocker,not merge,t merge";

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Class {
    ActionItem,
    RequestedChange,
    Concern,
    Suggestion,
}

/// A text's own words in lower case: not its code, its links, or what it quotes.
pub struct Words(String);

impl Words {
    pub fn of(text: &str) -> Self {
        let prose =
            text.split("```").step_by(2).flat_map(str::lines).filter(|line| !line.trim_start().starts_with('>'));
        let words = prose.flat_map(|line| line.split('`').step_by(2)).flat_map(str::split_whitespace);
        let words =
            words.filter(|it| !it.contains("://")).flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_'));
        Self(words.filter(|word| !word.is_empty()).fold(" ".into(), |all, word| all + &word.to_lowercase() + " "))
    }

    /// `phrases` are separated by commas.
    pub fn has(&self, phrases: &str) -> bool {
        phrases.split(',').any(|phrase| self.0.contains(&format!(" {phrase} ")))
    }

    /// A comment is in every class that it has a word of, but an inline request is only that.
    pub fn classes(&self, is_inline: bool) -> Vec<Class> {
        if is_inline && self.has(REQUESTS) {
            return vec![Class::RequestedChange];
        }
        let all = [(Class::ActionItem, REQUESTS), (Class::Concern, CONCERNS), (Class::Suggestion, SUGGESTIONS)];
        all.into_iter().filter(|(_, phrases)| self.has(phrases)).map(|(class, _)| class).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{Class::*, Words};

    #[test]
    fn only_a_comments_own_whole_words_count() {
        let classes = |text| Words::of(text).classes(false);
        assert_eq!(classes("Could\nyou look? Maybe it's a BUG."), [ActionItem, Concern, Suggestion]);
        for text in
            ["The address is a prefix", "> please fix\nDone", "`add()` ```\nerror\n``` https://x.test/issue", "add_one"]
        {
            assert_eq!(classes(text), [], "{text}");
        }
        assert_eq!(Words::of("maybe fix this bug").classes(true), [RequestedChange]);
    }
}
