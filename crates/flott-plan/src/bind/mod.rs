//! Resolves the names and types of a syntax tree by Flink's rules, and turns it into a plan.

mod changelog;
mod edit;
mod expr;
mod from;
mod functions;
mod group;
mod hints;
mod insert;
mod join;
mod literal;
mod outer_aggregate;
mod over;
mod over_sums;
mod pattern;
mod query;
mod scope;
mod select;
mod source_function;
mod stored;
mod subquery;
mod summary;
mod table;
mod user_function;
mod window;

use std::mem;

use flott_formats::ColumnDoubts;

use crate::catalog::{Catalog, Database, ExpansionStrategy, FullName, View};
use crate::context::QueryContext;
use crate::parse::ast::Path;
use crate::parse::{MAX_NESTING, too_deep};
use crate::plan::Plan;
use crate::{Error, Result};
pub use functions::built_in_functions;
pub use query::column_list;
use scope::Level;

/// How many parts a statement may gain from views, common tables and operands that are used twice.
const MAX_EXPANSION: usize = 1_000_000;

/// Turns the syntax trees of one statement into plans.
pub struct Binder<'a> {
    catalog: &'a Catalog,
    context: &'a QueryContext,
    surroundings: Surroundings,
    nesting: usize,
    expansion: usize,
    /// Those of the statement's files. Naming such a column is refused at once, before its type can be blamed.
    doubts: ColumnDoubts,
    /// The tables and views that the statement itself names.
    named: Vec<(Path, FullName)>,
}

/// What the names of a query can refer to. A view has surroundings of its own.
struct Surroundings {
    database: Database,
    /// In a view, the one that it was made with.
    expansion: Option<ExpansionStrategy>,
    /// The innermost comes last.
    common_tables: Vec<CommonTable>,
    /// The left side of each enclosing `Apply`. The nearest comes last.
    levels: Vec<Level>,
    /// The aggregates in subqueries that an enclosing query has computed, with the number of levels around that.
    hoisted: hashbrown::HashMap<*const crate::parse::ast::Expr, (usize, crate::expr::Expr)>,
}

struct CommonTable {
    name: String,
    plan: Plan,
    /// How many levels enclosed its definition.
    levels: usize,
}

impl Surroundings {
    fn of(database: &Database) -> Self {
        Self {
            database: database.clone(),
            expansion: None,
            common_tables: Vec::new(),
            levels: Vec::new(),
            hoisted: Default::default(),
        }
    }
}

impl<'a> Binder<'a> {
    /// Names resolve in the catalog's current database.
    pub fn new(catalog: &'a Catalog, context: &'a QueryContext) -> Self {
        Self {
            catalog,
            context,
            surroundings: Surroundings::of(catalog.current()),
            nesting: 0,
            expansion: 0,
            doubts: ColumnDoubts::new(),
            named: Vec::new(),
        }
    }

    /// The plan of a view's query, bound anew in the view's own database.
    pub fn view(&mut self, view: &View) -> Result<Plan> {
        let own = Surroundings { expansion: Some(view.expansion), ..Surroundings::of(&view.database) };
        let outer = mem::replace(&mut self.surroundings, own);
        let plan = self.inner_query(&view.query.tree)?;
        self.surroundings = outer;
        self.count_copy(&plan)?;
        // A table may have been altered since, and `*` stands for the columns that it had then.
        if view.is_positional && plan.width() != view.columns.len() {
            return Err(Error::invalid(format_args!(
                "the view has {} columns, and its query now has {}",
                view.columns.len(),
                plan.width()
            )));
        }
        let column = |(position, (source, _)): (usize, &(String, String))| {
            if view.is_positional {
                return Ok(plan.column(position));
            }
            let gone =
                || Error::invalid(format_args!("the view's query no longer has the column `{source}`"));
            Ok(plan.column(plan.schema.index_of(source).ok_or_else(gone)?))
        };
        let exprs = view.columns.iter().enumerate().map(column).collect::<Result<_>>()?;
        Ok(plan.project(exprs, view.columns.iter().map(|(_, name)| name.clone()).collect()))
    }

    /// Binds one level further down. The parser bounds one statement, but views add theirs up.
    fn nested<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(too_deep());
        }
        self.nesting += 1;
        let bound = bind(self);
        self.nesting -= 1;
        bound
    }

    fn count_copy(&mut self, plan: &Plan) -> Result<()> {
        const PARTS_OF_A_STEP: usize = 20;
        let parts = |step: &Plan| step.node.exprs().into_iter().flat_map(crate::expr::Expr::walk).count();
        self.expansion += plan.walk().map(|step| PARTS_OF_A_STEP + parts(step)).sum::<usize>();
        check_size(self.expansion)
    }
}

fn check_size(parts: usize) -> Result<()> {
    if parts > MAX_EXPANSION {
        return Err(Error::unsupported(format_args!(
            "a statement that expands to more than {MAX_EXPANSION} parts"
        )));
    }
    Ok(())
}

/// Refuses a plan that the recursive passes over it could not take.
fn check_height(plan: &Plan) -> Result<()> {
    let mut level = vec![plan];
    for _ in 0..MAX_NESTING {
        level = level.into_iter().flat_map(|step| step.node.inputs()).collect();
        if level.is_empty() {
            return Ok(());
        }
    }
    Err(too_deep())
}

/// Numbers the repeats of a name as Flink does: `a`, `a0`, `a1`.
fn unique_names(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut taken = indexmap::IndexSet::new();
    let mut suffixes = hashbrown::HashMap::<String, usize>::new();
    for name in names {
        let mut candidate = name.clone();
        while taken.contains(&candidate) {
            let suffix = suffixes.entry_ref(&name).or_default();
            candidate = format!("{name}{suffix}");
            *suffix += 1;
        }
        taken.insert(candidate);
    }
    taken.into_iter().collect()
}
