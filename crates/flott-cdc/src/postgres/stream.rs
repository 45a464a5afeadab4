//! Makes changes of pgoutput's messages.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use flott_database::{Connection, Fault, ReplicationReceiver};
use flott_runtime::{Error, Result};
use hashbrown::{HashMap, HashSet};
use tokio::sync::watch;

use super::catalog::{self, full_identity};
use super::feedback::Feedback;
use super::pgoutput::{Cell, Message, Relation, RowChange, Tuple};
use super::publication::Publication;
use super::{Lsn, Postgres, SQL, WalPosition, slot, unlogged};
use crate::changes::{Change, Changes, Image, Images, LogPoint, Transaction};
use crate::engine::{LogState, LogStream};
use crate::layout::Layout;
use crate::projection::Projection;
use crate::table::SourceTable;

/// The server is asked for a reply every ten seconds.
const MOST_SILENCE: Duration = Duration::from_secs(120);

pub(crate) struct WalStream {
    projection: Arc<Projection>,
    socket: ReplicationReceiver,
    feedback: Feedback,
    state: LogState<WalPosition>,
    /// `None` for one that is not captured.
    relations: HashMap<u32, Option<CapturedRelation>>,
    /// The partitions whose old rows are not logged whole. A publication may send them under their table's name.
    keyed_partitions: HashSet<u32>,
    /// The place of the partitioned table that the last message defined. If a publication sends a partition's rows
    /// under that name, the partition is defined next.
    root_just_defined: Option<usize>,
    open: Option<OpenTransaction>,
    next_check: Instant,
    heartbeat_query: Option<String>,
    /// When the last check found that a message had come since the one before.
    heard: (Instant, bool),
}

struct CapturedRelation {
    /// Its own name, which may be a partition's.
    quoted: String,
    layout: Arc<Layout>,
    /// For each column, its cell if images have one, and whether it is in the replica identity.
    cells: Vec<(Option<usize>, bool)>,
    is_partitioned: bool,
}

struct OpenTransaction {
    commit: Lsn,
    xid: u32,
    millis: i64,
    changes: u64,
}

impl WalStream {
    pub(super) async fn open(
        projection: &Arc<Projection>,
        connection: &mut Connection,
        state: LogState<WalPosition>,
        confirmed: watch::Receiver<Option<WalPosition>>,
        heartbeat_query: Option<String>,
    ) -> Result<Self> {
        let WalPosition { slot, publication, lsn, .. } = &state.position;
        // The command's grammar has no escapes but doubled quotes.
        let publication = SQL.identifier(publication).replace('\'', "''");
        let command = format!(
            "START_REPLICATION SLOT {} LOGICAL {lsn} (proto_version '1', publication_names '{publication}')",
            SQL.identifier(slot)
        );
        let started = projection.capture.database.replicate(&command).await;
        if started.is_err() {
            slot::check_unused(connection, slot).await?;
        }
        // Only now can no one else move it.
        slot::check_position(connection, &state.position).await?;
        let (socket, sender) = started?;
        Ok(Self {
            projection: Arc::clone(projection),
            socket,
            feedback: Feedback::start(sender, confirmed),
            state,
            relations: HashMap::new(),
            keyed_partitions: HashSet::new(),
            root_just_defined: None,
            open: None,
            next_check: Instant::now(),
            heartbeat_query,
            heard: (Instant::now(), true),
        })
    }

    fn reach(&mut self, lsn: Lsn) {
        self.state.position.lsn = self.state.position.lsn.max(lsn);
        self.feedback.note_received(lsn);
    }

    /// The place among the captured tables of the one that a relation is, or is a partition of.
    async fn table_of(&mut self, relation: &Relation, connection: &mut Connection) -> Result<Option<usize>> {
        let (capture, id) = (&self.projection.capture, relation.id);
        let has_it = |table: &SourceTable| {
            table.id == id || table.partitions.as_ref().is_some_and(|own| own.contains(&id))
        };
        if let Some(known) = self.state.tables.iter().position(has_it) {
            return Ok(Some(known));
        }
        let ancestor = catalog::captured_ancestor(capture, connection, id).await?;
        let Some(name) =
            ancestor.or_else(|| Some(relation.name.clone()).filter(|name| capture.matches(name)))
        else {
            let former = self.former_table_of(relation, connection).await?;
            if let Some(place) = former {
                self.projection
                    .capture
                    .unlogged_change(&self.state.tables[place].name, "has lost a partition")?;
            }
            // Rows are emitted only where the log itself says whose they are.
            return Ok(self.root_just_defined);
        };
        let (known, is_itself) =
            (self.state.tables.iter().position(|table| table.name == name), name == relation.name);
        match known {
            Some(place) if !is_itself => {
                // It must be known before its rows are emitted, or it could be dropped unnoticed.
                self.check_catalog(connection).await?;
                let partitions = Arc::make_mut(&mut self.state.tables)[place].partitions.as_mut();
                partitions.filter(|known| !known.contains(&id)).into_iter().for_each(|known| known.push(id));
                return Ok(known);
            }
            Some(_) => capture.unlogged_change(&name, "has been made anew")?,
            None if id <= self.state.position.newest_table
                || matches!(self.relations.get(&id), Some(None)) =>
            {
                capture.unlogged_change(&name, "has had another name")?;
            }
            None => {}
        }
        // Its columns are yet to come from the log.
        let table = catalog::describe(connection, &name)
            .await?
            .unwrap_or_else(|| SourceTable { name, ..SourceTable::default() });
        let table = SourceTable { id: if is_itself { id } else { table.id }, columns: Vec::new(), ..table };
        let tables = Arc::make_mut(&mut self.state.tables);
        match known {
            Some(known) => tables[known] = table,
            None => tables.push(table),
        }
        Ok(Some(known.unwrap_or(tables.len() - 1)))
    }

