//! Starts the refreshes that are due. One that failed, or that fell into a time when the gateway was down or
//! the table suspended, is made up for.

use std::time::{Duration, Instant};

use flott_runtime::{Clock, lock, log};
use flott_sql::Result;

use super::MaterializedTables;
use super::record::{RefreshRequest, TableRecord};

/// The longest wait before a refresh is tried again.
const RETRY: Duration = Duration::from_secs(60);

/// A table's scheduled refresh that has yet to succeed.
pub(super) enum Refresh {
    /// With the time of the schedule that it is for.
    Running(std::sync::Arc<crate::jobs::JobEntry>, i64),
    Failed(Instant),
}

impl MaterializedTables {
    pub(crate) fn refresh_due(&self) {
        let names: Vec<_> = lock(&self.records).keys().cloned().collect();
        for name in names {
            let turn = self.turn(&name);
            // A statement is changing the table, and the next look will do.
            let Ok(mut refresh) = turn.try_lock() else { continue };
            let scheduled =
                lock(&self.records).get(&name).filter(|table| table.refreshed_for.is_some()).cloned();
            let Some(table) = scheduled else { continue };
            *refresh = self.advance(&table, refresh.take()).unwrap_or_else(|error| {
                if !self.jobs.is_closing() {
                    log::error(format_args!(
                        "the refresh of `{}` has failed, and will be tried again: {error}",
                        table.name
                    ));
                }
                Some(Refresh::Failed(Instant::now()))
            });
        }
    }

    fn advance(&self, table: &TableRecord, refresh: Option<Refresh>) -> Result<Option<Refresh>> {
        match refresh {
            Some(Refresh::Running(job, time)) => match job.outcome().transpose()? {
                Some(()) => {
                    self.put(TableRecord { refreshed_for: Some(time), ..table.clone() }).map(|()| None)
                }
                None => Ok(Some(Refresh::Running(job, time))),
            },
            Some(Refresh::Failed(at)) if at.elapsed() < RETRY.min(table.freshness) => Ok(refresh),
            _ => {
                let now = Clock::default().now();
                let Some(due) =
                    table.refreshed_for.map(|last| table.scheduled_after(last)).filter(|due| *due <= now)
                else {
                    return Ok(None);
                };
                // Each period has its own partition. A refresh of the whole table makes up for all at once.
                let time = if table.date_formats.is_empty() { now } else { due };
                let scheduled_for = Some(table.zone().to_local_millis(time));
                let job = table.refresh_job(&RefreshRequest { scheduled_for, ..RefreshRequest::default() });
                Ok(Some(Refresh::Running(self.start(job)?, time)))
            }
        }
    }
}
