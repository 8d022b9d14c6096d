//! Node labels, to read and to change.

use std::collections::BTreeMap;

use axum::extract::Path;
use heddle_manager::input::{AddLabels, AssignLabels, RemoveLabels};
use heddle_model::{Label, LabelInfo, NodeId, Resources};

use super::amounts::resources;
use crate::answer::{Answer, Answered, Failure};
use crate::doc::{Doc, list, object};
use crate::input::Input;
use crate::visit::{Visit, id};

struct Labels {
    /// Each with the size of its partition.
    all: BTreeMap<Label, (LabelInfo, Resources)>,
    nodes: BTreeMap<NodeId, Label>,
}

async fn read(visit: &Visit) -> Result<Labels, Failure> {
    visit
        .snapshot(|m, _| {
            let sizes = m.queue_report("root")?.partitions;
            let with_size = |info: LabelInfo| {
                let partition = sizes.iter().find(|partition| partition.label == info.label);
                (
                    info.label.clone(),
                    (info, partition.map(|p| p.guarantee.clone()).unwrap_or_default()),
                )
            };
            Ok(Labels {
                all: m.labels().into_iter().map(with_size).collect(),
                nodes: m.labelled_nodes(),
            })
        })
        .await
}

fn describe(info: &LabelInfo) -> Doc {
    object! { "name": &info.label, "exclusivity": info.exclusive }
}

fn partition(size: &Resources, visit: &Visit) -> Doc {
    object! { "partitionInfo": object! { "resourceAvailable": resources(size, visit.types()) } }
}

impl Labels {
    fn of(&self, label: Option<&Label>) -> Doc {
        object! { "nodeLabelInfo": label.and_then(|label| self.all.get(label)).map(|(info, _)| describe(info)) }
    }
}

pub async fn all(visit: Visit) -> Answered {
    let labels = read(&visit).await?;
    let each = labels.all.values().map(|(info, size)| describe(info).and(partition(size, &visit)));
    Ok(Answer::bare("nodeLabelsInfo", object! { "nodeLabelInfo": list(each) }.loosened()))
}

pub async fn by_node(visit: Visit) -> Answered {
    let turn = visit.turn().await?;
    let labels = read(&visit).await?;
    let each = labels
        .nodes
        .iter()
        .map(|(node, label)| object! { "key": node, "value": labels.of(Some(label)) });
    Ok(Answer::bare(
        "nodeToLabelsInfo",
        object! { "nodeToLabels": object! { "entry": list(each) } }.loosened(),
    )
    .in_turn(turn))
}

pub async fn by_label(visit: Visit) -> Answered {
    let turn = visit.turn().await?;
    let (labels, wanted) = (read(&visit).await?, Vec::from_iter(visit.query.items("labels")));
    let each = labels.all.values().filter_map(|(info, size)| {
        let nodes = Vec::from_iter(
            labels.nodes.iter().filter(|(_, label)| **label == info.label).map(|(node, _)| node),
        );
        let is_wanted =
            !nodes.is_empty() && (wanted.is_empty() || wanted.contains(&info.label.as_str()));
        let value = object! { "nodes": list(nodes) }.and(partition(size, &visit));
        is_wanted.then(|| object! { "key": describe(info), "value": value })
    });
    Ok(Answer::bare(
        "labelsToNodesInfo",
        object! { "labelsToNodes": object! { "entry": list(each) } }.loosened(),
    )
    .in_turn(turn))
}

/// A host with no port stands for all its nodes.
fn node_id(text: &str) -> Result<NodeId, Failure> {
    if text.contains(':') { id(text) } else { Ok(NodeId { host: text.trim().into(), port: 0 }) }
}

pub async fn of_node(visit: Visit, Path(node): Path<String>) -> Answered {
    let (node, labels) = (node_id(&node)?, read(&visit).await?);
    Ok(Answer::bare("nodeLabelsInfo", labels.of(labels.nodes.get(&node)).loosened()))
}

pub async fn add(visit: Visit, input: Input) -> Result<(), Failure> {
    let labels = input.top().get("nodeLabelInfo").items().map(|item| {
        let exclusive = item.get("exclusivity").parse()?.unwrap_or(true);
        Ok(LabelInfo { label: item.get("name").required()?.trim().into(), exclusive })
    });
    let labels = labels.collect::<Result<Vec<_>, Failure>>()?;
    if labels.is_empty() {
        return Err(Failure::bad_request("the body lacks nodeLabelInfo"));
    }
    let request = AddLabels { labels, caller: visit.caller.clone() };
    visit.change("addToClusterNodeLabels", "", request).await
}

pub async fn remove(visit: Visit) -> Result<(), Failure> {
    let labels: Vec<Label> = visit.query.items("labels").map(Label::from).collect();
    let request = RemoveLabels { labels, caller: visit.caller.clone() };
    visit.change("removeFromClusterNodeLabels", "", request).await
}

fn assignment(node: &str, labels: Vec<String>) -> Result<(NodeId, Label), Failure> {
    if labels.len() > 1 {
        return Err(Failure::bad_request(format!("node {node} can have only one label")));
    }
    Ok((node_id(node)?, labels.first().map_or("", |label| label.trim()).into()))
}

pub async fn replace(visit: Visit, input: Input) -> Result<(), Failure> {
    let nodes = input.top().get("nodeToLabels").items().map(|item| {
        let labels = item.get("labels").items().filter_map(|label| label.text());
        assignment(&item.get("nodeId").required()?, labels.collect())
    });
    assign(&visit, nodes.collect::<Result<_, _>>()?).await
}

pub async fn replace_on_node(visit: Visit, Path(node): Path<String>) -> Result<(), Failure> {
    let node = assignment(&node, visit.query.items("labels").map(str::to_owned).collect())?;
    assign(&visit, vec![node]).await
}

async fn assign(visit: &Visit, nodes: Vec<(NodeId, Label)>) -> Result<(), Failure> {
    let request = AssignLabels { nodes, caller: visit.caller.clone() };
    visit.change("replaceLabelsOnNodes", "", request).await
}
