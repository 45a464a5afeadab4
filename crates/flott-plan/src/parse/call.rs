//! Calls of functions, those with keywords between their arguments included.

use super::Parser;
use super::ast::{Bound, Call, Expr, ExprKind, Literal, Path, WindowSpec};
use super::expr::Binding;
use crate::Result;
use crate::plan::FrameUnits;

const TIME_UNITS: &[&str] = &[
    "YEAR",
    "QUARTER",
    "MONTH",
    "WEEK",
    "DAY",
    "HOUR",
    "MINUTE",
    "SECOND",
    "MILLISECOND",
    "MICROSECOND",
    "NANOSECOND",
    "DOW",
    "DOY",
    "ISODOW",
    "ISOYEAR",
    "EPOCH",
    "DECADE",
    "CENTURY",
    "MILLENNIUM",
];

const TIME_UNIT_SYNONYMS: &[(&str, &str)] = &[
    ("DAYOFWEEK", "DOW"),
    ("DAYOFYEAR", "DOY"),
    ("FRAC_SECOND", "MICROSECOND"),
    ("SQL_TSI_YEAR", "YEAR"),
    ("SQL_TSI_QUARTER", "QUARTER"),
    ("SQL_TSI_MONTH", "MONTH"),
    ("SQL_TSI_WEEK", "WEEK"),
    ("SQL_TSI_DAY", "DAY"),
    ("SQL_TSI_HOUR", "HOUR"),
    ("SQL_TSI_MINUTE", "MINUTE"),
    ("SQL_TSI_SECOND", "SECOND"),
];

const SPECIAL_FORMS: &[&str] = &[
    "CAST",
    "TRY_CAST",
    "ROW",
    "EXTRACT",
    "POSITION",
    "OVERLAY",
    "SUBSTRING",
    "TRIM",
    "FLOOR",
    "CEIL",
    "CEILING",
    "TIMESTAMPADD",
    "TIMESTAMPDIFF",
    "JSON_EXISTS",
    "JSON_VALUE",
    "JSON_QUERY",
    "JSON_OBJECT",
    "JSON_ARRAY",
];

