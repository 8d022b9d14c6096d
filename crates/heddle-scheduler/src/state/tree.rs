use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};

use heddle_model::QueuePath;
use heddle_model::settings::QueueSettings;
use slotmap::SlotMap;

use super::{Queue, QueueKey};

/// The queues, and the names that they go by.
#[derive(Clone)]
pub(crate) struct QueueTree {
    pub root: QueueKey,
    queues: SlotMap<QueueKey, Queue>,
    by_path: BTreeMap<QueuePath, QueueKey>,
    by_last_name: BTreeMap<String, BTreeSet<QueuePath>>,
}

impl QueueTree {
    pub fn new(root: QueueSettings) -> QueueTree {
        let mut queues = SlotMap::default();
        let root = queues.insert_with_key(|key| Queue { key, ..Queue::new(root, false) });
        let by_path = BTreeMap::from([(QueuePath::root(), root)]);
        QueueTree { root, queues, by_path, by_last_name: BTreeMap::new() }
    }

    pub fn insert(&mut self, parent: QueueKey, mut queue: Queue) -> QueueKey {
        queue.parent = Some(parent);
        queue.depth = self[parent].depth + 1;
        let path = queue.path().clone();
        let key = self.queues.insert_with_key(|key| Queue { key, ..queue });
        self[parent].children.push(key);
        self.by_last_name.entry(path.name().to_owned()).or_default().insert(path.clone());
        self.by_path.insert(path, key);
        key
    }

    /// Removes a queue and all below it.
    pub fn remove(&mut self, key: QueueKey) {
        if let Some(parent) = self[key].parent {
            self[parent].children.retain(|&child| child != key);
        }
        for key in self.subtree(key) {
            let Some(queue) = self.queues.remove(key) else { continue };
            let path = queue.path();
            self.by_path.remove(path);
            let namesakes = self.by_last_name.get_mut(path.name());
            if namesakes.is_some_and(|paths| paths.remove(path) && paths.is_empty()) {
                self.by_last_name.remove(path.name());
            }
        }
    }

    pub fn contains(&self, key: QueueKey) -> bool {
        self.queues.contains_key(key)
    }

    pub fn at(&self, path: &str) -> Option<QueueKey> {
        self.by_path.get(path).copied()
    }

    /// The queue with this full path or last component. The error is the message for a user.
    pub fn named(&self, name: &str) -> Result<QueueKey, String> {
        if let Some(key) = self.at(name) {
            return Ok(key);
        }
        let paths: Vec<&str> =
            self.by_last_name.get(name).into_iter().flatten().map(QueuePath::as_str).collect();
        match paths[..] {
            [path] => Ok(self.by_path[path]),
            [] => Err(format!("there is no queue {name:?}; {}", self.some_leaves(self.root))),
            _ => Err(format!("the queue name {name:?} is ambiguous; use one of {}", list(&paths))),
        }
    }

    pub fn count(&self) -> usize {
        self.by_path.len()
    }

    /// Words that offer the leaves below `top`.
    pub fn some_leaves(&self, top: QueueKey) -> String {
        let queues = self.subtree(top).into_iter().map(|key| &self[key]);
        let leaves: Vec<&str> =
            queues.filter(|queue| queue.is_leaf).map(|queue| queue.path().as_str()).collect();
        match leaves.is_empty() {
            true => "name a leaf queue".to_owned(),
            false => format!("use one of {}", list(&leaves)),
        }
    }

    /// `key`, then its ancestors up to root.
    pub fn upward(&self, key: QueueKey) -> impl Iterator<Item = &Queue> {
        std::iter::successors(Some(&self[key]), |queue| queue.parent.map(|parent| &self[parent]))
    }

    pub fn keys_upward(&self, key: QueueKey) -> impl Iterator<Item = QueueKey> + '_ {
        std::iter::successors(Some(key), |&key| self[key].parent)
    }

    /// Whether `key` is `top` or below it.
    pub fn is_under(&self, key: QueueKey, top: &Queue) -> bool {
        self.upward(key)
            .find(|queue| queue.depth <= top.depth)
            .is_some_and(|queue| std::ptr::eq(queue, top))
    }

    /// The siblings where the paths to two leaves part. `None` if they are one leaf.
    pub fn parting(&self, mut a: QueueKey, mut b: QueueKey) -> Option<(QueueKey, QueueKey)> {
        while a != b && self[a].parent != self[b].parent {
            match self[a].depth >= self[b].depth {
                true => a = self[a].parent?,
                false => b = self[b].parent?,
            }
        }
        (a != b).then_some((a, b))
    }

    /// The nearest queue above a path that names none, and the rest of the path.
    pub fn nearest_above<'a>(&self, path: &'a str) -> Option<(QueueKey, &'a str)> {
        let mut splits = path.rmatch_indices('.').map(|(at, _)| (&path[..at], &path[at + 1..]));
        splits.find_map(|(above, below)| Some((self.at(above)?, below)))
    }

    pub fn change_upward(&mut self, key: QueueKey, mut change: impl FnMut(&mut Queue)) {
        let mut next = Some(key);
        while let Some(key) = next {
            change(&mut self[key]);
            next = self[key].parent;
        }
    }

    /// `top` and all below it, parents before their children.
    pub fn subtree(&self, top: QueueKey) -> Vec<QueueKey> {
        let mut keys = vec![top];
        let mut next = 0;
        while let Some(&key) = keys.get(next) {
            keys.extend(&self[key].children);
            next += 1;
        }
        keys
    }

    pub fn all(&self) -> Vec<QueueKey> {
        self.subtree(self.root)
    }
}

fn list(names: &[&str]) -> String {
    const SHOWN: usize = 8;
    match names.len().checked_sub(SHOWN) {
        None | Some(0) => names.join(", "),
        Some(more) => format!("{} and {more} more", names[..SHOWN].join(", ")),
    }
}

impl Index<QueueKey> for QueueTree {
    type Output = Queue;

    #[inline]
    fn index(&self, key: QueueKey) -> &Queue {
        &self.queues[key]
    }
}

impl IndexMut<QueueKey> for QueueTree {
    #[inline]
    fn index_mut(&mut self, key: QueueKey) -> &mut Queue {
        &mut self.queues[key]
    }
}