    /// The place of the table whose partition a relation was, if it has come and gone since the catalog was last read.
    async fn former_table_of(
        &mut self,
        relation: &Relation,
        connection: &mut Connection,
    ) -> Result<Option<usize>> {
        let is_alike = |table: &SourceTable| {
            table.partitions.is_some()
                && table.columns.len() == relation.attributes.len()
                && relation.attributes.iter().all(|(name, ..)| table.find(name).is_some())
        };
        let is_new =
            relation.id > self.state.position.newest_table && !self.relations.contains_key(&relation.id);
        let alike = self.state.tables.iter().position(is_alike).filter(|_| is_new);
        if self.root_just_defined.is_some() || alike.is_none() {
            return Ok(self.root_just_defined);
        }
        let publication = Publication::find(connection, &self.state.position.publication).await?;
        Ok(alike.filter(|_| publication.is_some_and(|publication| publication.has_left_out(relation.id))))
    }

    async fn check_catalog(&mut self, connection: &mut Connection) -> Result<()> {
        let partitions = unlogged::check(
            &self.projection,
            connection,
            &self.state.position.publication,
            &self.state.tables,
        )
        .await?;
        for (place, partitions) in partitions.into_iter().enumerate() {
            if self.state.tables[place].partitions.as_ref().is_some_and(|known| *known != partitions) {
                Arc::make_mut(&mut self.state.tables)[place].partitions = Some(partitions);
            }
        }
        Ok(())
    }

    async fn define(&mut self, relation: Relation, connection: &mut Connection) -> Result<()> {
        let Some(place) = self.table_of(&relation, connection).await? else {
            self.relations.insert(relation.id, None);
            return Ok(());
        };
        let known = &self.state.tables[place];
        let mut table = SourceTable {
            columns: catalog::columns(connection, &relation.attributes).await?,
            ..known.clone()
        };
        self.projection.check_alteration(known, &table)?;
        let names =
            |table: &SourceTable| table.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>();
        if table.id == relation.id && !known.columns.is_empty() && names(known) != names(&table) {
            let publication = &self.state.position.publication;
            unlogged::check(&self.projection, connection, publication, std::slice::from_ref(known)).await?;
            if table.primary_key.iter().any(|name| table.find(name).is_none()) {
                let key = catalog::describe(connection, &table.name).await?.map(|now| now.primary_key);
                table.primary_key =
                    key.filter(|key| key.iter().all(|name| table.find(name).is_some())).unwrap_or_default();
            }
        }
        let (layout, is_own) = (Layout::new(&self.projection, table.clone())?, table.id == relation.id);
        if is_own || relation.has_full_identity {
            self.keyed_partitions.remove(&relation.id);
        } else {
            self.keyed_partitions.insert(relation.id);
        }
        let cells = relation
            .is_key
            .iter()
            .enumerate()
            .map(|(column, &is_key)| (layout.sources.binary_search(&column).ok(), is_key));
        let (quoted, is_partitioned) = (relation.name.quoted(SQL), is_own && table.partitions.is_some());
        self.relations.insert(
            relation.id,
            Some(CapturedRelation { quoted, cells: cells.collect(), layout, is_partitioned }),
        );
        if *known != table {
            Arc::make_mut(&mut self.state.tables)[place] = table;
        }
        Ok(())
    }

    fn change(
        &mut self,
        RowChange { relation, is_update, old, new }: RowChange<'_>,
        changes: &mut Changes,
    ) -> Result<()> {
        let (Some(relation), Some(open)) = (self.relations.get(&relation), &mut self.open) else {
            return Err(damaged());
        };
        let Some(relation) = relation else { return Ok(()) };
        open.changes += 1;
        match &mut self.state.position.partial {
            Some((commit, read)) if *commit == open.commit && *read >= open.changes => return Ok(()),
            partial => *partial = Some((open.commit, open.changes)),
        }
        if old.map(|(tuple, _)| tuple).iter().chain(&new).any(|tuple| tuple.width() != relation.cells.len()) {
            return Err(damaged());
        }
        let is_whole = old.is_some_and(|(tuple, is_whole)| {
            is_whole
                && !(relation.is_partitioned
                    && !self.keyed_partitions.is_empty()
                    && relation.has_only_key(tuple))
        });
        let (layout, images, upserts) =
            (&relation.layout, &mut changes.images, self.projection.capture.upserts);
        let has_keys = || {
            relation
                .cells
                .iter()
                .all(|(cell, is_key)| *is_key || cell.is_none_or(|cell| !layout.keys.contains(&cell)))
        };
        if (is_update || new.is_none()) && !is_whole && !(upserts && has_keys()) {
            return Err(relation.lacks("the old row"));
        }
        let before = old.map(|(tuple, _)| relation.push(tuple, None, images)).transpose()?;
        let after = new
            .map(|tuple| relation.push(tuple, before.map(|before| (before, is_whole)), images))
            .transpose()?;
        let transaction = Transaction { point: open.commit.point(), xid: open.xid };
        changes.list.push(Change {
            layout: Arc::clone(layout),
            before,
            after,
            is_update,
            transaction,
            millis: open.millis,
        });
        Ok(())
    }
}

