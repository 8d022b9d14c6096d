//! Reads protobuf in place, for the messages that come once for each container or each call.
//!
//! Only the usual layout is read here. A reader gives whatever else it meets to prost, which alone
//! decides what is malformed.

use crate::writer::{DELIMITED, VARINT, key};

/// What is left of a message. Each method gives `None` for anything unusual.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return (shift < 63 || byte < 2).then_some(value);
            }
        }
        None
    }

    #[inline]
    pub fn delimited(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.varint()?).ok()?;
        self.0.split_off(..length)
    }

    /// A field's key and, if it is delimited, its bytes.
    #[inline]
    pub fn next(&mut self) -> Option<(u8, &'a [u8])> {
        let key = *self.0.split_off_first().filter(|key| **key < 0x80)?;
        match key & 7 {
            VARINT => self.varint().map(|_| (key, &[][..])),
            DELIMITED => Some((key, self.delimited()?)),
            _ => None,
        }
    }

    #[inline]
    pub fn expect(&mut self, key: u8) -> Option<()> {
        (*self.0.split_off_first()? == key).then_some(())
    }

    #[inline]
    pub fn message(&mut self, key: u8) -> Option<Fields<'a>> {
        self.expect(key)?;
        self.delimited().map(Fields)
    }

    #[inline]
    pub fn int64(&mut self, number: u8) -> Option<u64> {
        self.expect(key(number, VARINT))?;
        self.varint().filter(|value| i64::try_from(*value).is_ok())
    }

    #[inline]
    pub fn int32(&mut self, number: u8) -> Option<u32> {
        i32::try_from(self.int64(number)?).ok().map(i32::cast_unsigned)
    }

    #[inline]
    pub fn text(&mut self, number: u8) -> Option<&'a str> {
        str::from_utf8(self.message(key(number, DELIMITED))?.0).ok()
    }
}
