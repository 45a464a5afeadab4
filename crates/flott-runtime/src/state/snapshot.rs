//! Collects an operator's state at a checkpoint.

use serde::Serialize;

use super::schema::check_storable;
use super::stored::{StateKind, StoredState};
use crate::{Block, Error, KeyGroups, Result, codec};

/// Takes the states that an operator declared. One that is not written is stored as empty. Tables are
/// stored as they are when the operator returns.
pub struct Snapshot {
    pub(crate) states: Vec<StoredState>,
    pub(crate) key_groups: KeyGroups,
    pub(crate) subtask: usize,
}

impl Snapshot {
    /// Writes a state that was declared with [`keyed_state`](crate::Context::keyed_state).
    pub fn keyed(&mut self, name: &str) -> Result<KeyedWriter<'_>> {
        let key_groups = self.key_groups;
        let groups = vec![(0, Vec::new()); key_groups.count() as usize];
        Ok(KeyedWriter { blocks: self.blocks(name, StateKind::Keyed)?, key_groups, groups })
    }

    /// Says whether a state that was declared with [`state_column`](crate::Context::state_column) may hold anything.
    pub fn column(&mut self, name: &str, is_filled: bool) -> Result<()> {
        self.blocks(name, StateKind::Column)?.push(Block::of(is_filled.then_some(()))?);
        Ok(())
    }

    /// Writes the items of a list or union list state.
    pub fn list<T: Serialize>(&mut self, name: &str, items: impl IntoIterator<Item = T>) -> Result<()> {
        self.blocks(name, StateKind::List)?.push(Block::of(items)?);
        Ok(())
    }

    /// Writes a list whose items are encoded already.
    pub(crate) fn list_blocks(&mut self, name: &str, blocks: &[Block]) -> Result<()> {
        self.blocks(name, StateKind::List)?.extend_from_slice(blocks);
        Ok(())
    }

    /// Writes a broadcast state. The first instance's copy is the one that is kept.
    pub fn broadcast<T: Serialize>(&mut self, name: &str, value: &T) -> Result<()> {
        if self.subtask == 0 {
            self.blocks(name, StateKind::Broadcast)?.push(Block::of([value])?);
        }
        Ok(())
    }

    fn blocks(&mut self, name: &str, kind: StateKind) -> Result<&mut Vec<Block>> {
        let state = self.states.iter_mut().find(|state| state.name == name && state.kind == kind);
        let state =
            state.ok_or_else(|| Error::internal(format_args!("the state '{name}' was not declared")))?;
        check_storable(state)?;
        Ok(&mut state.blocks)
    }
}

/// Sorts a keyed state's entries into key groups. Within a group they keep their order.
pub struct KeyedWriter<'a> {
    blocks: &'a mut Vec<Block>,
    key_groups: KeyGroups,
    groups: Vec<(u64, Vec<u8>)>,
}

impl KeyedWriter<'_> {
    /// Writes one entry of the key whose hash routed it here, for [`Block::decode`] to read.
    #[inline]
    pub fn put<T: Serialize + ?Sized>(&mut self, key_hash: u64, entry: &T) -> Result<()> {
        let (entries, bytes) = &mut self.groups[self.key_groups.group_of(key_hash) as usize];
        *entries += 1;
        codec::encode(entry, bytes)
    }
}

impl Drop for KeyedWriter<'_> {
    fn drop(&mut self) {
        for (group, (entries, bytes)) in (0..).zip(std::mem::take(&mut self.groups)) {
            if entries > 0 {
                self.blocks.push(Block { group, entries, bytes: bytes.into() });
            }
        }
    }
}
