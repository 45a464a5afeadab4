//! The publication, which decides whose changes the server sends. It leaves any other table out in silence.

use std::collections::{HashMap, HashSet};

use flott_database::Connection;
use flott_runtime::{Error, Result, log};
use flott_table::TableOptions;
use itertools::Itertools;

use super::SQL;
use super::catalog::{full_identity, oids};
use crate::capture::Capture;
use crate::table::SourceTable;

const DEBEZIUMS: &str = "dbz_publication";

pub(super) struct PublicationOptions {
    name: Option<String>,
    mode: Option<Creation>,
}

#[derive(Clone, Copy, PartialEq)]
enum Creation {
    AllTables,
    Filtered,
    Disabled,
}

/// What a publication sends.
pub(super) struct Publication {
    has_all_tables: bool,
    has_all_operations: bool,
    has_truncates: bool,
    is_via_root: bool,
    /// Those that have no row filter.
    tables: HashSet<u32>,
    /// For each table that it lists, the oid of that entry.
    pub members: HashMap<u32, u32>,
}

impl Publication {
    pub(super) async fn find(connection: &mut Connection, name: &str) -> Result<Option<Self>> {
        let sql = format!(
            "SELECT pubinsert AND pubupdate AND pubdelete, pubtruncate, to_jsonb(p)->>'pubviaroot', array_to_string(ARRAY(
                SELECT c.oid FROM pg_publication_tables t JOIN pg_namespace n ON n.nspname = t.schemaname
                JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
                WHERE t.pubname = p.pubname AND to_jsonb(t)->>'rowfilter' IS NULL), ' '), puballtables,
                (SELECT string_agg(prrelid || ' ' || r.oid, ' ') FROM pg_publication_rel r WHERE prpubid = p.oid)
             FROM pg_publication p WHERE pubname = {}",
            SQL.literal(name)
        );
        Ok(connection.query(&sql).await?.pop().map(|row| Self {
            has_all_operations: row.text(0) == "t",
            has_all_tables: row.text(4) == "t",
            members: row.text(5).split(' ').filter_map(|id| id.parse().ok()).tuples().collect(),
            has_truncates: row.text(1) == "t",
            is_via_root: row.text(2) == "true",
            tables: row.text(3).split(' ').filter_map(|id| id.parse().ok()).collect(),
        }))
    }

    pub(super) fn covers(&self, id: u32, partitions: Option<&[u32]>) -> bool {
        self.tables.contains(&id)
            || partitions.is_some_and(|own| own.iter().all(|id| self.tables.contains(id)))
    }

    /// Whether it lists its tables, and this is not among them.
    pub(super) fn has_left_out(&self, id: u32) -> bool {
        !self.has_all_tables && !self.tables.contains(&id) && !self.members.contains_key(&id)
    }

    pub(super) fn check_operations(&self, capture: &Capture, name: &str) -> Result<()> {
        if self.has_all_operations && (self.has_truncates || capture.skipped.contains('t')) {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "the publication {name} leaves some changes out; run ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate')",
            SQL.identifier(name)
        )))
    }
}

impl PublicationOptions {
    pub(super) fn read(options: &TableOptions) -> Result<Self> {
        let modes = [
            ("all_tables", Creation::AllTables),
            ("filtered", Creation::Filtered),
            ("disabled", Creation::Disabled),
        ];
        let name = options.get("debezium.publication.name").map(str::to_owned);
        Ok(Self { name, mode: options.choice("debezium.publication.autocreate.mode", &modes)? })
    }

