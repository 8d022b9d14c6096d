//! Whether the queues that mapping rules name can ever take an application.

use std::collections::BTreeMap;

use heddle_model::settings::{AutoCreateKind, PlacementRule, QueueSettings, RuleAction};

use crate::diagnostic::quote;
use crate::reader::Reader;
use heddle_model::words::some_of;

const VARIABLES: [&str; 6] =
    ["%user", "%primary_group", "%secondary_group", "%application", "%specified", "%default"];

/// What is wrong, and the fix.
type Fault = (String, String);

pub(super) fn check(reader: &Reader, rules: &[PlacementRule], root: &QueueSettings) {
    let mut queues = Queues::default();
    for queue in root.flatten() {
        queues.by_path.insert(queue.path.as_str(), queue);
        queues.by_name.entry(queue.path.name()).or_default().push(queue.path.as_str());
    }
    for rule in rules {
        if let RuleAction::Place { target, .. } = &rule.action
            && let Err((fault, help)) = queues.check(target)
        {
            reader.reject(&rule.origin, format!("has {}, but {fault}", quote(&rule.text)), help);
        }
    }
}

#[derive(Default)]
struct Queues<'a> {
    by_path: BTreeMap<&'a str, &'a QueueSettings>,
    by_name: BTreeMap<&'a str, Vec<&'a str>>,
}

impl Queues<'_> {
    fn check(&self, target: &str) -> Result<(), Fault> {
        let parts: Vec<&str> = target.trim_end_matches('.').split('.').collect();
        let fixed = parts.iter().take_while(|part| !VARIABLES.contains(part)).count();
        let Some((first, rest)) = parts[..fixed].split_first() else { return Ok(()) };
        if parts[..fixed].contains(&"") {
            return Err((
                format!("{} has an empty part", quote(target)),
                "write a queue's path".into(),
            ));
        }
        let path = [&[self.full_path(first)?], rest].concat().join(".");
        let parent = path.rsplit_once('.').map_or("", |(parent, _)| parent);
        let is_whole = fixed == parts.len();
        match self.by_path.get(path.as_str()) {
            Some(queue) if queue.is_leaf() == is_whole => Ok(()),
            Some(queue) if is_whole => {
                let leaves = queue.flatten().into_iter().filter(|below| below.is_leaf());
                let help = match some_of(leaves.map(|leaf| &leaf.path)) {
                    none if none.is_empty() => format!("map to a queue below it, as {path}.%user"),
                    leaves => format!("map to one of its leaves: {leaves}"),
                };
                Err((format!("{path} is a parent queue, which holds no applications"), help))
            }
            Some(_) => {
                Err((format!("{path} is a leaf, so nothing is below it"), "name a parent".into()))
            }
            None if self.kind(parent).is_some() => Ok(()),
            None if is_whole && self.may_be_made(parent) => Ok(()),
            None => Err((
                format!("there is no queue {}", quote(&path)),
                "declare it, or let its parent make queues on demand".into(),
            )),
        }
    }

    fn full_path(&self, name: &str) -> Result<&str, Fault> {
        match self.by_name.get(name).map_or(&[][..], Vec::as_slice) {
            _ if name == "root" => Ok("root"),
            [path] => Ok(path),
            [] => {
                let help = match crate::nearest(name, self.by_name.keys().copied().take(1000)) {
                    Some(near) => format!("did you mean {near}? If not, declare it"),
                    None => "declare it, or map to a leaf that is declared".to_owned(),
                };
                Err((format!("there is no queue {}", quote(name)), help))
            }
            [one, another, ..] => {
                Err((format!("{name} could be {one} or {another}"), "write the full path".into()))
            }
        }
    }

    fn kind(&self, path: &str) -> Option<AutoCreateKind> {
        Some(self.by_path.get(path)?.auto_create.as_ref()?.kind)
    }

    fn may_be_made(&self, parent: &str) -> bool {
        let grandparent = parent.rsplit_once('.').and_then(|(path, _)| self.kind(path));
        !self.by_path.contains_key(parent)
            && matches!(grandparent, Some(AutoCreateKind::Flexible { .. }))
    }
}
