//! `protobuf-confluent`: Protobuf messages, each with the id of its `.proto` file in a registry.
//!
//! After the id come the *message indexes*, which say which of the file's messages it is: their number, and a position among
//! the file's messages and then among those nested in it, all as zigzag varints. A lone zero means the first message.

use std::collections::VecDeque;
use std::sync::Arc;

use flott_runtime::{Error, Result};
use flott_table::types::{Kind, Schema};
use flott_table::{ChangeBatch, TableOptions};
use prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto};
use prost_reflect::{FileDescriptor, MessageDescriptor};

use super::decode::{MessageReader, ProtobufRows};
use super::encode::ProtobufEncoder;
use super::mapping::ReadRules;
use super::source::link::{is_built_in, link, parse};
use super::wire::{WireInput, unzigzag, write_varint, zigzag};
use super::{ProtobufOptions, table_schema};
use crate::Codec;
use crate::fault::{Fault, Parsed};
use crate::records::{RecordDecoder, RecordEncoder};
use crate::registry::{Prepared, RegisteredSchema, SchemaType, Subject, Versions};

/// The name in errors of a registry's file, which has none.
const FILE_NAME: &str = "<schema>";
/// No file nests its messages so deep.
const MAX_INDEXES: i64 = 1000;

#[derive(Clone)]
struct ConfluentProtobuf {
    schema: Schema,
    subject: Subject,
    options: ProtobufOptions,
    /// Which of the declared schema's messages a sink writes, and the only one that a source takes.
    message_name: Option<String>,
}

pub(crate) fn create(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    // What no schema could give is refused before any is seen.
    crate::check_types("protobuf-confluent", schema, |kind| {
        let has_counterpart = kind.is_integer() || kind.is_floating() || kind.is_string() || kind.is_binary();
        let is_known =
            has_counterpart || matches!(kind, Kind::Boolean | Kind::Array(_) | Kind::Map(..) | Kind::Row(_));
        (!is_known)
            .then_some("a type that Protobuf lacks (its Timestamp is a ROW<`seconds` BIGINT, nanos INT>)")
    })?;
    Ok(Arc::new(ConfluentProtobuf {
        schema: schema.clone(),
        subject: Subject::from_options(options, prefix)?,
        options: ProtobufOptions::from_options(options, prefix)?,
        message_name: options.get(&format!("{prefix}message-name")).map(str::to_owned),
    }))
}

impl ConfluentProtobuf {
    fn writer(&self, schema: RegisteredSchema) -> Result<Prepared> {
        let file = RegisteredFile::new(&schema).map_err(|fault| self.bad_schema(fault))?;
        let is_meant = |message| is_called(message, self.message_name.as_deref());
        let Some((indexes, message)) = file.messages.iter().find(|(_, message)| is_meant(message)) else {
            let name = self.message_name.as_deref().unwrap_or_default();
            return Err(self.bad_schema(Fault::syntax(format_args!("it has no message {name}"))));
        };
        let mut prefix = Vec::new();
        let indexes = if indexes == &[0] { &[] } else { &indexes[..] };
        for number in [indexes.len() as i64].iter().chain(indexes) {
            write_varint(&mut prefix, zigzag(*number));
        }
        Ok((
            schema,
            Box::new(ProtobufEncoder::new(message, &self.schema, &self.options.null_string, prefix)?),
        ))
    }

    fn bad_schema(&self, fault: Fault) -> Error {
        match self.subject.declared {
            Some(_) => self.subject.bad_schema(fault),
            None => Error::invalid(format_args!("the table's Protobuf schema: {fault}")),
        }
    }
}

impl Codec for ConfluentProtobuf {
    fn decoder(&self, columns: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        let fields = self.schema.project(columns);
        Ok(Box::new(ConfluentProtobufDecoder {
            rules: ReadRules::of_registry(self.options.read_defaults),
            versions: self.subject.versions(SchemaType::Protobuf),
            message_name: self.message_name.clone(),
            indexes: Vec::new(),
            rows: ProtobufRows::new(&fields),
            fields,
        }))
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        let text = match &self.subject.declared {
            Some(text) => text.clone(),
            None => table_schema::of_table(&self.schema).map_err(Error::invalid)?,
        };
        let mut imports = parse(FILE_NAME, &text).map_err(|fault| self.bad_schema(fault))?.dependency;
        imports.retain(|name| !is_built_in(name));
        let mut schema = RegisteredSchema::new(SchemaType::Protobuf, text);
        if imports.is_empty() {
            let prepared = self.writer(schema)?;
            return self.subject.late_encoder(|_| Ok(prepared));
        }
        let format = self.clone();
        self.subject.late_encoder(move |registry| {
            schema.references = registry.latest(&imports)?;
            format.writer(schema)
        })
    }

