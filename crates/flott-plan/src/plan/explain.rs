//! Plans as text.

use std::fmt;

use flott_table::types::Field;
use itertools::Itertools;

use super::{
    Aggregate, Frame, FrameBound, Node, Over, PatternVariable, Plan, Scan, Sink, SortKey, Window, WindowKind,
};
use crate::expr::Expr;

/// One step a line, each above its inputs.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_tree(0, f)
    }
}

impl fmt::Display for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.describe())?;
        self.input.write_tree(1, f)
    }
}

impl Sink {
    /// The line above its plan.
    pub fn describe(&self) -> String {
        format!("{} {}", if self.overwrite { "Overwrite" } else { "Insert into" }, self.table.name)
    }
}

impl Plan {
    fn write_tree(&self, depth: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pending = vec![(self, depth)];
        while let Some((plan, depth)) = pending.pop() {
            writeln!(f, "{}{}", "  ".repeat(depth), plan.describe())?;
            pending.extend(plan.node.inputs().into_iter().rev().map(|input| (input, depth + 1)));
        }
        Ok(())
    }

    /// This step alone, on one line.
    pub fn describe(&self) -> String {
        self.describe_with(&self.input_fields().cloned().collect_vec())
    }

    /// All that this step does, with columns by their positions and no table's name.
    pub fn without_names(&self) -> String {
        let input = self
            .input_fields()
            .enumerate()
            .map(|(position, field)| Field::new(format!("${position}"), field.ty.clone()));
        let step = match &self.node {
            Node::Scan(scan) => format!("Scan: {:?}", scan.projection),
            Node::Values(_) => "Values".to_owned(),
            Node::Project(_) => "Project".to_owned(),
            _ => self.describe_with(&input.collect_vec()),
        };
        format!("{step} ({})", self.node.exprs().into_iter().format(", "))
    }

    fn input_fields(&self) -> impl Iterator<Item = &Field> {
        self.node.inputs().into_iter().flat_map(|input| input.schema.iter())
    }

    fn describe_with(&self, input: &[Field]) -> String {
        match &self.node {
            Node::Scan(scan) => describe_scan(scan, self),
            Node::Values(values) => {
                format!("Values: {} rows of ({})", values.rows.len(), self.names().join(", "))
            }
            Node::Project(project) => {
                let item = |(expr, name): (&Expr, &String)| match expr.named(input).to_string() {
                    shown if shown == *name => shown,
                    shown => format!("{shown} AS {name}"),
                };
                format!("Project: {}", project.exprs.iter().zip(&project.names).map(item).join(", "))
            }
            Node::Filter(filter) => format!("Filter: {}", filter.predicate.named(input)),
            Node::Aggregate(aggregate) => describe_aggregate(aggregate, input),
            Node::Window(window) => describe_window(window, input),
            Node::Over(over) => describe_over(over, input),
            Node::Join(join) => {
                let null_aware =
                    join.null_aware.as_ref().map(|test| format!(" AND {} IS NOT FALSE", test.named(input)));
                format!(
                    "{:?} join: {}{}",
                    join.kind,
                    join.condition.named(input),
                    null_aware.unwrap_or_default()
                )
            }
            Node::Apply(apply) => format!("{:?} subquery: {}", apply.kind, apply.condition.named(input)),
            Node::TemporalJoin(join) => format!(
                "{} temporal join as of {}: {}",
                if join.outer { "Left" } else { "Inner" },
                input[join.time].name,
                join.condition.named(input)
            ),
            Node::Lateral(lateral) => format!(
                "{} lateral join: {}({}){}",
                if lateral.outer { "Left" } else { "Inner" },
                lateral.function.name(),
                list(&lateral.args, input),
                lateral.condition.iter().map(|condition| format!(" ON {condition}")).join("")
            ),
            Node::Shared(_) => "Shared".to_owned(),
            Node::Changelog(step) => format!("{}: {}", step.name(), step.mapping()),
            Node::SetOperation(operation) => {
                format!("{:?}{}", operation.kind, if operation.all { " all" } else { "" })
            }
            Node::Sort(sort) => {
                let offset = (sort.offset > 0).then(|| format!("OFFSET {}", sort.offset));
                let limit = sort.limit.map(|limit| format!("LIMIT {limit}"));
                format!("Sort: {}", [order_by(&sort.keys, input), limit, offset].iter().flatten().join(" "))
            }
            Node::MatchRecognize(clause) => {
                format!(
                    "Match: PATTERN ({})",
                    clause.variables.iter().map(PatternVariable::describe).join(" ")
                )
            }
        }
    }
}

