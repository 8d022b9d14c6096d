//! Who may use a protocol at all: the ACLs of `hadoop-policy.xml`, and the nodes' principal.

use std::io;
use std::net::IpAddr;

use heddle_config::{ServiceAcl, ServiceAcls};
use heddle_model::Caller;
use heddle_wire::{
    AdminCall, Calls, ClientCall, Identity, MasterCall, Peer, RemoteError, StandbyCall,
    TrackerCall, class,
};

use super::Security;
use crate::Network;
use crate::callers::Directory;

const SWITCH: &str = "hadoop.security.authorization";

fn acl_of<'a>(acls: &'a ServiceAcls, protocol: &str) -> Option<&'a ServiceAcl> {
    Some(match protocol {
        ClientCall::PROTOCOL => &acls.clients,
        MasterCall::PROTOCOL => &acls.masters,
        TrackerCall::PROTOCOL => &acls.nodes,
        AdminCall::PROTOCOL => &acls.admin,
        StandbyCall::PROTOCOL => &acls.failover,
        _ => return None,
    })
}

impl Security {
    /// Puts `acls` in force for the connections that are opened from now on.
    pub(crate) fn set_service_acls(&self, acls: Option<ServiceAcls>) -> Result<(), RemoteError> {
        let why = match (&self.service_acls, acls) {
            (Some(in_force), Some(acls)) => {
                *in_force.write() = acls.into();
                return Ok(());
            }
            (None, None) => format!("there are no service ACLs, as {SWITCH} is off"),
            _ => format!("{SWITCH} has changed; restart the manager"),
        };
        Err(RemoteError::new(class::YARN, why))
    }

    pub(super) async fn admit(
        &self,
        peer: &Peer,
        protocol: &str,
        directory: &Directory,
        network: &Network,
    ) -> Result<(), RemoteError> {
        if self.kerberos.is_none() && self.service_acls.is_none() {
            return Ok(());
        }
        let mut caller = match &peer.identity {
            Identity::Token(token) => Caller::without_groups(token.attempt.to_string()),
            _ => directory.without_rules().caller_at(peer, network).await?,
        };
        let Some(acls) = self.service_acls.as_ref().map(|acls| acls.read().clone()) else {
            return Ok(());
        };
        let acl = acl_of(&acls, protocol);
        // An attempt has no account, so the name service is not asked about it.
        if acl.is_some_and(ServiceAcl::names_groups) && !matches!(peer.identity, Identity::Token(_))
        {
            caller.groups = directory.groups_of(&caller.user).await?;
        }
        let from = peer.address.ip().to_canonical();
        let objection = match acl {
            Some(acl) => self.objection(&caller, from, protocol, acl, network).await,
            None => Ok(Some("it has no ACL".to_owned())),
        };
        let objection = objection.map_err(|error| {
            let message = format!(
                "cannot tell if {from} may call: {error}; check the resolver of the manager's machine"
            );
            RemoteError::new(class::RETRIABLE, message)
        })?;
        objection.map_or(Ok(()), |why| {
            let message = format!("user {} may not use {protocol}: {why}", caller.full_name);
            Err(RemoteError::new(class::AUTHORIZATION, message))
        })
    }

    async fn objection(
        &self,
        caller: &Caller,
        from: IpAddr,
        protocol: &str,
        acl: &ServiceAcl,
        network: &Network,
    ) -> io::Result<Option<String>> {
        if let Some(nodes) =
            self.node_principal.as_ref().filter(|_| protocol == TrackerCall::PROTOCOL)
        {
            let has_host = nodes.value.has_host_pattern();
            let hosts = if has_host { network.names_of(from).await? } else { vec![String::new()] };
            let allowed: Vec<String> =
                hosts.iter().map(|host| nodes.value.for_host(host)).collect();
            if !allowed.iter().any(|principal| principal == caller.full_name.as_str()) {
                let expected = allowed.first().map_or(nodes.value.as_str(), String::as_str);
                return Ok(Some(format!("a node at {from} must be {expected} ({})", nodes.origin)));
            }
        }
        Ok(if !acl.allowed.value.allows(caller) {
            Some(format!("they are not in its ACL ({})", acl.allowed.origin))
        } else if acl.blocked.value.allows(caller) {
            Some(format!("they are blocked ({})", acl.blocked.origin))
        } else if !network.is_among(from, &acl.hosts.value).await? {
            Some(format!("{from} is not among its hosts ({})", acl.hosts.origin))
        } else if network.is_among(from, &acl.blocked_hosts.value).await? {
            Some(format!("{from} is blocked ({})", acl.blocked_hosts.origin))
        } else {
            None
        })
    }
}
