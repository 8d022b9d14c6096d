//! Node labels, to read and to change.

use std::collections::BTreeMap;

use axum::extract::Path;
use heddle_manager::input::{
    AddLabels, AssignLabels, GetActiveNodeCounts, GetLabelOf, GetLabelledNodes, GetLabels,
    GetPartitionSizes, RemoveLabels,
};
use heddle_model::{Label, LabelInfo, NodeId, Resources};

use super::amounts::resources;
use crate::answer::{Answer, Answered, Failure};
use crate::input::Input;
use crate::request_context::{RequestContext, id};
use crate::response_body::{ResponseBody, list, object};

/// Each label, with the size of its partition.
struct Labels(BTreeMap<Label, (LabelInfo, Resources)>);

async fn read(context: &RequestContext) -> Result<Labels, Failure> {
    let sizes = BTreeMap::from_iter(context.ask(GetPartitionSizes {}).await?);
    let with_size = |info: LabelInfo| {
        let size = sizes.get(&info.label).cloned().unwrap_or_default();
        (info.label.clone(), (info, size))
    };
    Ok(Labels(context.ask(GetLabels {}).await?.into_iter().map(with_size).collect()))
}

fn describe(info: &LabelInfo) -> ResponseBody {
    object! { "name": &info.label, "exclusivity": info.exclusive }
}

fn partition(size: &Resources, context: &RequestContext) -> ResponseBody {
    object! { "partitionInfo": object! { "resourceAvailable": resources(size, context.types()) } }
}

impl Labels {
    fn of(&self, label: Option<&Label>) -> ResponseBody {
        object! { "nodeLabelInfo": label.and_then(|label| self.0.get(label)).map(|(info, _)| describe(info)) }
    }
}

pub async fn all(context: RequestContext) -> Answered {
    let labels = read(&context).await?;
    let each = labels.0.values().map(|(info, size)| describe(info).and(partition(size, &context)));
    Ok(Answer::bare("nodeLabelsInfo", object! { "nodeLabelInfo": list(each) }.loosened()))
}

/// Unlike [`all`], this has the default partition too, and counts the nodes in service.
pub async fn partitions(context: RequestContext) -> Answered {
    let labels = context.ask(GetLabels {}).await?;
    let labels = BTreeMap::from_iter(labels.iter().map(|info| (&info.label, info)));
    let counts = context.survey(GetActiveNodeCounts {}).await?;
    let each = context.ask(GetPartitionSizes {}).await?.into_iter().map(|(label, size)| {
        let info = labels.get(&label).copied();
        info.map_or(object! { "name": "<DEFAULT_PARTITION>", "exclusivity": true }, describe)
            .and(partition(&size, &context))
            .and(object! { "activeNMs": counts.get(&label).map_or(0, |count| *count) })
    });
    Ok(Answer::bare("nodeLabelsInfo", object! { "nodeLabelInfo": list(each) }.loosened()))
}

pub async fn by_node(context: RequestContext) -> Answered {
    let turn = context.turn().await?;
    let (labels, nodes) = (read(&context).await?, context.survey(GetLabelledNodes {}).await?);
    let each =
        nodes.iter().map(|(node, label)| object! { "key": node, "value": labels.of(Some(label)) });
    Ok(Answer::bare(
        "nodeToLabelsInfo",
        object! { "nodeToLabels": object! { "entry": list(each) } }.loosened(),
    )
    .in_turn(turn))
}

pub async fn by_label(context: RequestContext) -> Answered {
    let turn = context.turn().await?;
    let (labels, wanted) = (read(&context).await?, Vec::from_iter(context.query.items("labels")));
    let labelled = context.survey(GetLabelledNodes {}).await?;
    let each = labels.0.values().filter_map(|(info, size)| {
        let nodes = Vec::from_iter(
            labelled.iter().filter(|(_, label)| **label == info.label).map(|(node, _)| node),
        );
        let is_wanted =
            !nodes.is_empty() && (wanted.is_empty() || wanted.contains(&info.label.as_str()));
        let value = object! { "nodes": list(nodes) }.and(partition(size, &context));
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

pub async fn of_node(context: RequestContext, Path(node): Path<String>) -> Answered {
    let (node, labels) = (node_id(&node)?, read(&context).await?);
    let label = context.ask(GetLabelOf { node }).await?;
    Ok(Answer::bare("nodeLabelsInfo", labels.of(label.as_ref()).loosened()))
}

pub async fn add(context: RequestContext, input: Input) -> Result<(), Failure> {
    let labels = input.top().get("nodeLabelInfo").items().map(|item| {
        let exclusive = item.get("exclusivity").parse()?.unwrap_or(true);
        Ok(LabelInfo { label: item.get("name").required()?.trim().into(), exclusive })
    });
    let labels = labels.collect::<Result<Vec<_>, Failure>>()?;
    if labels.is_empty() {
        return Err(Failure::bad_request("the body lacks nodeLabelInfo"));
    }
    let request = AddLabels { labels, caller: context.caller.clone() };
    context.change("addToClusterNodeLabels", "", request).await
}

pub async fn remove(context: RequestContext) -> Result<(), Failure> {
    let labels: Vec<Label> = context.query.items("labels").map(Label::from).collect();
    let request = RemoveLabels { labels, caller: context.caller.clone() };
    context.change("removeFromClusterNodeLabels", "", request).await
}

fn assignment(node: &str, labels: Vec<String>) -> Result<(NodeId, Label), Failure> {
    if labels.len() > 1 {
        return Err(Failure::bad_request(format!("node {node} can have only one label")));
    }
    Ok((node_id(node)?, labels.first().map_or("", |label| label.trim()).into()))
}

pub async fn replace(context: RequestContext, input: Input) -> Result<(), Failure> {
    let nodes = input.top().get("nodeToLabels").items().map(|item| {
        let labels = item.get("labels").items().filter_map(|label| label.text());
        assignment(&item.get("nodeId").required()?, labels.collect())
    });
    assign(&context, nodes.collect::<Result<_, _>>()?).await
}

pub async fn replace_on_node(
    context: RequestContext,
    Path(node): Path<String>,
) -> Result<(), Failure> {
    let node = assignment(&node, context.query.items("labels").map(str::to_owned).collect())?;
    assign(&context, vec![node]).await
}

async fn assign(context: &RequestContext, nodes: Vec<(NodeId, Label)>) -> Result<(), Failure> {
    let request = AssignLabels { nodes, caller: context.caller.clone() };
    context.change("replaceLabelsOnNodes", "", request).await
}
