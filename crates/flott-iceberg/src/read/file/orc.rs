//! ORC files. The field ids are attributes of the footer's types.

use std::ops::Range;

use flott_files::InputFile;
use flott_formats::{OrcBatches, OrcFile};
use flott_runtime::{Error, Result};
use flott_table::types::Field;
use iceberg::encryption::StandardKeyMetadata;

use super::{Decoder, FileRequest, OpenFile, Run, WrittenField};

pub(super) fn open(input: &InputFile, key: Option<&StandardKeyMetadata>) -> Result<OrcFile> {
    if key.is_some() {
        return Err(Error::unsupported(format_args!("{}: encrypted ORC is not supported", input.location())));
    }
    // Iceberg's writers leave the library's default in the footer, and convert nothing.
    OrcFile::open(input).map(OrcFile::in_gregorian_calendar)
}

fn written(file: &OrcFile, column: usize) -> WrittenField {
    let children = file.children(column).into_iter().map(|(name, child)| written(file, child).named(name));
    let id = file.attribute(column, "iceberg.id").and_then(|id| id.parse().ok());
    WrittenField { id, name: String::new(), children: children.collect() }
}

impl OpenFile for OrcFile {
    fn fields(&self) -> Vec<WrittenField> {
        written(self, 0).children
    }

    fn decode(
        self: Box<Self>,
        roots: &[usize],
        _: &[WrittenField],
        request: &FileRequest<'_>,
    ) -> Result<Decoder> {
        let precision_of =
            |column| if self.attribute(column, "iceberg.timestamp-unit") == Some("NANOS") { 9 } else { 6 };
        let (stored, mut columns) = (self.children(0), Vec::new());
        for (name, column) in roots.iter().map(|&root| stored[root]) {
            columns.push((column, Field::new(name, self.kind_of(column, &precision_of)?.nullable())));
        }
        let (mut position, mut stripes, mut end) = (0, None::<Range<usize>>, 0);
        for (index, stripe) in self.stripes().iter().enumerate() {
            end += stripe.rows;
            // The tasks in checkpoints count on this very point.
            if request.bytes.contains(&(stripe.bytes.start + stripe.data_bytes / 2))
                && end > request.rows.start
            {
                stripes.get_or_insert(index..index).end = index + 1;
            } else if stripes.is_none() {
                position = end;
            }
        }
        let mut batches = OrcBatches::new(*self, &columns, stripes.unwrap_or_default())?;
        Ok(Box::new(move || {
            Ok(batches
                .next_batch()?
                .map(|batch| Run { start: position, batch })
                .inspect(|run| position = run.end()))
        }))
    }
}
