//! The Capacity Scheduler's keys that nothing reads.

use std::collections::BTreeMap;

use heddle_model::settings::{AutoCreateKind, CAPACITY_PREFIX, QueueSettings};

use super::site_keys::{self, UNKNOWN};
use super::vocabulary::{self, QUEUE, TEMPLATES, is_queue_setting};
use super::{Lint, some_of};
use crate::diagnostic::quote;
use crate::java;
use crate::spelling::{SLIP, edits, fewest_edits};
use crate::tree_limits::DEEPEST_QUEUE;

/// What only a leaf reads, each with a value that asks for nothing. Ambari writes those on parents.
const FOR_LEAVES: [(&str, &str); 7] = [
    ("user-limit-factor", "1"),
    ("minimum-user-limit-percent", "100"),
    ("maximum-applications", "-1"),
    ("maximum-am-resource-percent", "0.1"),
    ("default-application-priority", "0"),
    ("acl_application_max_priority", "*"),
    ("ordering-policy.fair.enable-size-based-weight", "false"),
];

struct Keys<'a> {
    lint: &'a Lint<'a>,
    by_path: BTreeMap<&'a str, &'a QueueSettings>,
    /// The paths of the queues, by their last part.
    by_name: BTreeMap<&'a str, Vec<&'a str>>,
    /// The keys at and below each name that its parent does not list.
    undeclared: BTreeMap<(&'a str, &'a str), Vec<&'a str>>,
}

pub(super) fn check(lint: &Lint) {
    let (by_path, by_name, undeclared) = Default::default();
    let mut keys = Keys { lint, by_path, by_name, undeclared };
    for queue in lint.settings.root.flatten() {
        keys.by_path.insert(queue.path.as_str(), queue);
        keys.by_name.entry(queue.path.name()).or_default().push(queue.path.as_str());
    }
    for (key, _) in lint.reader.properties.iter() {
        if let Some(rest) = key.strip_prefix(CAPACITY_PREFIX)
            && !lint.variables.contains(key)
            && !lint.reader.is_rejected(key)
        {
            keys.check(key, rest);
        }
    }
    keys.report_undeclared();
}

fn whole(path: &str, setting: &str) -> String {
    format!("{CAPACITY_PREFIX}{path}.{setting}")
}

/// Each way to cut `text` in two at a dot, from the left.
fn splits(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let dots = text.match_indices('.').take(2 * DEEPEST_QUEUE);
    dots.map(|(dot, _)| (&text[..dot], &text[dot + 1..]))
}

impl<'a> Keys<'a> {
    fn check(&mut self, key: &'a str, rest: &'a str) {
        let mut declared =
            splits(rest).filter_map(|(path, name)| Some((*self.by_path.get(path)?, name)));
        if let Some((queue, name)) = declared.find(|(_, name)| is_queue_setting(name)) {
            return self.check_applies(key, queue, name);
        }
        if vocabulary::is_site_key(key) {
            return;
        }
        let path = splits(rest).find(|(_, name)| is_queue_setting(name));
        let is_bare = is_queue_setting(rest);
        match (path.filter(|_| !is_bare), self.deepest(rest)) {
            (Some((path, name)), Some((queue, below))) if !is_slip(below) => {
                self.check_undeclared(key, queue, path, name);
            }
            _ if !self.lint.admits_stray() => {}
            _ if is_bare => {
                let right = site_keys::nearest(key).filter(|right| right.ends_with(rest));
                let right = right.unwrap_or_else(|| whole("root", rest));
                self.lint.stray(key, "it names no queue", Some(right));
            }
            (_, Some((queue, below))) => {
                let why = if below.is_empty() {
                    "it names a queue but none of its settings"
                } else {
                    UNKNOWN
                };
                self.lint.stray(key, why, self.setting_of(key, queue.path.as_str(), below));
            }
            (path, None) => self.report_rootless(key, rest, path),
        }
    }

