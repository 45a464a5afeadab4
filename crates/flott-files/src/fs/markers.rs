//! Files among the keys of an object store.
//!
//! Such a store has no folders, so tools mark them with objects: `name/`, `name_$folder$`, or an empty `name`. None
//! of these is a file.

use crate::{FileStatus, is_hidden};

pub(super) const MARKER_ENDING: &str = "_$folder$";

/// The files among `objects`, which come with their paths below a folder. `is_file` asks the store about one.
pub(super) fn files_among<E>(
    mut objects: Vec<(String, FileStatus)>,
    accept: &dyn Fn(&str) -> bool,
    is_file: impl Fn(&FileStatus) -> Result<bool, E>,
) -> Result<Vec<FileStatus>, E> {
    objects.sort_by(|a, b| a.0.cmp(&b.0));
    let mut files = Vec::new();
    for (path, status) in &objects {
        let name = path.rsplit('/').next().unwrap_or_default();
        if name.is_empty() || !path.split('/').all(|name| name.is_empty() || accept(name)) {
            continue;
        }
        if status.size == 0 {
            let inside = format!("{path}/");
            let next = objects.get(objects.partition_point(|(other, _)| *other < inside));
            if name.ends_with(MARKER_ENDING) || next.is_some_and(|(other, _)| other.starts_with(&inside)) {
                continue;
            }
            // A listing has no content types. Most empty files have a name that spares the request.
            let may_be_folder = !is_hidden(name) && (name.contains('=') || !name.contains('.'));
            if may_be_folder && !is_file(status)? {
                continue;
            }
        }
        files.push(status.clone());
    }
    Ok(files)
}
