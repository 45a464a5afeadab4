//! Declares the keyed state that can be larger than memory, and restores this instance's key groups of it.

use std::sync::Arc;

use flott_state::{CacheAccount, Layout};

use super::context::{Context, DeclaredTable};
use crate::state::overflow::OVERFLOW;
use crate::state::schema::check_storable;
use crate::state::stored::{StateKind, StoredState};
use crate::state::stored_table::{SegmentFolder, StoredTable};
use crate::state::write_ahead::WriteAhead;
use crate::{Error, OverflowTable, Pager, Result, StateTable, StoredBlock};

/// What an operator says of one of its tables.
#[derive(Clone, Copy)]
pub struct TableSpec<'a> {
    /// Unique in the operator.
    pub name: &'a str,
    /// As for [`Context::keyed_state`].
    pub schema: &'a str,
    /// How its records sort. It must never change for this schema.
    pub layout: Layout,
    /// What its keys' due times depend on, such as a time to live. If that has changed, all keys are written again.
    pub timing: &'a str,
    /// How to show its keys and values to people, for whoever reads [`StoredKeys`](crate::StoredKeys).
    pub description: &'a str,
}

impl<'a> TableSpec<'a> {
    /// By key, with no description.
    pub fn new(name: &'a str, schema: &'a str) -> Self {
        Self { name, schema, layout: Layout::ByKey, timing: "", description: "" }
    }
}

/// A table, with what the checkpoint held of it.
pub struct RestoredTable {
    /// It has this instance's keys of a checkpoint of format 2.
    pub table: StateTable,
    /// Those of a checkpoint of format 1.
    pub blocks: Vec<StoredBlock>,
    /// For what the operator holds of it in memory.
    pub account: CacheAccount,
    is_retimed: bool,
}

impl Context<'_> {
    /// Declares a table whose cache is [`Paged`](crate::Paged), and one for the parts of its large keys.
    pub fn pager(&mut self, spec: TableSpec<'_>) -> Result<Pager> {
        let RestoredTable { table, blocks, account, is_retimed } = self.state_table(spec)?;
        let name = format!("{}{OVERFLOW}", spec.name);
        let overflow = OverflowTable(self.state_table(TableSpec::new(&name, spec.schema))?.table);
        let write_ahead = WriteAhead::new(self.snapshot_interval, self.spare_time.clone());
        Ok(Pager::new(
            Arc::clone(&self.task.name),
            (table, overflow),
            account,
            blocks,
            is_retimed,
            write_ahead,
        ))
    }

    /// [`Context::pager`], for state that can spill but that no checkpoint holds.
    pub fn unstored_pager(&mut self) -> Pager {
        let [table, overflow] = [(); 2].map(|()| self.add_table(None, TableSpec::new("", "")));
        let account = self.environment.account(self.task.waker.clone());
        let (tables, never) =
            ((table, OverflowTable(overflow)), WriteAhead::new(None, self.spare_time.clone()));
        Pager::new(Arc::clone(&self.task.name), tables, account, Vec::new(), false, never)
    }

    /// Declares a table that the operator reads and writes itself.
    pub fn state_table(&mut self, spec: TableSpec<'_>) -> Result<RestoredTable> {
        let stored = self.declare_keyed(spec.name, StateKind::Table, spec.schema)?;
        let (table, mut is_retimed) = (self.add_table(Some(self.declared.len() - 1), spec), false);
        for state in &stored {
            let Some(former) = StoredTable::of(state)? else { continue };
            is_retimed |= former.timing != spec.timing;
            table.next_numbers(former.sequence.saturating_sub(table.next_numbers(0)));
            self.download(&table, state, &former).map_err(Error::of_checkpoint)?;
        }
        table.store().flush()?;
        let mut account = self.environment.account(self.task.waker.clone());
        // A job without checkpoints may have types that could not be read back.
        if self.declared.iter().any(|state| check_storable(state).is_err()) {
            account.pin();
        }
        Ok(RestoredTable { table, blocks: self.own_blocks(&stored), account, is_retimed })
    }

    fn add_table(&mut self, state: Option<usize>, spec: TableSpec<'_>) -> StateTable {
        let table =
            StateTable::new(self.environment, spec.layout, self.key_groups.hashes_of(self.task.subtask));
        let (timing, description) = (spec.timing.to_owned(), spec.description.to_owned());
        self.tables.push(DeclaredTable { table: table.clone(), state, timing, description });
        table
    }

    fn download(&self, table: &StateTable, state: &StoredState, former: &StoredTable) -> Result<()> {
        let location = self.restored.map_or("", |restored| &restored.segments);
        let folder =
            SegmentFolder { storage: self.options.storage(location)?, location, is_own: self.resumes_own };
        for run in &former.runs {
            let own = run.iter().filter(|entry| former.layout.overlaps(&entry.info, &table.hashes()));
            table.store().restore(
                own.map(|entry| folder.open(state, entry)),
                former.layout,
                &table.hashes(),
            )?;
        }
        Ok(())
    }
}
