//! The tree of queues, and the names that they go by.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::sync::Arc;

use heddle_model::settings::QueueSettings;
use heddle_model::{AppId, Moment, QueuePath, QueueReport};
use slotmap::SlotMap;

use super::entitlements::Readers;
use super::{Change, Queue, QueueError, QueueKey};
use crate::demand::AppKey;

const SETTINGS_FREED_A_PASS: usize = 16;
/// How many queues a message offers.
const NAMES_SHOWN: usize = 8;

#[derive(Clone)]
pub(crate) struct Queues {
    root: QueueKey,
    pub(super) queues: SlotMap<QueueKey, Queue>,
    by_path: BTreeMap<QueuePath, QueueKey>,
    by_last_name: BTreeSet<(Box<str>, QueueKey)>,
    pub(super) readers: Readers,
    sequence: u64,
    /// What a refresh has replaced. Freeing it all takes as long as the rest of the refresh, so each
    /// pass frees a little.
    old_settings: Vec<Arc<QueueSettings>>,
}

impl Queues {
    pub fn new(root: QueueSettings) -> Queues {
        let mut queues = SlotMap::default();
        let root = queues.insert_with_key(|key| Queue::new(key, root, false));
        Queues {
            root,
            queues,
            by_path: BTreeMap::from([(QueuePath::root(), root)]),
            by_last_name: BTreeSet::new(),
            readers: Readers::default(),
            sequence: 0,
            old_settings: Vec::new(),
        }
    }

    pub fn root(&self) -> QueueKey {
        self.root
    }

    pub fn count(&self) -> usize {
        self.queues.len()
    }

    pub fn at(&self, path: &str) -> Option<&Queue> {
        self.by_path.get(path).map(|&key| &self[key])
    }

    /// The queue with this full path or last component.
    pub fn named(&self, name: &str) -> Result<&Queue, QueueError> {
        if let Some(queue) = self.at(name) {
            return Ok(queue);
        }
        // No key is lower than the root's, which was the first to be made.
        let from_name = self.by_last_name.range((name.into(), self.root)..);
        let namesakes = from_name.take_while(|(other, _)| **other == *name);
        let mut queues = Vec::from_iter(namesakes.map(|&(_, key)| &self[key]));
        queues.sort_by_key(|queue| queue.path());
        match queues[..] {
            [queue] => Ok(queue),
            [] => Err(self.unknown(name)),
            _ => Err(QueueError::Ambiguous { name: name.to_owned(), paths: list(&queues) }),
        }
    }

    pub fn unknown(&self, name: &str) -> QueueError {
        QueueError::Unknown { name: name.to_owned(), hint: self.offer_leaves(&self[self.root]) }
    }

    pub fn as_leaf(&self, queue: &Queue) -> Result<QueueKey, QueueError> {
        if queue.is_leaf {
            return Ok(queue.key);
        }
        Err(QueueError::IsParent { path: queue.path().clone(), hint: self.offer_leaves(queue) })
    }

    /// Placement rules pass over names that fail, so this must not look at every queue.
    fn offer_leaves(&self, top: &Queue) -> String {
        let leaves = self.depth_first(top, |_| true).skip(1).filter(|queue| queue.is_leaf);
        let leaves = Vec::from_iter(leaves.take(NAMES_SHOWN + 1));
        if leaves.is_empty() {
            return "name a leaf queue".to_owned();
        }
        format!("use one of {}", list(&leaves))
    }

