//! Change batches between processes, as Arrow IPC.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, UInt8Array, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Fields, Schema, UInt8Type};
use arrow::error::ArrowError;
use arrow::ipc::MetadataVersion;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use flott_runtime::{Error, Record, Result};

use crate::types::list_array;
use crate::{ChangeBatch, RowKind};

/// The name of the last column, when the batch has row kinds.
const KINDS: &str = "kinds";

/// Enough for decimals and views. Many receivers make batches small, and Arrow's 64 bytes would be much of each.
const ALIGNMENT: usize = 16;

impl ChangeBatch {
    /// A copy that shares no buffer with this batch: a slice, or a view of strings, pins all of its source.
    pub fn compact(&self) -> Result<ChangeBatch> {
        let copy = self.take(&UInt32Array::from_iter_values(0..self.len() as u32))?;
        Ok(copy.with_columns(copy.columns().iter().map(without_unused_text).collect::<Result<_>>()?))
    }
}

/// The same values, with none of the bytes that its views do not point to.
fn without_unused_text(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        DataType::List(_) => {
            let rows = UInt32Array::from_iter_values(0..array.len() as u32);
            let packed = take(array, &rows, None).map_err(Error::internal)?;
            let list = packed.as_list::<i32>();
            list_array(list.offsets().clone(), without_unused_text(list.values())?, list.nulls().cloned())
        }
        DataType::Struct(fields) if !fields.is_empty() => {
            let columns =
                array.as_struct().columns().iter().map(without_unused_text).collect::<Result<_>>()?;
            Arc::new(StructArray::new(fields.clone(), columns, array.nulls().cloned()))
        }
        _ => array.clone(),
    })
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::bad_input(format_args!("a batch of rows is damaged: {cause}"))
}

impl Record for ChangeBatch {
    const COALESCE: Option<fn(&[Self]) -> Result<Vec<Self>>> =
        Some(|batches| Ok(vec![Self::concat(batches)?]));

    fn rows(&self) -> usize {
        self.len()
    }

    fn bytes(&self) -> usize {
        self.columns().iter().map(|column| column.get_array_memory_size()).sum::<usize>() + self.len()
    }

    fn encode(&self, bytes: &mut Vec<u8>) -> Result<()> {
        let mut columns = self.columns().iter().map(without_unused_text).collect::<Result<Vec<_>>>()?;
        let mut fields: Vec<_> =
            columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
        if let Some(kinds) = self.kinds() {
            columns.push(Arc::new(UInt8Array::from_iter_values(kinds.iter().map(|&kind| kind as u8))));
            fields.push(Field::new(KINDS, DataType::UInt8, false));
        }
        let batch =
            self.with_columns(columns).to_record_batch(Arc::new(Schema::new(Fields::from(fields))))?;
        let write = || -> Result<(), ArrowError> {
            let options = IpcWriteOptions::try_new(ALIGNMENT, false, MetadataVersion::V5)?;
            let mut writer = StreamWriter::try_new_with_options(bytes, batch.schema_ref(), options)?;
            writer.write(&batch)?;
            writer.finish()
        };
        write().map_err(Error::internal)
    }

    fn decode(bytes: &mut &[u8]) -> Result<ChangeBatch> {
        let batches = StreamReader::try_new(bytes, None)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(damaged)?;
        let [batch] =
            <[_; 1]>::try_from(batches).map_err(|_| damaged("it does not hold exactly one batch"))?;
        let (schema, mut columns, rows) = batch.into_parts();
        let Some(kinds) =
            columns.pop_if(|_| schema.fields().last().is_some_and(|field| field.name() == KINDS))
        else {
            return Ok(ChangeBatch::inserts(columns, rows));
        };
        let kinds = kinds.as_primitive_opt::<UInt8Type>().and_then(|kinds| {
            kinds.values().iter().map(|&kind| RowKind::ALL.get(usize::from(kind)).copied()).collect()
        });
        Ok(ChangeBatch::changes(columns, kinds.ok_or_else(|| damaged("a row's kind is unknown"))?))
    }
}
