//! Properties as a file that Hadoop reads.

use xml::escape::{escape_str_attribute, escape_str_pcdata};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub key: &'a str,
    pub value: &'a str,
    /// A comment to write above the property.
    pub comment: Option<&'a str>,
}

impl<'a> Entry<'a> {
    pub fn new(key: &'a str, value: &'a str) -> Entry<'a> {
        Entry { key, value, comment: None }
    }

    pub fn comment(self, comment: &'a str) -> Entry<'a> {
        Entry { comment: Some(comment), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the property {key:?} has the character {character:?}, which an XML file cannot hold")]
pub struct UnwritableError {
    pub key: String,
    pub character: char,
}

/// A Hadoop XML file from which the same keys and raw values read back.
pub fn to_xml<'a>(entries: impl IntoIterator<Item = Entry<'a>>) -> Result<String, UnwritableError> {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration>\n");
    for Entry { key, value, comment } in entries {
        let mut characters = [key, value, comment.unwrap_or("")].into_iter().flat_map(str::chars);
        if let Some(character) = characters.find(|c| !xml::common::is_xml10_char(*c)) {
            return Err(UnwritableError { key: key.to_owned(), character });
        }
        if let Some(comment) = comment {
            // A comment cannot hold two hyphens in a row, and one pass leaves a pair of three.
            let comment = comment.replace("--", "- -").replace("--", "- -");
            xml += &format!("\n  <!-- {} -->\n", comment.replace('\n', "\n       "));
        }
        xml += &match value {
            // An empty element would read as unset.
            "" => format!("  <property name=\"{}\" value=\"\"/>\n", escape_str_attribute(key)),
            _ => format!(
                "  <property>\n    <name>{}</name>\n    <value>{}</value>\n  </property>\n",
                element_text(key),
                element_text(value)
            ),
        };
    }
    Ok(xml + "</configuration>\n")
}

/// A parser turns a bare carriage return into a line feed.
fn element_text(text: &str) -> String {
    escape_str_pcdata(text).replace('\r', "&#xD;")
}