fn list(exprs: &[Expr], input: &[Field]) -> String {
    exprs.iter().map(|expr| expr.named(input)).join(", ")
}

fn clause(keyword: &str, exprs: &[Expr], input: &[Field]) -> Option<String> {
    (!exprs.is_empty()).then(|| format!("{keyword} {}", list(exprs, input)))
}

impl SortKey {
    /// What follows the expression in SQL.
    pub fn direction(&self) -> &'static str {
        match (self.descending, self.nulls_first) {
            (false, true) => "",
            (false, false) => " NULLS LAST",
            (true, false) => " DESC",
            (true, true) => " DESC NULLS FIRST",
        }
    }
}

fn order_by(keys: &[SortKey], input: &[Field]) -> Option<String> {
    let key = |key: &SortKey| format!("{}{}", key.expr.named(input), key.direction());
    (!keys.is_empty()).then(|| format!("ORDER BY {}", keys.iter().map(key).join(", ")))
}

fn describe_scan(scan: &Scan, plan: &Plan) -> String {
    let all: Vec<Field> = scan.table.columns.iter().map(|column| column.field.clone()).collect();
    let pruning = clause(", pruned by", &scan.filters, &all).unwrap_or_default();
    format!("Scan {}: {}{pruning}", scan.table.name, plan.names().join(", "))
}

fn describe_aggregate(aggregate: &Aggregate, input: &[Field]) -> String {
    let calls = Some(aggregate.calls.iter().map(|call| call.describe(input)).join(", "))
        .filter(|text| !text.is_empty());
    let sets = aggregate.sets.as_ref().map(|sets| format!("in {} grouping sets", sets.len()));
    format!(
        "Aggregate: {}",
        [calls, clause("GROUP BY", &aggregate.keys, input), sets].iter().flatten().join(" ")
    )
}

fn describe_window(window: &Window, input: &[Field]) -> String {
    let shifted = |offset: &i64| if *offset == 0 { String::new() } else { format!(", offset {offset} ms") };
    let shape = match &window.kind {
        WindowKind::Tumble { size, offset } => format!("TUMBLE, size {size} ms{}", shifted(offset)),
        WindowKind::Hop { slide, size, offset } => {
            format!("HOP, slide {slide} ms, size {size} ms{}", shifted(offset))
        }
        WindowKind::Cumulate { step, size, offset } => {
            format!("CUMULATE, step {step} ms, size {size} ms{}", shifted(offset))
        }
        WindowKind::Session { gap, partition_by } => {
            format!("SESSION, gap {gap} ms{}", clause(", for each", partition_by, input).unwrap_or_default())
        }
    };
    format!("Window on {}: {shape}", input[window.time].name)
}

fn describe_over(over: &Over, input: &[Field]) -> String {
    let Frame { units, start, end, scale } = over.frame;
    let exponent = if scale == 0 { String::new() } else { format!("E-{scale}") };
    let bound = |bound| match bound {
        FrameBound::UnboundedPreceding => "UNBOUNDED PRECEDING".into(),
        FrameBound::Preceding(distance) => format!("{distance}{exponent} PRECEDING"),
        FrameBound::CurrentRow => "CURRENT ROW".into(),
        FrameBound::Following(distance) => format!("{distance}{exponent} FOLLOWING"),
        FrameBound::UnboundedFollowing => "UNBOUNDED FOLLOWING".into(),
    };
    let frame = format!("{units:?} BETWEEN {} AND {}", bound(start), bound(end)).to_uppercase();
    let window =
        [clause("PARTITION BY", &over.partition_by, input), order_by(&over.order_by, input), Some(frame)];
    let calls = over.calls.iter().map(|call| call.describe(input)).join(", ");
    format!("Over: {calls} OVER ({})", window.iter().flatten().join(" "))
}

impl PatternVariable {
    /// The name with its quantifier.
    pub fn describe(&self) -> String {
        let quantifier = match (self.min, self.max) {
            (1, Some(1)) => String::new(),
            (min, max) => format!("{{{min},{}}}", max.iter().join("")),
        };
        format!("{}{quantifier}{}", self.name, if self.reluctant { "?" } else { "" })
    }
}
