//! Whether two spellings of a setting mean the same.

use crate::java;

#[derive(PartialEq)]
enum Item<'a> {
    /// A number and its unit.
    Number(f64, &'a str),
    Switch(bool),
    Text(&'a str),
}

fn item(text: &str) -> Item<'_> {
    let (number, unit) = java::split_unit(text);
    let number = java::trim(number).parse().ok().map(|number| Item::Number(number, unit));
    number.or(java::boolean(text).map(Item::Switch)).unwrap_or(Item::Text(text))
}

pub(super) fn is_same(key: &str, one: Option<&String>, other: Option<&String>) -> bool {
    let Some((one, other)) = one.zip(other) else { return one == other };
    let name = key.rsplit(['.', ' ']).next().unwrap_or(key);
    // A space in an ACL parts the users from the groups.
    if one == other || name.starts_with("acl") {
        return one == other;
    }
    let [one, other] = [one, other].map(|text| java::fields(text, &[',']));
    // The names 1 and 01 differ.
    if name == "queues" || name.contains("label") {
        return one == other;
    }
    one.into_iter().map(item).eq(other.into_iter().map(item))
}
