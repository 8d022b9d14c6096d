//! A copy of some nodes of ZooKeeper, and the changes to it that have yet to be stored.

use std::collections::BTreeMap;
use std::ops::Bound;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub data: Vec<u8>,
    /// The transaction that last wrote it. A later one has a higher number.
    pub written: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    Create(String, Vec<u8>),
    Set(String, Vec<u8>),
    Delete(String),
}

impl Operation {
    pub fn path(&self) -> &str {
        let (Operation::Create(path, _) | Operation::Set(path, _) | Operation::Delete(path)) = self;
        path
    }
}

/// Nodes by their paths, which start with a slash. A folder is a node with no data.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    nodes: BTreeMap<String, Node>,
    latest: i64,
    /// Each group is to be stored in one transaction.
    changes: Vec<Vec<Operation>>,
}

impl Tree {
    pub fn get(&self, path: &str) -> Option<&Node> {
        self.nodes.get(path)
    }

    /// The nodes at any depth under `folder`, each with its path from there.
    pub fn below<'a>(
        &'a self,
        folder: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Node)> + use<'a> {
        // The digit 0 comes right after the slash.
        let (first, end) = (format!("{folder}/"), format!("{folder}0"));
        let start = first.len();
        let range = self.nodes.range((Bound::Included(first), Bound::Excluded(end)));
        range.map(move |(path, node)| (&path[start..], node))
    }

    /// Notes what is stored at a path. This is no change.
    pub fn note(&mut self, path: String, node: Option<Node>) {
        self.latest = self.latest.max(node.as_ref().map_or(0, |node| node.written));
        match node {
            Some(node) => self.nodes.insert(path, node),
            None => self.nodes.remove(&path),
        };
    }

    /// The changes from now until the next call go into one transaction.
    pub fn begin_group(&mut self) {
        self.latest += 1;
        self.changes.push(Vec::new());
    }

    /// Writes a node, after any folders that it lacks below `root`.
    pub fn put(&mut self, root: &str, path: &str, data: Vec<u8>) {
        let (parent, _) = path.rsplit_once('/').expect("a path starts with a slash");
        if parent.len() > root.len() && self.get(parent).is_none() {
            self.put(root, parent, Vec::new());
        }
        let node = Node { data: data.clone(), written: self.latest };
        let operation = match self.nodes.insert(path.to_owned(), node) {
            Some(_) => Operation::Set(path.to_owned(), data),
            None => Operation::Create(path.to_owned(), data),
        };
        self.record(operation);
    }

    /// As [`Tree::put`], unless the node has this data already.
    pub fn update(&mut self, root: &str, path: &str, data: Vec<u8>) {
        if self.get(path).is_none_or(|node| node.data != data) {
            self.put(root, path, data);
        }
    }

    /// Removes a node, if it exists, and all below it.
    pub fn remove(&mut self, path: &str) {
        let below = Vec::from_iter(self.below(path).map(|(rest, _)| format!("{path}/{rest}")));
        for path in below.into_iter().rev().chain([path.to_owned()]) {
            if self.nodes.remove(&path).is_some() {
                self.record(Operation::Delete(path));
            }
        }
    }

    fn record(&mut self, operation: Operation) {
        self.changes.last_mut().expect("a group has been begun").push(operation);
    }

    /// Drops the changes of all nodes whose paths do not start so.
    pub fn keep_changes_under(&mut self, start: &str) {
        for group in &mut self.changes {
            group.retain(|operation| operation.path().starts_with(start));
        }
    }

    pub fn take_changes(&mut self) -> Vec<Vec<Operation>> {
        std::mem::take(&mut self.changes)
    }
}

#[cfg(test)]
mod tests {
    use super::Operation::*;
    use super::*;

    #[test]
    fn folders_are_made_before_their_nodes_and_removed_after_them() {
        let mut tree = Tree::default();
        tree.note("/r/a-b".to_owned(), Some(Node { data: Vec::new(), written: 7 }));
        tree.begin_group();
        tree.put("/r", "/r/a/b", vec![1]);
        tree.update("/r", "/r/a/b", vec![1]);
        tree.update("/r", "/r/a/b", vec![2]);
        assert_eq!(
            Vec::from_iter(tree.below("/r/a")),
            [("b", &Node { data: vec![2], written: 8 })]
        );
        tree.begin_group();
        tree.remove("/r/a");
        let [a, b] = ["/r/a", "/r/a/b"].map(|path| move || path.to_owned());
        let made = vec![Create(a(), vec![]), Create(b(), vec![1]), Set(b(), vec![2])];
        assert_eq!(tree.take_changes(), [made, vec![Delete(b()), Delete(a())]]);
        assert!(tree.get("/r/a-b").is_some());
    }
}
