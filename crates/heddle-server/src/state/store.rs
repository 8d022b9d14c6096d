//! The store of a term: keys and bytes in a file, or in the tree that Hadoop's managers share.

use heddle_store::{Contents, Embedded, Leader, StoreError, Write, fence_user};

use super::{Layout, StateError};
use crate::stored::HANDOVER_KEY;

pub enum Store {
    Embedded(Embedded),
    ZooKeeper(Box<SharedTree>),
}

pub struct SharedTree {
    leader: Leader,
    layout: Layout,
    /// Whether the next commit must first put the whole state in Hadoop's form.
    is_first_format: bool,
    leftovers: Option<Vec<String>>,
}

/// Whose a tree in ZooKeeper must be for a manager to use it.
pub struct Owner<'a> {
    /// The hosts of the cluster's managers.
    pub hosts: Vec<&'a str>,
    /// Whether the operator has said that it is this cluster's, whatever it says itself.
    pub adopts: bool,
}

/// The writes that remove the records of `old` and store those of `new`, but for any handover.
pub(super) fn replacement(old: &Contents, new: Contents) -> Vec<Write> {
    // The format goes first and leaves last, so that what a crash leaves can still be read.
    let order = |key: &String| (key != "format", key != "term");
    let mut removed: Vec<_> =
        old.keys().filter(|key| *key != HANDOVER_KEY && !new.contains_key(*key)).cloned().collect();
    removed.sort_by_key(|key| std::cmp::Reverse(order(key)));
    let mut added: Vec<_> = new.into_iter().map(|(key, value)| (key, Some(value))).collect();
    added.sort_by_key(|(key, _)| order(key));
    removed.into_iter().map(|key| (key, None)).chain(added).collect()
}

impl SharedTree {
    /// Hadoop's tree does not name its cluster, so Heddle notes its own root in the tree's.
    async fn check_owner(&mut self, owner: &Owner<'_>) -> Result<(), StateError> {
        let fenced_by = self.leader.look().await?;
        self.layout.check_version(self.leader.tree())?;
        let root = self.layout.root();
        let other = match self.leader.tree().get(root).filter(|node| !node.data.is_empty()) {
            Some(node) => (node.data != self.layout.own_root().as_bytes())
                .then(|| format!("the cluster of {:.200}", String::from_utf8_lossy(&node.data))),
            None => fenced_by
                .filter(|user| owner.hosts.iter().all(|host| fence_user(host) != *user))
                .map(|host| format!("a cluster with a manager on {host:.200}")),
        };
        match other.filter(|_| !owner.adopts) {
            Some(other) => Err(StateError(format!(
                "{root} in ZooKeeper belongs to {other}. Give this cluster a tree of its own in \
                 yarn.resourcemanager.zk-state-store.parent-path. If it is the same cluster, with new \
                 hosts or a new name, start once with --adopt-store"
            ))),
            None => Ok(()),
        }
    }

    async fn commit(&mut self, writes: Vec<Write>) -> Result<(), StateError> {
        let (layout, tree) = (&self.layout, self.leader.tree_mut());
        if !writes.is_empty() {
            tree.begin_group();
            tree.update(layout.root(), layout.root(), layout.own_root().into());
            if std::mem::take(&mut self.is_first_format) {
                layout.migrate(tree)?;
            }
            // The first commit of a term is one that clients wait for.
            match &mut self.leftovers {
                Some(leftovers) => layout.sweep(tree, leftovers),
                None => {
                    layout.forget_taking(tree);
                    self.leftovers = Some(layout.leftovers(tree));
                }
            }
            layout.write(tree, &writes)?;
        }
        Ok(self.leader.commit().await?)
    }
}

impl Store {
    /// Takes the tree over from any earlier leader. On an error the lead is given up.
    pub async fn in_zookeeper(
        leader: Leader,
        layout: Layout,
        owner: &Owner<'_>,
    ) -> Result<Store, StateError> {
        let mut shared = SharedTree { leader, layout, is_first_format: false, leftovers: None };
        let take_over = async {
            shared.check_owner(owner).await?;
            Ok(shared.leader.fence().await?)
        };
        if let Err(error) = take_over.await {
            shared.leader.resign().await;
            return Err(error);
        }
        shared.is_first_format = shared.layout.is_first_format(shared.leader.tree());
        Ok(Store::ZooKeeper(shared.into()))
    }

    pub async fn load(&mut self) -> Result<Contents, StoreError> {
        match self {
            Store::Embedded(store) => store.load().await,
            Store::ZooKeeper(shared) => {
                shared.layout.read(shared.leader.tree()).map_err(|why| StoreError(why.0))
            }
        }
    }

    /// Returns once all are durable. After a failure or a crash, the first so many of them may be.
    /// With none, it checks that the store is still this manager's.
    pub async fn commit(&mut self, writes: Vec<Write>) -> Result<(), StoreError> {
        match self {
            Store::Embedded(_) if writes.is_empty() => Ok(()),
            Store::Embedded(store) => store.commit(writes).await,
            Store::ZooKeeper(shared) => {
                shared.commit(writes).await.map_err(|why| StoreError(why.0))
            }
        }
    }

    /// Resolves once another may have taken the store over. Nothing is lost if it is cancelled.
    pub async fn lost(&self) -> StoreError {
        match self {
            Store::Embedded(_) => std::future::pending().await,
            Store::ZooKeeper(shared) => shared.leader.lost().await,
        }
    }

    /// Lets another take over at once.
    pub async fn close(self) {
        if let Store::ZooKeeper(shared) = self {
            shared.leader.resign().await;
        }
    }

    /// Where it is, for messages.
    pub fn place(&self) -> String {
        match self {
            Store::Embedded(store) => store.path().display().to_string(),
            Store::ZooKeeper(shared) => {
                format!("{} and {} in ZooKeeper", shared.layout.root(), shared.layout.own_root())
            }
        }
    }
}
