//! Becoming the one active manager, in the same places in ZooKeeper as Hadoop's managers do.
//!
//! Hadoop has two ways: a lock that is one node, and Curator's line of numbered nodes. A leader here
//! is first in that line and has that lock, so no manager of either kind is active beside it.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use zookeeper_client::{
    Acls, Client, Connector, CreateMode, Error, LockOptions, LockPrefix, SessionState,
};

use crate::relay::{Handshake, Relay};
use crate::session::{retried, within};
use crate::{Grant, Leader, acl};

const LOCK: &str = "ActiveStandbyElectorLock";
const LINE: &str = "latch-";
const TRIAL: &str = "heddle-acl-trial";
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Election {
    /// `HOST:PORT,HOST:PORT`, and perhaps a path that all others start from.
    pub quorum: String,
    pub session_timeout: Duration,
    /// Each scheme with its secret.
    pub logins: Vec<(String, String)>,
    /// TLS or SASL, if the connection needs either.
    pub handshake: Option<Arc<dyn Handshake>>,
    /// The ACL of the election's nodes, which Hadoop's managers use too.
    pub grants: Vec<Grant>,
    /// The ACL of the node at `state_path`.
    pub root_grants: Vec<Grant>,
    /// The ACL of the nodes under it, which hold the state.
    pub state_grants: Vec<Grant>,
    pub path: String,
    pub state_path: String,
    /// What this manager's place in the line holds, and what the lock holds while it has it.
    pub name: String,
    pub claim: Vec<u8>,
}

/// What one who stands by knows.
#[derive(Debug, Clone, Default)]
pub struct Standing {
    pub is_connected: bool,
    /// What the lock holds, if anyone has it.
    pub claim: Option<Vec<u8>>,
}

impl Election {
    /// Keeps trying for as long as it takes. `on_news` is told how things stand meanwhile.
    pub async fn win(&self, mut on_news: impl FnMut(Standing)) -> Leader {
        let mut last_error = None;
        loop {
            match self.run(&mut on_news).await {
                Ok(leader) => return leader,
                Err(error) if last_error.as_ref() == Some(&error) => {}
                Err(error) => {
                    tracing::warn!(
                        "cannot take part in the election at {} of ZooKeeper {}, and will keep trying: {error}{}",
                        self.path,
                        self.quorum,
                        self.remedy(&error)
                    );
                    last_error = Some(error);
                }
            }
            on_news(Standing::default());
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    fn remedy(&self, error: &Error) -> String {
        if !matches!(error, Error::NoAuth | Error::InvalidAcl) {
            return String::new();
        }
        format!(
            ". The manager's login needs the rights rwcda, both in the ACLs that are \
             configured and in those that {} and {} have now",
            self.path, self.state_path
        )
    }

    async fn open_session(&self) -> Result<Client, Error> {
        let with_logins = |connector: Connector| {
            let connector = connector.with_session_timeout(self.session_timeout);
            self.logins.iter().fold(connector, |connector, (scheme, secret)| {
                connector.with_auth(scheme, secret.as_bytes())
            })
        };
        let Some(handshake) = &self.handshake else {
            return with_logins(Client::connector()).connect(&self.quorum).await;
        };
        let relay = Relay::start(&self.quorum, handshake, self.session_timeout).await;
        relay.map_err(|why| Error::UnexpectedError(why.to_string()))?.connect(with_logins).await
    }

    /// A manager that could not use the state does not enter the election.
    async fn connect(&self) -> Result<Client, Error> {
        let client = within(self.session_timeout, self.open_session()).await?;
        let [shared, root, state] =
            [&self.grants, &self.root_grants, &self.state_grants].map(|grants| acl::of(grants));
        let make = |path, acl| {
            let client = &client;
            retried(client, move || async move {
                client.mkdir(path, &CreateMode::Persistent.with_acls(Acls::new(acl))).await
            })
        };
        make(self.path.as_str(), &shared[..]).await?;
        let trial = format!("{}/{TRIAL}", self.path);
        acl::try_out(&client, &trial, &shared, &shared).await?;
        acl::try_out(&client, &trial, &root, &state).await?;
        // Other clusters, with other logins, may keep their state under the same parent.
        if let Some((parent, _)) = self.state_path.rsplit_once('/').filter(|(up, _)| !up.is_empty())
        {
            make(parent, &shared).await?;
        }
        make(&self.state_path, &root).await?;
        retried(&client, || client.get_data(&self.state_path)).await?;
        Ok(client)
    }

    async fn run(&self, on_news: &mut impl FnMut(Standing)) -> Result<Leader, Error> {
        let client = self.connect().await?;
        let (shared, lock) = (acl::of(&self.grants), format!("{}/{LOCK}", self.path));
        let acls = Acls::new(&shared);
        let watch_lock = || retried(&client, || client.check_and_watch_stat(&lock));
        // The waits for a turn end with the session, which the client gives up if ZooKeeper is silent.
        let lead = async {
            let line = LockPrefix::new_curator(&self.path, LINE)?;
            let first =
                client.lock(line, self.name.as_bytes(), LockOptions::new(acls)).await?.into_owned();
            loop {
                let (sent, options) = (Instant::now(), CreateMode::Ephemeral.with_acls(acls));
                let create = client.create(&lock, &self.claim, &options);
                match within(client.session_timeout(), create).await {
                    Ok(_) => return Ok(Leader::new(first, self, sent)),
                    Err(Error::NodeExists) => {}
                    Err(error) => return Err(error),
                }
                if let (Some(_), watcher) = watch_lock().await? {
                    watcher.changed().await;
                }
            }
        };
        let follow = async {
            let mut session = client.state_watcher();
            loop {
                let (_, watcher) = watch_lock().await?;
                let claim = retried(&client, || client.get_data(&lock)).await;
                let claim = claim.ok().map(|(claim, _)| claim);
                let mut lock_changed = std::pin::pin!(watcher.changed());
                loop {
                    let is_connected = session.state() == SessionState::SyncConnected;
                    on_news(Standing { is_connected, claim: claim.clone() });
                    tokio::select! { _ = &mut lock_changed => break, _ = session.changed() => {} }
                }
            }
        };
        let leader =
            tokio::select! { leader = lead => leader?, failure = follow => return failure };
        // The settings may have changed since the nodes were made.
        acl::set(&client, slice::from_ref(&self.path), &shared).await?;
        acl::set(&client, slice::from_ref(&self.state_path), &acl::of(&self.root_grants)).await?;
        leader.protect_keys().await?;
        Ok(leader)
    }
}
