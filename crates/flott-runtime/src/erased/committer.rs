//! What the coordinator needs of a [`Sink`], without its types.

use std::sync::Arc;

use super::share::decoding;
use crate::state::stored::decode_all;
use crate::{
    Block, Commit, EarlierOutput, Endpoint, RestoredCommit, Result, ShareCommitter, Sink, SinkIdentity,
    codec, schema_of,
};

/// A sink whose pending output is the rows themselves would have them stored twice.
const MAX_PIECE_BYTES: usize = 64 << 10;

pub(crate) trait Committer: Send + Sync {
    fn pending_schema(&self) -> String;
    fn memory_schema(&self) -> String;

    /// Takes and updates the sink's encoded memory, which is `None` at first. Returns a piece of the output.
    fn commit(&self, memory: &mut Option<Vec<u8>>, commit: Commit<'_, Block>) -> Result<Option<Block>>;

    fn commits_in_shares(&self) -> bool;
    fn share_committer(&self, subtask: usize) -> Result<ShareCommitter<Block>>;
    fn waits_for_commit(&self) -> bool;
    fn commits_piecemeal(&self) -> bool;
    fn endpoint(&self) -> Result<Endpoint>;
    fn find_output(
        &self,
        memory: Option<&[u8]>,
        restored: &RestoredCommit<'_, Block>,
    ) -> Result<EarlierOutput>;
    fn discard_uncommitted(&self, identity: &SinkIdentity) -> Result<()>;
}

pub(crate) struct SinkCommitter<S: ?Sized>(pub(crate) Arc<S>);

impl<S: Sink + ?Sized> Committer for SinkCommitter<S> {
    fn pending_schema(&self) -> String {
        schema_of::<S::Pending>()
    }

    fn memory_schema(&self) -> String {
        schema_of::<S::Memory>()
    }

    fn commit(&self, memory: &mut Option<Vec<u8>>, commit: Commit<'_, Block>) -> Result<Option<Block>> {
        let pending: Vec<S::Pending> = decode_all(&commit.pending)?;
        let piece = Block::of(pending.first())?;
        let mut known = memory.as_deref().map(codec::from_bytes).transpose()?.unwrap_or_default();
        self.0.commit(&mut known, commit.with_pending(pending))?;
        *memory = Some(codec::to_bytes(&known)?);
        Ok(Some(piece).filter(|piece| piece.entries > 0 && piece.bytes.len() <= MAX_PIECE_BYTES))
    }

    fn commits_in_shares(&self) -> bool {
        self.0.commits_in_shares()
    }

    fn share_committer(&self, subtask: usize) -> Result<ShareCommitter<Block>> {
        self.0.share_committer(subtask).map(decoding)
    }

    fn waits_for_commit(&self) -> bool {
        self.0.waits_for_commit()
    }

    fn commits_piecemeal(&self) -> bool {
        self.0.commits_piecemeal()
    }

    fn endpoint(&self) -> Result<Endpoint> {
        self.0.endpoint()
    }

    fn find_output(
        &self,
        memory: Option<&[u8]>,
        restored: &RestoredCommit<'_, Block>,
    ) -> Result<EarlierOutput> {
        let known = memory.map(codec::from_bytes).transpose()?.unwrap_or_default();
        self.0.find_output(&known, &restored.convert(decode_all)?)
    }

    fn discard_uncommitted(&self, identity: &SinkIdentity) -> Result<()> {
        self.0.discard_uncommitted(identity)
    }
}
