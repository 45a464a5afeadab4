//! The operator of `GROUP BY` without a window, as Flink's `GroupAggFunction` with mini-batches.
//!
//! For a batch it looks up each row's group, reads the results of the groups that are touched, applies the rows, and
//! reads the results again. It emits one change for each group whose result differs, in the order of the groups' last
//! rows. So what has been emitted always adds up to the present results, and no earlier result is stored. A group that
//! loses its last row is removed. A row costs one hash lookup and a step of each call; a group costs its key and its
//! accumulators, until its time to live ends.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::interleave;
use flott_plan::aggregate::Calls;
use flott_plan::plan::EmptyTotal;
use flott_plan::rows::{RowCodec, Rows, put, take};
use flott_runtime::{
    Block, Clock, Context, DueKind, Dues, Error, Operator, Output, Paged, Pager, Position, Result, Snapshot,
    TableSpec, hash_bytes,
};
use flott_table::{ChangeBatch, RowKind};
use itertools::Itertools;

use super::input::{AggregateBatch, AggregateInput};
use super::{KeyedGroups, STATE};
use crate::store::earlier;
use crate::{TtlTracker, emit};

#[derive(Clone)]
pub(super) struct GroupSpec {
    pub calls: Calls,
    pub codec: RowCodec,
    pub schema: Arc<str>,
    pub description: String,
    pub ttl: Option<Duration>,
    pub empty_total: EmptyTotal,
    /// Whether an update comes with its `-U`.
    pub retractions: bool,
}

/// A key's stored value is when it was last written, and its group. Without keys, the one group is always in memory.
pub(super) struct GroupAggregate<In> {
    spec: GroupSpec,
    table: KeyedGroups,
    pager: Pager,
    expiry: TtlTracker,
    clock: Clock,
    ids: Vec<u32>,
    /// For each group, whether the batch at hand has touched it.
    touched: Vec<bool>,
    /// Whether this instance gives the total of no rows. That total's group is in the table once it has been given.
    owes_total: bool,
    input: PhantomData<In>,
}

/// A group that a batch changes.
struct Touched {
    group: u32,
    /// A row of the batch that has its key.
    row: u32,
    existed: bool,
}

impl<In> GroupAggregate<In> {
    pub(super) fn new(spec: GroupSpec, context: &mut Context<'_>) -> Result<Self> {
        let (expiry, description) = (TtlTracker::new(spec.ttl), &spec.description);
        let pager = context.pager(TableSpec {
            timing: &expiry.timing(),
            description,
            ..TableSpec::new(STATE, &spec.schema)
        })?;
        let owns_empty_key = context.key_groups().owner_of(hash_bytes(&[])) == context.task().subtask();
        let mut this = Self {
            table: KeyedGroups::new(&spec.calls, spec.codec.clone())?.overflowing_into(pager.overflow()),
            pager,
            expiry,
            clock: context.task().clock().clone(),
            ids: Vec::new(),
            touched: Vec::new(),
            owes_total: owns_empty_key && spec.empty_total != EmptyTotal::Never,
            input: PhantomData,
            spec,
        };
        this.restore(Self::import)?;
        this.keep_total()?;
        Ok(this)
    }

    /// An entry of format 1 is a key, when it was last written, and its group with a length before it.
    fn import(&mut self, block: &Block) -> Result<()> {
        let (mut cursor, mut ids, mut states, now) =
            (block.bytes(), Vec::new(), Vec::new(), self.clock.now());
        while !cursor.is_empty() {
            let (key, written, state): (&[u8], _, &[u8]) = take(&mut cursor)?;
            let id = self.insert_key(key)?;
            self.expiry.restore(id, written, now);
            ids.push(id);
            states.push(state);
        }
        self.table.grow();
        self.table.groups.merge(&ids, &mut states)
    }

    fn keep_total(&mut self) -> Result<()> {
        if self.spec.codec.width() == 0 { self.as_cache().load_all() } else { Ok(()) }
    }

