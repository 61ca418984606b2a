//! The project's `package.json` files.

use serde_json::Value;

use crate::index::Index;
use crate::kind;

/// Each with its folder.
pub struct Packages<'a>(pub Vec<(&'a str, Value)>);

impl<'a> Packages<'a> {
    pub fn of(index: &'a Index) -> Self {
        let read = |path| index.text(path).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        Self(index.named("package.json").map(|path| (kind::folder(path), read(path))).collect())
    }

    pub fn depends_on(manifest: &Value, name: &str) -> bool {
        ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"]
            .iter()
            .any(|field| manifest[field].get(name).is_some())
    }

    pub fn any_depends_on(&self, name: &str) -> bool {
        self.0.iter().any(|(_, manifest)| Self::depends_on(manifest, name))
    }

    pub fn folder_of(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(_, manifest)| manifest["name"] == name).map(|(folder, _)| *folder)
    }

    /// The files that the packages offer as commands.
    pub fn programs(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(folder, manifest)| {
            let named = manifest["bin"].as_object().into_iter().flat_map(|all| all.values());
            named.chain([&manifest["bin"]]).filter_map(|path| kind::join(folder, path.as_str()?))
        })
    }
}
