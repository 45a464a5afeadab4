//! Window table functions, and the older windows of `GROUP BY`.

use flott_table::types::{Kind, Value};

use super::hints::TableHints;
use super::scope::{Frame, require};
use super::{Binder, unique_names};
use crate::expr::Expr;
use crate::parse::ast::{self, Path, TableArgument, TableArgumentValue};
use crate::plan::{Node, Plan, Window, WindowKind};
use crate::{Error, Place, Result};

/// Each function's parameters after its table and time column. `OFFSET` may be left out.
const PARAMETERS: &[(&str, &[&str])] = &[
    ("TUMBLE", &["SIZE", "OFFSET"]),
    ("HOP", &["SLIDE", "SIZE", "OFFSET"]),
    ("CUMULATE", &["STEP", "SIZE", "OFFSET"]),
    ("SESSION", &["GAP"]),
];

/// Ten thousand years. No sum of a timestamp and a few such lengths overflows.
const MAX_LENGTH: i64 = 10_000 * 366 * flott_table::types::MILLIS_PER_DAY;

fn parameters(function: &str) -> Option<&'static [&'static str]> {
    PARAMETERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(function)).map(|(_, parameters)| *parameters)
}

/// The argument for each parameter, by name or by position; or the place of one that fits none.
pub(super) fn by_parameter<'a>(
    args: &'a [TableArgument],
    parameters: &[&str],
) -> Result<Vec<Option<&'a TableArgumentValue>>, Place> {
    let mut slots = vec![None; parameters.len()];
    for (position, arg) in args.iter().enumerate() {
        let named = arg
            .name
            .as_ref()
            .map(|name| parameters.iter().position(|known| known.eq_ignore_ascii_case(&name.text)));
        match named.unwrap_or(Some(position)).and_then(|slot| slots.get_mut(slot)) {
            Some(slot @ None) => *slot = Some(&arg.value),
            _ => return Err(arg.place),
        }
    }
    Ok(slots)
}

pub(super) fn is_window_function(name: &Path) -> bool {
    parameters(&name.to_string()).is_some()
}

pub(super) fn is_group_window(name: &str) -> bool {
    matches!(name, "TUMBLE" | "HOP" | "SESSION")
}

/// For `TUMBLE_START` and its kin: the window's function, and the column counted from the last key.
pub(super) fn window_property(name: &str) -> Option<(&str, usize)> {
    match name.split_once('_').filter(|(function, _)| is_group_window(function))? {
        (function, "START") => Some((function, 3)),
        (function, "END") => Some((function, 2)),
        (function, "ROWTIME" | "PROCTIME") => Some((function, 1)),
        _ => None,
    }
}

