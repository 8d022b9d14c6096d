//! How the load's nodes, users and AMs log in: by a bare name, or with Kerberos.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use heddle_gss::{Initiator, Mechanism, Target};
use heddle_interop::{Kdc, Property};
use heddle_model::{Protection, UserName};
use heddle_wire::proto::TokenProto;
use heddle_wire::{Client, KerberosLogin, Login, ServerPrincipal};

const MANAGER: &str = "rm/localhost";

/// The default has no Kerberos.
#[derive(Clone, Default)]
pub struct Access(Option<Arc<Realm>>);

struct Realm {
    kdc: Kdc,
    protection: Protection,
    node: Initiator,
    /// It acts for every user, so that they need no principals.
    gateway: Initiator,
}

impl Access {
    /// This process must be one that was started for `kdc`.
    pub fn with_kerberos(kdc: Kdc, protection: Protection) -> Result<Access> {
        kdc.keytab(MANAGER)?;
        let log_in = |principal| {
            let initiator = Initiator::from_keytab(&kdc.keytab(principal)?, principal);
            // The ticket is fetched now, as it is not the KDC that is measured.
            initiator.initiate(Target::Principal(MANAGER), Mechanism::Kerberos)?.step(&[])?;
            anyhow::Ok(initiator)
        };
        let (node, gateway) = (log_in("nm/localhost")?, log_in("gateway")?);
        Ok(Access(Some(Realm { kdc, protection, node, gateway }.into())))
    }

    /// What `core-site.xml` needs, and what `yarn-site.xml` does.
    pub fn properties(&self) -> Result<[Vec<Property>; 2]> {
        let Some(realm) = &self.0 else { return Ok(Default::default()) };
        let mut core = realm.kdc.core_site(realm.protection.as_str());
        let gateway = ["hadoop.proxyuser.gateway.users", "hadoop.proxyuser.gateway.hosts"];
        core.extend(gateway.map(|key| (key, "*".to_owned())));
        Ok([core, realm.kdc.yarn_site()?])
    }

    pub fn protection(&self) -> Protection {
        self.0.as_ref().map_or(Protection::Authentication, |realm| realm.protection)
    }

    pub fn java_flags(&self) -> Vec<String> {
        self.0.as_ref().map(|realm| realm.kdc.java_flags()).unwrap_or_default()
    }

    pub fn node(&self, address: SocketAddr) -> Client {
        match &self.0 {
            Some(realm) => realm.client(address, by_ticket(&realm.node, None)),
            None => Client::new(address, Login::user("yarn")),
        }
    }

    pub fn user(&self, address: SocketAddr, user: UserName) -> Client {
        match &self.0 {
            Some(realm) => realm.client(address, by_ticket(&realm.gateway, Some(user))),
            None => Client::new(address, Login::user(user)),
        }
    }

    pub fn master(&self, address: SocketAddr, token: TokenProto) -> Client {
        match &self.0 {
            Some(realm) => realm.client(address, Login::Token(token)),
            None => Client::new(address, Login::Token(token)),
        }
    }
}

impl Realm {
    fn client(&self, address: SocketAddr, login: Login) -> Client {
        Client::new(address, login).with_protection(&[self.protection])
    }
}

fn by_ticket(initiator: &Initiator, proxy_user: Option<UserName>) -> Login {
    let principal = Some(format!("{MANAGER}@{}", Kdc::REALM));
    let server = ServerPrincipal { principal, pattern: None };
    let initiator = initiator.clone();
    Login::Kerberos(KerberosLogin { initiator, server, proxy_user, allows_simple: false })
}