    /// The last declared queue on the way along `rest`, and what follows its path.
    fn deepest<'b>(&self, rest: &'b str) -> Option<(&'a QueueSettings, &'b str)> {
        let cuts = splits(rest).chain([(rest, "")]);
        cuts.filter_map(|(path, below)| Some((*self.by_path.get(path)?, below))).last()
    }

    /// The key that `name` after the queue's `path` was meant to be.
    fn setting_of(&self, key: &str, path: &str, name: &str) -> Option<String> {
        if name.is_empty() {
            let value = self.lint.reader.trimmed(key).map(|text| text.value).unwrap_or_default();
            let is_share = value.starts_with(|c: char| c.is_ascii_digit() || c == '[');
            return Some(whole(path, if is_share { "capacity" } else { "queues" }));
        }
        let global = format!("{CAPACITY_PREFIX}{name}");
        if vocabulary::is_site_key(&global) && !is_queue_setting(name) {
            return Some(global);
        }
        let close = respell(name).filter(|right| edits(name, right) <= SLIP.max(name.len() / 5));
        let plain = QUEUE.iter().copied().filter(|known| !known.contains('*'));
        let right = close.or_else(|| crate::nearest(name, plain).map(str::to_owned))?;
        Some(whole(path, &right))
    }

    /// `split` is the key's path and setting, if it ends in a setting.
    fn report_rootless(&self, key: &str, rest: &str, split: Option<(&str, &str)>) {
        const WHY: &str = "a queue's path starts with root";
        let global = site_keys::nearest(key);
        if global.as_ref().is_some_and(|right| edits(key, right) <= SLIP) {
            return self.lint.stray(key, UNKNOWN, global);
        }
        let (first, below) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
        let start = match self.by_name.get(first).map(Vec::as_slice) {
            Some([only]) => Some((*only).to_owned()),
            _ if edits(first, "root") <= 1 => Some("root".to_owned()),
            Some(_) => Some(format!("root.{first}")),
            None => split.map(|_| format!("root.{first}")),
        };
        let Some(rooted) = start.map(|start| start + below) else {
            return self.lint.stray(key, UNKNOWN, global);
        };
        let right = match self.deepest(&rooted) {
            Some((queue, name)) if split.is_none() => {
                self.setting_of(key, queue.path.as_str(), name)
            }
            _ => Some(format!("{CAPACITY_PREFIX}{rooted}")),
        };
        self.lint.stray(key, WHY, right);
    }

    /// `path` is below `above`, and is not declared.
    fn check_undeclared(
        &mut self,
        key: &'a str,
        above: &'a QueueSettings,
        path: &'a str,
        name: &str,
    ) {
        let Some(below) = path.get(above.path.as_str().len() + 1..) else { return };
        let is_pattern = below.split('.').any(|part| part == "*");
        let is_read = if is_pattern {
            name.starts_with("auto-queue-creation-v2.")
        } else {
            // One edit may both stop a queue and remove it.
            above.auto_create.is_some()
                || name == "state" && self.lint.settings.stopped_queues.contains(path)
        };
        if is_read || !self.lint.has_tree() {
            return;
        }
        if !is_pattern {
            let child = below.split('.').next().unwrap_or(below);
            self.undeclared.entry((above.path.as_str(), child)).or_default().push(key);
        } else if self.lint.admits_stray() {
            self.lint.stray(key, "* stands for any queue only before a template's key", None);
        }
    }

    fn report_undeclared(&self) {
        for (&(parent, name), keys) in &self.undeclared {
            let list = whole(parent, "queues");
            if self.lint.is_meant(&list) || !self.lint.admits_stray() {
                continue;
            }
            let siblings = self.by_path[parent].children.iter().map(|child| child.path.name());
            let near = fewest_edits(name, siblings, SLIP.min(name.len() / 3));
            let elsewhere = self.by_name.get(name).map(|paths| paths[0].to_owned());
            let help = match near.map(|name| format!("{parent}.{name}")).or(elsewhere) {
                Some(path) => format!("did you mean {path}? If not, add {name} to {list}"),
                None => format!("remove its keys, or add {name} to {list} and give it a share"),
            };
            let ignored = match keys.len() {
                1 => format!("{} is", keys[0]),
                count => format!("{} and {} more of its keys are", keys[0], count - 1),
            };
            let message = format!(
                "there is no queue {parent}.{name}, as {parent} does not list {}, so {ignored} \
                 ignored",
                quote(name)
            );
            self.lint.warn_at(&self.lint.reader.origin(keys[0]), message, help);
        }
    }

    /// Whether this kind of queue reads the setting.
    fn check_applies(&self, key: &str, queue: &QueueSettings, name: &str) {
        let (reader, path) = (self.lint.reader, &queue.path);
        if !self.lint.has_tree() {
            return;
        }
        if let Some((_, idle)) = FOR_LEAVES.iter().find(|(known, _)| *known == name)
            && !queue.is_leaf()
            && let Some(text) = reader.trimmed(key)
            && text.value != *idle
            && java::float(&text.value).is_none_or(|number| Some(number) != java::float(idle))
        {
            let leaves = queue.flatten().into_iter().filter(|below| below.is_leaf());
            let help = match queue.auto_create.as_ref().map(|maker| maker.kind) {
                Some(AutoCreateKind::Managed { .. }) => {
                    format!("put {} before {name}", TEMPLATES[0])
                }
                Some(_) => format!("put {} before {name}", TEMPLATES[2]),
                None => format!("move it to {}", some_of(leaves.map(|leaf| &leaf.path))),
            };
            let problem = format!("is ignored, as {path} is a parent and no leaf inherits this");
            reader.warn(&text.origin, problem, help);
        }
        let kind = match name.split_once('.') {
            Some(("leaf-queue-template", _)) => "auto-create-child-queue",
            Some((kind @ ("auto-create-child-queue" | "auto-queue-creation-v2"), _)) => kind,
            _ => return,
        };
        let switch = whole(path.as_str(), &format!("{kind}.enabled"));
        let is_for_children = !name.ends_with("v2.queue-auto-removal.enable");
        if is_for_children && !reader.is_set(&switch) && !self.lint.is_meant(&switch) {
            self.lint.meant.borrow_mut().insert(switch.clone());
            let problem = format!("has no effect, as {switch} is not set");
            reader.warn(&reader.origin(key), problem, "set that to true");
        }
    }
}

