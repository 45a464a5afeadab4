//! What is stored of a materialized table, and the jobs that fill it.

use std::collections::BTreeMap;
use std::time::Duration;

use flott_plan::catalog::FullName;
use flott_plan::parse::ast::RefreshMode;
use flott_plan::script::{literal, quoted};
use flott_runtime::status::show_time;
use flott_runtime::{keys, millis};
use flott_sql::service::{RUNTIME_MODE, StoredSession};
use flott_sql::types::SessionZone;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::jobs::{CheckpointFolder, JobRecord};

const HOUR: i64 = 3_600_000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TableRecord {
    pub id: String,
    pub name: FullName,
    /// What `CREATE` had between the name and the freshness.
    pub clauses: String,
    pub query: String,
    /// The query's.
    pub columns: Vec<String>,
    pub freshness: Duration,
    pub mode: RefreshMode,
    /// The pattern of each partition column that a scheduled refresh fills one value of.
    pub date_formats: BTreeMap<String, String>,
    /// The one that the query was given in.
    pub session: StoredSession,
    pub time_zone: String,
    /// For the sink, from `RESUME WITH`.
    pub options: BTreeMap<String, String>,
    /// Those of the continuous job, which stay while the table does.
    pub checkpoints: Option<CheckpointFolder>,
    /// The id of the latest continuous job.
    pub job: Option<String>,
    /// The time of the schedule that the last refresh was for, in milliseconds since the epoch. `None` while the
    /// schedule is suspended, and in continuous mode.
    pub refreshed_for: Option<i64>,
    /// What that was when the schedule was suspended.
    pub suspended_at: Option<i64>,
}

/// What one batch job replaces.
#[derive(Default)]
pub(crate) struct RefreshRequest {
    pub partition: BTreeMap<String, String>,
    /// The wall clock of a schedule, in milliseconds. The partition is that of the period which has just ended.
    pub scheduled_for: Option<i64>,
    pub options: BTreeMap<String, String>,
}

impl TableRecord {
    pub(super) fn quoted_name(&self) -> String {
        self.name.parts().iter().map(quoted).join(".")
    }

    pub(super) fn create_statement(&self) -> String {
        let seconds = self.freshness.as_secs();
        let units = [(86_400, "DAY"), (3600, "HOUR"), (60, "MINUTE")];
        let (size, unit) =
            units.into_iter().find(|(size, _)| seconds.is_multiple_of(*size)).unwrap_or((1, "SECOND"));
        let mode = format!("{:?}", self.mode).to_uppercase();
        let head = format!("CREATE MATERIALIZED TABLE {} {}", self.quoted_name(), self.clauses);
        let count = seconds / size;
        format!(
            "{}\nFRESHNESS = INTERVAL '{count}' {unit}\nREFRESH_MODE = {mode}\nAS {}\n",
            head.trim_end(),
            self.query
        )
    }

    pub(super) fn zone(&self) -> SessionZone {
        SessionZone::parse(&self.time_zone).unwrap_or(SessionZone::UTC)
    }

    /// The first time of the schedule after `time`. They are the multiples of the freshness on the wall clock.
    pub(super) fn scheduled_after(&self, time: i64) -> i64 {
        let (period, local) = (millis(self.freshness), self.zone().to_local_millis(time));
        let next = (local.div_euclid(period) + 1) * period;
        // A short period goes on through the hour that the clock repeats.
        if period <= HOUR { time + next - local } else { self.zone().to_epoch_millis(next).max(time + 1) }
    }

    pub(super) fn continuous_job(&self) -> JobRecord {
        let statement = format!("INSERT INTO {} {}", self.sink(&self.options), self.query);
        let mut job = self.job("continuous", "streaming", statement);
        let interval = || format!("{} ms", millis(self.freshness));
        job.session.settings.entry(keys::CHECKPOINT_INTERVAL.to_owned()).or_insert_with(interval);
        JobRecord { checkpoints: self.checkpoints.clone(), ..job }
    }

    /// It has no checkpoints and is not stored: it replaces all or nothing, and the schedule tries it again.
    pub(super) fn refresh_job(&self, request: &RefreshRequest) -> JobRecord {
        let given = request.partition.iter().map(|(column, value)| (column, literal(value)));
        let scheduled = request.scheduled_for.iter().cartesian_product(&self.date_formats).map(
            |(time, (column, format))| {
                let start = show_time(time - millis(self.freshness));
                (column, format!("DATE_FORMAT(TIMESTAMP {}, {})", literal(&start), literal(format)))
            },
        );
        let filter = given
            .chain(scheduled)
            .map(|(column, value)| format!("{} = {value}", quoted(column)))
            .join(" AND ");
        let mut options = self.options.clone();
        options.extend(request.options.clone());
        let query = if filter.is_empty() {
            options.insert("overwrite-mode".to_owned(), "static".to_owned());
            self.query.clone()
        } else {
            format!("SELECT * FROM ({}) WHERE {filter}", self.query)
        };
        let occasion = if request.scheduled_for.is_some() { "periodic" } else { "one_time" };
        self.job(occasion, "batch", format!("INSERT OVERWRITE {} {query}", self.sink(&options)))
    }

    fn sink(&self, options: &BTreeMap<String, String>) -> String {
        let pairs =
            options.iter().map(|(key, value)| format!("{} = {}", literal(key), literal(value))).join(", ");
        let hint = if pairs.is_empty() { pairs } else { format!(" /*+ OPTIONS({pairs}) */") };
        format!("{}{hint} ({})", self.quoted_name(), self.columns.iter().map(quoted).join(", "))
    }

    fn job(&self, occasion: &str, mode: &str, statement: String) -> JobRecord {
        let name = format!("Materialized_table_{}_{occasion}_refresh_job", self.quoted_name());
        let mut job = JobRecord::new(name, statement, self.session.clone());
        job.session.settings.insert(RUNTIME_MODE.to_owned(), mode.to_owned());
        job
    }
}
