//! The clauses about a table's partitions and buckets.

use super::Parser;
use super::ast::{Distribution, ExprKind, Literal, PartitionSpec, TableChange};
use crate::{Error, Result};

impl Parser<'_> {
    /// What follows `DISTRIBUTED` or `DISTRIBUTION`.
    pub(super) fn distribution(&mut self) -> Result<Distribution> {
        let (place, has_columns) = (self.place(), self.take("BY"));
        let algorithm = if has_columns { self.take_any(&["HASH", "RANGE"]) } else { None };
        let columns = if has_columns { self.names()? } else { Vec::new() };
        let buckets = self.after("INTO", |parser| {
            let count = parser.unsigned::<u32>()?;
            parser.expect("BUCKETS").map(|_| count)
        })?;
        match buckets {
            Some(0) => Err(Error::invalid("a table needs at least one bucket").at(place)),
            None if !has_columns => Err(self.expected("BY or INTO")),
            _ => Ok(Distribution { algorithm, columns, buckets }),
        }
    }

    /// What follows `PARTITION`.
    pub(super) fn partition_spec(&mut self) -> Result<PartitionSpec> {
        self.tuple(|parser| {
            let name = parser.name()?;
            parser.expect("=")?;
            let (sign, value) = (if parser.take("-") { "-" } else { "" }, parser.expr()?);
            match value.kind {
                ExprKind::Literal(Literal::Text(text) | Literal::Number(text)) => {
                    Ok((name, format!("{sign}{text}")))
                }
                ExprKind::Literal(Literal::Boolean(truth)) => Ok((name, truth.to_string())),
                _ => Err(Error::invalid("a partition's value must be a string, a number or a boolean")
                    .at(value.place)),
            }
        })
    }

    /// The part of an `ALTER TABLE` that is about them, if it is one.
    pub(super) fn layout_change(&mut self) -> Result<Option<TableChange>> {
        let verbs =
            ["ADD PARTITION", "ADD IF NOT EXISTS PARTITION", "DROP PARTITION", "DROP IF EXISTS PARTITION"];
        if let Some(verb) = self.take_any(&verbs) {
            let (mut specs, mut options) = (Vec::new(), Vec::new());
            while specs.is_empty() || self.take_any(&["PARTITION", ", PARTITION"]).is_some() {
                specs.push(self.partition_spec()?);
                options.push(self.with_options()?);
            }
            return Ok(Some(TableChange::Partitions {
                specs,
                options,
                adds: verb.starts_with("ADD"),
                may_fail: !verb.contains("IF"),
            }));
        }
        let verb = self.take_any(&["ADD DISTRIBUTION", "MODIFY DISTRIBUTION", "DROP DISTRIBUTION"]);
        let change = |verb: &str| {
            let distribution = (!verb.starts_with("DROP")).then(|| self.distribution()).transpose()?;
            Ok(TableChange::Distribute { replaces: !verb.starts_with("ADD"), distribution })
        };
        verb.map(change).transpose()
    }
}
