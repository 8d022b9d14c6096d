//! Who a call is from: their short name, their groups, and whether a service may act for them.

use std::net::IpAddr;
use std::sync::Arc;

use heddle_config::{AuthToLocal, Config, ConsoleSettings, NameError, ProxyUsers, TagLimits};
use heddle_model::{Caller, GroupName, NodeId, RefusalKind, UserName};
use heddle_wire::{Identity, Peer, RemoteError, class};
use ipnet::IpNet;

use crate::Shared;
use crate::groups::Groups;

#[derive(Clone)]
pub(crate) struct Directory {
    pub groups: Arc<Groups>,
    pub proxy_users: Arc<ProxyUsers>,
    pub console: Arc<ConsoleSettings>,
    auth_to_local: Arc<AuthToLocal>,
    tags: Arc<TagLimits>,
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

    fn short_name(&self, name: &UserName) -> Result<UserName, RemoteError> {
        let refuse = |error: NameError| RefusalKind::AccessDenied.because(error.to_string()).into();
        self.auth_to_local.short_name(name).map_err(refuse)
    }

    /// A call that lacks the groups must be tried again, since it could put an application in the
    /// wrong queue.
    async fn groups_of(&self, user: &UserName) -> Result<Arc<[GroupName]>, RemoteError> {
        self.groups.of(user).await.map_err(|why| {
            let message = format!(
                "the groups of user {user} cannot be looked up: {why}; try again, and check the \
                 name service of the manager's machine"
            );
            RemoteError::new(class::RETRIABLE, message)
        })
    }
}

impl Shared {
    fn directory(&self) -> Directory {
        self.directory.read().clone()
    }

    pub fn console(&self) -> Arc<ConsoleSettings> {
        self.directory().console
    }

    /// Whether a request from there is believed about who its visitor is.
    pub async fn is_trusted_proxy(&self, from: IpAddr) -> bool {
        self.is_among(from.to_canonical(), &self.console().proxy_hosts).await
    }

    pub(crate) fn edit_directory(&self, edit: impl FnOnce(&mut Directory)) {
        edit(&mut self.directory.write());
    }

    pub(crate) fn tag_limits(&self) -> Arc<TagLimits> {
        self.directory().tags
    }

    /// Call this before any part of `config` is put in force, so that callers have groups if it
    /// goes by them.
    pub(crate) fn prepare_for(&self, config: &Config) {
        self.edit_directory(|directory| directory.needs_groups |= config.groups.are_needed);
    }

    /// Whether callers are being refused because the system does not tell their groups.
    pub(crate) fn are_look_ups_stuck(&self) -> bool {
        self.directory().needs_groups && Groups::are_in_outage()
    }

    /// The groups are looked up even if no rule needs them.
    pub(crate) async fn groups_of(&self, name: &UserName) -> Result<Arc<[GroupName]>, RemoteError> {
        let directory = self.directory();
        directory.groups_of(&directory.short_name(name)?).await
    }

    pub(crate) async fn caller_at(&self, peer: &Peer) -> Result<Caller, RemoteError> {
        let Identity::User { user, real_user } = &peer.identity else {
            return Err(RemoteError::new(class::ACCESS_CONTROL, "this port takes no tokens"));
        };
        self.caller(user.clone(), real_user.clone(), peer.address.ip()).await
    }

    /// `service` says that it acts for `user`, and calls from the address `from`.
    pub async fn caller(
        &self,
        user: UserName,
        service: Option<UserName>,
        from: IpAddr,
    ) -> Result<Caller, RemoteError> {
        let (directory, from) = (self.directory(), from.to_canonical());
        let user = directory.short_name(&user)?;
        let service = service.map(|name| directory.short_name(&name)).transpose()?;
        let service = service.filter(|service| *service != user);
        let grant = service.as_ref().and_then(|service| directory.proxy_users.get(service));
        let groups = if directory.needs_groups || grant.is_some_and(|grant| grant.names_groups()) {
            directory.groups_of(&user).await?
        } else {
            directory.groups.listed(&user).unwrap_or_default()
        };
        let caller = Caller { groups, user, real_user: None };
        let Some(service) = service else { return Ok(caller) };
        let why = match grant {
            None => format!("set hadoop.proxyuser.{service}.users or .groups, and .hosts"),
            Some(grant) if !grant.acl().allows(&caller) => {
                format!(
                    "they are in neither list ({}; {})",
                    grant.users.origin, grant.groups.origin
                )
            }
            Some(grant) if !self.is_among(from, &grant.hosts.value).await => {
                format!("it calls from {from}, which is not in its list ({})", grant.hosts.origin)
            }
            Some(_) => return Ok(Caller { real_user: Some(service), ..caller }),
        };
        let message = format!("user {service} may not act as {}: {why}", caller.user);
        crate::audit_log::refused("actAs", service.as_str(), caller.user.as_str(), &message);
        Err(RemoteError::new(class::AUTHORIZATION, message))
    }

    async fn is_among(&self, ip: IpAddr, hosts: &[String]) -> bool {
        let is_in_range =
            |host: &String| host.parse::<IpNet>().is_ok_and(|range| range.contains(&ip));
        if hosts == ["*"] || hosts.iter().any(is_in_range) {
            return true;
        }
        for host in hosts.iter().filter(|host| !host.contains(['/', '*'])) {
            let node = NodeId { host: host.as_str().into(), port: 0 };
            if self.network.address_of(&node).await.is_ok_and(|address| address.ip() == ip) {
                return true;
            }
        }
        false
    }
}
