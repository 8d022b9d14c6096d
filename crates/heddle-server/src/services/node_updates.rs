//! News of nodes, encoded once for all the AMs that are sent it.

use std::sync::{Arc, Weak};

use heddle_model::{NodeReport, ResourceTypes};
use heddle_wire::convert::node_update;
use heddle_wire::{AllocateWriter, Message};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// The encoded reports, by their addresses. The weak pointer keeps an address from being reused.
#[derive(Default)]
pub(super) struct NodeUpdates(Mutex<FxHashMap<usize, Encoded>>);

struct Encoded {
    report: Weak<NodeReport>,
    bytes: Vec<u8>,
}

impl NodeUpdates {
    pub fn write(&self, nodes: &[Arc<NodeReport>], to: &mut AllocateWriter, types: &ResourceTypes) {
        if nodes.is_empty() {
            return;
        }
        let mut known = self.0.lock();
        if known.len() + nodes.len() > known.capacity() {
            known.retain(|_, encoded| encoded.report.strong_count() > 0);
            let room = known.len() + nodes.len();
            known.reserve(room);
        }
        for node in nodes {
            let encoded = known.entry(Arc::as_ptr(node).addr()).or_insert_with(|| Encoded {
                report: Arc::downgrade(node),
                bytes: node_update(node, types).encode_to_vec(),
            });
            to.updated_node(&encoded.bytes);
        }
    }
}
