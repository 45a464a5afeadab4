//! `'connector' = 'elasticsearch-7'` and its kin.

use std::sync::Arc;

use flott_formats::Format;
use flott_io::reactor;
use flott_runtime::{Commit, Endpoint, Error, Result, Sink, SinkIdentity, Task};
use flott_table::ChangeBatch;
use flott_table::connector::{
    ChangelogMode, Connector, TableDefinition, TableSink, TableWriter, WriteRequest,
};

use crate::action::DocumentLayout;
use crate::cluster::Cluster;
use crate::document_id::DocumentId;
use crate::index_name::IndexName;
use crate::options::BulkOptions;
use crate::writer::SearchWriter;

/// One of Flink's connectors for Elasticsearch and OpenSearch. All take the same options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Search {
    /// `elasticsearch-7`.
    Elasticsearch7,
    /// `elasticsearch-8`, where an insert replaces a whole document.
    Elasticsearch8,
    /// `opensearch`.
    OpenSearch1,
    /// `opensearch-2`.
    OpenSearch2,
    /// `opensearch-3`.
    OpenSearch3,
}

impl Search {
    /// Each of them.
    pub const ALL: [Self; 5] =
        [Self::Elasticsearch7, Self::Elasticsearch8, Self::OpenSearch1, Self::OpenSearch2, Self::OpenSearch3];

    /// What `'connector'` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Elasticsearch7 => "elasticsearch-7",
            Self::Elasticsearch8 => "elasticsearch-8",
            Self::OpenSearch1 => "opensearch",
            Self::OpenSearch2 => "opensearch-2",
            Self::OpenSearch3 => "opensearch-3",
        }
    }

    pub(crate) fn is_elasticsearch(self) -> bool {
        matches!(self, Self::Elasticsearch7 | Self::Elasticsearch8)
    }
}

impl Connector for Search {
    fn sink(&self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        let options = &table.options;
        let name = options.get("format").unwrap_or("json");
        if !["json", "raw"].contains(&name) {
            return Err(Error::invalid(format_args!(
                "a document is JSON, so 'format' must be 'json' or 'raw', and not '{name}'"
            )));
        }
        let format = Format::named(name, table, "format", &table.schema)?;
        options.tolerate("lookup.");
        let layout = DocumentLayout {
            connector: *self,
            index: IndexName::new(table, *self)?,
            id: DocumentId::new(table)?,
            format,
            retries_on_conflict: options
                .number::<i32>("sink.retry-on-conflicts")?
                .filter(|&times| times >= 0),
        };
        Ok(Arc::new(SearchSink {
            cluster: Arc::new(Cluster::new(options)?),
            bulk: BulkOptions::new(table)?,
            moves_documents: layout.index.column().is_some_and(|column| !table.primary_key.contains(&column)),
            layout: Arc::new(layout),
            parallelism: table.parallelism("sink.parallelism")?,
        }))
    }
}

#[derive(Clone)]
pub(crate) struct SearchSink {
    pub cluster: Arc<Cluster>,
    pub layout: Arc<DocumentLayout>,
    pub bulk: BulkOptions,
    /// Whether an update can change a document's index. The old row then says where to delete it.
    moves_documents: bool,
    parallelism: Option<usize>,
}

impl TableSink for SearchSink {
    fn changelog_mode(&self, produced: ChangelogMode) -> ChangelogMode {
        produced.min(if self.layout.id.is_none() || self.layout.index.follows_clock() {
            ChangelogMode::Append
        } else if self.moves_documents {
            ChangelogMode::Retract
        } else {
            ChangelogMode::Upsert
        })
    }

    fn deletes_by_key(&self) -> bool {
        !self.moves_documents
    }

    fn writer(&self, request: WriteRequest) -> Result<TableWriter> {
        request.refuse_overwrite(self.layout.connector.name())?;
        // One name for all, so that a job can follow its cluster's upgrade.
        Ok(TableWriter::new("search", self.clone(), self.parallelism))
    }
}

impl Sink for SearchSink {
    type Record = ChangeBatch;
    type Pending = ();
    type Memory = ();
    type Writer = SearchWriter;

    fn writer(&self, _: &SinkIdentity, task: &Task) -> Result<SearchWriter> {
        SearchWriter::new(self, task)
    }

    fn commit(&self, (): &mut (), _: Commit<'_, ()>) -> Result<()> {
        Ok(())
    }

    fn waits_for_commit(&self) -> bool {
        false
    }

    /// Hosts come and go, so the cluster and the index are known by their uuids, where the user may see those.
    fn endpoint(&self) -> Result<Endpoint> {
        let index = &self.layout.index;
        let mut endpoint = Endpoint::at(format_args!("the index {index}"));
        let root = reactor::block_on(self.cluster.describe(&[]))?;
        if let Some(uuid) = root["cluster_uuid"].as_str().filter(|&uuid| uuid != "_na_") {
            endpoint = endpoint.with_fact("the cluster's uuid", uuid);
        }
        if let Some(name) = index.fixed() {
            // An alias answers under the names of its indices, which may change.
            let found = reactor::block_on(self.cluster.describe(&[name, "_settings", "index.uuid"]))?;
            if let Some(uuid) = found[name]["settings"]["index"]["uuid"].as_str() {
                endpoint = endpoint.with_fact("the index's uuid", uuid);
            }
        }
        Ok(endpoint)
    }
}
