//! Where the results of queries go.

use std::io;

use flott_table::ChangeBatch;
use flott_table::text::TextWriter;
use flott_table::types::{Schema, SessionZone, Value};
use indexmap::IndexMap;

use crate::{Error, Result};

/// Takes the results of a script's statements, one result after another.
///
/// ```
/// use flott_sql::{ChangeBatch, Heading, Output, Session};
/// use std::io;
///
/// struct RowCount(usize);
///
/// impl Output for RowCount {
///     fn begin(&mut self, _: &Heading) -> io::Result<()> {
///         Ok(())
///     }
///
///     fn rows(&mut self, rows: &ChangeBatch) -> io::Result<()> {
///         self.0 += rows.len();
///         Ok(())
///     }
///
///     fn end(&mut self) -> io::Result<()> {
///         Ok(())
///     }
/// }
///
/// let mut count = RowCount(0);
/// Session::new().execute("VALUES 'a', 'b', 'c'", &mut count)?;
/// assert_eq!(count.0, 3);
/// # Ok::<(), flott_sql::Error>(())
/// ```
pub trait Output: Send {
    /// A result starts.
    fn begin(&mut self, heading: &Heading) -> io::Result<()>;

    /// Its next rows.
    fn rows(&mut self, rows: &ChangeBatch) -> io::Result<()>;

    /// It is whole, or its job was asked to stop. A result whose job fails does not end.
    fn end(&mut self) -> io::Result<()>;
}

/// What is known of a result before its rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Heading {
    /// Its columns.
    pub schema: Schema,
    /// The time zone in which to show a `TIMESTAMP_LTZ`.
    pub zone: SessionZone,
    /// What its rows mean.
    pub kind: ResultKind,
}

impl Heading {
    #[doc(hidden)]
    pub fn new(schema: Schema, zone: SessionZone, kind: ResultKind) -> Self {
        Self { schema, zone, kind }
    }
}

/// What the rows of a result mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum ResultKind {
    /// One value with lines of text, such as a plan.
    Text,
    /// The rows of a finished table.
    Final,
    /// A stream that only ever adds rows.
    Appends,
    /// A stream that also takes rows back.
    Changes,
}

/// The rows of a finished result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rows {
    /// Its columns and its time zone.
    pub heading: Heading,
    /// Its rows, as Arrow arrays. All are inserts.
    pub batch: ChangeBatch,
}

impl Rows {
    /// Each row's values.
    pub fn values(&self) -> Vec<Vec<Value>> {
        (0..self.batch.len()).map(|row| self.batch.row(row, &self.heading.schema).values).collect()
    }

    /// Each row's values as a table would show them.
    pub fn text(&self) -> Vec<Vec<String>> {
        let columns = self.batch.columns().iter().zip(self.heading.schema.types());
        let writers: Vec<_> =
            columns.map(|(column, ty)| TextWriter::for_table(column, &ty.kind, self.heading.zone)).collect();
        let cell = |writer: &TextWriter, row| {
            let mut text = String::new();
            writer.write(&mut text, row);
            text
        };
        (0..self.batch.len()).map(|row| writers.iter().map(|writer| cell(writer, row)).collect()).collect()
    }
}

/// Drops every result.
pub(super) struct Discard;

impl Output for Discard {
    fn begin(&mut self, _: &Heading) -> io::Result<()> {
        Ok(())
    }

    fn rows(&mut self, _: &ChangeBatch) -> io::Result<()> {
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Keeps the table that the last result's changes leave.
#[derive(Default)]
pub(super) struct Collector {
    heading: Option<Heading>,
    batches: Vec<ChangeBatch>,
    /// For a result that takes rows back: each row, and how often it is there.
    counts: IndexMap<Vec<Value>, isize>,
    finished: Option<Rows>,
}

impl Collector {
    pub(super) fn into_rows(self) -> Option<Rows> {
        self.finished
    }
}

impl Output for Collector {
    fn begin(&mut self, heading: &Heading) -> io::Result<()> {
        *self = Self { heading: Some(heading.clone()), ..Self::default() };
        Ok(())
    }

    fn rows(&mut self, rows: &ChangeBatch) -> io::Result<()> {
        let Some(Heading { schema, kind: ResultKind::Changes, .. }) = &self.heading else {
            self.batches.push(rows.clone());
            return Ok(());
        };
        for row in 0..rows.len() {
            let entry = self.counts.entry(rows.row(row, schema).values);
            let position = entry.index();
            let count = entry.or_default();
            *count += if rows.kind(row).is_add() { 1 } else { -1 };
            if *count == 0 {
                self.counts.swap_remove_index(position);
            }
        }
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        let Some(heading) = self.heading.take() else { return Ok(()) };
        let kept: Vec<_> =
            self.counts.drain(..).flat_map(|(row, count)| vec![row; count.max(0) as usize]).collect();
        self.batches.push(batch_of(&heading.schema, &kept).map_err(io::Error::other)?);
        let batch = ChangeBatch::concat(&self.batches).map_err(io::Error::other)?;
        self.finished = Some(Rows { heading: Heading { kind: ResultKind::Final, ..heading }, batch });
        Ok(())
    }
}

pub(super) fn batch_of(schema: &Schema, rows: &[Vec<Value>]) -> Result<ChangeBatch> {
    let column = |(position, ty): (usize, &flott_table::types::Type)| {
        Value::array_of(rows.iter().map(|row| &row[position]), &ty.kind).map_err(Error::internal)
    };
    Ok(ChangeBatch::inserts(schema.types().enumerate().map(column).collect::<Result<_>>()?, rows.len()))
}
