//! The kinds of step in a plan. Expressions name the columns of the step's input by position; for a
//! step with two inputs, the left's columns come first.

use std::time::Duration;

use flott_table::types::Field;

use super::{Changelog, MatchRecognize, Plan, Scan};
pub use crate::aggregate::AggregateCall;
use crate::expr::Expr;

/// One step of a plan, with its inputs.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// Reads a table.
    Scan(Scan),
    /// Gives rows that the statement spells out.
    Values(Values),
    /// Computes new columns from each row.
    Project(Project),
    /// Keeps some rows.
    Filter(Filter),
    /// Gives one row for each group.
    Aggregate(Aggregate),
    /// Gives each row the bounds of its windows.
    Window(Window),
    /// Adds to each row values that are computed from the rows around it.
    Over(Over),
    /// Pairs the rows of two inputs.
    Join(Join),
    /// Runs a subquery for each row. None is left after optimising.
    Apply(Apply),
    /// Pairs each row with the version of a table that held at its time.
    TemporalJoin(TemporalJoin),
    /// Pairs each row with the rows that a function makes of it.
    Lateral(Lateral),
    /// `UNION`, `INTERSECT` or `EXCEPT`.
    SetOperation(SetOperation),
    /// Orders the rows, or keeps a range of them.
    Sort(Sort),
    /// Finds patterns in sequences of rows.
    MatchRecognize(Box<MatchRecognize>),
    /// Turns codes into kinds of change, or back.
    Changelog(Changelog),
    /// Its input, which is computed once for all equal steps. In batch mode, only `optimize::share` leaves one in a plan.
    Shared(Box<Plan>),
}

/// Rows of expressions that read no column. `SELECT` without `FROM` reads one row with no fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Values {
    /// The names and types of the columns.
    pub fields: Vec<Field>,
    /// Each expression has its field's type, but for nullability.
    pub rows: Vec<Vec<Expr>>,
}

/// One row for each of the input's, with a column for each expression.
#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    /// What the expressions read.
    pub input: Box<Plan>,
    /// One for each column of the result.
    pub exprs: Vec<Expr>,
    /// One for each expression.
    pub names: Vec<String>,
}

/// The input's rows of which a predicate is true, with the same columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// What the predicate reads.
    pub input: Box<Plan>,
    /// A row for which it is `NULL` is dropped.
    pub predicate: Expr,
}

/// `GROUP BY`, and `SELECT DISTINCT` when there are no calls. Its columns are the keys, then the calls,
/// then with grouping sets an `INT`: the position of the row's set.
#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    /// The rows that are grouped.
    pub input: Box<Plan>,
    /// Without any, all rows are one group.
    pub keys: Vec<Expr>,
    /// For each grouping set, the positions of its keys. The other keys are `NULL` in its rows.
    pub(crate) sets: Option<Vec<Vec<usize>>>,
    /// What is computed for each group.
    pub calls: Vec<AggregateCall>,
    /// From a `STATE_TTL` hint.
    pub state_ttl: Option<Duration>,
    /// It matters only without keys.
    pub empty_total: EmptyTotal,
}

/// When a stream gives the one row of an aggregation that has no keys and no input rows. Batch mode always does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EmptyTotal {
    /// As in Flink.
    Never,
    /// Once the input has ended. An earlier count of 0 could fail a query that divides by it.
    AtEnd,
    /// From the start, and again whenever no input row is left.
    Always,
}

/// A window table function: the input's columns, then `window_start`, `window_end` and `window_time`.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The rows that are put in windows.
    pub input: Box<Plan>,
    /// A `TIMESTAMP` or `TIMESTAMP_LTZ` column. A stream needs it to be a time attribute.
    pub time: usize,
    /// Where the windows begin and end.
    pub kind: WindowKind,
    /// Written as `GROUP BY TUMBLE(…)`: the step above is an [`Aggregate`] whose keys include the three
    /// window columns, and a hop's size need not be a multiple of its slide.
    pub legacy: bool,
}

