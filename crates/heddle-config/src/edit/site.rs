//! Editing one of Hadoop's files of properties.

use std::collections::BTreeMap;

use roxmltree::Node;

use super::splice::{self, Line, Splices, named, text_of};
use super::{EditError, Updates, Values};
use crate::java;

const EMPTY: &str =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration>\n</configuration>\n";

fn part(property: Node, name: &str) -> Option<String> {
    let inner = named(property, &[name]).map(text_of).rfind(|text| !text.is_empty());
    inner.or_else(|| property.attribute(name).map(str::to_owned))
}

/// Each key's declarations, in the order of the file.
fn declarations<'a, 'i>(top: Node<'a, 'i>) -> BTreeMap<String, Vec<Node<'a, 'i>>> {
    let mut all = BTreeMap::<String, Vec<Node>>::new();
    for property in top.descendants().filter(|node| node.tag_name().name() == "property") {
        if let Some(name) = part(property, "name") {
            all.entry(java::trim(&name).to_owned()).or_default().push(property);
        }
    }
    all
}

fn is_final(property: &&Node) -> bool {
    part(**property, "final").as_deref() == Some("true")
}

/// Of several declarations the last with a value counts, unless one before it is final.
fn in_force<'a, 'i>(all: &[Node<'a, 'i>]) -> Option<Node<'a, 'i>> {
    let has_value = |property: &&Node| part(**property, "value").is_some();
    all.iter().find(is_final).or(all.iter().rfind(has_value)).or(all.last()).copied()
}

/// What this file alone sets.
pub(super) fn values(text: &str) -> Result<Values, EditError> {
    let document = splice::parse(if text.is_empty() { EMPTY } else { text })?;
    let value = |(key, all): (String, Vec<Node>)| Some((key, part(in_force(&all)?, "value")?));
    Ok(declarations(document.root_element()).into_iter().filter_map(value).collect())
}

fn property(key: &str, value: &str) -> [Line; 4] {
    [
        (0, "<property>".to_owned()),
        (1, splice::element("name", key)),
        (1, splice::element("value", value)),
        (0, "</property>".to_owned()),
    ]
}

fn shared_parts(a: &str, b: &str) -> usize {
    a.split('.').zip(b.split('.')).take_while(|(a, b)| a == b).count()
}

pub(super) fn edit(text: &str, updates: &Updates) -> Result<String, EditError> {
    let document = splice::parse(if text.is_empty() { EMPTY } else { text })?;
    let (top, mut splices) = (document.root_element(), Splices::new(&document));
    let mut declared = declarations(top);
    let is_fixed =
        |key: &&String| declared.get(*key).is_some_and(|all| all.iter().any(|own| is_final(&own)));
    if let Some(key) = updates.keys().find(is_fixed) {
        return Err(EditError::Final(key.clone()));
    }
    for (key, _) in updates.iter().filter(|(_, value)| value.is_none()) {
        declared
            .remove(key)
            .into_iter()
            .flatten()
            .for_each(|property| splices.remove_setting(property));
    }
    let mut last = Vec::new();
    for (key, value) in updates.iter().filter_map(|(key, value)| Some((key, value.as_ref()?))) {
        match declared.get(key).and_then(|all| in_force(all)) {
            Some(property) => set(&mut splices, property, value),
            None => match neighbour(&declared, key).filter(|near| near.parent() == Some(top)) {
                Some(near) => splices.insert_after(near, &self::property(key, value)),
                None => last.extend(self::property(key, value)),
            },
        }
    }
    splices.insert_in(top, |_| true, &last);
    splices.finish()
}

/// A declaration that a reader would look for `key` beside, such as one of the same queue.
fn neighbour<'a, 'i>(
    declared: &BTreeMap<String, Vec<Node<'a, 'i>>>,
    key: &str,
) -> Option<Node<'a, 'i>> {
    let (before, after) =
        (declared.range(..key.to_owned()).next_back(), declared.range(key.to_owned()..).next());
    let (near, all) =
        after.into_iter().chain(before).max_by_key(|(near, _)| shared_parts(near, key))?;
    all.last().copied().filter(|_| shared_parts(near, key) > 2)
}

fn set(splices: &mut Splices, property: Node, value: &str) {
    match (named(property, &["value"]).next_back(), property.attribute_node("value")) {
        (Some(element), _) => splices.set_text(element, value),
        (None, Some(old)) => splices.replace(old.range(), splice::attribute("value", value)),
        (None, None) => {
            splices.insert_in(property, |_| true, &[(0, splice::element("value", value))])
        }
    }
}