impl Parser<'_> {
    /// A name with a `(` after it.
    pub(super) fn call(&mut self) -> Result<ExprKind> {
        let Some(form) = self.take_any(SPECIAL_FORMS) else {
            let name = Path(vec![self.word()?]);
            return self.named_call(name);
        };
        self.parenthesized(|parser| match form {
            "CAST" | "TRY_CAST" => {
                let value = Box::new(parser.expr()?);
                parser.expect("AS")?;
                Ok(ExprKind::Cast { value, to: parser.data_type()?, or_null: form == "TRY_CAST" })
            }
            _ => Ok(ExprKind::Operator(form, parser.special_arguments(form)?)),
        })
    }

    fn special_arguments(&mut self, form: &str) -> Result<Vec<Expr>> {
        let (mut args, separators): (_, &[&[&'static str]]) = match form {
            "ROW" => return self.list(Self::expr),
            "TRIM" => return self.trim_arguments(),
            "EXTRACT" => (vec![self.time_unit()?], &[&["FROM"]]),
            "TIMESTAMPADD" | "TIMESTAMPDIFF" => (vec![self.time_unit()?], &[&[","], &[","]]),
            "POSITION" => (vec![self.operand(Binding::Predicate)?], &[&["IN"], &["FROM"]]),
            "OVERLAY" => (vec![self.expr()?], &[&["PLACING"], &["FROM"], &["FOR"]]),
            "SUBSTRING" => (vec![self.expr()?], &[&["FROM", ","], &["FOR", ","]]),
            "FLOOR" | "CEIL" | "CEILING" => {
                return Ok([self.expr()?].into_iter().chain(self.after("TO", Self::time_unit)?).collect());
            }
            _ => return self.json_arguments(form),
        };
        for separator in separators {
            if self.at(")") {
                break;
            }
            self.expect_any(separator)?;
            args.push(self.expr()?);
        }
        Ok(args)
    }

    /// The side, the characters to take off, and the text.
    fn trim_arguments(&mut self) -> Result<Vec<Expr>> {
        let side = self.take_any(&["BOTH", "LEADING", "TRAILING"]).unwrap_or("BOTH");
        let side = self.symbol(side);
        let space = Expr::literal(Literal::Text(" ".into()), self.place());
        let first = if self.at("FROM") { space.clone() } else { self.expr()? };
        Ok(match self.after("FROM", Self::expr)? {
            Some(text) => vec![side, first, text],
            None => vec![side, space, first],
        })
    }

    fn time_unit(&mut self) -> Result<Expr> {
        let place = self.place();
        let synonym =
            TIME_UNIT_SYNONYMS.iter().find(|(synonym, _)| self.take(synonym)).map(|(_, unit)| *unit);
        let unit = synonym.or_else(|| self.take_any(TIME_UNITS));
        Ok(Expr::literal(
            Literal::Symbol(unit.ok_or_else(|| self.expected("a unit of time, such as DAY"))?),
            place,
        ))
    }

    pub(super) fn named_call(&mut self, name: Path) -> Result<ExprKind> {
        let mut call = Box::new(Call {
            name,
            args: Vec::new(),
            parameters: Vec::new(),
            distinct: false,
            ignore_nulls: None,
            order_by: Vec::new(),
            filter: None,
            over: None,
        });
        self.expect("(")?;
        call.distinct = self.take_any(&["ALL", "DISTINCT"]) == Some("DISTINCT");
        if call.function() == "JSON_OBJECTAGG" {
            call.args = self.json_member()?.into();
        } else if !self.at(")") {
            (call.parameters, call.args) = self.list(Self::argument)?.into_iter().unzip();
        }
        let inside = self.take_any(&["IGNORE NULLS", "RESPECT NULLS", "ABSENT ON NULL", "NULL ON NULL"]);
        if call.function() == "ARRAY_AGG" {
            call.order_by = self.order_by()?;
        }
        self.expect(")")?;
        let treatment = inside.or_else(|| self.take_any(&["IGNORE NULLS", "RESPECT NULLS"]));
        call.ignore_nulls = treatment.map(|treatment| matches!(treatment, "IGNORE NULLS" | "ABSENT ON NULL"));
        self.refuse(&["WITHIN GROUP", "WITHIN DISTINCT"])?;
        if self.take("FILTER ( WHERE") {
            call.filter = Some(self.expr()?);
            self.expect(")")?;
        }
        call.over = self.after("OVER", Self::window_spec)?;
        Ok(ExprKind::Call(call))
    }

    pub(super) fn window_spec(&mut self) -> Result<WindowSpec> {
        if !self.at("(") {
            return Ok(WindowSpec { base: Some(self.name()?), ..WindowSpec::default() });
        }
        self.parenthesized(|parser| {
            let base = (parser.at_name() && !parser.at_any(&["ROWS", "RANGE"]))
                .then(|| parser.name())
                .transpose()?;
            let partition_by = parser.partition_by()?;
            let order_by = parser.order_by()?;
            let units = match parser.take_any(&["ROWS", "RANGE"]) {
                Some("ROWS") => FrameUnits::Rows,
                Some(_) => FrameUnits::Range,
                None => return Ok(WindowSpec { base, partition_by, order_by, frame: None }),
            };
            let between = parser.take("BETWEEN");
            let start = parser.bound()?;
            let end =
                if between { parser.expect("AND").and_then(|()| parser.bound())? } else { Bound::CurrentRow };
            parser.refuse(&["EXCLUDE"])?;
            Ok(WindowSpec { base, partition_by, order_by, frame: Some((units, start, end)) })
        })
    }

    pub(super) fn partition_by(&mut self) -> Result<Vec<Expr>> {
        Ok(self
            .after("PARTITION BY", |parser| parser.list(Self::grouping_keys))?
            .unwrap_or_default()
            .concat())
    }

    fn bound(&mut self) -> Result<Bound> {
        if self.take("CURRENT ROW") {
            return Ok(Bound::CurrentRow);
        }
        let distance = if self.take("UNBOUNDED") { None } else { Some(self.expr()?) };
        Ok(match self.expect_any(&["PRECEDING", "FOLLOWING"])? {
            "PRECEDING" => Bound::Preceding(distance),
            _ => Bound::Following(distance),
        })
    }
}
