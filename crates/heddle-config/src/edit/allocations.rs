//! Editing the Fair Scheduler's allocation file.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::QueuePath;
use roxmltree::Node;

use super::splice::{self, Line, Splices, attribute, named, text_of};
use super::{EditError, RULES, Updates, Values, limited_user, rules, user_limit};
use crate::fair::{QUEUE_ELEMENTS, TOP_ELEMENTS};

pub(super) const EMPTY: &str =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<allocations>\n</allocations>\n";
const QUEUE: [&str; 2] = ["queue", "pool"];
const TYPE: &str = "type";
const USER_LIMIT: &str = "maxRunningApps";

fn is_queue(node: &Node) -> bool {
    QUEUE.contains(&node.tag_name().name())
}

fn name_of<'a>(queue: Node<'a, '_>) -> &'a str {
    queue.attribute("name").unwrap_or_default().trim()
}

/// The name under which a setting goes, whichever spelling the file has.
pub(super) fn usual_name(name: &str, is_top: bool) -> &str {
    match name {
        "schedulingMode" => "schedulingPolicy",
        "maxContainerResources" => "maxContainerAllocation",
        "defaultQueueSchedulingMode" => "defaultQueueSchedulingPolicy",
        "fairSharePreemptionTimeout" if is_top => "defaultFairSharePreemptionTimeout",
        other => other,
    }
}

fn is_known(name: &str, is_top: bool) -> bool {
    let known = if is_top { TOP_ELEMENTS } else { QUEUE_ELEMENTS };
    known.split_whitespace().any(|known| known == name)
        && !["queue", "pool", "user"].contains(&name)
}

/// The elements of `holders` that are settings, each with its usual name.
fn settings<'a, 'i>(
    holders: &[Node<'a, 'i>],
    is_top: bool,
) -> impl Iterator<Item = (&'a str, Node<'a, 'i>)> {
    let all = holders.iter().flat_map(Node::children).map(|node| (node.tag_name().name(), node));
    all.filter(move |(name, _)| is_known(name, is_top))
        .map(move |(name, node)| (usual_name(name, is_top), node))
}

fn declared_root<'a, 'i>(top: Node<'a, 'i>) -> Option<Node<'a, 'i>> {
    named(top, &QUEUE).find(|queue| name_of(*queue).eq_ignore_ascii_case("root"))
}

/// The elements that declare a queue. A root that the file leaves out is the top element.
fn holders<'a, 'i>(top: Node<'a, 'i>, path: &QueuePath) -> Result<Vec<Node<'a, 'i>>, EditError> {
    let mut names = path.as_str().split('.');
    let mut found =
        Vec::from_iter((names.next() == Some("root")).then(|| declared_root(top).unwrap_or(top)));
    for name in names {
        let children = found.iter().flat_map(|holder| named(*holder, &QUEUE));
        found = children.filter(|child| name_of(*child) == name).collect();
    }
    if found.is_empty() { Err(EditError::UndeclaredQueue(path.clone())) } else { Ok(found) }
}

fn with_document<T>(
    text: &str,
    work: impl FnOnce(Node) -> Result<T, EditError>,
) -> Result<T, EditError> {
    work(splice::parse(if text.is_empty() { EMPTY } else { text })?.root_element())
}

fn spliced(
    text: &str,
    work: impl FnOnce(&mut Splices, Node) -> Result<(), EditError>,
) -> Result<String, EditError> {
    with_document(text, |top| {
        let mut splices = Splices::new(top.document());
        work(&mut splices, top)?;
        splices.finish()
    })
}

