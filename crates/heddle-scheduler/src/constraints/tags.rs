//! How many containers bear each allocation tag, on each node and on each rack.

use std::collections::{BTreeMap, HashMap};

use heddle_model::{Cardinality, Namespace, Rack, Scope, Tag};

use super::When;
use crate::demand::{AppKey, Apps};
use crate::nodes::{Node, NodeKey};

/// What is counted.
#[derive(Clone, Copy)]
pub(crate) enum Bearer {
    Container,
    /// The container that a preemption plan is to start.
    Plan,
    /// A container that a plan is to kill, which is counted as a container too.
    Victim,
}

/// One number for each kind of [`Bearer`].
type Count = [i32; 3];

#[derive(Clone, Default, PartialEq)]
struct Counts {
    all: Count,
    by_app: BTreeMap<AppKey, Count>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Domain {
    Node(NodeKey),
    Rack(Rack),
}

impl Domain {
    fn around(node: &Node, scope: Scope) -> Domain {
        match scope {
            Scope::Node => Domain::Node(node.key),
            Scope::Rack => Domain::Rack(node.rack.clone()),
        }
    }
}

/// No entry is kept for a count of nothing.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Tags(HashMap<Domain, BTreeMap<Tag, Counts>>);

impl Counts {
    fn within(&self, namespace: &Namespace, owner: AppKey, apps: &Apps) -> Count {
        let own = || self.by_app.get(&owner).copied().unwrap_or_default();
        let sum = |counts: &dyn Fn(AppKey) -> bool| {
            let counted = self.by_app.iter().filter(|(app, _)| counts(**app));
            counted.fold(Count::default(), |sum, (_, count)| [0, 1, 2].map(|i| sum[i] + count[i]))
        };
        match namespace {
            Namespace::Own => own(),
            Namespace::Others => [0, 1, 2].map(|i| self.all[i] - own()[i]),
            Namespace::All => self.all,
            Namespace::App(id) => sum(&|app| apps[app].id == *id),
            Namespace::Tagged(tag) => sum(&|app| apps[app].tags.contains(tag)),
        }
    }
}

impl Tags {
    /// Counts the tags of one of an application's containers in (1) or out (-1).
    pub fn count(&mut self, tags: &[Tag], app: AppKey, node: &Node, bearer: Bearer, sign: i32) {
        if tags.is_empty() {
            return;
        }
        for domain in [Scope::Node, Scope::Rack].map(|scope| Domain::around(node, scope)) {
            let there = self.0.entry(domain.clone()).or_default();
            for tag in tags {
                let counts = there.entry(tag.clone()).or_default();
                counts.all[bearer as usize] += sign;
                let own = counts.by_app.entry(app).or_default();
                own[bearer as usize] += sign;
                if *own == Count::default() {
                    counts.by_app.remove(&app);
                }
                if counts.by_app.is_empty() {
                    there.remove(tag);
                }
            }
            if there.is_empty() {
                self.0.remove(&domain);
            }
        }
    }

    /// How many of a node's containers bear each tag.
    pub fn on_node(&self, node: NodeKey) -> Vec<(Tag, u32)> {
        let all = self.0.get(&Domain::Node(node)).into_iter().flatten();
        let running = all.map(|(tag, counts)| {
            (tag.clone(), counts.all[Bearer::Container as usize].unsigned_abs())
        });
        running.filter(|(_, count)| *count > 0).collect()
    }

    /// The containers with one tag that `wanted` counts around a node.
    pub fn running(
        &self,
        wanted: &Cardinality,
        tag: &Tag,
        owner: AppKey,
        node: &Node,
        apps: &Apps,
    ) -> u32 {
        let counts =
            self.0.get(&Domain::around(node, wanted.scope)).and_then(|there| there.get(tag));
        counts.map_or(0, |counts| {
            counts.within(&wanted.namespace, owner, apps)[Bearer::Container as usize].unsigned_abs()
        })
    }

    pub(super) fn satisfy(
        &self,
        wanted: &Cardinality,
        owner: AppKey,
        node: &Node,
        when: When,
        apps: &Apps,
    ) -> bool {
        let there = self.0.get(&Domain::around(node, wanted.scope));
        let bounds = |counts: Option<&Counts>| {
            let [running, planned, victims] = counts
                .map(|counts| counts.within(&wanted.namespace, owner, apps))
                .unwrap_or_default();
            match when {
                When::Now => [running; 2],
                When::Planned => [running - victims, running + planned],
            }
            .map(i32::unsigned_abs)
        };
        let allows = |[fewest, most]: [u32; 2]| {
            fewest >= wanted.least && wanted.most.is_none_or(|limit| most <= limit)
        };
        if !wanted.tags.is_empty() {
            return wanted
                .tags
                .iter()
                .all(|tag| allows(bounds(there.and_then(|there| there.get(tag)))));
        }
        let present = there.into_iter().flatten().map(|(_, counts)| bounds(Some(counts)));
        let mut present = present.filter(|[_, most]| *most > 0).peekable();
        if present.peek().is_none() { wanted.least == 0 } else { present.all(allows) }
    }
}
