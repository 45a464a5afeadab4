//! How a large object is cut for its upload.

const PART_BYTES: usize = 8 << 20;
pub(super) const PARTS_IN_FLIGHT: usize = 2;

/// The size of the part with this index. Some servers want equal parts, and S3 takes at most 10,000.
pub(super) fn part_bytes(index: usize) -> usize {
    PART_BYTES << (index.saturating_sub(5000) / 500).min(9)
}

#[cfg(test)]
mod tests {
    #[test]
    fn ten_thousand_parts_hold_nearly_the_largest_object_and_none_is_too_large() {
        let sizes: Vec<_> = (0..10_000).map(|index| super::part_bytes(index) as u64).collect();
        assert!(sizes.iter().sum::<u64>() > 3 << 40);
        assert!(sizes.iter().all(|size| (5 << 20..=5 << 30).contains(size)));
    }
}
