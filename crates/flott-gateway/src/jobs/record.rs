//! All that it takes to start a job, or to start it again after the gateway has.

use flott_files::Location;
use flott_runtime::{Clock, keys};
use flott_sql::service::StoredSession;
use flott_sql::{Result, Session};
use serde::{Deserialize, Serialize};

use crate::store::StateFolder;

/// That of an endless job whose sinks commit.
const DEFAULT_INTERVAL: &str = "5 s";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct JobRecord {
    pub id: String,
    pub name: String,
    /// In milliseconds since the epoch.
    pub submitted_at: i64,
    pub statement: String,
    /// As the statement found it.
    pub session: StoredSession,
    /// `None` if the job has none.
    pub checkpoints: Option<CheckpointFolder>,
}

/// As in Flink, each job has a folder of its own, so a statement that is submitted twice runs twice.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CheckpointFolder {
    /// The checkpoint directory when the job was submitted. `None` for the state directory's, wherever that is moved.
    base: Option<String>,
    pub name: String,
}

impl CheckpointFolder {
    /// `None` if there is no place for it.
    pub(crate) fn new(session: &Session, state: Option<&StateFolder>, name: &str) -> Result<Option<Self>> {
        let absolute = |dir| match parse_location(dir)? {
            Location::Local(path) if path.is_relative() => {
                Ok(Location::Local(path).absolute_path().map_err(flott_runtime::Error::from)?)
            }
            _ => Ok::<_, flott_sql::Error>(dir.trim_end_matches('/').to_owned()),
        };
        let options = session.job_options()?;
        let base = options.checkpoint_dir().map(absolute).transpose()?;
        Ok((base.is_some() || state.is_some()).then(|| Self { base, name: name.to_owned() }))
    }
}

impl JobRecord {
    pub(crate) fn new(name: String, statement: String, session: StoredSession) -> Self {
        Self {
            id: new_id(),
            name,
            submitted_at: Clock::default().now(),
            statement,
            session,
            checkpoints: None,
        }
    }

    /// Makes the statement's session the job's.
    pub(super) fn configure(&self, session: &mut Session, state: Option<&StateFolder>) -> Result<()> {
        session.set(keys::JOB_ID, &self.id)?;
        session.set(keys::NAME, &self.name)?;
        let Some(CheckpointFolder { base, name }) = &self.checkpoints else {
            session.unset(&[keys::CHECKPOINT_DIR]);
            return Ok(());
        };
        // The folder is new, and a restart must not start over.
        session.unset(&[keys::FRESH, keys::REWIND]);
        let [checkpoints, savepoints] = match (base, state) {
            (Some(base), _) => [base.clone(), format!("{base}/savepoints")],
            (None, Some(state)) => {
                [state.checkpoints(), state.savepoints()].map(|path| path.display().to_string())
            }
            (None, None) => return Err(flott_sql::Error::internal("a job's checkpoints have no place")),
        };
        session.set(keys::CHECKPOINT_DIR, &format!("{checkpoints}/{name}"))?;
        if session.job_options()?.savepoint_dir().is_none() {
            session.set(keys::SAVEPOINT_DIR, &savepoints)?;
        }
        if state.is_some() && session.settings().get(keys::CHECKPOINT_INTERVAL).is_none() {
            session.set(keys::CHECKPOINT_INTERVAL, DEFAULT_INTERVAL)?;
        }
        Ok(())
    }
}

/// In the form of Flink's job ids.
pub(crate) fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

pub(crate) fn parse_location(text: &str) -> Result<Location> {
    Ok(Location::parse(text).map_err(flott_runtime::Error::from)?)
}
