//! Which loopback address each node has.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use crate::Scenario;

/// Each node's address. The nodes of a rack share one, so that they can share a port, and racks do
/// not, since stock Hadoop finds a host's rack by its address. The first rack has 127.0.0.1, which
/// is all that some systems have.
pub fn addresses(scenario: &Scenario) -> Vec<Ipv4Addr> {
    let mut racks = BTreeMap::new();
    let address = |node: &'_ crate::scenario::NodeSpec| {
        let next = racks.len() as u32;
        let number = *racks.entry(node.rack.clone()).or_insert(next);
        Ipv4Addr::from_bits(Ipv4Addr::LOCALHOST.to_bits() + (number << 8))
    };
    scenario.nodes.iter().map(address).collect()
}
