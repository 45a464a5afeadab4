//! Looking at many bytes of text in one step.

const STEP: usize = 16;

/// The position of the first of `needles` at or after `from`, or the text's length.
///
/// Fields are short, so a call to `memchr` would cost more than the search. This inlines.
#[inline]
pub(super) fn find<const N: usize>(text: &[u8], mut from: usize, needles: [u8; N]) -> usize {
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
pub(super) fn find_far<const N: usize>(text: &[u8], mut from: usize, needles: [u8; N]) -> usize {
    while let Some(([low, high], _)) = text.get(from..from + 2 * STEP).map(<[u8]>::as_chunks) {
        let hits = hits(low, needles) | hits(high, needles) << STEP;
        if hits != 0 {
            return from + hits.trailing_zeros() as usize;
        }
        from += 2 * STEP;
    }
    find(text, from, needles)
}

/// The value and the length of the JSON integer that `text` starts with, if it has at most 18 digits.
#[inline(always)]
pub(super) fn leading_integer(text: &[u8]) -> Option<(i64, usize)> {
    const ONES: u64 = u64::MAX / 255;
    let start = usize::from(text.first() == Some(&b'-'));
    let (mut value, mut end) = (0, start);
    if let Some(&bytes) = text[start..].first_chunk() {
        let digits = u64::from_le_bytes(bytes) ^ (ONES * u64::from(b'0'));
        let others = (digits.wrapping_add(ONES * (0x80 - 10)) | digits) & (ONES * 0x80);
        let count = others.trailing_zeros() / 8;
        // Neighbours are joined into numbers of two, four and eight digits.
        let digits = digits.checked_shl(64 - 8 * count)?;
        let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
        value = ((fours & 0xFFFF) * 10_000 + (fours >> 32)).cast_signed();
        end += count as usize;
    }
    loop {
        match text.get(end) {
            Some(digit @ b'0'..=b'9') if end - start < 18 => value = value * 10 + i64::from(digit - b'0'),
            Some(b'0'..=b'9' | b'.' | b'e' | b'E') => return None,
            _ => break,
        }
        end += 1;
    }
    let is_json = end - start == 1 || end > start && text[start] != b'0';
    is_json.then_some((if start == 0 { value } else { -value }, end))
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
pub(super) fn lowest_bits(bytes: u64) -> u8 {
    (bytes.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let number = (random.i64(..) >> random.u32(..64)).to_string();
            let text = format!("{number}{}", ["", "}", ",\"é\":123456", "é12345678"][random.usize(..4)]);
            let is_short = number.trim_start_matches('-').len() <= 18;
            let expected = is_short.then(|| (number.parse().unwrap(), number.len()));
            assert_eq!(leading_integer(text.as_bytes()), expected, "{text}");
        }
        for text in ["", "-", "01", "-01,      ", "1.5", "1e3       ", "+1", "null      "] {
            assert_eq!(leading_integer(text.as_bytes()), None, "{text}");
        }
    }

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
            if let Some(chunk) = text.first_chunk() {
                assert_eq!(hits(chunk, needles), portable_hits(chunk, needles));
            }
        }
    }
}
