//! Protobuf's wire format: tags, varints and lengths.

use crate::fault::{Fault, Parsed};

/// The wire types, which are the lowest three bits of a tag.
pub(super) const VARINT: u8 = 0;
pub(super) const FIXED_64: u8 = 1;
pub(super) const DELIMITED: u8 = 2;
pub(super) const GROUP_START: u8 = 3;
pub(super) const GROUP_END: u8 = 4;
pub(super) const FIXED_32: u8 = 5;

const VARINT_BYTES: usize = 10;
/// How deep groups that are skipped may be nested, as in Java. All else is read only as deep as the table's types go.
const MAX_DEPTH: usize = 100;

/// Bytes that have yet to be read.
pub(super) struct WireInput<'a>(pub(super) &'a [u8]);

#[cold]
pub(super) fn damaged(how: &str) -> Fault {
    Fault::syntax(format_args!("the Protobuf data is not valid: {how}"))
}

#[cold]
pub(super) fn cut_off() -> Fault {
    damaged("it ends within a field")
}

impl<'a> WireInput<'a> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub(super) fn varint(&mut self) -> Parsed<u64> {
        if let [first @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*first).into());
        }
        // A number of up to eight bytes needs no branch on its length, which is hard to predict.
        let word = self.0.first_chunk().map_or(u64::MAX, |bytes| u64::from_le_bytes(*bytes));
        let ends = !word & 0x8080_8080_8080_8080;
        if ends == 0 {
            return self.varint_by_bytes();
        }
        self.0 = &self.0[ends.trailing_zeros() as usize / 8 + 1..];
        let bits = word & (ends ^ (ends - 1));
        let bits = bits & 0x007F_007F_007F_007F | (bits & 0x7F00_7F00_7F00_7F00) >> 1;
        let bits = bits & 0x0000_3FFF_0000_3FFF | (bits & 0x3FFF_0000_3FFF_0000) >> 2;
        Ok(bits & 0x0FFF_FFFF | (bits & 0x0FFF_FFFF_0000_0000) >> 4)
    }

    #[inline(never)]
    fn varint_by_bytes(&mut self) -> Parsed<u64> {
        let mut value = 0;
        for (index, &byte) in self.0.iter().take(VARINT_BYTES).enumerate() {
            value |= u64::from(byte & 0x7F) << (7 * index);
            if byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Ok(value);
            }
        }
        Err(if self.0.len() < VARINT_BYTES { cut_off() } else { damaged("a number has over 10 bytes") })
    }

    /// A field's number and its wire type.
    #[inline(always)]
    pub(super) fn tag(&mut self) -> Parsed<(u32, u8)> {
        match self.varint()? as u32 {
            ..8 => Err(damaged("a field has the number 0").with_hint(
                "a message that starts with a zero byte and a schema's id needs the format 'protobuf-confluent'",
            )),
            tag => Ok((tag >> 3, tag as u8 & 7)),
        }
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or_else(cut_off)?;
        self.0 = rest;
        Ok(*bytes)
    }

    /// Bytes with their length before them.
    #[inline(always)]
    pub(super) fn delimited(&mut self) -> Parsed<&'a [u8]> {
        let length = usize::try_from(self.varint()?).unwrap_or(usize::MAX);
        self.0.split_off(..length).ok_or_else(cut_off)
    }

    /// Passes over the value of the field whose tag has just been read.
    #[inline]
    pub(super) fn skip(&mut self, number: u32, wire: u8) -> Parsed {
        match wire {
            VARINT => self.varint().map(drop),
            FIXED_64 => self.array::<8>().map(drop),
            DELIMITED => self.delimited().map(drop),
            FIXED_32 => self.array::<4>().map(drop),
            GROUP_START => self.skip_group(number, 1),
            GROUP_END => Err(damaged("a group ends that has not started")),
            _ => Err(damaged("a field has an unknown wire type")),
        }
    }

    #[inline(never)]
    fn skip_group(&mut self, group: u32, depth: usize) -> Parsed {
        if depth > MAX_DEPTH {
            return Err(damaged(&format!("it is nested deeper than {MAX_DEPTH} levels")));
        }
        loop {
            match self.tag()? {
                (number, GROUP_END) if number == group => return Ok(()),
                (number, GROUP_START) => self.skip_group(number, depth + 1)?,
                (number, wire) => self.skip(number, wire)?,
            }
        }
    }
}

#[inline]
pub(super) fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

#[inline]
pub(super) fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

#[inline]
pub(super) fn write_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub(super) fn write_tag(out: &mut Vec<u8>, number: u32, wire: u8) {
    write_varint(out, u64::from(number) << 3 | u64::from(wire));
}

/// Appends what `write` does, with its length before it.
pub(super) fn write_delimited<E>(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    // Most lengths take one byte. A longer one moves what follows it.
    out.push(0);
    let start = out.len();
    write(out)?;
    let end = out.len();
    if end - start < 0x80 {
        out[start - 1] = (end - start) as u8;
    } else {
        write_varint(out, (end - start) as u64);
        let length_bytes = out.len() - end;
        out[start - 1..].rotate_right(length_bytes);
        out.remove(start - 1 + length_bytes);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_varint_of_any_length_is_read_whatever_follows_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let (value, mut bytes) = (random.u64(..) >> random.u32(..64), Vec::new());
            let after = Vec::from_iter((0..random.usize(..10)).map(|_| random.u8(..)));
            write_varint(&mut bytes, value);
            bytes.extend(&after);
            let mut input = WireInput(&bytes);
            assert_eq!((input.varint().unwrap(), input.0), (value, &*after));
        }
    }
}
