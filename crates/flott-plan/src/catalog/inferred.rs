//! The tables that `FROM 'file'` has inferred.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex};

use flott_files::{FileSystem, GLOBS};
use flott_formats::{InferredTable, infer_table};
use flott_runtime::{Settings, lock};
use flott_table::PlanVersion;
use flott_table::types::Schema;

use crate::Result;

/// Paths, the options of their hint, and the rules to go by.
type Request = (Vec<String>, Vec<(String, String)>, PlanVersion);

/// Inference may read a whole file, and a statement is planned more than once. Clones share what they learn.
#[derive(Clone, Default)]
pub struct InferredTables {
    files: Arc<Mutex<BTreeMap<Request, Arc<InferredTable>>>>,
    /// By the options of a connector that is called as a function.
    sources: Arc<Mutex<BTreeMap<BTreeMap<String, String>, DescribedSource>>>,
}

/// What such a connector has found.
#[derive(Clone)]
pub(crate) struct DescribedSource {
    pub schema: Schema,
    pub partition_keys: Vec<usize>,
    pub primary_key: Vec<usize>,
    pub defaults: Vec<(String, String)>,
}

impl InferredTables {
    pub(crate) fn source(
        &self,
        options: &BTreeMap<String, String>,
        describe: impl FnOnce() -> Result<DescribedSource>,
    ) -> Result<DescribedSource> {
        Ok(match lock(&self.sources).entry(options.clone()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => unknown.insert(describe()?).clone(),
        })
    }

    pub(crate) fn get(&self, request: Request, settings: &Settings) -> Result<Arc<InferredTable>> {
        let mut known = lock(&self.files);
        if let Some(table) = known.get(&request) {
            return Ok(table.clone());
        }
        let ((paths, mut options, version), file_system) = (request.clone(), FileSystem::new(settings));
        let path = match file_system.split_globs(&paths).map_err(flott_runtime::Error::from)? {
            Some((root, globs)) => {
                options.push((GLOBS.to_owned(), globs));
                root.to_string()
            }
            None => paths.concat(),
        };
        let table = Arc::new(infer_table(&path, &options, &file_system, version)?);
        known.insert(request, table.clone());
        Ok(table)
    }
}
