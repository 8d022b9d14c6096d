//! The include and exclude lists, which say what nodes may be part of the cluster.

use std::net::IpAddr;
use std::sync::Arc;

use heddle_model::settings::{DrainTime, NodeLists};
use heddle_model::{Host, NodeId, Origin};

const FIX: &str = "and run `yarn rmadmin -refreshNodes`";

/// Why a node may not be part of the cluster, with the setting that names the list.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exclusion {
    #[error("node {0} is excluded ({1}); take it off that list, {FIX}")]
    Excluded(NodeId, Origin),
    #[error("node {0} is not included ({1}); add it to that list, {FIX}")]
    NotIncluded(NodeId, Origin),
}

#[derive(Clone, Default)]
pub(crate) struct Lists(Arc<NodeLists>);

/// A list may name a node by its host or by its address.
fn names(id: &NodeId, address: Option<IpAddr>) -> impl Iterator<Item = Host> {
    [id.host.clone()].into_iter().chain(address.map(|ip| ip.to_string().into()))
}

impl From<NodeLists> for Lists {
    fn from(lists: NodeLists) -> Lists {
        Lists(Arc::new(lists))
    }
}

impl Lists {
    pub(super) fn may_untrack(&self) -> bool {
        self.has_include_list() || self.0.untracks_without_include
    }

    fn has_include_list(&self) -> bool {
        !self.0.include.value.is_empty()
    }

    pub fn check(&self, id: &NodeId, address: Option<IpAddr>) -> Result<(), Exclusion> {
        let NodeLists { include, exclude, .. } = &*self.0;
        if names(id, address).any(|name| exclude.value.contains_key(&name)) {
            return Err(Exclusion::Excluded(id.clone(), exclude.origin.clone()));
        }
        if self.has_include_list() && !names(id, address).any(|name| include.value.contains(&name))
        {
            return Err(Exclusion::NotIncluded(id.clone(), include.origin.clone()));
        }
        Ok(())
    }

    /// Whether neither list names the node, in a cluster that forgets such nodes.
    pub fn is_untracked(&self, id: &NodeId, address: Option<IpAddr>) -> bool {
        match self.check(id, address) {
            Ok(()) => self.0.untracks_without_include,
            Err(exclusion) => matches!(exclusion, Exclusion::NotIncluded(..)),
        }
    }

    /// The time that the exclude list gives a node, or else the one `asked` for, or else the default.
    pub fn drain_time(
        &self,
        id: &NodeId,
        address: Option<IpAddr>,
        asked: Option<DrainTime>,
    ) -> DrainTime {
        let own = |name| self.0.exclude.value.get(&name).copied().flatten();
        names(id, address).find_map(own).or(asked).unwrap_or(self.0.drain_time)
    }
}
