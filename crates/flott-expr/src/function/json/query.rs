//! Functions that look into JSON.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ListBuilder, StringViewBuilder};
use flott_runtime::Error as Failure;
use flott_table::types::{Kind, Type};

use super::document::Json;
use super::path::{Path, Selection};
use super::path_syntax;
use crate::expr::{Args, Expr};
use crate::function::{Call, Param, cast};
use crate::{Error, Result};

type Outcome<T> = flott_runtime::Result<Option<T>>;

pub(super) fn is_json(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Any], &[])?;
    let accepts: fn(Json) -> bool = match call.symbol(1)? {
        "SCALAR" => |json| json.is_scalar(),
        "ARRAY" => |json| matches!(json, Json::Array(_)),
        "OBJECT" => |json| matches!(json, Json::Object(_)),
        _ => |_| true,
    };
    call.returning(Kind::Boolean.not_null(), move |args| {
        let texts = args.strings(0);
        args.every().total(|row| texts.get(row).and_then(Json::parse).is_some_and(accepts))
    })
}

pub(super) fn unquote(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text], &[])?;
    call.strict(Kind::STRING, |args| {
        let texts = args.strings(0);
        args.strict()
            .strings(|row| Some(unquoted(texts.at(row)).map_or(Cow::Borrowed(texts.at(row)), Cow::Owned)))
    })
}

/// Flink checks only the first value of the text, and then unescapes all between its first and last quote.
fn unquoted(text: &str) -> Option<String> {
    Json::parse(text)?;
    let (mut escaped, mut string) = (false, String::from('"'));
    for character in text.strip_prefix('"')?.strip_suffix('"')?.chars() {
        string.extend((character == '"' && !escaped).then_some('\\'));
        string.push(character);
        escaped = character == '\\' && !escaped;
    }
    string.push('"');
    Some(Json::parse(&string)?.into_text().into_owned())
}

/// The first two arguments of a call: a document and a path into it.
struct JsonLookup {
    function: &'static str,
    constant: Option<Path>,
}

impl JsonLookup {
    fn new(call: &mut Call, arity: usize) -> Result<Self> {
        call.arity(arity..=arity)?;
        call.expect_at(0, Param::Text)?;
        call.expect_at(1, Param::Text)?;
        let constant = call.constant_text(1).map(|path| path_syntax::parse(&path)).transpose();
        let constant = constant.map_err(|what| Error::unsupported(format_args!("{what} in a JSON path")))?;
        Ok(Self { function: call.name, constant })
    }

    /// What the path selects in a row; `None` if the document or the path is `NULL`.
    fn select<'a>(&self, args: &Args<'a>, row: usize) -> Outcome<Selection<'a>> {
        let Some((document, path)) = args.strings(0).get(row).zip(args.strings(1).get(row)) else {
            return Ok(None);
        };
        Ok(Some(match &self.constant {
            Some(path) => path.select(document),
            None => path_syntax::parse(path)
                .map_err(|what| Failure::unsupported(format_args!("{what} in a JSON path is not supported")))?
                .select(document),
        }))
    }

    fn failure(&self, args: &Args, row: usize, reason: &str) -> Failure {
        let (document, path) = (args.strings(0).at(row), args.strings(1).at(row));
        let document: String = document.chars().take(200).collect();
        Failure::bad_input(format_args!(
            "{} of the path '{path}' failed on {document}: {reason}",
            self.function
        ))
    }
}

const EMPTY: &str = "the result is empty";

pub(super) fn exists(mut call: Call) -> Result<Expr> {
    let lookup = JsonLookup::new(&mut call, 3)?;
    let on_error = call.symbol(2)?.to_owned();
    call.returning(Kind::Boolean.nullable(), move |args| {
        args.every().try_map(|row| match (lookup.select(args, row)?, on_error.as_str()) {
            (None, _) | (Some(Selection::Error(_)), "UNKNOWN") => Ok(None),
            (Some(Selection::Error(reason)), "ERROR") => Err(lookup.failure(args, row, reason)),
            (Some(Selection::Error(_)), truth) => Ok(Some(truth == "TRUE")),
            (Some(found), _) => Ok(Some(!matches!(found, Selection::Empty))),
        })
    })
}

/// `JSON_VALUE(document, path, NULL of the result's type, on empty, its default, on error, its default)`.
pub(super) fn value(mut call: Call) -> Result<Expr> {
    let lookup = JsonLookup::new(&mut call, 7)?;
    let kind = call.kind(2).clone();
    if !matches!(kind, Kind::VarChar(_) | Kind::Boolean | Kind::Int | Kind::Double) {
        return Err(Error::invalid(format_args!("JSON_VALUE cannot return {kind}"))
            .with_hint("it returns STRING, BOOLEAN, INTEGER or DOUBLE; cast the result for other types"));
    }
    for default in [4, 6] {
        call.args[default] = cast(call.args[default].clone(), &kind, false, call.context)?;
    }
    let reader = ScalarReader {
        lookup,
        fails_on_empty: call.symbol(3)? == "ERROR",
        fails_on_error: call.symbol(5)? == "ERROR",
    };
    call.returning(kind.clone().nullable(), move |args| match kind {
        Kind::Boolean => args.every().try_map(|row| {
            let convert = |json| if let Json::Boolean(truth) = json { Some(truth) } else { None };
            reader.read(args, row, "a BOOLEAN", convert, |index| args.booleans(index).get(row))
        }),
        Kind::Int => args.every().try_map(|row| {
            reader.read(args, row, "an INTEGER", number, |index| args.numbers::<i32>(index).get(row))
        }),
        Kind::Double => args.every().try_map(|row| {
            reader.read(args, row, "a DOUBLE", number, |index| args.numbers::<f64>(index).get(row))
        }),
        _ => args.every().try_strings(|row| {
            let default = |index| args.strings(index).get(row).map(Cow::Borrowed);
            reader.read(args, row, "a string", |json| Some(json.into_text()), default)
        }),
    })
}

