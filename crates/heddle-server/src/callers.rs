//! Who a call is from: their short name, their groups, and whether a service may act for them.

use std::net::IpAddr;
use std::sync::Arc;

use heddle_config::{AuthToLocal, Config, ConsoleSettings, NameError, ProxyUsers, TagRules};
use heddle_model::{Authentication, Caller, GroupName, RefusalKind, UserName};
use heddle_wire::{Identity, LONGEST_USER_NAME, Peer, RemoteError, class};

use crate::groups::Groups;
use crate::{Network, Shared};

#[derive(Clone)]
pub(crate) struct Directory {
    pub groups: Arc<Groups>,
    pub proxy_users: Arc<ProxyUsers>,
    pub console: Arc<ConsoleSettings>,
    auth_to_local: Arc<AuthToLocal>,
    tags: Arc<TagRules>,
    /// Whether a rule that is in force, or about to be, could go by a caller's groups.
    needs_groups: bool,
}

impl Directory {
    pub fn new(config: &Config) -> Directory {
        Directory {
            groups: Groups::new(config.groups.clone()).into(),
            proxy_users: config.proxy_users.clone().into(),
            console: config.console.clone().into(),
            auth_to_local: config.auth_to_local.clone().into(),
            tags: config.tags.clone().into(),
            needs_groups: config.groups.are_needed,
        }
    }

    /// For a decision that no queue's rule bears on, and that must not fail for want of groups.
    pub fn without_rules(&self) -> Directory {
        Directory { needs_groups: false, ..self.clone() }
    }

    pub fn short_name(&self, name: &UserName) -> Result<UserName, RemoteError> {
        let refuse = |error: NameError| RefusalKind::AccessDenied.because(error.to_string()).into();
        self.auth_to_local.short_name(name).map_err(refuse)
    }

    /// A call that lacks the groups must be tried again, since it could put an application in the
    /// wrong queue.
    pub async fn groups_of(&self, user: &UserName) -> Result<Arc<[GroupName]>, RemoteError> {
        self.groups.of(user).await.map_err(|why| {
            let message = format!(
                "the groups of user {user} cannot be looked up: {why}; try again, and check {}",
                self.groups.sources()
            );
            RemoteError::new(class::RETRIABLE, message)
        })
    }

    /// A user whom a tag names, with groups if a rule could go by them. The name is taken as it is.
    pub async fn tagged_user(&self, user: UserName) -> Result<Caller, RemoteError> {
        if user.as_str().len() > LONGEST_USER_NAME {
            let why = format!("the name in the tag userid may have {LONGEST_USER_NAME} bytes");
            return Err(RefusalKind::Other.because(why).into());
        }
        let groups = if self.needs_groups { self.groups_of(&user).await? } else { Arc::default() };
        Ok(Caller { groups, ..Caller::without_groups(user) })
    }

    pub async fn caller_at(&self, peer: &Peer, network: &Network) -> Result<Caller, RemoteError> {
        let (how, user, service) = match &peer.identity {
            Identity::User { user, real_user } => {
                (Authentication::Simple, user, real_user.as_ref())
            }
            Identity::Kerberos { principal, acts_for: None } => {
                (Authentication::Kerberos, principal, None)
            }
            Identity::Kerberos { principal, acts_for: Some(user) } => {
                (Authentication::Kerberos, user, Some(principal))
            }
            Identity::Delegation { owner, real_user } => {
                return self
                    .describe(Authentication::Token, owner.clone(), real_user.clone())
                    .await;
            }
            Identity::Token(_) => {
                return Err(RemoteError::new(class::ACCESS_CONTROL, "this port takes no tokens"));
            }
        };
        let caller = self.describe(how, user.clone(), service.cloned()).await?;
        self.check_proxy(caller, peer.address.ip(), network).await
    }

    /// Gives the short names and the groups. Whether `service` may act for `user` is not checked.
    async fn describe(
        &self,
        authentication: Authentication,
        full_name: UserName,
        service: Option<UserName>,
    ) -> Result<Caller, RemoteError> {
        let user = self.short_name(&full_name)?;
        let real_user = service.as_ref().map(|name| self.short_name(name)).transpose()?;
        // A proved caller's full name goes into tokens, so no other may be taken for it unchecked.
        let is_same = |real: &UserName| match authentication {
            Authentication::Simple => *real == user,
            _ => service.as_ref() == Some(&full_name),
        };
        let real_user = real_user.filter(|real| !is_same(real));
        let grant = real_user.as_ref().and_then(|service| self.proxy_users.get(service));
        let groups = if self.needs_groups || grant.is_some_and(|grant| grant.names_groups()) {
            self.groups_of(&user).await?
        } else {
            self.groups.listed(&user).unwrap_or_default()
        };
        let real_full_name = service.filter(|_| real_user.is_some());
        Ok(Caller { user, groups, real_user, full_name, real_full_name, authentication })
    }

