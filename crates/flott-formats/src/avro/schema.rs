//! Avro schemas, parsed as leniently as Java's library parses those of files.
//!
//! A name may be any text, a default is looked at only when it is needed, and a logical type that is unknown or
//! not valid is ignored. `apache_avro` refuses all three, and so cannot serve here.

use std::collections::{HashMap, HashSet};
use std::ops::Index;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value as Json;

use crate::cdc::connect;
use crate::fault::{Fault, Parsed, excerpt};
use flott_table::types::{Field, Kind, MAX_DECIMAL_PRECISION};

/// How deep a type that contains itself is followed.
pub(super) const MAX_DEPTH: usize = 200;

/// A schema's types, which refer to one another by position. Cheap to clone.
#[derive(Clone)]
pub(super) struct AvroSchema {
    types: Arc<[AvroType]>,
    pub(super) root: TypeId,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct TypeId(usize);

pub(super) enum AvroType {
    Null,
    Boolean,
    Integer {
        is_long: bool,
        /// The SQL type by Avro's own logical types.
        logical: Kind,
        /// The same, unless Kafka Connect names a date, a time or a timestamp that Avro does not.
        meaning: Kind,
    },
    Float,
    Double,
    String,
    Bytes {
        /// Of a `fixed`.
        size: Option<usize>,
        /// Of a valid decimal.
        precision: Option<u64>,
        /// Also of a decimal that is not valid, since no other scale can be right for it.
        scale: Option<i32>,
    },
    /// Bytes that hold a decimal's digits and then its scale.
    BigDecimal,
    Enum {
        symbols: Vec<String>,
        default: Option<String>,
    },
    Array(TypeId),
    Map(TypeId),
    Union(Vec<TypeId>),
    Record(Vec<AvroField>),
}

pub(super) struct AvroField {
    pub(super) name: String,
    pub(super) aliases: Vec<String>,
    pub(super) ty: TypeId,
    pub(super) default: Option<Json>,
}

impl Index<TypeId> for AvroSchema {
    type Output = AvroType;

    #[inline]
    fn index(&self, id: TypeId) -> &AvroType {
        &self.types[id.0]
    }
}

impl AvroSchema {
    pub(super) fn parse(text: &str) -> Parsed<Self> {
        Self::parse_after([], text)
    }

    /// The schema may use the types that `others` define.
    pub(super) fn parse_after<'a>(others: impl IntoIterator<Item = &'a str>, text: &str) -> Parsed<Self> {
        let mut parser = SchemaParser::default();
        let mut parse = |text: &str| {
            serde_json::from_str(text)
                .map_err(|cause| cause.to_string())
                .and_then(|json| parser.parse(&json, ""))
                .map_err(|why| Fault::syntax(format_args!("the Avro schema is not valid: {why}")))
        };
        // Several references may lead to one schema, each for one of its types.
        others.into_iter().unique().try_for_each(|other| parse(other).map(drop))?;
        let root = parse(text)?;
        Ok(Self { types: parser.types.into(), root })
    }

    /// The branches of a union, or else the type alone.
    pub(super) fn branches<'a>(&'a self, id: &'a TypeId) -> &'a [TypeId] {
        if let AvroType::Union(branches) = &self[*id] { branches } else { std::slice::from_ref(id) }
    }

    /// The SQL type that holds all of a type's values, if there is one.
    pub(super) fn kind_of(&self, id: TypeId) -> Option<Kind> {
        self.kind_within(id, &mut Vec::new())
    }

