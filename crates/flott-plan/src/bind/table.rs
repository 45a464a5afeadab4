//! Resolves a table's definition: its computed columns, keys and watermark.

use flott_table::types::{Field, Kind, Type};

use super::Binder;
use super::query::distinct_names;
use super::scope::{Frame, Level, Scope};
use crate::catalog::{Column, ColumnKind, Table, TableDefinition, Watermark};
use crate::expr::Expr;
use crate::parse::ast::{ColumnDefinitionKind, ExprKind, Hint, Name, Property, WatermarkDefinition};
use crate::plan::TimeAttribute;
use crate::{Error, Place, Result};

impl Binder<'_> {
    /// The table as one statement uses it.
    pub fn hinted_table(
        &mut self,
        name: String,
        definition: &TableDefinition,
        hints: &[Hint],
    ) -> Result<Table> {
        let mut table = self.table(name, definition)?;
        table.options.extend(options_of(hints));
        table.watermark.take_if(|_| self.context.batch);
        Ok(table)
    }

    /// `FROM 'path'`: a table whose format and columns are inferred from the file.
    pub fn file_table(&mut self, paths: &[String], hints: &[Hint], place: Place) -> Result<Table> {
        let request = (paths.to_vec(), options_of(hints).collect(), self.context.functions.version);
        let inferred = self.context.inferred.get(request, &self.context.settings)?;
        let options = inferred.options.iter().cloned().collect();
        let partitioned_by =
            inferred.partition_keys.iter().map(|key| Name { text: key.clone(), place }).collect();
        let definition = TableDefinition {
            options,
            partitioned_by,
            ..TableDefinition::of_fields(&inferred.schema, place)
        };
        self.doubts.extend(inferred.doubts.clone());
        Ok(Table { doubts: inferred.doubts.clone(), ..self.table(paths.join(", "), &definition)? })
    }

    /// Resolves a definition's names and expressions, under this statement's settings.
    pub fn table(&mut self, name: String, definition: &TableDefinition) -> Result<Table> {
        distinct_names(definition.columns.iter().map(|column| &column.name))?;
        let physical = |names: &[Name], role: &str| {
            distinct_names(names)?;
            let position = |name| match definition.require(name)? {
                position
                    if matches!(definition.columns[position].kind, ColumnDefinitionKind::Physical(_)) =>
                {
                    Ok(position)
                }
                _ => Err(Error::invalid(format_args!(
                    "{role} cannot have `{name}`, which is not a physical column"
                ))
                .at(name.place)),
            };
            names.iter().map(position).collect::<Result<Vec<_>>>()
        };
        let primary_key =
            definition.primary_key.as_ref().map(|key| physical(&key.columns, "a primary key")).transpose()?;
        let partitioned_by = physical(&definition.partitioned_by, "PARTITIONED BY")?;
        definition
            .distribution
            .iter()
            .try_for_each(|by| physical(&by.columns, "DISTRIBUTED BY").map(drop))?;
        let columns = self.table_columns(definition, primary_key.as_deref().unwrap_or_default())?;
        let mut table = Table {
            name,
            path: definition.path.clone(),
            columns,
            watermark: None,
            primary_key,
            partitioned_by,
            options: definition.options.clone(),
            doubts: Default::default(),
        };
        if let Some(watermark) = &definition.watermark {
            table.watermark =
                Some(self.watermark(&table, definition.require(&watermark.column)?, watermark)?);
        }
        Ok(table)
    }

    fn table_columns(&mut self, definition: &TableDefinition, key: &[usize]) -> Result<Vec<Column>> {
        let stored = definition.columns.iter().enumerate().map(|(position, column)| match &column.kind {
            ColumnDefinitionKind::Physical(ty) | ColumnDefinitionKind::Metadata { ty, .. } => {
                Some(Field::new(&column.name.text, ty.with_nullable(ty.nullable && !key.contains(&position))))
            }
            ColumnDefinitionKind::Computed(_) => None,
        });
        let stored: Vec<_> = stored.collect();
        let reason = "a computed column cannot use another; repeat its expression";
        let withheld = definition.columns.iter().map(|column| (column.name.text.clone(), reason)).collect();
        let mut frame = frame_of(&stored, withheld, "a computed column");
        let mut columns = Vec::new();
        for (position, column) in definition.columns.iter().enumerate() {
            let kind = match &column.kind {
                ColumnDefinitionKind::Physical(_) => ColumnKind::Physical,
                ColumnDefinitionKind::Metadata { key, is_virtual, .. } => ColumnKind::Metadata {
                    key: key.as_ref().unwrap_or(&column.name.text).clone(),
                    is_virtual: *is_virtual,
                },
                ColumnDefinitionKind::Computed(written) => {
                    ColumnKind::Computed(self.expr(&written.tree, &mut frame)?)
                }
            };
            columns.extend(match &kind {
                ColumnKind::Computed(expr) => {
                    Some(Column { field: Field::new(&column.name.text, expr.ty.clone()), kind })
                }
                _ => stored[position].clone().map(|field| Column { field, kind }),
            });
        }
        Ok(columns)
    }

    fn watermark(
        &mut self,
        table: &Table,
        column: usize,
        definition: &WatermarkDefinition,
    ) -> Result<Watermark> {
        let WatermarkDefinition { column: name, expr: written } = definition;
        let refuse = |message: String| Err(Error::invalid(message).at(name.place));
        let time = &table.columns[column].field.ty;
        if table.time_of(column) == Some(TimeAttribute::Processing) {
            return refuse(format!("`{name}` is processing time, which takes no watermark"));
        }
        if !is_event_time(time) {
            let hint = match time.kind.is_numeric() {
                true => format!("add a column such as ts AS TO_TIMESTAMP_LTZ({name}, 3)"),
                false => format!("add a column such as ts AS CAST({name} AS TIMESTAMP(3))"),
            };
            return refuse(format!(
                "a watermark needs a timestamp of precision 0 to 3, and `{name}` is {}",
                time.kind
            ))
            .map_err(|error| error.with_hint(hint));
        }
        if is_from_source(definition) {
            return Ok(Watermark { column, expr: Expr::column(column, time.clone()) });
        }
        let fields: Vec<_> = table.columns.iter().map(|column| Some(column.field.clone())).collect();
        let expr = self.expr(&written.tree, &mut frame_of(&fields, Vec::new(), "a watermark"))?;
        if !is_event_time(&expr.ty)
            || std::mem::discriminant(expr.kind()) != std::mem::discriminant(&time.kind)
        {
            return refuse(format!("`{name}` is {}, and its watermark is {}", time.kind, expr.kind()));
        }
        Ok(Watermark { column, expr })
    }
}

