//! Where windows begin and end, and when a watermark closes them.
//!
//! Bounds are wall-clock milliseconds: for a `TIMESTAMP_LTZ`, those of the session's zone. Windows of a fixed
//! size are made of slices, the longest spans that no window's bound cuts. A slice is known by its end.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, TimestampMillisecondArray, UInt32Array};
use flott_runtime::{END_OF_TIME, Error, NO_TIME, Result};
use flott_table::ChangeBatch;
use flott_table::types::{Kind, SessionZone, ticks, ticks_per_second, timestamp_array};

use crate::plan::WindowKind;

const HOUR: i64 = 3_600_000;

/// The most windows that one row may be in.
const MAX_OVERLAP: i64 = 1 << 24;

/// A family of windows over one time column. Windows of equal families with equal bounds are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Windowing {
    /// The lengths of the windows.
    pub span: Span,
    /// UTC for a `TIMESTAMP`, which is a wall clock's reading already.
    zone: SessionZone,
    over_instants: bool,
}

/// The lengths of a family of windows, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// Tumbling windows are those whose slide is their size.
    Hop {
        /// The time from one window's start to the next's.
        slide: i64,
        /// The length of each window.
        size: i64,
        /// A time at which one starts.
        offset: i64,
    },
    /// Windows that share a start and end ever later, until they start anew.
    Cumulate {
        /// The time from one window's end to the next's.
        step: i64,
        /// The length of the longest window.
        size: i64,
        /// A time at which some start.
        offset: i64,
    },
    /// Windows whose bounds follow from the rows.
    Session {
        /// How long after its last row a session ends.
        gap: i64,
    },
}

impl Windowing {
    /// `time` is the kind of the time column.
    pub fn new(kind: &WindowKind, time: &Kind, zone: SessionZone) -> Self {
        let over_instants = matches!(time, Kind::TimestampLtz(_));
        Self {
            span: Span::of(kind),
            zone: if over_instants { zone } else { SessionZone::UTC },
            over_instants,
        }
    }

    /// The kind of `window_time` in a stream.
    pub fn time_kind(&self) -> Kind {
        if self.over_instants { Kind::TimestampLtz(3) } else { Kind::Timestamp(3) }
    }

    /// The wall clock's reading at an event time or a processing time.
    #[inline]
    pub fn local(&self, time: i64) -> i64 {
        self.zone.to_local_millis(time)
    }

    /// The watermark, or the processing time, that closes the windows with this end.
    #[inline]
    pub fn closes_at(&self, end: i64) -> i64 {
        let last = end.saturating_sub(1);
        let instant = self.zone.to_epoch_millis(last);
        match self.zone.to_epoch_millis(last.saturating_add(HOUR)).saturating_sub(instant) {
            // The clock skips this reading, or shows it twice.
            0 => instant - instant.rem_euclid(HOUR),
            later if later > HOUR => instant + HOUR,
            _ => instant,
        }
    }

    /// The greatest end of the windows that a watermark has closed.
    pub fn closed_by(&self, watermark: i64) -> i64 {
        if watermark == NO_TIME || watermark >= END_OF_TIME - 1 {
            return watermark;
        }
        let guess = self.local(watermark).saturating_add(1);
        let is_closed = |end| self.closes_at(end) <= watermark;
        if matches!(self.zone, SessionZone::Fixed(_)) || is_closed(guess) && !is_closed(guess + 1) {
            return guess;
        }
        let (mut closed, mut open) = (guess - 3 * HOUR, guess + 3 * HOUR);
        while open - closed > 1 {
            let middle = closed.midpoint(open);
            *(if is_closed(middle) { &mut closed } else { &mut open }) = middle;
        }
        closed
    }

    /// The columns `window_start`, `window_end` and `window_time`.
    pub fn bounds(&self, starts: Vec<i64>, ends: Vec<i64>) -> [ArrayRef; 3] {
        let times = ends.iter().map(|end| self.zone.to_epoch_millis(end - 1)).collect();
        [starts, ends, times]
            .map(|millis: Vec<i64>| Arc::new(TimestampMillisecondArray::from(millis)) as ArrayRef)
    }

    /// The end of the slice that holds each of `times`, which are event or processing times.
    fn slices(&self, times: &[i64]) -> Vec<i64> {
        // Neighbouring rows are mostly in one slice, and a division is slow.
        let mut slice = 0..0;
        let end_of = |&time: &i64| {
            let local = self.local(time);
            if !slice.contains(&local) {
                slice = self.span.slice_at(local);
            }
            slice.end
        };
        times.iter().map(end_of).collect()
    }

    /// Repeats each row for every window that it is in, with the window's three columns after its own. A row
    /// whose time is `NULL` is in none. `precision` is that of the time column, and of `window_time`.
    pub fn assign(&self, batch: &ChangeBatch, time: usize, precision: u8) -> Result<ChangeBatch> {
        let per_milli = ticks_per_second(precision) / 1_000;
        let times = ticks(batch.column(time));
        let millis =
            if per_milli == 1 { times.clone() } else { times.unary(|ticks| ticks.div_euclid(per_milli)) };
        let mut rows = Vec::with_capacity(batch.len());
        let [mut starts, mut ends] = [(); 2].map(|()| Vec::with_capacity(batch.len()));
        let (mut known, mut windows) = (None, Vec::new());
        for (row, slice) in
            self.slices(millis.values()).into_iter().enumerate().filter(|&(row, _)| times.is_valid(row))
        {
            if known.replace(slice) != Some(slice) {
                self.list_windows(slice, &mut windows)?;
            }
            for &(start, end) in &windows {
                rows.push(row as u32);
                starts.push(start);
                ends.push(end);
            }
        }
        let unchanged = rows.iter().copied().eq(0..batch.len() as u32);
        let batch = if unchanged { batch.clone() } else { batch.take(&UInt32Array::from(rows))? };
        let [start, end, time] = self.bounds(starts, ends);
        let time = timestamp_array(&ticks(&time).unary(|millis| millis.saturating_mul(per_milli)), precision);
        Ok(batch.with_columns(batch.columns().iter().cloned().chain([start, end, time]).collect()))
    }

