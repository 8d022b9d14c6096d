//! The nodes that an imported workload is played on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use heddle_config::Diagnostic;
use heddle_model::{Label, LabelInfo, Place, Rack};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::json::{self, Whole};
use super::{Source, size};
use crate::Scenario;
use crate::scenario::{AppSpec, MOST_NODES, NodeSpec, Size, TaskGroup};
use crate::what_if::setup::Basis;
use crate::what_if::{Nodes, Options, counted};

/// Hadoop's defaults.
const NODE_MEMORY: i64 = 8192;
const NODE_VCORES: i64 = 8;
/// How full a cluster is made, on average, when nothing says how large it is.
const LOAD: f64 = 0.5;
const LABELS_FILE: &str = "labels.json";

/// What a workload's own files say of the nodes.
#[derive(Default)]
pub struct Cluster {
    pub nodes: Vec<Node>,
    /// Only their number is known.
    pub count: Option<usize>,
    /// The labels that are shared, or `None` if nothing says which they are.
    pub shared_labels: Option<BTreeSet<Label>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub label: Label,
    pub memory: i64,
    pub vcores: i64,
    pub others: BTreeMap<String, i64>,
}

#[derive(Deserialize)]
struct Reply {
    nodes: Option<Listing>,
}

/// One of the objects in SLS's topology file, which names nodes and gives no sizes.
#[derive(Deserialize)]
struct SlsRack {
    nodes: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Listing {
    #[serde(default)]
    node: Vec<Listed>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    state: String,
    #[serde(rename = "usedMemoryMB")]
    used_memory: Whole,
    #[serde(rename = "availMemoryMB")]
    free_memory: Whole,
    used_virtual_cores: Whole,
    available_virtual_cores: Whole,
    total_resource: Option<Total>,
    node_labels: Vec<String>,
}

#[derive(Deserialize)]
struct Total {
    memory: Whole,
    #[serde(rename = "vCores")]
    vcores: Whole,
}

impl Listed {
    fn node(self) -> Option<Node> {
        let sum = |used: Whole, free: Whole| Whole(used.0.saturating_add(free.0));
        let total = self.total_resource.unwrap_or(Total {
            memory: sum(self.used_memory, self.free_memory),
            vcores: sum(self.used_virtual_cores, self.available_virtual_cores),
        });
        let label = self.node_labels.first().map_or("", String::as_str).into();
        let vcores = total.vcores.amount().unwrap_or(NODE_VCORES);
        let memory =
            total.memory.amount().filter(|_| self.state.eq_ignore_ascii_case("RUNNING"))?;
        Some(Node { label, memory, vcores, others: BTreeMap::new() })
    }
}

fn shared_labels(source: &Source) -> Result<BTreeSet<Label>, Diagnostic> {
    let mut shared = BTreeSet::new();
    for reply in json::objects::<Value>(source)? {
        let infos = &reply?["nodeLabelInfo"];
        // Hadoop writes a list of one as its item.
        for info in infos.as_array().map_or(std::slice::from_ref(infos), Vec::as_slice) {
            let is_shared = info["exclusivity"] == "false" || info["exclusivity"] == false;
            shared.extend(info["name"].as_str().filter(|_| is_shared).map(Label::from));
        }
    }
    Ok(shared)
}

impl Cluster {
    /// Reads a saved `/ws/v1/cluster/nodes` reply and the labels beside it, or SLS's topology file.
    pub fn read(file: &Path) -> Result<Cluster, Diagnostic> {
        let (source, mut nodes) = (Source::read(file)?, Vec::new());
        let first = json::objects::<Value>(&source)?.next().transpose()?;
        if first.is_some_and(|object| object["nodes"].is_array()) {
            let racks = json::objects::<SlsRack>(&source)?.map(|rack| Ok(rack?.nodes.len()));
            return match racks.sum::<Result<usize, Diagnostic>>()? {
                0 => Err(source
                    .error("lists no node")
                    .help("list some, or give a number to --nodes")),
                count => Ok(Cluster { count: Some(count), ..Cluster::default() }),
            };
        }
        for reply in json::objects::<Reply>(&source)? {
            nodes
                .extend(reply?.nodes.into_iter().flat_map(|all| all.node).filter_map(Listed::node));
        }
        if nodes.is_empty() {
            let help =
                "give --nodes a /ws/v1/cluster/nodes reply, an SLS topology file, or a number";
            return Err(source.error("lists no running node").help(help));
        }
        // A manager lists them in no order that means anything.
        nodes.sort();
        let labels = Some(file.with_file_name(LABELS_FILE)).filter(|file| file.exists());
        let shared = labels.map(|file| shared_labels(&Source::read(&file)?)).transpose()?;
        Ok(Cluster { nodes, count: None, shared_labels: shared })
    }

