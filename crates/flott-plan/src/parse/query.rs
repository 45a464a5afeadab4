//! Queries, from `WITH` to `LIMIT`.

use itertools::{Either, Itertools};

use super::Parser;
use super::ast::{
    Alias, Expr, ExprKind, Grouping, Hint, Name, Property, Query, QueryBody, Select, SortItem, TableRef,
};
use super::lexer::{HINT_END, HINT_START};
use crate::plan::SetKind;
use crate::{Error, Place, Result};

/// The hints that flott acts on. Their arguments are `'key' = 'value'`.
const PROPERTY_HINTS: [&str; 2] = ["OPTIONS", "STATE_TTL"];

/// The hints that choose how Flink runs a join.
const JOIN_HINTS: [&str; 6] =
    ["BROADCAST", "LOOKUP", "MULTI_JOIN", "NEST_LOOP", "SHUFFLE_HASH", "SHUFFLE_MERGE"];

impl Parser<'_> {
    pub(super) fn starts_query(&self, position: usize) -> bool {
        ["SELECT", "WITH", "VALUES", "TABLE"].iter().any(|word| self.token(position).is(word))
    }

    /// Whether a query in parentheses comes next, and not `((SELECT 1) + 1)` or `((SELECT 1) t JOIN u)`.
    pub(super) fn at_subquery(&self) -> bool {
        let continues_query = |position: usize| {
            ["UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH", ")"]
                .iter()
                .any(|word| self.token(position).is(word))
        };
        let mut position = self.next;
        while self.token(position).is("(") {
            if position > self.next && !continues_query(self.closers[position] + 1) {
                return false;
            }
            position += 1;
        }
        position > self.next && self.starts_query(position) && !self.is_table_call(position)
    }

    fn is_table_call(&self, position: usize) -> bool {
        self.token(position).is("TABLE") && self.token(position + 1).is("(")
    }

    pub(super) fn subquery(&mut self) -> Result<Box<Query>> {
        self.parenthesized(Self::query).map(Box::new)
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            parser.refuse(&["WITH RECURSIVE"])?;
            let with = parser.after("WITH", |parser| parser.list(Self::common_table))?.unwrap_or_default();
            let mut query = Query { with, ..parser.set_operations(false)? };
            query.order_by = parser.order_by()?;
            parser.limit(&mut query)?;
            Ok(query)
        })
    }

    fn common_table(&mut self) -> Result<(Alias, Query)> {
        let alias = self.alias()?;
        self.expect("AS")?;
        Ok((alias, *self.subquery()?))
    }

    pub(super) fn alias(&mut self) -> Result<Alias> {
        let name = self.name()?;
        Ok(Alias { name, columns: if self.at("(") { self.names()? } else { Vec::new() } })
    }

    /// A chain of `INTERSECT`, or of the `UNION` and `EXCEPT` that bind less tightly.
    fn set_operations(&mut self, intersections: bool) -> Result<Query> {
        let operand = |parser: &mut Self| match intersections {
            true => parser.query_primary(),
            false => parser.nested(|parser| parser.set_operations(true)),
        };
        let mut left = operand(self)?;
        loop {
            let place = self.place();
            let kind = match intersections {
                true if self.take("INTERSECT") => SetKind::Intersect,
                false if self.take("UNION") => SetKind::Union,
                false if self.take("EXCEPT") => SetKind::Except,
                _ => return Ok(left),
            };
            let all = self.take_any(&["ALL", "DISTINCT"]) == Some("ALL");
            let right = operand(self)?;
            match &mut left.body {
                QueryBody::SetOperation { kind: SetKind::Union, all: left_all, inputs }
                    if kind == SetKind::Union && all == *left_all =>
                {
                    inputs.push(right);
                }
                _ => {
                    self.deepen()?;
                    left = Query::of(QueryBody::SetOperation { kind, all, inputs: vec![left, right] }, place);
                }
            }
        }
    }

    fn query_primary(&mut self) -> Result<Query> {
        let place = self.place();
        let body = if self.at("(") {
            QueryBody::Nested(self.subquery()?)
        } else if self.take("VALUES") {
            QueryBody::Values(self.list(Self::expr)?)
        } else if self.take("TABLE") {
            all_of(self.named_table()?, place)
        } else {
            QueryBody::Select(self.select()?)
        };
        Ok(Query::of(body, place))
    }

    /// `SUMMARIZE` and a query, a table or a file.
    pub(super) fn summary(&mut self) -> Result<Query> {
        let place = self.place();
        self.expect("SUMMARIZE")?;
        Ok(Query::of(QueryBody::Summary(Box::new(self.query_or_table(Self::joins)?)), place))
    }

    /// A query, or all of a table or a file.
    pub(super) fn query_or_table(&mut self, table: fn(&mut Self) -> Result<TableRef>) -> Result<Query> {
        let place = self.place();
        match self.at("(") || self.starts_query(self.next) {
            true => self.query(),
            false => Ok(Query::of(all_of(table(self)?, place), place)),
        }
    }

    fn select(&mut self) -> Result<Box<Select>> {
        self.expect("SELECT")?;
        let mut select = Box::new(Select { hints: self.hints()?, ..Select::default() });
        select.distinct = self.take_any(&["ALL", "DISTINCT"]) == Some("DISTINCT");
        select.items = self.list(|parser| {
            let expr = parser.expr()?;
            let aliased = !matches!(expr.kind, ExprKind::Star(_)) && (parser.take("AS") || parser.at_name());
            Ok((expr, aliased.then(|| parser.name()).transpose()?))
        })?;
        select.from = self.after("FROM", Self::joins)?;
        select.filter = self.after("WHERE", Self::expr)?;
        if self.take("GROUP") {
            self.expect("BY")?;
            select.distinct_sets = self.take_any(&["ALL", "DISTINCT"]) == Some("DISTINCT");
            select.group_by = Some(self.list(Self::grouping)?);
        }
        select.having = self.after("HAVING", Self::expr)?;
        let named_window = |parser: &mut Self| {
            let name = parser.name()?;
            parser.expect("AS")?;
            Ok((name, parser.window_spec()?))
        };
        select.windows = self.after("WINDOW", |parser| parser.list(named_window))?.unwrap_or_default();
        select.qualify = self.after("QUALIFY", Self::expr)?;
        Ok(select)
    }

    fn grouping(&mut self) -> Result<Grouping> {
        Ok(if self.take("GROUPING SETS") {
            Grouping::Sets(self.nested(|parser| parser.parenthesized(|parser| parser.list(Self::grouping)))?)
        } else if self.at("ROLLUP (") && self.take("ROLLUP") {
            Grouping::Rollup(self.tuple(Self::grouping_keys)?)
        } else if self.at("CUBE (") && self.take("CUBE") {
            Grouping::Cube(self.tuple(Self::grouping_keys)?)
        } else {
            Grouping::Keys(self.grouping_keys()?)
        })
    }

    /// An expression, or the members of a list in parentheses.
    pub(super) fn grouping_keys(&mut self) -> Result<Vec<Expr>> {
        if self.take("( )") {
            return Ok(Vec::new());
        }
        Ok(match self.expr()? {
            Expr { kind: ExprKind::Operator("ROW", members), .. } => members,
            key => vec![key],
        })
    }

    pub(super) fn order_by(&mut self) -> Result<Vec<SortItem>> {
        if !self.take("ORDER") {
            return Ok(Vec::new());
        }
        self.expect("BY")?;
        self.list(|parser| {
            let expr = parser.expr()?;
            let descending = parser.take_any(&["ASC", "DESC"]) == Some("DESC");
            let nulls_first =
                parser.after("NULLS", |parser| Ok(parser.expect_any(&["FIRST", "LAST"])? == "FIRST"))?;
            Ok(SortItem { expr, descending, nulls_first })
        })
    }

    fn limit(&mut self, query: &mut Query) -> Result<()> {
        let limited = self.at("LIMIT");
        if !self.take("LIMIT ALL") {
            query.limit = self.after("LIMIT", Self::unsigned)?;
        }
        if self.take("OFFSET") {
            query.offset = self.unsigned()?;
            self.take_any(&["ROW", "ROWS"]);
        }
        if !limited && self.take("FETCH") {
            self.expect_any(&["FIRST", "NEXT"])?;
            query.limit = Some(self.unsigned()?);
            self.expect_any(&["ROW ONLY", "ROWS ONLY"])?;
        }
        Ok(())
    }

    pub(super) fn hints(&mut self) -> Result<Vec<Hint>> {
        if !self.take(HINT_START) {
            return Ok(Vec::new());
        }
        let hints = self.list(|parser| {
            let name = parser.word()?;
            let arguments = if parser.at("(") { parser.tuple(Self::hint_argument)? } else { Vec::new() };
            let are_properties = !arguments.is_empty() && arguments.iter().all(Either::is_left);
            let (properties, tables) = arguments.into_iter().partition_map(|argument| argument);
            let hint = Hint { name, properties, tables };
            let Name { text, place } = &hint.name;
            match PROPERTY_HINTS.into_iter().find(|known| hint.is(known)) {
                Some(known) if !are_properties => {
                    Err(Error::invalid(format_args!("the hint {known} takes pairs such as 'key' = 'value'"))
                        .at(*place))
                }
                None if !JOIN_HINTS.iter().any(|known| hint.is(known)) => {
                    let unknown = Error::invalid(format_args!("there is no hint {text}")).at(*place);
                    Err(unknown.suggest(text, PROPERTY_HINTS.into_iter().chain(JOIN_HINTS)))
                }
                _ => Ok(hint),
            }
        })?;
        self.expect(HINT_END)?;
        Ok(hints)
    }

    fn hint_argument(&mut self) -> Result<Either<Property, Name>> {
        let place = self.place();
        let text = if self.at_string() { self.string()? } else { self.path()?.to_string() };
        let key = Name { text, place };
        Ok(match self.after("=", Self::string)? {
            Some(value) => Either::Left(Property { key, value }),
            None => Either::Right(key),
        })
    }
}

fn all_of(table: TableRef, place: Place) -> QueryBody {
    let items = vec![(Expr { kind: ExprKind::Star(None), place }, None)];
    QueryBody::Select(Box::new(Select { items, from: Some(table), ..Select::default() }))
}
