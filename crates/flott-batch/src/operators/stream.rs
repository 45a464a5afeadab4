//! Keeps the rows of a program's stream for a query.
//!
//! The query may read them twice, or only after another stream of the same source has ended. So all are taken as they come.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use flott_runtime::{Error, Nothing, Operator, Output, Result, Task};
use flott_table::types::Field;
use flott_table::{ChangeBatch, Row};

use crate::error::unwrap;
use crate::relation::new_schema;
use crate::run::{Run, Statement};
use crate::spool::{Parcel, Spool};

pub(super) struct StreamKeeper {
    run: Arc<Run>,
    /// The stream's position, and the worker's.
    place: (usize, usize),
    columns: Vec<Field>,
    schema: SchemaRef,
    rows: Vec<Row>,
    parcels: Vec<Parcel>,
    spool: Spool,
}

impl StreamKeeper {
    pub(super) fn new(statement: &Arc<Statement>, position: usize, task: &Task) -> Result<Self> {
        let (run, columns) = (statement.join(task)?, statement.plan.lowered.streams[position].1.clone());
        let (schema, spool) =
            (new_schema(columns.iter().map(|field| field.ty.to_arrow())), run.engine.memory.spool.clone());
        Ok(Self {
            run,
            place: (position, task.subtask()),
            columns,
            schema,
            rows: Vec::new(),
            parcels: Vec::new(),
            spool,
        })
    }

    fn keep_rows(&mut self) -> Result<()> {
        let batch = ChangeBatch::of_rows(&std::mem::take(&mut self.rows), &self.columns)?;
        if batch.kinds().is_some() {
            return Err(Error::bad_input("a row is not an insert, and batch mode takes only those"));
        }
        let parcel = Parcel::of(batch.to_record_batch(Arc::clone(&self.schema))?);
        self.parcels.push(parcel.and_then(|parcel| self.spool.keep(parcel)).map_err(unwrap)?);
        Ok(())
    }
}

impl Operator for StreamKeeper {
    type In = Row;
    type Out = Nothing;

    fn process(&mut self, row: Row, _: i64, _: &mut Output<Nothing>) -> Result<()> {
        self.rows.push(row);
        if self.rows.len() < self.run.engine.session.config().batch_size() {
            Ok(())
        } else {
            self.keep_rows()
        }
    }

    fn finish(&mut self, _: &mut Output<Nothing>) -> Result<()> {
        self.keep_rows()?;
        let _ = self.run.streams[self.place.0][self.place.1].set(std::mem::take(&mut self.parcels).into());
        Ok(())
    }
}