    /// Puts the nodes and labels on `stage`.
    pub fn set_up(
        mut self,
        stage: &mut Scenario,
        apps: &[AppSpec],
        basis: &Basis,
        options: &Options,
        assumptions: &mut Vec<String>,
    ) -> Result<(), Diagnostic> {
        let mut count = None;
        match &options.nodes {
            Some(Nodes::Count(given)) => count = Some(*given as usize),
            Some(Nodes::Reply(file)) => self = Cluster::read(file)?,
            _ => {}
        }
        let is_listed = !self.nodes.is_empty();
        if !is_listed {
            let memory = basis.node_memory.unwrap_or(NODE_MEMORY);
            let vcores = basis.node_vcores.unwrap_or(NODE_VCORES);
            self.nodes.push(Node {
                label: Label::default(),
                memory,
                vcores,
                others: BTreeMap::new(),
            });
        }
        for node in &mut self.nodes {
            node.memory = options.node_memory.map_or(node.memory, i64::from);
            node.vcores = options.node_vcores.map_or(node.vcores, i64::from);
        }
        let (listed, Node { memory, vcores, .. }) = (self.nodes.len(), self.nodes[0].clone());
        let (count, why) = match (count, self.count) {
            (Some(count), _) => (count, ""),
            _ if is_listed => (listed, ""),
            (None, Some(count)) => (count, ", as many as the files say"),
            (None, None) => (
                enough_nodes(apps, memory),
                ", which is twice what the work needs on average, but never under two nodes",
            ),
        };
        if count > MOST_NODES {
            let message = format!("{count} nodes are more than the limit of {MOST_NODES}");
            return Err(
                Diagnostic::error(message).help("give fewer to --nodes, and make them larger")
            );
        }
        let how_many = counted(count, "node");
        assumptions.push(if !is_listed {
            format!("The cluster has {how_many} of {memory} MiB and {vcores} vcores{why} (--nodes, --node-memory, --node-vcores).")
        } else if count == listed {
            format!("The cluster has the {how_many} listed as running, for the whole period.")
        } else {
            format!("The cluster has {how_many}, in the same mix as the {listed} listed.")
        });
        let (place, mut sizes) = (Place::new(stage.file.clone(), 1), BTreeMap::new());
        for index in 0..count {
            let node = &self.nodes[index * listed / count];
            let others = node.others.iter().filter(|(_, amount)| **amount > 0);
            let custom =
                others.map(|(name, amount)| (name.clone(), *amount, place.clone())).collect();
            stage.nodes.push(NodeSpec {
                attributes: Default::default(),
                host: format!("n{}", index + 1).into(),
                size: sizes
                    .entry(node)
                    .or_insert_with(|| Arc::new(Size { custom, ..size(node.memory, node.vcores) }))
                    .clone(),
                label: node.label.clone(),
                rack: Rack::UNMAPPED.into(),
                at: Default::default(),
                place: place.clone(),
            });
        }
        let labels = self.nodes.iter().map(|node| &node.label).filter(|label| !label.is_default());
        for label in labels.collect::<BTreeSet<_>>() {
            let exclusive = !self.shared_labels.iter().any(|shared| shared.contains(label));
            stage.labels.push(LabelInfo { label: label.clone(), exclusive });
        }
        if !stage.labels.is_empty() && self.shared_labels.is_none() {
            assumptions
                .push(format!("With no {LABELS_FILE} beside the nodes, every label is exclusive."));
        }
        Ok(())
    }
}

fn enough_nodes(apps: &[AppSpec], node_memory: i64) -> usize {
    let work = |group: &TaskGroup| {
        let same = group.duration.unwrap_or_default().as_secs_f64() * f64::from(group.count);
        let own: f64 = group.pace.durations.iter().map(|time| time.as_secs_f64()).sum();
        (same + own) * group.size.memory as f64
    };
    let work: f64 =
        apps.iter().map(|app| app.tasks.iter().map(work).sum::<f64>() * app.copies as f64).sum();
    // Jobs that all come at once have a few minutes between them.
    let span = apps.iter().map(|app| app.at.as_secs_f64()).fold(300.0, f64::max);
    ((work / span / LOAD / node_memory as f64).ceil() as usize).clamp(2, MOST_NODES)
}
