//! What all joins share: finding which stored rows match the rows of a batch, and making joined rows.
//!
//! A side is 0 for the left and 1 for the right. A join lists the stored candidates of each row in [`Matches`], about a
//! batch of pairs at a time, though all of one row's come together. What the condition has beyond equal keys is then
//! evaluated on those pairs as columns, for which only the leading, tested columns of a stored row are decoded.
//! [`Joined`] collects the result as positions and ids, and decodes whole rows only when it emits, so a stored row must
//! not be freed before that.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::DataType;
use flott_plan::expr::Evaluator;
use flott_plan::plan::JoinKind;
use flott_plan::rows::RowCodec;
use flott_runtime::{Error, Output, Result};
use flott_table::{ChangeBatch, RowKind};

use crate::store::{NONE, RowLayout};
use crate::{BATCH_ROWS, emit};

/// One side's rows. Those columns that the condition reads come first, so it decodes no others.
#[derive(Clone)]
pub(super) struct SideLayout {
    pub rows: RowLayout,
    /// Finds the row of a retraction that equals none.
    pub identity: Option<RowLayout>,
    pub types: Vec<DataType>,
    pub tested_width: usize,
    /// The key columns in which `NULL` matches nothing.
    pub strict: Vec<usize>,
}

/// When two rows match, and what the join gives for them.
#[derive(Clone)]
pub(super) struct JoinSpec {
    pub kind: JoinKind,
    pub sides: [SideLayout; 2],
    /// What must hold besides equal keys, over the tested columns of the left and then the right.
    pub condition: Option<Evaluator>,
}

/// The stored rows that match some of a batch's rows.
#[derive(Default)]
pub(super) struct Matches {
    rows: Range<usize>,
    /// For each pair, the batch's row and the stored one.
    probes: Vec<u32>,
    stored: Vec<u32>,
}

impl Matches {
    /// One of the batch's rows, with the stored rows from zero on as its candidates.
    pub(super) fn of_row(row: usize, candidates: usize) -> Self {
        Self {
            rows: row..row + 1,
            probes: vec![row as u32; candidates],
            stored: (0..candidates as u32).collect(),
        }
    }

    /// Each of the batch's rows that was looked at, with its matches.
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &[u32])> {
        let mut start = 0;
        self.rows.clone().map(move |row| {
            let count = self.probes[start..].iter().take_while(|&&probe| probe as usize == row).count();
            start += count;
            (row, &self.stored[start - count..start])
        })
    }

    /// Moves on to the next rows of a batch of `len`, as many as give about a batch of pairs, and has
    /// `candidates` append the stored rows that each may match. Returns whether any rows were left.
    pub(super) fn gather(&mut self, len: usize, mut candidates: impl FnMut(usize, &mut Vec<u32>)) -> bool {
        self.probes.clear();
        self.stored.clear();
        self.rows.start = self.rows.end;
        while self.rows.end < len && self.stored.len() < BATCH_ROWS {
            candidates(self.rows.end, &mut self.stored);
            self.probes.resize(self.stored.len(), self.rows.end as u32);
            self.rows.end += 1;
        }
        !self.rows.is_empty()
    }
}

impl JoinSpec {
    /// Whether the join gives pairs of rows, and not just the left's.
    pub(super) fn gives_pairs(&self) -> bool {
        !matches!(self.kind, JoinKind::Semi | JoinKind::Anti)
    }

    /// Whether a row of this side is in the result without a partner.
    #[inline]
    pub(super) fn stands_alone(&self, side: usize, matched: bool) -> bool {
        match (self.kind, side) {
            (JoinKind::Semi, 0) => matched,
            (kind, side) if kind.keeps_unmatched(side) => !matched,
            _ => false,
        }
    }

    /// Whether it matters to the result that a row of this side has a match.
    pub(super) fn counts_matches(&self, side: usize) -> bool {
        self.stands_alone(side, true) || self.stands_alone(side, false)
    }

