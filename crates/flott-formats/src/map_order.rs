//! The order of a decoded map's entries.
//!
//! Flink decodes into a Java `HashMap`, and its order shows whenever the map is printed or written.

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Int32Type, Int64Type};

/// The offsets of the maps, and the position of each of their entries, once repeated keys are merged.
pub(super) fn in_hash_map_order(offsets: &[i32], keys: &ArrayRef) -> (OffsetBuffer<i32>, UInt32Array) {
    // Only Protobuf has keys that are not strings. Their hashes are Java's.
    match keys.data_type() {
        DataType::Boolean => ordered(
            offsets,
            |entry| keys.as_boolean().value(entry as usize),
            |key| if key { 1231 } else { 1237 },
        ),
        DataType::Int32 => {
            let keys = keys.as_primitive::<Int32Type>();
            ordered(offsets, |entry| keys.value(entry as usize), |key| key as u32)
        }
        DataType::Int64 => {
            let keys = keys.as_primitive::<Int64Type>();
            ordered(offsets, |entry| keys.value(entry as usize), |key| (key ^ key >> 32) as u32)
        }
        _ => {
            let keys = keys.as_string_view();
            ordered(offsets, |entry| keys.value(entry as usize), hash)
        }
    }
}

fn ordered<K: Ord>(
    offsets: &[i32],
    key: impl Fn(u32) -> K,
    hash: impl Fn(K) -> u32,
) -> (OffsetBuffer<i32>, UInt32Array) {
    let mut order = Vec::new();
    // The hash of a key, its first entry, which gives its place, and its last, which gives its value.
    let mut map: Vec<(u32, u32, u32)> = Vec::new();
    let lengths = offsets.windows(2).map(|bounds| {
        map.clear();
        map.extend((bounds[0] as u32..bounds[1] as u32).map(|entry| (hash(key(entry)), entry, entry)));
        // Keys with the same hash may lie between two that are equal.
        map.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| (key(a.1), a.1).cmp(&(key(b.1), b.1))));
        map.dedup_by(|later, first| {
            let repeated = later.0 == first.0 && key(later.1) == key(first.1);
            if repeated {
                first.2 = later.2;
            }
            repeated
        });
        let buckets = (map.len() * 4).div_ceil(3).next_power_of_two().max(16) as u32;
        map.sort_unstable_by_key(|&(hash, first, _)| ((hash ^ hash >> 16) % buckets, first));
        order.extend(map.iter().map(|&(_, _, last)| last));
        map.len()
    });
    (OffsetBuffer::from_lengths(lengths), order.into())
}

/// Flink's hash of a string: Murmur3 with the seed 42, which takes each last odd byte as a signed word.
fn hash(text: &str) -> u32 {
    let (words, tail) = text.as_bytes().as_chunks();
    let words = words.iter().map(|&word| u32::from_le_bytes(word));
    let mut hash = 42_u32;
    for word in words.chain(tail.iter().map(|&byte| byte as i8 as u32)) {
        hash ^= word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        hash = hash.rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64);
    }
    hash ^= text.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}
