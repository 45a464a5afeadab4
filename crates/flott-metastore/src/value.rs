//! Any value of Thrift, so that a field which is read can be written back without being understood.

use std::collections::BTreeMap;

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TOutputProtocol, TSetIdentifier,
    TStructIdentifier, TType,
};
use thrift::{ProtocolErrorKind, new_protocol_error};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ThriftValue {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Struct(Fields),
    List(TType, Vec<Self>),
    Set(TType, Vec<Self>),
    Map(TType, TType, Vec<(Self, Self)>),
}

/// A struct's fields by their ids. One that is absent, or of another type, reads as empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Fields(pub(crate) BTreeMap<i16, ThriftValue>);

impl ThriftValue {
    pub(crate) fn texts<T: AsRef<str>>(texts: &[T]) -> Self {
        Self::List(TType::String, texts.iter().map(|text| text.as_ref().into()).collect())
    }

    pub(crate) fn structs(structs: impl IntoIterator<Item = Fields>) -> Self {
        Self::List(TType::Struct, structs.into_iter().map(Self::Struct).collect())
    }

    fn into_text(self) -> Option<String> {
        let Self::Bytes(bytes) = self else { return None };
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn into_fields(self) -> Option<Fields> {
        if let Self::Struct(fields) = self { Some(fields) } else { None }
    }

    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(..) => TType::List,
            Self::Set(..) => TType::Set,
            Self::Map(..) => TType::Map,
        }
    }

    /// No count is trusted: a container grows only as its elements arrive.
    fn read(input: &mut dyn TInputProtocol, kind: TType, depth: usize) -> thrift::Result<Self> {
        if depth > MAX_DEPTH {
            return Err(new_protocol_error(ProtocolErrorKind::DepthLimit, "a value is nested too deeply"));
        }
        let elements = |input: &mut dyn TInputProtocol, kind, count: i32| {
            (0..count).map(|_| Self::read(input, kind, depth + 1)).collect::<thrift::Result<Vec<_>>>()
        };
        Ok(match kind {
            TType::Bool => Self::Bool(input.read_bool()?),
            TType::I08 => Self::I8(input.read_i8()?),
            TType::I16 => Self::I16(input.read_i16()?),
            TType::I32 => Self::I32(input.read_i32()?),
            TType::I64 => Self::I64(input.read_i64()?),
            TType::Double => Self::Double(input.read_double()?),
            TType::String => Self::Bytes(input.read_bytes()?),
            TType::Struct => Self::Struct(Fields::read(input, depth + 1)?),
            TType::List => {
                let TListIdentifier { element_type, size } = input.read_list_begin()?;
                Self::List(element_type, elements(input, element_type, size)?)
            }
            TType::Set => {
                let TSetIdentifier { element_type, size } = input.read_set_begin()?;
                Self::Set(element_type, elements(input, element_type, size)?)
            }
            TType::Map => {
                let map = input.read_map_begin()?;
                let [key, value] = [map.key_type, map.value_type].map(|kind| kind.unwrap_or(TType::String));
                let entry =
                    |_| Ok((Self::read(input, key, depth + 1)?, Self::read(input, value, depth + 1)?));
                Self::Map(key, value, (0..map.size).map(entry).collect::<thrift::Result<_>>()?)
            }
            other => {
                let message = format!("a value has the type {other}");
                return Err(new_protocol_error(ProtocolErrorKind::InvalidData, message));
            }
        })
    }

    /// The binary protocol has no mark for the end of a container.
    fn write(&self, out: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        match self {
            Self::Bool(value) => out.write_bool(*value),
            Self::I8(value) => out.write_i8(*value),
            Self::I16(value) => out.write_i16(*value),
            Self::I32(value) => out.write_i32(*value),
            Self::I64(value) => out.write_i64(*value),
            Self::Double(value) => out.write_double(*value),
            Self::Bytes(bytes) => out.write_bytes(bytes),
            Self::Struct(fields) => fields.write(out),
            Self::List(kind, elements) => {
                out.write_list_begin(&TListIdentifier::new(*kind, elements.len() as i32))?;
                elements.iter().try_for_each(|element| element.write(out))
            }
            Self::Set(kind, elements) => {
                out.write_set_begin(&TSetIdentifier::new(*kind, elements.len() as i32))?;
                elements.iter().try_for_each(|element| element.write(out))
            }
            Self::Map(key, value, entries) => {
                out.write_map_begin(&TMapIdentifier::new(*key, *value, entries.len() as i32))?;
                entries.iter().try_for_each(|(key, value)| key.write(out).and_then(|()| value.write(out)))
            }
        }
    }
}

