//! `scheduler/activities` and `bulk-activities`: the waiting applications of each partition, in the
//! tree of queues, each with the reason that binds it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use heddle_manager::Manager;
use heddle_model::{AppReport, Caller, Label, NodeId, QueuePath, RequestKey};

use super::{SKIPPED, check_grouping, time};
use crate::answer::{Answer, Answered, Failure};
use crate::request_context::RequestContext;
use crate::response_body::{ResponseBody, list, object, rows};

/// What waits in one queue and below it, for one partition.
#[derive(Default)]
struct Waiting {
    children: BTreeMap<String, Waiting>,
    apps: Vec<(Arc<AppReport>, BTreeSet<RequestKey>)>,
}

struct Activities {
    node: Option<NodeId>,
    partitions: BTreeMap<Label, Waiting>,
}

impl Activities {
    /// `node` is a host, with or without a port. Only its partition is then looked at.
    fn of(manager: &Manager, caller: &Caller, node: Option<&str>) -> Result<Activities, Failure> {
        let counts = manager.node_counts();
        if counts.running + counts.decommissioning == 0 {
            return Err(Failure::bad_request("no node is in service"));
        }
        let find = |name: &str| {
            let mut nodes = manager.node_reports().into_iter();
            let found =
                nodes.find(|node| node.id.host.as_str() == name || node.id.to_string() == name);
            found.ok_or_else(|| Failure::bad_request(format!("there is no node {name:.200}")))
        };
        let node = node.map(find).transpose()?;
        let mut partitions = BTreeMap::<Label, Waiting>::new();
        for app in manager.app_reports_in("root", caller)? {
            let mut requests = BTreeMap::<Label, BTreeSet<RequestKey>>::new();
            for ask in manager.app_detail(app.id, caller, true).unwrap_or_default().asks {
                requests.entry(ask.label.unwrap_or_default()).or_default().insert(ask.key);
            }
            requests.retain(|label, _| node.as_ref().is_none_or(|node| node.label == *label));
            for (label, keys) in requests {
                let (root, path) = (partitions.entry(label).or_default(), app.queue.path_or_root());
                let leaf =
                    path.as_str().split('.').skip(1).fold(root, |queue, name| {
                        queue.children.entry(name.to_owned()).or_default()
                    });
                leaf.apps.push((app.clone(), keys));
            }
        }
        Ok(Activities { node: node.map(|node| node.id), partitions })
    }

    fn describe(self) -> ResponseBody {
        let is_idle = self.partitions.is_empty();
        let each = self.partitions.into_iter().map(|(label, root)| {
            object! {
                "partition": &label,
                "finalAllocationState": SKIPPED,
                "root": root.describe(&QueuePath::root()),
            }
        });
        object! { "nodeId": self.node.as_ref() }.and(time(SystemTime::now().into())).and(object! {
            "diagnostic": is_idle.then_some("No application that you may view is waiting."),
            "allocations": list(each),
        })
    }
}

impl Waiting {
    fn describe(self, path: &QueuePath) -> ResponseBody {
        let Waiting { children, apps } = self;
        let children = if apps.is_empty() {
            list(children.into_iter().map(|(name, child)| child.describe(&path.child(&name))))
        } else {
            rows(apps.len(), move |n| describe_app(&apps[n].0, &apps[n].1))
        };
        object! { "name": path, "allocationState": SKIPPED, "children": children }
    }
}

fn describe_app(app: &AppReport, requests: &BTreeSet<RequestKey>) -> ResponseBody {
    let request = |key: &RequestKey| {
        object! {
            "name": format!("request_{}_{}", key.priority, key.id),
            "requestPriority": key.priority,
            "allocationRequestId": key.id,
            "allocationState": SKIPPED,
        }
    };
    object! {
        "name": app.id,
        "appPriority": app.priority,
        "allocationState": SKIPPED,
        "diagnostic": &app.diagnostics,
        "children": list(requests.iter().map(request)),
    }
}

/// The inner failure is a mistake in the request.
async fn read(
    context: &RequestContext,
    node: Option<&str>,
) -> Result<Result<ResponseBody, Failure>, Failure> {
    let (grouping, node) = (check_grouping(&context.query), node.map(str::to_owned));
    let read = context.snapshot(move |m, caller| {
        Ok(grouping
            .and_then(|()| Activities::of(m, caller, node.as_deref()))
            .map(Activities::describe))
    });
    read.await
}

pub async fn show(context: RequestContext) -> Answered {
    let (turn, node) = (context.turn().await?, context.query.get("nodeId"));
    // Hadoop gives a mistake in the request as a diagnostic.
    let note = |mistake: Failure| object! { "nodeId": node, "diagnostic": mistake.message };
    Ok(Answer::wrapped("activities", read(&context, node).await?.unwrap_or_else(note))
        .in_turn(turn))
}

/// Further looks would all say the same, so there is one, whatever `activitiesCount` asks for.
pub async fn in_bulk(context: RequestContext) -> Answered {
    let turn = context.turn().await?;
    let body = object! { "activities": list([read(&context, None).await??]) };
    Ok(Answer::wrapped("bulkActivities", body).in_turn(turn))
}
