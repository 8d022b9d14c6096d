//! The numbers and strings of Hadoop's `Writable` formats.

/// A number above 127 starts with this less the count of its big-endian bytes.
const LONG_NUMBER: u8 = 0x90;
/// A number below -112 does the same from here, and its bytes are inverted.
const LONG_NEGATIVE_NUMBER: u8 = 0x88;

/// Why bytes are not in the format that they should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub(crate) &'static str);

pub(crate) fn put_number(out: &mut Vec<u8>, number: usize) {
    if number < 0x80 {
        return out.push(number as u8);
    }
    let bytes = number.to_be_bytes();
    let significant = &bytes[number.leading_zeros() as usize / 8..];
    out.push(LONG_NUMBER - significant.len() as u8);
    out.extend(significant);
}

pub(crate) fn put_items(out: &mut Vec<u8>, items: &[&[u8]]) {
    for item in items {
        put_number(out, item.len());
        out.extend(*item);
    }
}

/// The bytes that are left to read.
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..count).ok_or(Malformed("the bytes end too soon"))
    }

    fn big_endian(&mut self, length: u8) -> Result<i64, Malformed> {
        let bytes = self.take(length.into())?;
        Ok(bytes.iter().fold(0, |number, byte| (number << 8) | i64::from(*byte)))
    }

    /// A number of four bytes.
    pub fn fixed(&mut self) -> Result<i32, Malformed> {
        Ok(self.big_endian(4)? as i32)
    }

    /// A number of as many bytes as it needs.
    pub fn long(&mut self) -> Result<i64, Malformed> {
        match self.take(1)?[0] {
            first @ 0x80..LONG_NEGATIVE_NUMBER => {
                Ok(!self.big_endian(LONG_NEGATIVE_NUMBER - first)?)
            }
            first @ LONG_NEGATIVE_NUMBER..LONG_NUMBER => self.big_endian(LONG_NUMBER - first),
            small => Ok(small.cast_signed().into()),
        }
    }

    pub fn int(&mut self) -> Result<i32, Malformed> {
        self.long()?.try_into().or(Err(Malformed("a number is too large")))
    }

    pub fn count(&mut self) -> Result<usize, Malformed> {
        self.int()?.try_into().or(Err(Malformed("a length is negative")))
    }

    pub fn item(&mut self) -> Result<Vec<u8>, Malformed> {
        let length = self.count()?;
        Ok(self.take(length)?.to_vec())
    }

    pub fn text(&mut self) -> Result<String, Malformed> {
        String::from_utf8(self.item()?).or(Err(Malformed("a name is not UTF-8")))
    }
}
