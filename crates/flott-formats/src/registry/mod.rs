//! What the formats of Confluent's Schema Registry share.
//!
//! A message is a zero byte, the id of its schema in four bytes, and a record. A decoder keeps [`Versions`], which fetches
//! each schema before its first record. An encoder writes bare records, and [`Subject::encoder`] puts the id before them.

mod client;

use std::sync::Arc;

use flott_runtime::{Error, Result};
use flott_table::{ChangeBatch, TableOptions};
use hashbrown::HashMap;

pub(crate) use self::client::{RegisteredSchema, Registry, SchemaType};
use crate::fault::{Fault, Parsed};
use crate::records::RecordEncoder;

/// A table's place in a registry, and the options that all of its formats have.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) registry: Arc<Registry>,
    pub(crate) prefix: String,
    name: Option<String>,
    /// The option `schema`.
    pub(crate) declared: Option<String>,
}

impl Subject {
    pub(crate) fn from_options(options: &TableOptions, prefix: &str) -> Result<Self> {
        let get = |name: &str| {
            let keys = [format!("{prefix}{name}"), format!("{prefix}schema-registry.{name}")];
            options.get(&keys[0]).or(options.get(&keys[1])).map(str::to_owned)
        };
        let of_topic = options.get("topic").filter(|topic| !topic.contains(';')).map(|topic| {
            format!("{}-{}", topic.trim(), if prefix.starts_with("key.") { "key" } else { "value" })
        });
        Ok(Self {
            registry: Arc::new(Registry::from_options(options, prefix)?),
            prefix: prefix.to_owned(),
            name: get("subject").or(of_topic),
            declared: get("schema"),
        })
    }

    /// The subject under which a sink registers its schema.
    pub(crate) fn name(&self) -> Result<&str> {
        let missing = || Error::invalid(format_args!("the table needs the option '{}subject'", self.prefix));
        self.name.as_deref().ok_or_else(missing)
    }

    pub(crate) fn bad_schema(&self, why: impl std::fmt::Display) -> Error {
        Error::invalid(format_args!("the option '{}schema': {why}", self.prefix))
    }

    /// Registers `schema` before the first batch, and frames the records of `rows` with its id.
    pub(crate) fn encoder(
        &self,
        schema: RegisteredSchema,
        rows: impl RecordEncoder + 'static,
    ) -> Result<Box<dyn RecordEncoder>> {
        self.late_encoder(move |_| Ok((schema, Box::new(rows))))
    }

    /// The same, where it takes the registry to know the schema and how to write it.
    pub(crate) fn late_encoder(
        &self,
        prepare: impl FnOnce(&Registry) -> Result<Prepared> + Send + 'static,
    ) -> Result<Box<dyn RecordEncoder>> {
        Ok(Box::new(FramingEncoder {
            registry: Arc::clone(&self.registry),
            subject: self.name()?.to_owned(),
            prepare: Some(Box::new(prepare)),
            prepared: None,
            id: None,
        }))
    }

    pub(crate) fn versions<T>(&self, ty: SchemaType) -> Versions<T> {
        Versions { registry: Arc::clone(&self.registry), ty, known: HashMap::new() }
    }
}

/// What a decoder has made of each schema that the registry has given.
pub(crate) struct Versions<T> {
    registry: Arc<Registry>,
    ty: SchemaType,
    /// By id. An error is the reason why the schema's records cannot be read.
    known: HashMap<u32, Result<T, String>>,
}

impl<T> Versions<T> {
    /// Fetches the message's schema, if it is new.
    pub(crate) fn prepare_for(
        &mut self,
        message: &[u8],
        plan: impl FnOnce(&RegisteredSchema) -> Parsed<T>,
    ) -> Result<()> {
        if let Some((id, _)) = split_header(message).filter(|(id, _)| !self.known.contains_key(id))
            && let Some(schema) = self.registry.schema(id)?
        {
            let planned = match schema.ty == self.ty {
                true => plan(&schema).map_err(|fault| format!("schema {id}: {fault}")),
                false => Err(format!("schema {id} is for the format '{}'", schema.ty.format())),
            };
            self.known.insert(id, planned);
        }
        Ok(())
    }

    /// The id of the message's schema, what was made of that, and the record.
    pub(crate) fn split<'a>(&mut self, message: &'a [u8]) -> Parsed<(u32, &mut T, &'a [u8])> {
        let (id, record) = split_header(message)
            .ok_or_else(|| Fault::syntax("the message does not start with a zero byte and a schema's id"))?;
        let unknown = || Fault::syntax(format_args!("the registry has no schema {id}"));
        Ok((id, self.known.get_mut(&id).ok_or_else(unknown)?.as_mut().map_err(Fault::syntax)?, record))
    }
}

fn split_header(message: &[u8]) -> Option<(u32, &[u8])> {
    let (&[0, id @ ..], record) = message.split_first_chunk::<5>()? else { return None };
    Some((u32::from_be_bytes(id), record))
}

/// A schema to register, and the encoder of its records.
pub(crate) type Prepared = (RegisteredSchema, Box<dyn RecordEncoder>);

type Prepare = Box<dyn FnOnce(&Registry) -> Result<Prepared> + Send>;

struct FramingEncoder {
    registry: Arc<Registry>,
    subject: String,
    prepare: Option<Prepare>,
    prepared: Option<Prepared>,
    id: Option<u32>,
}

impl RecordEncoder for FramingEncoder {
    fn encode(&mut self, batch: &ChangeBatch, emit: &mut dyn FnMut(&[u8])) -> Result<()> {
        if let Some(prepare) = self.prepare.take() {
            self.prepared = Some(prepare(&self.registry)?);
        }
        let (schema, rows) = self
            .prepared
            .as_mut()
            .ok_or_else(|| Error::internal("an encoder is used after it has failed"))?;
        let id = self.id.map_or_else(|| self.registry.register(&self.subject, schema), Ok)?;
        self.id = Some(id);
        let mut message = [&[0][..], &id.to_be_bytes()].concat();
        let header = message.len();
        rows.encode(batch, &mut |record| {
            message.truncate(header);
            message.extend_from_slice(record);
            emit(&message);
        })
    }
}