fn number<T: std::str::FromStr>(json: Json) -> Option<T> {
    if let Json::Number(text) = json { text.parse().ok() } else { None }
}

struct ScalarReader {
    lookup: JsonLookup,
    fails_on_empty: bool,
    fails_on_error: bool,
}

impl ScalarReader {
    fn read<'a, T>(
        &self,
        args: &Args<'a>,
        row: usize,
        wanted: &str,
        convert: impl Fn(Json<'a>) -> Option<T>,
        argument: impl Fn(usize) -> Option<T>,
    ) -> Outcome<T> {
        let fail = |reason: &str| self.lookup.failure(args, row, reason);
        match self
            .lookup
            .select(args, row)?
            .map(|found| found.expecting(|json| json.is_scalar(), "the value is not a scalar"))
        {
            None => Ok(None),
            // In Flink no `ON ERROR` covers a value of another type.
            Some(Selection::Found { value, .. }) => {
                convert(value).map(Some).ok_or_else(|| fail(&format!("the value is not {wanted}")))
            }
            Some(Selection::Error(reason)) if self.fails_on_error => Err(fail(reason)),
            Some(Selection::Error(_)) => Ok(argument(6)),
            Some(_) if self.fails_on_empty => Err(fail(EMPTY)),
            Some(_) => Ok(argument(4)),
        }
    }
}

/// `JSON_QUERY(document, path, NULL of the result's type, wrapper, on empty, on error)`.
pub(super) fn query(mut call: Call) -> Result<Expr> {
    let lookup = JsonLookup::new(&mut call, 6)?;
    let [wrapper, on_empty, on_error] = [3, 4, 5].map(|index| call.symbol(index).map(str::to_owned));
    let (wrapper, on_empty, on_error) = (wrapper?, on_empty?, on_error?);
    let as_array = match call.kind(2) {
        Kind::VarChar(_) => false,
        Kind::Array(element) if element.kind.is_string() => true,
        other => {
            return Err(Error::invalid(format_args!(
                "JSON_QUERY returns STRING or ARRAY<STRING>, not {other}"
            )));
        }
    };
    if as_array && (on_empty == "EMPTY OBJECT" || on_error == "EMPTY OBJECT") {
        return Err(Error::invalid("JSON_QUERY cannot give an EMPTY OBJECT when it returns an ARRAY"));
    }
    let reader = FragmentReader { lookup, wrapper, on_empty, on_error, as_array };
    let ty = Type::new(call.kind(2).clone(), true);
    call.returning(ty, move |args| if as_array { reader.arrays(args) } else { reader.texts(args) })
}

struct FragmentReader {
    lookup: JsonLookup,
    wrapper: String,
    on_empty: String,
    on_error: String,
    as_array: bool,
}

impl FragmentReader {
    fn texts(&self, args: &Args) -> flott_runtime::Result<arrow::array::ArrayRef> {
        args.every().try_text(|row, out| Ok(self.read(args, row)?.map(|json| json.write(out))))
    }

    fn arrays<'a>(&self, args: &Args<'a>) -> flott_runtime::Result<arrow::array::ArrayRef> {
        let mut lists = ListBuilder::new(StringViewBuilder::new());
        for row in 0..args.rows {
            let elements = self.read(args, row)?.map(|array| match array {
                Json::List(elements) => elements,
                array => array.children().into_iter().map(Json::of).collect(),
            });
            let text = |element: Json<'a>| (!matches!(element, Json::Null)).then(|| element.into_text());
            lists.append_option(elements.map(|elements| elements.into_iter().map(text)));
        }
        Ok(Arc::new(lists.finish()))
    }

    fn read<'a>(&self, args: &Args<'a>, row: usize) -> Outcome<Json<'a>> {
        let Some(mut found) = self.lookup.select(args, row)? else { return Ok(None) };
        let is_array = |json: &Json| matches!(json, Json::Array(_) | Json::List(_));
        if let Selection::Found { value, .. } = &mut found
            && (self.wrapper == "UNCONDITIONAL" || self.wrapper == "CONDITIONAL" && !is_array(value))
        {
            *value = Json::List(vec![std::mem::replace(value, Json::Null)]);
        }
        let (behaviour, reason) = match found.expecting(|json| !json.is_scalar(), "the value is a scalar") {
            Selection::Found { value, .. } if is_array(&value) || !self.as_array => return Ok(Some(value)),
            Selection::Found { .. } => (&self.on_error, "the value is not an array"),
            Selection::Error(reason) => (&self.on_error, reason),
            Selection::Empty => (&self.on_empty, EMPTY),
        };
        match behaviour.as_str() {
            "ERROR" => Err(self.lookup.failure(args, row, reason)),
            "EMPTY ARRAY" => Ok(Json::parse("[]")),
            "EMPTY OBJECT" => Ok(Json::parse("{}")),
            _ => Ok(None),
        }
    }
}
