//! How large a cluster is, and what its parts are called.

use std::net::Ipv4Addr;
use std::time::Duration;

use heddle_model::{NodeId, UserName};

use crate::mix::Mix;

const FIRST_NODE: Ipv4Addr = Ipv4Addr::new(127, 1, 0, 1);
const NODE_PORT: u16 = 8041;
const NODES_IN_A_RACK: usize = 40;
/// The children of each queue below the first level.
pub const FAN_OUT: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub nodes: usize,
    pub node_gib: i64,
    /// The children of the root.
    pub divisions: usize,
    pub apps: usize,
    pub users: usize,
    /// The time between a node's heartbeats.
    pub node_beat: Duration,
    /// So many nodes share a connection, where a process may not open a file for each.
    pub nodes_a_connection: usize,
    /// Without one, the load is plain: unmanaged AMs that ask for any node.
    pub mix: Option<Mix>,
}

impl Shape {
    /// Ten tenths are the standard load.
    pub fn of(tenths: usize) -> Shape {
        Shape {
            nodes: 500 * tenths,
            node_gib: 64,
            divisions: tenths,
            apps: 200 * tenths,
            users: 20 * tenths,
            node_beat: Duration::from_secs(1),
            nodes_a_connection: 1,
            mix: None,
        }
    }

    pub fn memory_mib(&self) -> i64 {
        self.nodes as i64 * self.node_gib * 1024
    }

    pub fn leaves(&self) -> usize {
        self.divisions * FAN_OUT * FAN_OUT
    }

    pub fn queue_of(&self, app: usize) -> String {
        let leaf = app % self.leaves();
        format!("root.d{}.t{}.q{leaf}", leaf / FAN_OUT / FAN_OUT, leaf / FAN_OUT)
    }

    /// The applications of one leaf have different users.
    pub fn user_of(&self, app: usize) -> usize {
        (app + app / self.leaves()) % self.users
    }
}

pub fn user_name(user: usize) -> UserName {
    format!("user{user}").into()
}

/// Hosts are loopback addresses, so that neither manager spends time on looking them up.
pub fn node_id(node: usize) -> NodeId {
    let address = Ipv4Addr::from_bits(FIRST_NODE.to_bits() + node as u32);
    NodeId { host: address.to_string().into(), port: NODE_PORT }
}

pub fn rack_of(node: usize) -> usize {
    node / NODES_IN_A_RACK
}

pub fn rack_name(rack: usize) -> String {
    format!("/rack{rack}")
}

pub fn node_number(id: &NodeId) -> Option<usize> {
    let address: Ipv4Addr = id.host.as_str().parse().ok()?;
    Some(address.to_bits().checked_sub(FIRST_NODE.to_bits())? as usize)
}
