//! Who may read an application's logs.

use heddle_model::{Acl, AppId, Caller, RefusalKind, UserName};
use heddle_wire::proto::{GetApplicationAttemptsRequestProto, GetGroupsForUserRequestProto};
use heddle_wire::{CallError, Client, Login};

use crate::logs::store::Ownership;

/// The manager judges for as long as it knows an application, since only it knows the queues' ACLs.
/// Logs may be kept for longer, and then go by what was stored beside them.
#[derive(Clone, Debug)]
pub struct LogAccess {
    /// `host:port` of the manager's client port. Likewise `admin_port`, which knows users' groups.
    pub client_port: String,
    pub admin_port: String,
    /// Who may read the logs of any application that the manager has forgotten.
    pub admins: Acl,
    /// Who a request without `user.name` is from. `None`: it is refused.
    pub anonymous: Option<UserName>,
}

#[derive(Debug, thiserror::Error)]
pub enum Denial {
    #[error("say who you are with ?user.name=NAME")]
    Unnamed,
    #[error("{0}; say who you are with ?user.name=NAME")]
    Forbidden(String),
    #[error("cannot ask the manager who may read these logs: {0}")]
    Unanswered(#[from] CallError),
}

impl LogAccess {
    pub(super) async fn check(
        &self,
        named: Option<UserName>,
        app: AppId,
        ownership: &Ownership,
    ) -> Result<(), Denial> {
        let user = named.or(self.anonymous.clone()).ok_or(Denial::Unnamed)?;
        if user == ownership.user {
            return Ok(());
        }
        let request = GetApplicationAttemptsRequestProto { application_id: Some(app.into()) };
        match Client::new(&self.client_port, Login::user(user.clone())).call(&request).await {
            Ok(_) => Ok(()),
            Err(CallError::Remote(error)) if error.kind() == RefusalKind::AccessDenied => {
                Err(Denial::Forbidden(error.message))
            }
            Err(CallError::Remote(error)) if error.kind() == RefusalKind::AppNotFound => {
                self.check_forgotten(user, app, ownership).await
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn check_forgotten(
        &self,
        user: UserName,
        app: AppId,
        ownership: &Ownership,
    ) -> Result<(), Denial> {
        let request = GetGroupsForUserRequestProto { user: user.to_string() };
        let found = Client::new(&self.admin_port, Login::user(user.clone())).call(&request).await?;
        let groups = found.groups.into_iter().map(Into::into).collect();
        let caller = Caller { groups, ..Caller::without_groups(user) };
        if self.admins.allows(&caller) || ownership.view_acl.allows(&caller) {
            return Ok(());
        }
        Err(Denial::Forbidden(format!(
            "user {} may not view {app}; that is allowed to its owner {}, the users in its ACL, and administrators",
            caller.user, ownership.user
        )))
    }
}
