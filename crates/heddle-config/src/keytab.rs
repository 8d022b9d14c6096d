//! Which principals a keytab has keys for. The keys themselves are passed over.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use crate::files;

/// The version that every tool of this century writes. Its numbers are big-endian.
const VERSION: &[u8] = &[5, 2];

pub fn read_keytab(path: &Path) -> io::Result<BTreeSet<String>> {
    let not_a_keytab = || io::Error::new(io::ErrorKind::InvalidData, "it is not a keytab");
    keytab_principals(&files::read(path)?).ok_or_else(not_a_keytab)
}

/// Each as `NAME/HOST@REALM`. Gives `None` if the bytes are no keytab.
pub fn keytab_principals(bytes: &[u8]) -> Option<BTreeSet<String>> {
    let (mut rest, mut principals) = (bytes.strip_prefix(VERSION)?, BTreeSet::new());
    while let Some((size, after)) = rest.split_first_chunk() {
        rest = after;
        let size = i32::from_be_bytes(*size);
        let entry = rest.split_off(..size.unsigned_abs() as usize)?;
        match size {
            0 => break,
            // An entry that has been removed leaves a hole.
            ..0 => {}
            _ => _ = principals.insert(principal(entry)?),
        }
    }
    Some(principals)
}

fn principal(mut entry: &[u8]) -> Option<String> {
    let parts = take_count(&mut entry)?;
    let mut take_text = || {
        let length = take_count(&mut entry)?;
        Some(String::from_utf8_lossy(entry.split_off(..length)?))
    };
    let realm = take_text()?;
    let parts: Option<Vec<_>> = (0..parts).map(|_| take_text()).collect();
    Some(format!("{}@{realm}", parts?.join("/")))
}

fn take_count(bytes: &mut &[u8]) -> Option<usize> {
    Some(u16::from_be_bytes(bytes.split_off(..2)?.try_into().ok()?).into())
}