/// Returns the queues, and adds what is at the top of the file to `global`.
pub(super) fn read(text: &str, global: &mut Values) -> Result<Vec<(QueuePath, Values)>, EditError> {
    with_document(text, |top| {
        for (name, node) in settings(&[top], true) {
            let value = if name == RULES { rules::read(node) } else { Some(text_of(node)) };
            global.extend(value.map(|value| (name.to_owned(), value)));
        }
        for user in named(top, &["user"]) {
            let name = user_limit(user.attribute("name").unwrap_or_default());
            let limit = named(user, &[USER_LIMIT]).next_back();
            global.extend(limit.map(|limit| (name, text_of(limit))));
        }
        let mut queues = Vec::new();
        let mut open = vec![(QueuePath::root(), holders(top, &QueuePath::root())?)];
        while let Some((path, holders)) = open.pop() {
            let own = settings(if holders == [top] { &[] } else { &holders }, false);
            let mut values: Values =
                own.map(|(name, node)| (name.to_owned(), text_of(node))).collect();
            let kind = holders.iter().find_map(|holder| holder.attribute(TYPE));
            values.extend(kind.map(|kind| (TYPE.to_owned(), kind.to_owned())));
            let mut children = BTreeMap::<&str, Vec<Node>>::new();
            for child in holders.iter().flat_map(|holder| named(*holder, &QUEUE)) {
                children.entry(name_of(child)).or_default().push(child);
            }
            open.extend(
                children.into_iter().rev().map(|(name, holders)| (path.child(name), holders)),
            );
            queues.push((path, values));
        }
        Ok(queues)
    })
}

/// The text of the highest of these queues, for those that have comments or unknown elements.
pub(super) fn markup_of(text: &str, paths: &BTreeSet<&str>) -> Result<Values, EditError> {
    let is_more = |node: Node| {
        node.is_comment()
            || node.is_element() && !is_queue(&node) && !is_known(node.tag_name().name(), false)
    };
    with_document(text, |top| {
        let mut all = Values::new();
        for path in paths.iter().map(|&path| QueuePath::from(path)) {
            if path.upward().skip(1).all(|above| !paths.contains(above))
                && let holders = holders(top, &path)?
                && holders.iter().flat_map(Node::descendants).any(is_more)
            {
                all.insert(
                    path.to_string(),
                    holders.iter().map(|own| &text[own.range()]).collect(),
                );
            }
        }
        Ok(all)
    })
}

/// A queue is empty, unless it has `markup`. Parents are added before their children.
pub(super) fn add<'m>(
    text: &str,
    paths: &[QueuePath],
    markup: impl Fn(&QueuePath) -> Option<&'m str>,
) -> Result<String, EditError> {
    let mut levels = BTreeMap::<usize, BTreeMap<QueuePath, Vec<&QueuePath>>>::new();
    for path in paths {
        let parent = path.parent().ok_or_else(|| EditError::UndeclaredQueue(path.clone()))?;
        levels.entry(path.upward().count()).or_default().entry(parent).or_default().push(path);
    }
    levels.into_values().try_fold(text.to_owned(), |text, level| {
        spliced(&text, |splices, top| {
            for (parent, children) in level {
                let (is_new, parent) = (paths.contains(&parent), holders(top, &parent)?[0]);
                let mut lines = Vec::new();
                for path in children {
                    match holders(top, path) {
                        // It has come with its parent's markup.
                        Ok(_) if is_new => {}
                        Ok(_) => return Err(EditError::DuplicateQueue(path.clone())),
                        Err(_) if parent == top && path.name().eq_ignore_ascii_case("root") => {
                            return Err(EditError::ChildNamedRoot);
                        }
                        Err(_) => {
                            let empty = || format!("<queue {}/>", attribute("name", path.name()));
                            lines.push((0, markup(path).map_or_else(empty, str::to_owned)));
                        }
                    }
                }
                let has_queues = parent.children().any(|node| is_queue(&node));
                splices.insert_in(parent, |node| is_queue(node) || !has_queues, &lines);
            }
            Ok(())
        })
    })
}

/// None of the queues is below another.
pub(super) fn remove(text: &str, paths: &[QueuePath]) -> Result<String, EditError> {
    if paths.is_empty() {
        return Ok(text.to_owned());
    }
    spliced(text, |splices, top| {
        for path in paths {
            holders(top, path)?.into_iter().for_each(|holder| splices.remove(holder));
        }
        Ok(())
    })
}

/// Puts `<queue name="root">` around the queues, and what stood between them after it.
fn declare_root(text: &str) -> Result<String, EditError> {
    spliced(text, |splices, top| {
        let (open, close) = ((0, "<queue name=\"root\">".to_owned()), (0, "</queue>".to_owned()));
        let Some((first, last)) = named(top, &QUEUE).next().zip(named(top, &QUEUE).next_back())
        else {
            splices.insert_in(top, |_| true, &[open, close]);
            return Ok(());
        };
        let mut after = vec![close];
        let between = first.next_siblings().take_while(|node| *node != last);
        for other in between.filter(|node| node.is_element() && !is_queue(node)) {
            after.push((0, top.document().input_text()[other.range()].to_owned()));
            splices.remove(other);
        }
        splices.insert_before(first, &[open]);
        splices.insert_after(last, &after);
        Ok(())
    })
}