/// Lengths are in milliseconds, and all but offsets are positive.
#[derive(Clone, Debug, PartialEq)]
pub enum WindowKind {
    /// Windows that follow one another with no gap and no overlap.
    Tumble {
        /// The length of each.
        size: i64,
        /// How long after the epoch one of them starts.
        offset: i64,
    },
    /// Windows of one length that start at even intervals, and may overlap.
    Hop {
        /// The time from one's start to the next's.
        slide: i64,
        /// The length of each.
        size: i64,
        /// How long after the epoch one of them starts.
        offset: i64,
    },
    /// Windows that share a start and end ever later, until they start anew.
    Cumulate {
        /// The time from one's end to the next's.
        step: i64,
        /// The length of the longest.
        size: i64,
        /// How long after the epoch some of them start.
        offset: i64,
    },
    /// Windows that last for as long as rows keep coming.
    Session {
        /// How long after its last row a session ends.
        gap: i64,
        /// Each value of these has sessions of its own.
        partition_by: Vec<Expr>,
    },
}

/// The calls that share one `OVER` window: the input's columns, then one for each call.
#[derive(Clone, Debug, PartialEq)]
pub struct Over {
    /// The rows, each of which comes out once.
    pub input: Box<Plan>,
    /// A frame holds only rows that are equal in these.
    pub partition_by: Vec<Expr>,
    /// The order of the rows within a partition.
    pub order_by: Vec<SortKey>,
    /// The rows that an aggregate call sees.
    pub frame: Frame,
    /// Aggregate and ranking functions alike.
    pub calls: Vec<AggregateCall>,
}

/// The rows of a partition that count for the current one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    /// What the bounds' distances count.
    pub units: FrameUnits,
    /// Where it begins, inclusive.
    pub start: FrameBound,
    /// Where it ends, inclusive.
    pub end: FrameBound,
    /// How many of the digits of its distances are after the point.
    pub scale: u8,
}

/// How a frame is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUnits {
    /// By position.
    Rows,
    /// By the sort key's value, so rows that tie are in or out together.
    Range,
}

/// A distance counts rows, or for a range milliseconds or units of a numeric sort key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameBound {
    /// The partition's first row.
    UnboundedPreceding,
    /// This far before the current row.
    Preceding(i64),
    /// In a range, it takes in the rows that tie with the current one.
    CurrentRow,
    /// This far after the current row.
    Following(i64),
    /// The partition's last row.
    UnboundedFollowing,
}

/// One item of an `ORDER BY`, with its defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    /// The value that is compared.
    pub expr: Expr,
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether `NULL`s come first, whatever the direction.
    pub nulls_first: bool,
}

/// The left's columns, then the right's unless this is a semi or anti join.
#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    /// The input whose columns come first.
    pub left: Box<Plan>,
    /// The input whose columns are counted on from the left's.
    pub right: Box<Plan>,
    /// What becomes of rows with and without a match.
    pub kind: JoinKind,
    /// Over the columns of both sides; `TRUE` for a cross join.
    pub condition: Expr,
    /// The comparison of a `NOT IN`: two rows match when `condition` is true and this is true or `NULL`.
    pub null_aware: Option<Expr>,
    /// From a `STATE_TTL` hint, for the left and the right.
    pub state_ttl: [Option<Duration>; 2],
    /// How batch mode is to run it. Such a join keeps its inputs.
    pub hint: Option<JoinHint>,
}

/// One of Flink's join hints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JoinHint {
    /// What the hint's name asks for.
    pub method: JoinMethod,
    /// The input that it names, which is held while the other passes: 0 for the left, and 1 for the right.
    pub build: usize,
}

/// How a batch join finds its pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinMethod {
    /// Every process has a hash table of one whole input.
    Broadcast,
    /// Both inputs are spread by their keys, and each worker has a hash table of its part of one.
    ShuffleHash,
    /// Both are spread and sorted by their keys.
    ShuffleMerge,
    /// Every pair of rows is tested.
    NestedLoop,
}

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    /// Each pair that matches.
    Inner,
    /// The pairs, and each left row without a match, padded with `NULL`s.
    Left,
    /// The pairs, and each right row without a match, padded with `NULL`s.
    Right,
    /// The pairs, and each row of either side without a match, padded with `NULL`s.
    Full,
    /// Each left row that has a match, once.
    Semi,
    /// Each left row that has no match.
    Anti,
}

impl JoinKind {
    /// Whether the columns of a side, 0 for the left and 1 for the right, may be filled with `NULL`s.
    pub fn pads(self, side: usize) -> bool {
        matches!((self, side), (Self::Right, 0) | (Self::Left, 1) | (Self::Full, _))
    }

    /// Whether a row of a side is in the result if it has no match.
    pub fn keeps_unmatched(self, side: usize) -> bool {
        self.pads(1 - side) || (self, side) == (Self::Anti, 0)
    }
}

