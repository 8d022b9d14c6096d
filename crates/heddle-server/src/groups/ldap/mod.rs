//! Users' groups from an LDAP directory.

mod connection;
mod credentials;
mod search;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use heddle_config::{LdapServer, LdapSettings, LetterCase};
use heddle_model::GroupName;
use tokio::sync::Mutex;

use connection::{Connection, LdapFault};
pub(crate) use credentials::{Credentials, CredentialsError};
pub(crate) use search::check_filters;

#[derive(Debug, thiserror::Error)]
pub(super) enum LdapFailure {
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
    /// The fault of each server, with its URL.
    #[error("{}", .0.iter().map(|(url, fault)| format!("{url} {fault}")).collect::<Vec<_>>().join(", and "))]
    Servers(Vec<(String, LdapFault)>),
    #[error(transparent)]
    Interrupted(#[from] tokio::task::JoinError),
}

/// Each look-up has a connection of its own. Answers are kept for minutes, so look-ups are rare,
/// and no connection is left to go stale behind a firewall.
pub(super) struct LdapDirectory {
    settings: Arc<LdapSettings>,
    /// They are read again after a failure, in case a password or a certificate has been replaced.
    credentials: Mutex<Option<Arc<Credentials>>>,
    /// The server that is asked first.
    preferred: AtomicUsize,
}

impl LdapDirectory {
    pub fn new(settings: &LdapSettings) -> LdapDirectory {
        let (credentials, preferred) = Default::default();
        LdapDirectory { settings: settings.clone().into(), credentials, preferred }
    }

    /// Tries each server once. A user whom the directory does not have has no groups.
    pub async fn groups_of(&self, user: &str) -> Result<Vec<GroupName>, LdapFailure> {
        let (credentials, servers) = (self.credentials().await?, &self.settings.servers);
        let (first, mut faults) = (self.preferred.load(Ordering::Relaxed), Vec::new());
        for index in (first..servers.len()).chain(0..first) {
            match self.ask(&servers[index], &credentials, user).await {
                Ok(groups) => {
                    if !faults.is_empty() {
                        let (failure, url) = (LdapFailure::Servers(faults), &servers[index].url);
                        tracing::warn!("{failure}; {url} is asked for groups from now on");
                        self.preferred.store(index, Ordering::Relaxed);
                    }
                    return Ok(groups.into_iter().map(|name| self.in_case(name).into()).collect());
                }
                Err(fault) => faults.push((servers[index].url.clone(), fault)),
            }
        }
        self.credentials.lock().await.take();
        Err(LdapFailure::Servers(faults))
    }

    async fn credentials(&self) -> Result<Arc<Credentials>, LdapFailure> {
        let mut kept = self.credentials.lock().await;
        if let Some(credentials) = &*kept {
            return Ok(credentials.clone());
        }
        let settings = self.settings.clone();
        let read = tokio::task::spawn_blocking(move || Credentials::read(&settings)).await??;
        Ok(kept.insert(read.into()).clone())
    }

    async fn ask(
        &self,
        server: &LdapServer,
        credentials: &Credentials,
        user: &str,
    ) -> Result<Vec<String>, LdapFault> {
        let mut connection = Connection::open(&self.settings, server, credentials).await?;
        let groups = search::groups_of(&mut connection, &self.settings, user).await?;
        connection.close().await;
        Ok(groups)
    }

    fn in_case(&self, name: String) -> String {
        match self.settings.case {
            Some(LetterCase::Upper) => name.to_uppercase(),
            Some(LetterCase::Lower) => name.to_lowercase(),
            None => name,
        }
    }
}
