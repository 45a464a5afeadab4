//! Things to do when a time has come, by time and then by what they are.
//!
//! Most come nearly in order, as each input's times rise. So each goes to the end of the first of a few sorted runs that
//! it fits, in constant time, and only what fits none goes to a heap. The earliest is at the front of one of these.
//!
//! A timer is never cancelled and equal ones are not merged, so whoever pops one must check that it still applies. An
//! id in it may have passed to another key since. One that holds an id takes 16 bytes. Timers are not in checkpoints:
//! their owner sets them again when it reads a key back.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

const MAX_RUNS: usize = 4;

pub(crate) struct Timers<T> {
    /// None is empty.
    runs: Vec<VecDeque<(i64, T)>>,
    others: BinaryHeap<Reverse<(i64, T)>>,
    /// The room of a run that has emptied.
    spare: VecDeque<(i64, T)>,
}

impl<T: Ord> Timers<T> {
    pub(crate) fn new() -> Self {
        Self { runs: Vec::new(), others: BinaryHeap::new(), spare: VecDeque::new() }
    }

    pub(crate) fn set(&mut self, time: i64, what: T) {
        let timer = (time, what);
        match self.runs.iter().position(|run| run.back() <= Some(&timer)) {
            Some(run) => self.runs[run].push_back(timer),
            None if self.runs.len() == MAX_RUNS => self.others.push(Reverse(timer)),
            None => {
                self.spare.push_back(timer);
                self.runs.push(std::mem::take(&mut self.spare));
            }
        }
    }

    /// With the run that it is in, if any.
    fn earliest(&self) -> Option<(&(i64, T), Option<usize>)> {
        let fronts = self.runs.iter().enumerate().map(|(number, run)| (&run[0], Some(number)));
        fronts.chain(self.others.peek().map(|Reverse(timer)| (timer, None))).min_by_key(|(timer, _)| *timer)
    }

    pub(crate) fn next(&self) -> Option<i64> {
        self.earliest().map(|((time, _), _)| *time)
    }

    /// Takes the earliest, unless it is after `time`.
    pub(crate) fn pop_until(&mut self, time: i64) -> Option<(i64, T)> {
        let Some(run) = self.earliest().filter(|((next, _), _)| *next <= time)?.1 else {
            return self.others.pop().map(|Reverse(timer)| timer);
        };
        let timer = self.runs[run].pop_front();
        if self.runs[run].is_empty() {
            self.spare = self.runs.remove(run);
        }
        timer
    }

    /// In no order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &(i64, T)> {
        self.runs.iter().flatten().chain(self.others.iter().map(|Reverse(timer)| timer))
    }

    pub(crate) fn len(&self) -> usize {
        self.runs.iter().map(VecDeque::len).sum::<usize>() + self.others.len()
    }

    pub(crate) fn size(&self) -> usize {
        let runs: usize = self.runs.iter().chain([&self.spare]).map(VecDeque::capacity).sum();
        (runs + self.others.capacity()) * size_of::<(i64, T)>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_come_in_the_order_of_a_sorted_list() {
        for seed in 0..20 {
            let (mut random, mut timers, mut model) =
                (fastrand::Rng::with_seed(seed), Timers::new(), Vec::new());
            for step in 0..2000 {
                let time = step / 4 + random.i64(0..=3 * seed.cast_signed());
                if random.usize(..5) < 3 {
                    model.push((time, random.u8(..3)));
                    timers.set(time, model[model.len() - 1].1);
                    model.sort_unstable();
                } else {
                    let due = model.first().is_some_and(|(next, _)| *next <= time).then(|| model.remove(0));
                    assert_eq!(timers.pop_until(time), due);
                }
                assert_eq!((timers.next(), timers.len()), (model.first().map(|timer| timer.0), model.len()));
            }
        }
    }
}
