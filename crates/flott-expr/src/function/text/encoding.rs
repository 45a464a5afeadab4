//! Between text, bytes and the codes for them.

use std::borrow::Cow;
use std::fmt::Write;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use flott_runtime::Error;
use flott_table::types::{Kind, Type};

use crate::Result;
use crate::expr::Expr;
use crate::function::prepared::PreparedArgument;
use crate::function::{Call, Family, Param};

pub(in crate::function) const FUNCTIONS: Family = &[
    ("BIN", |call| of_integer(call, |out, number| write!(out, "{number:b}").ok())),
    ("CHR", |call| of_integer(call, write_character)),
    ("HEX", hex),
    ("UNHEX", unhex),
    ("TO_BASE64", to_base64),
    ("FROM_BASE64", from_base64),
    ("ENCODE", encode),
    ("DECODE", decode),
];

/// As lenient as Java's decoder.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) fn write_hex(out: &mut String, bytes: &[u8]) -> Option<()> {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
    Some(())
}

fn write_character(out: &mut String, code: i64) -> Option<()> {
    out.extend((code >= 0).then(|| char::from(code as u8)));
    Some(())
}

pub(super) fn of_integer(mut call: Call, write: fn(&mut String, i64) -> Option<()>) -> Result<Expr> {
    call.expect(&[Param::Long], &[])?;
    let ty = Type::new(Kind::STRING, call.any_nullable() || !matches!(call.name, "BIN" | "HEX"));
    call.returning(ty, move |args| {
        let numbers = args.numbers::<i64>(0);
        args.strict().text(|row, out| write(out, numbers.at(row)))
    })
}

fn hex(mut call: Call) -> Result<Expr> {
    if call.args.first().is_some_and(|arg| arg.kind().is_integer()) {
        return of_integer(call, |out, number| write!(out, "{number:X}").ok());
    }
    call.expect(&[Param::Bytes], &[])?;
    call.strict(Kind::STRING, |args| {
        let values = args.bytes(0);
        args.strict().text(|row, out| write_hex(out, values.at(row)).map(|()| out.make_ascii_uppercase()))
    })
}

fn unhex(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text], &[])?;
    call.returning(Kind::BYTES.nullable(), |args| {
        let texts = args.bytes(0);
        args.strict().try_binaries(|row| {
            // Flink checks an odd first digit, and then reads it as zero.
            let (odd, pairs) = texts.at(row).split_at(texts.at(row).len() % 2);
            let bytes = hex::decode(pairs).ok().filter(|_| odd.iter().all(u8::is_ascii_hexdigit));
            Ok(bytes.map(|bytes| [vec![0; odd.len()], bytes].concat()))
        })
    })
}

fn to_base64(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Bytes], &[])?;
    call.strict(Kind::STRING, |args| {
        let values = args.bytes(0);
        args.strict().strings(|row| Some(BASE64.encode(values.at(row))))
    })
}

fn from_base64(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Bytes], &[])?;
    call.strict(Kind::STRING, |args| {
        let values = args.bytes(0);
        args.strict().try_text(|row, out| {
            let bytes = BASE64.decode(values.at(row)).map_err(|cause| {
                let text = String::from_utf8_lossy(values.at(row));
                Error::bad_input(format_args!("FROM_BASE64 cannot decode '{text:.200}': {cause}"))
            })?;
            out.push_str(&String::from_utf8_lossy(&bytes));
            Ok(Some(()))
        })
    })
}

/// The web's table of encodings has no true ASCII or Latin-1, and cannot write UTF-16.
enum Charset {
    /// Each byte up to this one is the character of that number.
    Direct(u8),
    /// Big-endian after a byte order mark.
    MarkedUtf16,
    Other(&'static Encoding),
}

impl Charset {
    fn named(name: &str) -> flott_runtime::Result<Charset> {
        Ok(match name.to_uppercase().replace(['-', '_'], "").as_str() {
            "ASCII" | "USASCII" => Charset::Direct(0x7F),
            "ISO88591" | "LATIN1" => Charset::Direct(0xFF),
            "UTF16" => Charset::MarkedUtf16,
            _ => Charset::Other(Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
                Error::bad_input(format_args!("the character set '{name}' is not supported"))
            })?),
        })
    }

    /// A character that the set lacks becomes `?`.
    fn encode<'a>(&self, text: &'a str) -> Cow<'a, [u8]> {
        let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes);
        match *self {
            Charset::Direct(last) => text
                .chars()
                .map(|character| u8::try_from(character).ok().filter(|&byte| byte <= last).unwrap_or(b'?'))
                .collect(),
            Charset::MarkedUtf16 => {
                [0xFE, 0xFF].into_iter().filter(|_| !text.is_empty()).chain(utf16(u16::to_be_bytes)).collect()
            }
            Charset::Other(encoding) if encoding == UTF_8 => text.as_bytes().into(),
            Charset::Other(encoding) if encoding == UTF_16BE => utf16(u16::to_be_bytes).collect(),
            Charset::Other(encoding) if encoding == UTF_16LE => utf16(u16::to_le_bytes).collect(),
            Charset::Other(encoding) => {
                let encode = |character| match encoding.encode(character) {
                    (bytes, _, false) => bytes.into_owned(),
                    _ => vec![b'?'],
                };
                text.split_inclusive(|_| true).flat_map(encode).collect()
            }
        }
    }

    fn decode<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        match *self {
            Charset::Direct(last) => bytes
                .iter()
                .map(|&byte| if byte <= last { byte.into() } else { char::REPLACEMENT_CHARACTER })
                .collect(),
            Charset::MarkedUtf16 => UTF_16BE.decode(bytes).0,
            Charset::Other(encoding) => encoding.decode_without_bom_handling(bytes).0,
        }
    }
}

fn encode(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Text], &[])?;
    let charset = PreparedArgument::new(&call, 1, Charset::named)?;
    call.strict(Kind::BYTES, move |args| {
        let (texts, mut charsets) = (args.strings(0), charset.reader(args));
        args.strict().try_binaries(|row| Ok(Some(charsets.at(row)?.encode(texts.at(row)))))
    })
}

fn decode(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Bytes, Param::Text], &[])?;
    let charset = PreparedArgument::new(&call, 1, Charset::named)?;
    call.strict(Kind::STRING, move |args| {
        let (values, mut charsets) = (args.bytes(0), charset.reader(args));
        args.strict().try_strings(|row| Ok(Some(charsets.at(row)?.decode(values.at(row)))))
    })
}
