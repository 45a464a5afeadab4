//! Matching an object's members to a row's fields.

use hashbrown::HashMap;

use super::cursor::Cursor;
use super::literal::Literal;
use crate::fault::Parsed;
use flott_table::types::Field;

/// No more spellings are learnt than this, so that data with ever new names cannot fill memory.
const MAX_SPELLINGS: usize = 4096;
const MAX_SPELLING_BYTES: usize = 256;

/// Learns which member follows which. Records mostly repeat their order, and then a name costs one comparison.
#[derive(Default)]
pub(crate) struct Keys {
    fields: HashMap<String, usize>,
    /// The first stands for the start of an object.
    spellings: Vec<Spelling>,
    by_text: HashMap<Box<str>, usize>,
}

/// A name as it is written, from its quote to its colon.
struct Spelling {
    text: Literal,
    field: Option<usize>,
    /// The spelling that last came after this one.
    successor: usize,
}

impl Spelling {
    fn new(text: &[u8], field: Option<usize>) -> Self {
        Self { text: Literal::new(text), field, successor: 0 }
    }
}

impl Keys {
    pub(crate) fn new(fields: &[Field]) -> Self {
        let fields = fields.iter().enumerate().map(|(index, field)| (field.name.clone(), index)).collect();
        Self { fields, spellings: vec![Spelling::new(b"", None)], by_text: HashMap::new() }
    }

    /// Reads a member's name and returns its field. `previous` is zero at the start of an object.
    #[inline]
    pub(crate) fn read(&mut self, cursor: &mut Cursor<'_>, previous: &mut usize) -> Parsed<Option<usize>> {
        cursor.peek();
        let guess = self.spellings[*previous].successor;
        let spelling = &self.spellings[guess];
        if guess == 0 || !spelling.text.starts(cursor.rest()) {
            return self.read_unexpected(cursor, previous);
        }
        cursor.advance(spelling.text.text().len());
        *previous = guess;
        Ok(spelling.field)
    }

    fn read_unexpected(&mut self, cursor: &mut Cursor<'_>, previous: &mut usize) -> Parsed<Option<usize>> {
        let start = *cursor;
        let name = cursor.key()?;
        let text = cursor.since(start);
        let index = match self.by_text.get(text) {
            Some(&index) => index,
            None => {
                let field = self.fields.get(name.text(&mut String::new())).copied();
                if self.spellings.len() > MAX_SPELLINGS || text.len() > MAX_SPELLING_BYTES {
                    return Ok(field);
                }
                self.by_text.insert(text.into(), self.spellings.len());
                self.spellings.push(Spelling::new(text.as_bytes(), field));
                self.spellings.len() - 1
            }
        };
        self.spellings[*previous].successor = index;
        *previous = index;
        Ok(self.spellings[index].field)
    }
}
