//! What the names in an expression refer to.

use std::mem;
use std::rc::Rc;

use flott_table::types::Kind;
use hashbrown::HashMap;

use super::Binder;
use crate::expr::{Expr, Node};
use crate::parse::ast::{self, Name, Path};
use crate::plan::Plan;
use crate::{Error, Result};

/// A name, and the position of its column in the plan of a `FROM` clause.
pub(super) type Named = (String, usize);

/// The names that a `FROM` clause brings in.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub relations: Vec<Relation>,
    /// The columns that need no qualifier, in the order of `*`.
    pub columns: Vec<Named>,
    /// The positions of those that `*` leaves out.
    pub hidden: Vec<usize>,
    /// Names that a script might expect here, each with why it is not.
    pub withheld: Vec<(String, &'static str)>,
    /// The name of its one table, if an alias hides that.
    pub unaliased: Option<String>,
}

#[derive(Clone)]
pub(super) struct Relation {
    /// Its alias, or its catalog, database and name. Any ending of this qualifies its columns.
    pub name: Vec<String>,
    pub columns: Vec<Named>,
}

impl Scope {
    pub(super) fn of(name: Vec<String>, columns: impl IntoIterator<Item = String>) -> Scope {
        let columns: Vec<Named> = columns.into_iter().zip(0..).collect();
        Scope { relations: vec![Relation { name, columns: columns.clone() }], columns, ..Scope::default() }
    }

    /// Adds the names of a plan whose columns come after `width` others.
    pub(super) fn joined(mut self, mut right: Scope, width: usize) -> Result<Scope> {
        let named = right.relations.iter().filter(|relation| !relation.name.is_empty());
        for relation in named {
            if self.relations.iter().any(|other| other.name == relation.name) {
                let name = &relation.name[relation.name.len() - 1];
                return Err(Error::invalid(format_args!("the FROM clause has two tables named `{name}`"))
                    .with_hint("give each an alias of its own"));
            }
        }
        let columns = right.relations.iter_mut().flat_map(|relation| &mut relation.columns);
        columns.chain(&mut right.columns).for_each(|(_, position)| *position += width);
        self.relations.extend(right.relations);
        self.columns.extend(right.columns);
        self.hidden.extend(right.hidden.iter().map(|position| position + width));
        Ok(self)
    }

    pub(super) fn relation(&self, qualifier: &[Name]) -> Result<Option<&Relation>> {
        let parts: Vec<String> = qualifier.iter().map(|part| part.text.clone()).collect();
        only(self.relations.iter().filter(|relation| relation.name.ends_with(&parts)), &qualifier[0])
    }

    /// The name that a hint may call this scope's one table by.
    pub(super) fn sole_name(&self) -> Option<&str> {
        match &self.relations[..] {
            [relation] => relation.name.last().map(String::as_str),
            _ => None,
        }
    }

    /// Whether it is one table, whose alias or name this is.
    pub(super) fn is_only(&self, name: &str) -> bool {
        let name = name.rsplit('.').next();
        self.relations.len() == 1 && [self.sole_name(), self.unaliased.as_deref()].contains(&name)
    }

    pub(super) fn knows(&self, path: &Path) -> bool {
        !matches!(self.find(&path.0), Ok(None))
    }

    /// The column that a path starts with, and the names of fields after it.
    fn find<'p>(&self, path: &'p [Name]) -> Result<Option<(usize, &'p [Name])>> {
        for length in (1..path.len().min(4)).rev() {
            let Some(relation) = self.relation(&path[..length])? else { continue };
            let name = &path[length];
            match position_of(&relation.columns, name)? {
                Some(position) => return Ok(Some((position, &path[length + 1..]))),
                None if position_of(&self.columns, &path[0])?.is_some() => {}
                None => {
                    return Err(Error::invalid(format_args!(
                        "`{}` has no column `{name}`",
                        path[length - 1]
                    ))
                    .at(name.place)
                    .suggest(&name.text, relation.columns.iter().map(|(known, _)| known)));
                }
            }
        }
        Ok(position_of(&self.columns, &path[0])?.map(|position| (position, &path[1..])))
    }
}

pub(super) fn position_of(columns: &[Named], name: &Name) -> Result<Option<usize>> {
    only(columns.iter().filter(|(known, _)| *known == name.text).map(|(_, position)| *position), name)
}

/// Like [`position_of`], for a column that must be there.
pub(super) fn require(columns: &[Named], name: &Name) -> Result<usize> {
    position_of(columns, name)?.ok_or_else(|| no_column(name, columns.iter().map(|(known, _)| known)))
}

pub(super) fn no_column<S: AsRef<str>>(name: &Name, known: impl IntoIterator<Item = S>) -> Error {
    Error::invalid(format_args!("there is no column `{name}`")).at(name.place).suggest(&name.text, known)
}

fn only<T>(mut matches: impl Iterator<Item = T>, name: &Name) -> Result<Option<T>> {
    match (matches.next(), matches.next()) {
        (first, None) => Ok(first),
        _ => Err(Error::invalid(format_args!("the name `{name}` is ambiguous"))
            .at(name.place)
            .with_hint("put the name or alias of its table before it")),
    }
}

/// The names of one query, and what each stands for.
#[derive(Clone)]
pub(super) struct Level {
    pub scope: Rc<Scope>,
    /// For each column of the `FROM` clause, the column that it is now. Grouping leaves only its keys.
    pub values: Rc<[Option<Expr>]>,
}

