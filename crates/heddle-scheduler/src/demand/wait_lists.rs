//! One order of service, split into lists whose members wait for the same thing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

/// A walk meets only the first member of each list: while that one is blocked, so are the rest.
/// When it leaves, the next takes its place. A walk meets no member of a list that is asleep.
#[derive(Clone)]
pub(crate) struct WaitLists<K, M> {
    lists: BTreeMap<K, List<M>>,
    keys: BTreeMap<M, K>,
    /// The members that are on no list, and the first of each list that is awake.
    walked: BTreeSet<M>,
}

#[derive(Clone)]
struct List<M> {
    members: BTreeSet<M>,
    asleep: bool,
}

impl<K, M> Default for WaitLists<K, M> {
    fn default() -> Self {
        WaitLists { lists: BTreeMap::new(), keys: BTreeMap::new(), walked: BTreeSet::new() }
    }
}

impl<K: Clone + Ord, M: Copy + Ord> WaitLists<K, M> {
    /// Puts a member on the list for `key` or on none, wherever it was before.
    pub fn put(&mut self, member: M, key: Option<K>) {
        if self.keys.get(&member) != key.as_ref() {
            self.remove(member);
        }
        let Some(key) = key else {
            self.walked.insert(member);
            return;
        };
        self.edit(&key, |list| _ = list.members.insert(member));
        self.keys.insert(member, key);
    }

    pub fn remove(&mut self, member: M) {
        match self.keys.remove(&member) {
            Some(key) => self.edit(&key, |list| _ = list.members.remove(&member)),
            None => _ = self.walked.remove(&member),
        }
    }

    pub fn sleep(&mut self, key: &K) {
        self.edit(key, |list| list.asleep = true);
    }

    pub fn wake(&mut self, key: &K) {
        if self.lists.contains_key(key) {
            self.edit(key, |list| list.asleep = false);
        }
    }

    pub fn wake_all(&mut self) {
        for list in self.lists.values_mut() {
            list.asleep = false;
            self.walked.extend(list.members.first());
        }
    }

    fn edit(&mut self, key: &K, change: impl FnOnce(&mut List<M>)) {
        let head = |list: &List<M>| list.members.first().copied().filter(|_| !list.asleep);
        let empty = || List { members: BTreeSet::new(), asleep: false };
        let list = self.lists.entry(key.clone()).or_insert_with(empty);
        let old = head(list);
        change(list);
        let new = head(list);
        if list.members.is_empty() {
            self.lists.remove(key);
        }
        if old != new {
            if let Some(old) = old {
                self.walked.remove(&old);
            }
            self.walked.extend(new);
        }
    }

    /// The next step of a walk, which starts from `None`.
    pub fn next_after(&self, last: Option<M>) -> Option<M> {
        let start = last.map_or(Bound::Unbounded, Bound::Excluded);
        self.walked.range((start, Bound::Unbounded)).next().copied()
    }

    pub fn key_of(&self, member: M) -> Option<&K> {
        self.keys.get(&member)
    }

    /// The members of all lists, in order.
    pub fn listed(&self) -> impl ExactSizeIterator<Item = M> {
        self.keys.keys().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn walk(lists: &WaitLists<char, u8>) -> Vec<u8> {
        std::iter::successors(lists.next_after(None), |&last| lists.next_after(Some(last)))
            .collect()
    }

    #[test]
    fn a_walk_meets_the_first_of_each_list_that_is_awake() {
        let mut lists = WaitLists::default();
        for (member, key) in [(4, Some('a')), (1, Some('a')), (2, None), (3, Some('b'))] {
            lists.put(member, key);
        }
        assert_eq!(walk(&lists), [1, 2, 3]);
        lists.put(1, Some('b'));
        assert_eq!(walk(&lists), [1, 2, 4]);
        lists.sleep(&'b');
        lists.remove(1);
        assert_eq!(walk(&lists), [2, 4]);
        lists.wake(&'b');
        lists.put(2, Some('a'));
        assert_eq!(walk(&lists), [2, 3]);
    }
}
