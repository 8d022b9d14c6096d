//! The conf directory, which is the same for both managers.

use std::fs;
use std::path::Path;

use anyhow::Result;
use heddle_interop::{FAIR_SCHEDULER, ManagerPorts, write_site};

use crate::access::Access;
use crate::mix::{GPU, GPU_TEAM, GPUS_ON_A_NODE, Mix, ON_DEMAND, Partition, gpu_leaf, gpu_task};
use crate::shape::{FAN_OUT, Shape, node_id, rack_name, rack_of};

/// The percentage of the default partition that the queues which are made on demand share.
const ON_DEMAND_SHARE: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Policy {
    Capacity,
    Fair,
}

#[derive(Clone, Copy, Debug)]
pub struct Conf {
    pub shape: Shape,
    pub policy: Policy,
    /// Whether stock schedules on threads of its own, not at heartbeats alone.
    pub is_asynchronous: bool,
    /// How many ended applications are remembered.
    pub history: usize,
    /// Whether Heddle writes its history to disk.
    pub records_history: bool,
    pub preempts: bool,
}

type Properties = Vec<(String, String)>;

fn under(prefix: &str, pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|(key, value)| (format!("{prefix}{key}"), (*value).to_owned())).collect()
}

impl Conf {
    /// Hadoop's Fair Scheduler has no partitions.
    pub fn has_labels(&self) -> bool {
        self.shape.mix.is_some() && self.policy == Policy::Capacity
    }

    /// `store` is where stock keeps its state.
    pub fn write(
        &self,
        dir: &Path,
        store: &Path,
        ports: &ManagerPorts,
        access: &Access,
    ) -> Result<()> {
        fs::create_dir_all(dir)?;
        let (racks, allocations) = (dir.join("racks"), dir.join("fair-scheduler.xml"));
        let rack = |node| format!("{} {}\n", node_id(node).host, rack_name(rack_of(node)));
        fs::write(&racks, (0..self.shape.nodes).map(rack).collect::<String>())?;
        let core = [
            ("fs.defaultFS", "file:///"),
            ("net.topology.node.switch.mapping.impl", "org.apache.hadoop.net.TableMapping"),
            ("net.topology.table.file.name", &racks.to_string_lossy()),
            ("hadoop.user.group.static.mapping.overrides", &self.groups()),
            ("ipc.server.listen.queue.size", "4096"),
        ];
        let mut core = under("", &core);
        let [secure_core, secure_site] = access.properties()?;
        core.extend(secure_core.into_iter().map(|(key, value)| (key.to_owned(), value)));
        write_site(&dir.join("core-site.xml"), &core)?;

        let store_class =
            "org.apache.hadoop.yarn.server.resourcemanager.recovery.LeveldbRMStateStore";
        let mut site = under(
            "yarn.resourcemanager.",
            &[
                ("recovery.enabled", "true"),
                ("store.class", store_class),
                ("leveldb-state-store.path", &store.to_string_lossy()),
                ("work-preserving-recovery.scheduling-wait-ms", "0"),
                ("max-completed-applications", &self.history.to_string()),
                (
                    "nodemanagers.heartbeat-interval-ms",
                    &self.shape.node_beat.as_millis().to_string(),
                ),
            ],
        );
        site.extend(
            ports
                .properties()
                .into_iter()
                .chain(secure_site)
                .map(|(key, value)| (key.to_owned(), value)),
        );
        site.extend(under("heddle.", &[("history.enabled", &self.records_history.to_string())]));
        if self.shape.mix.is_some() {
            // Jobs are shorter than real ones, and so are preemption's waits.
            let settings = [
                ("log-aggregation-enable", "true"),
                ("resourcemanager.monitor.capacity.preemption.max_wait_before_kill", "3000"),
                ("scheduler.fair.waitTimeBeforeKill", "3000"),
            ];
            site.extend(under("yarn.", &settings));
            // The dashboards have no ticket, and stock asks for none.
            site.extend(under("heddle.", &[("web.anonymous-reads", "true")]));
            write_site(&dir.join("resource-types.xml"), &[("yarn.resource-types", GPU)])?;
        }
        if self.has_labels() {
            let labels = [("enabled", "true"), ("configuration-type", "distributed")];
            site.extend(under("yarn.node-labels.", &labels));
            site.extend(under("heddle.", &[("node-labels.start-empty", "true")]));
        }
        let [is_asynchronous, preempts] =
            [self.is_asynchronous, self.preempts].map(|b| b.to_string());
        match self.policy {
            Policy::Capacity => {
                site.extend(under(
                    "yarn.resourcemanager.",
                    &[("scheduler.monitor.enable", &preempts)],
                ));
                write_site(&dir.join("capacity-scheduler.xml"), &self.capacities())?;
            }
            Policy::Fair => {
                site.extend(under("", &[FAIR_SCHEDULER]));
                site.extend(under(
                    "yarn.scheduler.fair.",
                    &[
                        ("allocation.file", &allocations.to_string_lossy()),
                        ("preemption", &preempts),
                        ("assignmultiple", "true"),
                        ("dynamic.max.assign", "false"),
                        ("continuous-scheduling-enabled", &is_asynchronous),
                    ],
                ));
                fs::write(&allocations, self.allocations())?;
            }
        }
        write_site(&dir.join("yarn-site.xml"), &site)
    }

