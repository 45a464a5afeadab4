//! The state of one aggregate call over many groups.
//!
//! As with DataFusion's `GroupsAccumulator`, the caller numbers the groups, and the state is a column with a value for
//! each. A batch is one list of steps that add, retract, read and clear, taken in order, so there is one dynamic call
//! for a batch and none for a row. A function is a [`Fold`] over one group, of which [`Folded`] makes the column.
//!
//! A group costs the size of its `State` and what that points to, which is tracked at each change, so asking the size
//! takes constant time. A checkpoint holds each state in postcard's form. The same bytes serve to merge partial
//! aggregates and slices, and a restore is a merge into an empty group.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use flott_runtime::{OverflowTable, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::rows::{put, take};

/// What a [`AccumulatorStep`] does to its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccumulatorAction {
    /// Counts the row in.
    Add,
    /// Takes back a row that was added. Only for an accumulator that was made to retract.
    Retract,
    /// Appends the group's value to the result.
    Read,
    /// Makes the group empty, and frees its memory.
    Clear,
}

/// One thing to do to one group. `row` is a position in the arguments, and unused to read or clear.
#[derive(Clone, Copy, Debug)]
pub struct AccumulatorStep {
    /// What is done.
    pub action: AccumulatorAction,
    /// The row that is added or taken back.
    pub row: u32,
    /// Below the number of groups that room has been made for.
    pub group: u32,
}

/// One aggregate call's state for each of a range of groups, numbered from zero.
pub trait Accumulator: Send + Sync {
    /// Makes room for `groups` groups. New ones are empty, and none is ever dropped.
    fn grow(&mut self, groups: usize);

    /// Takes the steps in order, and gives a value for each that reads.
    fn apply(&mut self, args: &[ArrayRef], steps: &[AccumulatorStep]) -> Result<ArrayRef>;

    /// The value of each of `groups`.
    fn read(&self, groups: &[u32]) -> Result<ArrayRef>;

    /// Makes each of `groups` empty.
    fn clear(&mut self, groups: &[u32]);

    /// Appends a group's state to `out`, in a form that is stored in checkpoints.
    fn write(&self, group: u32, out: &mut Vec<u8>) -> Result<()>;

    /// Adds to each group the written state at its cursor, as rows that came later, and moves the cursor on.
    fn merge(&mut self, groups: &[u32], states: &mut [&[u8]]) -> Result<()>;

    /// The bytes of memory held.
    fn size(&self) -> usize;

    /// Lets it keep the values of large groups in `table`. The owner must never copy or merge such a group into another.
    fn overflow_into(&mut self, _table: &OverflowTable) {}

    /// Whether [`Accumulator::detach`] may have anything to do.
    fn may_detach(&self) -> bool {
        false
    }

    /// Moves the values of a large group to the overflow, and says whether it did. The group has this key, which was
    /// routed by `hash`. All that may follow is to write the groups.
    fn detach(&mut self, _group: u32, _hash: u64, _key: &[u8]) -> Result<bool> {
        Ok(false)
    }
}

/// An aggregate function, as what it does to one group. [`Folded`] makes an [`Accumulator`] of it.
pub(crate) trait Fold: Send + Sync + 'static {
    /// Stored with postcard, so its shape is fixed for good. The default is the state of no rows.
    type State: Default + Send + Sync + Serialize + DeserializeOwned;
    /// The arguments of a batch, ready to be indexed.
    type Input;
    /// Values that have been read and are not yet an array.
    type Output: Default;

    fn input(&self, args: &[ArrayRef]) -> Self::Input;

    /// The rows that take part. By default, those in which no argument is `NULL`.
    fn counted(&self, args: &[ArrayRef]) -> Option<NullBuffer> {
        args.iter().fold(None, |nulls, arg| NullBuffer::union(nulls.as_ref(), arg.logical_nulls().as_ref()))
    }

    /// Adds a row if `sign` is 1, and takes it back if it is -1.
    fn change(&self, state: &mut Self::State, input: &Self::Input, row: usize, sign: i64) -> Result<()>;

    fn merge(&self, state: &mut Self::State, later: Self::State) -> Result<()>;

    fn emit(&self, state: &Self::State, output: &mut Self::Output);

    fn finish(&self, output: Self::Output) -> Result<ArrayRef>;

    /// The bytes that a state holds outside itself. It is asked for each row, so it must not count them.
    fn heap_size(_state: &Self::State) -> usize {
        0
    }
}

/// A column of states of one [`Fold`].
pub(crate) struct Folded<F: Fold> {
    fold: F,
    states: Vec<F::State>,
    heap_size: usize,
}

impl<F: Fold> Folded<F> {
    pub(crate) fn boxed(fold: F) -> Box<dyn Accumulator> {
        Box::new(Self { fold, states: Vec::new(), heap_size: 0 })
    }

    #[inline]
    fn edit<T>(&mut self, group: u32, edit: impl FnOnce(&F, &mut F::State) -> T) -> T {
        let state = &mut self.states[group as usize];
        let before = F::heap_size(state);
        let result = edit(&self.fold, state);
        self.heap_size = self.heap_size + F::heap_size(state) - before;
        result
    }
}

impl<F: Fold> Accumulator for Folded<F> {
    fn grow(&mut self, groups: usize) {
        self.states.resize_with(groups.max(self.states.len()), F::State::default);
    }

    fn apply(&mut self, args: &[ArrayRef], steps: &[AccumulatorStep]) -> Result<ArrayRef> {
        let input = self.fold.input(args);
        let counted = self.fold.counted(args).filter(|nulls| nulls.null_count() > 0);
        let mut output = F::Output::default();
        for &AccumulatorStep { action, row, group } in steps {
            match action {
                AccumulatorAction::Add | AccumulatorAction::Retract => {
                    if counted.as_ref().is_none_or(|counted| counted.is_valid(row as usize)) {
                        let sign = if action == AccumulatorAction::Add { 1 } else { -1 };
                        self.edit(group, |fold, state| fold.change(state, &input, row as usize, sign))?;
                    }
                }
                AccumulatorAction::Read => self.fold.emit(&self.states[group as usize], &mut output),
                AccumulatorAction::Clear => self.clear(&[group]),
            }
        }
        self.fold.finish(output)
    }

    fn read(&self, groups: &[u32]) -> Result<ArrayRef> {
        let mut output = F::Output::default();
        groups.iter().for_each(|&group| self.fold.emit(&self.states[group as usize], &mut output));
        self.fold.finish(output)
    }

    fn clear(&mut self, groups: &[u32]) {
        groups.iter().for_each(|&group| self.edit(group, |_, state| *state = F::State::default()));
    }

    fn write(&self, group: u32, out: &mut Vec<u8>) -> Result<()> {
        put(&self.states[group as usize], out)
    }

    fn merge(&mut self, groups: &[u32], states: &mut [&[u8]]) -> Result<()> {
        for (&group, cursor) in groups.iter().zip(states) {
            let later = take(cursor)?;
            self.edit(group, |fold, state| fold.merge(state, later))?;
        }
        Ok(())
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<F::State>() + self.heap_size
    }
}
