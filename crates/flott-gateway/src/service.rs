//! All that the sessions of one gateway share.

use std::sync::Arc;

use flott_sql::{Result, Session};

use crate::definitions::Definitions;
use crate::jobs::Jobs;
use crate::limits::GatewayLimits;
use crate::materialized::MaterializedTables;
use crate::memory::MemoryWatch;
use crate::sessions::Sessions;
use crate::store::StateFolder;

pub(crate) struct Service {
    pub sessions: Sessions,
    pub definitions: Arc<Definitions>,
    pub jobs: Arc<Jobs>,
    pub tables: MaterializedTables,
    pub memory: Arc<MemoryWatch>,
}

impl Service {
    pub(crate) fn new(mut base: Session, state: Option<Arc<StateFolder>>) -> Result<Self> {
        let limits = GatewayLimits::of(&mut base)?;
        base.inherit_settings();
        let memory = Arc::new(MemoryWatch::new(limits.memory));
        let jobs = Arc::new(Jobs::new(base.clone(), state.clone(), limits.jobs, Arc::clone(&memory)));
        let definitions = Arc::new(Definitions::load(&base, state.clone())?);
        Ok(Self {
            tables: MaterializedTables::load(state, Arc::clone(&jobs), Arc::clone(&definitions))?,
            definitions,
            sessions: Sessions::new(base, &limits),
            jobs,
            memory,
        })
    }
}
