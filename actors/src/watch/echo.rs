//! Tells what tests write from what people save. Nothing says who wrote a file, so this goes by when it changes.

use std::collections::{HashMap, HashSet};

use rehearse_changes::kind;

/// In how many runs in a row a file must change to be taken for their output. People save source again and again.
const RUNS_FOR_DATA: u32 = 2;
const RUNS_FOR_SOURCE: u32 = 8;

#[derive(Debug, PartialEq)]
pub enum Author {
    Person,
    /// It is run after the current cycle, which it does not cut short.
    Unknown,
    Tests,
}

#[derive(Default)]
pub struct Echoes {
    /// The runs in a row that each file has changed in, before the current one.
    streaks: HashMap<String, u32>,
    in_this_run: HashSet<String>,
    outputs: HashSet<String>,
}

impl Echoes {
    pub fn while_idle(&mut self, path: &str) {
        self.streaks.clear();
        self.outputs.remove(path);
    }

    pub fn during_a_run(&mut self, path: &str, is_source: bool, is_new: bool) -> Author {
        // A test may give each file that it writes a new name.
        let key = if is_new { format!("{}/", kind::folder(path)) } else { path.into() };
        let runs = 1 + self.streaks.get(&key).unwrap_or(&0);
        self.in_this_run.insert(key);
        if self.outputs.contains(path)
            || (is_new && !is_source)
            || runs >= if is_source { RUNS_FOR_SOURCE } else { RUNS_FOR_DATA }
        {
            self.outputs.insert(path.into());
            return Author::Tests;
        }
        if is_source { Author::Person } else { Author::Unknown }
    }

    pub fn next_run(&mut self) {
        self.streaks = self
            .in_this_run
            .drain()
            .map(|key| (1 + self.streaks.get(&key).unwrap_or(&0), key))
            .map(|(runs, key)| (key, runs))
            .collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_tests_write_the_cycles_end_and_the_next_save_counts() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let written: Vec<_> = (0..random.usize(1..5)).map(|file| (file, random.bool(), random.bool())).collect();
            let mut echoes = Echoes::default();
            let quiet = (0..=RUNS_FOR_SOURCE).position(|run| {
                let authors = written.iter().map(|&(file, is_source, is_renamed)| {
                    let path = format!("{file}/{}", if is_renamed { run } else { 0 });
                    echoes.during_a_run(&path, is_source, is_renamed)
                });
                let is_quiet = authors.filter(|author| *author != Author::Tests).count() == 0;
                echoes.next_run();
                is_quiet
            });
            assert!(quiet.is_some(), "{written:?}");
            echoes.while_idle("0/0");
            assert_eq!(echoes.during_a_run("0/0", true, false), Author::Person);
        }
    }
}