    fn kind_within(&self, id: TypeId, outer: &mut Vec<TypeId>) -> Option<Kind> {
        Some(match &self[id] {
            AvroType::Null | AvroType::String | AvroType::Enum { .. } => Kind::STRING,
            AvroType::Boolean => Kind::Boolean,
            AvroType::Float => Kind::Float,
            AvroType::Double => Kind::Double,
            AvroType::Integer { logical: Kind::Time(_), .. } => Kind::Time(3),
            AvroType::Integer { logical, .. } => logical.clone(),
            // Kafka Connect gives any decimal the precision 64. A value that does need more than 38 is an error.
            &AvroType::Bytes { precision: Some(precision), scale: Some(scale), .. } => Kind::Decimal(
                precision.min(MAX_DECIMAL_PRECISION.into()) as u8,
                u8::try_from(scale).ok().filter(|scale| *scale <= MAX_DECIMAL_PRECISION)?,
            ),
            AvroType::Bytes { .. } | AvroType::BigDecimal => Kind::BYTES,
            AvroType::Array(items) => Kind::array(self.kind_within(*items, outer)?.nullable()),
            AvroType::Map(values) => {
                Kind::map(Kind::STRING.nullable(), self.kind_within(*values, outer)?.nullable())
            }
            AvroType::Union(branches) => {
                let mut present = branches.iter().filter(|&&branch| !matches!(self[branch], AvroType::Null));
                let only = present.next().or(branches.first()).filter(|_| present.next().is_none())?;
                self.kind_within(*only, outer)?
            }
            AvroType::Record(_) if outer.contains(&id) || outer.len() == MAX_DEPTH => return None,
            AvroType::Record(fields) => {
                outer.push(id);
                let field = |field: &AvroField| {
                    Some(Field::new(&field.name, self.kind_within(field.ty, outer)?.nullable()))
                };
                let fields = fields.iter().map(field).collect::<Option<_>>()?;
                outer.pop();
                Kind::Row(fields)
            }
        })
    }

    /// A type's name for messages.
    pub(super) fn describe(&self, id: TypeId) -> String {
        self.kind_of(id).map_or("value".to_owned(), |kind| kind.to_string())
    }
}

#[derive(Default)]
struct SchemaParser {
    types: Vec<AvroType>,
    /// By full name.
    named: HashMap<String, TypeId>,
}

impl SchemaParser {
    fn add(&mut self, ty: AvroType) -> TypeId {
        self.types.push(ty);
        TypeId(self.types.len() - 1)
    }

    /// `serde_json` has bounded the depth.
    fn parse(&mut self, json: &Json, namespace: &str) -> Result<TypeId, String> {
        let name = match (json, &json["type"]) {
            (Json::Array(branches), _) => {
                let branches = branches.iter().map(|branch| self.parse(branch, namespace));
                let branches: Vec<_> = branches.collect::<Result<_, _>>()?;
                if branches.iter().any(|branch| matches!(self.types[branch.0], AvroType::Union(_))) {
                    return Err("a union holds a union".to_owned());
                }
                return Ok(self.add(AvroType::Union(branches)));
            }
            (Json::String(name), _) | (_, Json::String(name)) => name.as_str(),
            (_, Json::Null) => return Err(format!("{} is no type", excerpt(&json.to_string()))),
            (_, inner) => return self.parse(inner, namespace),
        };
        let ty = match name {
            "null" => AvroType::Null,
            "boolean" => AvroType::Boolean,
            "int" | "long" => integer(name == "long", json),
            "float" => AvroType::Float,
            "double" => AvroType::Double,
            "string" => AvroType::String,
            "bytes" if json["logicalType"] == "big-decimal" => AvroType::BigDecimal,
            "bytes" => bytes(None, json),
            "array" if json.is_object() => AvroType::Array(self.parse(&json["items"], namespace)?),
            "map" if json.is_object() => AvroType::Map(self.parse(&json["values"], namespace)?),
            "record" | "error" | "enum" | "fixed" if json.is_object() => return self.define(json, namespace),
            _ => {
                let known = self.named.get(&full_name(name, namespace)).or(self.named.get(name));
                return known.copied().ok_or_else(|| format!("the type '{}' is not defined", excerpt(name)));
            }
        };
        Ok(self.add(ty))
    }