    fn ignores_errors(&self) -> Option<bool> {
        Some(self.options.ignore_errors)
    }

    fn instead_for_files(&self) -> Option<&'static str> {
        Some("avro")
    }
}

fn is_called(message: &MessageDescriptor, name: Option<&str>) -> bool {
    let is_end = |name| {
        message.full_name().strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    name.is_none_or(is_end)
}

/// A registry's `.proto` file.
struct RegisteredFile {
    /// Each with its indexes, outer ones first.
    messages: Vec<(Vec<i64>, MessageDescriptor)>,
}

impl RegisteredFile {
    fn new(schema: &RegisteredSchema) -> Parsed<Self> {
        let parsed = parse(FILE_NAME, &schema.text)?;
        let file = link(parsed.clone(), &mut |name| {
            let reference = schema.references.iter().find(|other| other.name == name);
            reference.map(|other| parse(name, &other.text)).transpose()
        })?;
        Ok(Self { messages: indexed(&parsed, &file) })
    }
}

/// Confluent counts the messages that the text declares, and so not the entries that `map<…>` stands for.
fn indexed(parsed: &FileDescriptorProto, file: &FileDescriptor) -> Vec<(Vec<i64>, MessageDescriptor)> {
    let mut unvisited =
        VecDeque::from([(Vec::new(), &parsed.message_type, file.messages().collect::<Vec<_>>())]);
    let mut messages = Vec::new();
    while let Some((outer, declared, linked)) = unvisited.pop_front() {
        let written = declared.iter().zip(linked).filter(|(it, _)| !is_generated_entry(it));
        for (index, (declared, message)) in (0..).zip(written) {
            let indexes = [&outer[..], &[index]].concat();
            unvisited.push_back((indexes.clone(), &declared.nested_type, message.child_messages().collect()));
            messages.push((indexes, message));
        }
    }
    messages
}

/// The parser leaves an option that the text spells out uninterpreted.
fn is_generated_entry(message: &DescriptorProto) -> bool {
    message.options.as_ref().is_some_and(|options| options.map_entry())
}

struct ConfluentProtobufDecoder {
    fields: Schema,
    rules: ReadRules,
    versions: Versions<FileReaders>,
    message_name: Option<String>,
    /// Those of the last message.
    indexes: Vec<i64>,
    rows: ProtobufRows,
}

/// A file, and the readers of those of its messages that have come.
struct FileReaders {
    file: RegisteredFile,
    readers: Vec<(Vec<i64>, MessageReader)>,
}

impl RecordDecoder for ConfluentProtobufDecoder {
    fn prepare_for(&mut self, message: &[u8]) -> Result<()> {
        let plan = |schema: &_| Ok(FileReaders { file: RegisteredFile::new(schema)?, readers: Vec::new() });
        self.versions.prepare_for(message, plan)
    }

    fn decode(&mut self, message: &[u8]) -> Parsed<Option<Fault>> {
        let (id, FileReaders { file, readers }, record) = self.versions.split(message)?;
        let mut input = WireInput(record);
        let unknown = || Fault::syntax(format_args!("the message's indexes name no message of schema {id}"));
        self.indexes.clear();
        match unzigzag(input.varint()?) {
            0 => self.indexes.push(0),
            count @ 1..=MAX_INDEXES => {
                for _ in 0..count {
                    self.indexes.push(unzigzag(input.varint()?));
                }
            }
            _ => return Err(unknown()),
        }
        let position = match readers.iter().position(|(indexes, _)| *indexes == self.indexes) {
            Some(position) => position,
            None => {
                let (_, message) =
                    file.messages.iter().find(|it| it.0 == self.indexes).ok_or_else(unknown)?;
                if !is_called(message, self.message_name.as_deref()) {
                    let name = message.full_name();
                    return Err(Fault::syntax(format_args!(
                        "the message is a {name}, and 'message-name' names another"
                    )));
                }
                let reader = MessageReader::new(message, &self.fields, self.rules)
                    .map_err(|fault| fault.with_hint(format_args!("the message has schema {id}")))?;
                readers.push((self.indexes.clone(), reader));
                readers.len() - 1
            }
        };
        self.rows.add(&mut readers[position].1, input.0).map(|()| None)
    }

    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn finish(&mut self) -> ChangeBatch {
        self.rows.finish()
    }
}
