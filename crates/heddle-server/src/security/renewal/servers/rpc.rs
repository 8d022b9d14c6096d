//! A call to a NameNode, or to another cluster's manager.

use std::io;

use heddle_model::UserName;
use heddle_wire::sasl::ServerPrincipal;
use heddle_wire::{CallError, Client, KerberosLogin, Login, Method, asking_kdc, class};

use super::super::lease::Failure;
use super::{LARGEST_REPLY, Server, Servers, quoted};
use crate::network::canonical_name;

const PATTERN: &str = "dfs.namenode.kerberos.principal.pattern";

/// The exceptions by which a server says that it, or its partner, may decide later.
const NOT_NOW: [&str; 3] =
    [class::STANDBY, class::RETRIABLE, "org.apache.hadoop.hdfs.server.namenode.SafeModeException"];

impl From<CallError> for Failure {
    fn from(error: CallError) -> Failure {
        match error {
            CallError::Remote(error) => {
                let why = quoted(&format!("{}: {}", error.class, error.message));
                if NOT_NOW.contains(&&*error.class) {
                    Failure::Unavailable(why)
                } else {
                    Failure::Refused(why)
                }
            }
            CallError::Io(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                Failure::Refused(quoted(&error.to_string()))
            }
            CallError::Io(error) => Failure::Unavailable(quoted(&error.to_string())),
        }
    }
}

impl Servers {
    /// With a `user`, the manager calls as their proxy.
    pub(super) async fn call<M: Method>(
        &self,
        server: &Server<'_>,
        user: Option<&UserName>,
        request: M,
    ) -> Result<M::Response, Failure> {
        let security = &server.shared.security;
        let login = security.kerberos().expect("only a cluster with Kerberos renews tokens");
        let unavailable = |why: String| Failure::Unavailable(quoted(&why));
        let name =
            canonical_name(server.socket.ip()).await.map_err(|why| unavailable(why.to_string()))?;
        let mut hosts = vec![server.address.host.clone(), name.clone()];
        hosts.dedup();
        let realm = asking_kdc(move || heddle_gss::host_realm(&name)).await;
        let realm = realm.map_err(|why| unavailable(why.to_string()))?;
        // Hadoop's default pattern takes whatever principal a server names, so a server could name a
        // NameNode's, and pass the manager's ticket on. One that the operator has not listed gets a
        // ticket only for its own host.
        if self.is_listed(server).await {
            hosts.clear();
        } else {
            server.check_is_no_node(&hosts).await?;
        }
        let is_name_node = M::PROTOCOL.starts_with("org.apache.hadoop.hdfs");
        let pattern = self.own.get(PATTERN).filter(|_| is_name_node).unwrap_or("*");
        let login = KerberosLogin {
            initiator: login.initiator().clone(),
            server: ServerPrincipal {
                principal: Some(format!("@{realm}")),
                pattern: Some(pattern.to_owned()),
            },
            proxy_user: user.cloned(),
            allows_simple: false,
        };
        let mut client = Client::new(server.socket, Login::Kerberos(login))
            .with_protection(security.protection())
            .with_server_hosts(hosts)
            .with_largest_reply(LARGEST_REPLY)
            .with_timeout(server.timeout);
        Ok(client.call(&request).await?)
    }
}
