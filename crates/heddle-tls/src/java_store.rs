//! The layout that JKS and JCEKS files share.

use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;

use crate::FormatError::{self, Damaged};
use crate::key_protection::utf16;

const DIGEST_LENGTH: usize = 20;
/// What comes before the length of the first byte array in a serialized Java object.
const FIRST_ARRAY: &[u8] =
    b"\x75\x72\x00\x02[B\xac\xf3\x17\xf8\x06\x08\x54\xe0\x02\x00\x00\x78\x70";
const ARRAY: u8 = 0x75;
const STRING: u8 = 0x74;
const REFERENCE: u8 = 0x71;

pub(crate) enum Entry {
    /// The key is an `EncryptedPrivateKeyInfo`.
    Key {
        protected: Vec<u8>,
        chain: Vec<Vec<u8>>,
    },
    Certificate(Vec<u8>),
    Secret {
        parameters: Vec<u8>,
        sealed: Vec<u8>,
    },
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], FormatError> {
        self.0.split_off(..length).ok_or(Damaged)
    }

    /// A big-endian number of so many bytes.
    fn number(&mut self, width: usize) -> Result<usize, FormatError> {
        Ok(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// The bytes after a length of so many bytes.
    fn counted(&mut self, width: usize) -> Result<&'a [u8], FormatError> {
        let length = self.number(width)?;
        self.take(length)
    }

    fn certificate(&mut self, version: usize) -> Result<Vec<u8>, FormatError> {
        if version == 2 {
            // This is the type, which is always X.509.
            self.counted(2)?;
        }
        Ok(self.counted(4)?.to_vec())
    }

    fn first_array(&mut self) -> Result<&'a [u8], FormatError> {
        let start = self.0.windows(FIRST_ARRAY.len()).position(|part| part == FIRST_ARRAY);
        self.take(start.ok_or(Damaged)? + FIRST_ARRAY.len())?;
        self.counted(4)
    }

    /// A serialized `SealedObject`, whose fields are two byte arrays and two names of algorithms.
    fn sealed_object(&mut self) -> Result<Entry, FormatError> {
        let parameters = self.first_array()?.to_vec();
        if !self.take(6)?.starts_with(&[ARRAY, REFERENCE]) {
            return Err(Damaged);
        }
        let sealed = self.counted(4)?.to_vec();
        for _ in 0..2 {
            match self.take(1)? {
                [STRING] => self.counted(2)?,
                [REFERENCE] => self.take(4)?,
                _ => return Err(Damaged),
            };
        }
        Ok(Entry::Secret { parameters, sealed })
    }

    fn entry(&mut self, version: usize) -> Result<(String, Entry), FormatError> {
        let (tag, alias) = (self.number(4)?, String::from_utf8_lossy(self.counted(2)?));
        let _date = self.take(8)?;
        let entry = match tag {
            1 => {
                let protected = self.counted(4)?.to_vec();
                let chain = (0..self.number(4)?).map(|_| self.certificate(version));
                Entry::Key { protected, chain: chain.collect::<Result<_, _>>()? }
            }
            2 => Entry::Certificate(self.certificate(version)?),
            3 => self.sealed_object()?,
            _ => return Err(Damaged),
        };
        Ok((alias.into_owned(), entry))
    }
}

/// Returns the entries with their aliases. As in Java, the file's digest is checked only if there
/// is a password.
pub(crate) fn read(
    file: &[u8],
    password: Option<&str>,
) -> Result<Vec<(String, Entry)>, FormatError> {
    let mut cursor = Cursor(file);
    let (_magic, version) = (cursor.take(4)?, cursor.number(4)?);
    if !(1..=2).contains(&version) {
        return Err(Damaged);
    }
    let entries = (0..cursor.number(4)?).map(|_| cursor.entry(version));
    let entries = entries.collect::<Result<_, _>>()?;
    let content = &file[..file.len() - cursor.0.len()];
    let digest = cursor.take(DIGEST_LENGTH)?;
    if let Some(password) = password {
        let expected = Sha1::new_with_prefix(utf16(password)).chain_update("Mighty Aphrodite");
        if !bool::from(expected.chain_update(content).finalize()[..].ct_eq(digest)) {
            return Err(FormatError::WrongPassword);
        }
    }
    Ok(entries)
}

/// The key's bytes in a serialized `SecretKeySpec`.
pub(crate) fn secret_key(serialized: &[u8]) -> Result<&[u8], FormatError> {
    Cursor(serialized).first_array()
}
