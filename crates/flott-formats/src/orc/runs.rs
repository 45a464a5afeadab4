//! Decodes ORC's run-length encodings: of bytes, of bits, and both versions of that of integers.
//!
//! Arithmetic wraps, as it does in the writers. Memory is taken as values are decoded, never by a count that the file claims.

use super::Decoded;
use super::compression::StreamReader;

/// Moves `count` values out of `ready`, into which `decode_run` puts more as needed.
fn take_values<T>(
    ready: &mut Vec<T>,
    count: usize,
    mut decode_run: impl FnMut(&mut Vec<T>) -> Decoded,
) -> Decoded<Vec<T>> {
    while ready.len() < count {
        decode_run(ready)?;
    }
    let rest = ready.split_off(count);
    Ok(std::mem::replace(ready, rest))
}

fn decode_byte_run(stream: &mut StreamReader, out: &mut Vec<u8>) -> Decoded {
    match usize::from(stream.byte()?) {
        repeats @ ..128 => stream.byte().map(|byte| out.resize(out.len() + repeats + 3, byte)),
        negated => stream.append(256 - negated, out),
    }
}

pub(super) struct ByteRuns(StreamReader, Vec<u8>);

impl ByteRuns {
    pub(super) fn new(stream: StreamReader) -> Self {
        Self(stream, Vec::new())
    }

    pub(super) fn read(&mut self, count: usize) -> Decoded<Vec<u8>> {
        take_values(&mut self.1, count, |out| decode_byte_run(&mut self.0, out))
    }
}

pub(super) struct BitRuns(StreamReader, Vec<bool>);

impl BitRuns {
    pub(super) fn new(stream: StreamReader) -> Self {
        Self(stream, Vec::new())
    }

    pub(super) fn read(&mut self, count: usize) -> Decoded<Vec<bool>> {
        let mut bytes = Vec::new();
        take_values(&mut self.1, count, |out| {
            decode_byte_run(&mut self.0, &mut bytes)?;
            out.extend(bytes.drain(..).flat_map(|byte| (0..8).map(move |bit| byte & (0x80 >> bit) != 0)));
            Ok(())
        })
    }
}

pub(super) struct IntegerRuns {
    source: IntegerSource,
    ready: Vec<i64>,
}

impl IntegerRuns {
    pub(super) fn new(stream: StreamReader, is_second_version: bool, is_signed: bool) -> Self {
        Self {
            source: IntegerSource { stream, is_second_version, is_signed, packed: Vec::new() },
            ready: Vec::new(),
        }
    }

    pub(super) fn read(&mut self, count: usize) -> Decoded<Vec<i64>> {
        take_values(&mut self.ready, count, |out| self.source.decode_run(out))
    }
}

struct IntegerSource {
    stream: StreamReader,
    is_second_version: bool,
    is_signed: bool,
    packed: Vec<u8>,
}

fn from_zigzag(stored: i64) -> i64 {
    (stored.cast_unsigned() >> 1).cast_signed() ^ -(stored & 1)
}

/// The number of bits that a five-bit code stands for.
fn width_of(code: u8) -> u32 {
    match code & 31 {
        code @ ..24 => u32::from(code) + 1,
        code => [26, 28, 30, 32, 40, 48, 56, 64][usize::from(code) - 24],
    }
}

fn steps(first: i64, step: i64, count: usize) -> impl Iterator<Item = i64> {
    (0..count as i64).map(move |index| first.wrapping_add(step.wrapping_mul(index)))
}

impl IntegerSource {
    fn with_sign(&self, stored: i64) -> i64 {
        if self.is_signed { from_zigzag(stored) } else { stored }
    }

    fn varint(&mut self) -> Decoded<i64> {
        self.stream.varint().map(|stored| self.with_sign(stored as i64))
    }

    fn big_endian(&mut self, bytes: u8) -> Decoded<i64> {
        (0..bytes).try_fold(0, |value, _| Ok((value << 8) | i64::from(self.stream.byte()?)))
    }

    /// Appends `count` numbers of `width` bits, which have their highest bit first.
    fn unpack(&mut self, count: usize, width: u32, out: &mut Vec<i64>) -> Decoded {
        self.packed.clear();
        self.stream.append((count * width as usize).div_ceil(8), &mut self.packed)?;
        self.packed.extend([0; 16]);
        out.extend((0..count).map(|index| {
            let bit = index * width as usize;
            let window = self.packed[bit / 8..].first_chunk().map_or(0, |bytes| u128::from_be_bytes(*bytes));
            ((window << (bit % 8)) >> (u128::BITS - width)) as i64
        }));
        Ok(())
    }

