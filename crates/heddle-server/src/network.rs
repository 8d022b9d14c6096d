//! Where a node is: its address and its rack.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use heddle_config::{Address, Topology};
use heddle_model::{Host, NodeId, Rack};
use heddle_wire::{RemoteError, class};
use ipnet::IpNet;

use crate::look_ups::{LookUps, Times, Unanswered};
use crate::{first_address, topology_script};

const HOSTS_AT_ONCE: usize = 128;
const SCRIPTS_AT_ONCE: usize = 16;

/// The resolver's errors do not tell an outage from a name that is gone, so an old address lapses.
const HOST_TIMES: Times = Times {
    fresh: Duration::from_secs(1),
    fresh_if_missing: Duration::ZERO,
    not_before: None,
    last_good: Duration::from_secs(3600),
    timeout: Duration::from_secs(10),
};
const SCRIPT_TIMES: Times = Times { fresh: Duration::ZERO, last_good: Duration::MAX, ..HOST_TIMES };

/// The bound on threads must outlast a failover.
static RESOLVER: LazyLock<Arc<LookUps<SocketAddr>>> =
    LazyLock::new(|| LookUps::new("the address of host", HOSTS_AT_ONCE));

static NAMES: LazyLock<Arc<LookUps<String>>> =
    LazyLock::new(|| LookUps::new("the name of address", HOSTS_AT_ONCE));

/// As [`heddle_wire::canonical_name`], with a bound on the wait and on the look-ups at once.
pub(crate) async fn canonical_name(ip: IpAddr) -> io::Result<String> {
    let ask = || async move { heddle_wire::canonical_name(ip).await.map(Some) };
    let name = NAMES.get(&ip.to_string(), HOST_TIMES, ask).await.map_err(io::Error::other)?;
    Ok(name.unwrap_or_else(|| ip.to_string()))
}

pub struct Network {
    topology: Topology,
    /// The table of heddle.hosts-file, which is the only source of addresses if there is one.
    hosts: Option<BTreeMap<Host, IpAddr>>,
    script_runs: Arc<LookUps<Rack>>,
}

impl Network {
    pub(crate) fn new(topology: Topology, hosts: Option<BTreeMap<Host, IpAddr>>) -> Network {
        let what = "with net.topology.script.file.name the rack of";
        Network { topology, hosts, script_runs: LookUps::new(what, SCRIPTS_AT_ONCE) }
    }

    pub async fn address_of(&self, node: &NodeId) -> io::Result<SocketAddr> {
        let NodeId { host, port } = node;
        let listed = self.hosts.as_ref().and_then(|hosts| hosts.get(host).copied());
        if let Some(ip) = listed.or_else(|| host.as_str().parse().ok()) {
            return Ok(SocketAddr::new(ip, *port));
        }
        if self.hosts.is_some() {
            return Err(io::Error::other(format!("{host} is not in heddle.hosts-file")));
        }
        let ask = || {
            let address = Address { host: host.to_string(), port: 0 };
            async move { first_address(&address).await.map(Some) }
        };
        let found =
            RESOLVER.get(host.as_str(), HOST_TIMES, ask).await.map_err(|why| match why {
                Unanswered::TimedOut(_) => io::Error::new(io::ErrorKind::TimedOut, why),
                Unanswered::Failed(_) => io::Error::other(why),
            })?;
        let mut address = found.ok_or_else(|| io::Error::other("the host's name is too long"))?;
        address.set_port(*port);
        Ok(address)
    }

    /// The names that `_HOST` may stand for at `ip`.
    pub(crate) async fn names_of(&self, ip: IpAddr) -> io::Result<Vec<String>> {
        let Some(hosts) = &self.hosts else { return Ok(vec![canonical_name(ip).await?]) };
        let names = hosts.iter().filter(|(_, listed)| **listed == ip);
        Ok(names.map(|(host, _)| host.to_string()).collect())
    }

