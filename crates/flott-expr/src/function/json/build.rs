//! Functions that make JSON.

use std::fmt::Write;

use flott_runtime::Error;
use flott_table::text::json_escape;
use flott_table::types::Kind;

use super::document::{Json, write_array, write_object};
use super::writer::JsonWriter;
use crate::Result;
use crate::expr::{Args, Expr};
use crate::function::{Call, Param};

/// An argument that becomes a JSON value.
struct JsonArgument {
    index: usize,
    writer: JsonWriter,
    absent_on_null: bool,
}

impl JsonArgument {
    /// The call's arguments from `first` on in steps of `step`. Its first says `NULL` or `ABSENT ON NULL`.
    fn all(call: &Call, first: usize, step: usize) -> Result<Vec<JsonArgument>> {
        call.arity(1..)?;
        let absent_on_null = call.symbol(0)? == "ABSENT";
        let part =
            |index| Ok(JsonArgument { index, writer: JsonWriter::new(&call.args[index])?, absent_on_null });
        (first..call.args.len()).step_by(step).map(part).collect()
    }

    fn is_present(&self, args: &Args, row: usize) -> bool {
        let operand = &args.operands[self.index];
        !self.absent_on_null
            || operand.array.is_valid(operand.position(row)) && !operand.array.data_type().is_null()
    }

    fn write(
        &self,
        args: &Args,
        row: usize,
        outcome: &mut flott_runtime::Result<Option<()>>,
        out: &mut String,
    ) {
        let operand = &args.operands[self.index];
        if let Err(error) = self.writer.write(&operand.array, operand.position(row), out) {
            *outcome = Err(error);
        }
    }
}

pub(super) fn array(call: Call) -> Result<Expr> {
    let elements = JsonArgument::all(&call, 1, 1)?;
    call.returning(Kind::STRING.not_null(), move |args| {
        args.every().try_text(|row, out| {
            let mut outcome = Ok(Some(()));
            let present = elements.iter().filter(|element| element.is_present(args, row));
            write_array(present, out, |element, out| element.write(args, row, &mut outcome, out));
            outcome
        })
    })
}

pub(super) fn object(mut call: Call) -> Result<Expr> {
    let values = JsonArgument::all(&call, 2, 2)?;
    if call.args.len() != 1 + 2 * values.len() {
        return Err(call.mismatch("each key needs a value"));
    }
    values.iter().try_for_each(|value| call.expect_at(value.index - 1, Param::Text))?;
    call.returning(Kind::STRING.not_null(), move |args| {
        let keys: Vec<_> = values.iter().map(|value| args.strings(value.index - 1)).collect();
        args.every().try_text(|row, out| {
            let mut outcome = Ok(Some(()));
            let present = keys.iter().zip(&values).filter(|(_, value)| value.is_present(args, row));
            let members = present.map(|(key, value)| (key.get(row).unwrap_or_default(), value));
            write_object(members.collect(), out, |value, out| value.write(args, row, &mut outcome, out));
            outcome
        })
    })
}

pub(super) fn string(call: Call) -> Result<Expr> {
    call.arity(1..=1)?;
    let writer = JsonWriter::new(&call.args[0])?;
    call.strict(Kind::STRING, move |args| {
        let operand = &args.operands[0];
        args.strict().try_text(|row, out| writer.write(&operand.array, operand.position(row), out).map(Some))
    })
}

/// `JSON(text)`, which marks text as JSON for the functions above.
pub(super) fn json(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text], &[])?;
    call.returning(Kind::STRING.nullable(), |args| {
        let texts = args.strings(0);
        args.strict().try_text(|row, out| match texts.at(row).trim_matches(|space| space <= ' ') {
            "" => Ok(None),
            text => match Json::parse(text) {
                Some(document) => {
                    document.write(out);
                    Ok(Some(()))
                }
                None => {
                    Err(Error::bad_input(format_args!("the argument of JSON() is not valid JSON: {text}")))
                }
            },
        })
    })
}

pub(super) fn quote(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text], &[])?;
    call.strict(Kind::STRING, |args| {
        let texts = args.strings(0);
        args.strict().text(|row, out| {
            out.push('"');
            for character in texts.at(row).chars() {
                match json_escape(character) {
                    Some(escape) => out.push_str(escape),
                    None if character == '/' => out.push_str("\\/"),
                    None if character.is_ascii() => out.push(character),
                    None => {
                        // Flink writes the whole code point, and then the second half of a surrogate pair.
                        _ = write!(out, "\\u{:04x}", u32::from(character));
                        if let [_, second] = character.encode_utf16(&mut [0; 2]) {
                            _ = write!(out, "\\u{second:04x}");
                        }
                    }
                }
            }
            out.push('"');
            Some(())
        })
    })
}
