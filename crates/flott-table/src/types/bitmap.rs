//! `BITMAP`: a set of 32-bit integers, in the portable form of Roaring bitmaps.

use flott_runtime::{Error, Result};
use itertools::Itertools;
use roaring::RoaringBitmap;

/// The set that these bytes hold.
pub fn read(bytes: &[u8]) -> Result<RoaringBitmap> {
    RoaringBitmap::deserialize_from(bytes)
        .map_err(|cause| Error::bad_input(format_args!("the bytes are not a bitmap: {cause}")))
}

/// The cell that holds a set. Equal sets have equal bytes.
pub fn encode(mut set: RoaringBitmap) -> Vec<u8> {
    set.remove_run_compression();
    set.optimize();
    let mut bytes = Vec::with_capacity(set.serialized_size());
    // A vector takes all that it is given.
    let _ = set.serialize_into(&mut bytes);
    bytes
}

/// As `{1,2}`, with no sign.
pub fn text(set: &RoaringBitmap) -> String {
    format!("{{{}}}", set.iter().format(","))
}
