//! Placement constraints, judged from the containers themselves.

use std::collections::{BTreeMap, BTreeSet};

use heddle_model::{Cardinality, Constraint, Namespace, Scope, Tag};

use crate::cluster::Cluster;
use crate::constraints::{Bearer, Tags};
use crate::demand::App;
use crate::nodes::Node;

pub(super) fn meets(cluster: &Cluster, constraint: &Constraint, app: &App, node: &Node) -> bool {
    match constraint {
        Constraint::All(parts) => parts.iter().all(|part| meets(cluster, part, app, node)),
        Constraint::Any(parts) => parts.iter().any(|part| meets(cluster, part, app, node)),
        Constraint::Partition(label) => {
            cluster.nodes.partition_named(label) == Some(node.partition)
        }
        Constraint::Attribute { key, values, is_among } => {
            *is_among
                == node.attributes.iter().any(|(own, value)| own == key && values.contains(value))
        }
        Constraint::Cardinality(wanted) => has_cardinality(cluster, wanted, app, node),
    }
}

fn has_cardinality(cluster: &Cluster, wanted: &Cardinality, app: &App, node: &Node) -> bool {
    let is_near = |other: &&Node| {
        other.key == node.key || (wanted.scope == Scope::Rack && other.rack == node.rack)
    };
    let mut counts = BTreeMap::<Tag, u32>::new();
    for container in
        cluster.nodes.iter().filter(is_near).flat_map(|near| cluster.containers_on(near.key))
    {
        let theirs = &cluster.apps[container.app];
        let is_counted = match &wanted.namespace {
            Namespace::Own => theirs.id == app.id,
            Namespace::Others => theirs.id != app.id,
            Namespace::All => true,
            Namespace::App(id) => theirs.id == *id,
            Namespace::Tagged(tag) => theirs.tags.contains(tag),
        };
        container
            .tags()
            .iter()
            .filter(|_| is_counted)
            .for_each(|tag| *counts.entry(tag.clone()).or_default() += 1);
    }
    let numbers: BTreeSet<u32> = if wanted.tags.is_empty() {
        counts.into_values().collect()
    } else {
        wanted.tags.iter().map(|tag| counts.get(tag).copied().unwrap_or(0)).collect()
    };
    *numbers.first().unwrap_or(&0) >= wanted.least
        && *numbers.last().unwrap_or(&0) <= wanted.most.unwrap_or(u32::MAX)
}

pub(super) fn assert_counts(cluster: &Cluster) {
    let mut tags = Tags::default();
    for node in cluster.nodes.iter() {
        for container in cluster.containers_on(node.key) {
            tags.count(&container.tags(), container.app, node, Bearer::Container, 1);
            tags.count(
                &container.tags(),
                container.app,
                node,
                Bearer::Victim,
                container.marked_by.is_some().into(),
            );
        }
        for at in node.plans.iter().map(|&plan| cluster.plans[plan].request) {
            tags.count(cluster.apps[at].tags(), at.app, node, Bearer::Plan, 1);
        }
    }
    assert!(tags == cluster.tags, "the tags are miscounted");
    let requests = cluster.apps.iter().flat_map(|app| app.requests.values());
    assert_eq!(
        requests.filter(|request| request.constraint().is_some()).count(),
        cluster.filters.request_count()
    );
}
