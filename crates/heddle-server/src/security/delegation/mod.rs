//! The manager's own delegation tokens, with which a job calls the manager in its user's name.

mod error;
mod records;
mod table;

use std::sync::Arc;
use std::time::Duration;

use heddle_config::DelegationSettings;
use heddle_model::{Authentication, Caller, Timestamp, UserName};
use heddle_wire::proto::TokenProto;
use heddle_wire::{DelegationId, LONGEST_USER_NAME};
use parking_lot::Mutex;

pub use error::TokenError;
pub use records::IssuedToken;
pub(crate) use records::{DelegationRecord, DelegationRecords};

use crate::clock::today;
use crate::stored::Entry;
use crate::write_queue::WriteQueue;
use crate::{Shared, audit_log};
use table::Table;

pub struct DelegationTokens {
    table: Mutex<Table>,
    write_queue: Arc<WriteQueue>,
    remove_scan_interval: Duration,
}

/// Who acts as a token's renewer.
#[derive(Clone, Copy)]
enum Renewer<'a> {
    /// The manager's own principal, which stands in for whatever renewer a token names.
    Manager,
    /// A short name.
    User(&'a str),
}

impl Renewer<'_> {
    fn is_renewer_of(self, id: &DelegationId) -> bool {
        match self {
            _ if id.renewer.is_empty() => false,
            Renewer::Manager => true,
            Renewer::User(name) => name == id.renewer,
        }
    }
}

impl DelegationTokens {
    pub(crate) fn new(
        settings: DelegationSettings,
        records: DelegationRecords,
        write_queue: Arc<WriteQueue>,
    ) -> DelegationTokens {
        DelegationTokens {
            table: Mutex::new(Table::new(settings, records)),
            write_queue,
            remove_scan_interval: settings.remove_scan_interval.max(Duration::from_secs(1)),
        }
    }

    /// How many tokens there are, with the expired ones that have not been removed yet.
    pub fn count(&self) -> usize {
        self.table.lock().count()
    }

    /// Checks a token that is presented whole, as on the web. Returns what it asserts.
    pub fn verify(&self, token: &TokenProto) -> Result<DelegationId, TokenError> {
        let table = self.table.lock();
        table.genuine(token)?;
        Ok(table.in_force(&token.identifier, today())?.0.clone())
    }

    /// What a token asserts, and the password that its holder must prove in a SASL exchange.
    pub(crate) fn password(
        &self,
        identifier: &[u8],
    ) -> Result<(DelegationId, Vec<u8>), TokenError> {
        let table = self.table.lock();
        let (id, token) = table.in_force(identifier, today())?;
        Ok((id.clone(), token.password))
    }

    /// Whether this cluster has issued the token, and still knows it.
    pub(crate) fn has_issued(&self, token: &TokenProto) -> bool {
        self.table.lock().genuine(token).is_ok()
    }

    /// Renews a token that an application was submitted with.
    pub(crate) async fn renew_as_manager(
        &self,
        token: &TokenProto,
    ) -> Result<Timestamp, TokenError> {
        self.change(|table| table.renew(token, Renewer::Manager, today())).await
    }

    /// Cancels a token that an application was submitted with.
    pub(crate) async fn cancel_as_manager(&self, token: &TokenProto) -> Result<(), TokenError> {
        self.change(|table| {
            table.genuine(token)?;
            table.cancel(&token.identifier, |id| Renewer::Manager.is_renewer_of(id))
        })
        .await
    }

    /// Runs until the store fails, which stops the server.
    pub(crate) async fn remove_expired(&self) {
        loop {
            self.record(|table| table.remove_expired(today()));
            if self.write_queue.stored().await.is_err() {
                return;
            }
            tokio::time::sleep(self.remove_scan_interval).await;
        }
    }

    /// The records are queued under the lock, so that they reach the store in the table's order.
    fn record<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = self.table.lock();
        let outcome = change(&mut table);
        let changes = table.take_changes();
        if !changes.is_empty() {
            self.write_queue.record(changes.into_iter().map(Entry::Delegation).collect());
        }
        outcome
    }

    /// A refusal waits for a commit too, since a manager that has lost the lead may be out of date.
    async fn change<T>(
        &self,
        change: impl FnOnce(&mut Table) -> Result<T, TokenError>,
    ) -> Result<T, TokenError> {
        let outcome = self.record(change);
        self.write_queue.confirm().await.map_err(TokenError::NotStored)?;
        outcome
    }
}

