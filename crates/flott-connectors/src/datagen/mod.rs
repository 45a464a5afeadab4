//! `datagen`: a source of random values and of sequences.

mod generator;
mod options;

use std::num::NonZeroU64;
use std::sync::Arc;

use fastrand::Rng;
use flott_runtime::{
    Clock, NO_TIME, ReadStatus, Result, Source, SourceBehaviour, SplitOutput, SplitReader, Task,
};
use serde::{Deserialize, Serialize};

pub(crate) use self::generator::{Generator, MAX_VALUE_BYTES, Rows, Values};
use flott_table::ChangeBatch;
use flott_table::connector::{
    ColumnStatistics, Connector, Scan, ScanRequest, ScanSource, TableDefinition, TableSource, TableStatistics,
};

const DEFAULT_ROWS_PER_SECOND: u64 = 10_000;

/// A paced reader wakes at most this often.
const TICK_MILLIS: i64 = 10;

/// A reader that was held up makes good at most this much of the time that it lost.
const CATCH_UP_MILLIS: i64 = 1000;

/// A batch of long values has fewer rows.
const BATCH_BYTES: usize = 4 << 20;

pub(crate) struct DataGen;

impl Connector for DataGen {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        let mut rows = table.options.number::<u64>("number-of-rows")?;
        let mut columns = Vec::new();
        for field in table.schema.iter() {
            let (generator, length) = options::column(&table.options, field)?;
            rows = rows.into_iter().chain(length).min();
            columns.push(generator);
        }
        Ok(Arc::new(Generated::new(table, columns, rows)?))
    }
}

#[derive(Clone)]
pub(crate) struct Generated {
    pub(crate) columns: Arc<[Generator]>,
    rows: Option<u64>,
    rows_per_second: u64,
    parallelism: Option<usize>,
}

impl TableSource for Generated {
    fn is_bounded(&self) -> bool {
        self.rows.is_some()
    }

    fn is_repeatable(&self) -> bool {
        self.columns
            .iter()
            .all(|column| matches!(column.values, Values::Sequence(_)) && column.null_rate == 0.0)
    }

    fn scan(&self, request: ScanRequest) -> Result<Scan> {
        let columns = request.columns.iter().map(|&column| self.columns[column].clone()).collect();
        let rows = self.rows.into_iter().chain(request.limit).min();
        Ok(Scan::new(Self { columns, rows, ..*self }, self.parallelism))
    }
}

/// The rows whose numbers are `next`, `next + stride` and so on. Flink deals rows to its subtasks likewise.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Stripe {
    next: u64,
    stride: u64,
}

impl ScanSource for Generated {
    const LAYOUT: &'static str = "datagen";

    fn statistics(&self) -> Result<Option<TableStatistics>> {
        let column = |generator: &Generator, rows: u64| {
            let range = match &generator.values {
                &Values::Sequence(first) => Some((first as f64, first as f64 + rows as f64 - 1.0)),
                Values::Integers(range) => Some((*range.start() as f64, *range.end() as f64)),
                _ => None,
            };
            ColumnStatistics { range, distinct: None, nulls: Some(generator.null_rate.into()) }
        };
        let columns = |rows| self.columns.iter().map(|generator| column(generator, rows)).collect();
        Ok(self.rows.map(|rows| TableStatistics { rows, columns: columns(rows) }))
    }
}

impl Generated {
    pub(crate) fn new(table: &TableDefinition, columns: Vec<Generator>, rows: Option<u64>) -> Result<Self> {
        let rate = table.options.number("rows-per-second")?.map_or(DEFAULT_ROWS_PER_SECOND, NonZeroU64::get);
        let parallelism = table.parallelism("scan.parallelism")?;
        Ok(Self { columns: columns.into(), rows, rows_per_second: rate, parallelism })
    }

    fn row_bytes(&self) -> usize {
        self.columns.iter().map(Generator::value_bytes).fold(1, usize::saturating_add)
    }
}

impl Source for Generated {
    type Record = ChangeBatch;
    type Split = Stripe;
    type Discovered = Option<u64>;
    type Reader = StripeReader;