    fn decode_run(&mut self, out: &mut Vec<i64>) -> Decoded {
        let header = self.stream.byte()?;
        if !self.is_second_version {
            return self.decode_first_version(header.into(), out);
        }
        if header >> 6 == 0 {
            let stored = self.big_endian((header >> 3) + 1)?;
            out.extend(steps(self.with_sign(stored), 0, usize::from(header & 7) + 3));
            return Ok(());
        }
        let count = ((usize::from(header & 1) << 8) | usize::from(self.stream.byte()?)) + 1;
        let (width, start) = (width_of(header >> 1), out.len());
        match header >> 6 {
            1 => {
                self.unpack(count, width, out)?;
                out[start..].iter_mut().for_each(|value| *value = self.with_sign(*value));
                Ok(())
            }
            2 => self.decode_patched(count, width, out),
            _ => self.decode_deltas(count, width, out),
        }
    }

    fn decode_first_version(&mut self, header: usize, out: &mut Vec<i64>) -> Decoded {
        if header >= 128 {
            return (header..256).try_for_each(|_| self.varint().map(|value| out.push(value)));
        }
        let step = self.stream.byte()?.cast_signed();
        out.extend(steps(self.varint()?, step.into(), header + 3));
        Ok(())
    }

    /// Distances from a base. The high bits of the few large ones follow, each with the gap to the one before.
    fn decode_patched(&mut self, count: usize, width: u32, out: &mut Vec<i64>) -> Decoded {
        const DAMAGED: &str = "a run of integers has a patch that does not fit";
        let (sizes, list) = (self.stream.byte()?, self.stream.byte()?);
        let (base_bytes, patch_width, gap_width) =
            ((sizes >> 5) + 1, width_of(sizes), u32::from(list >> 5) + 1);
        let (stored, sign) = (self.big_endian(base_bytes)?, 1_i64 << (8 * base_bytes - 1));
        let base = if stored & sign == 0 { stored } else { -(stored & !sign) };
        let entry_width =
            (0..32).map(width_of).find(|&bits| bits >= patch_width + gap_width).ok_or(DAMAGED)?;
        let (start, mut patches) = (out.len(), Vec::new());
        self.unpack(count, width, out)?;
        self.unpack((list & 31).into(), entry_width, &mut patches)?;
        let mut at = start;
        for entry in patches {
            at += (entry.cast_unsigned() >> patch_width) as usize;
            let high_bits = (entry & ((1 << patch_width) - 1)).checked_shl(width).ok_or(DAMAGED)?;
            *out.get_mut(at).ok_or(DAMAGED)? |= high_bits;
        }
        out[start..].iter_mut().for_each(|value| *value = value.wrapping_add(base));
        Ok(())
    }

    /// A value and a step. Unless `width` is one, the sizes of further steps in the same direction follow.
    fn decode_deltas(&mut self, count: usize, width: u32, out: &mut Vec<i64>) -> Decoded {
        let (first, step) = (self.varint()?, from_zigzag(self.stream.varint()? as i64));
        if width == 1 {
            out.extend(steps(first, step, count));
            return Ok(());
        }
        out.extend(steps(first, step, count.min(2)));
        let (start, mut last) = (out.len(), first.wrapping_add(step));
        self.unpack(count.saturating_sub(2), width, out)?;
        for value in &mut out[start..] {
            last = if step < 0 { last.wrapping_sub(*value) } else { last.wrapping_add(*value) };
            *value = last;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::compression::Compression;
    use super::*;

    #[track_caller]
    fn check(stored: &'static [u8], expected: &[i64]) {
        let mut runs = IntegerRuns::new(StreamReader::new(Compression::NONE, stored.into()), true, false);
        assert_eq!(runs.read(expected.len()).unwrap(), expected);
        assert!(runs.read(1).is_err());
    }

    #[test]
    fn the_specifications_examples_are_decoded() {
        check(b"\x0a\x27\x10", &[10_000; 5]);
        check(b"\x5e\x03\x5c\xa1\xab\x1e\xde\xad\xbe\xef", &[23_713, 43_806, 57_005, 48_879]);
        check(
            b"\x8e\x09\x2b\x21\x07\xd0\x1e\x00\x14\x70\x28\x32\x3c\x46\x50\x5a\xfc\xe8",
            &[2030, 2000, 2020, 1_000_000, 2040, 2050, 2060, 2070, 2080, 2090],
        );
        check(b"\xc6\x09\x02\x02\x22\x42\x42\x46", &[2, 3, 5, 7, 11, 13, 17, 19, 23, 29]);
    }
}
