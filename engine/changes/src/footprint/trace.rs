//! From what a browser ran and fetched to the project's files. A file is recognised by its contents, not its name.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures::StreamExt;
use rehearse_base::http;
use rehearse_base::settings::BaseUrl;
use rehearse_base::usage::{Functions, Usage};
use sourcemap::{DecodedMap, SourceMap};
use url::Url;

use super::{Footprint, Use};
use crate::index::{self, Index};
use crate::kind::{self, Kind};

const PATIENCE: Duration = Duration::from_secs(10);

struct Download {
    bytes: Vec<u8>,
    map: Option<SourceMap>,
}

/// The app's scripts and files, fetched again. One that could not be is `None`.
pub struct Downloads(HashMap<String, Option<Download>>);

async fn get(url: &Url) -> Option<Vec<u8>> {
    let response = http::client_for(url, url.host_str().is_some_and(http::is_loopback))
        .ok()?
        .get(url.clone())
        .timeout(PATIENCE)
        .send()
        .await
        .ok()?;
    Some(response.error_for_status().ok()?.bytes().await.ok()?.into())
}

async fn download(url: Url) -> Option<Download> {
    let bytes = get(&url).await?;
    let decoded = match sourcemap::locate_sourcemap_reference_slice(&bytes).ok().flatten() {
        None => None,
        Some(reference) if reference.get_url().starts_with("data:") => {
            Some(sourcemap::decode_data_url(&reference.get_url().replacen("charset=utf-8;", "", 1)).ok()?)
        }
        Some(reference) => match url.join(reference.get_url()).ok().filter(|map| map.origin() == url.origin()) {
            Some(map) => get(&map).await.and_then(|map| sourcemap::decode_slice(&map).ok()),
            None => None,
        },
    };
    let map = decoded.and_then(|decoded| match decoded {
        DecodedMap::Regular(map) => Some(map),
        DecodedMap::Index(sections) => sections.flatten().ok(),
        DecodedMap::Hermes(_) => None,
    });
    Some(Download { bytes, map })
}

fn file_name(url: &str) -> &str {
    kind::name(url.split(['?', '#']).next().unwrap_or_default())
}

impl Downloads {
    /// Asks only the app, and only for what could be a file: `names` are those of the project's.
    pub async fn fetch(usages: &[&Usage], names: &BTreeSet<String>, app: Option<&BaseUrl>) -> Self {
        let urls: BTreeSet<_> = usages.iter().flat_map(|usage| &usage.fetched).collect();
        let is_own = |url: &Url| {
            url.host_str().is_some_and(http::is_loopback) || app.is_some_and(|app| app.url().origin() == url.origin())
        };
        let is_file = |url: &&String| {
            let name = file_name(url);
            (names.contains(name) || Kind::of(name).is_code()) && !kind::extension(name).starts_with("htm")
        };
        let wanted: Vec<_> = urls
            .into_iter()
            .filter(is_file)
            .filter_map(|text| Some((text.clone(), text.parse().ok().filter(is_own)?)))
            .collect();
        let each = futures::stream::iter(wanted).map(|(text, url)| async { (text, download(url).await) });
        Self(each.buffer_unordered(8).collect().await)
    }
}

/// The offset at which each line starts, in UTF-16 units as browsers count.
fn line_starts(text: &str) -> Vec<u32> {
    let ends = text.encode_utf16().zip(1..).filter(|(unit, _)| *unit == u16::from(b'\n')).map(|(_, next)| next);
    [0].into_iter().chain(ends).collect()
}

/// Where code starts or stops having run, in order: the innermost function decides.
fn boundaries(functions: &Functions) -> Vec<(u32, bool)> {
    let mut ranges: Vec<_> =
        functions.iter().map(|(&(start, end), &ran)| (start, std::cmp::Reverse(end), ran)).collect();
    ranges.sort();
    let (mut open, mut found) = (Vec::<(u32, bool)>::new(), Vec::new());
    for (start, std::cmp::Reverse(end), ran) in
        ranges.into_iter().chain([(u32::MAX, std::cmp::Reverse(u32::MAX), true)])
    {
        while let Some((end, _)) = open.pop_if(|(end, _)| *end <= start) {
            found.push((end, open.last().is_none_or(|(_, ran)| *ran)));
        }
        open.push((end, ran));
        found.push((start, ran));
    }
    found
}

