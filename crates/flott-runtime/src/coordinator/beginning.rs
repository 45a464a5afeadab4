//! The first changes that an attempt makes, once every operator has accepted its state.

use super::checkpointer::{Checkpointer, StepOutcome};
use super::shares::ShareRequest;
use crate::message::Start;
use crate::prepared::fit::Resumed;
use crate::resume::origin::RestoreOrigin;
use crate::{Result, lock, log};

/// The checkpoint that an attempt starts from, without its state.
pub(crate) struct Beginning {
    location: String,
    id: u64,
    pub(super) end_of_input: bool,
    pub(super) is_own: bool,
    dropped: Vec<String>,
}

impl Beginning {
    pub(crate) fn new(resumed: Option<&Resumed>, origin: &RestoreOrigin) -> Option<Self> {
        resumed.map(|resumed| Self {
            location: resumed.location.clone(),
            id: resumed.manifest.id,
            end_of_input: resumed.manifest.end_of_input,
            is_own: *origin == RestoreOrigin::Own,
            dropped: resumed.dropped.clone(),
        })
    }
}

impl Checkpointer {
    pub(super) fn begin(
        &mut self,
        start: &Start,
        beginning: Option<Beginning>,
        shares: ShareRequest,
    ) -> Result<StepOutcome> {
        // Another run's ids mean nothing in this one.
        let last_of_run =
            beginning.as_ref().filter(|beginning| beginning.is_own).map_or(0, |beginning| beginning.id);
        let is_first = !std::mem::replace(&mut self.history.has_begun, true);
        self.in_directory(|directory| directory.remove_unfinished())?;
        if let Some(Beginning { location, id, end_of_input, is_own, dropped }) = beginning {
            let options = &self.job.options;
            log::inform(format_args!("{} resumes from checkpoint {location}", options.title()));
            if let Some(path) = options.restore_path().filter(|_| is_own && is_first) {
                log::inform(format_args!(
                    "it has come as far as {path} already; only --rewind goes back there"
                ));
            }
            if !dropped.is_empty() {
                let names = dropped.join(", ");
                log::warn(format_args!(
                    "the state of operator {names} matches nothing in this job; it is dropped"
                ));
            }
            lock(&self.gauges).checkpoint_log.note_restore(id, &location);
            let has_output = !self.sinks.pending().is_empty();
            self.in_directory(
                |directory| if is_own { directory.mark_stored(id) } else { directory.forget_finished() },
            )?;
            self.sinks.settle(id, end_of_input)?;
            if is_own && has_output {
                self.in_directory(|directory| directory.mark_committed(id))?;
            }
        }
        self.sinks.discard_uncommitted(start)?;
        self.commit_shares(shares, last_of_run).map(|()| StepOutcome::Begun)
    }
}
