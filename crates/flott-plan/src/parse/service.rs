//! Statements about jobs and materialized tables.

use std::num::NonZeroU32;
use std::time::Duration;

use super::Parser;
use super::ast::{
    CreateMaterializedTable, IfExisting, JobStatement, MaterializedChange, MaterializedStatement, RefreshMode,
};
use crate::{Error, Result};

impl Parser<'_> {
    pub(super) fn job_statement(&mut self) -> Result<Option<JobStatement>> {
        Ok(Some(if self.take("SHOW JOBS") {
            JobStatement::Show
        } else if self.take("STOP JOB") {
            let id = self.string()?;
            JobStatement::Stop { id, savepoint: self.take("WITH SAVEPOINT"), drain: self.take("WITH DRAIN") }
        } else if !self.at_end_after(2)
            && !self.peek(2).is(".")
            && self.take_any(&["DESCRIBE JOB", "DESC JOB"]).is_some()
        {
            JobStatement::Describe(self.string()?)
        } else {
            return Ok(None);
        }))
    }

    pub(super) fn materialized_statement(&mut self) -> Result<Option<MaterializedStatement>> {
        Ok(Some(if self.take("CREATE MATERIALIZED TABLE") {
            self.create_materialized(false)?
        } else if self.take("CREATE OR ALTER MATERIALIZED TABLE") {
            self.create_materialized(true)?
        } else if self.take("ALTER MATERIALIZED TABLE") {
            MaterializedStatement::Alter(self.path()?, self.materialized_change()?)
        } else if self.take("DROP MATERIALIZED TABLE") {
            MaterializedStatement::Drop { if_exists: self.take("IF EXISTS"), name: self.path()? }
        } else if self.take("SHOW MATERIALIZED TABLES") {
            MaterializedStatement::Show(self.within()?, self.name_filter()?)
        } else if self.take("SHOW CREATE MATERIALIZED TABLE") {
            MaterializedStatement::ShowCreate(self.path()?)
        } else {
            return Ok(None);
        }))
    }

    fn create_materialized(&mut self, or_alter: bool) -> Result<MaterializedStatement> {
        let name = self.path()?;
        let table = self.written(|parser| parser.table_clauses(name, false, IfExisting::Fail))?;
        let freshness = self.after("FRESHNESS = INTERVAL", Self::freshness)?;
        let mode = self.after("REFRESH_MODE =", |parser| parser.expect_any(&["CONTINUOUS", "FULL"]))?;
        let mode = mode.map(|mode| if mode == "FULL" { RefreshMode::Full } else { RefreshMode::Continuous });
        self.take("START_MODE = FROM_BEGINNING");
        self.refuse(&["START_MODE"])?;
        self.expect("AS")?;
        let query = self.written(Self::query)?;
        Ok(MaterializedStatement::Create(Box::new(CreateMaterializedTable {
            table,
            or_alter,
            freshness,
            mode,
            query,
        })))
    }

    fn freshness(&mut self) -> Result<Duration> {
        let place = self.place();
        let count = self.string()?.trim().parse::<NonZeroU32>();
        let count =
            count.map_err(|_| Error::invalid("a freshness must be a whole number above 0").at(place))?;
        let units = ["SECOND", "SECONDS", "MINUTE", "MINUTES", "HOUR", "HOURS", "DAY", "DAYS"];
        let seconds = match self.expect_any(&units)?.trim_end_matches('S') {
            "SECOND" => 1,
            "MINUTE" => 60,
            "HOUR" => 3600,
            _ => 86_400,
        };
        Ok(Duration::from_secs(seconds * u64::from(count.get())))
    }

    fn materialized_change(&mut self) -> Result<MaterializedChange> {
        if self.at_any(&["ADD", "MODIFY", "DROP", "SET", "RESET"]) {
            return Err(Error::unsupported("this change to a materialized table")
                .with_hint("AS with a new query can add columns")
                .at(self.place()));
        }
        Ok(match self.expect_any(&["SUSPEND", "RESUME", "REFRESH", "AS"])? {
            "SUSPEND" => MaterializedChange::Suspend,
            "RESUME" => MaterializedChange::Resume(self.with_options()?),
            "REFRESH" => MaterializedChange::Refresh(
                self.after("PARTITION", Self::partition_spec)?.unwrap_or_default(),
            ),
            _ => MaterializedChange::Redefine(Box::new(self.written(Self::query)?)),
        })
    }
}