impl Binder<'_> {
    pub(super) fn window_function(&mut self, name: &Path, args: &[TableArgument]) -> Result<Plan> {
        let function = name.to_string().to_uppercase();
        let parameters = [&["DATA", "TIMECOL"], parameters(&function).unwrap_or_default()].concat();
        let usage = || {
            Error::invalid(format_args!(
                "{function} takes TABLE name, DESCRIPTOR(time column), {}",
                parameters[2..].join(", ")
            ))
        };
        let slots = by_parameter(args, &parameters).map_err(|place| usage().at(place))?;
        let [
            Some(TableArgumentValue::Table { table, partition_by }),
            Some(TableArgumentValue::Descriptor(time)),
            rest @ ..,
        ] = &slots[..]
        else {
            return Err(usage());
        };
        let [time] = &time[..] else { return Err(usage()) };
        if let Some(key) = partition_by.first().filter(|_| function != "SESSION") {
            return Err(Error::invalid(format_args!(
                "only SESSION takes PARTITION BY, and {function} does not"
            ))
            .at(key.place));
        }
        let (input, scope) = self.table_ref(table, &TableHints::default())?;
        let keys = partition_by
            .iter()
            .map(|key| Ok(input.column(require(&scope.columns, key)?)))
            .collect::<Result<_>>()?;
        let mut lengths = Vec::new();
        for (slot, parameter) in rest.iter().zip(&parameters[2..]) {
            match slot {
                Some(TableArgumentValue::Scalar(length)) => {
                    lengths.push(self.window_length(length, parameter)?)
                }
                None if *parameter == "OFFSET" => {}
                _ => return Err(usage()),
            }
        }
        let kind = window_kind(&function, &lengths, keys).ok_or_else(usage)?;
        if matches!(kind, WindowKind::Cumulate { step, size, .. } if size % step != 0) {
            return Err(Error::invalid("the size of a CUMULATE window must be a whole multiple of its step"));
        }
        if matches!(kind, WindowKind::Tumble { size, offset } if offset.abs() >= size) {
            return Err(Error::invalid("the offset of a TUMBLE window must be shorter than its size"));
        }
        let column = require(&scope.columns, time)?;
        let plan = window(input, column, kind, false).map_err(|error| error.at(time.place))?.at(time.place);
        // `TABLE t` stands for `SELECT * FROM t`, but always has the time.
        let is_kept = |(position, _): &(usize, _)| *position == column || !scope.hidden.contains(position);
        let columns = plan.columns().into_iter().zip(unique_names(plan.names()));
        let (exprs, names) = columns.enumerate().filter(is_kept).map(|(_, column)| column).unzip();
        Ok(plan.project(exprs, names))
    }

    /// Adds the window of a `GROUP BY` with these other keys, and gives its start, end and time.
    pub(super) fn group_window(
        &mut self,
        call: &ast::Call,
        keys: &[Expr],
        frame: &mut Frame,
    ) -> Result<Vec<Expr>> {
        let function = call.function();
        let parameters: Vec<_> = parameters(&function)
            .unwrap_or_default()
            .iter()
            .copied()
            .filter(|name| *name != "OFFSET")
            .collect();
        let usage = || {
            Error::invalid(format_args!(
                "in GROUP BY, {function} takes a time column, {}",
                parameters.join(", ")
            ))
        };
        let (time, lengths) = call
            .args
            .split_first()
            .filter(|(_, lengths)| lengths.len() == parameters.len())
            .ok_or_else(usage)?;
        let lengths =
            lengths.iter().zip(&parameters).map(|(length, parameter)| self.window_length(length, parameter));
        let kind =
            window_kind(&function, &lengths.collect::<Result<Vec<_>>>()?, keys.to_vec()).ok_or_else(usage)?;
        let value = self.expr(time, frame)?;
        let column = frame.materialize(value)?;
        let input = std::mem::replace(&mut frame.plan, Plan::unit());
        frame.plan = window(input, column, kind, true)?.at(time.place);
        Ok(frame.plan.columns().split_off(frame.plan.width() - 3))
    }

    /// A constant interval, in milliseconds. All but an offset must be positive.
    pub(super) fn window_length(&mut self, tree: &ast::Expr, parameter: &str) -> Result<i64> {
        let value = self.expr(tree, &mut Frame::empty("a window's length"))?;
        let fault = match (value.kind(), value.constant()) {
            (Kind::IntervalDayTime, Some(Value::Interval(millis))) => match millis {
                _ if millis.saturating_abs() > MAX_LENGTH => "shorter than ten thousand years",
                _ if millis <= 0 && parameter != "OFFSET" => "positive",
                _ => return Ok(millis),
            },
            _ => "a constant interval of days, hours, minutes or seconds",
        };
        Err(Error::invalid(format_args!("the {parameter} of a window must be {fault}")).at(tree.place))
    }
}

fn window_kind(function: &str, lengths: &[i64], partition_by: Vec<Expr>) -> Option<WindowKind> {
    let offset = |position: usize| lengths.get(position).copied().unwrap_or(0);
    Some(match (function, lengths) {
        ("TUMBLE", &[size, ..]) => WindowKind::Tumble { size, offset: offset(1) },
        ("HOP", &[slide, size, ..]) => WindowKind::Hop { slide, size, offset: offset(2) },
        ("CUMULATE", &[step, size, ..]) => WindowKind::Cumulate { step, size, offset: offset(2) },
        ("SESSION", &[gap]) => WindowKind::Session { gap, partition_by },
        _ => return None,
    })
}

fn window(input: Plan, time: usize, kind: WindowKind, legacy: bool) -> Result<Plan> {
    let column = &input.schema[time];
    if !column.ty.kind.is_timestamp() {
        return Err(Error::invalid(format_args!(
            "a window needs a timestamp, and `{}` is {}",
            column.name, column.ty.kind
        )));
    }
    Ok(Plan::new(Node::Window(Window { input: Box::new(input), time, kind, legacy })))
}
