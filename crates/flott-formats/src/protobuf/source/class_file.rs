//! Reads the descriptor out of a class that protoc generated, with no JVM.
//!
//! A `.proto` file's *outer class* has the file's serialised descriptor as string constants, with a character for each
//! byte. Its initialiser stores them in a new array, one after another, and calls the outer class of each import.

use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;

/// The JVM's instructions.
const ICONST_0: u8 = 0x03;
const ICONST_5: u8 = 0x08;
const BIPUSH: u8 = 0x10;
const SIPUSH: u8 = 0x11;
const LDC: u8 = 0x12;
const LDC_W: u8 = 0x13;
const AASTORE: u8 = 0x53;
const DUP: u8 = 0x59;

/// An entry of the constant pool.
#[derive(Clone, Copy)]
enum Constant<'a> {
    Utf8(&'a [u8]),
    /// With the index of its name.
    Class(u16),
    /// With the index of its text.
    String(u16),
    Other,
}

pub(super) struct ClassFile<'a> {
    constants: Vec<Constant<'a>>,
    /// All that follows the constant pool, with the methods' code.
    body: &'a [u8],
}

impl<'a> ClassFile<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut rest = bytes.strip_prefix(b"\xCA\xFE\xBA\xBE")?.get(4..)?;
        let count = usize::from(short(&mut rest)?);
        let mut constants = vec![Constant::Other];
        while constants.len() < count {
            let (constant, skipped, slots) = match rest.split_off_first()? {
                1 => {
                    let length = short(&mut rest)?.into();
                    (Constant::Utf8(rest.get(..length)?), length, 1)
                }
                7 => (Constant::Class(short(&mut rest)?), 0, 1),
                8 => (Constant::String(short(&mut rest)?), 0, 1),
                16 | 19 | 20 => (Constant::Other, 2, 1),
                15 => (Constant::Other, 3, 1),
                3 | 4 | 9..=12 | 17 | 18 => (Constant::Other, 4, 1),
                5 | 6 => (Constant::Other, 8, 2),
                _ => return None,
            };
            rest = rest.get(skipped..)?;
            constants.extend(std::iter::repeat_n(constant, slots));
        }
        Some(Self { constants, body: rest })
    }

    /// The classes that it mentions, with `/` in their names.
    pub(super) fn classes(&self) -> impl Iterator<Item = &'a str> {
        self.constants.iter().filter_map(|constant| match constant {
            Constant::Class(name) => str::from_utf8(self.utf8(*name)?).ok(),
            _ => None,
        })
    }

    /// The descriptor, if this is an outer class.
    pub(super) fn descriptor(&self) -> Option<FileDescriptorProto> {
        memchr::memmem::find_iter(self.body, &[DUP, ICONST_0]).find_map(|start| {
            let (mut code, mut bytes) = (&self.body[start..], Vec::new());
            let mut index = 0;
            while let Some(part) = self.stored_string(&mut code, index) {
                bytes.extend(latin_1(part)?);
                index += 1;
                if bytes.len() as u64 > super::MAX_FILE_BYTES {
                    return None;
                }
            }
            // The names of a message's fields are stored in the same way. A descriptor starts with its name's tag.
            bytes.starts_with(b"\n").then(|| FileDescriptorProto::decode(&bytes[..]).ok())?
        })
    }

    /// The constant that `code` starts by storing at `index` of an array.
    fn stored_string(&self, code: &mut &[u8], index: u16) -> Option<&'a [u8]> {
        let byte = |code: &mut &[u8]| code.split_off_first().copied();
        byte(code).filter(|&instruction| instruction == DUP)?;
        let position = match byte(code)? {
            small @ ICONST_0..=ICONST_5 => (small - ICONST_0).into(),
            BIPUSH => byte(code)?.into(),
            SIPUSH => short(code)?,
            _ => return None,
        };
        let constant = match byte(code)? {
            LDC => byte(code)?.into(),
            LDC_W => short(code)?,
            _ => return None,
        };
        match self.constants.get(usize::from(constant))? {
            Constant::String(text) if position == index && byte(code)? == AASTORE => self.utf8(*text),
            _ => None,
        }
    }

    fn utf8(&self, index: u16) -> Option<&'a [u8]> {
        if let Constant::Utf8(bytes) = self.constants.get(usize::from(index))? { Some(bytes) } else { None }
    }
}

fn short(bytes: &mut &[u8]) -> Option<u16> {
    Some(u16::from_be_bytes(bytes.split_off(..2)?.try_into().ok()?))
}

/// The characters of a string in the JVM's UTF-8, if each is a byte. There, zero takes two bytes too.
fn latin_1(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(&first) = text.split_off_first() {
        bytes.push(match first {
            ..0x80 => first,
            0xC0..=0xC3 => first << 6 | text.split_off_first()? & 0x3F,
            _ => return None,
        });
    }
    Some(bytes)
}