    fn behaviour(&self) -> SourceBehaviour {
        let mut behaviour =
            if self.is_bounded() { SourceBehaviour::bounded() } else { SourceBehaviour::unbounded() };
        // The rate is shared among the stripes, so all of them must run at once.
        behaviour.on_demand = false;
        behaviour
    }

    fn discover(&self, rows: &mut Option<u64>, parallelism: usize) -> Result<Vec<Stripe>> {
        *rows = self.rows;
        let stride = parallelism as u64;
        Ok((0..stride).map(|next| Stripe { next, stride }).collect())
    }

    fn describe(&self, stripe: &Stripe) -> String {
        format!("generated rows in steps of {}, at row {}", stripe.stride, stripe.next)
    }

    fn remaining(&self, stripe: &Stripe) -> u64 {
        self.rows.map_or(0, |rows| rows.saturating_sub(stripe.next).div_ceil(stripe.stride))
    }

    fn open(&self, stripe: Stripe, _watermark: i64, task: &Task) -> Result<StripeReader> {
        Ok(StripeReader {
            table: self.clone(),
            stripe,
            pace: None,
            clock: task.clock().clone(),
            random: Rng::new(),
        })
    }
}

pub(crate) struct StripeReader {
    table: Generated,
    stripe: Stripe,
    /// A time, and the number of the row that was due then.
    pace: Option<(i64, u64)>,
    clock: Clock,
    random: Rng,
}

impl StripeReader {
    /// When the stripe's next row is due.
    fn next_row_time(&self) -> i64 {
        let Some((since, first)) = self.pace else { return NO_TIME };
        let wait =
            self.stripe.next.saturating_sub(first).saturating_mul(1000).div_ceil(self.table.rows_per_second);
        since.saturating_add_unsigned(wait)
    }

    /// The number of the first row of the table that is not yet due.
    fn due_before(&mut self, now: i64) -> u64 {
        let rate = self.table.rows_per_second;
        // Flink emits a second's rows at once, so a table of no more than that does not wait.
        if self.table.rows.is_some_and(|rows| rows <= rate) {
            return u64::MAX;
        }
        let rows_in = |millis: i64| {
            u64::try_from(i128::from(millis.max(0)) * i128::from(rate) / 1000).unwrap_or(u64::MAX)
        };
        let Stripe { next, stride } = self.stripe;
        let (since, first) = *self.pace.get_or_insert((now, next - next % stride));
        let due = first.saturating_add(rows_in(now - since)).saturating_add(1);
        let most = next.saturating_add(rows_in(CATCH_UP_MILLIS));
        if due > most {
            self.pace = Some((now, most - 1));
        }
        due.min(most)
    }
}

impl SplitReader for StripeReader {
    type Record = ChangeBatch;
    type Split = Stripe;

    fn poll(&mut self, budget: usize, out: &mut dyn SplitOutput<ChangeBatch>) -> Result<ReadStatus> {
        let (now, end) = (self.clock.now(), self.table.rows.unwrap_or(u64::MAX));
        let Stripe { next, stride } = self.stripe;
        let due = self.due_before(now).min(end).saturating_sub(next).div_ceil(stride);
        let count = budget
            .min(BATCH_BYTES / self.table.row_bytes())
            .max(1)
            .min(usize::try_from(due).unwrap_or(usize::MAX));
        if count > 0 {
            let rows = Rows { first: next, stride, count, now };
            let columns = self.table.columns.iter().map(|column| column.generate(rows, &mut self.random));
            let columns = columns.collect::<Result<_>>()?;
            self.stripe.next = next.saturating_add(stride * count as u64);
            out.push(ChangeBatch::inserts(columns, count), NO_TIME)?;
        }
        Ok(if self.stripe.next >= end {
            ReadStatus::Finished
        } else if (count as u64) < due {
            ReadStatus::More
        } else {
            ReadStatus::PendingUntil(self.next_row_time().max(now + TICK_MILLIS))
        })
    }

    fn position(&self) -> Stripe {
        self.stripe
    }
}
