//! A page of the console, whose forms are filled in and sent as a browser with no script does it.
//!
//! Each step panics if the page has nothing that fits, and shows the page's text.

use std::collections::HashMap;

use scraper::{ElementRef, Html, Selector};

pub struct Page {
    status: u16,
    html: Html,
    /// What has been typed, by the place of its field among all fields. `None` is a cleared box.
    typed: HashMap<usize, Option<String>>,
}

/// What a button sends.
#[derive(Clone, Debug)]
pub struct Submission {
    pub action: String,
    pub body: String,
}

const FIELDS: &str = "input, select, textarea, button";

fn selector(text: &str) -> Selector {
    Selector::parse(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// With one space between the words, and between the cells of a row.
fn words(element: ElementRef) -> String {
    let pieces = element.descendants().map(|node| match ElementRef::wrap(node) {
        Some(own) if !["a", "b", "code", "span"].contains(&own.value().name()) => " ",
        _ => node.value().as_text().map_or("", |text| text),
    });
    Vec::from_iter(pieces.collect::<String>().split_whitespace()).join(" ")
}

fn around<'a>(element: ElementRef<'a>, name: &str) -> Option<ElementRef<'a>> {
    element.ancestors().filter_map(ElementRef::wrap).find(|own| own.value().name() == name)
}

/// What a field sends if nobody touches it.
fn first_value(field: ElementRef) -> Option<String> {
    let value = match field.value().name() {
        "textarea" => return Some(field.text().collect()),
        "select" => {
            let options = Vec::from_iter(field.child_elements());
            let chosen = options.iter().find(|option| option.attr("selected").is_some());
            chosen.or(options.first())?.attr("value")
        }
        "button" => None,
        _ if field.attr("type") == Some("checkbox") => {
            field.attr("checked").and(field.attr("value"))
        }
        _ => field.attr("value").or(Some("")),
    };
    value.map(str::to_owned)
}

impl Page {
    pub fn new(status: u16, html: &str) -> Page {
        Page { status, html: Html::parse_document(html), typed: HashMap::new() }
    }

    pub fn status(&self) -> u16 {
        self.status
    }

    fn select(&self, text: &str) -> Vec<ElementRef<'_>> {
        self.html.select(&selector(text)).collect()
    }

    pub fn text(&self) -> String {
        words(self.html.root_element())
    }

    pub fn says(&self, text: &str) -> bool {
        self.text().contains(text)
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Page {
        assert!(self.says(text), "no {text:?} in: {}", self.text());
        self
    }

    pub fn has(&self, selector: &str) -> bool {
        !self.select(selector).is_empty()
    }

    pub fn texts(&self, selector: &str) -> Vec<String> {
        self.select(selector).into_iter().map(words).collect()
    }

    pub fn attributes(&self, selector: &str, name: &str) -> Vec<String> {
        let all = self.select(selector).into_iter();
        all.filter_map(|element| element.attr(name).map(str::to_owned)).collect()
    }

    /// Where the first link with these words leads.
    #[track_caller]
    pub fn link(&self, text: &str) -> String {
        let found = self.select("main a").into_iter().find(|link| words(*link).contains(text));
        let Some(found) = found else { panic!("no link {text:?} in: {}", self.text()) };
        found.attr("href").unwrap_or_default().to_owned()
    }

    /// The last field that fits, as a row for something new comes after the others.
    #[track_caller]
    fn field(&self, selector: &str) -> (usize, ElementRef<'_>) {
        let wanted = self.select(selector).pop();
        let found = self.select(FIELDS).into_iter().enumerate().find(|own| Some(own.1) == wanted);
        let Some(found) = found else { panic!("no field {selector} in: {}", self.text()) };
        found
    }

    /// `None` is a box that is not ticked.
    #[track_caller]
    pub fn value(&self, selector: &str) -> Option<String> {
        first_value(self.field(selector).1)
    }

    #[track_caller]
    pub fn fill(mut self, selector: &str, text: &str) -> Page {
        self.typed.insert(self.field(selector).0, Some(text.to_owned()));
        self
    }

    #[track_caller]
    pub fn tick(mut self, selector: &str, is_ticked: bool) -> Page {
        let (place, field) = self.field(selector);
        self.typed.insert(place, field.attr("value").filter(|_| is_ticked).map(str::to_owned));
        self
    }

    /// Types a setting into its own field or, if it has none, into the row for one more.
    #[track_caller]
    pub fn set(self, name: &str, value: &str) -> Page {
        let own = format!("[data-setting='{name}']");
        if self.has(&own) {
            return self.fill(&own, value);
        }
        self.fill("[name=name]:not([type])", name).fill("[name=before] ~ [name=value]", value)
    }

    /// What the first button with these words sends, of those in `part`.
    #[track_caller]
    pub fn submission(&self, part: &str, text: &str) -> Submission {
        let buttons = self.select(&format!("{part} button"));
        let Some(button) = buttons.into_iter().find(|own| words(*own) == text) else {
            panic!("no button {text:?} in {part} of: {}", self.text())
        };
        let form_of = |field| match ElementRef::attr(&field, "form") {
            Some(id) => self.select(&format!("#{id}")).pop(),
            None => around(field, "form"),
        };
        let (form, mut body) = (form_of(button), form_urlencoded::Serializer::new(String::new()));
        for (place, field) in self.select(FIELDS).into_iter().enumerate() {
            let Some(name) = field.attr("name").filter(|_| form_of(field) == form) else {
                continue;
            };
            let value = match self.typed.get(&place) {
                _ if field == button => field.attr("value").map(str::to_owned),
                Some(typed) => typed.clone(),
                None => first_value(field),
            };
            body.extend_pairs(value.map(|value| (name, value.replace('\n', "\r\n"))));
        }
        let action = form.and_then(|form| form.attr("action")).unwrap_or_default();
        Submission { action: action.to_owned(), body: body.finish() }
    }
}
