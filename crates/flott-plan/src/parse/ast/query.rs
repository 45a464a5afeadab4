//! Queries.

use super::{Expr, Name, Path, Property, WindowSpec};
use crate::Place;
use crate::plan::{JoinKind, SetKind};

/// A whole query as written, with its common tables, its order and its limit.
#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) with: Vec<(Alias, Query)>,
    pub(crate) body: QueryBody,
    pub(crate) order_by: Vec<SortItem>,
    pub(crate) offset: u64,
    pub(crate) limit: Option<u64>,
    pub(crate) place: Place,
}

#[derive(Clone, Debug)]
pub(crate) enum QueryBody {
    Select(Box<Select>),
    Values(Vec<Expr>),
    SetOperation {
        kind: SetKind,
        all: bool,
        inputs: Vec<Query>,
    },
    Nested(Box<Query>),
    /// `SUMMARIZE`, which is flott's own.
    Summary(Box<Query>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Select {
    pub hints: Vec<Hint>,
    pub distinct: bool,
    pub items: Vec<(Expr, Option<Name>)>,
    pub from: Option<TableRef>,
    pub filter: Option<Expr>,
    pub group_by: Option<Vec<Grouping>>,
    /// `GROUP BY DISTINCT`: a grouping set that is named twice counts once.
    pub distinct_sets: bool,
    pub having: Option<Expr>,
    pub windows: Vec<(Name, WindowSpec)>,
    pub qualify: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) enum Grouping {
    /// An expression, or any number in parentheses.
    Keys(Vec<Expr>),
    Rollup(Vec<Vec<Expr>>),
    Cube(Vec<Vec<Expr>>),
    Sets(Vec<Grouping>),
}

#[derive(Clone, Debug)]
pub(crate) struct SortItem {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

/// `NAME('key' = 'value', …)`, or `NAME(table, …)`.
#[derive(Clone, Debug)]
pub struct Hint {
    pub(crate) name: Name,
    pub(crate) properties: Vec<Property>,
    pub(crate) tables: Vec<Name>,
}

/// `name (column, …)`.
#[derive(Clone, Debug)]
pub(crate) struct Alias {
    pub name: Name,
    pub columns: Vec<Name>,
}

#[derive(Clone, Debug)]
pub(crate) struct TableRef {
    pub kind: TableKind,
    pub alias: Option<Alias>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub(crate) enum TableKind {
    Named {
        path: Path,
        hints: Vec<Hint>,
    },
    /// `FROM 'sales.csv'`.
    File {
        paths: Vec<String>,
        hints: Vec<Hint>,
    },
    Query {
        query: Box<Query>,
        lateral: bool,
    },
    Unnest {
        args: Vec<Expr>,
        ordinality: bool,
    },
    Function {
        name: Path,
        args: Vec<TableArgument>,
    },
    /// `table FOR SYSTEM_TIME AS OF time`.
    Snapshot {
        table: Box<TableRef>,
        time: Expr,
    },
    /// `table TABLESAMPLE BERNOULLI(percent) REPEATABLE(seed)`.
    Sample {
        table: Box<TableRef>,
        percent: f64,
        seed: Option<i32>,
    },
    Join(Box<Join>),
    MatchRecognize(Box<MatchRecognize>),
}

/// An argument of a table function.
#[derive(Clone, Debug)]
pub struct TableArgument {
    pub(crate) name: Option<Name>,
    pub(crate) value: TableArgumentValue,
    pub(crate) place: Place,
}

#[derive(Clone, Debug)]
pub(crate) enum TableArgumentValue {
    Table { table: TableRef, partition_by: Vec<Name> },
    Descriptor(Vec<Name>),
    Scalar(Expr),
}

#[derive(Clone, Debug)]
pub(crate) struct Join {
    pub left: TableRef,
    pub right: TableRef,
    pub kind: JoinKind,
    pub constraint: JoinConstraint,
}

#[derive(Clone, Debug)]
pub(crate) enum JoinConstraint {
    None,
    On(Expr),
    Using(Vec<Name>),
    Natural,
}

#[derive(Clone, Debug)]
pub(crate) struct MatchRecognize {
    pub input: TableRef,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortItem>,
    pub measures: Vec<(Expr, Name)>,
    pub after_match: AfterMatch,
    pub pattern: Vec<PatternTerm>,
    pub within: Option<Expr>,
    pub definitions: Vec<(Name, Expr)>,
}

#[derive(Clone, Debug)]
pub(crate) enum AfterMatch {
    ToNextRow,
    PastLastRow,
    ToFirst(Name),
    ToLast(Name),
}

#[derive(Clone, Debug)]
pub(crate) struct PatternTerm {
    pub variable: Name,
    pub min: u32,
    pub max: Option<u32>,
    pub reluctant: bool,
}

impl Hint {
    pub(crate) fn is(&self, name: &str) -> bool {
        self.name.text.eq_ignore_ascii_case(name)
    }

    /// Where it sets a table's option, if it does.
    pub fn place_of_option(&self, key: &str) -> Option<Place> {
        let property = self.properties.iter().find(|property| self.is("OPTIONS") && property.key.text == key);
        property.map(|property| property.key.place)
    }
}

impl Query {
    pub(crate) fn of(body: QueryBody, place: Place) -> Self {
        Self { with: Vec::new(), body, order_by: Vec::new(), offset: 0, limit: None, place }
    }
}