    /// Spares stock a process for each look-up.
    fn groups(&self) -> String {
        (0..self.shape.users)
            .map(|user| format!("{}=users;", crate::shape::user_name(user)))
            .collect()
    }

    /// The names of the children of a queue, which is the `number`th at `depth`.
    fn children(&self, depth: usize, number: usize) -> Vec<(String, usize)> {
        let numbers = match depth {
            0 => 0..self.shape.divisions,
            _ => number * FAN_OUT..(number + 1) * FAN_OUT,
        };
        let letter = ['d', 't', 'q'].get(depth);
        numbers.filter_map(|child| Some((format!("{}{child}", letter?), child))).collect()
    }

    fn capacities(&self) -> Properties {
        let mut all = under(
            "yarn.scheduler.capacity.",
            &[
                ("maximum-applications", "1000000"),
                ("maximum-am-resource-percent", "1"),
                ("per-node-heartbeat.maximum-container-assignments", "1000"),
                ("per-node-heartbeat.maximum-offswitch-assignments", "1000"),
                ("schedule-asynchronously.enable", &self.is_asynchronous.to_string()),
            ],
        );
        let on_label = |prefix: &str, partition: Partition, share: f64| {
            let key = format!("{prefix}accessible-node-labels.{}.capacity", partition.label());
            self.shape.mix.map(|_| (key, share.to_string()))
        };
        let root = "yarn.scheduler.capacity.root.";
        all.extend(
            [Partition::Batch, Partition::Gpu]
                .map(|own| on_label(root, own, 100.0))
                .into_iter()
                .flatten(),
        );
        let mut parents = vec![(root.to_owned(), 0, 0)];
        while let Some((prefix, depth, number)) = parents.pop() {
            let children = self.children(depth, number);
            if children.is_empty() {
                let factor = if self.is_limited(number) { "1" } else { "100" };
                all.extend(under(&prefix, &user_limits(factor)));
                continue;
            }
            let mut names: Vec<&str> = children.iter().map(|(name, _)| name.as_str()).collect();
            let mut whole = 100.0;
            if depth == 0 && self.shape.mix.is_some() {
                names.extend([ON_DEMAND, GPU_TEAM]);
                whole -= ON_DEMAND_SHARE;
                all.extend(capacities_of_mix());
            }
            all.extend(under(&prefix, &[("queues", &names.join(","))]));
            let count = children.len() as f64;
            for (name, child) in children {
                let prefix = format!("{prefix}{name}.");
                all.extend(under(&prefix, &[("capacity", &(whole / count).to_string())]));
                all.extend(on_label(&prefix, Partition::Batch, 100.0 / count));
                parents.push((prefix, depth + 1, child));
            }
        }
        all
    }

