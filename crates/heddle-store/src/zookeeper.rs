//! The store of the active manager: one node for each key. Every write checks that it still leads.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio::time::{Instant, timeout};
use zookeeper_client::{Acl, Acls, CreateMode, Error, OwnedLockClient};

use crate::session::{Lease, is_transient, pause, retried, within};
use crate::{Contents, Election, LARGEST_VALUE, StoreError, Write, acl};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b':').remove(b'.');
/// What a write adds to a request beside its path and its value, with a generous ACL.
const OVERHEAD: usize = 512;
const REQUESTS_AT_ONCE: usize = 256;

pub struct Leader {
    pub(crate) path: String,
    lock: OwnedLockClient,
    lease: Lease,
    acls: Vec<Acl>,
    /// ZooKeeper has no write that both makes a node and changes one.
    existing: BTreeSet<String>,
}

impl Leader {
    /// `won` is when the request that took the lead was sent.
    pub(crate) fn new(lock: OwnedLockClient, election: &Election, won: Instant) -> Leader {
        Leader {
            path: election.state_path.clone(),
            lease: Lease::start(&lock, won),
            lock,
            acls: acl::of(&election.state_grants),
            existing: BTreeSet::new(),
        }
    }

    fn node(&self, key: &str) -> String {
        format!("{}/{}", self.path, utf8_percent_encode(key, ESCAPED))
    }

    fn failed(&self, action: &str, cause: impl Display) -> StoreError {
        StoreError(format!("cannot {action} {} in ZooKeeper: {cause}", self.path))
    }

    async fn names(&self) -> Result<Vec<String>, Error> {
        let client = self.lock.client();
        let list = || async {
            // The server that answers may be behind the one that took the last leader's writes.
            client.sync(&self.path).await?;
            client.list_children(&self.path).await
        };
        retried(client, list).await
    }

    /// Gives every key the ACL that a new one gets.
    pub(crate) async fn protect_keys(&self) -> Result<(), Error> {
        for names in self.names().await?.chunks(REQUESTS_AT_ONCE) {
            let paths: Vec<_> = names.iter().map(|name| format!("{}/{name}", self.path)).collect();
            acl::set(self.lock.client(), &paths, &self.acls).await?;
        }
        Ok(())
    }

    pub(crate) async fn load(&mut self) -> Result<Contents, StoreError> {
        let read = async {
            let mut contents = Contents::new();
            for names in self.names().await?.chunks(REQUESTS_AT_ONCE) {
                contents.extend(retried(self.lock.client(), || self.read(names)).await?);
            }
            Ok::<_, Error>(contents)
        };
        let contents = read.await.map_err(|error| self.failed("read", error))?;
        self.existing = contents.keys().cloned().collect();
        Ok(contents)
    }

    async fn read(&self, names: &[String]) -> Result<Contents, Error> {
        // Each is sent as it is made, not when it is awaited.
        let get = |name| self.lock.client().get_data(&format!("{}/{name}", self.path));
        let reads: Vec<_> = names.iter().map(get).collect();
        let mut contents = Contents::new();
        for (name, read) in names.iter().zip(reads) {
            contents
                .insert(percent_decode_str(name).decode_utf8_lossy().into_owned(), read.await?.0);
        }
        Ok(contents)
    }

    pub(crate) async fn commit(&mut self, writes: Vec<Write>) -> Result<(), StoreError> {
        let mut rest = &writes[..];
        loop {
            let mut size = 0;
            let fitting = rest.iter().take_while(|(key, value)| {
                size += self.node(key).len() + value.as_ref().map_or(0, Vec::len) + OVERHEAD;
                size <= LARGEST_VALUE
            });
            let part;
            (part, rest) = rest.split_at(fitting.count().max(1).min(rest.len()));
            let (lease_ended, limit) = (self.lease.ended(), self.lock.client().session_timeout());
            let outcome = tokio::select! {
                biased;
                error = lease_ended => Err(error),
                outcome = within(limit, self.write_until_sure(part)) => outcome,
            };
            outcome.map_err(|error| self.failed("write", error))?;
            if rest.is_empty() {
                return Ok(());
            }
        }
    }

    /// A write whose connection is lost may or may not have happened, and doing it again is harmless.
    async fn write_until_sure(&mut self, writes: &[Write]) -> Result<(), Error> {
        let mut outcome = self.write(writes).await;
        if !outcome.as_ref().is_err_and(is_transient) {
            return outcome;
        }
        // A server that was paused may carry the first try out between the look and the second.
        let is_in_doubt = |error: &Error| {
            is_transient(error) || matches!(error, Error::NodeExists | Error::NoNode)
        };
        while outcome.as_ref().is_err_and(is_in_doubt) {
            pause().await;
            outcome = async {
                self.lock.client().sync(&self.path).await?;
                let client = self.lock.client().clone();
                let looks: Vec<_> =
                    writes.iter().map(|(key, _)| client.check_stat(&self.node(key))).collect();
                for ((key, _), look) in writes.iter().zip(looks) {
                    self.note(key, look.await?.is_some());
                }
                self.write(writes).await
            }
            .await;
        }
        outcome
    }

    fn note(&mut self, key: &str, exists: bool) {
        if exists {
            self.existing.insert(key.to_owned())
        } else {
            self.existing.remove(key)
        };
    }

    async fn write(&mut self, writes: &[Write]) -> Result<(), Error> {
        let lock = &self.lock;
        let (mut transaction, mut exist) =
            (lock.new_check_writer(), std::collections::BTreeMap::new());
        for (key, value) in writes {
            let (node, before) = (self.node(key), exist.insert(key, value.is_some()));
            match (value, before.unwrap_or_else(|| self.existing.contains(key))) {
                (Some(value), true) => transaction.add_set_data(&node, value, None)?,
                (Some(value), false) => transaction.add_create(
                    &node,
                    value,
                    &CreateMode::Persistent.with_acls(Acls::new(&self.acls)),
                )?,
                (None, true) => transaction.add_delete(&node, None)?,
                (None, false) => {}
            }
        }
        transaction.commit().await?;
        exist.into_iter().for_each(|(key, exists)| self.note(key, exists));
        Ok(())
    }

    pub(crate) async fn lost(&self) -> StoreError {
        self.failed("keep the lead over", self.lease.ended().await)
    }

    /// The session ends with its last client, and its nodes with it.
    pub(crate) async fn resign(self) {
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
