//! Text that a record is expected to have.

const WORD: usize = size_of::<u128>();

pub(super) struct Literal {
    text: Box<[u8]>,
    /// The first 16 bytes, and a mask of those that there are.
    head: u128,
    mask: u128,
}

impl Literal {
    pub(super) fn new(text: &[u8]) -> Self {
        let (mut head, mut mask) = ([0; WORD], [0; WORD]);
        let length = text.len().min(WORD);
        head[..length].copy_from_slice(&text[..length]);
        mask[..length].fill(0xFF);
        Self { text: text.into(), head: u128::from_le_bytes(head), mask: u128::from_le_bytes(mask) }
    }

    #[inline(always)]
    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    /// Names are short, so a call to `memcmp` would cost more than the comparison.
    #[inline(always)]
    pub(super) fn starts(&self, text: &[u8]) -> bool {
        match text.first_chunk() {
            Some(&head) if u128::from_le_bytes(head) & self.mask != self.head => false,
            Some(_) if self.text.len() <= WORD => true,
            Some(_) => text.get(..self.text.len()).is_some_and(|text| {
                let mut middle =
                    text[WORD..].as_chunks::<WORD>().0.iter().zip(self.text[WORD..].as_chunks().0);
                text.last_chunk::<WORD>() == self.text.last_chunk() && middle.all(|(a, b)| a == b)
            }),
            None => text.starts_with(&self.text),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let literal: Vec<u8> = (0..random.usize(1..70)).map(|_| random.u8(..3)).collect();
            let mut text = [&literal[..], &[0; 20]].concat();
            let changed = random.usize(..text.len());
            text[changed] = random.u8(..3);
            text.truncate(text.len().saturating_sub(random.usize(..24)));
            assert_eq!(super::Literal::new(&literal).starts(&text), text.starts_with(&literal));
        }
    }
}
