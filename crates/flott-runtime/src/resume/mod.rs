//! Whether a job may go on from a checkpoint.
//!
//! There is one rule. A job resumes only if the result will be that of one uninterrupted run, with any edit applied
//! to the rows yet to be read. Otherwise it is refused, with the difference and the smallest remedy. Nothing here
//! changes anything, so a start and a [preview](crate::ResumePreview) make the same checks.

mod earlier_batch;
pub(crate) mod endpoints;
pub(crate) mod finished;
pub(crate) mod origin;
pub(crate) mod preview;
pub(crate) mod stored_job;

use self::endpoints::Endpoints;
use self::origin::RestoreOrigin;
use crate::checkpoint::Checkpoint;
use crate::checkpoint::listing::CheckpointListing;
use crate::checkpoint::manifest::{Manifest, OperatorEntry};
use crate::ports::sinks::Sinks;
use crate::ports::sources::Sources;
use crate::prepared::PreparedJob;
use crate::prepared::fit::Resumed;
use crate::{Error, Result};

const OTHER_JOB: &str = "if this is another job, give it a name of its own with -D pipeline.name=NAME";

/// What process 0 has of an attempt when all but the operators' own states have been checked.
pub(crate) struct Restart {
    pub(crate) resumed: Option<Resumed>,
    pub(crate) endpoints: Endpoints,
    pub(crate) sources: Sources,
    pub(crate) sinks: Sinks,
}

impl Restart {
    pub(crate) fn check(
        job: &PreparedJob,
        origin: &RestoreOrigin,
        listing: Option<&CheckpointListing>,
    ) -> Result<Self> {
        let read = || {
            Ok::<_, Error>(match (origin, listing) {
                (RestoreOrigin::Given(location), _) => Some((
                    location.clone(),
                    Checkpoint::read(location, job.options.remote_storage.as_deref())?,
                )),
                (RestoreOrigin::Own, Some(listing)) => listing.newest().zip(listing.newest_checkpoint()?),
                (RestoreOrigin::Own, None) => None,
            })
        };
        let found = job.waits.during("its checkpoint to be read", read)?;
        let resumed =
            found.map(|(location, checkpoint)| Resumed::fit(job, location, checkpoint)).transpose()?;
        if let (Some(resumed), Some(listing), RestoreOrigin::Own) = (&resumed, listing, origin) {
            let is_left =
                |entry: &&OperatorEntry| resumed.entries.values().all(|kept| kept.node != entry.node);
            check_committed(listing, &resumed.manifest, resumed.manifest.operators.iter().filter(is_left))?;
        }
        let sinks = Sinks::new(job, resumed.as_ref())?;
        let endpoints = Endpoints::check(job, resumed.as_ref(), &sinks)?;
        if resumed.is_none() {
            endpoints.check_other_names(job)?;
        }
        let sources = Sources::new(
            job,
            resumed.as_ref().map_or(&job.nothing_restored(), |resumed| &resumed.operators),
        )?;
        Ok(Self { resumed, endpoints, sources, sinks })
    }
}

/// Fails if one of the operators that are `left` out has pending commits. They are output, so no setting gives them up.
fn check_committed<'a>(
    listing: &CheckpointListing,
    manifest: &Manifest,
    mut left: impl Iterator<Item = &'a OperatorEntry>,
) -> Result<()> {
    match left.find(|entry| entry.has_pending) {
        Some(entry) if !listing.await_commit(manifest.id)? => Err(Error::checkpoint(format_args!(
            "{} holds output of {} that may not have been committed, and the job no longer has that sink as it was\n\
             run the job once as it was and stop it with Ctrl-C, or start over with --fresh",
            listing.location(manifest.id),
            entry.title()
        ))),
        _ => Ok(()),
    }
}
