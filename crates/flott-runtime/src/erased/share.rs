//! One writer's prepared output, for a sink that [commits in shares](Sink::commits_in_shares).
//!
//! A share is all that the writer has prepared since its last commit, so it includes the output of checkpoints that
//! failed. Each snapshot holds it whole, and the order to commit empties it. No barrier comes between a stored
//! checkpoint's and that order, so what is committed is exactly what that checkpoint holds.
//!
//! A writer never takes up a stored share. Process 0 has settled all of them before it starts.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use super::blame;
use crate::state::stored::{RestoredOperator, StateKind, StoredState, decode_all};
use crate::{
    Block, Context, NodeSpec, Result, ShareCommit, ShareCommitter, Sink, Snapshot, State, lock, schema_of,
};

const SHARE: &str = "pending shares";

pub(super) struct Share(Rc<RefCell<Vec<Block>>>);

/// Whether a sink's writers may keep their shares. Only a checkpoint can make them whole, and one can fail alone.
pub(crate) fn allows_shares(spec: &NodeSpec, is_resumable: bool, all_or_nothing: bool) -> bool {
    is_resumable && !all_or_nothing && !spec.resume.starts_anew
}

/// The shares that hold output, each with its subtask.
pub(crate) fn stored_shares(stored: &RestoredOperator, schema: String) -> Result<Vec<(usize, Vec<Block>)>> {
    let shares = stored.blocks_of(&StoredState::new(SHARE, StateKind::List, schema))?;
    Ok(shares.into_iter().enumerate().filter(|(_, blocks)| !blocks.is_empty()).collect())
}

pub(super) fn decoding<P: State>(mut committer: ShareCommitter<P>) -> ShareCommitter<Block> {
    Box::new(move |commit| committer(commit.convert(decode_all)?))
}

impl Share {
    /// `None` if process 0 commits this writer's output.
    pub(super) fn open<S: Sink + ?Sized>(sink: &S, context: &mut Context<'_>) -> Result<Option<Self>> {
        context.drop_state(SHARE);
        let is_allowed = allows_shares(context.spec, context.identity.resumable, context.all_or_nothing);
        if !(sink.commits_in_shares() && is_allowed) {
            return Ok(None);
        }
        context.declare(SHARE, StateKind::List, &schema_of::<S::Pending>())?;
        let committer = decoding(sink.share_committer(context.task.subtask)?);
        let kept =
            Arc::new((Arc::clone(&context.task.name), context.identity.clone(), Mutex::new(committer)));
        let blocks = Rc::new(RefCell::new(Vec::new()));
        let share = Self(Rc::clone(&blocks));
        context.reporter.add_share(move || {
            let (kept, pending) = (Arc::clone(&kept), blocks.take());
            Box::new(move |checkpoint, caller| {
                let (name, identity, committer) = &*kept;
                blame::on(name, || lock(committer)(ShareCommit { identity, checkpoint, pending, caller }))
            })
        });
        Ok(Some(share))
    }

    /// Adds what was prepared at a barrier, and says whether the share has any output.
    pub(super) fn add(&self, prepared: Block) -> bool {
        let mut blocks = self.0.borrow_mut();
        blocks.extend(Some(prepared).filter(|block| block.entries > 0));
        !blocks.is_empty()
    }

    pub(super) fn snapshot(&self, snapshot: &mut Snapshot) -> Result<()> {
        snapshot.list_blocks(SHARE, &self.0.borrow())
    }
}
