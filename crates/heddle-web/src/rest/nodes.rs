//! Nodes.

use std::time::Duration;

use axum::extract::Path;
use heddle_manager::input::{GetNode, GetNodes, ResizeNodes};
use heddle_model::settings::NodeResize;
use heddle_model::{NodeGauges, NodeId, NodeReport, NodeState, ResourceTypes, Resources};

use super::amounts::{self, resources};
use crate::answer::{Answer, Answered, Failure};
use crate::input::Input;
use crate::request_context::{RequestContext, id};
use crate::response_body::{ResponseBody, list, object, rows};

fn describe(node: &NodeReport, types: &ResourceTypes) -> ResponseBody {
    let is_present = matches!(
        node.state,
        NodeState::Running | NodeState::Unhealthy | NodeState::Decommissioning
    );
    let free = if is_present { &node.size - &node.allocated } else { Resources::default() };
    let NodeGauges { health_checked, node: load, containers } = node.gauges;
    let percent = |part: f32, whole: i64| if whole > 0 { part * 100.0 / whole as f32 } else { 0.0 };
    let tags = node
        .tags
        .iter()
        .map(|(tag, count)| object! { "allocationTag": tag.as_str(), "allocationsCount": *count });
    let attributes = node.attributes.iter().map(|(key, value)| {
        object! { "prefix": key.prefix(), "name": key.name(), "type": "STRING", "value": value }
    });
    object! {
        "rack": &node.rack,
        "state": node.state,
        "id": &node.id,
        "nodeHostName": &node.id.host,
        "nodeHTTPAddress": if is_present { format!("{}:{}", node.id.host, node.http_port) } else { String::new() },
        "lastHealthUpdate": health_checked,
        "version": &node.version,
        "healthReport": &node.health_report,
        "numContainers": node.containers,
        "usedMemoryMB": node.allocated.memory,
        "availMemoryMB": free.memory,
        "usedVirtualCores": node.allocated.vcores,
        "availableVirtualCores": free.vcores,
        "memUtilization": percent(load.physical_memory as f32, node.size.memory),
        "cpuUtilization": percent(load.cpu, node.size.vcores),
        "numRunningOpportContainers": 0,
        "usedMemoryOpportGB": 0,
        "usedVirtualCoresOpport": 0,
        "numQueuedContainers": 0,
        "nodeLabels": list(Some(&node.label).filter(|label| !label.is_default())),
        "allocationTags": object! { "allocationTagInfo": list(tags) },
        "resourceUtilization": object! {
            "nodePhysicalMemoryMB": load.physical_memory,
            "nodeVirtualMemoryMB": load.virtual_memory,
            "nodeCPUUsage": f64::from(load.cpu),
            "aggregatedContainersPhysicalMemoryMB": containers.physical_memory,
            "aggregatedContainersVirtualMemoryMB": containers.virtual_memory,
            "containersCPUUsage": f64::from(containers.cpu),
        },
        "usedResource": is_present.then(|| resources(&node.allocated, types)),
        "availableResource": is_present.then(|| resources(&free, types)),
        "nodeAttributesInfo": object! { "nodeAttributeInfo": list(attributes) },
        "totalResource": resources(&node.size, types),
    }
}

pub async fn all(context: RequestContext) -> Answered {
    let states = context.query.choices("states", NodeState::ALL)?;
    let turn = context.turn().await?;
    let mut nodes = context.survey(GetNodes {}).await?;
    nodes.retain(|node| states.is_empty() || states.contains(&node.state));
    let each = rows(nodes.len(), move |n| describe(&nodes[n], context.types()));
    Ok(Answer::wrapped("nodes", object! { "node": each }).in_turn(turn))
}

async fn report(context: &RequestContext, node: NodeId) -> Result<Box<NodeReport>, Failure> {
    let unknown = Failure::not_found(format!("there is no node {node}"));
    context.ask(GetNode { node }).await?.ok_or(unknown)
}

pub async fn one(context: RequestContext, Path(node): Path<String>) -> Answered {
    Ok(Answer::wrapped("node", describe(&*report(&context, id(&node)?).await?, context.types())))
}

pub async fn resize(context: RequestContext, Path(node): Path<String>, input: Input) -> Answered {
    let node = report(&context, id(&node)?).await?.id;
    let millis: Option<i64> = input.top().get("overCommitTimeout").parse()?;
    let resize = NodeResize {
        size: amounts::read(input.top().get("resource"), context.types())?,
        grace: millis.and_then(|millis| u64::try_from(millis).ok()).map(Duration::from_millis),
    };
    let request =
        ResizeNodes { sizes: [(node.clone(), resize)].into(), caller: context.caller.clone() };
    context.change("updateNodeResource", &node.to_string(), request).await?;
    Ok(Answer::wrapped(
        "resourceInfo",
        resources(&report(&context, node).await?.size, context.types()),
    ))
}
