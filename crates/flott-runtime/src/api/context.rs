//! What an operator is made from: its task and its restored state.

use std::sync::Arc;
use std::time::Duration;

use flott_state::Environment;

use crate::message::Reporter;
use crate::state::overflow::OVERFLOW;
use crate::state::schema::check_storable;
use crate::state::stored::{Progress, RestoredOperator, StateKind, StoredState, decode_all};
use crate::state::write_ahead::SpareTime;
use crate::{
    Block, Error, JobOptions, KeyGroups, NodeId, NodeSpec, Result, SinkIdentity, State, StateTable,
    StoredBlock, Task, keys, schema_of,
};

/// A table, with what its snapshots say of it.
pub(crate) struct DeclaredTable {
    pub(crate) table: StateTable,
    /// Its place among the declared states, if it is stored.
    pub(crate) state: Option<usize>,
    pub(crate) timing: String,
    pub(crate) description: String,
}

/// Given to an operator's factory. Each state is declared here once, by name, and what the
/// checkpoint holds under that name comes back. A stored state that is not declared stops the start.
pub struct Context<'a> {
    pub(crate) task: Task,
    pub(crate) node: NodeId,
    pub(crate) key_groups: KeyGroups,
    pub(crate) identity: &'a SinkIdentity,
    pub(crate) restored: Option<&'a RestoredOperator>,
    pub(crate) progress: Progress,
    /// Whether the states are only compared with the checkpoint's, and given no entries.
    pub(crate) only_checks: bool,
    pub(crate) spec: &'a NodeSpec,
    pub(crate) all_or_nothing: bool,
    pub(crate) ignore_unclaimed: bool,
    pub(crate) declared: Vec<StoredState>,
    pub(crate) dropped: Vec<String>,
    pub(crate) reporter: &'a Reporter,
    pub(crate) options: &'a JobOptions,
    pub(crate) environment: &'a Arc<Environment>,
    /// Whether the checkpoint is in the job's own folder.
    pub(crate) resumes_own: bool,
    pub(crate) tables: Vec<DeclaredTable>,
    /// The time from one periodic checkpoint to the next.
    pub(crate) snapshot_interval: Option<Duration>,
    pub(crate) spare_time: SpareTime,
}

impl<'a> Context<'a> {
    /// The instance's index, clock, waker and counters.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// How keys are spread over the operator's instances.
    pub fn key_groups(&self) -> KeyGroups {
        self.key_groups
    }

    /// Whether the operator starts from a checkpoint that knows it.
    pub fn is_restored(&self) -> bool {
        self.restored.is_some()
    }

    /// Declares keyed state that stays in memory and that each checkpoint holds whole, and returns the blocks of this
    /// instance's key groups. Larger state belongs in a [table](Self::state_table).
    ///
    /// `schema` says in words what is stored, with everything that its meaning depends on (types
    /// from [`schema_of`], a window's size). If the checkpoint's differs, the user is shown both.
    pub fn keyed_state(&mut self, name: &str, schema: &str) -> Result<Vec<Block>> {
        let stored = self.declare_keyed(name, StateKind::Keyed, schema)?;
        self.own_blocks(&stored).iter().map(StoredBlock::read).collect()
    }

    /// Declares a keyed state that lies in a table with others, so that its type is checked and its loss noticed. Returns
    /// what a checkpoint of format 1 holds of it.
    pub fn state_column(&mut self, name: &str, schema: &str) -> Result<Vec<StoredBlock>> {
        let stored = self.declare_keyed(name, StateKind::Column, schema)?;
        Ok(self.own_blocks(&stored))
    }

    /// Declares a list whose items are dealt out again when the parallelism has changed.
    pub fn list_state<T: State>(&mut self, name: &str) -> Result<Vec<T>> {
        let (subtask, parallelism) = (self.task.subtask, self.task.parallelism);
        let instances = self.declare(name, StateKind::List, &schema_of::<T>())?;
        if instances.len() == parallelism {
            return decode_all(&instances[subtask]);
        }
        Ok(decode_all(&instances.concat())?.into_iter().skip(subtask).step_by(parallelism).collect())
    }

    /// Declares a list of which every instance gets the items of all.
    pub fn union_list_state<T: State>(&mut self, name: &str) -> Result<Vec<T>> {
        decode_all(&self.declare(name, StateKind::List, &schema_of::<T>())?.concat())
    }

    /// Declares a value that is the same on every instance.
    pub fn broadcast_state<T: State>(&mut self, name: &str) -> Result<Option<T>> {
        Ok(decode_all(&self.declare(name, StateKind::Broadcast, &schema_of::<T>())?.concat())?.pop())
    }

    /// The stored blocks of each former instance.
    pub(crate) fn declare(&mut self, name: &str, kind: StateKind, schema: &str) -> Result<Vec<Vec<Block>>> {
        self.declare_with(StoredState::new(name, kind, schema.to_owned()), RestoredOperator::blocks_of)
    }

    /// What the former instances stored.
    pub(super) fn declare_keyed(
        &mut self,
        name: &str,
        kind: StateKind,
        schema: &str,
    ) -> Result<Vec<&'a StoredState>> {
        self.declare_with(StoredState::new(name, kind, schema.to_owned()), RestoredOperator::states_like)
    }

    fn declare_with<T>(
        &mut self,
        state: StoredState,
        find: fn(&'a RestoredOperator, &StoredState) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        if self.declared.iter().any(|known| known.name == state.name) {
            return Err(Error::invalid(format_args!("the state '{}' is declared twice", state.name)));
        }
        if self.identity.resumable {
            check_storable(&state)?;
        }
        let found = self.restored.map_or(Ok(Vec::new()), |restored| find(restored, &state));
        self.declared.push(state);
        found.map(|found| if self.only_checks { Vec::new() } else { found })
    }

    pub(super) fn own_blocks(&self, states: &[&StoredState]) -> Vec<StoredBlock> {
        let blocks = states.iter().flat_map(|state| &state.unread);
        blocks
            .filter(|block| self.key_groups.owner_of_group(block.group()) == self.task.subtask)
            .cloned()
            .collect()
    }

    /// Gives up what the checkpoint holds under this name, whatever its type.
    pub fn drop_state(&mut self, name: &str) {
        self.dropped.extend([name.to_owned(), format!("{name}{OVERFLOW}")]);
    }

    /// Ends the declarations. An operator of which nothing is stored has `None`.
    pub(crate) fn take_declared(&mut self) -> Result<Option<Vec<StoredState>>> {
        let declared = std::mem::take(&mut self.declared);
        let is_stateful = self.spec.state_kind.is_some();
        if !is_stateful && !declared.is_empty() {
            return Err(Error::internal("an operator without a state kind declared state"));
        }
        let stored = self.restored.into_iter().flat_map(RestoredOperator::states);
        let mut stored = stored.filter(|state| !self.dropped.contains(&state.name));
        match stored.find(|state| !state.is_empty() && declared.iter().all(|known| known.name != state.name))
        {
            Some(state) if !self.ignore_unclaimed => Err(Error::checkpoint(format_args!(
                "the checkpoint holds its state '{}', which it no longer has; to drop that state, set {} to true",
                state.name,
                keys::IGNORE_UNCLAIMED_STATE
            ))),
            _ => Ok((is_stateful && !self.spec.resume.starts_anew).then_some(declared)),
        }
    }
}
