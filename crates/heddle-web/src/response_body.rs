//! A reply's content, which is written as JSON or as XML in the way that Hadoop writes it.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use heddle_model::*;
use heddle_server::giving_way;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

/// The key that is `type` in JSON, and an attribute in XML.
pub const TYPE: &str = "xsi:type";

#[derive(Clone, Debug, PartialEq)]
pub enum ResponseBody {
    /// A value whose key is left out, as is that of an empty list.
    Absent,
    Null,
    Flag(bool),
    Whole(i64),
    Single(f32),
    Double(f64),
    Text(String),
    /// A list, whose key is repeated for each item in XML.
    List(Vec<ResponseBody>),
    Rows(Rows),
    Repeated(Arc<Repeated>),
    Object(Vec<(Cow<'static, str>, ResponseBody)>),
}

/// A part that a reply has many times. Its JSON is made once.
#[derive(Debug)]
pub struct Repeated {
    body: ResponseBody,
    json: OnceLock<Box<RawValue>>,
}

impl PartialEq for Repeated {
    fn eq(&self, other: &Repeated) -> bool {
        self.body == other.body
    }
}

/// A long list, each item of which exists only while it is written.
#[derive(Clone)]
pub struct Rows {
    count: usize,
    row: Arc<dyn Fn(usize) -> ResponseBody + Send + Sync>,
}

impl Rows {
    fn iter(&self) -> impl Iterator<Item = ResponseBody> {
        giving_way(0..self.count).map(&*self.row)
    }
}

impl PartialEq for Rows {
    fn eq(&self, other: &Rows) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::response_body::ResponseBody::Object(vec![$(($key.into(), $crate::response_body::ResponseBody::from($value))),*])
    };
}
pub(crate) use object;

macro_rules! conversions {
    ($($($from:ty),+ => $convert:expr;)+) => {$($(
        impl From<$from> for ResponseBody {
            fn from(value: $from) -> ResponseBody {
                $convert(value)
            }
        }
    )+)+};
}

fn whole(number: impl TryInto<i64>) -> ResponseBody {
    ResponseBody::Whole(number.try_into().unwrap_or(i64::MAX))
}

fn text(value: impl ToString) -> ResponseBody {
    ResponseBody::Text(value.to_string())
}

conversions! {
    bool => ResponseBody::Flag;
    i32, i64, u16, u32, u64, usize => whole;
    Timestamp => |time: Timestamp| whole(time.0);
    f32 => ResponseBody::Single;
    f64 => ResponseBody::Double;
    String => ResponseBody::Text;
    &str, &String => |value: &str| ResponseBody::Text(value.to_owned());
    &UserName, &QueuePath, &Label, &Host, &Rack, &NodeId => text;
    AppId, AttemptId, ContainerId, AppState, AttemptState, FinalStatus, LogStatus => text;
    NodeState, QueueState => text;
}

impl<T: Into<ResponseBody>> From<Option<T>> for ResponseBody {
    fn from(value: Option<T>) -> ResponseBody {
        value.map_or(ResponseBody::Absent, Into::into)
    }
}

pub fn list<T: Into<ResponseBody>>(items: impl IntoIterator<Item = T>) -> ResponseBody {
    ResponseBody::List(items.into_iter().map(Into::into).collect())
}

pub fn rows(
    count: usize,
    row: impl Fn(usize) -> ResponseBody + Send + Sync + 'static,
) -> ResponseBody {
    if count == 0 {
        ResponseBody::Absent
    } else {
        ResponseBody::Rows(Rows { count, row: Arc::new(row) })
    }
}

impl ResponseBody {
    /// An object with the fields of both.
    pub fn and(mut self, more: impl Into<ResponseBody>) -> ResponseBody {
        if let (ResponseBody::Object(fields), ResponseBody::Object(more)) = (&mut self, more.into())
        {
            fields.extend(more);
        }
        self
    }

    /// This, in a form that is cheap to clone and to write.
    pub fn repeated(self) -> ResponseBody {
        ResponseBody::Repeated(Repeated { body: self, json: OnceLock::new() }.into())
    }

    pub fn of_type(name: &str) -> ResponseBody {
        ResponseBody::Object(vec![(TYPE.into(), name.into())])
    }

    /// Returns the fields that are written.
    pub fn fields(&self) -> impl Iterator<Item = &(Cow<'static, str>, ResponseBody)> {
        let fields = if let ResponseBody::Object(fields) = self { &fields[..] } else { &[] };
        fields.iter().filter(|(_, value)| match value {
            ResponseBody::Absent => false,
            ResponseBody::List(items) => !items.is_empty(),
            _ => true,
        })
    }

