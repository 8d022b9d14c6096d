//! Edits of the Capacity Scheduler's queues, as changes of keys.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::QueuePath;
use heddle_model::settings::CAPACITY_PREFIX;

use super::{EditError, Updates, Values};
use crate::tree_limits::{DEEPEST_QUEUE, MOST_QUEUES};
use crate::{Environment, Properties, java};

const CHILDREN: &str = "queues";

/// The keys as the edits so far leave them.
pub(super) struct Keys<'a> {
    properties: Properties,
    env: &'a Environment,
    pub updates: Updates,
    /// The keys as they were before the draft.
    pub found: Option<Box<Keys<'a>>>,
}

fn key(queue: &QueuePath, name: &str) -> String {
    format!("{CAPACITY_PREFIX}{queue}.{name}")
}

impl<'a> Keys<'a> {
    pub fn new(properties: Properties, env: &'a Environment) -> Keys<'a> {
        Keys { properties, env, updates: Updates::new(), found: None }
    }

    pub fn properties(&self) -> &Properties {
        &self.properties
    }

    pub fn set(&mut self, key: String, value: Option<String>) {
        self.properties.set(&key, value.as_deref().unwrap_or_default(), None);
        self.updates.insert(key, value);
    }

    /// The one queue that there is without a file is no longer implied once there is one.
    pub fn spell_out_the_implied(&mut self) {
        let root = QueuePath::root();
        if self.properties.capacity_file().is_none() && self.children(&root).is_empty() {
            self.set(key(&root, CHILDREN), Some("default".to_owned()));
            self.set(key(&root.child("default"), "capacity"), Some("100".to_owned()));
        }
    }

    fn children(&self, parent: &QueuePath) -> Vec<String> {
        let list = self.properties.expanded(&key(parent, CHILDREN), self.env).ok().flatten();
        java::list(&list.unwrap_or_default()).into_iter().map(str::to_owned).collect()
    }

    fn require(&self, path: &QueuePath) -> Result<(), EditError> {
        let mut below = path.clone();
        while let Some(parent) = below.parent() {
            if !self.children(&parent).iter().any(|name| name == below.name()) {
                return Err(EditError::UndeclaredQueue(path.clone()));
            }
            below = parent;
        }
        if below == QueuePath::root() {
            Ok(())
        } else {
            Err(EditError::UndeclaredQueue(path.clone()))
        }
    }

    fn set_children(&mut self, parent: &QueuePath, names: &[String]) {
        // A leaf and a parent have different policies under this one name.
        if names.is_empty() != self.children(parent).is_empty() {
            let policy = key(parent, "ordering-policy");
            let as_found = |found: &&Keys| found.children(parent).is_empty() == names.is_empty();
            let found = self.found.as_deref().filter(as_found);
            let old = found.and_then(|found| Some(found.properties.get(&policy)?.value.clone()));
            self.set(policy, old);
        }
        self.set(key(parent, CHILDREN), Some(names.join(",")).filter(|list| !list.is_empty()));
    }

    pub fn add(&mut self, path: &QueuePath) -> Result<(), EditError> {
        let parent = path.parent().ok_or_else(|| EditError::UndeclaredQueue(path.clone()))?;
        self.require(&parent)?;
        if self.require(path).is_ok() {
            return Err(EditError::DuplicateQueue(path.clone()));
        }
        let mut names = self.children(&parent);
        names.push(path.name().to_owned());
        self.set_children(&parent, &names);
        Ok(())
    }

    pub fn remove(&mut self, path: &QueuePath) -> Result<(), EditError> {
        self.require(path)?;
        let parent = path.parent().ok_or_else(|| EditError::UndeclaredQueue(path.clone()))?;
        let mut names = self.children(&parent);
        names.retain(|name| name != path.name());
        self.set_children(&parent, &names);
        let own: Vec<String> =
            self.properties.below(&key(path, "")).map(|name| key(path, name)).collect();
        own.into_iter().for_each(|key| self.set(key, None));
        Ok(())
    }

    pub fn update(&mut self, path: &QueuePath, updates: &Updates) -> Result<(), EditError> {
        self.require(path)?;
        updates.iter().for_each(|(name, value)| self.set(key(path, name), value.clone()));
        Ok(())
    }

    /// Each queue with its own keys, which are taken out of `all`.
    pub fn declared(&self, all: &mut Values) -> Vec<(QueuePath, Values)> {
        let (mut order, mut open) = (Vec::new(), vec![QueuePath::root()]);
        while let Some(path) = open.pop().filter(|_| order.len() <= MOST_QUEUES) {
            let (mut names, mut seen) = (self.children(&path), BTreeSet::new());
            names.retain(|name| !name.contains('.') && seen.insert(name.clone()));
            if path.as_str().matches('.').count() < DEEPEST_QUEUE {
                open.extend(names.iter().rev().map(|name| path.child(name)));
            }
            order.push(path);
        }
        let mut own: BTreeMap<QueuePath, Values> =
            order.iter().map(|path| (path.clone(), Values::new())).collect();
        all.retain(|key, value| {
            let Some(rest) = key.strip_prefix(CAPACITY_PREFIX) else { return true };
            let mut splits =
                rest.rmatch_indices('.').map(|(dot, _)| (&rest[..dot], &rest[dot + 1..]));
            let Some((path, name)) = splits.find(|(path, _)| own.contains_key(*path)) else {
                return true;
            };
            if let Some(values) = own.get_mut(path).filter(|_| name != CHILDREN) {
                values.insert(name.to_owned(), value.clone());
            }
            false
        });
        order.into_iter().filter_map(|path| own.remove_entry(&path)).collect()
    }
}