    fn is_limited(&self, leaf: usize) -> bool {
        self.shape.mix.is_some_and(|mix| mix.is_limited(leaf))
    }

    fn allocations(&self) -> String {
        let of_mix = self.shape.mix.map(|mix| {
            // Each user has one job more than may run.
            let most_apps = (self.shape.apps / self.shape.users - 1).max(1);
            let weight = self.shape.divisions as f64 * ON_DEMAND_SHARE / (100.0 - ON_DEMAND_SHARE);
            format!(
                "<defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>\n\
                 <userMaxAppsDefault>{most_apps}</userMaxAppsDefault>\n\
                 <queue name=\"{ON_DEMAND}\" type=\"parent\"><weight>{weight}</weight></queue>\n{}",
                self.gpu_team_element(mix)
            )
        });
        let timeout = if of_mix.is_some() { 2 } else { 30 };
        format!(
            "<allocations>\n<queueMaxAMShareDefault>-1</queueMaxAMShareDefault>\n\
             <defaultFairSharePreemptionTimeout>{timeout}</defaultFairSharePreemptionTimeout>\n\
             {}{}</allocations>\n",
            of_mix.unwrap_or_default(),
            self.queue_elements(0, 0)
        )
    }

    /// A minimum share stands in for the partition.
    fn gpu_team_element(&self, mix: Mix) -> String {
        let has_gpus = |&node: &usize| mix.partition_of(node, self.shape.nodes) == Partition::Gpu;
        let gpus = (0..self.shape.nodes).filter(has_gpus).count() as i64 * GPUS_ON_A_NODE;
        let all = gpu_task().times(gpus);
        let leaves = (0..FAN_OUT).map(|leaf| format!("<queue name=\"{}\"/>", gpu_leaf(leaf)));
        format!(
            "<queue name=\"{GPU_TEAM}\"><weight>0.01</weight>\
             <minResources>memory-mb={},vcores={},{GPU}={gpus}</minResources>{}</queue>\n",
            all.memory,
            all.vcores,
            String::from_iter(leaves)
        )
    }

    fn queue_elements(&self, depth: usize, number: usize) -> String {
        let children = self.children(depth, number);
        if children.is_empty() && self.is_limited(number) {
            return format!("<maxResources>{}%</maxResources>", 100.0 / self.shape.leaves() as f64);
        }
        let element = |(name, child)| {
            format!("<queue name=\"{name}\">{}</queue>\n", self.queue_elements(depth + 1, child))
        };
        children.into_iter().map(element).collect()
    }
}

/// The Capacity Scheduler's settings for GPUs, and for the queues that are made on demand.
fn capacities_of_mix() -> Properties {
    let calculator = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
    let mut all = under("yarn.scheduler.capacity.", &[("resource-calculator", calculator)]);
    all.extend(under(
        &format!("yarn.scheduler.capacity.root.{ON_DEMAND}."),
        &[
            ("capacity", &ON_DEMAND_SHARE.to_string()),
            ("accessible-node-labels", " "),
            ("auto-queue-creation-v2.enabled", "true"),
        ],
    ));
    let team = format!("yarn.scheduler.capacity.root.{GPU_TEAM}.");
    let with_gpus = |prefix: &str, share: usize| {
        let on_label = format!("accessible-node-labels.{}.capacity", Partition::Gpu.label());
        under(prefix, &[("capacity", "0"), (&on_label, &share.to_string())])
    };
    let leaves = Vec::from_iter((0..FAN_OUT).map(gpu_leaf));
    all.extend(with_gpus(&team, 100));
    all.extend(under(&team, &[("queues", &leaves.join(","))]));
    for prefix in leaves.iter().map(|leaf| format!("{team}{leaf}.")) {
        all.extend(with_gpus(&prefix, 100 / FAN_OUT));
        all.extend(under(&prefix, &user_limits("100")));
    }
    all
}

fn user_limits(factor: &str) -> [(&str, &str); 2] {
    [("user-limit-factor", factor), ("minimum-user-limit-percent", "25")]
}
