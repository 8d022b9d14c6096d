//! The conf directory, which is the same for both managers.

use std::fs;
use std::path::Path;

use anyhow::Result;
use heddle_interop::{FAIR_SCHEDULER, ManagerPorts, write_site};

use crate::access::Access;
use crate::shape::{FAN_OUT, Shape, node_id};

const NODES_IN_A_RACK: usize = 40;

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
}

type Properties = Vec<(String, String)>;

fn under(prefix: &str, pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|(key, value)| (format!("{prefix}{key}"), (*value).to_owned())).collect()
}

impl Conf {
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
        let rack = |node| format!("{} /rack{}\n", node_id(node).host, node / NODES_IN_A_RACK);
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
        let is_asynchronous = self.is_asynchronous.to_string();
        match self.policy {
            Policy::Capacity => {
                site.extend(under(
                    "yarn.resourcemanager.",
                    &[("scheduler.monitor.enable", "true")],
                ));
                write_site(&dir.join("capacity-scheduler.xml"), &self.capacities())?;
            }
            Policy::Fair => {
                site.extend(under("", &[FAIR_SCHEDULER]));
                site.extend(under(
                    "yarn.scheduler.fair.",
                    &[
                        ("allocation.file", &allocations.to_string_lossy()),
                        ("preemption", "true"),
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
        let mut parents = vec![("yarn.scheduler.capacity.root.".to_owned(), 0, 0)];
        while let Some((prefix, depth, number)) = parents.pop() {
            let children = self.children(depth, number);
            if children.is_empty() {
                let limits = [("user-limit-factor", "100"), ("minimum-user-limit-percent", "25")];
                all.extend(under(&prefix, &limits));
                continue;
            }
            let names: Vec<&str> = children.iter().map(|(name, _)| name.as_str()).collect();
            all.extend(under(&prefix, &[("queues", &names.join(","))]));
            let share = (100.0 / children.len() as f64).to_string();
            for (name, child) in children {
                let prefix = format!("{prefix}{name}.");
                all.extend(under(&prefix, &[("capacity", &share)]));
                parents.push((prefix, depth + 1, child));
            }
        }
        all
    }

    fn allocations(&self) -> String {
        format!(
            "<allocations>\n<queueMaxAMShareDefault>-1</queueMaxAMShareDefault>\n\
             <defaultFairSharePreemptionTimeout>30</defaultFairSharePreemptionTimeout>\n\
             {}</allocations>\n",
            self.queue_elements(0, 0)
        )
    }

    fn queue_elements(&self, depth: usize, number: usize) -> String {
        let element = |(name, child)| {
            format!("<queue name=\"{name}\">{}</queue>\n", self.queue_elements(depth + 1, child))
        };
        self.children(depth, number).into_iter().map(element).collect()
    }
}