    /// Finds or makes one that has the tables, and gives its name.
    pub(super) async fn provide(
        &self,
        capture: &Capture,
        connection: &mut Connection,
        slot: &str,
        tables: &mut [SourceTable],
    ) -> Result<String> {
        // Only a publication of all tables has those that come to match later.
        let is_listed = capture.schemas.is_a_list() && capture.tables.is_a_list();
        // A table that inherits may have no replica identity, and then could no longer be updated.
        let alone = |table: &SourceTable| format!("ONLY {}", table.name.quoted(SQL));
        let uncovered = |publication: &Publication| {
            let missing =
                tables.iter().filter(|table| !publication.covers(table.id, table.partitions.as_deref()));
            missing.map(alone).join(", ")
        };
        let name = match (&self.name, Publication::find(connection, DEBEZIUMS).await?) {
            (Some(name), _) => name.clone(),
            (None, shared)
                if self.mode == Some(Creation::Disabled)
                    || shared.as_ref().is_some_and(|shared| {
                        (is_listed || shared.has_all_tables) && uncovered(shared).is_empty()
                    }) =>
            {
                DEBEZIUMS.to_owned()
            }
            (None, _) => format!("flott_{slot}").chars().take(63).collect(),
        };
        let (has_all, quoted) =
            (self.mode.map_or(!is_listed, |mode| mode == Creation::AllTables), SQL.identifier(&name));
        let found = Publication::find(connection, &name).await?;
        let statement = match found.as_ref().map(uncovered) {
            None if has_all => format!("CREATE PUBLICATION {quoted} FOR ALL TABLES"),
            None => {
                format!("CREATE PUBLICATION {quoted} FOR TABLE {}", tables.iter().map(alone).format(", "))
            }
            Some(missing) if missing.is_empty() => String::new(),
            Some(missing) => format!("ALTER PUBLICATION {quoted} ADD TABLE {missing}"),
        };
        if !statement.is_empty() {
            let is_anothers = found.is_some() && self.name.is_some() && self.mode != Some(Creation::Filtered);
            if self.mode == Some(Creation::Disabled) || is_anothers {
                return Err(Error::invalid(format_args!(
                    "the publication {name} does not have all rows of {}; run {statement}",
                    capture.pattern()
                )));
            }
            if has_all && self.mode.is_none() && found.is_none() {
                check_harmless(connection).await?;
            }
            connection
                .execute(&statement)
                .await
                .map_err(|error| error.context(format_args!("have the tables' owner run {statement}")))?;
        }
        let Some(publication) = Publication::find(connection, &name).await? else { return Ok(name) };
        publication.check_operations(capture, &name)?;
        tables.iter_mut().for_each(|table| table.membership = publication.members.get(&table.id).copied());
        if publication.is_via_root
            && tables.iter().any(|table| table.partitions.is_some())
            && !capture.skipped.contains('t')
        {
            log::warn(format_args!(
                "with publish_via_partition_root, the publication {name} does not say when a partition is truncated"
            ));
        }
        // The server then says by the partitioned table's own identity whether it sends a whole old row.
        let roots = tables
            .iter()
            .filter(|table| publication.is_via_root && table.partitions.is_some() && !capture.upserts);
        let sql = format!(
            "SELECT oid::regclass FROM pg_class WHERE oid = ANY({}) AND relreplident <> 'f'",
            oids(&roots.map(|table| table.id).collect_vec())
        );
        match connection.query(&sql).await?.first().map(|row| row.text(0)) {
            Some(root) => Err(Error::invalid(format_args!(
                "the log does not have the old rows of {root}; run {}",
                full_identity(&root)
            ))),
            None => Ok(name),
        }
    }
}

/// The server refuses to update a published table that has no replica identity.
async fn check_harmless(connection: &mut Connection) -> Result<()> {
    let sql = "SELECT c.oid::regclass FROM pg_class c WHERE relkind = 'r' AND relpersistence = 'p' AND pg_relation_is_publishable(c.oid)
        AND relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid
            AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) LIMIT 1";
    let Some(table) = connection.query(sql).await?.first().map(|row| row.text(0)) else { return Ok(()) };
    Err(Error::invalid(format_args!(
        "a pattern needs a publication of all tables, with which {table} could no longer be updated; run {}, or set \
         'debezium.publication.autocreate.mode' = 'filtered' to capture only the tables that match now",
        full_identity(&table)
    )))
}