pub(super) fn update_queues(
    text: &str,
    all: &BTreeMap<QueuePath, Updates>,
) -> Result<String, EditError> {
    if all.is_empty() {
        return Ok(text.to_owned());
    }
    let sets_root = all.get("root").is_some_and(|own| own.values().any(Option::is_some));
    if sets_root && with_document(text, |top| Ok(declared_root(top).is_none()))? {
        return update_queues(&declare_root(text)?, all);
    }
    spliced(text, |splices, top| {
        for (path, updates) in all {
            let (holders, mut added) = (holders(top, path)?, Vec::new());
            for (name, value) in updates.iter().filter(|_| holders != [top]) {
                if name == TYPE {
                    set_type(splices, &holders, value.as_deref())
                } else {
                    added.extend(set(splices, &holders, false, name, value.as_deref())?)
                }
            }
            splices.insert_in(holders[0], |node| !is_queue(node), &added);
        }
        Ok(())
    })
}

pub(super) fn update_top(text: &str, updates: &Updates) -> Result<String, EditError> {
    spliced(text, |splices, top| {
        let mut added = Vec::new();
        for (name, value) in updates {
            added.extend(match limited_user(name) {
                Some(user) => set_user(splices, top, user, value.as_deref()),
                None => set(splices, &[top], true, name, value.as_deref())?,
            });
        }
        splices.insert_in(top, |_| true, &added);
        Ok(())
    })
}

/// Gives the lines to add, if the setting is new.
fn set(
    splices: &mut Splices,
    holders: &[Node],
    is_top: bool,
    name: &str,
    value: Option<&str>,
) -> Result<Vec<Line>, EditError> {
    if !is_known(name, is_top) {
        let known = if is_top { TOP_ELEMENTS } else { QUEUE_ELEMENTS }.split_whitespace();
        let nearest = crate::nearest(name, known);
        let place = if is_top { "at the top of the allocation file" } else { "of a Fair queue" };
        return Err(EditError::UnknownElement { name: name.to_owned(), place, nearest });
    }
    let name = usual_name(name, is_top);
    let mut old: Vec<Node> =
        settings(holders, is_top).filter(|(own, _)| *own == name).map(|(_, node)| node).collect();
    let kept = old.pop_if(|_| value.is_some());
    old.into_iter().for_each(|node| splices.remove_setting(node));
    match (kept, value) {
        (Some(policy), Some(json)) if name == RULES => rules::set(splices, policy, json)?,
        (None, Some(json)) if name == RULES => return rules::new_policy(json),
        (Some(element), Some(value)) => splices.set_text(element, value),
        (None, Some(value)) => return Ok(vec![(0, splice::element(name, value))]),
        (_, None) => {}
    }
    Ok(Vec::new())
}

fn set_user(splices: &mut Splices, top: Node, user: &str, limit: Option<&str>) -> Vec<Line> {
    let mut old: Vec<Node> =
        named(top, &["user"]).filter(|node| node.attribute("name") == Some(user)).collect();
    let kept = old.last().and_then(|last| named(*last, &[USER_LIMIT]).next_back()).zip(limit);
    if kept.is_some() {
        old.pop();
    }
    old.into_iter().for_each(|node| splices.remove_setting(node));
    match (kept, limit) {
        (Some((element, limit)), _) => splices.set_text(element, limit),
        (None, Some(limit)) => {
            let open = format!("<user {}>", attribute("name", user));
            return vec![(0, open), (1, splice::element(USER_LIMIT, limit)), (0, "</user>".into())];
        }
        (None, None) => {}
    }
    Vec::new()
}

fn set_type(splices: &mut Splices, holders: &[Node], kind: Option<&str>) {
    let text = holders[0].document().input_text();
    for old in holders.iter().filter_map(|holder| holder.attribute_node(TYPE)) {
        splices.replace(text[..old.range().start].trim_end().len()..old.range().end, String::new());
    }
    if let Some((name, kind)) = holders[0].attribute_node("name").zip(kind) {
        splices.replace(name.range().end..name.range().end, format!(" {}", attribute(TYPE, kind)));
    }
}
