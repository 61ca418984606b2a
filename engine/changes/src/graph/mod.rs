//! Which file uses which.

mod packages;
mod resolve;

use std::collections::{HashMap, VecDeque};

use rayon::prelude::*;

pub use self::packages::Packages;
use self::resolve::{Resolver, Uses};
use crate::index::Index;

/// A file's place among the index's paths.
pub type Id = usize;

pub struct Graph<'a> {
    pub paths: Vec<&'a str>,
    ids: HashMap<&'a str, Id>,
    pub uses: Vec<Uses>,
    pub users: Vec<Vec<Id>>,
}

impl<'a> Graph<'a> {
    pub fn new(index: &'a Index) -> Self {
        let paths: Vec<_> = index.files.keys().map(String::as_str).collect();
        let ids = paths.iter().copied().zip(0..).collect();
        let resolver = Resolver::new(index, &paths, &ids);
        let files: Vec<_> = index.files.iter().collect();
        let uses: Vec<_> = files.par_iter().map(|(path, file)| resolver.uses(path, &file.facts)).collect();
        let mut users = vec![Vec::new(); paths.len()];
        for (user, uses) in uses.iter().enumerate() {
            uses.all().filter(|used| *used != user).for_each(|used| users[used].push(user));
        }
        Self { paths, ids, uses, users }
    }

    pub fn id(&self, path: &str) -> Option<Id> {
        self.ids.get(path).copied()
    }

    /// For each file that uses one of these, however indirectly: the next file on its way there, or else itself.
    pub fn users_of(&self, files: impl Iterator<Item = Id>) -> HashMap<Id, Id> {
        spread(files, |id| self.users[id].iter().copied())
    }

    /// These files and all that they import. With `loosely`, also those that they only name.
    pub fn used_by(&self, files: impl Iterator<Item = Id>, loosely: bool) -> HashMap<Id, Id> {
        spread(files, |id| {
            self.uses[id].imported.iter().chain(self.uses[id].mentioned.iter().filter(move |_| loosely)).copied()
        })
    }
}

/// Breadth first, so that each way is a shortest one.
fn spread<I: Iterator<Item = Id>>(starts: impl Iterator<Item = Id>, next: impl Fn(Id) -> I) -> HashMap<Id, Id> {
    let mut queue: VecDeque<_> = starts.collect();
    let mut reached: HashMap<_, _> = queue.iter().map(|id| (*id, *id)).collect();
    while let Some(from) = queue.pop_front() {
        for id in next(from) {
            reached.entry(id).or_insert_with(|| {
                queue.push_back(id);
                from
            });
        }
    }
    reached
}
