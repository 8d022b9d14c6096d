//! The way to ZooKeeper, and its use by those who do not lead.

use std::sync::Arc;
use std::time::Duration;

use zookeeper_client::{Acls, Client, Connector, CreateMode, Error};

use crate::follower::read_trees;
use crate::leader::{add, transactions};
use crate::relay::{Handshake, Relay};
use crate::session::within;
use crate::{Grant, StoreError, Tree, acl};

#[derive(Debug, Clone)]
pub struct Ensemble {
    /// `HOST:PORT,HOST:PORT`, and perhaps a path that all others start from.
    pub quorum: String,
    pub session_timeout: Duration,
    /// Each scheme with its secret.
    pub logins: Vec<(String, String)>,
    /// TLS or SASL, if the connection needs either.
    pub handshake: Option<Arc<dyn Handshake>>,
}

impl Ensemble {
    pub(crate) async fn connect(&self) -> Result<Client, Error> {
        let with_logins = |connector: Connector| {
            let connector = connector.with_session_timeout(self.session_timeout);
            self.logins.iter().fold(connector, |connector, (scheme, secret)| {
                connector.with_auth(scheme, secret.as_bytes())
            })
        };
        let open = async {
            let Some(handshake) = &self.handshake else {
                return with_logins(Client::connector()).connect(&self.quorum).await;
            };
            let relay = Relay::start(&self.quorum, handshake, self.session_timeout).await;
            relay.map_err(|why| Error::UnexpectedError(why.to_string()))?.connect(with_logins).await
        };
        within(self.session_timeout, open).await
    }

    fn failed(&self, action: &str, path: &str, cause: Error) -> StoreError {
        StoreError(format!(
            "cannot {action} {path} in ZooKeeper {}: {cause}; see that it is running, and takes the login",
            self.quorum
        ))
    }

    /// Reads the nodes at `roots` and all below them. It changes nothing.
    pub async fn read(&self, roots: &[String]) -> Result<Tree, StoreError> {
        let read = async { read_trees(&self.connect().await?, roots).await };
        read.await.map_err(|cause| self.failed("read", &roots.join(" and "), cause))
    }

    /// Stores the changes of a tree that has been read from `root`. New nodes get `grants`.
    pub async fn write(
        &self,
        root: &str,
        tree: &mut Tree,
        grants: &[Grant],
    ) -> Result<(), StoreError> {
        let (acl, changes) = (acl::of(grants), tree.take_changes());
        let write = async {
            let (client, mode) = (self.connect().await?, CreateMode::Persistent);
            within(self.session_timeout, client.mkdir(root, &mode.with_acls(Acls::new(&acl))))
                .await?;
            for operations in transactions(&changes) {
                let mut transaction = client.new_multi_writer();
                for operation in operations {
                    add!(transaction, operation, &acl)?;
                }
                within(self.session_timeout, async { Ok(transaction.commit().await?) }).await?;
            }
            Ok(())
        };
        write.await.map_err(|cause| self.failed("write", root, cause))
    }
}