/// A subquery, as a join whose right side may read the left's current row through outer references.
/// The optimiser replaces each by plain joins, so no executor sees one.
#[derive(Clone, Debug, PartialEq)]
pub struct Apply {
    pub(crate) left: Box<Plan>,
    pub(crate) right: Box<Plan>,
    pub(crate) kind: ApplyKind,
    /// Over the columns of both sides: an `ON`, the comparison of an `IN`, or `TRUE`.
    pub(crate) condition: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ApplyKind {
    /// `JOIN LATERAL (…)`.
    Inner,
    /// `LEFT JOIN LATERAL (…)`.
    Left,
    /// Keeps the rows for which the condition is true of some right row.
    Semi,
    /// Keeps the rows for which the condition is true of no right row.
    Anti,
    /// Keeps the rows for which the condition is false of every right row.
    NotIn,
    /// Adds the right's one column: `NULL` if it has no row, and a failure if it has several.
    Scalar,
    /// Adds a `BOOLEAN`: the three-valued `OR` of the condition over the right's rows.
    Mark,
}

/// `JOIN … FOR SYSTEM_TIME AS OF`: the left's columns, then the right's.
#[derive(Clone, Debug, PartialEq)]
pub struct TemporalJoin {
    /// The rows that look a version up.
    pub left: Box<Plan>,
    /// The rows whose versions are kept.
    pub right: Box<Plan>,
    /// The versioned table or view, for messages.
    pub right_name: String,
    /// A `LEFT JOIN`.
    pub outer: bool,
    /// The left's column after `AS OF`.
    pub time: usize,
    /// Over the columns of both sides.
    pub condition: Expr,
    /// From a `LOOKUP` hint.
    pub retry: Option<LookupRetry>,
}

/// How a lookup that has found nothing is tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LookupRetry {
    /// The pause before each try.
    pub delay: Duration,
    /// How many follow the first at most.
    pub retries: u32,
}

/// Joins each row with the rows that a table function makes of it: the input's columns, then `fields`.
#[derive(Clone, Debug, PartialEq)]
pub struct Lateral {
    /// The rows that the function is called for.
    pub input: Box<Plan>,
    /// What makes the new rows.
    pub function: TableFunction,
    /// Over the input's columns. The first is the collection.
    pub args: Vec<Expr>,
    /// The columns that the function gives.
    pub fields: Vec<Field>,
    /// A `LEFT JOIN`: a row for which the function makes none is kept, with `NULL`s.
    pub outer: bool,
    /// The `ON` of a `LEFT JOIN`, over `fields` and then the arguments after the first.
    pub condition: Option<Expr>,
    /// Columns of the input that no later step reads. They come out as `NULL`, which spares copying a collection
    /// for each of its elements.
    pub(crate) unread: Vec<usize>,
}

/// What a [`Lateral`] calls. A program's own function is planned as an array that is unnested.
#[derive(Clone, Debug, PartialEq)]
pub enum TableFunction {
    /// Of one collection. An element that is a `ROW` gives a column for each field, a map's entry its key
    /// and its value, and any other element one column. The ordinality is a last `INT`, from one.
    Unnest {
        /// Whether it says `WITH ORDINALITY`.
        ordinality: bool,
    },
}

impl TableFunction {
    /// What plans call it.
    pub fn name(&self) -> &str {
        match self {
            TableFunction::Unnest { .. } => "UNNEST",
        }
    }
}

/// The inputs have the same column types, but for nullability. `EXCEPT` has two, the others two or more.
#[derive(Clone, Debug, PartialEq)]
pub struct SetOperation {
    /// In the order in which they were written.
    pub inputs: Vec<Plan>,
    /// How they are combined.
    pub kind: SetKind,
    /// Whether duplicates are kept.
    pub all: bool,
}

/// Which rows a set operation gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetKind {
    /// Those of any input.
    Union,
    /// Those of every input.
    Intersect,
    /// Those of the first input that the second lacks.
    Except,
}

/// `ORDER BY`, `LIMIT` or both.
#[derive(Clone, Debug, PartialEq)]
pub struct Sort {
    /// The rows, whose columns stay as they are.
    pub input: Box<Plan>,
    /// Empty for a `LIMIT` without an order.
    pub keys: Vec<SortKey>,
    /// How many rows are skipped.
    pub offset: u64,
    /// The most rows that are kept after those.
    pub limit: Option<u64>,
}
