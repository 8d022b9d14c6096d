//! Placement constraints: the tags on each node and rack, and the nodes that each constraint allows.

mod filters;
mod tags;

use heddle_model::{AllocationTags, Cardinality, Constraint, Namespace};

pub(crate) use filters::{FilterKey, Filters};
pub(crate) use tags::{Bearer, Tags};

use crate::cluster::Cluster;
use crate::demand::AppKey;
use crate::nodes::Node;

/// What a scheduling request says beyond its size and its count.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Terms {
    pub tags: AllocationTags,
    /// Its own constraint, together with those that its AM has registered for its tags.
    pub constraint: Option<Constraint>,
}

/// Which containers a constraint is held against.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum When {
    Now,
    /// It must hold now, and also once all preemption plans are carried out.
    Planned,
}

/// Whether a node meets a constraint. `owner` is the application that has it.
pub(crate) fn is_met(
    cluster: &Cluster,
    constraint: &Constraint,
    owner: AppKey,
    node: &Node,
    when: When,
) -> bool {
    meets(cluster, constraint, node, |wanted| {
        cluster.tags.satisfy(wanted, owner, node, when, &cluster.apps)
    })
}

/// Whether it would, if the right containers were there.
pub(crate) fn could_be_met(cluster: &Cluster, constraint: &Constraint, node: &Node) -> bool {
    match constraint {
        Constraint::Any(options) => options.iter().any(|one| could_be_met(cluster, one, node)),
        Constraint::All(parts) => {
            let counts = required_counts(constraint);
            parts.iter().all(|part| could_be_met(cluster, part, node))
                && counts.iter().all(|a| counts.iter().all(|b| !excludes(a, b)))
        }
        single => meets(cluster, single, node, |wanted| !excludes(wanted, wanted)),
    }
}

/// The counts that a constraint asks for, whichever of its alternatives is taken.
fn required_counts(constraint: &Constraint) -> Vec<&Cardinality> {
    match constraint {
        Constraint::Cardinality(wanted) => vec![wanted],
        Constraint::All(parts) => parts.iter().flat_map(required_counts).collect(),
        _ => Vec::new(),
    }
}

/// Whether `floor` wants more containers with some tag than `ceiling` allows.
fn excludes(floor: &Cardinality, ceiling: &Cardinality) -> bool {
    // What is on a node is on its rack too.
    floor.scope <= ceiling.scope
        && (floor.namespace == ceiling.namespace || ceiling.namespace == Namespace::All)
        && ceiling.most.is_some_and(|most| floor.least > most)
        && (floor == ceiling || floor.tags.iter().any(|tag| ceiling.counts(tag)))
}

fn meets(
    cluster: &Cluster,
    constraint: &Constraint,
    node: &Node,
    has_tags: impl Fn(&Cardinality) -> bool,
) -> bool {
    constraint.holds(&|condition| match condition {
        Constraint::Cardinality(wanted) => has_tags(wanted),
        Constraint::Attribute { key, values, is_among } => {
            node.attributes.get(key).is_some_and(|value| values.contains(value)) == *is_among
        }
        Constraint::Partition(label) => cluster.label(node.partition) == label,
        Constraint::All(_) | Constraint::Any(_) => unreachable!("these are no single conditions"),
    })
}
