//! The tables and functions that a statement names, which can each be checked without the others.

use super::{
    ColumnDefinitionKind, CreateTable, Definition, Expr, ExprKind, Grouping, Hint, Insert, Job,
    JoinConstraint, MatchRecognize, Path, Query, QueryBody, Select, SortItem, StatementKind, Subject,
    TableArgumentValue, TableChange, TableElement, TableKind, TableRef,
};

/// The calls that `MATCH_RECOGNIZE` takes for its own.
const OF_PATTERNS: &[&str] =
    &["CLASSIFIER", "FIRST", "LAST", "MATCH_NUMBER", "MATCH_PROCTIME", "MATCH_ROWTIME", "NEXT", "PREV"];

/// A name that must be found outside the statement.
#[derive(Clone, Copy, Debug)]
pub enum Reference<'t> {
    /// A table or a view in `FROM`.
    Read(&'t Path, &'t [Hint]),
    /// The table of an `INSERT`.
    Written(&'t Path, &'t [Hint]),
    /// A table or a view that is named for another reason, as after `LIKE`.
    Named(&'t Path),
    /// A scalar or an aggregate function.
    Function(&'t Path),
    /// A function in `FROM`.
    TableFunction(&'t Path),
}

impl StatementKind {
    /// What it names, but for what it defines.
    pub fn references(&self) -> Vec<Reference<'_>> {
        Walk::collect(|walk| match self {
            Self::Job(job) | Self::Explain(job) | Self::ExplainAnalyze(job) => walk.job(job),
            Self::Analyze(analyze) => walk.found.push(Reference::Read(&analyze.table, &[])),
            Self::Copy(copy) => walk.query(&copy.query),
            Self::Define(Definition::CreateTable(table)) => walk.table(table),
            Self::Define(Definition::CreateView(view)) => walk.query(&view.query.tree),
            Self::Define(Definition::RedefineView { query, .. }) => walk.query(&query.tree),
            Self::Define(Definition::AlterTable {
                change: TableChange::Add(elements) | TableChange::Modify(elements),
                ..
            }) => walk.elements(elements),
            Self::Edit(edit) => {
                walk.found.push(Reference::Named(&edit.table));
                walk.exprs(edit.assignments.iter().map(|(_, value)| value).chain(&edit.filter));
            }
            Self::Show(show) => match &show.subject {
                Subject::Columns(name) | Subject::Partitions(name, _) | Subject::Create { name, .. } => {
                    walk.found.push(Reference::Named(name));
                }
                Subject::Function { name, .. } => walk.found.push(Reference::Function(name)),
                _ => {}
            },
            _ => {}
        })
    }
}

impl Job {
    /// What it names, but for a table that it creates.
    pub fn references(&self) -> Vec<Reference<'_>> {
        Walk::collect(|walk| walk.job(self))
    }
}

impl Query {
    /// What it names, but for its own common tables.
    pub fn references(&self) -> Vec<Reference<'_>> {
        Walk::collect(|walk| walk.query(self))
    }
}

#[derive(Default)]
struct Walk<'t> {
    found: Vec<Reference<'t>>,
    common_tables: Vec<&'t str>,
    /// The names that are no functions in the clause at hand.
    special_calls: &'static [&'static str],
}

