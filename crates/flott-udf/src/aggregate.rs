//! The accumulators of a function in a host.
//!
//! Flott keeps each as bytes, so they are checkpointed, spilled and moved like any other, and a host that dies loses
//! nothing. A batch sends the groups that it touches with its steps, and gets back those that have changed. A `MapView` or
//! a `ListView` is kept entry by entry, a list under its positions. A small one travels whole. Of a large one the host
//! fetches the entries that the function asks for, so a row does not cost the size of its group.
//!
//! A group is sent as a flag, and if it has had a row, its bytes and a list of views: each its size, and a flag before a list
//! of keys and values. A step is three numbers: an action, a row or the group to merge from, and a group.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::compute::concat;
use flott_plan::aggregate::{Accumulator, AccumulatorAction, AccumulatorStep};
use flott_plan::rows::{put, take};
use flott_runtime::{Error, Result};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::function::HostedCall;
use crate::protocol::{FieldCursor, Fields, Request, malformed};

/// Fetching one entry costs about as much as sending this many.
const MOST_ENTRIES_SENT: usize = 64;
const GROUPS_AT_ONCE: usize = 8192;
/// About what an entry of a view costs beside its bytes.
const ENTRY_BYTES: usize = 96;

/// After those of [`AccumulatorAction`].
const MERGE: usize = 4;

type View = IndexMap<Box<[u8]>, Box<[u8]>>;

/// Checkpoints hold it, so its shape is fixed for good.
#[derive(Default, Serialize, Deserialize)]
struct GroupState {
    accumulator: Box<[u8]>,
    views: Vec<View>,
    view_bytes: usize,
}

/// `None` until it has had a row.
type Group = Option<Box<GroupState>>;

pub(crate) struct HostedAccumulator {
    call: Arc<HostedCall>,
    title: Arc<str>,
    groups: Vec<Group>,
    heap_size: usize,
}

impl HostedAccumulator {
    pub(crate) fn boxed(call: Arc<HostedCall>, title: Arc<str>) -> Box<dyn Accumulator> {
        Box::new(Self { call, title, groups: Vec::new(), heap_size: 0 })
    }

    /// Has the host take the steps, whose groups are positions in `groups`. Gives what they read, and the changes.
    fn run(
        &self,
        args: &[ArrayRef],
        rows: usize,
        groups: &[&Group],
        steps: &[[usize; 3]],
    ) -> Result<(ArrayRef, Vec<u8>)> {
        let mut message = self.call.message(Request::Aggregate, args, rows)?;
        message.number(groups.len());
        for group in groups {
            message.flag(group.is_some());
            group.iter().for_each(|state| state.send(&mut message));
        }
        message.number(steps.len());
        steps.iter().flatten().copied().fold(&mut message, Fields::number);
        let fetch = |wanted: &mut FieldCursor, entries: &mut Fields| {
            let (group, view) = (wanted.number()?, wanted.number()?);
            let view = groups.get(group).and_then(|group| group.as_ref()?.views.get(view));
            let view = view.ok_or_else(|| malformed("it asks for a view that is not there"))?;
            match wanted.optional(FieldCursor::bytes)? {
                Some(key) => send_entries(view.get_key_value(key).into_iter(), entries),
                None => send_entries(view.iter(), entries),
            }
            Ok(())
        };
        let answer = self.call.ask(message, &fetch, |changes| Ok(changes.0.to_vec()));
        answer.map_err(|error| error.context(format_args!("{} failed", self.title)))
    }

    /// For each group a byte says whether it is the same, empty or new. Any others in `changes` are of no account.
    fn change(&mut self, groups: &IndexSet<u32>, changes: &[u8]) -> Result<()> {
        let mut changes = FieldCursor(changes);
        for &group in groups {
            match changes.byte()? {
                0 => {}
                1 => self.replace(group, None),
                _ => {
                    self.heap_size -= size_of_group(&self.groups[group as usize]);
                    let outcome = self.groups[group as usize].get_or_insert_default().update(&mut changes);
                    self.heap_size += size_of_group(&self.groups[group as usize]);
                    outcome?;
                }
            }
        }
        Ok(())
    }

    fn replace(&mut self, group: u32, state: Group) {
        self.heap_size = self.heap_size + size_of_group(&state) - size_of_group(&self.groups[group as usize]);
        self.groups[group as usize] = state;
    }

    fn states<'a>(&'a self, groups: impl IntoIterator<Item = &'a u32>) -> Vec<&'a Group> {
        groups.into_iter().map(|&group| &self.groups[group as usize]).collect()
    }
}

impl Accumulator for HostedAccumulator {
    fn grow(&mut self, groups: usize) {
        self.groups.resize_with(groups.max(self.groups.len()), || None);
    }

