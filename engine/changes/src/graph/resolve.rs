//! From the names in a file to the files that they could mean. Where there is doubt, that is more than one.

use std::collections::HashMap;

use oxc_resolver::{ResolveError, ResolveOptions, TsconfigDiscovery};
use rehearse_base::paths;

use super::{Id, Packages};
use crate::imports::{Facts, Import};
use crate::index::Index;
use crate::kind::{self, Kind};

const ENDINGS: [&str; 13] =
    [".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".json", ".vue", ".d.ts", ".css", ".scss"];
const SPAWNERS: [&str; 8] =
    ["child_process", "worker_threads", "execa", "cross-spawn", "tinyexec", "zx", "shelljs", "subprocess"];

#[derive(Default)]
pub struct Uses {
    pub imported: Vec<Id>,
    pub mentioned: Vec<Id>,
    /// Why it might use any file at all.
    pub doubt: Option<String>,
    /// Whether it starts other programs.
    pub spawns: bool,
}

impl Uses {
    pub fn all(&self) -> impl Iterator<Item = Id> {
        self.imported.iter().chain(&self.mentioned).copied()
    }
}

pub struct Resolver<'a> {
    index: &'a Index,
    paths: &'a [&'a str],
    ids: &'a HashMap<&'a str, Id>,
    /// By name up to the first dot; an index file also by its folder's name.
    stems: HashMap<&'a str, Vec<Id>>,
    packages: Packages<'a>,
    /// Runners differ in the conditions that they take from `exports`.
    node: [oxc_resolver::Resolver; 2],
    checks_types: bool,
}

fn stem(path: &str) -> &str {
    kind::name(path).split('.').next().unwrap_or_default()
}

