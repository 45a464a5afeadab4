//! Included by the fuzz tests of several crates.
//!
//! Each mutant follows from its seed. `FLOTT_FUZZ=1000..9000` tries others than a test's usual few:
//!
//! ```text
//! FLOTT_FUZZ=0..5000 cargo test --workspace --tests mutated
//! ```

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Those of `FLOTT_FUZZ`, or else the first few.
pub(crate) fn seeds(usual: u64) -> Range<u64> {
    let Ok(range) = std::env::var("FLOTT_FUZZ") else { return 0..usual };
    let (first, end) = range.split_once("..").expect("FLOTT_FUZZ is a range, such as 0..1000");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Names the seeds for which `is_read` panics. Of many mutants some must be read and some refused, or they say nothing.
#[track_caller]
pub(crate) fn check_seeds(usual: u64, mut is_read: impl FnMut(&mut Rng) -> bool) {
    let (mut read, mut refused, mut failed) = (0, 0, Vec::new());
    for seed in seeds(usual) {
        match catch_unwind(AssertUnwindSafe(|| is_read(&mut Rng::with_seed(seed)))) {
            Ok(true) => read += 1,
            Ok(false) => refused += 1,
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "{} seeds failed, first {:?}", failed.len(), &failed[..failed.len().min(20)]);
    assert!(read + refused < usual || read > 0 && refused > 0, "{read} were read, and {refused} refused");
}

/// With up to three changes.
pub(crate) fn mutated(whole: &[u8], random: &mut Rng) -> Vec<u8> {
    const PIECES: [&[u8]; 13] = [
        b"\"",
        b"\\",
        b"\n",
        b"\r",
        b",",
        b"{",
        b"]",
        b"-",
        b"null",
        b"\\ud800",
        b"\xff\xff\xff\x7f",
        b"999999999999999",
        b"99999999999999999999",
    ];
    let mut bytes = whole.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let stretch = at..bytes.len().min(at + random.usize(..12));
        match random.u8(..8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(stretch)),
            2 => bytes.extend_from_within(stretch),
            3 | 4 => drop(bytes.splice(at..at, random.choice(PIECES).unwrap().iter().copied())),
            5 => bytes[stretch].iter_mut().for_each(|byte| *byte = random.u8(..)),
            _ => bytes[stretch].iter_mut().take(1).for_each(|byte| *byte ^= 1 << random.u8(..8)),
        }
    }
    bytes
}
