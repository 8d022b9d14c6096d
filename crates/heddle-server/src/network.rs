//! Where a node is: its address and its rack.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use heddle_config::{Address, Topology};
use heddle_model::{Host, NodeId, Rack};
use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::first_address;

const SCRIPT_TIMEOUT: Duration = Duration::from_secs(30);
const SCRIPTS_AT_ONCE: usize = 16;

pub struct Network {
    topology: Topology,
    /// If given, the only source of addresses.
    hosts: Option<BTreeMap<Host, IpAddr>>,
    scripts: Semaphore,
}

impl Network {
    pub(crate) fn new(topology: Topology, hosts: Option<BTreeMap<Host, IpAddr>>) -> Network {
        Network { topology, hosts, scripts: Semaphore::new(SCRIPTS_AT_ONCE) }
    }

    pub async fn address_of(&self, node: &NodeId) -> io::Result<SocketAddr> {
        let Some(hosts) = &self.hosts else {
            return first_address(&Address { host: node.host.to_string(), port: node.port }).await;
        };
        let ip = hosts.get(&node.host).copied().or_else(|| node.host.as_str().parse().ok());
        let missing = || io::Error::other(format!("{} is not in heddle.hosts-file", node.host));
        Ok(SocketAddr::new(ip.ok_or_else(missing)?, node.port))
    }

    /// As in Hadoop, a table or a script is asked about the host's IP address. A table may also
    /// have its name.
    pub(crate) async fn rack_of(&self, node: &NodeId) -> Rack {
        let ip = async || self.address_of(node).await.map(|address| address.ip().to_string());
        let rack = match &self.topology {
            Topology::None => None,
            Topology::Table(table) => match table.get(&node.host) {
                Some(rack) => Some(rack.clone()),
                None => ip().await.ok().and_then(|ip| table.get(ip.as_str()).cloned()),
            },
            Topology::Script(script) => {
                let asked = async { self.ask_script(&script.value, &ip().await?).await }.await;
                let warn = |error: &io::Error| {
                    let (origin, rack) = (&script.origin, Rack::UNMAPPED);
                    tracing::warn!("no rack for {node} from {origin}: {error}; it is in {rack}");
                };
                asked.inspect_err(warn).ok()
            }
        };
        rack.unwrap_or_else(|| Rack::UNMAPPED.into())
    }

    async fn ask_script(&self, script: &Path, ip: &str) -> io::Result<Rack> {
        let _turn = self.scripts.acquire().await.map_err(io::Error::other)?;
        let mut command = Command::new(script);
        command.arg(ip).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        // Starting a program blocks, and this may be the manager's thread.
        let start = tokio::task::spawn_blocking(move || command.kill_on_drop(true).spawn());
        let run = async { start.await??.wait_with_output().await };
        let output = tokio::time::timeout(SCRIPT_TIMEOUT, run).await??;
        let text = String::from_utf8_lossy(&output.stdout);
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            _ if !output.status.success() => Err(io::Error::other(output.status.to_string())),
            [rack] => Ok(rack.into()),
            _ => Err(io::Error::other("it must print exactly one rack")),
        }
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
    }
}
