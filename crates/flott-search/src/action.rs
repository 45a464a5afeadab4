//! Rows to the actions of a bulk request.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use flott_formats::{Format, MessageEncoder};
use flott_runtime::{Error, Result};
use flott_table::{ChangeBatch, RowKind};
use serde_json::value::RawValue;

use crate::Search;
use crate::document_id::DocumentId;
use crate::index_name::IndexName;

const MAX_ID_BYTES: usize = 512;
/// About what an action takes beside its index, its id and its document.
const FRAME_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    /// Adds a document, or replaces it whole.
    Index,
    /// Merges into a document, or adds it.
    Update {
        /// Whether the cluster is told to add the same text, or is sent it twice. Ingest pipelines tell these apart.
        doc_as_upsert: bool,
        retries_on_conflict: Option<i32>,
    },
    Delete,
}

impl Operation {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Index => "index",
            Self::Update { .. } => "update",
            Self::Delete => "delete",
        }
    }
}

pub(crate) struct Action {
    pub operation: Operation,
    pub index: Arc<str>,
    /// Without one, the cluster makes one up.
    pub id: Option<Arc<str>>,
    /// One line of JSON. A delete has none.
    pub document: Vec<u8>,
    /// Why it cannot be sent.
    pub fault: Option<String>,
}

impl Action {
    /// Which document it changes, unless that is a new one.
    pub(crate) fn address(&self) -> Option<(Arc<str>, Arc<str>)> {
        Some((Arc::clone(&self.index), self.id.clone()?))
    }

    /// About its size in a request.
    pub(crate) fn bytes(&self) -> usize {
        let copies =
            if matches!(self.operation, Operation::Update { doc_as_upsert: false, .. }) { 2 } else { 1 };
        FRAME_BYTES + self.index.len() + self.id.as_deref().map_or(0, str::len) + copies * self.document.len()
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        self.write_lines(out).expect("a vector takes all bytes");
    }

    fn write_lines(&self, out: &mut Vec<u8>) -> std::io::Result<()> {
        write!(out, r#"{{"{}":{{"_index":"#, self.operation.name())?;
        serde_json::to_writer(&mut *out, &*self.index)?;
        if let Some(id) = &self.id {
            out.extend_from_slice(br#","_id":"#);
            serde_json::to_writer(&mut *out, &**id)?;
        }
        if let Operation::Update { retries_on_conflict: Some(times), .. } = self.operation {
            write!(out, r#","retry_on_conflict":{times}"#)?;
        }
        let document = &self.document[..];
        let rest: &[&[u8]] = match self.operation {
            Operation::Index => &[b"}}\n", document, b"\n"],
            Operation::Update { doc_as_upsert: true, .. } => {
                &[b"}}\n{\"doc\":", document, b",\"doc_as_upsert\":true}\n"]
            }
            Operation::Update { .. } => &[b"}}\n{\"doc\":", document, b",\"upsert\":", document, b"}\n"],
            Operation::Delete => &[b"}}\n"],
        };
        rest.iter().try_for_each(|part| out.write_all(part))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.operation == Operation::Delete { "the delete of " } else { "" };
        match &self.id {
            Some(id) => write!(out, "{what}the document '{id:.600}' in the index '{:.300}'", self.index),
            None => write!(out, "a document in the index '{:.300}'", self.index),
        }
    }
}

/// How a table's rows become documents.
pub(crate) struct DocumentLayout {
    pub connector: Search,
    pub index: IndexName,
    pub id: Option<DocumentId>,
    pub format: Format,
    pub retries_on_conflict: Option<i32>,
}

impl DocumentLayout {
    /// As Flink's connector of that name chooses.
    fn operation(&self, kind: RowKind) -> Operation {
        let is_8 = self.connector == Search::Elasticsearch8;
        if !kind.is_add() {
            Operation::Delete
        } else if self.id.is_none() || is_8 && kind == RowKind::Insert {
            Operation::Index
        } else {
            Operation::Update { doc_as_upsert: is_8, retries_on_conflict: self.retries_on_conflict }
        }
    }
}

pub(crate) struct ActionEncoder {
    layout: Arc<DocumentLayout>,
    encoder: MessageEncoder,
}

impl ActionEncoder {
    pub(crate) fn new(layout: &Arc<DocumentLayout>) -> Result<Self> {
        Ok(Self { layout: Arc::clone(layout), encoder: layout.format.message_encoder()? })
    }

    /// The actions for a batch that comes at the processing time `now`.
    pub(crate) fn encode(&mut self, batch: &ChangeBatch, now: i64) -> Result<Vec<Action>> {
        let (layout, mut documents) = (&*self.layout, Vec::with_capacity(batch.len()));
        let is_added: Vec<_> = (0..batch.len()).map(|row| batch.kind(row).is_add()).collect();
        let added = ChangeBatch::inserts(batch.columns().to_vec(), batch.len()).filter(&is_added.into())?;
        self.encoder.encode(&added, |document| documents.push(document.to_vec()))?;
        let (mut documents, mut actions) = (documents.into_iter(), Vec::<Action>::with_capacity(batch.len()));
        let (is_raw, mut name) = (layout.format.name() == "raw", String::new());
        for row in 0..batch.len() {
            name.clear();
            let mut fault = layout.index.write(&mut name, batch, row, now).err();
            let last = actions.last().map(|last| &last.index);
            let index = last.filter(|last| ***last == *name).cloned().unwrap_or_else(|| name.as_str().into());
            let id = layout.id.as_ref().map(|id| id.of(batch, row)).transpose()?;
            if id.as_ref().is_some_and(|id| id.is_empty() || id.len() > MAX_ID_BYTES) {
                fault = Some(format!("an id must have 1 to {MAX_ID_BYTES} bytes"));
            }
            let (operation, mut document) = (layout.operation(batch.kind(row)), Vec::new());
            if operation != Operation::Delete {
                document = documents.next().ok_or_else(|| Error::internal("a row has no document"))?;
                if is_raw && !make_line(&mut document) {
                    fault = Some("it is not a JSON object".to_owned());
                }
            }
            let action = Action { operation, index, id: id.map(Arc::from), document, fault };
            // An update that leaves its document in its index must not delete it first.
            let is_update =
                row > 0 && batch.kind(row - 1) == RowKind::UpdateBefore && batch.kind(row).is_add();
            actions.pop_if(|before| is_update && before.index == action.index && before.id == action.id);
            actions.push(action);
        }
        Ok(actions)
    }
}

/// Puts a JSON object on one line. Anything else could pass for further actions.
fn make_line(document: &mut [u8]) -> bool {
    let is_object =
        serde_json::from_slice::<&RawValue>(document).is_ok_and(|json| json.get().starts_with('{'));
    // In valid JSON these stand only between tokens.
    document
        .iter_mut()
        .filter(|byte| is_object && matches!(byte, b'\n' | b'\r'))
        .for_each(|byte| *byte = b' ');
    is_object
}
