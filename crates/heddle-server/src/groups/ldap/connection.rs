//! One connection to an LDAP server, on which every wait is bounded.

use std::time::Duration;

use heddle_config::{LdapServer, LdapSettings, NoSuchValue};
use ldap3::adapters::EntriesOnly;
use ldap3::{
    DerefAliases, Ldap, LdapConnAsync, LdapConnSettings, LdapError, Scope, SearchEntry,
    SearchOptions,
};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Credentials;

/// Far above the thousand or so groups that Active Directory lets a user have.
pub(super) const MOST_GROUPS: usize = 10_000;

// These result codes are from RFC 4511.
const SUCCESS: u32 = 0;
const REFERRAL: u32 = 10;
const NO_SUCH_OBJECT: u32 = 32;
const INVALID_CREDENTIALS: u32 = 49;

/// Each continues a sentence that starts with the server's URL.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LdapFault {
    #[error("cannot be reached: {0}")]
    Unreachable(Box<LdapError>),
    #[error("did not answer within {0:?}")]
    Silent(Duration),
    #[error("refuses the password of {0}")]
    Refused(String),
    #[error("has no entry {0:?} to search under, or hides it from the bind user")]
    NoBase(String),
    #[error("gives more than {MOST_GROUPS} groups")]
    TooMany,
    #[error("cannot be asked, as {0}")]
    Filter(#[from] NoSuchValue),
    #[error("failed: {0}")]
    Failed(Box<LdapError>),
}

impl From<LdapError> for LdapFault {
    fn from(error: LdapError) -> LdapFault {
        LdapFault::Failed(error.into())
    }
}

/// How many of the entries that match are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    First,
    All,
}

pub(super) struct Connection<'a> {
    ldap: Ldap,
    settings: &'a LdapSettings,
    server: &'a LdapServer,
    /// The task that has the socket ends when this is dropped.
    _driver: JoinSet<ldap3::result::Result<()>>,
}

async fn within<T>(limit: Duration, request: impl Future<Output = T>) -> Result<T, LdapFault> {
    timeout(limit, request).await.map_err(|_| LdapFault::Silent(limit))
}

impl<'a> Connection<'a> {
    pub async fn open(
        settings: &'a LdapSettings,
        server: &'a LdapServer,
        credentials: &Credentials,
    ) -> Result<Connection<'a>, LdapFault> {
        let options = credentials
            .tls()
            .into_iter()
            .fold(LdapConnSettings::new(), LdapConnSettings::set_config);
        let connect = LdapConnAsync::with_settings(options, &server.url);
        let connected = within(settings.connect_timeout, connect).await?;
        let (socket, ldap) = connected.map_err(|error| LdapFault::Unreachable(error.into()))?;
        let mut connection =
            Connection { ldap, settings, server, _driver: JoinSet::from_iter([socket.drive()]) };
        if !credentials.is_anonymous() {
            within(settings.connect_timeout, connection.bind(credentials)).await??;
        }
        Ok(connection)
    }

    async fn bind(&mut self, credentials: &Credentials) -> Result<(), LdapFault> {
        let mut refused = Vec::new();
        for (number, (name, password)) in credentials.logins() {
            let result = self.ldap.simple_bind(name, password.expose()).await?;
            if result.rc != INVALID_CREDENTIALS {
                result.success()?;
                credentials.note_accepted(number);
                return Ok(());
            }
            refused.push(name.as_str());
        }
        Err(LdapFault::Refused(refused.join(" and of ")))
    }

    /// Searches all below `base`. As in Hadoop, referrals to other servers are not followed.
    pub async fn search(
        &mut self,
        base: &str,
        filter: &str,
        attributes: &[&str],
        wanted: Wanted,
    ) -> Result<Vec<SearchEntry>, LdapFault> {
        let parts: Vec<_> =
            [base, &self.server.root].into_iter().filter(|dn| !dn.is_empty()).collect();
        let base = parts.join(",");
        let seconds = self.settings.search_timeout.as_millis().div_ceil(1000);
        let options = SearchOptions::new().timelimit(seconds.try_into().unwrap_or(i32::MAX));
        let ldap = self.ldap.with_search_options(options.deref(DerefAliases::Always));
        let search = async {
            let mut stream = ldap
                .streaming_search_with(
                    EntriesOnly::new(),
                    &base,
                    Scope::Subtree,
                    filter,
                    attributes,
                )
                .await?;
            let mut entries = Vec::new();
            while let Some(entry) = stream.next().await? {
                entries.push(SearchEntry::construct(entry));
                if wanted == Wanted::First {
                    stream.finish().await;
                    return Ok(entries);
                } else if entries.len() > MOST_GROUPS {
                    return Err(LdapFault::TooMany);
                }
            }
            // A list that the server has cut short is a failure, and not some of the groups.
            let result = stream.finish().await;
            match result.rc {
                SUCCESS | REFERRAL => Ok(entries),
                NO_SUCH_OBJECT => Err(LdapFault::NoBase(base.clone())),
                _ => Err(LdapError::from(result).into()),
            }
        };
        within(self.settings.read_timeout, search).await?
    }

    pub async fn close(mut self) {
        // The answer is already in hand, whatever becomes of this.
        let _ = within(self.settings.read_timeout, self.ldap.unbind()).await;
    }
}