/// Such a table can be declared, written and read in batch mode. As a stream it is refused where it is named.
pub(super) fn is_from_source(watermark: &WatermarkDefinition) -> bool {
    matches!(&watermark.expr.tree.kind, ExprKind::Call(call) if call.function() == "SOURCE_WATERMARK")
}

fn is_event_time(ty: &Type) -> bool {
    matches!(ty.kind, Kind::Timestamp(0..=3) | Kind::TimestampLtz(0..=3))
}

/// A frame in which the columns that are given can be named.
fn frame_of(fields: &[Option<Field>], withheld: Vec<(String, &'static str)>, clause: &'static str) -> Frame {
    let present = || fields.iter().enumerate().map(|(position, field)| Some((position, field.as_ref()?)));
    let columns = present().flatten().map(|(position, field)| (field.name.clone(), position)).collect();
    let values = present()
        .map(|column| column.map(|(position, field)| Expr::column(position, field.ty.clone())))
        .collect();
    Frame::detached(Level { scope: Scope { columns, withheld, ..Scope::default() }.into(), values }, clause)
}

fn options_of(hints: &[Hint]) -> impl Iterator<Item = (String, String)> {
    let hints = hints.iter().filter(|hint| hint.is("OPTIONS"));
    hints.flat_map(|hint| &hint.properties).map(|Property { key, value }| (key.text.clone(), value.clone()))
}
