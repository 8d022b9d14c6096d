//! Markup that is well-formed, but makes Hadoop pass over a setting.

use heddle_model::Place;
use xml::attribute::OwnedAttribute;

use crate::Diagnostic;
use crate::diagnostic::quote;
use crate::spelling::{SLIP, fewest_edits};

const KNOWN: [&str; 10] = [
    "configuration",
    "property",
    "name",
    "value",
    "final",
    "description",
    "source",
    "tag",
    "include",
    "fallback",
];
/// The elements whose loss changes a setting.
const NEEDED: [&str; 5] = ["property", "name", "value", "final", "include"];
const FORM: &str =
    "write each setting as <property><name>KEY</name><value>VALUE</value></property>";
const MOST_WARNINGS: usize = 100;

/// Follows the elements of one file.
#[derive(Default)]
pub(super) struct Shape {
    open: Vec<Open>,
    pub warnings: Vec<Diagnostic>,
}

struct Open {
    kind: Kind,
    place: Place,
    has_name: bool,
    has_value: bool,
    /// One warning is enough for one property.
    is_blamed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// An element that holds properties.
    List,
    Property,
    /// What it holds is not ours to judge, as in a description or in Ambari's own elements.
    Other,
}

impl Shape {
    pub fn start(&mut self, element: &str, attributes: &[OwnedAttribute], place: &Place) {
        let inside = self.open.last().map(|parent| parent.kind);
        if let Some((message, help)) = self.fault(element) {
            self.warn(message, help, place.clone());
        }
        if let Some(parent) = self.open.last_mut() {
            parent.has_name |= element == "name";
            parent.has_value |= element == "value";
        }
        let kind = match (inside, element) {
            (Some(Kind::Other), _) => Kind::Other,
            (_, "property") => Kind::Property,
            (None, _) | (_, "configuration" | "include" | "fallback") => Kind::List,
            _ => Kind::Other,
        };
        let has = |name: &str| attributes.iter().any(|given| given.name.local_name == name);
        let (has_name, has_value) = (has("name"), has("value"));
        self.open.push(Open { kind, place: place.clone(), has_name, has_value, is_blamed: false });
    }

    fn fault(&self, element: &str) -> Option<(String, String)> {
        let parent = self.open.last()?;
        let message = match (parent.kind, element) {
            (Kind::Other, _) => return None,
            (Kind::List, "name") => "this <name> is in no <property>, so it sets nothing",
            (Kind::Property, "name" | "property") if parent.has_name => {
                "the <property> before this has not ended, so its setting is lost"
            }
            (Kind::Property, "value") if parent.has_value => {
                "this <property> has a second <value>, so the first is lost"
            }
            _ if KNOWN.contains(&element) => return None,
            _ => {
                let near = fewest_edits(element, NEEDED, SLIP.min(element.len() / 2));
                let help = near.map(|near| format!("did you mean <{near}>?"));
                let help = help.or_else(|| (parent.kind == Kind::List).then(|| FORM.to_owned()))?;
                return Some((format!("<{element}> is no element of Hadoop's"), help));
            }
        };
        Some((message.to_owned(), FORM.to_owned()))
    }

    /// `start` is where `text` starts.
    pub fn text(&mut self, text: &str, start: &Place) {
        let is_loose = self.open.last().is_some_and(|open| open.kind != Kind::Other);
        let mut lines = (start.line()..).zip(text.lines());
        if is_loose && let Some((line, setting)) = lines.find(|(_, line)| line.contains('=')) {
            let message = format!("{} is loose text, which sets nothing", quote(setting.trim()));
            self.warn(message, FORM.to_owned(), Place::new(start.file().clone(), line));
        }
    }

    pub fn end(&mut self) {
        let lacks_name =
            |open: &&Open| open.kind == Kind::Property && open.has_value && !open.has_name;
        if let Some(place) = self.open.last().filter(lacks_name).map(|open| open.place.clone()) {
            let message = "this <property> has no <name>, so it sets nothing";
            self.warn(message.to_owned(), FORM.to_owned(), place);
        }
        self.open.pop();
    }

    fn warn(&mut self, message: String, help: String, place: Place) {
        let property = self.open.last_mut().filter(|open| open.kind == Kind::Property);
        let is_repeat = property.is_some_and(|open| std::mem::replace(&mut open.is_blamed, true));
        if !is_repeat && self.warnings.len() < MOST_WARNINGS {
            self.warnings.push(Diagnostic::warning(message).at(Some(place)).help(help));
        }
    }
}
