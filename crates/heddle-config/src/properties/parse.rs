//! One XML file and those that it includes, to a list of declarations.
//!
//! Like Hadoop, this goes by the local names of elements, and ignores how they are nested.

use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_model::Place;
use percent_encoding::percent_decode_str;
use xml::attribute::OwnedAttribute;
use xml::common::{Position, TextPosition};
use xml::reader::XmlEvent;

use super::shape::Shape;
use crate::diagnostic::quote;
use crate::files::Overlay;
use crate::markup::{self, DEEPEST_ELEMENT};
use crate::{Diagnostic, files, java};

const MOST_FILES: usize = 1000;
const DEEPEST_INCLUDE: usize = 16;
/// For all files together, and again for their text once entities are expanded.
const MOST_MIB: usize = 64;

pub(super) struct Declaration {
    pub name: String,
    /// `None` for an empty element, which leaves an earlier value in force.
    pub value: Option<String>,
    pub is_final: bool,
    pub place: Place,
}

pub(super) struct Parser<'a> {
    dir: &'a Path,
    overlay: &'a Overlay,
    /// Every file that has been read.
    pub paths: Vec<PathBuf>,
    /// The chain of includes that leads to the file in hand.
    open: Vec<PathBuf>,
    files: usize,
    bytes: usize,
    text: usize,
    declarations: Vec<Declaration>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Where the parser is in one file.
#[derive(Default)]
struct Cursor {
    depth: usize,
    text: String,
    name: Option<String>,
    name_place: Option<Place>,
    value: Option<String>,
    is_final: bool,
    includes: Vec<Include>,
    /// The depth of the fallback that is being passed over.
    skipping: Option<usize>,
}

enum Include {
    Read,
    /// This error stands unless a fallback comes.
    Missing(Diagnostic),
    FellBack,
}

