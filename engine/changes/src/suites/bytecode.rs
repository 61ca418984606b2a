//! Python trusts its compiled copy of a file that has the same size and the same time in whole seconds. After two quick
//! saves it would run the earlier one.

use rehearse_base::paths;

use crate::index::Index;

/// Deletes each compiled copy that is no newer than its source.
pub fn drop_stale_bytecode(index: &Index) {
    for folder in &index.folders {
        for copy in std::fs::read_dir(folder.join("__pycache__")).into_iter().flatten().flatten() {
            let name = copy.file_name().to_string_lossy().into_owned();
            let source = folder.join(format!("{}.py", name.split('.').next().unwrap_or_default()));
            let saved = index.files.get(&paths::display(&index.root, &source)).map(|file| file.modified);
            if name.ends_with(".pyc")
                && copy.metadata().and_then(|it| it.modified()).is_ok_and(|made| Some(made) <= saved)
            {
                let _ = std::fs::remove_file(copy.path());
            }
        }
    }
}
