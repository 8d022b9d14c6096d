//! An allocation file or a list of hosts as a tree of elements that know their lines.

use heddle_model::{Origin, Place};
use xml::common::{Position, TextPosition};
use xml::reader::XmlEvent;

use crate::diagnostic::quote;
use crate::reader::Reader;
use crate::{Diagnostic, markup};

/// Far more than the settings of the most queues that a tree may have.
const MOST_ELEMENTS: usize = 1_000_000;

pub(crate) struct Element {
    pub name: String,
    attributes: Vec<(String, String)>,
    /// The text inside the element, not trimmed.
    pub text: String,
    pub children: Vec<Element>,
    pub place: Place,
}

impl Element {
    /// `start` is where the first line of `bytes` is.
    pub fn parse(bytes: &[u8], start: &Place, top_name: &str) -> Result<Element, Diagnostic> {
        let place = |position: TextPosition| {
            let line = u32::try_from(position.row).unwrap_or(u32::MAX).saturating_add(start.line());
            Place::new(start.file().clone(), line)
        };
        let mut events = markup::events(bytes);
        let (mut open, mut count, mut top) = (Vec::<Element>::new(), 0, None);
        loop {
            let event = events
                .next()
                .map_err(|error| markup::malformed(&error, bytes, place(error.position())))?;
            let here = place(events.position());
            let refuse = |message: &str| Diagnostic::error(message).at(Some(here.clone()));
            match event {
                XmlEvent::StartElement { name, attributes, .. } => {
                    count += 1;
                    if open.len() == markup::DEEPEST_ELEMENT || count > MOST_ELEMENTS {
                        return Err(refuse(&format!(
                            "there are more than {MOST_ELEMENTS} elements, or they are nested \
                             more than {} deep",
                            markup::DEEPEST_ELEMENT,
                        )));
                    }
                    let attributes = attributes.into_iter().map(|a| (a.name.local_name, a.value));
                    open.push(Element {
                        name: name.local_name,
                        attributes: attributes.collect(),
                        text: String::new(),
                        children: Vec::new(),
                        place: here,
                    });
                }
                XmlEvent::Characters(text) => {
                    open.last_mut().into_iter().for_each(|element| element.text += &text);
                }
                XmlEvent::EndElement { .. } => {
                    let mut element = open.pop().expect("the parser has matched the tags");
                    element.attributes.shrink_to_fit();
                    element.children.shrink_to_fit();
                    match open.last_mut() {
                        Some(parent) => parent.children.push(element),
                        None => top = Some(element),
                    }
                }
                XmlEvent::Doctype { .. } => {
                    return Err(refuse("this file may have no DOCTYPE").help("remove it"));
                }
                XmlEvent::EndDocument => {
                    let top = top.filter(|top| top.name == top_name);
                    let error = Diagnostic::error(format!("the top element is not <{top_name}>"));
                    let help = format!("put all the rest between <{top_name}> and </{top_name}>");
                    return top.ok_or_else(|| error.at(Some(start.clone())).help(help));
                }
                _ => {}
            }
        }
    }

    /// The attribute's value, which is empty if it is absent.
    pub fn attribute(&self, name: &str) -> &str {
        self.attributes.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    /// Warns of attributes other than the `known`, and of text between the children.
    pub fn check_markup(&self, reader: &Reader, known: &[&str]) {
        let origin =
            Origin { key: format!("<{}>", self.name).into(), place: Some(self.place.clone()) };
        for (name, _) in self.attributes.iter().filter(|(name, _)| !known.contains(&name.as_str()))
        {
            let help = match crate::nearest(name, known.iter().copied()) {
                Some(near) => format!("did you mean {near}?"),
                None => format!("it takes only {}; settings are elements", known.join(", ")),
            };
            reader.warn(&origin, format!("has the attribute {name}, which is ignored"), help);
        }
        if let Some(text) = self.text.lines().map(str::trim).find(|line| !line.is_empty()) {
            let problem = format!("has the loose text {}, which is ignored", quote(text));
            reader.warn(&origin, problem, "put it in an element, or in a comment");
        }
    }

    pub fn is_queue(&self) -> bool {
        self.name == "queue" || self.name == "pool"
    }
}
