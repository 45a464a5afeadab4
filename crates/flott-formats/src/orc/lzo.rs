//! LZO1X. `lzokay-native` panics on a damaged block, and writes blocks that Flink cannot read.
//!
//! A block is a series of instructions. Each copies earlier output and then up to three bytes of input, or else copies
//! a longer stretch of input. What a code below 16 means depends on how much input the instruction before it copied.

/// The distance past which a copy takes another instruction.
const FAR: usize = 16 << 10;

struct Block<'a> {
    input: &'a [u8],
    output: Vec<u8>,
}

impl Block<'_> {
    fn byte(&mut self) -> Option<usize> {
        self.input.split_off_first().map(|&byte| byte.into())
    }

    fn word(&mut self) -> Option<usize> {
        Some(self.byte()? | (self.byte()? << 8))
    }

    /// The bits of `code` under `mask`. If they are zero, the length is greater and follows.
    fn length(&mut self, code: usize, mask: usize) -> Option<usize> {
        if code & mask != 0 {
            return Some(code & mask);
        }
        let zeros = self.input.iter().position(|&byte| byte != 0)?;
        self.input = &self.input[zeros..];
        Some(mask + 255 * zeros + self.byte()?)
    }

    fn copy_input(&mut self, length: usize) -> Option<usize> {
        self.output.extend_from_slice(self.input.split_off(..length)?);
        Some(length)
    }
}

/// `None` if the block is damaged, or holds more than `limit` bytes.
pub(super) fn decompress(input: &[u8], limit: usize) -> Option<Vec<u8>> {
    let (mut block, mut copied) = (Block { input, output: Vec::new() }, 0);
    if *input.first()? > 17 {
        let length = block.byte()? - 17;
        copied = block.copy_input(length)?;
    }
    loop {
        let code = block.byte()?;
        let (length, distance, literals) = match (code, copied) {
            (..16, 0) => {
                let length = block.length(code, 15)? + 3;
                copied = block.copy_input(length)?;
                continue;
            }
            (..16, 1..4) => (2, (block.byte()? << 2) + (code >> 2) + 1, code),
            (..16, _) => (3, (block.byte()? << 2) + (code >> 2) + 2049, code),
            (16..32, _) => {
                let (length, word) = (block.length(code, 7)? + 2, block.word()?);
                match ((code & 8) << 11) + (word >> 2) {
                    0 => return block.input.is_empty().then_some(block.output),
                    distance => (length, FAR + distance, word),
                }
            }
            (32..64, _) => {
                let (length, word) = (block.length(code, 31)? + 2, block.word()?);
                (length, (word >> 2) + 1, word)
            }
            _ => ((code >> 5) + 1, (block.byte()? << 3) + ((code >> 2) & 7) + 1, code),
        };
        let start =
            block.output.len().checked_sub(distance).filter(|_| block.output.len() + length <= limit)?;
        // The stretch may reach into its own copy.
        for at in start..start + length {
            block.output.push(block.output[at]);
        }
        copied = block.copy_input(literals & 3)?;
    }
}

/// Takes the first match of four bytes that it finds, and uses only the instruction for near ones.
pub(super) fn compress(input: &[u8]) -> Option<Vec<u8>> {
    // The first and the last bytes are copied from the input, as by Java's writer.
    let end = input.len().checked_sub(12).filter(|&end| end >= 4)?;
    let (mut out, mut seen) = (Vec::new(), vec![0; 1 << 12]);
    let (mut done, mut at) = (0, 4);
    while at < end {
        let hash = u32::from_le_bytes(*input[at..].first_chunk()?).wrapping_mul(0x9e37_79b1) >> 20;
        let earlier = std::mem::replace(&mut seen[hash as usize], at);
        let pairs = input[at..end].iter().zip(&input[earlier..]);
        let length = if at - earlier > FAR { 0 } else { pairs.take_while(|(a, b)| a == b).count() };
        if length < 4 {
            at += 1;
            continue;
        }
        put_literals(&input[done..at], &mut out);
        put_length(32, 31, length - 2, &mut out);
        out.extend((((at - earlier - 1) << 2) as u16).to_le_bytes());
        at += length;
        done = at;
    }
    put_literals(&input[done..], &mut out);
    out.extend([17, 0, 0]);
    Some(out)
}

fn put_length(code: u8, mask: usize, length: usize, out: &mut Vec<u8>) {
    let Some(beyond) = length.checked_sub(mask + 1) else { return out.push(code | length as u8) };
    out.push(code);
    out.resize(out.len() + beyond / 255, 0);
    out.push((beyond % 255 + 1) as u8);
}

/// A few are counted in the copy before them.
fn put_literals(literals: &[u8], out: &mut Vec<u8>) {
    match (literals.len(), &mut out[..]) {
        (few @ ..4, [.., distance, _]) => *distance |= few as u8,
        (length, _) => put_length(0, 15, length - 3, out),
    }
    out.extend_from_slice(literals);
}
