//! A request's body, in JSON or XML. As in Hadoop, a number may be text, and a list its only item.

use std::str::FromStr;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use serde_json::{Map, Value};
use xml::ParserConfig;
use xml::reader::XmlEvent;

use crate::answer::Failure;

const DEEPEST_ELEMENT: usize = 32;

pub struct Input(Value);

/// A part of the body, which may be absent.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    name: &'a str,
    value: &'a Value,
}

impl<S: Send + Sync> FromRequest<S> for Input {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Input, Failure> {
        let kind = request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let is_xml = kind.is_some_and(|kind| kind.contains("/xml"));
        let bytes = body_of(request).await?;
        let value = if is_xml {
            from_xml(&bytes)
        } else {
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
                .map_err(|error| error.to_string())
        };
        let format = if is_xml { "XML" } else { "JSON" };
        value
            .map(Input)
            .map_err(|why| Failure::bad_request(format!("the body is not {format}: {why}")))
    }
}

pub async fn body_of(request: Request) -> Result<Bytes, Failure> {
    let bytes =
        tokio::time::timeout(heddle_http::PEER_TIMEOUT, Bytes::from_request(request, &())).await;
    let too_slow = |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
    bytes.map_err(too_slow)?.map_err(|error| match error.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            Failure::new(status, "a body may have 2 MiB; shorten it")
        }
        status => Failure::new(status, error.body_text()),
    })
}

/// The content of the top element.
fn from_xml(bytes: &[u8]) -> Result<Value, String> {
    let config = ParserConfig::new().cdata_to_characters(true).whitespace_to_characters(true);
    let mut open: Vec<(Map<String, Value>, String)> = Vec::new();
    for event in config.create_reader(bytes) {
        match event.map_err(|error| error.to_string())? {
            XmlEvent::Doctype { .. } => return Err("it may have no DOCTYPE".to_owned()),
            XmlEvent::StartElement { .. } if open.len() == DEEPEST_ELEMENT => {
                return Err(format!("it is nested more than {DEEPEST_ELEMENT} deep"));
            }
            XmlEvent::StartElement { .. } => open.push(Default::default()),
            XmlEvent::Characters(more) => {
                open.last_mut().into_iter().for_each(|(_, text)| *text += &more)
            }
            XmlEvent::EndElement { name } => {
                let (children, text) = open.pop().unwrap_or_default();
                let value = if children.is_empty() { text.into() } else { children.into() };
                let Some((siblings, _)) = open.last_mut() else { return Ok(value) };
                if let Value::Array(all) =
                    siblings.entry(name.local_name).or_insert(Value::Array(Vec::new()))
                {
                    all.push(value);
                }
            }
            _ => {}
        }
    }
    Err("it has no element".to_owned())
}

impl Input {
    pub fn top(&self) -> Field<'_> {
        Field { name: "the body", value: &self.0 }
    }
}

impl<'a> Field<'a> {
    /// Returns the value, or the last item if it is a list.
    fn one(self) -> &'a Value {
        self.value.as_array().and_then(|items| items.last()).unwrap_or(self.value)
    }

    pub fn get(self, name: &'a str) -> Field<'a> {
        Field { name, value: &self.one()[name] }
    }

    /// Refuses any name but the `known` ones, so that a misspelt part is not passed over.
    pub fn check_names(self, known: &[&str]) -> Result<(), Failure> {
        let unknown = match self.one() {
            Value::Object(all) => all.keys().find(|name| !known.contains(&name.as_str())).cloned(),
            _ => self.text().filter(|text| !text.trim().is_empty()),
        };
        let (name, known) = (self.name, known.join(", "));
        unknown.map_or(Ok(()), |unknown| {
            Err(Failure::bad_request(format!(
                "{name} cannot have {unknown:.100?}; its parts are {known}"
            )))
        })
    }

    pub fn is_present(self) -> bool {
        !self.value.is_null()
    }

    pub fn items(self) -> impl Iterator<Item = Field<'a>> {
        let items = match self.value {
            Value::Null => &[],
            Value::Array(items) => &items[..],
            one => std::slice::from_ref(one),
        };
        items.iter().map(move |value| Field { value, ..self })
    }

    /// The keys and values of a map.
    pub fn entries(self) -> impl Iterator<Item = (String, Field<'a>)> {
        let entry =
            |entry: Field<'a>| (entry.get("key").text().unwrap_or_default(), entry.get("value"));
        self.get("entry").items().map(entry)
    }

    pub fn text(self) -> Option<String> {
        match self.one() {
            Value::String(text) => Some(text.clone()),
            scalar @ (Value::Number(_) | Value::Bool(_)) => Some(scalar.to_string()),
            _ => None,
        }
    }

    pub fn required(self) -> Result<String, Failure> {
        self.text().ok_or_else(|| Failure::bad_request(format!("the body lacks {}", self.name)))
    }

    /// A number, or true or false.
    pub fn parse<T: FromStr>(self) -> Result<Option<T>, Failure> {
        let bad = || {
            Failure::bad_request(format!("{} cannot be {:.100}", self.name, self.one().to_string()))
        };
        let parse =
            |field: Field| field.text().and_then(|text| text.trim().parse().ok()).ok_or_else(bad);
        self.is_present().then(|| parse(self)).transpose()
    }
}