/// Whether `name` is a setting of several parts with a slip in one, and not a child's setting.
fn is_slip(name: &str) -> bool {
    const STARTS: [&str; 7] = [
        "accessible-node-labels",
        "auto-create-child-queue",
        "auto-queue-creation-v2",
        "intra-queue-preemption",
        "leaf-queue-template",
        "ordering-policy",
        "user-settings",
    ];
    let parts = |text: &str| text.matches('.').count();
    name.split('.').next().is_some_and(|first| fewest_edits(first, STARTS, SLIP).is_some())
        && respell(name)
            .is_some_and(|right| parts(&right) == parts(name) && edits(name, &right) <= SLIP)
}

/// The setting of a queue that is spelt most like `name`, with the label or user that it has.
fn respell(name: &str) -> Option<String> {
    let in_template = |template: &str| {
        let (start, rest) = splits(name).nth(template.matches('.').count() - 1)?;
        let is_near = edits(&format!("{start}."), template) <= SLIP;
        Some(format!("{template}{}", respell_plain(Some(rest).filter(|_| is_near)?)?))
    };
    let choices = TEMPLATES.into_iter().filter_map(in_template).chain(respell_plain(name));
    choices.min_by_key(|choice| edits(name, choice))
}

fn respell_plain(name: &str) -> Option<String> {
    let own = name.split('.').nth(1).unwrap_or("NAME");
    let choices: Vec<String> = QUEUE.iter().map(|known| known.replace('*', own)).collect();
    fewest_edits(name, choices.iter().map(String::as_str), SLIP.max(name.len() / 5))
        .map(str::to_owned)
}
