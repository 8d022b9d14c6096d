//! The store of the active manager. Every write checks that it still leads.
//!
//! It shuts earlier leaders out as Hadoop does. It takes for itself the right to make nodes under the
//! root of Hadoop's tree, and every leader's transaction makes and removes one there.

use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use tokio::time::{Instant, timeout};
use zookeeper_client::{Acl, Acls, CheckWriter, CreateMode, Error, OwnedLockClient};

use crate::follower::Follower;
use crate::session::{Lease, REQUESTS_AT_ONCE, is_transient, pause, retried, within};
use crate::{Election, LARGEST_VALUE, Operation, StoreError, Tree, acl};

const FENCE: &str = "RM_ZK_FENCING_LOCK";
/// What a write adds to a request beside its path and its value, with a generous ACL.
const OVERHEAD: usize = 512;

/// The client's two kinds of transaction have the same methods, and no trait in common.
macro_rules! add {
    ($transaction:ident, $operation:expr, $acl:expr) => {
        match $operation {
            $crate::Operation::Create(path, data) => $transaction.add_create(
                path,
                data,
                &CreateMode::Persistent.with_acls(Acls::new($acl)),
            ),
            $crate::Operation::Set(path, data) => $transaction.add_set_data(path, data, None),
            $crate::Operation::Delete(path) => $transaction.add_delete(path, None),
        }
    };
}

pub(crate) use add;

/// Packs groups of operations into requests. A group is split only if it is too large for one.
pub(crate) fn transactions(groups: &[Vec<Operation>]) -> Vec<Vec<&Operation>> {
    let size_of = |operation: &Operation| match operation {
        Operation::Create(path, data) | Operation::Set(path, data) => {
            path.len() + data.len() + OVERHEAD
        }
        Operation::Delete(path) => path.len() + OVERHEAD,
    };
    let (mut all, mut size) = (vec![Vec::new()], 0);
    for group in groups {
        for (place, operation) in group.iter().enumerate() {
            let needed =
                if place == 0 { group.iter().map(size_of).sum() } else { size_of(operation) };
            if size > 0 && size + needed > LARGEST_VALUE {
                all.push(Vec::new());
                size = 0;
            }
            size += size_of(operation);
            all.last_mut().expect("there is one from the start").push(operation);
        }
    }
    all
}

/// Begins a transaction that fails unless the lock is held and, with a `fence`, the right to make it.
pub(crate) fn as_leader<'a>(
    mut transaction: CheckWriter<'a>,
    fence: Option<&str>,
) -> Result<CheckWriter<'a>, Error> {
    if let Some(fence) = fence {
        transaction.add_create(
            fence,
            &[],
            &CreateMode::Persistent.with_acls(Acls::anyone_all()),
        )?;
        transaction.add_delete(fence, None)?;
    }
    Ok(transaction)
}

pub struct Leader {
    election: Election,
    lock: OwnedLockClient,
    lease: Lease,
    /// It has the tree until earlier leaders have been shut out.
    follower: Option<Follower>,
    tree: Tree,
    acl: Vec<Acl>,
    /// The version of the node at `state_path`, which each transaction raises.
    version: i32,
}

impl Leader {
    /// `won` is when the request that took the lead was sent.
    pub(crate) fn new(
        lock: OwnedLockClient,
        election: &Election,
        won: Instant,
        follower: Follower,
    ) -> Leader {
        Leader {
            election: election.clone(),
            lease: Lease::start(&lock, won),
            lock,
            follower: Some(follower),
            tree: Tree::default(),
            acl: acl::of(&election.state_grants),
            version: 0,
        }
    }

    fn failed(&self, action: &str, cause: impl Display) -> StoreError {
        let Election { hadoop_path, state_path, .. } = &self.election;
        StoreError(format!("cannot {action} {hadoop_path} and {state_path} in ZooKeeper: {cause}"))
    }

    pub fn tree(&self) -> &Tree {
        self.follower.as_ref().map_or(&self.tree, Follower::tree)
    }

    /// The changes are stored by [`Leader::commit`].
    pub fn tree_mut(&mut self) -> &mut Tree {
        assert!(self.is_fenced(), "an earlier leader could still write");
        &mut self.tree
    }

    pub fn is_fenced(&self) -> bool {
        self.follower.is_none()
    }

    /// Brings the tree up to date, and changes nothing in ZooKeeper. It returns the host of the
    /// manager that last shut the others out, if one has.
    pub async fn look(&mut self) -> Result<Option<String>, StoreError> {
        let client = self.lock.client();
        let look = async {
            if let Some(follower) = &mut self.follower {
                follower.catch_up().await?;
            }
            match retried(client, || client.get_acl(&self.election.hadoop_path)).await {
                Err(Error::NoNode) => Ok(None),
                found => Ok(acl::fenced_by(&found?.0)),
            }
        };
        look.await.map_err(|error: Error| self.failed("read", error))
    }

    /// Shuts out every earlier leader, and then reads what they have written last.
    pub async fn fence(&mut self) -> Result<(), StoreError> {
        let Some(mut follower) = self.follower.take() else { return Ok(()) };
        let fence = async {
            self.take_root().await?;
            follower.catch_up().await?;
            self.tree = follower.into_tree();
            self.protect().await
        };
        fence.await.map_err(|error| self.failed("take over", error))?;
        self.lease.check_fence(self.fence_path());
        Ok(())
    }