impl Level {
    pub(super) fn of(plan: &Plan, scope: Scope) -> Level {
        Level { scope: Rc::new(scope), values: plan.columns().into_iter().map(Some).collect() }
    }

    pub(super) fn value(&self, position: usize, name: &str) -> Result<Expr> {
        self.values[position].clone().ok_or_else(|| {
            Error::invalid(format_args!(
                "the column `{name}` is neither in GROUP BY nor inside an aggregate function"
            ))
        })
    }
}

/// Where an expression is bound. Its plan only ever gains columns, so what was bound earlier stays valid.
pub(super) struct Frame {
    pub plan: Plan,
    pub level: Level,
    /// The clause being bound, for messages.
    pub clause: &'static str,
    pub allows_subqueries: bool,
    /// The parts of the syntax tree, such as aggregates, that a step of the plan has computed.
    pub computed: HashMap<*const ast::Expr, Expr>,
    /// After grouping by expressions: the level before it, and each expression with its column.
    pub grouped: Option<(Level, Vec<(Expr, Expr)>)>,
    /// The aliases of the select list, which `ORDER BY` and `QUALIFY` prefer to columns.
    pub aliases: Vec<(String, Expr)>,
}

impl Frame {
    pub(super) fn new(plan: Plan, scope: Scope, clause: &'static str) -> Frame {
        Frame {
            level: Level::of(&plan, scope),
            plan,
            clause,
            allows_subqueries: true,
            computed: HashMap::new(),
            grouped: None,
            aliases: Vec::new(),
        }
    }

    /// A frame that has only names, and no plan to add a subquery to.
    pub(super) fn detached(level: Level, clause: &'static str) -> Frame {
        Frame { level, allows_subqueries: false, ..Frame::new(Plan::unit(), Scope::default(), clause) }
    }

    /// A frame for constants.
    pub(super) fn empty(clause: &'static str) -> Frame {
        Frame::detached(Level::of(&Plan::unit(), Scope::default()), clause)
    }

    /// Puts a step on top of the plan.
    pub(super) fn add(&mut self, step: impl FnOnce(Plan) -> Plan) -> Result<()> {
        self.plan = step(mem::replace(&mut self.plan, Plan::unit()));
        super::check_height(&self.plan)
    }

    /// The position of a column that has this value, which is added if need be.
    pub(super) fn materialize(&mut self, value: Expr) -> Result<usize> {
        if let Some(position) = value.as_column() {
            return Ok(position);
        }
        self.add(|plan| {
            let (mut exprs, mut names) = (plan.columns(), plan.names());
            names.push(format!("$f{}", exprs.len()));
            exprs.push(value);
            plan.project(exprs, names)
        })?;
        Ok(self.plan.width() - 1)
    }
}

impl Binder<'_> {
    pub(super) fn column(&self, Path(path): &Path, frame: &Frame) -> Result<Expr> {
        if let [name] = &path[..]
            && let Some((_, value)) =
                only(frame.aliases.iter().filter(|(alias, _)| *alias == name.text), name)?
        {
            return Ok(value.clone());
        }
        let levels = || [&frame.level].into_iter().chain(self.surroundings.levels.iter().rev());
        for (distance, level) in levels().enumerate() {
            let Some((position, fields)) = level.scope.find(path)? else { continue };
            let name = &path[path.len() - fields.len() - 1].text;
            if let Some(doubt) = self.doubts.get(name) {
                return Err(flott_runtime::Error::bad_input(doubt).into());
            }
            let value = level.value(position, name)?;
            return fields.iter().try_fold(seen_from(value, distance), field);
        }
        let columns = levels().flat_map(|level| &level.scope.columns).map(|(name, _)| name);
        match &path[..] {
            [name] if ["PI", "CURRENT_DATABASE"].contains(&&*name.text.to_uppercase()) => {
                self.call(&name.text, Vec::new())
            }
            [name] => {
                let error = no_column(name, columns.chain(frame.aliases.iter().map(|(alias, _)| alias)));
                let reason = frame.level.scope.withheld.iter().find(|(withheld, _)| *withheld == name.text);
                Err(reason.into_iter().fold(error, |error, (_, reason)| error.with_hint(reason)))
            }
            _ => {
                let tables =
                    levels().flat_map(|level| &level.scope.relations).filter_map(|table| table.name.last());
                Err(Error::invalid(format_args!("there is no table or column `{}`", path[0]))
                    .suggest(&path[0].text, tables.chain(columns)))
            }
        }
    }
}

/// A column of the query that is `distance` levels out.
pub(super) fn seen_from(value: Expr, distance: usize) -> Expr {
    match (value.as_column(), distance.checked_sub(1)) {
        (Some(index), Some(depth)) => Expr::new(Node::Outer { depth, index }, value.ty),
        _ => value,
    }
}

pub(super) fn field(row: Expr, name: &Name) -> Result<Expr> {
    let kind = row.kind().clone();
    let fields = if let Kind::Row(fields) = &kind { &fields[..] } else { &[] };
    fields.iter().position(|field| field.name == name.text).and_then(|index| row.field(index)).ok_or_else(
        || {
            Error::invalid(format_args!("{kind} has no field `{name}`"))
                .at(name.place)
                .suggest(&name.text, fields.iter().map(|field| &field.name))
        },
    )
}