    fn apply(&mut self, args: &[ArrayRef], steps: &[AccumulatorStep]) -> Result<ArrayRef> {
        if steps.is_empty() {
            return Ok(new_empty_array(&self.call.result_layout));
        }
        // The steps may be for a few rows of a long partition.
        let takes_row = |step: &&AccumulatorStep| {
            matches!(step.action, AccumulatorAction::Add | AccumulatorAction::Retract)
        };
        let rows = steps.iter().filter(takes_row).map(|step| step.row as usize).minmax().into_option();
        let (first, rows) = rows.map_or((0, 0), |(first, last)| (first, last + 1 - first));
        let args = args.iter().map(|arg| arg.slice(first, rows)).collect_vec();
        let mut groups = IndexSet::new();
        let step = |step: &AccumulatorStep| {
            [
                step.action as usize,
                (step.row as usize).saturating_sub(first),
                groups.insert_full(step.group).0,
            ]
        };
        let steps = steps.iter().map(step).collect_vec();
        let (values, changes) = self.run(&args, rows, &self.states(&groups), &steps)?;
        self.change(&groups, &changes).map(|()| values)
    }

    fn read(&self, groups: &[u32]) -> Result<ArrayRef> {
        let mut values = vec![new_empty_array(&self.call.result_layout)];
        for groups in groups.chunks(GROUPS_AT_ONCE) {
            let steps =
                (0..groups.len()).map(|group| [AccumulatorAction::Read as usize, 0, group]).collect_vec();
            values.push(self.run(&[], 0, &self.states(groups), &steps)?.0);
        }
        concat(&values.iter().map(AsRef::as_ref).collect_vec()).map_err(Error::internal)
    }

    fn clear(&mut self, groups: &[u32]) {
        groups.iter().for_each(|&group| self.replace(group, None));
    }

    fn write(&self, group: u32, out: &mut Vec<u8>) -> Result<()> {
        put(&self.groups[group as usize], out)
    }

    /// An empty group takes the state as it is, so a restore needs neither a `merge` method nor the host.
    fn merge(&mut self, groups: &[u32], states: &mut [&[u8]]) -> Result<()> {
        let (mut targets, mut later) = (IndexSet::new(), Vec::new());
        for (&group, cursor) in groups.iter().zip(states) {
            match take::<Group>(cursor)? {
                None => {}
                state if self.groups[group as usize].is_none() => self.replace(group, state),
                state => later.push((targets.insert_full(group).0, state)),
            }
        }
        if later.is_empty() {
            return Ok(());
        }
        let steps =
            (targets.len()..).zip(&later).map(|(source, (target, _))| [MERGE, source, *target]).collect_vec();
        let mut all = self.states(&targets);
        all.extend(later.iter().map(|(_, state)| state));
        let (_, changes) = self.run(&[], 0, &all, &steps)?;
        self.change(&targets, &changes)
    }

    fn size(&self) -> usize {
        self.groups.capacity() * size_of::<Group>() + self.heap_size
    }
}

impl GroupState {
    fn send(&self, message: &mut Fields) {
        message.bytes(&self.accumulator).number(self.views.len());
        for view in &self.views {
            message.number(view.len()).flag(view.len() <= MOST_ENTRIES_SENT);
            if view.len() <= MOST_ENTRIES_SENT {
                send_entries(view.iter(), message);
            }
        }
    }

    /// Reads its bytes, and for each view whether it was cleared and a list of keys, each with its new value or none.
    fn update(&mut self, changes: &mut FieldCursor) -> Result<()> {
        self.accumulator = changes.bytes()?.into();
        self.views.resize_with(changes.number()?, View::default);
        let weight = |key: &[u8], value: &[u8]| ENTRY_BYTES + key.len() + value.len();
        for view in &mut self.views {
            if changes.flag()? {
                self.view_bytes -=
                    std::mem::take(view).iter().map(|(key, value)| weight(key, value)).sum::<usize>();
            }
            for _ in 0..changes.number()? {
                let (key, value) = (changes.bytes()?, changes.optional(FieldCursor::bytes)?);
                let old = match value {
                    Some(value) => view.insert(key.into(), value.into()),
                    None => view.swap_remove(key),
                };
                self.view_bytes += value.map_or(0, |value| weight(key, value));
                self.view_bytes -= old.map_or(0, |old| weight(key, &old));
            }
        }
        Ok(())
    }
}

fn send_entries<'a>(
    entries: impl ExactSizeIterator<Item = (&'a Box<[u8]>, &'a Box<[u8]>)>,
    message: &mut Fields,
) {
    message.number(entries.len());
    entries.fold(message, |message, (key, value)| message.bytes(key).bytes(value));
}

fn size_of_group(group: &Group) -> usize {
    let size = |state: &GroupState| {
        state.accumulator.len() + state.views.len() * size_of::<View>() + state.view_bytes
    };
    group.as_deref().map_or(0, |state| size_of::<GroupState>() + size(state))
}