impl CapturedRelation {
    /// `old` has the values that an update has left as they were: all, or those of the key.
    #[inline]
    fn push(&self, tuple: Tuple<'_>, old: Option<(Image, bool)>, images: &mut Images) -> Result<Image> {
        let image = images.next_image();
        for (value, &(cell, is_key)) in tuple.zip(&self.cells) {
            match (cell, value, old) {
                (None, ..) => {}
                (_, Cell::Text(text), _) => images.push(Some(text)),
                (_, Cell::Null, _) => images.push(None),
                (Some(cell), Cell::Unchanged, Some((old, is_whole))) if is_whole || is_key => {
                    images.push_copy(old, cell)
                }
                (Some(cell), Cell::Unchanged, _) => {
                    let name = &self.layout.table.columns[self.layout.sources[cell]].name;
                    return Err(self.lacks(&format!("the large value of `{name}`")));
                }
            }
        }
        Ok(image)
    }

    fn has_only_key(&self, tuple: Tuple<'_>) -> bool {
        let table = &self.layout.table;
        tuple
            .zip(&table.columns)
            .all(|(cell, column)| cell == Cell::Null || table.primary_key.contains(&column.name))
    }

    fn lacks(&self, what: &str) -> Error {
        let partitions = if self.is_partitioned { " for each of its partitions too" } else { "" };
        Error::invalid(format_args!(
            "the log does not have {what} for a change of {}; run {}{partitions}, empty the sinks and start over with --fresh",
            self.layout.table.name,
            full_identity(&self.quoted)
        ))
    }
}

fn damaged() -> Error {
    Error::bad_input("the server has sent a message that is not pgoutput's")
}

impl LogStream<Postgres> for WalStream {
    type Message = Bytes;

    async fn receive(&mut self) -> Result<Bytes> {
        self.socket.receive().await
    }

    async fn apply(&mut self, data: Bytes, connection: &mut Connection, changes: &mut Changes) -> Result<()> {
        self.heard.1 = true;
        let message = Message::parse(&data).ok_or_else(damaged)?;
        let root = match &message {
            Message::Relation(relation) => self
                .state
                .tables
                .iter()
                .position(|table| table.id == relation.id && table.partitions.is_some()),
            // A partition's types may be defined before it.
            Message::KeepAlive(_) | Message::Other => self.root_just_defined,
            _ => None,
        };
        match message {
            Message::KeepAlive(lsn) if self.open.is_none() => self.reach(lsn),
            Message::Begin { commit, millis, xid } => {
                self.open = Some(OpenTransaction { commit, xid, millis, changes: 0 })
            }
            Message::Commit { end } => {
                self.open = None;
                self.state.position.partial.take_if(|(commit, _)| *commit < end);
                self.reach(end);
            }
            Message::Relation(relation) => self.define(relation, connection).await?,
            Message::Change(change) => self.change(change, changes)?,
            Message::Truncate(ids) => {
                for relation in ids.iter().filter_map(|id| self.relations.get(id)?.as_ref()) {
                    self.projection
                        .capture
                        .unlogged_change(&relation.layout.table.name, "has been truncated")?;
                }
            }
            Message::KeepAlive(_) | Message::Other => {}
        }
        self.root_just_defined = root;
        Ok(())
    }

    async fn check(&mut self, connection: &mut Connection) -> Result<()> {
        let (capture, now) = (&self.projection.capture, Instant::now());
        if std::mem::take(&mut self.heard.1) {
            self.heard.0 = now;
        } else if now > self.heard.0 + MOST_SILENCE {
            return Err(Fault::Transient.error(format_args!("it has been silent for {MOST_SILENCE:?}")));
        }
        if now < self.next_check {
            return Ok(());
        }
        self.next_check = now + capture.heartbeat;
        self.check_catalog(connection).await?;
        match &self.heartbeat_query {
            Some(query) => connection
                .execute(query)
                .await
                .map(drop)
                .map_err(|error| error.context("cannot run 'debezium.heartbeat.action.query'")),
            None => Ok(()),
        }
    }

    fn state(&self) -> LogState<WalPosition> {
        self.state.clone()
    }

    fn origin(&self) -> u64 {
        0
    }

    fn reached(&self) -> LogPoint {
        self.state.position.lsn.point()
    }
}
