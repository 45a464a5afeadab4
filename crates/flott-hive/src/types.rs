//! Between Hive's types and Flink's.

use flott_runtime::{Error, Result};
use flott_table::types::{Field, Kind, MAX_DECIMAL_PRECISION};
use itertools::Itertools;

const MAX_DEPTH: usize = 32;
const MAX_CHAR: u32 = 255;
const MAX_VARCHAR: u32 = 65_535;

/// `None` if Flink has no such type, or if it is no type.
pub(crate) fn to_flink(text: &str) -> Option<Kind> {
    nested(text, 0)
}

fn nested(text: &str, depth: usize) -> Option<Kind> {
    let text = text.trim();
    let (name, arguments) = match text.find(['<', '(']) {
        Some(start) => (&text[..start], arguments(text[start + 1..].strip_suffix(['>', ')'])?)),
        None => (text, Vec::new()),
    };
    let inner = |text: &str| (depth < MAX_DEPTH).then(|| nested(text, depth + 1))?.map(Kind::nullable);
    let length = |text: &str, most: u32| text.parse().ok().filter(|length| (1..=most).contains(length));
    let decimal = |precision: &str, scale: &str| {
        let (precision, scale) = (precision.parse().ok()?, scale.parse().ok()?);
        (scale <= precision && (1..=MAX_DECIMAL_PRECISION).contains(&precision))
            .then_some(Kind::Decimal(precision, scale))
    };
    Some(match (name.trim().to_ascii_lowercase().as_str(), &arguments[..]) {
        ("boolean", []) => Kind::Boolean,
        ("tinyint", []) => Kind::TinyInt,
        ("smallint", []) => Kind::SmallInt,
        ("int" | "integer", []) => Kind::Int,
        ("bigint", []) => Kind::BigInt,
        ("float", []) => Kind::Float,
        ("double" | "double precision", []) => Kind::Double,
        ("decimal", []) => Kind::Decimal(10, 0),
        ("decimal", [precision]) => decimal(precision, "0")?,
        ("decimal", [precision, scale]) => decimal(precision, scale)?,
        ("string", []) => Kind::STRING,
        ("char", [text]) => Kind::Char(length(text, MAX_CHAR)?),
        ("varchar", [text]) => Kind::VarChar(length(text, MAX_VARCHAR)?),
        ("binary", []) => Kind::BYTES,
        ("date", []) => Kind::Date,
        ("timestamp", []) => Kind::Timestamp(9),
        ("array", [element]) => Kind::array(inner(element)?),
        ("map", [key, value]) => Kind::map(inner(key)?, inner(value)?),
        ("struct", fields) => {
            let field = |text: &&str| {
                let (name, ty) = text.split_once(':')?;
                Some(Field::new(name.trim().trim_matches('`'), inner(ty)?))
            };
            Kind::Row(fields.iter().map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// The parts between the commas that lie in no brackets.
fn arguments(text: &str) -> Vec<&str> {
    let mut open = 0_isize;
    let is_between = |character| {
        open += isize::from(matches!(character, '<' | '(')) - isize::from(matches!(character, '>' | ')'));
        character == ',' && open == 0
    };
    text.split(is_between).map(str::trim).collect()
}

pub(crate) fn to_hive(kind: &Kind) -> Result<String> {
    let plain = match kind {
        Kind::Boolean => "boolean",
        Kind::TinyInt => "tinyint",
        Kind::SmallInt => "smallint",
        Kind::Int => "int",
        Kind::BigInt => "bigint",
        Kind::Float => "float",
        Kind::Double => "double",
        Kind::Date => "date",
        Kind::Timestamp(_) => "timestamp",
        Kind::Binary(_) | Kind::VarBinary(_) => "binary",
        Kind::Char(length @ 1..=MAX_CHAR) => return Ok(format!("char({length})")),
        Kind::VarChar(length @ 1..=MAX_VARCHAR) => return Ok(format!("varchar({length})")),
        Kind::Char(_) | Kind::VarChar(_) => "string",
        Kind::Decimal(precision, scale) => return Ok(format!("decimal({precision},{scale})")),
        Kind::Array(element) => return Ok(format!("array<{}>", to_hive(&element.kind)?)),
        Kind::Map(key, value) => {
            return Ok(format!("map<{},{}>", to_hive(&key.kind)?, to_hive(&value.kind)?));
        }
        Kind::Row(fields) => {
            let field = |field: &Field| match field.name.chars().all(|it| it.is_alphanumeric() || it == '_') {
                true => Ok(format!("{}:{}", field.name, to_hive(&field.ty.kind)?)),
                false => {
                    Err(Error::invalid(format_args!("a field in Hive cannot be named `{}`", field.name)))
                }
            };
            let fields: Vec<_> = fields.iter().map(field).try_collect()?;
            return Ok(format!("struct<{}>", fields.join(",")));
        }
        other => return Err(Error::unsupported(format_args!("a Hive table cannot have the type {other}"))),
    };
    Ok(plain.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_type_is_read_and_written_back() {
        let text = "map<varchar(3),struct<a:decimal(5,2),b:array<timestamp>>>";
        let kind = to_flink(text).unwrap();
        assert_eq!(kind.to_string(), "MAP<VARCHAR(3), ROW<`a` DECIMAL(5, 2), `b` ARRAY<TIMESTAMP(9)>>>");
        assert_eq!(to_hive(&kind).unwrap(), text);
    }

    #[test]
    fn what_is_no_type_of_flink_is_none() {
        let deep = format!("{}int{}", "array<".repeat(1000), ">".repeat(1000));
        for text in
            ["", "uniontype<int>", "array<", "decimal(2,3)", "char(0)", "struct<a>", "map<int>", &deep]
        {
            assert_eq!(to_flink(text), None, "{text}");
        }
    }
}
