//! Queues that are made on demand from a parent's template.

use heddle_model::settings::{AutoCreateKind, QueueSettings};
use heddle_model::{Label, QueuePath};

use super::shares::Siblings;
use crate::cluster::Cluster;
use crate::nodes::PartitionId;
use crate::policy::Destination;
use crate::queues::{Queue, QueueError};

/// How a parent makes children, if it does.
pub(super) fn maker_of(parent: &Queue) -> Option<AutoCreateKind> {
    parent.settings.auto_create.as_ref().map(|maker| maker.kind)
}

pub(super) fn is_managed(parent: &QueueSettings) -> bool {
    parent.auto_create.as_ref().is_some_and(|m| matches!(m.kind, AutoCreateKind::Managed { .. }))
}

pub(super) fn is_managed_leaf(cluster: &Cluster, queue: &Queue) -> bool {
    cluster.queues.parent(queue).is_some_and(|parent| is_managed(&parent.settings))
}

pub(super) fn parse_path(text: &str) -> Result<QueuePath, QueueError> {
    QueuePath::parse(text).map_err(|why| {
        QueueError::Policy(format!("there is no queue {:?}: {why}", format!("{text:.200}")))
    })
}

/// The settings of the queue at `path`, if `parent` can make one of its kind.
pub(super) fn from_template(
    parent: &QueueSettings,
    path: QueuePath,
    is_leaf: bool,
) -> Option<QueueSettings> {
    let maker = parent.auto_create.as_ref()?;
    let templates = if is_leaf { &maker.leaves } else { &maker.parents };
    let named = |name: &str| templates.iter().find(|template| template.path.name() == name);
    let template = named(path.name()).or_else(|| named("*"))?.clone();
    Some(QueueSettings { path, ..template })
}

/// What it would take to have a leaf at the full path `path`. Only a rule can have a managed parent
/// make one.
pub(super) fn leaf_at(
    cluster: &Cluster,
    path: &QueuePath,
    by_rule: bool,
) -> Result<Destination, QueueError> {
    if let Some(queue) = cluster.queues.at(path.as_str()) {
        return Destination::at(cluster, queue);
    }
    let unknown = || cluster.queues.unknown(path.as_str());
    let (parent, below) = cluster.queues.nearest_above(path.as_str()).ok_or_else(unknown)?;
    let mut to = Destination { existing: parent.key, missing: Vec::new() };
    let mut names = below.split('.').peekable();
    while let Some(name) = names.next() {
        let above = Some(to.settings(cluster)).filter(|above| by_rule || !is_managed(above));
        let is_leaf = names.peek().is_none();
        let made = above.and_then(|above| from_template(above, above.path.child(name), is_leaf));
        to.missing.push(made.ok_or_else(unknown)?);
    }
    Ok(to)
}

pub(super) fn check_may_grow(
    cluster: &Cluster,
    parent: &Queue,
    child: &QueueSettings,
) -> Result<(), QueueError> {
    let (path, maker) =
        (parent.path(), parent.settings.auto_create.as_ref().expect("it made the child"));
    let capacity = &child.partitions[&Label::default()].capacity;
    let has_capacity = || {
        let (id, shares) = (PartitionId::DEFAULT, vec![&capacity.value; parent.children.len() + 1]);
        let siblings = Siblings::new(cluster, id, cluster.guaranteed_portion(parent, id));
        siblings.first_come(&shares, shares.len()).last().is_some_and(|last| last.fraction > 0.0)
    };
    let (limit, origin) = (maker.max_queues.value, &maker.max_queues.origin);
    Err(QueueError::Policy(if parent.stopped {
        format!("queue {path} is stopped ({})", parent.settings.stopped.origin)
    } else if parent.children.len() >= limit as usize {
        format!("queue {path} already has its limit of {limit} children ({origin})")
    } else if matches!(maker.kind, AutoCreateKind::Managed { fail_when_full: true, .. })
        && !has_capacity()
    {
        format!("queue {path} has no capacity left for another child ({})", capacity.origin)
    } else {
        return Ok(());
    }))
}
