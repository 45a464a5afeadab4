//! Planning and reading with no job, for work that rewrites a table's files. Every call blocks.

use std::sync::Arc;

use flott_runtime::Result;
use flott_table::ChangeBatch;
use flott_table::connector::Predicate;
use flott_table::types::{Field, Kind, Type, Value};
use iceberg::spec::{self, NestedField, NestedFieldRef, Snapshot, StructType};

use super::deletes::DeleteCache;
use super::file::{BATCH_ROWS, Target};
use super::files::Files;
use super::filter::Condition;
use super::keys::{KeyManagement, Plaintext};
use super::plan::{PlannedFile, Pruning, ScanPlanner};
use super::rows::TaskRows;
use super::task::FileTask;
use crate::Table;
use crate::type_mapping::to_flink_field;

/// A task for each data file in a snapshot of a table without encryption, the oldest first.
pub(crate) fn plan_files(table: &Table, snapshot: &Snapshot) -> Result<Vec<PlannedFile>> {
    ScanPlanner::new(&Arc::default(), &plaintext()).list(table, snapshot)?.tasks(table)
}

/// The same, less files in which no row passes the `filters` on the `declared` columns.
pub(crate) fn plan_matching_files(
    table: &Table,
    snapshot: &Snapshot,
    declared: &[Field],
    filters: &[Predicate],
) -> Result<Vec<PlannedFile>> {
    let mut pruning = Pruning::default();
    for filter in filters {
        let Target { id, primitive, kind, .. } =
            targets(table, &declared[filter.column..=filter.column])?.remove(0);
        pruning.conditions.extend(primitive.and_then(|ty| Condition::new(id, &ty, &kind, &filter.test)));
    }
    ScanPlanner::new(&Arc::new(pruning), &plaintext()).list(table, snapshot)?.tasks(table)
}

fn targets(table: &Table, declared: &[Field]) -> Result<Vec<Target>> {
    Target::by_name(table.metadata.current_schema().as_struct().fields(), declared, true)
}

fn plaintext() -> Arc<dyn KeyManagement> {
    Arc::new(Plaintext)
}

/// Reads the rows of tasks. It keeps the deletes that it has loaded.
pub(crate) struct RowReader {
    table: Table,
    pub(crate) schema: Vec<Field>,
    columns: Vec<Target>,
    deletes: DeleteCache,
}

impl RowReader {
    /// Besides the table's columns, `fields` can have metadata columns. Their types are made [`exact`].
    pub(crate) fn new(table: &Table, fields: &[NestedFieldRef]) -> Result<Self> {
        let field = |field: &NestedFieldRef| Ok(Field::new(&field.name, exact(&to_flink_field(field)?.ty)));
        let schema: Vec<Field> = fields.iter().map(field).collect::<Result<_>>()?;
        let columns =
            fields.iter().zip(&schema).map(|(field, wanted)| Target::new(field, &wanted.ty.kind, true));
        let columns = columns.collect::<Result<_>>()?;
        Ok(Self { table: table.clone(), schema, columns, deletes: DeleteCache::default() })
    }

    /// Adds columns in the types that a script has declared.
    pub(crate) fn and_declared(mut self, declared: &[Field]) -> Result<Self> {
        self.columns.extend(targets(&self.table, declared)?);
        self.schema.extend_from_slice(declared);
        Ok(self)
    }

    /// The rows that are not deleted. A batch may be empty.
    pub(crate) fn read(&self, task: &FileTask) -> Result<impl Iterator<Item = Result<ChangeBatch>> + use<>> {
        let files = Files::new(self.table.clone(), &plaintext(), task.delete_files().chain([&task.file]))?;
        let mut rows = TaskRows::open(task, 0, (&self.columns, &[]), &files, &self.deletes)?;
        Ok(std::iter::from_fn(move || Some(rows.next(BATCH_ROWS).transpose()?.map(|(batch, _)| batch))))
    }
}

/// What a field takes if a writer gives no value for it, as `kind`. `None` if it has no default.
pub(crate) fn write_default(field: &NestedField, kind: &Kind) -> Result<Option<Value>> {
    fn with_write_defaults(field: &NestedField) -> NestedField {
        let mut field = NestedField { initial_default: field.write_default.clone(), ..field.clone() };
        if let spec::Type::Struct(row) = &mut *field.field_type {
            *row =
                StructType::new(row.fields().iter().map(|inner| with_write_defaults(inner).into()).collect());
        }
        field
    }
    if field.write_default.is_none() {
        return Ok(None);
    }
    // It is what a file that lacks the field would give, were that its initial default.
    Ok(Target::new(&with_write_defaults(field), kind, true)?.if_absent)
}

/// Has a `TIME`, at any depth, as a `BIGINT` of microseconds, since Flink's type would drop digits.
pub(crate) fn exact(ty: &Type) -> Type {
    let kind = match &ty.kind {
        Kind::Time(_) => Kind::BigInt,
        Kind::Array(element) => Kind::array(exact(element)),
        Kind::Map(key, value) => Kind::map(exact(key), exact(value)),
        Kind::Row(fields) => Kind::row(fields.iter().map(|field| Field::new(&field.name, exact(&field.ty)))),
        other => other.clone(),
    };
    Type::new(kind, ty.nullable)
}