    fn add_total(&mut self) -> Result<u32> {
        let id = self.insert_key(&[])?;
        self.table.grow();
        self.fetch(&[id], true).map(|()| id)
    }

    fn remove(&mut self, ids: &[u32]) {
        ids.iter().for_each(|&id| self.pager.remove(id, self.table.keys.key(id)));
        self.table.remove(ids);
    }

    /// Whether a group has a row in the result.
    fn exists(&self, group: u32) -> bool {
        self.table.groups.rows(group) > 0 || self.spec.empty_total == EmptyTotal::Always
    }

    fn lacks_total(&self) -> bool {
        self.owes_total && self.table.keys.is_empty()
    }

    fn emit_empty_total(&mut self, out: &mut Output<ChangeBatch>) -> Result<()> {
        if !self.lacks_total() {
            return Ok(());
        }
        let id = self.add_total()?;
        emit(ChangeBatch::inserts(self.table.groups.read(&[id])?, 1), out)
    }

    /// The groups of `self.ids`, each once, in the order of their last rows: that of Flink's last changes.
    fn touched(&mut self, had_total: bool) -> Vec<Touched> {
        self.touched.resize(self.table.keys.id_limit(), false);
        let mut touched = Vec::new();
        for (row, &group) in (0..self.ids.len() as u32).zip(&self.ids).rev() {
            if !std::mem::replace(&mut self.touched[group as usize], true) {
                touched.push(Touched { group, row, existed: had_total || self.table.groups.rows(group) > 0 });
            }
        }
        touched.iter().for_each(|touched| self.touched[touched.group as usize] = false);
        touched.reverse();
        touched
    }

    /// The changes from the results `before`, of the groups that existed, to those that there are now.
    fn changes(&self, batch: &ChangeBatch, touched: &[Touched], before: &[ArrayRef]) -> Result<ChangeBatch> {
        let exists = |touched: &&Touched| self.exists(touched.group);
        let remaining = touched.iter().filter(exists).map(|touched| touched.group).collect_vec();
        let after = self.table.groups.read(&remaining)?;
        let old_rows = Rows::encode(before, touched.iter().filter(|touched| touched.existed).count());
        let new_rows = Rows::encode(&after, remaining.len());
        let (mut kinds, mut key_rows, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (mut old, mut new) = (0, 0);
        for touched in touched {
            let mut push = |kind: RowKind| {
                kinds.push(kind);
                key_rows.push(touched.row);
                values.push(if kind.is_add() { (1, new) } else { (0, old) });
            };
            match (touched.existed, exists(&touched)) {
                (false, true) => push(RowKind::Insert),
                (true, false) => push(RowKind::Delete),
                // With a time to live even an unchanged result is sent, to keep the state downstream alive.
                (true, true) if self.expiry.is_enabled() || old_rows.row(old) != new_rows.row(new) => {
                    if self.spec.retractions {
                        push(RowKind::UpdateBefore);
                    }
                    push(RowKind::UpdateAfter);
                }
                _ => {}
            }
            old += usize::from(touched.existed);
            new += usize::from(exists(&touched));
        }
        let keys = ChangeBatch::inserts(batch.columns()[..self.spec.codec.width()].to_vec(), batch.len());
        let mut columns = keys.take(&UInt32Array::from(key_rows))?.into_columns();
        for (before, after) in before.iter().zip(&after) {
            columns.push(interleave(&[before.as_ref(), after.as_ref()], &values).map_err(Error::internal)?);
        }
        Ok(ChangeBatch::changes(columns, kinds))
    }
}

impl<In: AggregateInput> Operator for GroupAggregate<In> {
    type In = In;
    type Out = ChangeBatch;

