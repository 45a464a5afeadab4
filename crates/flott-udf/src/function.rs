//! A function in a host: what it is, how it fits a call, and the evaluation of that call.

use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use flott_plan::Place;
use flott_plan::embed::{
    AggregateAbilities, ExternalFunction, FunctionKind, Parameter, ScalarFunction, TableFunction,
    UserAggregate, UserFunction, title,
};
use flott_plan::expr::{Expr, in_micros};
use flott_plan::parse::parse_type;
use flott_runtime::{BoxError, Error, ErrorKind, OperatorInstance, Result, lock};
use flott_table::types::{Kind, Type};
use hashbrown::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;
use tempfile::TempDir;

use crate::aggregate::HostedAccumulator;
use crate::columns::{read_column, write_column};
use crate::connection::{ConnectionPool, Fetcher, NO_VIEWS};
use crate::host::{Host, Launch};
use crate::protocol::{FieldCursor, Fields, Request};

/// Asks a host what planning needs. A statement is planned several times, so the answers are kept.
pub(crate) struct Inquiries {
    pool: ConnectionPool,
    answers: Mutex<HashMap<Fields, Result<Arc<[u8]>>>>,
}

impl Inquiries {
    pub(crate) fn new(host: Arc<Host>) -> Self {
        Self { pool: ConnectionPool::new(host, 1), answers: Mutex::default() }
    }

    fn ask(&self, request: Request, fields: &Fields) -> Result<Arc<[u8]>> {
        let mut message = Fields::message(request);
        message.append(fields);
        let ask = |message: &Fields| {
            self.pool.lend(None, |connection| Ok(connection.ask(&mut message.clone())?.0.into()))
        };
        lock(&self.answers).entry(message).or_insert_with_key(ask).clone()
    }
}

/// A host as one statement uses it.
pub(crate) struct StatementHost {
    pool: ConnectionPool,
    inquiries: Arc<Inquiries>,
    /// Each call's id is its position. The equal calls of one operator share an instance.
    calls: Mutex<IndexSet<Fields>>,
}

impl StatementHost {
    pub(crate) fn new(inquiries: Arc<Inquiries>, parallelism: usize) -> Self {
        let pool = ConnectionPool::new(Arc::clone(&inquiries.pool.host), parallelism);
        Self { pool, inquiries, calls: Mutex::default() }
    }
}

pub(crate) struct HostedFunction {
    name: String,
    /// How messages name it.
    identity: Fields,
    host: Arc<StatementHost>,
    /// The folders of its fetched files.
    copies: Vec<Arc<TempDir>>,
    /// Flink's name for it, such as `ASYNC_TABLE`.
    kind_name: String,
    kind: FunctionKind,
    signature: String,
    is_deterministic: bool,
    /// Whether one call with constant arguments may stand for all rows.
    folds: bool,
    abilities: AggregateAbilities,
    parameters: Option<Vec<Parameter>>,
}

impl HostedFunction {
    pub(crate) fn describe(
        name: &str,
        identity: Fields,
        host: Arc<StatementHost>,
        copies: Vec<Arc<TempDir>>,
    ) -> Result<Self> {
        let answer = host.inquiries.ask(Request::Describe, &identity)?;
        let mut answer = FieldCursor(&answer);
        let kind_name = answer.text()?.to_owned();
        let kind = match kind_name.trim_start_matches("ASYNC_") {
            "SCALAR" => FunctionKind::Scalar,
            "TABLE" => FunctionKind::Table,
            "AGGREGATE" => FunctionKind::Aggregate,
            other => {
                let other = other.to_lowercase().replace('_', " ");
                return Err(Error::unsupported(format_args!("a {other} function is not supported")));
            }
        };
        let parameter = |fields: &mut FieldCursor| {
            Ok(Parameter { name: fields.text()?.to_owned(), is_optional: fields.flag()? })
        };
        Ok(Self {
            name: name.to_owned(),
            identity,
            host,
            copies,
            kind_name,
            kind,
            signature: answer.text()?.to_owned(),
            is_deterministic: answer.flag()?,
            folds: answer.flag()?,
            abilities: AggregateAbilities {
                accumulates: answer.flag()?,
                retracts: answer.flag()?,
                merges: answer.flag()?,
            },
            parameters: answer.optional(|fields| fields.list(parameter))?,
        })
    }

    fn launch(&self) -> &Launch {
        &self.host.pool.host.spec.launch
    }

    fn call_fields(&self, args: &[Expr]) -> Result<Fields> {
        let mut fields = self.identity.clone();
        fields.number(args.len());
        for arg in args {
            let is_given = *arg != Expr::omitted();
            fields.flag(is_given);
            if !is_given {
                continue;
            }
            let (structured, value) = match self.launch() {
                Launch::Java(_) => (arg.structured_type(), arg.as_literal().cloned()),
                // Flink infers a Java call's types before it folds constants, and hands them to Python after.
                Launch::Python(_) => (None, arg.constant()),
            };
            fields.bytes(structured.map_or_else(|| self.launch().type_text(&arg.ty), str::to_owned));
            fields.flag(value.is_some());
            if let Some(value) = value {
                write_column(&value.to_array(arg.kind())?, &mut fields)?;
            }
        }
        Ok(fields)
    }

