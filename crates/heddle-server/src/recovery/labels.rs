//! The node labels and attributes that a term starts with: its own, those of Hadoop's manager, or imported ones.

use std::mem::take;

use heddle_config::Config;
use heddle_model::settings::LabelSource;
use heddle_model::{Change, Label, LabelInfo, NodeId, Records, Timestamp};

use crate::StopReason;
use crate::state::hadoop::{AttributeSet, LabelSet, Stores};

/// Node labels that `heddle import-labels` has saved.
#[derive(Debug, Default)]
pub struct FirstLabels {
    /// When they were imported. If no manager has started since, they replace the stored ones.
    pub imported: Timestamp,
    pub labels: Vec<LabelInfo>,
    pub nodes: Vec<(NodeId, Label)>,
}

/// What is known of the labels before a term.
pub(super) struct Sources<'a> {
    pub imported: Option<&'a FirstLabels>,
    /// Whether Hadoop's manager may have changed them since Heddle last ran.
    pub follows_hadoop: bool,
    /// The data directory, for the message if there are none. `None` lets the cluster start without.
    pub needs_some: Option<&'a std::path::Path>,
}

/// Puts the labels in `records`, and returns the changes that store them.
pub(super) async fn settle(
    records: &mut Records,
    sources: Sources<'_>,
    config: &Config,
    stores: &Stores,
) -> Result<Vec<Change>, StopReason> {
    if config.manager.label_source == LabelSource::Disabled {
        return Ok(Vec::new());
    }
    let last_start = records.last_term.map_or(0, |term| term.cluster_timestamp);
    let imported = sources.imported.map(|first| {
        let set =
            LabelSet { labels: first.labels.clone(), nodes: first.nodes.iter().cloned().collect() };
        (first.imported.0 > last_start, set)
    });
    let new = match imported {
        Some((true, set)) => Some(set),
        older => {
            let of_hadoop =
                if sources.follows_hadoop { stores.read_mirrored().await? } else { None };
            of_hadoop.or(older.map(|(_, set)| set).filter(|_| records.labels.is_none()))
        }
    };
    let Some(LabelSet { labels, mut nodes }) = new else {
        return match sources
            .needs_some
            .filter(|_| sources.follows_hadoop && records.labels.is_none())
        {
            Some(data) => Err(StopReason::Fault(format!(
                "not started: node labels are on, and none have been imported or found in \
                 yarn.node-labels.fs-store.root-dir, so nodes that are reserved by a label \
                 would take anyone's work. While Hadoop's manager runs, run `heddle import-labels \
                 http://HOST:8088 --data {}`. If there are no labels yet, set \
                 heddle.node-labels.start-empty to true",
                data.display()
            ))),
            None => Ok(Vec::new()),
        };
    };
    if config.manager.label_source == LabelSource::Nodes {
        nodes.clear();
    }
    let old = take(&mut records.node_labels);
    let gone = old.keys().filter(|node| !nodes.contains_key(node));
    let mut changes = Vec::from_iter(gone.map(|node| Change::NodeLabel(node.clone(), None)));
    changes.push(Change::Labels(labels.clone()));
    let changed = nodes.iter().filter(|(node, label)| old.get(node) != Some(label));
    changes
        .extend(changed.map(|(node, label)| Change::NodeLabel(node.clone(), Some(label.clone()))));
    (records.labels, records.node_labels) = (Some(labels), nodes);
    Ok(changes)
}

/// Puts the attributes of Hadoop's manager in `records` if it has any files of them, and returns the
/// changes that store them.
pub(super) async fn take_attributes(
    records: &mut Records,
    stores: &Stores,
) -> Result<Vec<Change>, StopReason> {
    let Some(set) = stores.read_mirrored::<AttributeSet>().await? else { return Ok(Vec::new()) };
    let changes = set.changes_from(&records.attributes);
    records.attributes = set.0;
    Ok(changes)
}
