//! The server's login, and who is let in on its ports.

mod client_keys;
mod delegation;
mod findings;
mod guarded;
mod login;
mod renewal;
mod service_acls;
mod tokens;
mod zookeeper;

use std::sync::Arc;

use heddle_config::{Config, PrincipalName, ServiceAcls};
use heddle_model::{Protection, Setting};
use heddle_wire::{KerberosPort, PortSecurity};
use parking_lot::RwLock;

pub(crate) use client_keys::{ClientKey, ClientKeys};
pub(crate) use delegation::{DelegationRecord, DelegationRecords};
pub use delegation::{DelegationTokens, IssuedToken, TokenError};
pub use findings::{findings, findings_at_start};
pub(crate) use guarded::{Guard, Guarded};
pub use login::{KerberosLogin, LoginError, own_principal};
pub(crate) use renewal::Renewer;
pub use renewal::TokenCounts;
pub(crate) use tokens::{RecoveredTokens, follow_ends};
pub use zookeeper::with_provided_logins;
pub(crate) use zookeeper::{ensemble_of, zookeeper_handshake};

/// How the server proves itself, and what it asks of its callers. Only the ACLs can be refreshed.
pub struct Security {
    kerberos: Option<KerberosLogin>,
    protection: Vec<Protection>,
    node_principal: Option<Setting<PrincipalName>>,
    service_acls: Option<RwLock<Arc<ServiceAcls>>>,
}

impl Security {
    /// With Kerberos, it fails unless the keytab has the server's principal. No KDC is asked.
    pub async fn log_in(config: &Config) -> Result<Security, LoginError> {
        let settings = config.security.clone();
        let kerberos = match &settings.kerberos {
            Some(settings) => Some(KerberosLogin::new(settings, config).await?),
            None => None,
        };
        Ok(Security {
            kerberos,
            protection: settings.protection,
            node_principal: settings.kerberos.and_then(|kerberos| kerberos.node_principal),
            service_acls: settings.service_acls.map(|acls| RwLock::new(acls.into())),
        })
    }

    pub fn kerberos(&self) -> Option<&KerberosLogin> {
        self.kerberos.as_ref()
    }

    /// The levels of `hadoop.rpc.protection`.
    pub fn protection(&self) -> &[Protection] {
        &self.protection
    }

    fn of_port(&self) -> PortSecurity {
        let kerberos = self.kerberos().map(|login| KerberosPort {
            acceptor: login.acceptor().clone(),
            principal: login.principal().to_owned(),
        });
        PortSecurity { kerberos, protection: self.protection.clone() }
    }
}