    fn define(&mut self, json: &Json, outer: &str) -> Result<TypeId, String> {
        let name = json["name"].as_str().ok_or_else(|| format!("a {} has no name", json["type"]))?;
        let name = full_name(name, json["namespace"].as_str().unwrap_or(outer));
        let fault = |what: &str| format!("the type '{}' {what}", excerpt(&name));
        // A record's fields may refer to the record.
        let id = self.add(AvroType::Null);
        if self.named.insert(name.clone(), id).is_some() {
            return Err(fault("is defined twice"));
        }
        self.types[id.0] = match json["type"].as_str() {
            Some("enum") => AvroType::Enum {
                symbols: strings(&json["symbols"]).ok_or_else(|| fault("has no list of symbols"))?,
                default: json["default"].as_str().map(str::to_owned),
            },
            Some("fixed") => {
                let size = json["size"].as_u64().and_then(|size| u32::try_from(size).ok());
                bytes(Some(size.ok_or_else(|| fault("has no size"))? as usize), json)
            }
            _ => {
                let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                let (mut fields, mut names) = (Vec::new(), HashSet::new());
                for field in json["fields"].as_array().ok_or_else(|| fault("has no list of fields"))? {
                    let name = field["name"].as_str().ok_or_else(|| fault("has a field without a name"))?;
                    if !names.insert(name) {
                        return Err(fault(&format!("has two fields named '{}'", excerpt(name))));
                    }
                    fields.push(AvroField {
                        name: name.to_owned(),
                        aliases: strings(&field["aliases"]).unwrap_or_default(),
                        ty: self.parse(&field["type"], namespace)?,
                        default: field.get("default").cloned(),
                    });
                }
                AvroType::Record(fields)
            }
        };
        Ok(id)
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.strip_prefix('.').unwrap_or(name).to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

fn strings(json: &Json) -> Option<Vec<String>> {
    json.as_array()?.iter().map(|item| item.as_str().map(str::to_owned)).collect()
}

fn integer(is_long: bool, json: &Json) -> AvroType {
    let logical = match (is_long, json["logicalType"].as_str().unwrap_or_default()) {
        (false, "date") => Some(Kind::Date),
        (false, "time-millis") => Some(Kind::Time(3)),
        (true, "time-micros") => Some(Kind::Time(6)),
        (true, "timestamp-millis") => Some(Kind::TimestampLtz(3)),
        (true, "timestamp-micros") => Some(Kind::TimestampLtz(6)),
        (true, "timestamp-nanos") => Some(Kind::TimestampLtz(9)),
        (true, "local-timestamp-millis") => Some(Kind::Timestamp(3)),
        (true, "local-timestamp-micros") => Some(Kind::Timestamp(6)),
        (true, "local-timestamp-nanos") => Some(Kind::Timestamp(9)),
        _ => None,
    };
    let meaning = logical.clone().or_else(|| connect::temporal_kind(json["connect.name"].as_str()?));
    let plain = if is_long { Kind::BigInt } else { Kind::Int };
    AvroType::Integer {
        is_long,
        logical: logical.unwrap_or(plain.clone()),
        meaning: meaning.unwrap_or(plain),
    }
}

fn bytes(size: Option<usize>, json: &Json) -> AvroType {
    let is_decimal = json["logicalType"] == "decimal";
    let stated = match json.get("scale").filter(|_| is_decimal) {
        None if json["connect.name"] == connect::DECIMAL => json["connect.parameters"].get("scale"),
        scale => scale,
    };
    let stated = stated.map(|scale| scale.to_string().trim_matches('"').parse::<i32>().ok());
    let most_digits = size.map_or(f64::MAX, |size| (8.0 * size as f64 - 1.0) * std::f64::consts::LOG10_2);
    let precision = json["precision"].as_u64().filter(|&precision| {
        let holds = |scale| u64::try_from(scale).is_ok_and(|scale| scale <= precision);
        is_decimal
            && precision > 0
            && precision as f64 <= most_digits
            && stated.is_none_or(|it| it.is_some_and(holds))
    });
    AvroType::Bytes { size, precision, scale: stated.flatten().or(precision.map(|_| 0)) }
}
