//! Looking at many bytes of text in one step.

const STEP: usize = 16;

/// The position of the first of `needles` at or after `from`, or the text's length.
///
/// Fields are short, so a call to `memchr` would cost more than the search. This inlines.
#[inline]
pub fn find<const N: usize>(text: &[u8], mut from: usize, needles: [u8; N]) -> usize {
    while let Some(chunk) = text.get(from..from + STEP).and_then(<[u8]>::first_chunk) {
        let hits = hits(chunk, needles);
        if hits != 0 {
            return from + hits.trailing_zeros() as usize;
        }
        from += STEP;
    }
    match text.last_chunk() {
        Some(last) if from < text.len() => {
            let hits = hits(last, needles) >> (from + STEP - text.len());
            text.len().min(from + hits.trailing_zeros() as usize)
        }
        _ => (from..text.len()).find(|&at| needles.contains(&text[at])).unwrap_or(text.len()),
    }
}

/// [`find`] for text that may be long. It takes twice the step, so where a string ends is mispredicted less often.
#[inline(always)]
pub fn find_far<const N: usize>(text: &[u8], mut from: usize, needles: [u8; N]) -> usize {
    while let Some(([low, high], _)) = text.get(from..from + 2 * STEP).map(<[u8]>::as_chunks) {
        let hits = hits(low, needles) | hits(high, needles) << STEP;
        if hits != 0 {
            return from + hits.trailing_zeros() as usize;
        }
        from += 2 * STEP;
    }
    find(text, from, needles)
}

/// The positions of `needle`, ascending. Unlike a search for each, it costs little if they lie close together.
#[inline(always)]
pub fn positions(text: &[u8], needle: u8) -> impl Iterator<Item = usize> {
    let (mut end, mut found) = (0, 0_u32);
    std::iter::from_fn(move || {
        while found == 0 {
            let rest = text.get(end..).filter(|rest| !rest.is_empty())?;
            found = match (rest.as_chunks().0, text.last_chunk()) {
                ([low, high, ..], _) => hits(low, [needle]) | hits(high, [needle]) << STEP,
                ([low], Some(last)) => hits(low, [needle]) | hits(last, [needle]) << (rest.len() - STEP),
                (_, Some(last)) => hits(last, [needle]) >> (STEP - rest.len()),
                (_, None) => rest.iter().rev().fold(0, |found, &byte| found << 1 | u32::from(byte == needle)),
            };
            end += 2 * STEP;
        }
        let position = end - 2 * STEP + found.trailing_zeros() as usize;
        found &= found - 1;
        Some(position)
    })
}

/// One bit for each byte that is a needle.
#[cfg(target_arch = "x86_64")]
#[inline]
fn hits<const N: usize>(chunk: &[u8; STEP], needles: [u8; N]) -> u32 {
    use std::arch::x86_64::*;
    // SAFETY: every x86-64 processor has SSE2, and the unaligned load reads just the 16 bytes of `chunk`.
    unsafe {
        let bytes = _mm_loadu_si128(chunk.as_ptr().cast());
        let mut flags = _mm_setzero_si128();
        for needle in needles {
            flags = _mm_or_si128(flags, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(needle as i8)));
        }
        _mm_movemask_epi8(flags) as u32
    }
}

#[cfg(not(target_arch = "x86_64"))]
use portable_hits as hits;

/// Written so that the compiler compares with vector instructions.
#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline]
fn portable_hits<const N: usize>(chunk: &[u8; STEP], needles: [u8; N]) -> u32 {
    let flags = chunk.map(|byte| needles.iter().fold(0, |flag, &needle| flag | u8::from(byte == needle)));
    let flags = u128::from_le_bytes(flags);
    u32::from(lowest_bits(flags as u64)) | u32::from(lowest_bits((flags >> 64) as u64)) << 8
}

/// One bit for each of eight bytes that are 0 or 1. The product gathers them in its highest byte.
#[inline]
pub fn lowest_bits(bytes: u64) -> u8 {
    (bytes.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_search_agrees_with_a_plain_loop() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: Vec<u8> = (0..random.usize(..70)).map(|_| random.u8(100..140)).collect();
            let needles = [random.u8(100..140), random.u8(100..140)];
            let from = random.usize(..text.len() + 3);
            let expected = (from..text.len()).find(|&at| needles.contains(&text[at]));
            assert_eq!(
                [find, find_far].map(|find| find(&text, from, needles)),
                [expected.unwrap_or(text.len()); 2]
            );
            assert!(positions(&text, needles[0]).eq((0..text.len()).filter(|&at| text[at] == needles[0])));
            if let Some(chunk) = text.first_chunk() {
                assert_eq!(hits(chunk, needles), portable_hits(chunk, needles));
            }
        }
    }
}
