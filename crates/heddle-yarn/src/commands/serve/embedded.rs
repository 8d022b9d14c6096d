//! The embedded node's options, and the check that only this machine can reach it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use heddle_config::{Address, Addresses, Config};
use heddle_model::{Acl, Origin, Setting, UserName};
use heddle_node::NodeOptions;
use heddle_node::logs::LogAccess;
use heddle_server::{Ports, first_address};
use heddle_wire::Admission;

pub const SWEEP_COMMAND: &str = "sweep-containers";

/// A node that lacks only the manager's address.
pub struct Plan {
    options: NodeOptions,
    /// The setting that chose where it listens.
    origin: Origin,
    /// These two are for [`LogAccess`].
    admins: Acl,
    anonymous: Option<UserName>,
}

impl Plan {
    /// Unless it `is_shared`, the cluster admits only this process's user and root.
    pub async fn new(
        config: &Config,
        conf_dir: &Path,
        data: &Path,
        is_shared: bool,
    ) -> Result<Plan> {
        if config.security.is_kerberos() {
            bail!(
                "not started: the embedded node runs every container as this user, so any job could \
                 read the manager's keytab (hadoop.security.authentication is kerberos). Use Hadoop's \
                 NodeManager, and give --conf without --local-node"
            );
        }
        if config.web.tls.is_some() || config.web.login.is_some() {
            bail!(
                "not started: the embedded node serves logs with neither TLS nor a login, which \
                 yarn.http.policy or hadoop.http.authentication.type asks for. Use Hadoop's \
                 NodeManager, and give --conf without --local-node"
            );
        }
        let node = &config.node;
        if let Some(Setting { value, origin }) = &node.executor {
            bail!(
                "not started: the embedded node runs every container as this user, and cannot use \
                 {value} ({origin}). Use Hadoop's NodeManager, or remove the key"
            );
        }
        let dir = |configured: &Option<Vec<PathBuf>>, name: &str| {
            configured.iter().flatten().next().cloned().unwrap_or_else(|| data.join(name))
        };
        let (local_dir, log_dir) = (dir(&node.local_dirs, "node"), dir(&node.log_dirs, "logs"));
        let mut options = NodeOptions::new("", node.size.clone(), local_dir, log_dir);

        let loopback = Address { host: Ipv4Addr::LOCALHOST.to_string(), port: 0 };
        let address =
            node.address.clone().unwrap_or(Setting::unset("yarn.nodemanager.address", loopback));
        let listen =
            node.bind_host.clone().unwrap_or_else(|| address.clone().map(|address| address.host));
        let found = first_address(&Address { host: listen.value.clone(), port: 0 }).await;
        let bind =
            found.with_context(|| format!("cannot find {} ({})", listen.value, listen.origin))?;
        options.host = match address.value.host.parse::<IpAddr>() {
            Ok(ip) if ip.is_unspecified() && bind.ip().is_unspecified() => {
                nix::unistd::gethostname()?.to_string_lossy().as_ref().into()
            }
            Ok(ip) if ip.is_unspecified() => listen.value.into(),
            _ => address.value.host.into(),
        };
        options.bind = bind.ip();
        if is_shared {
            options.admission = Admission::Anyone;
        }
        options.rpc_port = address.value.port;
        options.http_port = node.web_address.as_ref().map_or(0, |web| web.value.port);
        options.types = config.manager.scheduler.resource_types.clone();
        options.protection = config.security.protection.clone();
        options.enforce_memory = node.enforce_memory;
        options.log_retention = node.log_retention;
        options.inherited_env = node.env_whitelist.clone();
        options.extra_env = vec![("HADOOP_CONF_DIR".to_owned(), conf_dir.into())];
        options.sweeper = Some((std::env::current_exe()?, vec![SWEEP_COMMAND.into()]));
        let has_acls = config.manager.scheduler.acls_enabled;
        let admins = if has_acls { config.manager.admins.value.clone() } else { Acl::Everyone };
        Ok(Plan { options, origin: listen.origin, admins, anonymous: config.web.anonymous.clone() })
    }

    /// The manager's ports count too: a submission is a command that the node will run.
    pub fn check_loopback(&self, addresses: &Addresses, ports: Ports) -> Result<()> {
        let manager = [
            (ports.client, &addresses.client),
            (ports.scheduler, &addresses.scheduler),
            (ports.tracker, &addresses.resource_tracker),
            (ports.admin, &addresses.admin),
            (ports.web, &addresses.web),
        ];
        let manager = manager.into_iter().map(|(at, address)| {
            (at.ip(), addresses.bind_host.as_ref().map_or(&address.origin, |host| &host.origin))
        });
        let all = manager.chain([(self.options.bind, &self.origin)]);
        let open = all.filter(|(ip, _)| !ip.to_canonical().is_loopback());
        let mut open: Vec<String> =
            open.map(|(ip, origin)| format!("\n  {ip} ({origin})")).collect();
        open.dedup();
        if !open.is_empty() {
            bail!(
                "not started: whoever reaches the embedded node can run commands as this user, and \
                 these addresses are not loopback:{}\nSet them, or yarn.resourcemanager.hostname, to \
                 127.0.0.1. If everyone on the network may run commands here, give \
                 --allow-remote-command-execution.",
                open.concat(),
            );
        }
        Ok(())
    }

    /// The manager's ports follow it too: a submission is a command that the node will run.
    pub fn admission(&self) -> Admission {
        self.options.admission
    }

    pub fn host(&self) -> heddle_model::Host {
        self.options.host.clone()
    }

    pub fn options(self, manager: Ports) -> NodeOptions {
        let log_access = Some(LogAccess {
            client_port: from_here(manager.client),
            admin_port: from_here(manager.admin),
            admins: self.admins,
            anonymous: self.anonymous,
        });
        NodeOptions { tracker: from_here(manager.tracker), log_access, ..self.options }
    }
}

/// The address by which this machine reaches a port of its own.
fn from_here(mut port: SocketAddr) -> String {
    match port.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => port.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => port.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    port.to_string()
}