    /// The nearest queue above a path that names none, and the rest of the path.
    pub fn nearest_above<'a>(&self, path: &'a str) -> Option<(&Queue, &'a str)> {
        let mut splits = path.rmatch_indices('.').map(|(at, _)| (&path[..at], &path[at + 1..]));
        splits.find_map(|(above, below)| Some((self.at(above)?, below)))
    }

    #[inline]
    pub fn parent(&self, queue: &Queue) -> Option<&Queue> {
        queue.parent.map(|parent| &self[parent])
    }

    pub fn children<'a>(&'a self, queue: &'a Queue) -> impl Iterator<Item = &'a Queue> + Clone {
        queue.children.iter().map(|&child| &self[child])
    }

    pub fn siblings<'a>(&'a self, queue: &'a Queue) -> impl Iterator<Item = &'a Queue> {
        let all = self.parent(queue).into_iter().flat_map(|parent| self.children(parent));
        all.filter(|other| other.key != queue.key)
    }

    /// The queue `key`, then its ancestors up to root.
    pub fn upward(&self, key: QueueKey) -> impl Iterator<Item = &Queue> {
        std::iter::successors(Some(&self[key]), |queue| self.parent(queue))
    }

    /// Whether `key` is `top` or below it.
    pub fn is_under(&self, key: QueueKey, top: &Queue) -> bool {
        self.upward(key).find(|queue| queue.depth <= top.depth).is_some_and(|q| q.key == top.key)
    }

    /// The siblings where the paths to two leaves part. `None` if they are one leaf.
    pub fn parting(&self, a: QueueKey, b: QueueKey) -> Option<(&Queue, &Queue)> {
        let (mut a, mut b) = (&self[a], &self[b]);
        while a.parent != b.parent {
            if a.depth >= b.depth {
                a = self.parent(a)?;
            } else {
                b = self.parent(b)?;
            }
        }
        (a.key != b.key).then_some((a, b))
    }

    /// `top` and all below it, parents before their children.
    pub fn subtree<'a>(&'a self, top: &'a Queue) -> Vec<&'a Queue> {
        let (mut queues, mut next) = (vec![top], 0);
        while let Some(&queue) = queues.get(next) {
            queues.extend(self.children(queue));
            next += 1;
        }
        queues
    }

    /// `top` and all below it, each just before those below it. What is below a queue is left out
    /// unless it `is_entered`.
    pub fn depth_first<'a>(
        &'a self,
        top: &'a Queue,
        is_entered: impl Fn(&Queue) -> bool + 'a,
    ) -> impl Iterator<Item = &'a Queue> {
        let mut unvisited = vec![std::slice::from_ref(&top.key).iter()];
        std::iter::from_fn(move || {
            loop {
                let Some(&key) = unvisited.last_mut()?.next() else {
                    unvisited.pop();
                    continue;
                };
                if !self[key].children.is_empty() && is_entered(&self[key]) {
                    unvisited.push(self[key].children.iter());
                }
                return Some(&self[key]);
            }
        })
    }

    /// Each child of `parent` that `reports` has, with its place among the children and its report.
    pub fn reported<'a, 'r>(
        &'a self,
        parent: &'a Queue,
        reports: &'r mut [QueueReport],
    ) -> impl Iterator<Item = (usize, &'a Queue, &'r mut QueueReport)> {
        let mut children = self.children(parent).enumerate();
        reports.iter_mut().filter_map(move |report| {
            let (place, child) = children.find(|(_, child)| *child.path() == report.path)?;
            Some((place, child, report))
        })
    }

    pub fn all(&self) -> Vec<&Queue> {
        self.subtree(&self[self.root])
    }

    pub fn insert(&mut self, parent: QueueKey, settings: QueueSettings, is_leaf: bool) -> QueueKey {
        let stopped = settings.stopped.value.unwrap_or(self[parent].stopped);
        let (depth, path) = (self[parent].depth + 1, settings.path.clone());
        let sequence = self.next_sequence();
        let key = self.queues.insert_with_key(|key| Queue {
            parent: Some(parent),
            depth,
            stopped,
            dynamic: true,
            sequence,
            ..Queue::new(key, settings, is_leaf)
        });
        self.queues[parent].children.push(key);
        self.by_last_name.insert((path.name().into(), key));
        self.by_path.insert(path, key);
        key
    }

    /// Removes an empty queue and all below it, and returns their keys.
    pub fn remove(&mut self, key: QueueKey) -> Vec<QueueKey> {
        assert_eq!(self[key].app_count, 0, "queue {} has applications", self[key].path());
        let parent = self[key].parent.expect("root stays");
        self.queues[parent].children.retain(|&child| child != key);
        let keys = Vec::from_iter(self.subtree(&self[key]).iter().map(|queue| queue.key));
        for queue in keys.iter().filter_map(|&key| self.queues.remove(key)) {
            self.by_path.remove(queue.path());
            self.by_last_name.remove(&(queue.path().name().into(), queue.key));
        }
        self.note(Change::Settings);
        keys
    }

    pub fn configure(&mut self, key: QueueKey, settings: QueueSettings, is_leaf: bool) {
        let is_parent_stopped = self.parent(&self[key]).is_some_and(|parent| parent.stopped);
        let queue = &mut self.queues[key];
        // A dynamic queue has nobody to start it again, so it follows its parent.
        let if_unset = queue.stopped && !queue.dynamic;
        queue.stopped = is_parent_stopped || settings.stopped.value.unwrap_or(if_unset);
        queue.is_leaf = is_leaf;
        self.old_settings.push(std::mem::replace(&mut queue.settings, Arc::new(settings)));
        self.note(Change::Settings);
    }

    pub fn free_some_old_settings(&mut self) {
        self.old_settings.truncate(self.old_settings.len().saturating_sub(SETTINGS_FREED_A_PASS));
    }

    /// Records whether the files declare a queue, and what is to replace it once it is empty.
    pub fn set_declared(&mut self, key: QueueKey, declared: bool, next: Option<QueueSettings>) {
        (self.queues[key].dynamic, self.queues[key].successor) = (!declared, next.map(Arc::new));
    }

    /// Marks a queue that has just been inserted as one that the files declare.
    pub fn declare_new(&mut self, key: QueueKey) {
        let is_parent_stopped = self.parent(&self[key]).is_some_and(|parent| parent.stopped);
        self.queues[key].stopped |= is_parent_stopped;
        self.queues[key].dynamic = false;
    }

    pub fn take_due_successor(&mut self, key: QueueKey) -> Option<QueueSettings> {
        let queue = &mut self.queues[key];
        queue.successor.take_if(|_| queue.app_count == 0).map(Arc::unwrap_or_clone)
    }

    /// Puts all of a parent's children in a new order.
    pub fn order_children(&mut self, parent: QueueKey, children: Vec<QueueKey>) {
        debug_assert_eq!(children.len(), self[parent].children.len());
        for &child in &children {
            self.queues[child].sequence = self.next_sequence();
        }
        self.queues[parent].children = children;
    }

    /// The moment since which an empty queue has been seen empty, which may be `now`.
    pub fn note_idle(&mut self, key: QueueKey, now: Moment) -> Moment {
        *self.queues[key].idle_since.get_or_insert(now)
    }

    pub fn add_app(&mut self, leaf: QueueKey, id: AppId, app: AppKey) {
        let sequence = self.next_sequence();
        self.queues[leaf].apps.insert(id, app);
        self.change_upward(leaf, |queue| {
            if queue.app_count == 0 {
                (queue.busy_since, queue.idle_since) = (sequence, None);
            }
            queue.app_count += 1;
        });
    }

    pub fn remove_app(&mut self, leaf: QueueKey, id: AppId) {
        let apps = &mut self.queues[leaf].apps;
        apps.remove(&id);
        if apps.is_empty() {
            // An emptied map would keep its first block.
            apps.clear();
        }
        self.change_upward(leaf, |queue| queue.app_count -= 1);
    }

    fn change_upward(&mut self, key: QueueKey, mut change: impl FnMut(&mut Queue)) {
        let mut next = Some(key);
        while let Some(key) = next {
            change(&mut self.queues[key]);
            next = self[key].parent;
        }
    }

    fn next_sequence(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence
    }
}

fn list(queues: &[&Queue]) -> String {
    let shown = Vec::from_iter(queues.iter().take(NAMES_SHOWN).map(|queue| queue.path().as_str()));
    shown.join(", ") + if queues.len() > NAMES_SHOWN { " and others" } else { "" }
}

impl Index<QueueKey> for Queues {
    type Output = Queue;

    #[inline]
    fn index(&self, key: QueueKey) -> &Queue {
        &self.queues[key]
    }
}
