use std::process::ExitCode;

use anyhow::Result;
use heddle_model::ResourceTypes;
use heddle_wire::convert::{PartitionShare, PartitionUse, QueueInfo, present};
use heddle_wire::proto::GetQueueInfoRequestProto;
use serde::Serialize;

use crate::cluster::ClusterArgs;
use crate::output::{Amounts, Format, Row};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    format: Format,
}

/// A queue's row. All its figures but `labels` are of the default partition.
#[derive(Serialize)]
struct Queue {
    path: String,
    leaf: bool,
    state: &'static str,
    #[serde(flatten)]
    share: Share,
    #[serde(flatten)]
    used: Use,
    running_apps: u32,
    waiting_apps: u32,
    largest_container: Option<Amounts>,
    preemptable: bool,
    labels: Vec<Labelled>,
    fair: Option<Fair>,
}

#[derive(Serialize)]
struct Fair {
    weight: f32,
    policy: &'static str,
    minimum: Amounts,
    steady_share: Amounts,
}

#[derive(Serialize)]
struct Labelled {
    label: String,
    #[serde(flatten)]
    share: Share,
    /// Hadoop's manager does not tell it.
    #[serde(flatten)]
    used: Option<Use>,
}

#[derive(Serialize)]
struct Use {
    containers: u64,
    allocated: Amounts,
    pending_containers: u64,
}

impl Use {
    fn new(used: &PartitionUse, types: &ResourceTypes) -> Use {
        let PartitionUse { containers, ref allocated, pending_containers } = *used;
        Use { containers, allocated: Amounts::new(allocated, types), pending_containers }
    }

    fn cells(&self) -> [String; 3] {
        [
            self.allocated.memory.to_string(),
            self.containers.to_string(),
            self.pending_containers.to_string(),
        ]
    }
}

#[derive(Serialize)]
struct Share {
    /// Percentages of the parent's.
    capacity: f64,
    maximum_capacity: f64,
    guarantee: Amounts,
    maximum: Amounts,
}

impl Share {
    fn new(share: &PartitionShare, types: &ResourceTypes) -> Share {
        let percent = |fraction: f32| (f64::from(fraction) * 1e5).round() / 1e3;
        Share {
            capacity: percent(share.capacity),
            maximum_capacity: percent(share.maximum_capacity),
            guarantee: Amounts::new(&share.guarantee, types),
            maximum: Amounts::new(&share.cap, types),
        }
    }
}

impl Queue {
    fn new(queue: &QueueInfo, types: &ResourceTypes) -> Queue {
        let (main, labelled): (Vec<_>, Vec<_>) =
            queue.partitions.iter().partition(|p| p.label.is_default());
        let labelled = labelled.into_iter().map(|partition| Labelled {
            label: partition.label.to_string(),
            share: Share::new(partition, types),
            used: queue.labelled.get(&partition.label).map(|used| Use::new(used, types)),
        });
        Queue {
            path: queue.path.to_string(),
            leaf: queue.is_leaf.unwrap_or(queue.children.is_empty()),
            state: queue.state.as_str(),
            share: Share::new(main.first().copied().unwrap_or(&PartitionShare::default()), types),
            used: Use {
                containers: queue.usage.containers,
                allocated: Amounts::new(&queue.usage.allocated, types),
                pending_containers: queue.pending_containers,
            },
            running_apps: queue.running_apps,
            waiting_apps: queue.waiting_apps,
            largest_container: queue
                .largest_container
                .as_ref()
                .map(|size| Amounts::new(size, types)),
            preemptable: queue.preemptable,
            labels: labelled.collect(),
            fair: queue.fair.as_ref().map(|fair| Fair {
                weight: fair.weight,
                policy: fair.policy.as_str(),
                minimum: Amounts::new(&fair.minimum, types),
                steady_share: Amounts::new(&fair.steady_share, types),
            }),
        }
    }
}

impl Row for Queue {
    const HEADER: &[&str] = &[
        "QUEUE",
        "STATE",
        "CAPACITY OR WEIGHT",
        "GUARANTEE MIB",
        "MAXIMUM MIB",
        "USED MIB",
        "CONTAINERS",
        "PENDING CONTAINERS",
        "RUNNING APPS",
        "PENDING APPS",
        "MAX ALLOCATION",
    ];

    fn cells(&self) -> Vec<String> {
        let mut cells = vec![
            self.path.clone(),
            self.state.to_owned(),
            match &self.fair {
                Some(fair) => format!("weight {}", fair.weight),
                None => format!("{}%", self.share.capacity),
            },
            self.share.guarantee.memory.to_string(),
            self.share.maximum.memory.to_string(),
        ];
        cells.extend(self.used.cells());
        cells.extend([
            self.running_apps.to_string(),
            self.waiting_apps.to_string(),
            self.largest_container.as_ref().map_or_else(
                || "-".to_owned(),
                |size| format!("{} MiB, {} vcores", size.memory, size.vcores),
            ),
        ]);
        cells
    }

    /// A row for each partition in which the queue has a guarantee, containers or requests.
    fn rows_below(&self) -> Vec<Vec<String>> {
        let is_busy = |used: &Use| used.containers + used.pending_containers > 0;
        let is_shown = |own: &&Labelled| own.share.capacity > 0.0 || own.used.iter().any(is_busy);
        let row = |Labelled { label, share, used }: &Labelled| {
            let mut cells = vec![
                format!("{} [{label}]", self.path),
                String::new(),
                format!("{}%", share.capacity),
                share.guarantee.memory.to_string(),
                share.maximum.memory.to_string(),
            ];
            cells.extend(used.iter().flat_map(Use::cells));
            cells
        };
        self.labels.iter().filter(is_shown).map(row).collect()
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut cluster = args.cluster.open()?;
    let request = GetQueueInfoRequestProto {
        queue_name: Some("root".to_owned()),
        include_applications: Some(false),
        include_child_queues: Some(true),
        recursive: Some(true),
    };
    let root = present(cluster.manager.call(&request).await?.queue_info, "the root queue")?;
    let root = QueueInfo::from_proto(root, &cluster.types)?;
    let rows: Vec<Queue> =
        root.flatten().iter().map(|queue| Queue::new(queue, &cluster.types)).collect();
    args.format.print(&rows)?;
    Ok(ExitCode::SUCCESS)
}
