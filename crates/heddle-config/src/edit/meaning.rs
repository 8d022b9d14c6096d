//! Whether two spellings of a setting mean the same.

use super::Key;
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

/// The names of `order` that `other` has too.
fn shared<'a>(order: &'a str, other: &'a str) -> impl Iterator<Item = &'a str> {
    order.lines().filter(move |name| other.lines().any(|own| own == *name))
}

pub(super) fn is_same(key: &Key, one: Option<&str>, other: Option<&str>) -> bool {
    let Some((one, other)) = one.zip(other) else { return one == other };
    if key.is_order() {
        return shared(one, other).eq(shared(other, one));
    }
    let name = key.name.rsplit('.').next().unwrap_or_default();
    if one == other || key.is_acl() {
        return one == other;
    }
    let [one, other] = [one, other].map(|text| java::fields(text, &[',']));
    // The names 1 and 01 differ.
    if name == "queues" || name.contains("label") {
        return one == other;
    }
    one.into_iter().map(item).eq(other.into_iter().map(item))
}
