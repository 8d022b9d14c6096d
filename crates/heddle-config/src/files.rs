//! Reading a file that a configuration names, which may be anything.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What is to be read in place of these files. No bytes stand for no file.
pub(crate) type Overlay = BTreeMap<PathBuf, Arc<[u8]>>;

const LARGEST_FILE_MIB: u64 = 32;

/// Reads a regular file of a bounded size.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take((LARGEST_FILE_MIB << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE_MIB << 20 {
        return Err(io::Error::other(format!("it is larger than {LARGEST_FILE_MIB} MiB")));
    }
    Ok(bytes)
}

pub(crate) fn text_of(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    Ok(text_of(&read(path)?))
}