    /// Whether `ip` is among `hosts`, which are names, addresses and CIDR ranges, or `*`. It fails
    /// if that is not known because the resolver is silent.
    pub(crate) async fn is_among(&self, ip: IpAddr, hosts: &[String]) -> io::Result<bool> {
        let is_in_range =
            |host: &String| host.parse::<IpNet>().is_ok_and(|range| range.contains(&ip));
        if hosts == ["*"] || hosts.iter().any(is_in_range) {
            return Ok(true);
        }
        let mut outcome = Ok(false);
        for host in hosts.iter().filter(|host| !host.contains(['/', '*'])) {
            match self.address_of(&NodeId { host: host.as_str().into(), port: 0 }).await {
                Ok(address) if address.ip() == ip => return Ok(true),
                Err(error) if error.kind() == io::ErrorKind::TimedOut => outcome = Err(error),
                _ => {}
            }
        }
        outcome
    }

    /// Returns `None` for a host that has no address. The lists of nodes may name a node by its
    /// address, so a node cannot be judged while the resolver is silent, and is told to try again.
    pub(crate) async fn address_at_registration(
        &self,
        node: &NodeId,
    ) -> Result<Option<IpAddr>, RemoteError> {
        match self.address_of(node).await {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                let message = format!(
                    "the address of {} cannot be looked up: {error}; check the resolver of the \
                     manager's machine",
                    node.host
                );
                Err(RemoteError::new(class::RETRIABLE, message))
            }
            found => Ok(found.ok().map(|address| address.ip())),
        }
    }

    /// As in Hadoop, a table or a script is asked about the host's IP address. A table may also
    /// have its name.
    pub(crate) async fn rack_of(&self, node: &NodeId) -> Rack {
        let ip = async || self.address_of(node).await.map(|address| address.ip());
        let rack = match &self.topology {
            Topology::None => None,
            Topology::Table(table) => match table.get(&node.host) {
                Some(rack) => Some(rack.clone()),
                None => ip().await.ok().and_then(|ip| table.get(ip.to_string().as_str()).cloned()),
            },
            Topology::Script(script) => {
                let asked = async {
                    let (ip, script) = (ip().await?, script.value.clone());
                    let ask = || async move {
                        topology_script::ask(script, ip, SCRIPT_TIMES.timeout).await.map(Some)
                    };
                    self.script_runs
                        .get(&ip.to_string(), SCRIPT_TIMES, ask)
                        .await
                        .map_err(io::Error::other)
                };
                let warn = |error: &io::Error| {
                    let (origin, rack) = (&script.origin, Rack::UNMAPPED);
                    tracing::warn!("no rack for {node} from {origin}: {error}; it is in {rack}");
                };
                asked.await.inspect_err(warn).ok().flatten()
            }
        };
        rack.unwrap_or_else(|| Rack::UNMAPPED.into())
    }
}

#[cfg(test)]
mod tests {
    use heddle_model::Setting;

    use super::*;

    async fn rack(topology: Topology, host: &str) -> String {
        let hosts = [("n1", "127.0.0.11"), ("n2", "127.0.0.12")];
        let hosts = hosts.map(|(host, ip)| (host.into(), ip.parse().unwrap()));
        let node = NodeId { host: host.into(), port: 1 };
        Network::new(topology, Some(hosts.into())).rack_of(&node).await.to_string()
    }

    #[tokio::test]
    async fn a_table_is_read_by_name_or_by_address() {
        let rows = [("n1", "/by-name"), ("127.0.0.12", "/by-address")];
        let table = Topology::Table(rows.map(|(host, rack)| (host.into(), rack.into())).into());
        assert_eq!(rack(table.clone(), "n1").await, "/by-name");
        assert_eq!(rack(table.clone(), "n2").await, "/by-address");
        assert_eq!(rack(table, "n3").await, Rack::UNMAPPED);
    }

    #[tokio::test]
    async fn a_script_is_given_the_address_and_may_fail() {
        let script = |program: &str| Topology::Script(Setting::unset("script", program.into()));
        assert_eq!(rack(script("echo"), "n2").await, "127.0.0.12");
        assert_eq!(rack(script("false"), "n2").await, Rack::UNMAPPED);
        assert_eq!(rack(script("yes"), "n2").await, Rack::UNMAPPED);
    }
}