    /// As some of Hadoop's replies are in JSON: every value is text, a list of one is its item,
    /// and an empty object inside another is null.
    pub fn loosened(self) -> ResponseBody {
        let inner = |value: ResponseBody| match value {
            ResponseBody::Object(_) if value.fields().next().is_none() => ResponseBody::Null,
            other => other.loosened(),
        };
        match self {
            ResponseBody::List(mut items) if items.len() == 1 => inner(items.remove(0)),
            ResponseBody::List(items) => list(items.into_iter().map(inner)),
            ResponseBody::Repeated(part) => part.body.clone().loosened(),
            ResponseBody::Rows(Rows { count: 1, row }) => inner(row(0)),
            ResponseBody::Rows(Rows { count, row }) => rows(count, move |n| inner(row(n))),
            ResponseBody::Object(fields) => ResponseBody::Object(
                fields.into_iter().map(|(key, value)| (key, inner(value))).collect(),
            ),
            other => other.scalar().map_or(other, ResponseBody::Text),
        }
    }

    fn scalar(&self) -> Option<String> {
        Some(match self {
            ResponseBody::Flag(flag) => flag.to_string(),
            ResponseBody::Whole(number) => number.to_string(),
            ResponseBody::Single(number) => format!("{number:?}"),
            ResponseBody::Double(number) => format!("{number:?}"),
            ResponseBody::Text(text) => text.clone(),
            _ => return None,
        })
    }

    pub fn write_as_xml(&self, root: &str, out: &mut impl Write) -> io::Result<()> {
        let mut writer = Writer::new(out);
        writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), Some("yes"))))?;
        self.write_xml(root, &mut writer)
    }

    fn write_xml(&self, name: &str, writer: &mut Writer<impl Write>) -> io::Result<()> {
        if let ResponseBody::List(items) = self {
            return items.iter().try_for_each(|item| item.write_xml(name, writer));
        }
        if let ResponseBody::Rows(rows) = self {
            return rows.iter().try_for_each(|row| row.write_xml(name, writer));
        }
        if let ResponseBody::Repeated(part) = self {
            return part.body.write_xml(name, writer);
        }
        let mut element = writer.create_element(name);
        if let Some(text) = self.scalar() {
            // XML has no way at all to write these.
            let is_barred =
                |c: char| (c < ' ' && !"\t\n\r".contains(c)) || "\u{fffe}\u{ffff}".contains(c);
            let text = text.replace(is_barred, "\u{fffd}");
            return element.write_text_content(BytesText::new(&text)).map(drop);
        }
        if let Some((_, ResponseBody::Text(kind))) = self.fields().find(|(key, _)| *key == TYPE) {
            let namespace = ("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance");
            element = element.with_attributes([namespace, (TYPE, kind)]);
        }
        let mut children = self.fields().filter(|(key, _)| *key != TYPE).peekable();
        match children.peek() {
            None => element.write_empty(),
            Some(_) => element.write_inner_content(|writer| {
                children.try_for_each(|(key, value)| value.write_xml(key, writer))
            }),
        }
        .map(drop)
    }
}

impl Serialize for ResponseBody {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            ResponseBody::Absent | ResponseBody::Null => out.serialize_unit(),
            ResponseBody::Flag(flag) => out.serialize_bool(*flag),
            ResponseBody::Whole(number) => out.serialize_i64(*number),
            ResponseBody::Single(number) => out.serialize_f32(*number),
            ResponseBody::Double(number) => out.serialize_f64(*number),
            ResponseBody::Text(text) => out.serialize_str(text),
            ResponseBody::List(items) => out.collect_seq(items),
            ResponseBody::Rows(rows) => out.collect_seq(rows.iter()),
            ResponseBody::Repeated(part) => {
                let json = || to_raw_value(&part.body).expect("every key is text");
                part.json.get_or_init(json).serialize(out)
            }
            ResponseBody::Object(_) => out.collect_map(
                self.fields().map(|(key, value)| (key.strip_prefix("xsi:").unwrap_or(key), value)),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_text() {
        let body = object! { "name": "</name><b a=\"&\">\u{1}" };
        let mut xml = Vec::new();
        body.write_as_xml("app", &mut xml).unwrap();
        let xml = String::from_utf8(xml).unwrap();
        assert!(
            xml.ends_with(
                "<app><name>&lt;/name&gt;&lt;b a=&quot;&amp;&quot;&gt;\u{fffd}</name></app>"
            ),
            "{xml}"
        );
        assert_eq!(serde_json::to_value(&body).unwrap()["name"], "</name><b a=\"&\">\u{1}");
    }

    #[test]
    fn loose_json_has_only_text_and_no_list_of_one() {
        let body = object! { "one": list([1]), "two": list([true, false]), "none": object! {} };
        let json = serde_json::to_string(&body.loosened()).unwrap();
        assert_eq!(json, r#"{"one":"1","two":["true","false"],"none":null}"#);
    }
}
