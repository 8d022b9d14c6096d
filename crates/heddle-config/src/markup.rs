//! The XML parser, with the limits that hold for every file.

use heddle_model::Place;
use xml::common::Position;
use xml::reader::{Error, ErrorKind, EventReader, ParserConfig};

use crate::Diagnostic;
use crate::render::may_be_secret;

pub(crate) const DEEPEST_ELEMENT: usize = 64;
const LONGEST_TEXT: usize = 4 << 20;

pub(crate) fn events(bytes: &[u8]) -> EventReader<&[u8]> {
    ParserConfig::new()
        .whitespace_to_characters(true)
        .cdata_to_characters(true)
        .coalesce_characters(false)
        .allow_multiple_root_elements(false)
        .max_attributes(32)
        .max_attribute_length(LONGEST_TEXT)
        .max_data_length(LONGEST_TEXT)
        .create_reader(bytes)
}

/// `bytes` are those that were parsed.
pub(crate) fn malformed(error: &Error, bytes: &[u8], place: Place) -> Diagnostic {
    let text = error.to_string();
    let reason = text.strip_prefix(&error.position().to_string()).unwrap_or(&text);
    let lines = Vec::from_iter(String::from_utf8_lossy(bytes).lines().map(str::to_owned));
    let mut message = format!("{} is not well-formed XML", place.file().display());
    // The parser's reason quotes the text at which it has stopped.
    if !may_be_secret(&lines, error.position().row as usize) {
        message += &format!(":{reason}");
    }
    let help = match error.kind() {
        ErrorKind::Utf8(_) | ErrorKind::Io(_) => "save it as UTF-8, or declare its encoding",
        _ if reason.contains("root element") => {
            "write XML, with everything inside one top element and remarks inside <!-- -->"
        }
        _ => "close each element by its own name, and write & as &amp; and < as &lt;",
    };
    Diagnostic::error(message).at(Some(place)).help(help)
}
