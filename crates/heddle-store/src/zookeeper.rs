//! The store of the active manager: one node for each key. Every write checks that it still leads.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio::time::{sleep, timeout};
use zookeeper_client::{Acl, Acls, CreateMode, Error, OwnedLockClient};

use crate::{Contents, Election, LARGEST_VALUE, StoreError, Write};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b':').remove(b'.');
/// What a write adds to a request beside its path and its value, with a generous ACL.
const OVERHEAD: usize = 512;
const READS_AT_ONCE: usize = 256;
const RETRY_AFTER: Duration = Duration::from_millis(50);

pub struct Leader {
    pub(crate) path: String,
    lock: OwnedLockClient,
    acls: Vec<Acl>,
    /// ZooKeeper has no write that both makes a node and changes one.
    existing: BTreeSet<String>,
}

impl Leader {
    pub(crate) fn new(lock: OwnedLockClient, election: &Election) -> Leader {
        Leader {
            path: election.state_path.clone(),
            lock,
            acls: election.acls(),
            existing: BTreeSet::new(),
        }
    }

    fn node(&self, key: &str) -> String {
        format!("{}/{}", self.path, utf8_percent_encode(key, ESCAPED))
    }

    /// For a write or a probe, which gives up before the session can have expired, and so before
    /// another can lead. The server may not have granted the timeout that was asked for.
    fn patience(&self) -> Duration {
        self.lock.client().session_timeout() * 3 / 4
    }

    fn failed(&self, action: &str, cause: impl Display) -> StoreError {
        StoreError(format!("cannot {action} {} in ZooKeeper: {cause}", self.path))
    }

    pub(crate) async fn load(&mut self) -> Result<Contents, StoreError> {
        let (client, mut contents) = (self.lock.client(), Contents::new());
        let read = async {
            // The server that answers may be behind the one that took the last leader's writes.
            client.sync(&self.path).await?;
            for names in client.list_children(&self.path).await?.chunks(READS_AT_ONCE) {
                // Each is sent as it is made, not when it is awaited.
                let reads: Vec<_> = names
                    .iter()
                    .map(|name| client.get_data(&format!("{}/{name}", self.path)))
                    .collect();
                for (name, read) in names.iter().zip(reads) {
                    contents.insert(
                        percent_decode_str(name).decode_utf8_lossy().into_owned(),
                        read.await?.0,
                    );
                }
            }
            Ok::<_, Error>(())
        };
        read.await.map_err(|error| self.failed("read", error))?;
        self.existing = contents.keys().cloned().collect();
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
            let outcome = timeout(self.patience(), self.write_until_sure(part)).await;
            outcome.unwrap_or(Err(Error::Timeout)).map_err(|error| self.failed("write", error))?;
            if rest.is_empty() {
                return Ok(());
            }
        }
    }

    /// A write whose connection is lost may or may not have happened, and doing it again is harmless.
    async fn write_until_sure(&mut self, writes: &[Write]) -> Result<(), Error> {
        let mut outcome = self.write(writes).await;
        while outcome == Err(Error::ConnectionLoss) {
            sleep(RETRY_AFTER).await;
            outcome = async {
                self.lock.client().sync(&self.path).await?;
                for (key, _) in writes {
                    let exists = self.lock.client().check_stat(&self.node(key)).await?.is_some();
                    self.note(key, exists);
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
        let probe = async || loop {
            match self.lock.new_check_writer().commit().await.map_err(Error::from) {
                Err(Error::ConnectionLoss) => sleep(RETRY_AFTER).await,
                outcome => return outcome,
            }
        };
        loop {
            sleep(self.patience() / 10).await;
            if let Err(error) =
                timeout(self.patience(), probe()).await.unwrap_or(Err(Error::Timeout))
            {
                return self.failed("keep the lead over", error);
            }
        }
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
