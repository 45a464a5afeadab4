//! Flink's logical types in the JSON of its gateway.

use flott_sql::types::{Field, Kind, Type};
use serde_json::{Value, json};

pub(crate) fn type_to_json(ty: &Type) -> Value {
    let field = |field: &Field| json!({ "name": field.name, "fieldType": type_to_json(&field.ty) });
    let (name, details) = match &ty.kind {
        Kind::Int => ("INTEGER", json!({})),
        Kind::Decimal(precision, scale) => ("DECIMAL", json!({ "precision": precision, "scale": scale })),
        Kind::Char(length) => ("CHAR", json!({ "length": length })),
        Kind::VarChar(length) => ("VARCHAR", json!({ "length": length })),
        Kind::Binary(length) => ("BINARY", json!({ "length": length })),
        Kind::VarBinary(length) => ("VARBINARY", json!({ "length": length })),
        Kind::Time(precision) => ("TIME_WITHOUT_TIME_ZONE", json!({ "precision": precision })),
        Kind::Timestamp(precision) => ("TIMESTAMP_WITHOUT_TIME_ZONE", json!({ "precision": precision })),
        Kind::TimestampLtz(precision) => {
            ("TIMESTAMP_WITH_LOCAL_TIME_ZONE", json!({ "precision": precision }))
        }
        Kind::IntervalYearMonth => ("INTERVAL_YEAR_MONTH", json!({ "precision": 2, "resolution": "MONTH" })),
        Kind::IntervalDayTime => {
            ("INTERVAL_DAY_TIME", json!({ "precision": 2, "fractionalPrecision": 3, "resolution": "SECOND" }))
        }
        Kind::Array(element) => ("ARRAY", json!({ "elementType": type_to_json(element) })),
        Kind::Multiset(element) => ("MULTISET", json!({ "elementType": type_to_json(element) })),
        Kind::Map(key, value) => {
            ("MAP", json!({ "keyType": type_to_json(key), "valueType": type_to_json(value) }))
        }
        Kind::Row(fields) => ("ROW", json!({ "fields": fields.iter().map(field).collect::<Value>() })),
        plain => return json!({ "type": plain.to_string(), "nullable": ty.nullable }),
    };
    let mut whole = json!({ "type": name, "nullable": ty.nullable });
    details.as_object().into_iter().flatten().for_each(|(key, value)| whole[key] = value.clone());
    whole
}

/// `None` for a type that flott lacks.
pub(crate) fn type_from_json(json: &Value) -> Option<Type> {
    let small = |key: &str| u8::try_from(json[key].as_u64()?).ok();
    let precision = || small("precision").filter(|precision| *precision <= 9);
    let length = || u32::try_from(json["length"].as_u64()?).ok();
    let inner = |key: &str| type_from_json(&json[key]);
    let field =
        |field: &Value| Some(Field::new(field["name"].as_str()?, type_from_json(&field["fieldType"])?));
    let kind = match json["type"].as_str()? {
        "NULL" => Kind::Null,
        "DECIMAL" => {
            let declared = format!("DECIMAL({}, {})", small("precision")?, small("scale")?);
            flott_plan::parse::parse_type(&declared).ok()?.kind
        }
        "CHAR" => Kind::Char(length()?),
        "VARCHAR" => Kind::VarChar(length()?),
        "BINARY" => Kind::Binary(length()?),
        "VARBINARY" => Kind::VarBinary(length()?),
        "TIME_WITHOUT_TIME_ZONE" => Kind::Time(precision()?),
        "TIMESTAMP_WITHOUT_TIME_ZONE" => Kind::Timestamp(precision()?),
        "TIMESTAMP_WITH_LOCAL_TIME_ZONE" => Kind::TimestampLtz(precision()?),
        "INTERVAL_YEAR_MONTH" => Kind::IntervalYearMonth,
        "INTERVAL_DAY_TIME" => Kind::IntervalDayTime,
        "ARRAY" => Kind::array(inner("elementType")?),
        "MULTISET" => Kind::multiset(inner("elementType")?),
        "MAP" => Kind::map(inner("keyType")?, inner("valueType")?),
        "ROW" => Kind::row(json["fields"].as_array()?.iter().map(field).collect::<Option<Vec<_>>>()?),
        plain => flott_plan::parse::parse_type(plain).ok()?.kind,
    };
    Some(kind.nullable())
}