    /// Says of a row whether its key can equal any.
    pub(super) fn matchable(&self, side: usize, batch: &ChangeBatch) -> impl Fn(usize) -> bool + use<> {
        let nulls = self.sides[side].strict.iter().map(|&column| batch.column(column).logical_nulls());
        let nulls = nulls.fold(None, |all, nulls| NullBuffer::union(all.as_ref(), nulls.as_ref()));
        move |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// Drops the pairs that fail the condition. `batch` is of `side`, and `stored` gives the other's rows.
    pub(super) fn test<'a>(
        &self,
        side: usize,
        batch: &ChangeBatch,
        matches: &mut Matches,
        stored: impl Fn(u32) -> &'a [u8],
    ) -> Result<()> {
        let Some(condition) = &self.condition else { return Ok(()) };
        let other = &self.sides[1 - side];
        let codec = RowCodec::new(other.types[..other.tested_width].iter().cloned());
        let mut kept = 0;
        for start in (0..matches.stored.len()).step_by(BATCH_ROWS) {
            let pairs = start..matches.stored.len().min(start + BATCH_ROWS);
            let own =
                take_rows(&batch.columns()[..self.sides[side].tested_width], &matches.probes[pairs.clone()])?;
            let others = codec.decode(matches.stored[pairs.clone()].iter().map(|&id| stored(id)))?;
            let passed =
                condition.test(&ChangeBatch::inserts(side_by_side(side, own, others), pairs.len()))?;
            for pair in passed.values().set_indices() {
                matches.probes[kept] = matches.probes[start + pair];
                matches.stored[kept] = matches.stored[start + pair];
                kept += 1;
            }
        }
        matches.probes.truncate(kept);
        matches.stored.truncate(kept);
        Ok(())
    }
}

/// Rows of the result: each a row of one side's batch, a stored row of the other side, or both.
pub(super) struct Joined<'a> {
    pairing: &'a JoinSpec,
    side: usize,
    batch: &'a [ArrayRef],
    probes: Vec<u32>,
    stored: Vec<u32>,
    kinds: Vec<RowKind>,
}

impl<'a> Joined<'a> {
    /// `batch` may have no columns if none of its rows will be given.
    pub(super) fn new(pairing: &'a JoinSpec, side: usize, batch: &'a [ArrayRef]) -> Self {
        Self { pairing, side, batch, probes: Vec::new(), stored: Vec::new(), kinds: Vec::new() }
    }

    /// Adds a row. The absent side is [`NONE`].
    #[inline]
    pub(super) fn push(&mut self, kind: RowKind, probe: u32, stored: u32) {
        self.probes.push(probe);
        self.stored.push(stored);
        self.kinds.push(kind);
    }

    pub(super) fn is_full(&self) -> bool {
        self.kinds.len() >= BATCH_ROWS
    }

    /// Emits the rows so far.
    pub(super) fn emit<'b>(
        &mut self,
        stored: impl Fn(u32) -> &'b [u8],
        out: &mut Output<ChangeBatch>,
    ) -> Result<()> {
        if self.kinds.is_empty() {
            return Ok(());
        }
        let is_given = |side| side == 0 || self.pairing.gives_pairs();
        let own = if !is_given(self.side) {
            Vec::new()
        } else if self.batch.is_empty() {
            self.pairing.sides[self.side]
                .types
                .iter()
                .map(|ty| new_null_array(ty, self.kinds.len()))
                .collect()
        } else {
            take_rows(self.batch, &self.probes)?
        };
        let others = if is_given(1 - self.side) {
            let codec = &self.pairing.sides[1 - self.side].rows.codec;
            let nulls = codec.nulls();
            codec.decode(self.stored.iter().map(|&id| if id == NONE { &nulls } else { stored(id) }))?
        } else {
            Vec::new()
        };
        self.probes.clear();
        self.stored.clear();
        emit(ChangeBatch::changes(side_by_side(self.side, own, others), std::mem::take(&mut self.kinds)), out)
    }
}

/// The change of the same sign that does not promise a counterpart.
pub(super) fn unpaired(kind: RowKind) -> RowKind {
    if kind.is_add() { RowKind::Insert } else { RowKind::Delete }
}

fn side_by_side(side: usize, own: Vec<ArrayRef>, others: Vec<ArrayRef>) -> Vec<ArrayRef> {
    if side == 0 { [own, others] } else { [others, own] }.concat()
}

/// The rows at these positions, and `NULL`s for [`NONE`].
fn take_rows(columns: &[ArrayRef], rows: &[u32]) -> Result<Vec<ArrayRef>> {
    let positions: UInt32Array = if rows.contains(&NONE) {
        rows.iter().map(|&row| (row != NONE).then_some(row)).collect()
    } else if rows.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
        return Ok(columns.iter().map(|column| column.slice(rows[0] as usize, rows.len())).collect());
    } else {
        rows.to_vec().into()
    };
    columns.iter().map(|column| take(column, &positions, None).map_err(Error::internal)).collect()
}
