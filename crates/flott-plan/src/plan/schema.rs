//! The columns of each kind of step.

use flott_table::types::{Field, Kind, Type};

use super::{
    Aggregate, AggregateCall, Apply, ApplyKind, Conversion, JoinKind, MatchRecognize, Node, PatternOperand,
    Plan, SetKind, SetOperation, TimeAttribute,
};
use crate::expr::Expr;

type Column = (Field, Option<TimeAttribute>);

pub(super) fn columns(node: &Node) -> Vec<Column> {
    match node {
        Node::Scan(scan) => {
            let column = |&position: &usize| {
                let (mut field, time) =
                    (scan.table.columns[position].field.clone(), scan.table.time_of(position));
                // A time attribute has milliseconds, however few digits its column was declared with.
                if let (Kind::Timestamp(digits) | Kind::TimestampLtz(digits), Some(_)) =
                    (&mut field.ty.kind, time)
                {
                    *digits = 3;
                }
                (field, time)
            };
            scan.projection.iter().map(column).collect()
        }
        Node::Values(values) => values.fields.iter().map(|field| (field.clone(), None)).collect(),
        Node::Project(project) => {
            let column =
                |(expr, name): (&Expr, _)| (Field::new(name, expr.ty.clone()), project.input.time_of(expr));
            project.exprs.iter().zip(&project.names).map(column).collect()
        }
        Node::Filter(filter) => of(&filter.input, false).collect(),
        Node::Shared(input) => of(input, false).collect(),
        Node::Sort(sort) => of(&sort.input, false).collect(),
        Node::Aggregate(aggregate) => of_aggregate(aggregate),
        Node::Window(window) => {
            let bound = |name| plain(name, Kind::Timestamp(3).not_null());
            let time = Field::new("window_time", window.input.schema[window.time].ty.with_nullable(false));
            let added = [bound("window_start"), bound("window_end"), (time, window.input.times[window.time])];
            of(&window.input, false).chain(added).collect()
        }
        Node::Over(over) => of(&over.input, false).chain(over.calls.iter().map(of_call)).collect(),
        Node::Join(join) => of_join(&join.left, &join.right, join.kind),
        Node::TemporalJoin(join) => {
            of(&join.left, false).chain(of(&join.right, join.outer).map(|(field, _)| (field, None))).collect()
        }
        Node::Apply(apply) => of_apply(apply),
        Node::Lateral(lateral) => {
            let added = lateral.fields.iter().map(|field| (widened(field, lateral.outer), None));
            of(&lateral.input, false).chain(added).collect()
        }
        Node::Changelog(step) => {
            let code = match &step.conversion {
                Conversion::From(_) => None,
                Conversion::To(name) => Some(plain(name, Kind::STRING.nullable())),
            };
            of(&step.input, false).map(|(field, _)| (field, None)).chain(code).collect()
        }
        Node::SetOperation(operation) => of_set_operation(operation),
        Node::MatchRecognize(clause) => of_pattern(clause),
    }
}

/// `PROCTIME()` is a time attribute wherever it is written.
pub fn clock_of(expr: &Expr) -> Option<TimeAttribute> {
    matches!(expr.as_call(), Some(("PROCTIME", _))).then_some(TimeAttribute::Processing)
}

fn plain(name: impl Into<String>, ty: Type) -> Column {
    (Field::new(name, ty), None)
}

fn widened(field: &Field, nullable: bool) -> Field {
    Field::new(&field.name, field.ty.with_nullable(field.ty.nullable || nullable))
}

fn of(plan: &Plan, nullable: bool) -> impl Iterator<Item = Column> {
    plan.schema.iter().map(move |field| widened(field, nullable)).zip(plan.times.iter().copied())
}

fn of_call(call: &AggregateCall) -> Column {
    plain(call.function.name(), call.ty.clone())
}

fn of_aggregate(aggregate: &Aggregate) -> Vec<Column> {
    let Aggregate { input, keys, sets, calls, .. } = aggregate;
    let keys = keys.iter().enumerate().map(|(position, key)| {
        let name = key
            .as_column()
            .map_or_else(|| format!("$f{position}"), |column| input.schema[column].name.clone());
        let rolled_up = sets.iter().flatten().any(|set| !set.contains(&position));
        (widened(&Field::new(name, key.ty.clone()), rolled_up), input.time_of(key).filter(|_| !rolled_up))
    });
    let set = sets.as_ref().map(|_| plain("$set", Kind::Int.not_null()));
    keys.chain(calls.iter().map(of_call)).chain(set).collect()
}

fn of_join(left: &Plan, right: &Plan, kind: JoinKind) -> Vec<Column> {
    let left = of(left, kind.pads(0));
    match kind {
        JoinKind::Semi | JoinKind::Anti => left.collect(),
        _ => left.chain(of(right, kind.pads(1))).collect(),
    }
}

fn of_apply(Apply { left, right, kind, condition }: &Apply) -> Vec<Column> {
    match kind {
        ApplyKind::Inner => of_join(left, right, JoinKind::Inner),
        ApplyKind::Left | ApplyKind::Scalar => of_join(left, right, JoinKind::Left),
        ApplyKind::Semi | ApplyKind::Anti | ApplyKind::NotIn => of(left, false).collect(),
        ApplyKind::Mark => of(left, false).chain([plain("$found", condition.ty.clone())]).collect(),
    }
}

fn of_set_operation(SetOperation { inputs, kind, all }: &SetOperation) -> Vec<Column> {
    let keeps_time = *kind == SetKind::Union && *all;
    let column = |(position, (field, time)): (usize, Column)| {
        let nullable = inputs.iter().any(|input| input.schema[position].ty.nullable);
        let agreed = keeps_time && inputs.iter().all(|input| input.times[position] == time);
        (widened(&field, nullable), time.filter(|_| agreed))
    };
    of(&inputs[0], false).enumerate().map(column).collect()
}

fn of_pattern(clause: &MatchRecognize) -> Vec<Column> {
    let keys = clause.partition_by.iter().map(|&column| (clause.input.schema[column].clone(), None));
    let measures = clause.measures.iter().map(|(name, measure)| {
        let time = match measure.expr.as_column().map(|operand| &measure.operands[operand]) {
            Some(PatternOperand::Rowtime) => Some(TimeAttribute::Event),
            Some(PatternOperand::Proctime) => Some(TimeAttribute::Processing),
            _ => None,
        };
        (Field::new(name, measure.expr.ty.clone()), time)
    });
    keys.chain(measures).collect()
}
