//! All that would be refused in a script, and not only the first fault.
//!
//! The script is first rehearsed as a start would rehearse it, and only that says whether it is refused. If it is, a
//! [`Survey`] goes through it again, and past each statement that fails.

mod diagnosis;
mod failures;
mod survey;

use flott_plan::parse::ast::Statement;
use flott_plan::parse::parse_script;
use itertools::Itertools;

use self::survey::Survey;
use super::rehearsal::Rehearsal;
use super::resume::Journal;
use super::state::SessionState;
use super::{Session, with_stack};
use crate::{Error, Place, Result};

/// What [`Session::review`] has found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Review {
    /// What [`Session::explain`] says of each job. It is empty if anything is refused.
    pub plans: String,
    /// In the order of the script. A script with none would start.
    pub refusals: Vec<Error>,
    /// The statements in which more may be found once the refusals are mended.
    pub unchecked: Vec<Unchecked>,
    /// What a start would warn of.
    pub warnings: Vec<String>,
}

/// Statements that could be checked only in part, for one reason.
#[derive(Debug)]
#[non_exhaustive]
pub struct Unchecked {
    /// Such as "the table `orders` is refused at line 3".
    pub reason: String,
    /// Where each of them starts.
    pub statements: Vec<Place>,
}

impl Session {
    /// Like [`Session::explain`], but it goes on after a fault, and lists all that would be refused.
    ///
    /// A fault is listed once, where it is. A statement that fails only for an earlier one is [`Unchecked`].
    ///
    /// ```
    /// let review = flott_sql::Session::new().review(
    ///     "CREATE VIEW v AS SELECT nvl(1, 2), sysdate();
    ///      SELECT * FROM v",
    /// )?;
    /// let messages: Vec<_> = review.refusals.iter().map(flott_sql::Error::message).collect();
    /// assert_eq!(messages, ["there is no function `nvl`", "there is no function `sysdate`"]);
    /// assert_eq!(review.unchecked[0].reason, "the view `v` is refused at line 1");
    /// # Ok::<(), flott_sql::Error>(())
    /// ```
    pub fn review(&self, script: &str) -> Result<Review> {
        let session = self.core().state.clone();
        with_stack(move || {
            let Ok(statements) = parse_script(script) else { return Ok(Survey::new(session).of(script)) };
            let mut state = session.clone();
            let explained = state.explain(&statements);
            let mut review = match &explained {
                Ok(explained) if explained.is_whole => Review::default(),
                _ => Survey::new(session).of(script),
            };
            let (plans, errors): (Vec<_>, Vec<_>) = match explained {
                Ok(explained) => explained.jobs.into_iter().partition_result(),
                Err(error) => (Vec::new(), vec![error]),
            };
            // The survey knows nothing of checkpoints.
            let is_new = |error: &Error| review.refusals.iter().all(|old| old.message() != error.message());
            let new = errors.into_iter().filter(is_new).collect_vec();
            review.refusals.extend(new);
            review.refusals.sort_by_key(Error::place);
            review.warnings = state.warnings.into_iter().chain(review.warnings).unique().collect();
            if review.refusals.is_empty() {
                (review.plans, review.unchecked) = (plans.join("\n"), Vec::new());
            }
            Ok(review)
        })
    }
}

pub(super) struct Explained {
    /// How each would run, or why its checkpoint is of no use to it.
    pub jobs: Vec<Result<String>>,
    /// False if the rest of the script can be planned only once a file has been written.
    is_whole: bool,
}

impl SessionState {
    pub(super) fn explain(&mut self, statements: &[Statement]) -> Result<Explained> {
        let journal = Journal::open(statements, self)?;
        self.explains = true;
        let rehearsal = Rehearsal::of(statements, &journal, self);
        self.explains = false;
        let Rehearsal { jobs, mut progress, is_whole, .. } = rehearsal?;
        let texts = jobs.into_iter().map(|mut job| {
            let resume = progress.preview(&mut job)?.map(|text| format!("\n== Resume ==\n{text}"));
            let (line, resume) = (job.place.line, resume.unwrap_or_default());
            Ok(format!("-- The statement at line {line}\n{}{resume}", job.explain()))
        });
        Ok(Explained { jobs: texts.collect(), is_whole })
    }
}
