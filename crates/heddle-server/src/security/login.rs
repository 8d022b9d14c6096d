//! The server's own principal and keytab.

use std::io;
use std::net::IpAddr;

use heddle_config::{Address, Config, KerberosSettings, NameError, PrincipalName};
use heddle_gss::{Acceptor, Initiator};
use heddle_model::Origin;

use crate::network::canonical_name;
use crate::{first_address, reachable};

pub struct KerberosLogin {
    principal: String,
    acceptor: Acceptor,
    initiator: Initiator,
}

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(
        "cannot tell which host _HOST stands for ({origin}): {cause}; give the host's full name in yarn.resourcemanager.hostname, and with a standby set yarn.resourcemanager.ha.id"
    )]
    Host { origin: Origin, cause: io::Error },
    #[error("cannot log in as {principal} ({origin}) from {keytab}: {cause}")]
    Keytab { principal: String, origin: Origin, keytab: String, cause: heddle_gss::Error },
    #[error("the server's own principal has no short name: {0}")]
    Name(#[from] NameError),
}

/// Expands `_HOST` for a server that listens at `address`. A name is taken as it is written. An IP
/// address gives its canonical name, which is the machine's if it means every interface.
pub async fn own_principal(name: &PrincipalName, address: &Address) -> io::Result<String> {
    if !name.has_host_pattern() || address.host.parse::<IpAddr>().is_err() {
        return Ok(name.for_host(&address.host));
    }
    let ip = first_address(&reachable(address)?).await?.ip();
    Ok(name.for_host(&canonical_name(ip).await?))
}

impl KerberosLogin {
    pub(super) async fn new(
        settings: &KerberosSettings,
        config: &Config,
    ) -> Result<KerberosLogin, LoginError> {
        let (origin, keytab) = (&settings.principal.origin, settings.keytab.value.clone());
        let no_host = |cause| LoginError::Host { origin: origin.clone(), cause };
        let named = own_principal(&settings.principal.value, &config.addresses.client.value).await;
        let named = named.map_err(no_host)?;
        let mut principal = named.clone();
        let login = heddle_wire::blocking(move || {
            if !principal.contains('@') {
                principal = format!("{principal}@{}", heddle_gss::default_realm()?);
            }
            let acceptor = Acceptor::from_keytab(&keytab, Some(&principal))?;
            let initiator = Initiator::from_keytab(&keytab, &principal);
            Ok(KerberosLogin { principal, acceptor, initiator })
        });
        let login = login.await.map_err(|cause| LoginError::Keytab {
            principal: named,
            origin: origin.clone(),
            keytab: format!("{} ({})", settings.keytab.value.display(), settings.keytab.origin),
            cause,
        })?;
        // The settings were read without the resolver, and have made that user an administrator.
        if config.auth_to_local.short_name(&login.principal.as_str().into())? != config.server_user
        {
            let cause = format!("the short name of {} depends on its host", login.principal);
            return Err(no_host(io::Error::other(cause)));
        }
        Ok(login)
    }

    /// The full principal, with its host and realm.
    pub fn principal(&self) -> &str {
        &self.principal
    }

    pub fn acceptor(&self) -> &Acceptor {
        &self.acceptor
    }

    pub fn initiator(&self) -> &Initiator {
        &self.initiator
    }
}
