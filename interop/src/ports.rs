use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};

use crate::Property;

/// Above the ports that Hadoop and most other services take by default.
const LOWEST: u16 = 20000;

/// A free loopback TCP port that no other `Port`, in any process, has while this one lives.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number is the lock: it leaves TCP to the server, holds between
    /// users and checkouts, and ends with this process.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Port> {
        // Moving on through the range keeps a stopped server's clients away from the next server.
        static RESERVED: AtomicUsize = AtomicUsize::new(0);
        let start = std::process::id() as usize * 64 + RESERVED.fetch_add(1, Ordering::Relaxed);
        let ephemeral = ephemeral_range();
        let numbers: Vec<u16> = (LOWEST..=u16::MAX).filter(|n| !ephemeral.contains(n)).collect();
        (0..numbers.len())
            .find_map(|step| Port::lock(numbers[(start + step) % numbers.len()]))
            .with_context(|| {
                format!("no port from {LOWEST} up is free outside the ephemeral {ephemeral:?}")
            })
    }

    fn lock(number: u16) -> Option<Port> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let lock = UdpSocket::bind(address).ok()?;
        TcpListener::bind(address).ok()?;
        Some(Port { address, _lock: lock })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// The ports that the kernel may give to any outgoing connection before a server binds them.
fn ephemeral_range() -> RangeInclusive<u16> {
    let linux = || {
        let text = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
        let (low, high) = text.trim().split_once('\t')?;
        Some(low.parse().ok()?..=high.parse().ok()?)
    };
    linux().unwrap_or(32768..=u16::MAX)
}

/// All the addresses of one ResourceManager. Keep it for as long as the server runs.
#[derive(Debug)]
pub struct ManagerPorts {
    pub client: Port,
    pub scheduler: Port,
    pub tracker: Port,
    pub admin: Port,
    pub web: Port,
}

impl ManagerPorts {
    pub fn reserve() -> Result<ManagerPorts> {
        Ok(ManagerPorts {
            client: Port::reserve()?,
            scheduler: Port::reserve()?,
            tracker: Port::reserve()?,
            admin: Port::reserve()?,
            web: Port::reserve()?,
        })
    }

    pub fn site(&self) -> crate::Web {
        crate::Web(self.web.address)
    }

    /// What `yarn-site.xml` needs to put a manager, and its clients, on these ports.
    pub fn properties(&self) -> Vec<Property> {
        vec![
            ("yarn.resourcemanager.hostname", Ipv4Addr::LOCALHOST.to_string()),
            ("yarn.resourcemanager.bind-host", Ipv4Addr::LOCALHOST.to_string()),
            ("yarn.resourcemanager.address", self.client.address.to_string()),
            ("yarn.resourcemanager.scheduler.address", self.scheduler.address.to_string()),
            ("yarn.resourcemanager.resource-tracker.address", self.tracker.address.to_string()),
            ("yarn.resourcemanager.admin.address", self.admin.address.to_string()),
            ("yarn.resourcemanager.webapp.address", self.web.address.to_string()),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_port_is_not_given_out_again() {
        let port = Port::reserve().unwrap();
        let number = port.address().port();
        assert!(!ephemeral_range().contains(&number));
        assert!(Port::lock(number).is_none());
    }

    #[test]
    fn a_port_that_a_server_has_is_passed_over() {
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        assert!(Port::lock(server.local_addr().unwrap().port()).is_none());
    }
}