impl<'t> Walk<'t> {
    fn collect(visit: impl FnOnce(&mut Self)) -> Vec<Reference<'t>> {
        let mut walk = Self::default();
        visit(&mut walk);
        walk.found
    }

    fn job(&mut self, job: &'t Job) {
        match job {
            Job::Query(query) => self.query(query),
            Job::Inserts(inserts) => {
                for Insert { table, hints, query, .. } in inserts {
                    self.found.push(Reference::Written(table, hints));
                    self.query(query);
                }
            }
            Job::CreateTableAs(table, query) => {
                self.table(table);
                self.query(query);
            }
        }
    }

    fn table(&mut self, table: &'t CreateTable) {
        self.elements(&table.elements);
        self.found.extend(table.like.iter().map(|like| Reference::Named(&like.table)));
    }

    fn elements(&mut self, elements: &'t [TableElement]) {
        for element in elements {
            match element {
                TableElement::Column(column) => {
                    if let ColumnDefinitionKind::Computed(written) = &column.kind {
                        self.expr(&written.tree);
                    }
                }
                TableElement::Watermark(mark) => self.exprs_but(&["SOURCE_WATERMARK"], [&mark.expr.tree]),
                TableElement::PrimaryKey(_) => {}
            }
        }
    }

    fn query(&mut self, query: &'t Query) {
        let outer = self.common_tables.len();
        for (alias, definition) in &query.with {
            self.query(definition);
            self.common_tables.push(&alias.name.text);
        }
        match &query.body {
            QueryBody::Select(select) => self.select(select),
            QueryBody::Values(rows) => self.exprs(rows),
            QueryBody::SetOperation { inputs, .. } => inputs.iter().for_each(|input| self.query(input)),
            QueryBody::Nested(inner) | QueryBody::Summary(inner) => self.query(inner),
        }
        self.exprs(sort_keys(&query.order_by));
        self.common_tables.truncate(outer);
    }

    fn select(&mut self, select: &'t Select) {
        self.exprs(select.items.iter().map(|(item, _)| item));
        select.from.iter().for_each(|from| self.table_ref(from));
        self.exprs(&select.filter);
        select.group_by.iter().flatten().for_each(|grouping| self.grouping(grouping));
        let windows = select.windows.iter().flat_map(|(_, window)| window.keys());
        self.exprs(select.having.iter().chain(windows).chain(&select.qualify));
    }

    fn grouping(&mut self, grouping: &'t Grouping) {
        match grouping {
            Grouping::Keys(keys) => self.exprs(keys),
            Grouping::Rollup(groups) | Grouping::Cube(groups) => self.exprs(groups.iter().flatten()),
            Grouping::Sets(sets) => sets.iter().for_each(|set| self.grouping(set)),
        }
    }

    fn table_ref(&mut self, table: &'t TableRef) {
        match &table.kind {
            TableKind::Named { path, hints } => {
                if path.0.len() > 1 || !self.common_tables.contains(&&*path.last().text) {
                    self.found.push(Reference::Read(path, hints));
                }
            }
            TableKind::File { .. } => {}
            TableKind::Query { query, .. } => self.query(query),
            TableKind::Unnest { args, .. } => self.exprs(args),
            TableKind::Function { name, args } => {
                self.found.push(Reference::TableFunction(name));
                for argument in args {
                    match &argument.value {
                        TableArgumentValue::Table { table, .. } => self.table_ref(table),
                        TableArgumentValue::Scalar(value) => self.expr(value),
                        TableArgumentValue::Descriptor(_) => {}
                    }
                }
            }
            TableKind::Snapshot { table, time } => {
                self.table_ref(table);
                self.expr(time);
            }
            TableKind::Sample { table, .. } => self.table_ref(table),
            TableKind::Join(join) => {
                self.table_ref(&join.left);
                self.table_ref(&join.right);
                if let JoinConstraint::On(condition) = &join.constraint {
                    self.expr(condition);
                }
            }
            TableKind::MatchRecognize(clause) => {
                let MatchRecognize { input, partition_by, order_by, measures, definitions, .. } = &**clause;
                self.table_ref(input);
                self.exprs(partition_by.iter().chain(sort_keys(order_by)));
                let conditions = definitions.iter().map(|(_, condition)| condition);
                self.exprs_but(OF_PATTERNS, measures.iter().map(|(value, _)| value).chain(conditions));
            }
        }
    }

    fn exprs_but(&mut self, special: &'static [&'static str], trees: impl IntoIterator<Item = &'t Expr>) {
        let outer = std::mem::replace(&mut self.special_calls, special);
        self.exprs(trees);
        self.special_calls = outer;
    }

    fn exprs(&mut self, trees: impl IntoIterator<Item = &'t Expr>) {
        trees.into_iter().for_each(|tree| self.expr(tree));
    }

    fn expr(&mut self, tree: &'t Expr) {
        match &tree.kind {
            ExprKind::Call(call) if !self.special_calls.contains(&&*call.function()) => {
                self.found.push(Reference::Function(&call.name));
                self.exprs(sort_keys(&call.order_by));
            }
            ExprKind::Subquery(query) | ExprKind::Exists(query) | ExprKind::Quantified { query, .. } => {
                self.query(query);
            }
            _ => {}
        }
        self.exprs(tree.children());
    }
}

fn sort_keys(items: &[SortItem]) -> impl Iterator<Item = &Expr> {
    items.iter().map(|item| &item.expr)
}