/// A token must never be enough to get another, or to make itself last.
fn require_kerberos(caller: &Caller, done: &'static str) -> Result<(), TokenError> {
    if caller.authentication != Authentication::Kerberos {
        return Err(TokenError::NotKerberos(done));
    }
    Ok(())
}

/// Writes the audit log's line, which names a token by its sequence number.
fn audited<T>(
    operation: &str,
    caller: &Caller,
    token: Option<&TokenProto>,
    outcome: Result<T, TokenError>,
) -> Result<T, TokenError> {
    let id = token.and_then(|token| DelegationId::from_protobuf(&token.identifier).ok());
    let subject = id.map(|id| format!("token {}", id.sequence)).unwrap_or_default();
    let why = outcome.as_ref().err().map(TokenError::to_string);
    audit_log::attempted(operation, caller, &subject, why.as_deref());
    outcome
}

/// The calls that RPC and the web both take. Each returns once its change is durable.
impl Shared {
    /// The token's owner is the caller's full name. Nobody can renew it if `renewer` is empty.
    pub async fn issue_token(
        &self,
        renewer: &str,
        caller: &Caller,
    ) -> Result<(TokenProto, IssuedToken), TokenError> {
        let outcome = async {
            require_kerberos(caller, "issued")?;
            let names = DelegationId {
                owner: caller.full_name.to_string(),
                renewer: self.short_renewer(renewer)?,
                real_user: caller
                    .real_full_name
                    .as_ref()
                    .map(UserName::to_string)
                    .unwrap_or_default(),
                ..DelegationId::default()
            };
            self.delegation_tokens.change(|table| table.issue(names, today())).await
        };
        let outcome = outcome.await;
        let token = outcome.as_ref().ok().map(|(token, _)| token.clone());
        audited("getDelegationToken", caller, token.as_ref(), outcome)
    }

    fn short_renewer(&self, renewer: &str) -> Result<String, TokenError> {
        if renewer.is_empty() {
            return Ok(String::new());
        }
        if renewer.len() > LONGEST_USER_NAME {
            return Err(TokenError::BadRenewer(format!("it may have {LONGEST_USER_NAME} bytes")));
        }
        let short = self.short_name(&renewer.into());
        Ok(short.map_err(|error| TokenError::BadRenewer(error.to_string()))?.to_string())
    }

    /// Returns the token's new expiry.
    pub async fn renew_token(
        &self,
        token: &TokenProto,
        caller: &Caller,
    ) -> Result<Timestamp, TokenError> {
        let own = self.security.kerberos().map(|login| login.principal());
        let is_manager = caller.real_user.is_none() && own == Some(caller.full_name.as_str());
        let by = if is_manager { Renewer::Manager } else { Renewer::User(caller.user.as_str()) };
        let outcome = async {
            require_kerberos(caller, "renewed")?;
            self.delegation_tokens.change(|table| table.renew(token, by, today())).await
        };
        audited("renewDelegationToken", caller, Some(token), outcome.await)
    }

    /// Cancels a token for someone who has proved only that they hold it. As in Hadoop, they count
    /// as the owner's short name, so they cannot cancel a token that names a principal.
    pub async fn cancel_held_token(&self, token: &TokenProto) -> Result<(), TokenError> {
        let DelegationId { owner, sequence, .. } = self.delegation_tokens.verify(token)?;
        let holder = self.short_name(&owner.into()).or(Err(TokenError::NotOwner { sequence }))?;
        let authentication = Authentication::Kerberos;
        self.cancel_token(token, &Caller { authentication, ..Caller::without_groups(holder) }).await
    }

    pub async fn cancel_token(
        &self,
        token: &TokenProto,
        caller: &Caller,
    ) -> Result<(), TokenError> {
        let may_cancel = |id: &DelegationId| {
            id.owner == caller.full_name.as_str()
                || Renewer::User(caller.user.as_str()).is_renewer_of(id)
        };
        let outcome = async {
            require_kerberos(caller, "cancelled")?;
            self.delegation_tokens.change(|table| table.cancel(&token.identifier, may_cancel)).await
        };
        audited("cancelDelegationToken", caller, Some(token), outcome.await)
    }
}