    /// The start and the end of each window that holds a slice.
    fn list_windows(&self, slice: i64, windows: &mut Vec<(i64, i64)>) -> Result<()> {
        let (mut end, last) = (self.span.first_end_from(slice), self.span.last_end(slice));
        if (last - end) / self.span.period() > MAX_OVERLAP {
            return Err(Error::bad_input(format_args!(
                "{self} puts a row in more than {MAX_OVERLAP} windows"
            )));
        }
        windows.clear();
        while end <= last {
            windows.push((self.span.start_of(end), end));
            end += self.span.period();
        }
        Ok(())
    }

    /// A number of milliseconds of which every instant that ends a window is a multiple.
    pub fn grid(&self) -> i64 {
        let (length, offset) = self.span.slicing();
        // Since 1970, regions' offsets are whole half minutes. Before it, a watermark may be held a little longer.
        let shift =
            if let SessionZone::Fixed(seconds) = self.zone { i64::from(seconds) * 1_000 } else { 30_000 };
        [offset, shift].into_iter().fold(length, greatest_common_divisor)
    }

    /// How many windows one row is in, at most.
    pub fn overlap(&self) -> usize {
        match self.span {
            Span::Hop { slide: period, size, .. } | Span::Cumulate { step: period, size, .. } => {
                (size as usize).div_ceil(period as usize)
            }
            Span::Session { .. } => 1,
        }
    }
}

impl Span {
    /// Leaves out a session's partitioning.
    pub fn of(kind: &WindowKind) -> Self {
        match *kind {
            WindowKind::Tumble { size, offset } => Span::Hop { slide: size, size, offset },
            WindowKind::Hop { slide, size, offset } => Span::Hop { slide, size, offset },
            WindowKind::Cumulate { step, size, offset } => Span::Cumulate { step, size, offset },
            WindowKind::Session { gap, .. } => Span::Session { gap },
        }
    }

    /// The slice that holds a reading of the wall clock.
    #[inline]
    pub fn slice_at(self, time: i64) -> Range<i64> {
        let (length, offset) = self.slicing();
        let start = floor(time, length, offset);
        start..start + length
    }

    /// The length of a slice, and a time at which one starts.
    #[inline]
    pub fn slicing(self) -> (i64, i64) {
        match self {
            Span::Hop { slide, size, offset } => (greatest_common_divisor(slide, size), offset),
            Span::Cumulate { step, offset, .. } => (step, offset),
            Span::Session { .. } => (1, 0),
        }
    }

    /// The time from one window's end to the next's.
    #[inline]
    pub fn period(self) -> i64 {
        match self {
            Span::Hop { slide, .. } => slide,
            _ => self.slicing().0,
        }
    }

    /// The first end of a window that is not before `time`.
    #[inline]
    pub fn first_end_from(self, time: i64) -> i64 {
        let offset = match self {
            Span::Hop { size, offset, .. } => offset + size,
            _ => self.slicing().1,
        };
        floor(time - 1, self.period(), offset) + self.period()
    }

    /// The end of the last window that holds a slice. It is before the slice's if none does.
    #[inline]
    pub fn last_end(self, slice: i64) -> i64 {
        match self {
            Span::Hop { slide: period, size, offset }
            | Span::Cumulate { size: period @ size, offset, .. } => floor(slice - 1, period, offset) + size,
            Span::Session { .. } => slice,
        }
    }

    /// The start of the window with this end. A session is taken to have one row.
    #[inline]
    pub fn start_of(self, end: i64) -> i64 {
        match self {
            Span::Hop { size, .. } | Span::Session { gap: size } => end - size,
            Span::Cumulate { size, offset, .. } => floor(end - 1, size, offset),
        }
    }
}

/// The last of the times `offset + n * period` that is not after `time`.
#[inline]
fn floor(time: i64, period: i64, offset: i64) -> i64 {
    time - (time - offset).rem_euclid(period)
}

/// It is never negative, and that of `a` and 0 is the size of `a`.
#[inline]
pub fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { greatest_common_divisor(b, a % b) }
}

/// A length of time in the largest unit that divides it.
pub fn show_millis(millis: i64) -> String {
    let units = [(24 * HOUR, "d"), (HOUR, "h"), (60_000, "min"), (1_000, "s")];
    let (unit, name) = units.into_iter().find(|(unit, _)| millis % unit == 0).unwrap_or((1, "ms"));
    format!("{} {name}", millis / unit)
}

/// This text is part of the schemas of states.
impl fmt::Display for Windowing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.span {
            Span::Hop { slide, size, .. } if slide == size => write!(f, "TUMBLE({}", show_millis(size)),
            Span::Hop { slide, size, .. } => write!(f, "HOP({}, {}", show_millis(slide), show_millis(size)),
            Span::Cumulate { step, size, .. } => {
                write!(f, "CUMULATE({}, {}", show_millis(step), show_millis(size))
            }
            Span::Session { gap } => write!(f, "SESSION({}", show_millis(gap)),
        }?;
        match self.span.slicing().1 {
            0 => f.write_str(")"),
            offset => write!(f, ", offset {})", show_millis(offset)),
        }?;
        if self.zone == SessionZone::UTC { Ok(()) } else { write!(f, " in {}", self.zone) }
    }
}
