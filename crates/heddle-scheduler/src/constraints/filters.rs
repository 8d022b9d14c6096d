//! The constraints that requests are waiting with. Equal ones share a filter, which knows the nodes
//! that meet it once a search for one has failed. That is what lets such a request be parked.

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use heddle_model::{Constraint, Namespace, Resources, Tag};
use slotmap::SlotMap;

use super::{When, is_met};
use crate::cluster::Cluster;
use crate::demand::{AppKey, NodeWait, SizeKey};
use crate::nodes::{Node, NodeKey, PartitionId};
use crate::placement::NoFitCache;

slotmap::new_key_type! {
    pub(crate) struct FilterKey;
}

/// A constraint, and its application if the meaning depends on that.
type Identity = (Constraint, Option<AppKey>);

/// The containers that a constraint counts: those of one application or of any, with one tag or with any.
type Watched = (Option<AppKey>, Option<Tag>);

#[derive(Clone, Default)]
pub(crate) struct Filters {
    filters: SlotMap<FilterKey, Filter>,
    by_identity: BTreeMap<Identity, FilterKey>,
    by_watched: BTreeMap<Watched, BTreeSet<FilterKey>>,
}

#[derive(Clone)]
pub(crate) struct Filter {
    identity: Identity,
    /// How many requests of each application have it.
    requests: BTreeMap<AppKey, usize>,
    /// Every healthy node that meets it, and some that no longer do, which a reading removes. It is
    /// made when first needed, and no answer depends on it.
    candidates: RefCell<Option<BTreeMap<PartitionId, BTreeSet<NodeKey>>>>,
    no_fit: RefCell<BTreeMap<SizeKey, NoFitCache>>,
}

fn watched((constraint, owner): &Identity) -> BTreeSet<Watched> {
    let each = constraint.cardinalities().flat_map(|wanted| {
        let app = owner.filter(|_| wanted.namespace == Namespace::Own);
        let tags =
            wanted.tags.iter().cloned().map(Some).chain(wanted.tags.is_empty().then_some(None));
        tags.map(move |tag| (app, tag))
    });
    each.collect()
}

impl Filters {
    /// Notes one more request with this constraint.
    pub fn acquire(&mut self, constraint: &Constraint, app: AppKey) -> FilterKey {
        let is_relative = constraint
            .cardinalities()
            .any(|wanted| matches!(wanted.namespace, Namespace::Own | Namespace::Others));
        let identity = (constraint.clone(), is_relative.then_some(app));
        let key = *self.by_identity.entry(identity).or_insert_with_key(|identity| {
            let (requests, candidates, no_fit) = Default::default();
            let key = self.filters.insert(Filter {
                identity: identity.clone(),
                requests,
                candidates,
                no_fit,
            });
            for watched in watched(identity) {
                self.by_watched.entry(watched).or_default().insert(key);
            }
            key
        });
        *self.filters[key].requests.entry(app).or_default() += 1;
        key
    }

    /// Notes that such a request has gone.
    pub fn release(&mut self, key: FilterKey, app: AppKey) {
        let requests = &mut self.filters[key].requests;
        let left = requests.remove(&app).expect("the application has the filter") - 1;
        requests.extend((left > 0).then_some((app, left)));
        if !requests.is_empty() {
            return;
        }
        let Filter { identity, .. } = self.filters.remove(key).expect("the filter exists");
        for watched in watched(&identity) {
            if self
                .by_watched
                .get_mut(&watched)
                .is_some_and(|keys| keys.remove(&key) && keys.is_empty())
            {
                self.by_watched.remove(&watched);
            }
        }
        self.by_identity.remove(&identity);
    }

    /// The filters that have failed a search, and so must be told of nodes that come to meet them.
    pub fn attentive(&self) -> impl Iterator<Item = FilterKey> {
        self.filters.iter().filter(|(_, filter)| filter.is_attentive()).map(|(key, _)| key)
    }

    /// Those of them that may count a container of `app` which has `tag`.
    pub fn counting(&self, app: AppKey, tag: &Tag) -> BTreeSet<FilterKey> {
        let keys =
            [None, Some(app)].into_iter().flat_map(|app| [(app, None), (app, Some(tag.clone()))]);
        let filters = keys.filter_map(|watched| self.by_watched.get(&watched)).flatten();
        filters.copied().filter(|&key| self[key].is_attentive()).collect()
    }

    /// Notes that a node meets a filter, and returns whether that is news.
    pub fn admit(&mut self, key: FilterKey, node: &Node) -> bool {
        let candidates = self.filters[key].candidates.get_mut().as_mut().expect("it is attentive");
        candidates.entry(node.partition).or_default().insert(node.key)
    }

    #[cfg(feature = "audit")]
    pub fn request_count(&self) -> usize {
        self.filters.values().flat_map(|filter| filter.requests.values()).sum()
    }
}

impl Filter {
    pub fn constraint(&self) -> &Constraint {
        &self.identity.0
    }

    /// An application for which the constraint means what it does for all that have it.
    pub fn owner(&self) -> AppKey {
        self.identity.1.unwrap_or_default()
    }

    pub fn apps(&self) -> impl Iterator<Item = AppKey> {
        self.requests.keys().copied()
    }

    pub fn is_attentive(&self) -> bool {
        self.candidates.borrow().is_some()
    }

    /// What has been ruled out for all requests of a size that nothing but this filter restricts.
    pub fn no_fit(&self, size: &Resources) -> RefMut<'_, NoFitCache> {
        RefMut::map(self.no_fit.borrow_mut(), |all| all.entry(SizeKey::of(size)).or_default())
    }

    pub fn allows(&self, cluster: &Cluster, node: &Node) -> bool {
        cluster.work.add(1);
        node.is_healthy() && is_met(cluster, self.constraint(), self.owner(), node, When::Now)
    }

    /// Up to `most` of a partition's nodes that meet it. From now on it is attentive.
    pub fn allowed(&self, cluster: &Cluster, partition: PartitionId, most: usize) -> Vec<NodeKey> {
        let mut candidates = self.candidates.borrow_mut();
        let all = candidates.get_or_insert_with(|| {
            let mut all = BTreeMap::<PartitionId, BTreeSet<NodeKey>>::new();
            for node in cluster.nodes.iter().filter(|node| self.allows(cluster, node)) {
                all.entry(node.partition).or_default().insert(node.key);
            }
            all
        });
        let (here, mut allowed, mut stale) =
            (all.entry(partition).or_default(), Vec::new(), Vec::new());
        for &key in here.iter() {
            if allowed.len() == most {
                break;
            }
            let node = cluster.nodes.get(key).filter(|node| node.partition == partition);
            if node.is_some_and(|node| self.allows(cluster, node)) {
                allowed.push(key)
            } else {
                stale.push(key)
            }
        }
        stale.iter().for_each(|key| _ = here.remove(key));
        allowed
    }

    /// All of those nodes, if they are few enough to wait for by name.
    pub fn few_allowed(&self, cluster: &Cluster, partition: PartitionId) -> Option<Vec<NodeKey>> {
        Some(self.allowed(cluster, partition, NodeWait::MOST_PLACES + 1))
            .filter(|all| all.len() <= NodeWait::MOST_PLACES)
    }
}

impl Index<FilterKey> for Filters {
    type Output = Filter;

    fn index(&self, key: FilterKey) -> &Filter {
        &self.filters[key]
    }
}
