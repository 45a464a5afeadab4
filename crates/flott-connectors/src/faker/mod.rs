//! `faker`: plausible rows from Datafaker's expressions, with the options of flink-faker.

mod expression;
mod lookup;
mod pattern;
mod providers;
mod themes;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewBuilder};
use arrow::datatypes::{Int64Type, Time32MillisecondType};
use fastrand::Rng;
use flott_runtime::{Clock, Error, Result};
use flott_table::TableOptions;
use flott_table::cast::{CastOptions, cast};
use flott_table::connector::{Connector, LookupSource, Scan, ScanRequest, TableDefinition, TableSource};
use flott_table::types::{Field, Kind, MILLIS_PER_DAY, SessionZone};

use self::expression::Expression;
use crate::datagen::{Generated, Generator, MAX_VALUE_BYTES, Rows, Values};

pub(crate) struct Faker;

impl Connector for Faker {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        let columns =
            table.schema.iter().map(|field| column(&table.options, field)).collect::<Result<_>>()?;
        // Tutorials give a computed column an expression too.
        table.options.tolerate("fields.");
        // As in flink-faker, -1 stands for no end.
        let count = |text: &str| if text == "-1" { Some(None) } else { text.parse().ok().map(Some) };
        let rows = table.options.parsed("number-of-rows", "a whole number", count)?.flatten();
        Ok(Arc::new(FakedTable(Generated::new(table, columns, rows)?)))
    }
}

#[derive(Clone)]
struct FakedTable(Generated);

impl TableSource for FakedTable {
    fn is_repeatable(&self) -> bool {
        false
    }

    fn is_bounded(&self) -> bool {
        self.0.is_bounded()
    }

    fn scan(&self, request: ScanRequest) -> Result<Scan> {
        self.0.scan(request)
    }

    fn lookup(&self) -> Option<Arc<dyn LookupSource>> {
        Some(Arc::new(self.clone()))
    }
}

fn column(options: &TableOptions, Field { name, ty, .. }: &Field) -> Result<Generator> {
    let invalid = |why: &str| Error::invalid(format_args!("cannot generate the field '{name}': {why}"));
    let part = |path: &str, kind: &Kind| scalar(options, format!("{name}{path}"), kind);
    let length = || {
        let positive = |text: &str| text.parse().ok().filter(|length| *length > 0);
        options
            .parsed(&format!("fields.{name}.length"), "a number above 0", positive)
            .map(|length| length.unwrap_or(1))
    };
    let values = match &ty.kind {
        Kind::Array(element) => Values::Array(length()?, Box::new(part("", &element.kind)?)),
        Kind::Multiset(element) => Values::Multiset(length()?, Box::new(part("", &element.kind)?)),
        Kind::Map(key, value) => {
            Values::Map(length()?, Box::new([part(".key", &key.kind)?, part(".value", &value.kind)?]))
        }
        Kind::Row(fields) => Values::Row(
            fields
                .iter()
                .map(|field| part(&format!(".{}", field.name), &field.ty.kind))
                .collect::<Result<_>>()?,
        ),
        kind => part("", kind)?.values,
    };
    let share = |text: &str| text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    let null_rate =
        options.parsed(&format!("fields.{name}.null-rate"), "a number from 0 to 1", share)?.unwrap_or(0.0);
    let generator = Generator { kind: ty.kind.clone(), values, null_rate };
    if null_rate > 0.0 && !ty.nullable {
        return Err(invalid("it is NOT NULL and has a 'null-rate'"));
    } else if generator.value_bytes() > MAX_VALUE_BYTES {
        return Err(invalid(&format!("its values would be longer than {MAX_VALUE_BYTES} bytes")));
    }
    // Most expressions that do not fit their type show it at once.
    generator
        .generate(Rows { first: 0, stride: 1, count: 1, now: Clock::default().now() }, &mut Rng::new())?;
    Ok(generator)
}

fn scalar(options: &TableOptions, path: String, kind: &Kind) -> Result<Generator> {
    let context = format!("cannot generate the field '{path}'");
    if !(kind.is_string() || kind.is_numeric() || kind.is_datetime() || *kind == Kind::Boolean) {
        return Err(Error::unsupported(format_args!("{context}: its type is {kind}")));
    }
    let expression = Expression::parse(options.required(&format!("fields.{path}.expression"))?);
    let (expression, own) = (expression.map_err(|error| error.context(&context))?, kind.clone());
    let bytes = expression.most_bytes();
    let generate = move |rows: Rows, random: &mut Rng| {
        let (mut texts, mut text) = (StringViewBuilder::with_capacity(rows.count), String::new());
        for _ in 0..rows.count {
            text.clear();
            expression.write(&mut text, random, rows.now);
            texts.append_value(&text);
        }
        convert(Arc::new(texts.finish()), &own)
            .map_err(|error| Error::bad_input(format_args!("{context}: {}", error.message())))
    };
    Ok(Generator { kind: kind.clone(), values: Values::Computed(bytes, Arc::new(generate)), null_rate: 0.0 })
}

fn convert(texts: ArrayRef, kind: &Kind) -> Result<ArrayRef> {
    let cast = |to: &Kind| cast(&texts, &Kind::STRING, to, CastOptions::strict(SessionZone::UTC));
    match kind {
        _ if kind.is_string() => Ok(texts),
        // Datafaker's times are nanoseconds.
        Kind::Time(_) => {
            let nanos = cast(&Kind::BigInt)?;
            let millis = |nanos: i64| (nanos / 1_000_000).rem_euclid(MILLIS_PER_DAY) as i32;
            Ok(Arc::new(nanos.as_primitive::<Int64Type>().unary::<_, Time32MillisecondType>(millis)))
        }
        _ => match cast(kind)? {
            values if values.null_count() > 0 => {
                Err(Error::bad_input(format_args!("a value is too large for a {kind}")))
            }
            values => Ok(values),
        },
    }
}