pub struct Tracer<'a> {
    index: &'a Index,
    downloads: &'a Downloads,
    by_hash: HashMap<u64, Vec<&'a str>>,
    by_name: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Tracer<'a> {
    pub fn new(index: &'a Index, downloads: &'a Downloads) -> Self {
        let mut tracer = Self { index, downloads, by_hash: HashMap::new(), by_name: HashMap::new() };
        for (path, file) in &index.files {
            tracer.by_hash.entry(file.hash).or_default().push(path);
            tracer.by_name.entry(kind::name(path)).or_default().push(path);
        }
        tracer
    }

    /// Adds to a test's footprint. `None` if a script could not be read, which leaves that incomplete.
    pub fn trace(&self, usage: &Usage, footprint: &mut Footprint) -> Option<()> {
        for url in usage.fetched.iter().chain(usage.scripts.keys().filter(|url| !usage.fetched.contains(*url))) {
            let (bytes, map) = match self.downloads.0.get(url) {
                Some(Some(Download { bytes, map })) => (Some(&bytes[..]), map.as_ref()),
                Some(None) if usage.scripts.contains_key(url) => return None,
                _ => (None, None),
            };
            let text = String::from_utf8_lossy(bytes.unwrap_or_default());
            // Without counts for exactly this text, all of it may have run.
            let length = text.trim_start_matches('\u{feff}').encode_utf16().count() as u32;
            let functions = usage.scripts.get(url).filter(|it| !usage.has_gaps && it.contains_key(&(0, length)));
            let boundaries = functions.map(boundaries).unwrap_or_default();
            let ran = |offset: u32| {
                boundaries.partition_point(|(at, _)| *at <= offset).checked_sub(1).is_none_or(|at| boundaries[at].1)
            };
            let called =
                functions.is_none_or(|it| it.iter().any(|(range, ran)| *ran && *range != (0, length)) || it.len() == 1);
            // A development server gives a source's name to what it has made of it, and the map says more.
            if !map.is_some_and(|map| map.sources().any(|source| file_name(source) == file_name(url))) {
                self.mark(footprint, url, bytes, |_| called);
            }

            let Some(map) = map else { continue };
            let (starts, mut places) = (line_starts(&text), vec![Vec::new(); map.get_source_count() as usize]);
            for token in map.tokens().filter(|it| {
                starts.get(it.get_dst_line() as usize).is_none_or(|line| ran(line.saturating_add(it.get_dst_col())))
            }) {
                places.get_mut(token.get_src_id() as usize).into_iter().for_each(|places| places.push(token.get_src()));
            }
            for ((name, source), places) in map.sources().zip(map.source_contents()).zip(places) {
                self.mark(footprint, name, source.map(str::as_bytes), |path| {
                    let (bodies, lines) =
                        (&self.index.files[path].facts.bodies, source.unwrap_or_default().split_inclusive('\n'));
                    let lines: Vec<_> =
                        lines.scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), line))).collect();
                    functions.is_none()
                        || places.iter().any(|&(line, column)| {
                            let Some((start, line)) = lines.get(line as usize) else { return true };
                            let at = (start + line.char_indices().nth(column as usize).map_or(line.len(), |(at, _)| at))
                                as u32;
                            bodies
                                .get(bodies.partition_point(|body| body.end <= at))
                                .is_some_and(|body| body.contains(&at))
                        })
                });
            }
        }
        Some(())
    }

    fn mark(&self, footprint: &mut Footprint, name: &str, contents: Option<&[u8]>, was_called: impl Fn(&str) -> bool) {
        match contents.and_then(|contents| self.by_hash.get(&index::hash(contents))) {
            Some(same) => same.iter().for_each(|path| {
                let is_idle = self.index.files[*path].facts.skeleton.is_some() && !was_called(path);
                footprint.add(self.index, path, if is_idle { Use::Loaded } else { Use::Used });
            }),
            None if name.contains("node_modules/") => {}
            None => self
                .by_name
                .get(file_name(name))
                .into_iter()
                .flatten()
                .for_each(|path| footprint.add(self.index, path, Use::Perhaps)),
        }
    }
}
