//! A statement's result, page by page.
//!
//! A query runs a few batches ahead of its reader and no further. The last page is kept, since a client whose answer
//! was lost asks for it again.

use std::sync::Arc;
use std::time::Duration;

use flott_runtime::status::Phase;
use flott_runtime::{JobGroup, Record};
use flott_sql::types::{Field, Kind, Schema, SessionZone, Value};
use flott_sql::{ChangeBatch, Error, Fetched, Heading, Result, ResultKind, Row, Rows, StatementHandle};

use crate::limits::{PAGE_BYTES, PAGE_ROWS};
use crate::memory::MemoryWatch;

/// How long a page waits for its first row.
const ROW_WAIT: Duration = Duration::from_millis(100);

/// What each page says of its result.
#[derive(Clone)]
pub(crate) struct ResultInfo {
    pub heading: Heading,
    pub is_query: bool,
    /// False for the `OK` of a definition.
    pub has_content: bool,
    pub job_id: Option<String>,
}

pub(crate) struct Page {
    pub info: ResultInfo,
    /// `None` past the last row.
    pub rows: Option<Vec<ChangeBatch>>,
}

pub(crate) struct ResultSet {
    info: ResultInfo,
    /// `None` once it has given all of its rows.
    query: Option<Result<RunningQuery>>,
    /// Rows that the last page had no room for, and how many of them fill a page.
    rest: Option<(ChangeBatch, usize)>,
    next_token: u64,
    last_page: Vec<ChangeBatch>,
}

pub(crate) struct RunningQuery {
    pub handle: StatementHandle,
    pub jobs: JobGroup,
    pub memory: Arc<MemoryWatch>,
}

impl RunningQuery {
    pub(crate) fn fetch(&mut self, timeout: Duration) -> Result<Fetched> {
        match self.handle.fetch(timeout).map_err(|error| self.memory.explain(&self.jobs, error))? {
            // A client would take the rows so far for all.
            Fetched::End if self.jobs.jobs().iter().any(|job| job.status().phase == Phase::Stopped) => {
                Err(Error::failed("the query was stopped before its result was whole"))
            }
            fetched => Ok(fetched),
        }
    }
}

impl ResultSet {
    /// `query` has given its heading.
    pub(crate) fn of_query(heading: Heading, query: RunningQuery, is_query: bool) -> Self {
        let job_id = query.jobs.jobs().first().filter(|_| is_query).map(|job| job.layout().id.clone());
        let info = ResultInfo { heading, is_query, has_content: true, job_id };
        Self { info, query: Some(Ok(query)), rest: None, next_token: 0, last_page: Vec::new() }
    }

    pub(crate) fn of_rows(Rows { heading, batch, .. }: Rows) -> Self {
        Self::finished(heading, batch)
    }

    pub(crate) fn of_values(fields: Vec<Field>, rows: Vec<Vec<Value>>, zone: SessionZone) -> Result<Self> {
        let batch = ChangeBatch::of_rows(&rows.into_iter().map(Row::insert).collect::<Vec<_>>(), &fields)?;
        Ok(Self::finished(Heading::new(Schema::new(fields), zone, ResultKind::Final), batch))
    }

    pub(crate) fn of_text(title: &str, text: &str) -> Result<Self> {
        let row = vec![Value::String(text.to_owned())];
        Self::of_values(vec![Field::new(title, Kind::STRING.nullable())], vec![row], SessionZone::UTC)
    }

    pub(crate) fn ok() -> Result<Self> {
        let mut result = Self::of_text("result", "OK")?;
        result.info.has_content = false;
        Ok(result)
    }

    /// A result that is lines of text, such as a statement.
    pub(crate) fn verbatim(mut self) -> Self {
        self.info.heading.kind = ResultKind::Text;
        self
    }

    pub(crate) fn of_job(mut self, id: &str) -> Self {
        self.info.job_id = Some(id.to_owned());
        self
    }

    fn finished(heading: Heading, batch: ChangeBatch) -> Self {
        let info = ResultInfo { heading, is_query: false, has_content: true, job_id: None };
        Self { info, query: None, rest: with_page_rows(batch), next_token: 0, last_page: Vec::new() }
    }

    pub(crate) fn is_query(&self) -> bool {
        self.info.is_query
    }

    /// Whether a job is still at work for it.
    pub(crate) fn is_running(&self) -> bool {
        matches!(&self.query, Some(Ok(query)) if !query.jobs.running().is_empty())
    }

    pub(crate) fn page(&mut self, token: u64) -> Result<Page> {
        if token == self.next_token {
            let rows = self.next_rows();
            match &self.query {
                Some(Err(error)) if rows.is_empty() => return Err(error.clone()),
                None if rows.is_empty() => return Ok(Page { info: self.info.clone(), rows: None }),
                _ => (self.last_page, self.next_token) = (rows, token + 1),
            }
        } else if Some(token) != self.next_token.checked_sub(1) {
            return Err(Error::invalid(format_args!("the next token is {}, not {token}", self.next_token)));
        }
        Ok(Page { info: self.info.clone(), rows: Some(self.last_page.clone()) })
    }

    fn next_rows(&mut self) -> Vec<ChangeBatch> {
        let (mut page, mut room) = (Vec::new(), 1.0);
        loop {
            let timeout = if page.is_empty() { ROW_WAIT } else { Duration::ZERO };
            let Some((batch, page_rows)) = self.rest.take().or_else(|| self.pull(timeout)) else {
                return page;
            };
            let taken = batch.len().min((room * page_rows as f64) as usize);
            page.extend((taken > 0).then(|| batch.slice(0, taken)));
            if taken < batch.len() {
                self.rest = Some((batch.slice(taken, batch.len() - taken), page_rows));
                return page;
            }
            room -= taken as f64 / page_rows as f64;
        }
    }

    fn pull(&mut self, timeout: Duration) -> Option<(ChangeBatch, usize)> {
        loop {
            match self.query.as_mut()?.as_mut().ok()?.fetch(timeout) {
                Ok(Fetched::Rows(batch)) if batch.is_empty() => {}
                Ok(Fetched::Rows(batch)) => return with_page_rows(batch),
                Ok(Fetched::NotReady) => return None,
                Ok(_) => self.query = None,
                Err(error) => self.query = Some(Err(error)),
            }
        }
    }
}

fn with_page_rows(batch: ChangeBatch) -> Option<(ChangeBatch, usize)> {
    let row_bytes = batch.bytes().checked_div(batch.len())?.max(1);
    Some((batch, (PAGE_BYTES / row_bytes).clamp(1, PAGE_ROWS)))
}
