//! Reads a table, in one query for each of Flink's `scan.partition.*`.

mod query;
mod reader;

use std::num::NonZeroU32;
use std::sync::Arc;

use flott_runtime::{Endpoint, Error, Result, Source, SourceBehaviour, Task};
use flott_table::ChangeBatch;
use flott_table::connector::{Predicate, ScanRequest, ScanSource, TableDefinition};
use serde::{Deserialize, Serialize};

pub(crate) use self::query::ScanQuery;
use self::reader::JdbcReader;
use crate::table::JdbcTable;

/// Each is a query of its own, so many more could only be a slip.
const MOST_PARTITIONS: u32 = 100_000;

#[derive(Clone)]
pub(crate) struct ScanOptions {
    partitions: Option<Partitions>,
    pushes_filters: bool,
    pub parallelism: Option<usize>,
}

/// As in Flink, the rows outside its bounds are not read.
#[derive(Clone)]
struct Partitions {
    column: String,
    bounds: (i64, i64),
    count: u32,
}

impl ScanOptions {
    pub(crate) fn is_partitioned(&self) -> bool {
        self.partitions.is_some()
    }

    pub(crate) fn read(table: &TableDefinition) -> Result<Self> {
        let options = &table.options;
        // Rows are always streamed.
        options.number::<i32>("scan.fetch-size")?;
        options.flag("scan.auto-commit")?;
        let (column, count) =
            (options.get("scan.partition.column"), options.number::<NonZeroU32>("scan.partition.num")?);
        let bounds =
            (options.number("scan.partition.lower-bound")?, options.number("scan.partition.upper-bound")?);
        let partitions = match (column, count, bounds) {
            (None, None, (None, None)) => None,
            (_, Some(count), _) if count.get() > MOST_PARTITIONS => {
                return Err(Error::invalid(format_args!(
                    "'scan.partition.num' may be at most {MOST_PARTITIONS}"
                )));
            }
            (Some(column), Some(count), (Some(lower), Some(upper))) if lower <= upper => {
                Some(Partitions { column: column.to_owned(), bounds: (lower, upper), count: count.get() })
            }
            (Some(_), Some(_), (Some(_), Some(_))) => {
                return Err(Error::invalid(
                    "'scan.partition.lower-bound' is above 'scan.partition.upper-bound'",
                ));
            }
            _ => {
                return Err(Error::invalid(
                    "set all or none of 'scan.partition.column', 'scan.partition.num', 'scan.partition.lower-bound' and 'scan.partition.upper-bound'",
                ));
            }
        };
        let pushes_filters =
            options.choice("filter.handling.policy", &[("always", true), ("never", false)])?;
        Ok(Self {
            partitions,
            pushes_filters: pushes_filters.unwrap_or(true),
            parallelism: table.parallelism("scan.parallelism")?,
        })
    }
}

/// One query, and how far it has been read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct JdbcSplit {
    /// The least value of the partition column, and the next partition's if there is one.
    range: Option<(i64, Option<i64>)>,
    rows: u64,
    /// If the rows come in the order of a key: the last one's, as literals.
    last_key: Vec<String>,
    /// Otherwise the sum of their hashes.
    digest: u64,
}

#[derive(Clone)]
pub(crate) struct JdbcScan {
    table: Arc<JdbcTable>,
    partitions: Option<Partitions>,
    columns: Vec<usize>,
    filters: Vec<Predicate>,
    limit: Option<u64>,
}

impl JdbcScan {
    pub(crate) fn new(table: &Arc<JdbcTable>, options: &ScanOptions, request: ScanRequest) -> Self {
        let ScanRequest { columns, filters, limit, .. } = request;
        let filters = if options.pushes_filters { filters } else { Vec::new() };
        Self { table: Arc::clone(table), partitions: options.partitions.clone(), columns, filters, limit }
    }
}

impl ScanSource for JdbcScan {
    const LAYOUT: &'static str = "jdbc";

    fn explain(&self, _: usize) -> Result<Option<String>> {
        Ok(Some(ScanQuery::new(self, self.table.describe()?)?.text(&JdbcSplit::default(), None)))
    }
}

impl Source for JdbcScan {
    type Record = ChangeBatch;
    type Split = JdbcSplit;
    type Discovered = ();
    type Reader = JdbcReader;

    fn behaviour(&self) -> SourceBehaviour {
        SourceBehaviour::bounded()
    }

    fn discover(&self, (): &mut (), _: usize) -> Result<Vec<JdbcSplit>> {
        let Some(Partitions { bounds: (lower, upper), count, .. }) = self.partitions else {
            return Ok(vec![JdbcSplit::default()]);
        };
        let values = i128::from(upper) - i128::from(lower) + 1;
        let count = values.min(count.into());
        let start =
            |number: i128| (number < count).then(|| (i128::from(lower) + values * number / count) as i64);
        let split = |number| JdbcSplit {
            range: start(number).map(|own| (own, start(number + 1))),
            ..JdbcSplit::default()
        };
        Ok((0..count).map(split).collect())
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let query = ScanQuery::new(self, self.table.describe()?)?;
        let rows = self
            .partitions
            .as_ref()
            .map(|own| format!("{} from {} to {}", own.column, own.bounds.0, own.bounds.1));
        let endpoint =
            self.table.endpoint(&query.table).with_fact("the key by which it is read", query.key.join(", "));
        Ok(endpoint.with_fact("the rows that are read", rows.as_deref().unwrap_or("all")))
    }

    fn describe(&self, split: &JdbcSplit) -> String {
        let from = split.range.map(|(start, _)| format!(" from {start}")).unwrap_or_default();
        format!("{}{from}, after {} rows", self.table.name, split.rows)
    }

    fn open(&self, split: JdbcSplit, _: i64, task: &Task) -> Result<JdbcReader> {
        Ok(JdbcReader::start(self.clone(), split, task))
    }
}
