//! A reply or a transcript as a flat list of fields, so that two can be compared.

use std::collections::BTreeMap;

use quick_xml::events::Event;
use serde_json::{Map, Value};

/// By the names that lead to each.
pub type Fields = BTreeMap<Vec<String>, String>;

/// What tells an item of a list from the others, since their order means nothing.
const IDENTITIES: [&str; 12] = [
    "id",
    "containerId",
    "queueName",
    "name",
    "username",
    "partitionName",
    "accessType",
    "resourceName",
    "key",
    "NodeId",
    "state",
    "type",
];

fn below(path: &[String], name: impl ToString) -> Vec<String> {
    [path, &[name.to_string()]].concat()
}

pub fn add_json(fields: &mut Fields, path: &[String], value: &Value) {
    match value {
        Value::Object(members) if !members.is_empty() => {
            members.iter().for_each(|(name, member)| add_json(fields, &below(path, name), member));
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                let identity = IDENTITIES.iter().find_map(|name| item.get(name)).unwrap_or(item);
                let identity =
                    if identity.is_object() { String::new() } else { identity.to_string() };
                add_json(
                    fields,
                    &below(path, format!("[{}]", identity.replace(['"', '[', ']'], ""))),
                    item,
                );
            }
        }
        // Single precision, and the last of its digits is noise.
        Value::Number(number) if number.is_f64() => {
            drop(fields.insert(path.to_vec(), format!("{:.3}", number.as_f64().unwrap())))
        }
        other => drop(fields.insert(path.to_vec(), other.to_string())),
    }
}

/// Every element becomes a list of those of its name.
pub fn xml_as_json(xml: &str) -> Value {
    let mut reader = quick_xml::Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut open = vec![(Map::new(), String::new())];
    loop {
        match reader.read_event().unwrap() {
            Event::Start(start) => {
                let attributes = start
                    .attributes()
                    .map(Result::unwrap)
                    .filter(|a| a.key.as_namespace_binding().is_none())
                    .map(|a| (format!("@{:?}", a.key), format!("{:?}", a.value).into()));
                open.push((attributes.collect(), String::new()));
            }
            Event::Text(text) => open.last_mut().unwrap().1 += &text.xml10_content(),
            Event::End(end) => {
                let (children, text) = open.pop().unwrap();
                let number =
                    text.parse::<f64>().ok().filter(|_| text.contains('.')).map(Value::from);
                let value = if children.is_empty() {
                    number.unwrap_or(text.into())
                } else {
                    children.into()
                };
                let siblings = open.last_mut().unwrap().0.entry(end.name().as_ref());
                match siblings {
                    serde_json::map::Entry::Vacant(first) if !value.is_object() => {
                        _ = first.insert(value)
                    }
                    entry => {
                        let all = entry.or_insert(Value::Array(Vec::new()));
                        let earlier = all.as_array().cloned().unwrap_or_else(|| vec![all.clone()]);
                        *all = [earlier, vec![value]].concat().into();
                    }
                }
            }
            Event::Eof => return open.pop().unwrap().0.into(),
            _ => {}
        }
    }
}

/// A line `NAME : VALUE` is a field, and so is each cell of a table. Any other line is its own name.
pub fn add_transcript(fields: &mut Fields, transcript: &str) {
    let (mut command, mut header) = (Vec::new(), Vec::new());
    for line in transcript.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let cells: Vec<&str> = line.split('\t').map(str::trim).collect();
        if let Some(words) = line.strip_prefix("$ ") {
            (command, header) = (vec![format!("yarn {words}")], Vec::new());
        } else if let Some((name, value)) = line.split_once(" :").filter(|_| cells.len() == 1) {
            let count =
                fields.keys().filter(|path| path.starts_with(&below(&command, name))).count();
            fields.insert(below(&below(&command, name), count), value.to_owned());
        } else if cells.len() > 1 && cells.len() == header.len() {
            let row = below(&command, cells[0]);
            fields.extend(
                header.iter().zip(&cells).map(|(name, cell)| (below(&row, name), cell.to_string())),
            );
        } else {
            fields.insert(below(&command, line), String::new());
            header = if header.is_empty() && cells.len() > 1 { cells } else { header };
        }
    }
}