impl<'a> Resolver<'a> {
    pub fn new(index: &'a Index, paths: &'a [&'a str], ids: &'a HashMap<&'a str, Id>) -> Self {
        let mut stems: HashMap<_, Vec<_>> = HashMap::new();
        for (id, path) in paths.iter().enumerate() {
            let name = if ["index", "__init__"].contains(&stem(path)) { stem(kind::folder(path)) } else { "" };
            [stem(path), name]
                .into_iter()
                .filter(|it| !it.is_empty())
                .for_each(|name| stems.entry(name).or_default().push(id));
        }
        let texts = |all: &[&str]| all.iter().map(ToString::to_string).collect::<Vec<_>>();
        let options = |condition| ResolveOptions {
            tsconfig: Some(TsconfigDiscovery::Auto),
            extensions: texts(&ENDINGS),
            extension_alias: vec![(".js".into(), texts(&[".ts", ".tsx", ".js"]))],
            condition_names: texts(&["node", condition]),
            builtin_modules: true,
            ..ResolveOptions::default()
        };
        let importing = oxc_resolver::Resolver::new(options("import"));
        let (requiring, packages) = (importing.clone_with_options(options("require")), Packages::of(index));
        Self {
            index,
            paths,
            ids,
            stems,
            checks_types: packages.any_depends_on("ts-jest"),
            packages,
            node: [importing, requiring],
        }
    }

    pub fn uses(&self, path: &str, facts: &Facts) -> Uses {
        let is_python = Kind::of(path) == Kind::Python;
        let is_spawner =
            |it: &Import| matches!(it, Import::Module(name) if SPAWNERS.contains(&name.trim_start_matches("node:")));
        let mut uses = Uses { spawns: facts.imports.iter().any(is_spawner), ..Uses::default() };
        uses.doubt = facts.is_unparsable.then(|| "cannot be parsed".into());
        for import in &facts.imports {
            match import {
                Import::Types(_) if !self.checks_types => {}
                Import::Module(name) if is_python => uses.imported.extend(self.python(path, name)),
                Import::Module(name) | Import::Types(name) => match self.script(path, name) {
                    Some(files) => uses.imported.extend(files),
                    None => uses.doubt = Some(format!("imports `{name}`, which was not found")),
                },
                Import::Starting(start) => {
                    match kind::join(kind::folder(path), kind::folder(start)).filter(|_| start.starts_with('.')) {
                        Some(folder) => uses.imported.extend(self.inside(&folder)),
                        None => uses.doubt = Some("has a computed import".into()),
                    }
                }
                Import::Mention(text) => uses.mentioned.extend(self.mentioned(path, text, uses.spawns)),
            }
        }
        if is_python {
            let above =
                kind::ancestors(path).flat_map(|folder| ["__init__.py", "conftest.py"].map(|name| (folder, name)));
            let implied = above.filter(|(_, name)| *name == "__init__.py" || stem(path).contains("test"));
            uses.imported.extend(implied.filter_map(|(folder, name)| self.id(&kind::join(folder, name)?)));
        } else if uses.spawns {
            uses.mentioned.extend(self.packages.programs().filter_map(|program| self.id(&program)));
        }
        uses
    }

    fn id(&self, path: &str) -> Option<Id> {
        self.ids.get(path).copied()
    }

    /// The files whose paths start so. They are sorted.
    fn starting(&self, start: &str) -> std::ops::Range<Id> {
        let first = self.paths.partition_point(|path| *path < start);
        first..first + self.paths[first..].partition_point(|path| path.starts_with(start))
    }

    fn inside(&self, folder: &str) -> std::ops::Range<Id> {
        self.starting(&if folder.is_empty() { String::new() } else { format!("{folder}/") })
    }

    /// The file itself, and those that differ from it by an ending, as `a.ts` or `a.ios.js` do from `a` and `a.js`.
    fn spelt(&self, path: &str) -> Vec<Id> {
        let bare = [".js", ".jsx", ".mjs", ".cjs"].iter().find_map(|ending| path.strip_suffix(ending)).unwrap_or(path);
        let fits = |id: &Id| {
            let ending = &self.paths[*id][bare.len()..];
            ENDINGS.contains(
                &[".ios", ".android", ".native", ".web"]
                    .iter()
                    .fold(ending, |it, system| it.trim_start_matches(system)),
            )
        };
        self.starting(&format!("{bare}.")).filter(fits).chain(self.id(path)).collect()
    }

    /// The files whose paths end so, but for an extension or an index file's name.
    fn ending(&self, end: &str) -> impl Iterator<Item = Id> {
        let folder = kind::folder(end);
        let named = self.stems.get(stem(end)).into_iter().flatten().copied();
        named.filter(move |id| kind::ancestors(self.paths[*id]).take(2).any(|own| own.ends_with(folder)))
    }

    /// `None` if there is no telling what the name means.
    fn script(&self, from: &str, name: &str) -> Option<Vec<Id>> {
        let name = name.split('?').next()?;
        if name.starts_with('.') {
            let Some(path) = kind::join(kind::folder(from), name) else { return Some(Vec::new()) };
            let mut files = if name.ends_with(['/', '.']) { Vec::new() } else { self.spelt(&path) };
            if files.is_empty() && self.id(&kind::join(&path, "package.json")?).is_none() {
                files = self.spelt(&kind::join(&path, "index")?);
            }
            if !files.is_empty() {
                return Some(files);
            }
        }
        let (importer, mut files, mut is_outside) = (self.index.root.join(from), Vec::new(), false);
        for resolved in self.node.iter().map(|node| node.resolve_file(&importer, name)) {
            match resolved.map(|it| it.into_path_buf()) {
                Err(ResolveError::Builtin { .. }) => return Some(files),
                Ok(path) if !path.starts_with(&self.index.root) || path.iter().any(|part| part == "node_modules") => {
                    is_outside = true
                }
                Ok(path) => match self.id(&paths::display(&self.index.root, &path)) {
                    Some(id) => files.push(id),
                    // It was built, from anything in its package.
                    None => files.extend(self.package_around(&paths::display(&self.index.root, &path))),
                },
                Err(_) => {}
            }
        }
        let package =
            name.match_indices('/').nth(usize::from(name.starts_with('@'))).map_or(name, |(at, _)| &name[..at]);
        if files.is_empty() {
            files.extend(self.packages.folder_of(package).into_iter().flat_map(|folder| self.sources(folder)));
        }
        if files.is_empty() && !is_outside && !self.packages.any_depends_on(package) && !name.contains(':') {
            // An alias from the runner's settings, such as `@/lib/cart`.
            files.extend(self.ending(name.split_once('/').filter(|_| !name.starts_with('.'))?.1));
            return Some(files).filter(|files| !files.is_empty());
        }
        Some(files)
    }

    fn package_around(&self, path: &str) -> impl Iterator<Item = Id> {
        self.sources(
            kind::ancestors(path)
                .find(|folder| self.packages.0.iter().any(|(own, _)| own == folder))
                .unwrap_or_default(),
        )
    }

    fn sources(&self, folder: &str) -> impl Iterator<Item = Id> + use<'_, 'a> {
        self.inside(folder)
            .filter(|id| Kind::of(self.paths[*id]).is_code() && !self.index.files[self.paths[*id]].facts.declares_tests)
    }

    /// Every module on the way to a dotted name. Any folder might be on Python's path.
    fn python(&self, from: &str, name: &str) -> Vec<Id> {
        let rest = name.trim_start_matches('.').replace('.', "/");
        let modules = kind::ancestors(&rest).chain([rest.as_str()]);
        let spellings = |module: &str| [format!("{module}.py"), format!("{module}/__init__.py")];
        match (name.len() - rest.len()).checked_sub(1) {
            Some(levels) => {
                let base = kind::ancestors(from).nth(levels).unwrap_or_default();
                modules.flat_map(spellings).filter_map(|file| self.id(&kind::join(base, &file)?)).collect()
            }
            None => {
                let is_module = |module: &str, id: Id| {
                    let roots = spellings(module).map(|file| self.paths[id].strip_suffix(&file));
                    roots.into_iter().flatten().any(|root| root.is_empty() || root.ends_with('/'))
                };
                modules.flat_map(|module| self.ending(module).filter(move |id| is_module(module, *id))).collect()
            }
        }
    }

    /// A path from the file's folder or from one above it. What starts programs may have put the path together.
    fn mentioned(&self, from: &str, text: &str, spawns: bool) -> Vec<Id> {
        let text = text.trim_start_matches("<rootDir>");
        let found =
            kind::ancestors(from).filter_map(|folder| kind::join(folder, text)).flat_map(|path| self.spelt(&path));
        let is_loose =
            |id: &Id| kind::name(self.paths[*id]) == kind::name(text) && (spawns || !Kind::of(text).is_code());
        found.chain(self.stems.get(stem(text)).into_iter().flatten().copied().filter(is_loose)).collect()
    }
}