    fn process(&mut self, input: In, _: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        let input: AggregateBatch = input.into();
        let had_total = self.spec.codec.width() == 0 && !self.table.keys.is_empty();
        let mut ids = std::mem::take(&mut self.ids);
        self.table.intern(&input.batch, &mut ids);
        self.fetch(&ids, true)?;
        self.ids = ids;
        let touched = self.touched(had_total);
        let existing =
            touched.iter().filter(|touched| touched.existed).map(|touched| touched.group).collect_vec();
        let before = self.table.groups.read(&existing)?;
        self.table.groups.absorb(&input, (0..).zip(self.ids.iter().copied()))?;
        let changes = self.changes(&input.batch, &touched, &before)?;
        let (now, mut emptied) = (self.clock.now(), Vec::new());
        for Touched { group, .. } in touched {
            if self.exists(group) {
                self.expiry.touch(group, now);
            } else {
                self.expiry.forget(group);
                emptied.push(group);
            }
        }
        self.remove(&emptied);
        emit(changes, out)
    }

    fn next_wake(&self) -> Option<i64> {
        let is_due = self.spec.empty_total == EmptyTotal::Always && self.lacks_total();
        if is_due { Some(0) } else { earlier(self.expiry.next_wake(), self.pager.next_due(DueKind::Expiry)) }
    }

    fn poll(&mut self, now: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        self.advance(DueKind::Expiry, now, |this, _| {
            let expired = this.expiry.expired(now);
            // An expired total is not taken back.
            this.owes_total &= expired.is_empty();
            this.remove(&expired);
            Ok(())
        })?;
        if self.spec.empty_total == EmptyTotal::Always { self.emit_empty_total(out) } else { Ok(()) }
    }

    fn snapshot(&mut self, _: &mut Snapshot) -> Result<()> {
        self.as_cache().store_changes()
    }

    fn finish(&mut self, out: &mut Output<ChangeBatch>) -> Result<()> {
        self.emit_empty_total(out)
    }

    fn balance_memory(&mut self) -> Result<()> {
        self.as_cache().balance()?;
        self.keep_total()
    }

    fn state_bytes(&self) -> usize {
        self.bytes()
    }
}

impl<In> Paged for GroupAggregate<In> {
    #[inline]
    fn pager(&mut self) -> &mut Pager {
        &mut self.pager
    }

    fn ids(&self) -> Vec<u32> {
        self.table.keys.ids().collect()
    }

    fn key(&self, id: u32, out: &mut Vec<u8>) -> Result<Position> {
        out.extend_from_slice(self.table.keys.key(id));
        Ok(Position::of_key(hash_bytes(self.table.keys.key(id))))
    }

    fn insert_key(&mut self, key: &[u8]) -> Result<u32> {
        Ok(self.table.keys.insert(key).0)
    }

    fn write(&self, id: u32, out: &mut Vec<u8>) -> Result<Option<Dues>> {
        put(&self.expiry.written(id), out)?;
        self.table.groups.write(id, out)?;
        Ok(Some(Dues::NONE.and(DueKind::Expiry, self.expiry.deadline(id))))
    }

    fn load(&mut self, ids: &[u32], values: &mut [&[u8]]) -> Result<()> {
        let now = self.clock.now();
        for (&id, value) in ids.iter().zip(&mut *values) {
            self.expiry.restore(id, take(value)?, now);
        }
        self.table.grow();
        self.table.groups.merge(ids, values)
    }

    fn prefetch(&self, ids: &[u32]) {
        ids.iter().for_each(|&id| flott_runtime::prefetch(self.table.keys.key(id).as_ptr()));
    }

    fn detach(&mut self) -> Result<()> {
        self.table.detach(&mut self.pager, |key| Some(hash_bytes(key)))
    }

    fn clear(&mut self) -> Result<()> {
        self.table = KeyedGroups::new(&self.spec.calls, self.spec.codec.clone())?
            .overflowing_into(self.pager.overflow());
        self.touched = Vec::new();
        self.expiry.clear();
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.table.size() + self.expiry.size() + self.touched.capacity()
    }
}
