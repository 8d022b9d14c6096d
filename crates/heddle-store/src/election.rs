//! Becoming the one active manager, in the same places in ZooKeeper as Hadoop's managers do.
//!
//! Hadoop has two ways: a lock that is one node, and Curator's line of numbered nodes. A leader here
//! is first in that line and has that lock, so no manager of either kind is active beside it.

use std::slice;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;
use zookeeper_client::{Acls, Client, CreateMode, Error, LockOptions, LockPrefix, SessionState};

use crate::follower::Follower;
use crate::session::{retried, within};
use crate::{Ensemble, Grant, Leader, acl};

const LOCK: &str = "ActiveStandbyElectorLock";
const LINE: &str = "latch-";
const TRIAL: &str = "heddle-acl-trial";
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Election {
    pub ensemble: Ensemble,
    /// The ACL of the election's nodes, which Hadoop's managers use too.
    pub grants: Vec<Grant>,
    /// The ACL of the node at `hadoop_path`, if the operator has given one that shuts the other
    /// managers out.
    pub root_grants: Option<Vec<Grant>>,
    /// The ACL of all other nodes that hold the state.
    pub state_grants: Vec<Grant>,
    pub path: String,
    /// The root of the state that Hadoop's managers share.
    pub hadoop_path: String,
    /// The root of what only Heddle knows.
    pub state_path: String,
    /// This manager's host, by which Hadoop's managers name whoever has shut the others out.
    pub host: String,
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
    /// Keeps trying for as long as it takes, and follows the store meanwhile. It stands only once
    /// it `is_wanted`. `on_news` is told how things stand.
    pub async fn win(
        &self,
        is_wanted: watch::Receiver<bool>,
        mut on_news: impl FnMut(Standing),
    ) -> Leader {
        let mut last_error = None;
        loop {
            match self.run(is_wanted.clone(), &mut on_news).await {
                Ok(leader) => return leader,
                Err(error) if last_error.as_ref() == Some(&error) => {}
                Err(error) => {
                    tracing::warn!(
                        "cannot take part in the election at {} of ZooKeeper {}, and will keep trying: {error}{}",
                        self.path,
                        self.ensemble.quorum,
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
             configured and in those that {}, {} and {} have now",
            self.path, self.hadoop_path, self.state_path
        )
    }

    /// A manager that could not use the state does not enter the election.
    async fn connect(&self) -> Result<Client, Error> {
        let client = self.ensemble.connect().await?;
        let [shared, state] = [&self.grants, &self.state_grants].map(|grants| acl::of(grants));
        let root = acl::of(self.root_grants.as_ref().unwrap_or(&self.state_grants));
        acl::make(&client, &self.path, &shared, &shared).await?;
        let trial = format!("{}/{TRIAL}", self.path);
        acl::try_out(&client, &trial, &shared, &shared).await?;
        acl::try_out(&client, &trial, &root, &state).await?;
        acl::make(&client, &self.state_path, &shared, &state).await?;
        retried(&client, || client.get_data(&self.state_path)).await?;
        Ok(client)
    }

    async fn run(
        &self,
        mut is_wanted: watch::Receiver<bool>,
        on_news: &mut impl FnMut(Standing),
    ) -> Result<Leader, Error> {
        let client = self.connect().await?;
        let roots = [self.hadoop_path.clone(), self.state_path.clone()];
        let mut follower = Follower::new(&client, roots);
        let (shared, lock) = (acl::of(&self.grants), format!("{}/{LOCK}", self.path));
        let acls = Acls::new(&shared);
        let watch_lock = || retried(&client, || client.check_and_watch_stat(&lock));
        // The waits for a turn end with the session, which the client gives up if ZooKeeper is silent.
        let lead = async {
            is_wanted.wait_for(|is_wanted| *is_wanted).await.or(Err(Error::ClientClosed))?;
            let line = LockPrefix::new_curator(&self.path, LINE)?;
            let first =
                client.lock(line, self.name.as_bytes(), LockOptions::new(acls)).await?.into_owned();
            loop {
                let (sent, options) = (Instant::now(), CreateMode::Ephemeral.with_acls(acls));
                let create = client.create(&lock, &self.claim, &options);
                match within(client.session_timeout(), create).await {
                    Ok(_) => return Ok((first, sent)),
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
        let (first, won) = tokio::select! {
            won = lead => won?,
            failure = follow => return failure,
            Err(failure) = follower.follow() => return Err(failure),
        };
        let leader = Leader::new(first, self, won, follower);
        // The settings may have changed since the node was made.
        acl::set(&client, slice::from_ref(&self.path), &shared).await?;
        Ok(leader)
    }
}
