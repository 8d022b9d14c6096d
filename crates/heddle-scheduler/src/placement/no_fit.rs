//! What the searches for one request have ruled out. A node that would not do still will not,
//! unless it has gained room since or the request has been widened.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use heddle_model::Host;

use crate::nodes::{Need, NodeIndex, NodeKey, PartitionId};

/// Reading this much of the log of gains costs about as much as searching a rack.
const FEW_GAINS: u64 = 64;
/// In a busy cluster so few nodes have room, and looking at those is quicker than a scan of the hosts.
const FEW_WITH_ROOM: u64 = 128;

/// The partition that is searched, and whether the search is for a node to reserve.
pub(super) type Purpose = (PartitionId, bool);

/// No answer depends on the cache, so searches fill it through a shared reference.
#[derive(Clone, Default)]
pub(crate) struct NoFitCache(RefCell<Vec<(Purpose, RuledOut)>>);

#[derive(Clone, Default)]
pub(super) struct RuledOut {
    pub hosts: HostScan,
    pub racks: FailedSearch,
    pub anywhere: FailedSearch,
}

impl NoFitCache {
    /// Forgets everything, for a request that may now take nodes that it could not before.
    pub fn clear(&mut self) {
        self.0.get_mut().clear();
    }

    pub(super) fn of(&self, purpose: Purpose) -> RefMut<'_, RuledOut> {
        RefMut::map(self.0.borrow_mut(), |all| {
            let place = all.iter().position(|(other, _)| *other == purpose).unwrap_or_else(|| {
                all.reserve_exact(1);
                all.push((purpose, RuledOut::default()));
                all.len() - 1
            });
            &mut all[place].1
        })
    }
}

/// The place in the log of gains up to which no node would do, if a search has failed.
#[derive(Clone, Default)]
pub(super) struct FailedSearch(Option<u64>);

impl FailedSearch {
    /// Runs `search` for the next node in the round that `fits`. If it has failed before, and few
    /// nodes have gained room since, it is enough to look at those.
    pub fn retry(
        &mut self,
        index: &NodeIndex,
        fits: impl Fn(NodeKey) -> bool,
        search: impl FnOnce() -> Option<NodeKey>,
    ) -> Option<NodeKey> {
        let recent = self.0.filter(|read| index.gains() - read <= FEW_GAINS);
        let found = recent.and_then(|read| index.find_in_gains(read, fits)).unwrap_or_else(search);
        if found.is_none() {
            self.0 = Some(index.gains());
        }
        found
    }
}

/// How far a scan of the named hosts, in the order of their names, has come.
#[derive(Clone, Default)]
pub(super) struct HostScan {
    /// No host up to this one would do, but for those in `reopened`.
    passed: Option<Host>,
    reopened: BTreeSet<Host>,
    gains_read: u64,
}

impl HostScan {
    /// The first node that `node_on` finds on any of `hosts`. It finds none that lacks `need`.
    pub fn first<'a>(
        &mut self,
        (index, need): (&NodeIndex, Need<'_>),
        hosts: &BTreeMap<Host, u32>,
        host_of: impl Fn(NodeKey) -> &'a Host,
        node_on: impl Fn(&Host) -> Option<NodeKey>,
    ) -> Option<NodeKey> {
        let read = std::mem::replace(&mut self.gains_read, index.gains());
        let (gains, count) = (index.gains() - read, hosts.len() as u64);
        let named = |node| Some(host_of(node)).filter(|&host| hosts.contains_key(host)).cloned();
        let is_behind = gains > FEW_GAINS || (self.passed.is_none() && count > FEW_GAINS);
        let most = if is_behind { count.min(FEW_WITH_ROOM) } else { 0 };
        if let Some(roomy) = index.few_that_meet(need, most as usize) {
            self.passed = hosts.keys().next_back().cloned();
            self.reopened = roomy.into_iter().filter_map(named).collect();
        } else if let Some(passed) = self.passed.as_ref().filter(|_| gains < count)
            && let Some(gained) = index.gains_that_meet(read, need)
        {
            self.reopened.extend(gained.filter_map(named).filter(|host| host <= passed));
        } else {
            (self.passed, self.reopened) = (None, BTreeSet::new());
        }
        while let Some(host) = self.reopened.first() {
            if let Some(node) = node_on(host) {
                return Some(node);
            }
            self.reopened.pop_first();
        }
        let start = self.passed.clone().map_or(Bound::Unbounded, Bound::Excluded);
        hosts.range((start, Bound::Unbounded)).find_map(|(host, _)| {
            let node = node_on(host);
            if node.is_none() {
                self.passed = Some(host.clone());
            }
            node
        })
    }
}

#[cfg(test)]
mod tests {
    use heddle_model::settings::NodeOrder;
    use heddle_model::{Rack, Resources};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use slotmap::SlotMap;

    use super::*;

    const NODES: usize = 300;

    /// Between two scans, so many nodes come to have so much free memory.
    fn changes() -> impl Strategy<Value = Vec<(usize, i64)>> {
        let with = |most_changes, free| prop::collection::vec((0..NODES, free), 0..most_changes);
        prop_oneof![with(4, 0..3i64), with(400, 0..3), with(900, 0..2), with(900, 1..4)]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_scan_finds_the_first_named_host_with_room_however_many_nodes_have_changed(
            named in prop::collection::btree_set(0..NODES, 1..NODES),
            rounds in prop::collection::vec(changes(), 1..12),
        ) {
            let names = Vec::from_iter((0..NODES).map(|number| Host::from(format!("h{number:03}"))));
            let hosts = BTreeMap::from_iter(named.iter().map(|&number| (names[number].clone(), 1)));
            let (mut numbers, mut index) = (SlotMap::with_key(), NodeIndex::new(2, NodeOrder::Spread));
            let keys = Vec::from_iter((0..NODES).map(|number| numbers.insert(number)));
            let slots = Vec::from_iter(keys.iter().map(|&key| index.insert(key, &Rack::UNMAPPED.into())));
            let (size, mut scan) = (Resources::new(2, 0), HostScan::default());
            let need = Need { free: &size, size: &size };
            for changes in rounds {
                for (number, free) in changes {
                    index.set(slots[number], Some(Need { free: &Resources::new(free, 0), size: &size }));
                }
                let with_room = |number: usize| index.slot_meets(slots[number], need).then_some(keys[number]);
                let node_on = |host: &Host| with_room(names.binary_search(host).unwrap());
                let found = scan.first((&index, need), &hosts, |key| &names[numbers[key]], node_on);
                prop_assert_eq!(found, named.iter().find_map(|&number| with_room(number)));
            }
        }
    }
}
