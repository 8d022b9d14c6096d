//! Editing `schedules.toml`.

use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike, Value};

use super::{EditError, Holder, Key, ORDER, Values};

/// How the name of a schedule's setting starts, if it is one that the schedule sets.
pub const SET_PREFIX: &str = "set.";
/// What is between the items of a schedule's `dates`. A date may have a comma.
const BETWEEN_DATES: &str = "; ";
const LIST: &str = "schedule";
const BOM: &str = "\u{feff}";

fn parse(text: &str) -> Result<(DocumentMut, Vec<Table>), EditError> {
    let text = text.trim_start_matches(BOM).replace("\r\n", "\n");
    let mut top: DocumentMut = text
        .parse()
        .map_err(|error: toml_edit::TomlError| EditError::BadSchedules(error.to_string()))?;
    let list = top.remove(LIST).and_then(|list| list.into_array_of_tables().ok());
    Ok((top, list.into_iter().flatten().collect()))
}

fn text_of(value: &Value, between: &str) -> String {
    match value {
        Value::String(text) => text.value().clone(),
        Value::Array(all) => {
            Vec::from_iter(all.iter().map(|own| text_of(own, between))).join(between)
        }
        other => other.clone().decorated("", "").to_string(),
    }
}

/// TOML makes a table of each part of a dotted key.
fn add_values(table: &dyn TableLike, prefix: &str, values: &mut Values) {
    for (part, item) in table.iter() {
        let name = format!("{prefix}{part}");
        if let Some(inner) = item.as_table_like() {
            add_values(inner, &format!("{name}."), values);
        } else if let Some(value) = item.as_value() {
            values.insert(name, text_of(value, if part == "dates" { BETWEEN_DATES } else { ", " }));
        }
    }
}

fn name_of(schedule: &Table) -> String {
    let name = schedule.get("name").and_then(Item::as_value);
    name.map(|name| text_of(name, "").trim().to_owned()).unwrap_or_default()
}

/// What all schedules share, and then each schedule.
pub(super) fn read(text: &str) -> Result<Vec<(Holder, Values)>, EditError> {
    let ((top, list), mut shared) = (parse(text)?, Values::new());
    add_values(top.as_table(), "", &mut shared);
    shared.insert(ORDER.to_owned(), Vec::from_iter(list.iter().map(name_of)).join("\n"));
    let each = list.iter().map(|schedule| {
        let mut values = Values::new();
        add_values(schedule, "", &mut values);
        values.remove("name");
        (Holder::Schedule(name_of(schedule)), values)
    });
    Ok([(Holder::Schedules, shared)].into_iter().chain(each).collect())
}

fn value_of(name: &str, text: &str) -> Value {
    match text.parse::<Value>() {
        _ if name == "dates" && text.contains(';') => {
            Array::from_iter(text.split(';').map(str::trim).filter(|own| !own.is_empty())).into()
        }
        Ok(plain)
            if (plain.is_integer() || plain.is_float() || plain.is_bool())
                && text_of(&plain, "") == text =>
        {
            plain
        }
        _ => text.into(),
    }
}

/// Changes a setting however its key is split, and returns whether there is one.
fn replace(table: &mut dyn TableLike, name: &str, new: Option<&Value>) -> bool {
    if let Some(old) =
        table.get_mut(name).filter(|item| !item.is_table_like()).and_then(Item::as_value_mut)
    {
        let Some(new) = new else { return table.remove(name).is_some() };
        if text_of(old, BETWEEN_DATES) != text_of(new, BETWEEN_DATES) {
            let comments = old.decor().clone();
            *old = new.clone();
            *old.decor_mut() = comments;
        }
        return true;
    }
    name.match_indices('.').any(|(dot, _)| {
        let inner = table.get_mut(&name[..dot]).and_then(Item::as_table_like_mut);
        inner.is_some_and(|inner| replace(inner, &name[dot + 1..], new))
    })
}

/// A new key of `set` is written in quotes, so that it may be the start of another.
fn set(table: &mut Table, name: &str, text: Option<&str>) {
    let new = text.map(|text| value_of(name, text));
    let is_there = replace(table, name, new.as_ref());
    let Some(new) = new.filter(|_| !is_there) else { return };
    match name.strip_prefix(SET_PREFIX) {
        Some(key) => {
            let inner = table.entry("set").or_insert(toml_edit::table()).as_table_like_mut();
            inner.map(|inner| inner.insert(key, new.into()))
        }
        None => Some(table.insert(name, new.into())),
    };
}

/// The schedules that `order` names change places, and the others stay.
fn reorder(list: &mut [Table], order: &str) {
    let rank = |schedule: &Table| order.lines().position(|name| name == name_of(schedule));
    let places = Vec::from_iter((0..list.len()).filter(|&place| rank(&list[place]).is_some()));
    let mut named = Vec::from_iter(places.iter().map(|&place| list[place].clone()));
    named.sort_by_key(rank);
    places.into_iter().zip(named).for_each(|(place, schedule)| list[place] = schedule);
}

/// Tables are written in the order in which they were read, unless they forget it.
fn forget_places(table: &mut Table) {
    table.set_position(None);
    table.iter_mut().filter_map(|(_, item)| item.as_table_mut()).for_each(forget_places);
}

/// Each schedule's name and text, with its comments.
pub(super) fn markup(text: &str) -> Result<Vec<(String, String)>, EditError> {
    let alone = |schedule: Table| {
        let (name, mut top) = (name_of(&schedule), DocumentMut::new());
        top.insert(LIST, ArrayOfTables::from_iter([schedule]).into());
        (name, top.to_string())
    };
    Ok(parse(text)?.1.into_iter().map(alone).collect())
}

/// Each schedule's own key must come before those of its settings. `markup` gives the text that one had before.
pub(super) fn edit<'a>(
    text: &str,
    values: &[(Key, Option<String>)],
    markup: impl Fn(&str) -> Option<&'a str>,
) -> Result<String, EditError> {
    let (mut top, mut list) = parse(text)?;
    for (key, value) in values {
        match (&key.holder, value) {
            (Holder::Schedule(name), None) if key.is_holder() => {
                list.retain(|own| name_of(own) != *name)
            }
            (Holder::Schedule(name), Some(_)) if key.is_holder() => {
                let old = markup(name).and_then(|text| parse(text).ok()?.1.pop());
                list.push(old.unwrap_or_else(|| Table::from_iter([("name", name.as_str())])));
            }
            (Holder::Schedule(name), _) => {
                let schedule = list.iter_mut().find(|own| name_of(own) == *name);
                schedule.into_iter().for_each(|own| set(own, &key.name, value.as_deref()));
            }
            _ if key.is_order() => reorder(&mut list, value.as_deref().unwrap_or_default()),
            _ => set(&mut top, &key.name, value.as_deref()),
        }
    }
    list.iter_mut().for_each(forget_places);
    top.insert(LIST, ArrayOfTables::from_iter(list).into());
    let (start, line_end) = (
        if text.starts_with(BOM) { BOM } else { "" },
        if text.contains("\r\n") { "\r\n" } else { "\n" },
    );
    Ok(format!("{start}{}", top.to_string().replace('\n', line_end)))
}
