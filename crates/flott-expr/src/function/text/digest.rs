//! Hashes.

use flott_runtime::Error;
use flott_table::text::java_hash_code;
use flott_table::types::{Kind, Value};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::encoding::write_hex;
use crate::Result;
use crate::expr::Expr;
use crate::function::{Call, Family, Param};

pub(in crate::function) const FUNCTIONS: Family = &[
    ("MD5", digest::<Md5>),
    ("SHA1", digest::<Sha1>),
    ("SHA224", digest::<Sha224>),
    ("SHA256", digest::<Sha256>),
    ("SHA384", digest::<Sha384>),
    ("SHA512", digest::<Sha512>),
    ("SHA2", sha2),
    ("HASH_CODE", hash_code),
];

fn write_digest<D: Digest>(out: &mut String, bytes: &[u8]) -> Option<()> {
    write_hex(out, &D::digest(bytes))
}

fn digest<D: Digest>(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Bytes], &[])?;
    call.strict(Kind::Char(2 * <D as Digest>::output_size() as u32), |args| {
        let values = args.bytes(0);
        args.strict().text(|row, out| write_digest::<D>(out, values.at(row)))
    })
}

fn sha2(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Bytes, Param::Int], &[])?;
    call.strict(Kind::VarChar(128), |args| {
        let (values, lengths) = (args.bytes(0), args.numbers::<i32>(1));
        args.strict().try_text(|row, out| {
            let write = match lengths.at(row) {
                224 => write_digest::<Sha224>,
                256 => write_digest::<Sha256>,
                384 => write_digest::<Sha384>,
                512 => write_digest::<Sha512>,
                bits => {
                    return Err(Error::bad_input(format_args!(
                        "SHA2 has 224, 256, 384 or 512 bits, not {bits}"
                    )));
                }
            };
            Ok(write(out, values.at(row)))
        })
    })
}

/// The hash of the value as Flink holds it in memory.
fn hash_code(call: Call) -> Result<Expr> {
    call.arity(1..=1)?;
    let kind = call.kind(0).clone();
    if !(kind.is_string() || kind.is_numeric() || kind.is_datetime() || kind == Kind::Boolean) {
        return Err(call.mismatch("the argument must be a string, a number, a boolean or a time"));
    }
    call.strict(Kind::Int, move |args| {
        let array = args.array(0)?;
        args.strict().map(|row| {
            Some(match Value::from_array(&array, row, &kind) {
                text @ Value::String(_) => java_hash_code(&text, &kind).wrapping_abs(),
                Value::Date(number) | Value::Time(number) => number,
                Value::Timestamp(time) => java_hash_code(&Value::Integer(time.millis), &Kind::BigInt)
                    .wrapping_mul(31)
                    .wrapping_add(time.nanos as i32),
                other => java_hash_code(&other, &kind),
            })
        })
    })
}
