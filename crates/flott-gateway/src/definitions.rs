//! With a state directory, the catalogs and all that is permanent in them belong to every session.

use std::sync::{Arc, Mutex};

use flott_runtime::lock;
use flott_sql::service::StoredSession;
use flott_sql::{Result, Session};

use crate::store::StateFolder;

const FILE: &str = "catalog";

/// Without a state directory it does nothing, and each session has its own.
pub(crate) struct Definitions(Option<SharedDefinitions>);

struct SharedDefinitions {
    state: Arc<StateFolder>,
    /// It has nothing temporary.
    current: Mutex<Session>,
    /// Held for a whole change, which may wait for a service. Readers do not need it.
    changing: Mutex<()>,
}

impl Definitions {
    pub(crate) fn load(base: &Session, state: Option<Arc<StateFolder>>) -> Result<Self> {
        let Some(state) = state else { return Ok(Self(None)) };
        let current =
            state.read("", FILE)?.map_or_else(|| Ok(base.clone()), |stored| base.restored(stored))?;
        Ok(Self(Some(SharedDefinitions { state, current: Mutex::new(current), changing: Mutex::default() })))
    }

    /// Shows a session what the others have defined.
    pub(crate) fn update(&self, session: &mut Session) {
        if let Some(shared) = &self.0 {
            session.adopt_permanent(&lock(&shared.current));
        }
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.0.is_some()
    }

    /// A stored session with today's permanent definitions.
    pub(crate) fn renewed(&self, stored: StoredSession) -> Result<StoredSession> {
        match &self.0 {
            Some(shared) => lock(&shared.current).renewed(stored),
            None => Ok(stored),
        }
    }

    /// Stores and shares what `change` defines in `session`, if it succeeds.
    pub(crate) fn change<T>(
        &self,
        session: &mut Session,
        change: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let Some(shared) = &self.0 else { return change(session) };
        let _turn = lock(&shared.changing);
        let mut next = lock(&shared.current).clone();
        session.adopt_permanent(&next);
        let outcome = change(session)?;
        next.adopt_permanent(session);
        shared.state.write("", FILE, &next.store())?;
        *lock(&shared.current) = next;
        Ok(outcome)
    }
}