    fn fence_path(&self) -> String {
        format!("{}/{FENCE}", self.election.hadoop_path)
    }

    async fn take_root(&self) -> Result<(), Error> {
        let Election { hadoop_path, grants, root_grants, host, .. } = &self.election;
        let client = self.lock.client();
        let root = match root_grants {
            Some(grants) => acl::of(grants),
            None => {
                let (login, acl) = acl::fenced(&self.acl, host);
                within(client.session_timeout(), client.auth("digest", login.as_bytes())).await?;
                acl
            }
        };
        acl::make(client, hadoop_path, &acl::of(grants), &root).await?;
        acl::set(client, std::slice::from_ref(hadoop_path), &root).await
    }

    /// Gives every node the ACL that a new one gets, if that has changed since the last leader.
    async fn protect(&mut self) -> Result<(), Error> {
        let Election { ensemble, hadoop_path, state_path, grants, state_grants, .. } =
            &self.election;
        let (client, mut hasher) = (self.lock.client(), DefaultHasher::new());
        let users = ensemble.logins.iter().map(|(_, login)| login.split(':').next());
        (state_grants, Vec::from_iter(users)).hash(&mut hasher);
        let (wanted, applied) = (hasher.finish().to_be_bytes(), self.tree.get(state_path));
        let applied = applied.map_or(&[][..], |node| &node.data);
        if applied != wanted {
            // At first, Hadoop's nodes have the ACL that Hadoop gives them.
            let of_hadoop = (!applied.is_empty() || grants != state_grants).then_some(hadoop_path);
            let below = |root| self.tree.below(root).map(move |(rest, _)| format!("{root}/{rest}"));
            let paths =
                [state_path].into_iter().chain(of_hadoop).map(String::as_str).flat_map(below);
            let paths = Vec::from_iter(paths.chain([state_path.clone()]));
            for paths in paths.chunks(REQUESTS_AT_ONCE) {
                acl::set(client, paths, &self.acl).await?;
            }
        }
        let stat = retried(client, || client.set_data(state_path, &wanted, None)).await?;
        self.version = stat.version;
        let root = crate::Node { data: wanted.into(), written: stat.mzxid };
        self.tree.note(state_path.clone(), Some(root));
        Ok(())
    }

    /// Returns once the tree's changes are durable. After a failure or a crash, the first so many
    /// groups may be. With no changes, it checks that the store is still this manager's.
    pub async fn commit(&mut self) -> Result<(), StoreError> {
        let changes = self.tree_mut().take_changes();
        for operations in transactions(&changes) {
            let (lease_ended, limit) = (self.lease.ended(), self.lock.client().session_timeout());
            let outcome = tokio::select! {
                biased;
                error = lease_ended => Err(error),
                outcome = within(limit, self.write_until_sure(&operations)) => outcome,
            };
            outcome.map_err(|error| self.failed("write", error))?;
            self.version = self.version.wrapping_add(1);
        }
        Ok(())
    }

    /// A write whose connection is lost may or may not have happened. If it has, the next try finds
    /// that the version has been raised.
    async fn write_until_sure(&self, operations: &[&Operation]) -> Result<(), Error> {
        let mut is_in_doubt = false;
        loop {
            match self.write(operations).await {
                Err(error) if is_transient(&error) => is_in_doubt = true,
                Err(Error::BadVersion) if is_in_doubt => return Ok(()),
                outcome => return outcome,
            }
            pause().await;
        }
    }

    async fn write(&self, operations: &[&Operation]) -> Result<(), Error> {
        let mut transaction = as_leader(self.lock.new_check_writer(), Some(&self.fence_path()))?;
        let root = &self.election.state_path;
        let data = self.tree.get(root).map_or(&[][..], |node| &node.data);
        transaction.add_set_data(root, data, Some(self.version))?;
        for operation in operations {
            add!(transaction, operation, &self.acl)?;
        }
        transaction.commit().await?;
        Ok(())
    }

    /// Resolves once another may have taken the store over. Nothing is lost if it is cancelled.
    pub async fn lost(&self) -> StoreError {
        self.failed("keep the lead over", self.lease.ended().await)
    }

    /// Lets another take over at once. The session ends with its last client, and its nodes with it.
    pub async fn resign(self) {
        let mut state = self.lock.client().state_watcher();
        drop(self);
        let closed = async {
            while !state.state().is_terminated() {
                state.changed().await;
            }
        };
        // If ZooKeeper cannot be reached, the session runs out by itself.
        let _ = timeout(Duration::from_secs(1), closed).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_split_only_if_it_alone_is_too_large() {
        let tenths =
            |count: usize| Operation::Set(String::new(), vec![0; count * LARGEST_VALUE / 10]);
        let groups = [vec![1], vec![2, 3], vec![1, 4], vec![7, 7, 1], vec![1]];
        let groups = groups.map(|sizes| Vec::from_iter(sizes.into_iter().map(tenths)));
        assert_eq!(Vec::from_iter(transactions(&groups).iter().map(Vec::len)), [3, 2, 1, 3]);
        assert_eq!(transactions(&[]).len(), 1);
    }
}