impl<'a> Parser<'a> {
    pub fn new(dir: &'a Path, overlay: &'a Overlay) -> Parser<'a> {
        let (paths, open, declarations, diagnostics) = Default::default();
        Parser { dir, overlay, paths, open, files: 0, bytes: 0, text: 0, declarations, diagnostics }
    }

    pub fn parse(&mut self, path: &Path) -> Vec<Declaration> {
        if let Err(error) = self.file(path, None) {
            self.diagnostics.push(error);
        }
        take(&mut self.declarations)
    }

    fn file(&mut self, path: &Path, included_at: Option<&Place>) -> Result<(), Diagnostic> {
        let refuse = |reason: String| {
            let message = format!("cannot read {}: {reason}", path.display());
            Diagnostic::error(message).at(included_at.cloned())
        };
        let given = self.overlay.get(path);
        let real = path.canonicalize().or_else(|error| given.map(|_| path.to_owned()).ok_or(error));
        let real = real.map_err(|error| refuse(error.to_string()))?;
        if self.open.contains(&real) {
            return Err(refuse("it includes itself".into()).help("remove this include"));
        }
        if self.open.len() > DEEPEST_INCLUDE {
            return Err(refuse(format!("includes are nested more than {DEEPEST_INCLUDE} deep")));
        }
        if included_at.is_some() {
            self.files += 1;
            if self.files > MOST_FILES {
                return Err(refuse(format!("there are more than {MOST_FILES} includes")));
            }
        }
        let bytes = given.map_or_else(|| files::read(path).map(Arc::from), |own| Ok(own.clone()));
        let bytes = bytes.map_err(|error| refuse(error.to_string()))?;
        self.paths.push(path.to_owned());
        self.bytes += bytes.len();
        if self.bytes > MOST_MIB << 20 {
            return Err(refuse(format!("the files hold more than {MOST_MIB} MiB in all")));
        }
        self.open.push(real);
        let result = self.document(&bytes, path.into());
        self.open.pop();
        result
    }

    fn document(&mut self, bytes: &[u8], file: Arc<Path>) -> Result<(), Diagnostic> {
        let mut events = markup::events(bytes);
        let place = |position: TextPosition| {
            let line = u32::try_from(position.row + 1).unwrap_or(u32::MAX);
            Place::new(file.clone(), line)
        };
        let (mut cursor, mut shape) = (Cursor::default(), Shape::default());
        loop {
            let event = events
                .next()
                .map_err(|error| markup::malformed(&error, bytes, place(error.position())))?;
            let here = place(events.position());
            match event {
                XmlEvent::StartElement { name, attributes, .. } => {
                    self.count_text(attributes.iter().map(|a| a.value.len()).sum(), &here)?;
                    shape.start(&name.local_name, &attributes, &here);
                    self.start(&mut cursor, &name.local_name, &attributes, here)?;
                }
                XmlEvent::Characters(text) => {
                    self.count_text(text.len(), &here)?;
                    shape.text(&text, &here);
                    cursor.text += &text;
                }
                XmlEvent::EndElement { name } => {
                    shape.end();
                    self.end(&mut cursor, &name.local_name);
                }
                XmlEvent::Doctype { syntax } if declares_external_entity(&syntax) => {
                    let error = Diagnostic::error("Heddle does not read external XML entities");
                    return Err(error.at(Some(here)).help("use XInclude instead").unsupported());
                }
                XmlEvent::EndDocument => {
                    self.diagnostics.extend(shape.warnings);
                    return Ok(());
                }
                _ => {}
            }
        }
    }

    fn count_text(&mut self, length: usize, here: &Place) -> Result<(), Diagnostic> {
        self.text += length;
        if self.text > MOST_MIB << 20 {
            // The next file gets a budget of its own rather than the blame for this one.
            self.text = 0;
            let message = format!("XML entities expand to more than {MOST_MIB} MiB of text");
            return Err(Diagnostic::error(message).at(Some(here.clone())));
        }
        Ok(())
    }

    fn start(
        &mut self,
        cursor: &mut Cursor,
        element: &str,
        attributes: &[OwnedAttribute],
        here: Place,
    ) -> Result<(), Diagnostic> {
        cursor.depth += 1;
        if cursor.depth > DEEPEST_ELEMENT {
            let message = format!("elements are nested more than {DEEPEST_ELEMENT} deep");
            return Err(Diagnostic::error(message).at(Some(here)));
        }
        let attribute = |name: &str| {
            attributes.iter().find(|a| a.name.local_name == name).map(|a| a.value.clone())
        };
        match element {
            _ if cursor.skipping.is_some() => {}
            "property" => {
                (cursor.name, cursor.value) = (attribute("name"), attribute("value"));
                cursor.is_final = attribute("final").as_deref() == Some("true");
                cursor.name_place = Some(here);
            }
            "name" => (cursor.text, cursor.name_place) = (String::new(), Some(here)),
            "value" | "final" => cursor.text.clear(),
            "include" => cursor.includes.push(match attribute("href") {
                Some(href) => self.include(&href, here)?,
                None => Include::Read,
            }),
            "fallback" => match cursor.includes.last_mut() {
                Some(include @ Include::Missing(_)) => *include = Include::FellBack,
                _ => cursor.skipping = Some(cursor.depth),
            },
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, cursor: &mut Cursor, element: &str) {
        let depth = cursor.depth;
        cursor.depth -= 1;
        match element {
            _ if cursor.skipping == Some(depth) => cursor.skipping = None,
            _ if cursor.skipping.is_some() => {}
            "name" if !cursor.text.is_empty() => {
                cursor.name = Some(java::trim(&take(&mut cursor.text)).to_owned());
            }
            "value" if !cursor.text.is_empty() => cursor.value = Some(take(&mut cursor.text)),
            "final" => cursor.is_final = cursor.text == "true",
            "include" => {
                if let Some(Include::Missing(error)) = cursor.includes.pop() {
                    self.diagnostics.push(error);
                }
            }
            "property" => {
                if let Some((name, place)) = cursor.name.take().zip(cursor.name_place.take()) {
                    let (value, is_final) = (cursor.value.take(), cursor.is_final);
                    self.declarations.push(Declaration { name, value, is_final, place });
                }
            }
            _ => {}
        }
    }

    /// A relative `href` starts at the conf directory, even in a file that is elsewhere.
    fn include(&mut self, href: &str, here: Place) -> Result<Include, Diagnostic> {
        let path = match href.strip_prefix("file:") {
            Some(url) => {
                let path = url.strip_prefix("//localhost").unwrap_or(url);
                self.dir.join(&*percent_decode_str(path).decode_utf8_lossy())
            }
            None if href.contains("://") => {
                let message = format!("Heddle includes only local files, not {}", quote(href));
                let help = "copy the file into the conf directory and include it by name";
                return Err(Diagnostic::error(message).at(Some(here)).help(help).unsupported());
            }
            None => self.dir.join(href),
        };
        if matches!(path.try_exists(), Ok(false)) {
            let message = format!("the included file {} does not exist", path.display());
            let help = "correct the href, or make the include optional with <xi:fallback/>";
            return Ok(Include::Missing(Diagnostic::error(message).at(Some(here)).help(help)));
        }
        self.file(&path, Some(&here)).map(|()| Include::Read)
    }
}

/// The XML parser would leave such an entity empty, and with it any settings that it holds.
fn declares_external_entity(doctype: &str) -> bool {
    doctype.split("<!ENTITY").skip(1).any(|entity| {
        entity.split_whitespace().take(3).any(|word| word == "SYSTEM" || word == "PUBLIC")
    })
}