    /// `fields` are the [call's](Self::call_fields).
    fn call(&self, fields: &Fields, parameters: &[Kind], result: &Kind) -> Arc<HostedCall> {
        let sent = parameters.iter().positions(|kind| *kind != Kind::Symbol).collect_vec();
        let type_text = |kind: &Kind| self.launch().type_text(&kind.clone().nullable());
        let mut fields = fields.clone();
        fields.list(sent.iter().map(|&position| type_text(&parameters[position]))).bytes(type_text(result));
        let id = lock(&self.host.calls).insert_full(fields.clone()).0;
        let (host, _copies, result_layout) = (Arc::clone(&self.host), self.copies.clone(), result.to_arrow());
        Arc::new(HostedCall { host, id, fields, sent, result_layout, _copies })
    }

    fn declared_type(&self, text: &str) -> flott_plan::Result<Type> {
        parse_type(text).map_err(|error| {
            let message = format!("`{}` has the type {text}: {}", self.name, error.message());
            flott_plan::Error::new(error.kind(), message)
        })
    }
}

impl ExternalFunction for HostedFunction {
    fn kind(&self) -> FunctionKind {
        self.kind
    }

    fn parameters(&self) -> Option<&[Parameter]> {
        self.parameters.as_deref()
    }

    fn details(&self) -> Vec<(&'static str, String)> {
        vec![
            ("kind", self.kind_name.clone()),
            ("requirements", "[]".to_owned()),
            ("is deterministic", self.is_deterministic.to_string()),
            ("supports constant folding", self.folds.to_string()),
            ("signature", self.signature.clone()),
        ]
    }

    fn fit(&self, args: &[Expr], place: Place) -> flott_plan::Result<UserFunction> {
        let fields = self.call_fields(args)?;
        let answer = self.host.inquiries.ask(Request::Fit, &fields).map_err(|error| match error.kind() {
            ErrorKind::User => Error::invalid(format_args!("cannot call `{}`: {error}", self.name)),
            _ => error,
        })?;
        let mut answer = FieldCursor(&answer);
        let mut parameters = Vec::new();
        for arg in args {
            let cast =
                answer.optional(FieldCursor::text)?.map(|text| self.declared_type(text)).transpose()?;
            parameters.push(cast.map_or_else(|| arg.kind().clone(), |ty| ty.kind));
        }
        let (result, state) = (self.declared_type(answer.text()?)?, answer.text()?.to_owned());
        let structured_type = answer.optional(FieldCursor::text)?.map(str::to_owned);
        let call = self.call(&fields, &parameters, &result.kind);
        if self.kind == FunctionKind::Aggregate {
            let title = Arc::<str>::from(title(&self.name, Some(place)));
            let accumulator = move || HostedAccumulator::boxed(Arc::clone(&call), Arc::clone(&title));
            let function = UserAggregate::of_accumulator(
                &self.name,
                parameters,
                result.kind,
                state,
                self.abilities,
                accumulator,
            );
            return Ok(UserFunction::Aggregate(function));
        }
        let micros = in_micros(&result.kind).map(|kind| self.call(&fields, &parameters, &kind));
        let body = |call: Arc<HostedCall>| {
            move |columns: &[ArrayRef], rows| -> Result<_, BoxError> { Ok(call.evaluate(columns, rows)?) }
        };
        let mut function = ScalarFunction::vectorized(parameters, result.kind, body(call))
            .of_call(place, result.nullable)
            .with_structured_type(structured_type);
        if let Some(call) = micros {
            function = function.with_micros(body(call));
        }
        if !self.is_deterministic || !self.folds && args.iter().all(|arg| arg.columns().is_empty()) {
            function = function.nondeterministic();
        }
        Ok(match self.kind {
            FunctionKind::Table => UserFunction::Table(TableFunction::unnesting(function)),
            _ => UserFunction::Scalar(function),
        })
    }
}

impl fmt::Debug for HostedFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A function with the types of one call.
pub(crate) struct HostedCall {
    host: Arc<StatementHost>,
    id: usize,
    /// Those of its `Open`, after the id.
    fields: Fields,
    /// The positions of the arguments that were not left out.
    sent: Vec<usize>,
    pub result_layout: DataType,
    _copies: Vec<Arc<TempDir>>,
}

impl HostedCall {
    /// The start of a request. With no `columns`, there are no rows.
    pub(crate) fn message(&self, request: Request, columns: &[ArrayRef], rows: usize) -> Result<Fields> {
        let mut message = Fields::message(request);
        // The instance's id is known once there is a connection.
        message.number(0).number(rows);
        for &position in self.sent.iter().filter(|_| rows > 0) {
            write_column(&columns[position], &mut message)?;
        }
        Ok(message)
    }

    /// Gives the column that an answer starts with, and what `rest` makes of the rest.
    pub(crate) fn ask<T>(
        &self,
        mut message: Fields,
        fetch: Fetcher,
        rest: impl FnOnce(&mut FieldCursor) -> Result<T>,
    ) -> Result<(ArrayRef, T)> {
        let caller = OperatorInstance::current();
        self.host.pool.lend(caller, |connection| {
            let (id, is_new) = connection.opened.insert_full((self.id, caller));
            if is_new {
                let (subtask, on_stream) =
                    caller.map_or((0, false), |caller| (caller.subtask, caller.thread.is_some()));
                let mut open = Fields::message(Request::Open);
                open.number(id).append(&self.fields).flag(on_stream);
                connection.ask(open.number(subtask).number(self.host.pool.parallelism.max(subtask + 1)))?;
            }
            message.set_first_number(id);
            let mut answer = connection.ask_serving(&mut message, fetch)?;
            Ok((read_column(&self.result_layout, &mut answer)?, rest(&mut answer)?))
        })
    }

    fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        Ok(self.ask(self.message(Request::Evaluate, columns, rows)?, NO_VIEWS, |_| Ok(()))?.0)
    }
}
