//! Becoming the one active manager, in the same places in ZooKeeper as Hadoop's managers do.
//!
//! Hadoop has two ways: a lock that is one node, and Curator's line of numbered nodes. A leader here
//! is first in that line and has that lock, so no manager of either kind is active beside it.

use std::time::Duration;

use zookeeper_client::{
    Acl, Acls, AuthId, Client, CreateMode, Error, LockOptions, LockPrefix, Permission, SessionState,
};

use crate::Leader;

const LOCK: &str = "ActiveStandbyElectorLock";
const LINE: &str = "latch-";
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Election {
    /// `HOST:PORT,HOST:PORT`, and perhaps a path that all others start from.
    pub quorum: String,
    pub session_timeout: Duration,
    /// Each scheme with its secret.
    pub logins: Vec<(String, String)>,
    /// For every node that is made.
    pub grants: Vec<Grant>,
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

/// One entry of an ACL.
#[derive(Debug, Clone)]
pub struct Grant {
    pub scheme: String,
    pub id: String,
    /// Of the letters `rwcda`.
    pub rights: String,
}

impl Election {
    pub(crate) fn acls(&self) -> Vec<Acl> {
        let all = [
            ('r', Permission::READ),
            ('w', Permission::WRITE),
            ('c', Permission::CREATE),
            ('d', Permission::DELETE),
            ('a', Permission::ADMIN),
        ];
        let acl = |grant: &Grant| {
            let rights = all.iter().filter(|(letter, _)| grant.rights.contains(*letter));
            Acl::new(
                rights.fold(Permission::NONE, |sum, (_, right)| sum | *right),
                AuthId::new(&grant.scheme, &grant.id),
            )
        };
        self.grants.iter().map(acl).collect()
    }

    /// Keeps trying for as long as it takes. `on_news` is told how things stand meanwhile.
    pub async fn win(&self, mut on_news: impl FnMut(Standing)) -> Leader {
        let mut last_error = None;
        loop {
            match self.run(&mut on_news).await {
                Ok(leader) => return leader,
                Err(error) if last_error.as_ref() == Some(&error) => {}
                Err(error) => {
                    tracing::warn!(
                        "cannot take part in the election at {} of ZooKeeper {}, and will keep trying: {error}",
                        self.path,
                        self.quorum
                    );
                    last_error = Some(error);
                }
            }
            on_news(Standing::default());
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    async fn run(&self, on_news: &mut impl FnMut(Standing)) -> Result<Leader, Error> {
        let connector = Client::connector().with_session_timeout(self.session_timeout);
        let connector = self.logins.iter().fold(connector, |connector, (scheme, secret)| {
            connector.with_auth(scheme, secret.as_bytes())
        });
        let client = connector.connect(&self.quorum).await?;
        let (acls, lock) = (self.acls(), format!("{}/{LOCK}", self.path));
        let acls = Acls::new(&acls);
        for path in [&self.path, &self.state_path] {
            client.mkdir(path, &CreateMode::Persistent.with_acls(acls)).await?;
        }
        let lead = async {
            let line = LockPrefix::new_curator(&self.path, LINE)?;
            let first =
                client.lock(line, self.name.as_bytes(), LockOptions::new(acls)).await?.into_owned();
            loop {
                match client
                    .create(&lock, &self.claim, &CreateMode::Ephemeral.with_acls(acls))
                    .await
                {
                    Ok(_) => return Ok(first),
                    Err(Error::NodeExists) => {}
                    Err(error) => return Err(error),
                }
                if let (Some(_), watcher) = client.check_and_watch_stat(&lock).await? {
                    watcher.changed().await;
                }
            }
        };
        let follow = async {
            let mut session = client.state_watcher();
            loop {
                let (_, watcher) = client.check_and_watch_stat(&lock).await?;
                let claim = client.get_data(&lock).await.ok().map(|(claim, _)| claim);
                let mut lock_changed = std::pin::pin!(watcher.changed());
                loop {
                    let is_connected = session.state() == SessionState::SyncConnected;
                    on_news(Standing { is_connected, claim: claim.clone() });
                    tokio::select! { _ = &mut lock_changed => break, _ = session.changed() => {} }
                }
            }
        };
        let first = tokio::select! { first = lead => first?, failure = follow => return failure };
        Ok(Leader::new(first, self))
    }
}
