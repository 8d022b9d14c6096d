//! Who a call is from: their groups, and whether a service may act for them.

use std::net::IpAddr;
use std::sync::{Arc, PoisonError};

use heddle_config::{Config, ConsoleSettings, ProxyUsers};
use heddle_model::{Caller, GroupName, NodeId, UserName};
use heddle_wire::{Identity, Peer, RemoteError, class};
use ipnet::IpNet;

use crate::Shared;
use crate::groups::Groups;

#[derive(Clone)]
pub(crate) struct Directory {
    pub groups: Arc<Groups>,
    pub proxy_users: Arc<ProxyUsers>,
    pub console: Arc<ConsoleSettings>,
}

impl Directory {
    pub fn new(config: &Config) -> Directory {
        Directory {
            groups: Groups::new(config.groups.clone()).into(),
            proxy_users: config.proxy_users.clone().into(),
            console: config.console.clone().into(),
        }
    }
}

impl Shared {
    fn directory(&self) -> Directory {
        self.directory.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn console(&self) -> Arc<ConsoleSettings> {
        self.directory().console
    }

    /// Whether a request from there is believed about who its visitor is.
    pub async fn is_trusted_proxy(&self, from: IpAddr) -> bool {
        self.is_among(from.to_canonical(), &self.console().proxy_hosts).await
    }

    pub(crate) fn edit_directory(&self, edit: impl FnOnce(&mut Directory)) {
        edit(&mut self.directory.write().unwrap_or_else(PoisonError::into_inner));
    }

    pub(crate) async fn groups_of(&self, user: &UserName) -> Arc<[GroupName]> {
        self.directory().groups.of(user).await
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
        let caller = Caller { groups: self.groups_of(&user).await, user, real_user: None };
        let Some(service) = service.filter(|service| *service != caller.user) else {
            return Ok(caller);
        };
        let (all, from) = (self.directory().proxy_users, from.to_canonical());
        let why = match all.get(&service) {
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
        crate::audit::refused("actAs", service.as_str(), caller.user.as_str(), &message);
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