impl From<&str> for ThriftValue {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl From<Fields> for ThriftValue {
    fn from(fields: Fields) -> Self {
        Self::Struct(fields)
    }
}

impl From<&BTreeMap<String, String>> for ThriftValue {
    fn from(map: &BTreeMap<String, String>) -> Self {
        let entries = map.iter().map(|(key, value)| (key.as_str().into(), value.as_str().into()));
        Self::Map(TType::String, TType::String, entries.collect())
    }
}

impl Fields {
    /// The strings, as the fields from 1 on.
    pub(crate) fn of_texts(texts: &[&str]) -> Self {
        Self((1..).zip(texts.iter().map(|&text| text.into())).collect())
    }

    pub(crate) fn with(mut self, id: i16, value: impl Into<ThriftValue>) -> Self {
        self.0.insert(id, value.into());
        self
    }

    pub(crate) fn with_optional(self, id: i16, text: &Option<String>) -> Self {
        text.iter().fold(self, |fields, text| fields.with(id, text.as_str()))
    }

    pub(crate) fn integer(&self, id: i16) -> Option<i64> {
        match *self.0.get(&id)? {
            ThriftValue::I32(number) => Some(number.into()),
            ThriftValue::I64(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn take_optional(&mut self, id: i16) -> Option<String> {
        self.0.remove(&id)?.into_text()
    }

    pub(crate) fn take_text(&mut self, id: i16) -> String {
        self.take_optional(id).unwrap_or_default()
    }

    pub(crate) fn take_struct(&mut self, id: i16) -> Self {
        self.0.remove(&id).and_then(ThriftValue::into_fields).unwrap_or_default()
    }

    pub(crate) fn take_texts(&mut self, id: i16) -> Vec<String> {
        self.take_list(id).into_iter().filter_map(ThriftValue::into_text).collect()
    }

    pub(crate) fn take_structs<T: From<Self>>(&mut self, id: i16) -> Vec<T> {
        self.take_list(id).into_iter().filter_map(ThriftValue::into_fields).map(T::from).collect()
    }

    pub(crate) fn take_map(&mut self, id: i16) -> BTreeMap<String, String> {
        let Some(ThriftValue::Map(_, _, entries)) = self.0.remove(&id) else { return BTreeMap::new() };
        entries.into_iter().filter_map(|(key, value)| key.into_text().zip(value.into_text())).collect()
    }

    fn take_list(&mut self, id: i16) -> Vec<ThriftValue> {
        if let Some(ThriftValue::List(_, elements)) = self.0.remove(&id) { elements } else { Vec::new() }
    }

    pub(crate) fn read(input: &mut dyn TInputProtocol, depth: usize) -> thrift::Result<Self> {
        let mut fields = BTreeMap::new();
        loop {
            let field = input.read_field_begin()?;
            let Some(id) = field.id.filter(|_| field.field_type != TType::Stop) else {
                return Ok(Self(fields));
            };
            fields.insert(id, ThriftValue::read(input, field.field_type, depth)?);
        }
    }

    pub(crate) fn write(&self, out: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        out.write_struct_begin(&TStructIdentifier::new(""))?;
        for (&id, value) in &self.0 {
            out.write_field_begin(&TFieldIdentifier { name: None, field_type: value.kind(), id: Some(id) })?;
            value.write(out)?;
        }
        out.write_field_stop()
    }
}
