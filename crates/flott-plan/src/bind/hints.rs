//! The hints of a `SELECT` that are about the tables in its `FROM`.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::time::Duration;

use flott_runtime::{Settings, parse_duration};

use super::scope::Scope;
use crate::parse::ast::{self, Hint, Name};
use crate::plan::{JoinHint, JoinKind, JoinMethod, LookupRetry};
use crate::{Error, Place, Result};

const JOIN_METHODS: [(&str, JoinMethod); 4] = [
    ("BROADCAST", JoinMethod::Broadcast),
    ("SHUFFLE_HASH", JoinMethod::ShuffleHash),
    ("SHUFFLE_MERGE", JoinMethod::ShuffleMerge),
    ("NEST_LOOP", JoinMethod::NestedLoop),
];

/// Each is for the name or the alias of a table.
#[derive(Default)]
pub(super) struct TableHints {
    state_ttls: Vec<(Name, Duration)>,
    retries: Vec<RetryHint>,
    methods: Vec<MethodHint>,
}

struct MethodHint {
    table: String,
    method: JoinMethod,
    is_used: Cell<bool>,
}

struct RetryHint {
    table: String,
    retry: LookupRetry,
    place: Place,
    is_used: Cell<bool>,
}

impl TableHints {
    pub(super) fn of(hints: &[Hint]) -> Result<Self> {
        if let Some(hint) = hints.iter().find(|hint| hint.is("OPTIONS")) {
            return Err(Error::invalid("an OPTIONS hint goes after the name of a table").at(hint.name.place));
        }
        let named = |name| hints.iter().filter(move |hint| hint.is(name));
        let state_ttl = |ast::Property { key, value }: &ast::Property| {
            let wrong =
                || Error::invalid(format_args!("STATE_TTL takes a duration such as '1d', not '{value}'"));
            Ok((key.clone(), parse_duration(value).ok_or_else(|| wrong().at(key.place))?))
        };
        let retry = |hint: &Hint| RetryHint::of(hint).map_err(|error| error.at(hint.name.place)).transpose();
        let methods = hints.iter().flat_map(|hint| {
            let method = JOIN_METHODS.into_iter().find(|(name, _)| hint.is(name));
            hint.tables.iter().filter_map(move |table| {
                Some(MethodHint { table: table.text.clone(), method: method?.1, is_used: Cell::new(false) })
            })
        });
        Ok(Self {
            methods: methods.collect(),
            state_ttls: named("STATE_TTL")
                .flat_map(|hint| &hint.properties)
                .map(state_ttl)
                .collect::<Result<_>>()?,
            retries: named("LOOKUP").filter_map(retry).collect::<Result<_>>()?,
        })
    }

    /// The time to live for an input that is one table.
    pub(super) fn state_ttl(&self, input: &Scope) -> Option<Duration> {
        let is_for_input = |(name, _): &&(Name, _)| Some(name.text.as_str()) == input.sole_name();
        self.state_ttls.iter().rev().find(is_for_input).map(|(_, time)| *time)
    }

    /// The first that names an input of a join, and that its kind allows. As in Flink, an outer join cannot send every
    /// worker the side whose rows it keeps.
    pub(super) fn join_hint(&self, inputs: [&Scope; 2], kind: JoinKind) -> Option<JoinHint> {
        let named = self.methods.iter().filter_map(|hint| {
            let is_named = |input: &&Scope| input.is_only(&hint.table);
            let build = inputs.iter().position(is_named).inspect(|_| hint.is_used.set(true))?;
            Some(JoinHint { method: hint.method, build })
        });
        let allowed = named.filter(|hint| hint.method != JoinMethod::Broadcast || !kind.pads(1 - hint.build));
        allowed.reduce(|first, _| first)
    }

    /// The names in join hints that are of no input of a join.
    pub(super) fn unknown_inputs(&self) -> impl Iterator<Item = &str> {
        self.methods.iter().filter(|hint| !hint.is_used.get()).map(|hint| hint.table.as_str())
    }

    /// For the table of a temporal join that has these names.
    pub(super) fn lookup_retry(&self, names: [Option<&str>; 2]) -> Option<LookupRetry> {
        let is_named = |hint: &&RetryHint| {
            names.contains(&Some(&hint.table)) || names.contains(&hint.table.rsplit('.').next())
        };
        let own = self.retries.iter().filter(is_named).inspect(|hint| hint.is_used.set(true));
        own.map(|hint| hint.retry).reduce(|first, _| first)
    }

    /// Refuses a hint that is for no table of a `FROM` that has been bound.
    pub(super) fn check_names(&self, scope: &Scope) -> Result<()> {
        if let Some(RetryHint { table, place, .. }) = self.retries.iter().find(|hint| !hint.is_used.get()) {
            let message =
                format!("LOOKUP names `{table}`, which this FROM clause does not join FOR SYSTEM_TIME");
            return Err(Error::invalid(message).at(*place));
        }
        let tables = || scope.relations.iter().filter_map(|relation| relation.name.last());
        match self.state_ttls.iter().find(|(name, _)| !tables().any(|table| *table == name.text)) {
            Some((name, _)) => {
                Err(Error::invalid(format_args!("STATE_TTL names `{name}`, which is not in the FROM clause"))
                    .at(name.place)
                    .suggest(&name.text, tables()))
            }
            None => Ok(()),
        }
    }
}

impl RetryHint {
    /// The rest of a `LOOKUP` hint only chooses how Flink runs the join.
    fn of(hint: &Hint) -> Result<Option<Self>> {
        let pairs =
            hint.properties.iter().map(|property| (property.key.text.clone(), property.value.clone()));
        let options = Settings::of_table(pairs.collect());
        let predicate = options.choice("retry-predicate", &[("lookup_miss", ())])?;
        let strategy = options.choice("retry-strategy", &[("fixed_delay", ())])?;
        let (delay, attempts) =
            (options.duration("fixed-delay")?, options.number::<NonZeroU32>("max-attempts")?);
        match (options.get("table"), predicate, strategy, delay, attempts) {
            (_, None, None, None, None) => Ok(None),
            (Some(table), Some(()), Some(()), Some(delay), Some(attempts)) => {
                let retry = LookupRetry { delay, retries: attempts.get() };
                Ok(Some(Self {
                    table: table.to_owned(),
                    retry,
                    place: hint.name.place,
                    is_used: Cell::new(false),
                }))
            }
            _ => Err(Error::invalid(
                "to retry, LOOKUP needs 'table', 'retry-predicate', 'retry-strategy', 'fixed-delay' and 'max-attempts'",
            )),
        }
    }
}
