//! An argument vector as the shell text of a launch context.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};

/// Linux takes 128 KiB in one argument, and a node gives the whole text to `bash -c`.
const LONGEST: usize = 120 * 1024;

/// A node replaces markers such as `{{` and `<LOG_DIR>` in the text, and then two shells read it,
/// the first inside double quotes. `$'\x..'` comes through all three as it was.
fn quote(word: &OsString) -> String {
    let escape = |&byte: &u8| match byte {
        b'-' | b'.' | b'/' | b'_' | b'=' | b',' | b':' | b'+' | b'@' => {
            char::from(byte).to_string()
        }
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    format!("$'{}'", word.as_bytes().iter().map(escape).collect::<String>())
}

pub fn command_line(words: &[OsString]) -> Result<String> {
    let words: Vec<String> = words.iter().map(quote).collect();
    let line = format!("exec -- {} 1>'<LOG_DIR>/stdout' 2>'<LOG_DIR>/stderr'", words.join(" "));
    ensure!(
        line.len() <= LONGEST,
        "the command is too long to launch; put it in a script and run that"
    );
    Ok(line)
}