    async fn check_proxy(
        &self,
        caller: Caller,
        from: IpAddr,
        network: &Network,
    ) -> Result<Caller, RemoteError> {
        let Some(service) = &caller.real_user else { return Ok(caller) };
        let from = from.to_canonical();
        // A `~` in the grant would otherwise let the service's own name vouch for it.
        let alone = Caller { real_user: None, ..caller.clone() };
        let why = match self.proxy_users.get(service) {
            None => format!("set hadoop.proxyuser.{service}.users or .groups, and .hosts"),
            Some(grant) if !grant.acl().allows(&alone) => {
                format!(
                    "they are in neither list ({}; {})",
                    grant.users.origin, grant.groups.origin
                )
            }
            Some(grant) if !network.is_among(from, &grant.hosts.value).await.unwrap_or(false) => {
                format!("it calls from {from}, which is not in its list ({})", grant.hosts.origin)
            }
            Some(_) => return Ok(caller),
        };
        let message = format!("user {service} may not act as {}: {why}", caller.user);
        crate::audit_log::refused("actAs", service.as_str(), caller.user.as_str(), &message);
        Err(RemoteError::new(class::AUTHORIZATION, message))
    }
}

impl Shared {
    pub(crate) fn directory(&self) -> Directory {
        self.directory.read().clone()
    }

    pub fn console(&self) -> Arc<ConsoleSettings> {
        self.directory().console
    }

    /// Whether a request from there is believed about who its visitor is.
    pub async fn is_trusted_proxy(&self, from: IpAddr) -> bool {
        let hosts = &self.console().proxy_hosts;
        self.network.is_among(from.to_canonical(), hosts).await.unwrap_or(false)
    }

    /// Whether the settings let `user` act for anyone else.
    pub fn is_proxy_user(&self, user: &UserName) -> bool {
        self.directory().proxy_users.contains_key(user)
    }

    pub(crate) fn edit_directory(&self, edit: impl FnOnce(&mut Directory)) {
        edit(&mut self.directory.write());
    }

    pub(crate) fn tag_rules(&self) -> Arc<TagRules> {
        self.directory().tags
    }

    /// Call this before any part of `config` is put in force, so that callers have groups if it
    /// goes by them.
    pub(crate) fn prepare_for(&self, config: &Config) {
        self.edit_directory(|directory| directory.needs_groups |= config.groups.are_needed);
    }

    /// Whether callers are being refused because their groups cannot be looked up.
    pub(crate) fn are_look_ups_stuck(&self) -> bool {
        self.directory().needs_groups && self.directory().groups.are_in_outage()
    }

    /// The groups are looked up even if no rule needs them.
    pub(crate) async fn groups_of(&self, name: &UserName) -> Result<Arc<[GroupName]>, RemoteError> {
        let directory = self.directory();
        directory.groups_of(&directory.short_name(name)?).await
    }

    /// The name by which ACLs and applications know `name`, which may be a principal.
    pub fn short_name(&self, name: &UserName) -> Result<UserName, RemoteError> {
        self.directory().short_name(name)
    }

    pub(crate) async fn caller_at(&self, peer: &Peer) -> Result<Caller, RemoteError> {
        self.directory().caller_at(peer, &self.network).await
    }

    /// As [`Shared::authenticated_caller`], for names that nothing proves.
    pub async fn caller(
        &self,
        user: UserName,
        service: Option<UserName>,
        from: IpAddr,
    ) -> Result<Caller, RemoteError> {
        self.authenticated_caller(Authentication::Simple, user, service, from).await
    }

    /// `service` says that it acts for `user`, and calls from the address `from`.
    pub async fn authenticated_caller(
        &self,
        how: Authentication,
        user: UserName,
        service: Option<UserName>,
        from: IpAddr,
    ) -> Result<Caller, RemoteError> {
        let directory = self.directory();
        let caller = directory.describe(how, user, service).await?;
        directory.check_proxy(caller, from, &self.network).await
    }

    /// The holder of a delegation token. Its real user was checked when the token was issued.
    pub async fn token_caller(
        &self,
        owner: UserName,
        real_user: Option<UserName>,
    ) -> Result<Caller, RemoteError> {
        self.directory().describe(Authentication::Token, owner, real_user).await
    }
}
