//! What the conformance cases cannot show: pieces, positions, messages, errors and inference.

mod avro;
mod change_data;
mod containers;
mod csv;
mod infer;
mod json;
mod mock_registry;
mod notation;
mod options;
mod orc;
mod protobuf;
mod recorded;
mod references;
mod registry;
mod rejects;

use std::ops::Range;
use std::path::Path;

use flott_files::{FileSystem, InputFile, Location};
use flott_formats::{DecodeRequest, Format, Position};
use flott_runtime::{Result, Settings};
use flott_table::connector::TableDefinition;
use flott_table::types::{Field, Kind, Schema, Value};
use flott_table::{ChangeBatch, TableOptions};
use tempfile::TempDir;

type Rows = Vec<Vec<Value>>;

fn text(text: &str) -> Value {
    Value::String(text.to_owned())
}

fn file_system() -> FileSystem {
    FileSystem::new(&Settings::default())
}

fn input(path: &Path) -> InputFile {
    let status = file_system().list(&Location::parse(path.to_str().unwrap()).unwrap()).unwrap().remove(0);
    file_system().input(status)
}

fn fields(columns: &[(&str, Kind)]) -> impl Iterator<Item = Field> {
    columns.iter().map(|(name, kind)| Field::new(*name, kind.clone().nullable()))
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, parts: &[&str]) {
    let Err(error) = outcome else { panic!("expected an error with {parts:?}") };
    for part in parts {
        assert!(error.message().contains(part), "no {part:?} in: {error}");
    }
}

/// A format, with a folder for its files.
struct Table {
    format: Format,
    schema: Schema,
    request: DecodeRequest,
    folder: TempDir,
}

impl Table {
    fn new(format: &str, columns: &[(&str, Kind)], options: &[(&str, &str)]) -> Self {
        let options = options.iter().copied().chain([("format", format)]).collect();
        Self::from_options(fields(columns).collect(), &options).unwrap()
    }

    fn from_options(schema: Schema, options: &TableOptions) -> Result<Self> {
        let format = Format::from_options(options, "format", &schema, &file_system())?;
        Ok(Self::of_format(format, schema))
    }

    /// As a queue's connector makes it. `columns` are written as in SQL, and `options` without the format's name.
    fn of_messages(format: &str, columns: &str, options: &[(&str, &str)]) -> Result<Self> {
        Self::with_settings(format, columns, options, Settings::default())
    }

    fn with_settings(
        format: &str,
        columns: &str,
        options: &[(&str, &str)],
        settings: Settings,
    ) -> Result<Self> {
        let options = options.iter().map(|(key, value)| (format!("{format}.{key}"), *value));
        let options = options.chain([("format".to_owned(), format)]).collect();
        let (table, schema) =
            (TableDefinition { options, settings, ..Default::default() }, notation::columns(columns));
        Ok(Self::of_format(Format::of_table(&table, "format", &schema)?, schema))
    }

    fn of_format(format: Format, schema: Schema) -> Self {
        let request = DecodeRequest { columns: (0..schema.len()).collect(), ..DecodeRequest::default() };
        Self { format, schema, request, folder: tempfile::tempdir().unwrap() }
    }

    fn file(&self, bytes: impl AsRef<[u8]>) -> InputFile {
        let path = self.folder.path().join("input");
        std::fs::write(&path, bytes).unwrap();
        input(&path)
    }

    fn rows(&self, batch: &ChangeBatch) -> Rows {
        let all: Schema = self.schema.iter().cloned().chain(self.format.metadata()).collect();
        let read = all.project(&self.request.columns);
        let row = |row| {
            let columns = batch.columns().iter().zip(read.types());
            columns.map(|(column, ty)| Value::from_array(column, row, &ty.kind)).collect()
        };
        (0..batch.len()).map(row).collect()
    }

    fn batch(&self, rows: &[Vec<Value>]) -> ChangeBatch {
        let columns = self.schema.types().enumerate();
        let columns =
            columns.map(|(index, ty)| Value::array_of(rows.iter().map(|row| &row[index]), &ty.kind).unwrap());
        ChangeBatch::inserts(columns.collect(), rows.len())
    }

    fn read(&self, bytes: impl AsRef<[u8]>) -> Result<Rows> {
        self.read_in_pieces(&self.file(bytes), u64::MAX, 1000)
    }

    /// Opens each piece anew after every batch, as a job does that restarts at every checkpoint.
    fn read_in_pieces(&self, file: &InputFile, piece_bytes: u64, batch_rows: usize) -> Result<Rows> {
        let mut rows = Rows::new();
        for piece in self.format.cut(file, piece_bytes)? {
            let mut position = None;
            while let Some((batch, after)) = self.read_batch(file, piece.clone(), position, batch_rows)? {
                rows.extend(self.rows(&batch));
                position = Some(after);
            }
        }
        Ok(rows)
    }

    fn read_batch(
        &self,
        file: &InputFile,
        piece: Range<u64>,
        position: Option<Position>,
        rows: usize,
    ) -> Result<Option<(ChangeBatch, Position)>> {
        let mut decoder = self.format.open(file, piece, position, &self.request)?;
        Ok(decoder.next_batch(rows)?.map(|batch| (batch, decoder.position())))
    }

    fn write(&self, rows: &[Vec<Value>], batch_rows: usize) -> Result<Vec<u8>> {
        let (mut encoder, mut bytes) = (self.format.file_encoder()?, Vec::new());
        rows.chunks(batch_rows).try_for_each(|rows| encoder.encode(&self.batch(rows), &mut bytes))?;
        encoder.finish(&mut bytes)?;
        Ok(bytes)
    }

    fn decode<M: AsRef<[u8]>>(&self, messages: impl IntoIterator<Item = M>) -> Result<ChangeBatch> {
        let mut decoder = self.format.message_decoder("the queue", &self.request)?;
        messages.into_iter().try_for_each(|message| decoder.push(message.as_ref()))?;
        decoder.finish()
    }
}
