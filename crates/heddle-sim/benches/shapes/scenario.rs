//! Writes a scenario that means the same under either scheduler.

use std::collections::BTreeMap;
use std::path::Path;

use heddle_sim::Scenario;

const CAPACITY: &str = "yarn.scheduler.capacity";
const FAIR_SCHEDULER: &str =
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    Capacity,
    Fair,
}

pub struct Draft {
    policy: Policy,
    seconds: usize,
    properties: BTreeMap<String, String>,
    /// Each parent's children, by its path.
    children: BTreeMap<String, Vec<String>>,
    /// What the allocation file says inside each queue, by its path. The top's is empty.
    elements: BTreeMap<String, String>,
    tables: String,
}

impl Draft {
    /// A run of so many seconds, with no limit on users or applications.
    pub fn new(policy: Policy, seconds: usize) -> Draft {
        let (properties, children, elements, tables) = Default::default();
        let mut draft = Draft { policy, seconds, properties, children, elements, tables };
        if policy == Policy::Fair {
            draft.set("yarn.resourcemanager.scheduler.class", FAIR_SCHEDULER);
            draft.set("yarn.scheduler.fair.assignmultiple", true);
        }
        draft.capacity("global-queue-max-application", 1_000_000);
        draft.capacity("maximum-applications", 1_000_000);
        draft.capacity("user-limit-factor", -1);
        draft.capacity("maximum-am-resource-percent", 0.5);
        draft.capacity("per-node-heartbeat.maximum-offswitch-assignments", 100);
        draft
    }

    pub fn lasting(self, seconds: usize) -> Draft {
        Draft { seconds, ..self }
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.properties.insert(key.to_owned(), value.to_string());
    }

    /// Sets a key of the Capacity Scheduler, if that is the one in use.
    pub fn capacity(&mut self, key: &str, value: impl ToString) {
        if self.policy == Policy::Capacity {
            self.set(&format!("{CAPACITY}.{key}"), value);
        }
    }

    /// Adds an element to a queue of the Fair Scheduler, or to the top if `path` is empty.
    pub fn fair(&mut self, path: &str, element: &str, value: impl ToString) {
        let text = format!("<{element}>{}</{element}>", value.to_string());
        self.elements.entry(path.to_owned()).or_default().push_str(&text);
    }

    /// Adds a queue of weight 1, whose parent has been added.
    pub fn queue(&mut self, path: &str) {
        let (parent, name) = path.rsplit_once('.').expect("the path starts at root");
        self.children.entry(parent.to_owned()).or_default().push(name.to_owned());
        self.capacity(&format!("{path}.capacity"), "1w");
    }

    /// Adds a parent whose leaves are made on demand.
    pub fn dynamic_parent(&mut self, path: &str) {
        self.queue(path);
        self.children.entry(path.to_owned()).or_default();
        self.capacity(&format!("{path}.auto-queue-creation-v2.enabled"), true);
        self.capacity(&format!("{path}.auto-queue-creation-v2.max-queues"), 100_000);
    }

    pub fn preempt(&mut self) {
        match self.policy {
            Policy::Capacity => self.set("yarn.resourcemanager.scheduler.monitor.enable", true),
            Policy::Fair => self.set("yarn.scheduler.fair.preemption", true),
        }
        self.fair("", "defaultFairSharePreemptionTimeout", 5);
        self.fair("", "defaultFairSharePreemptionThreshold", 1);
    }

    /// Makes every resource type count.
    pub fn dominant_resources(&mut self) {
        let calculator = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
        self.capacity("resource-calculator", calculator);
        self.fair("", "defaultQueueSchedulingPolicy", "drf");
    }

    /// Adds lines of the scenario's own, which start with a table's header.
    pub fn table(&mut self, lines: &str) {
        self.tables += &lines.replace("; ", "\n");
        self.tables.push('\n');
    }

    /// Adds nodes of 16 GiB. `more` is further keys, each after `; `.
    pub fn nodes(&mut self, count: usize, more: &str) {
        self.table(&format!("[[nodes]]; count = {count}; memory = 16384; vcores = 16{more}"));
    }

    pub fn racks_of_50(&mut self, nodes: usize) {
        (0..nodes / 50).for_each(|rack| self.nodes(50, &format!("; rack = '/r{rack}'")));
    }

    pub fn app(&mut self, queue: &str, user: &str, more: &str) {
        let name = self.tables.len();
        self.table(&format!(
            "[[apps]]; name = 'j{name}'; queue = '{queue}'; user = '{user}'{more}"
        ));
    }

    /// Gives the latest application tasks of so many GiB.
    pub fn tasks(&mut self, count: usize, gib: usize, more: &str) {
        self.table(&format!("[[apps.tasks]]; count = {count}; memory = {}{more}", 1024 * gib));
    }

    fn allocations(&self, path: &str) -> String {
        let mut text = self.elements.get(path).cloned().unwrap_or_default();
        for name in self.children.get(path).into_iter().flatten() {
            let child = format!("{path}.{name}");
            let kind = if self.children.contains_key(&child) { " type=\"parent\"" } else { "" };
            text += &format!("<queue name=\"{name}\"{kind}>{}</queue>", self.allocations(&child));
        }
        text
    }

    pub fn scenario(&self) -> Scenario {
        let (mut text, mut properties) = (String::new(), self.properties.clone());
        if self.policy == Policy::Fair {
            let (top, queues) = (self.allocations(""), self.allocations("root"));
            text += &format!("allocations = '<allocations>{top}{queues}</allocations>'\n");
        } else {
            let parents = self.children.iter().filter(|(_, names)| !names.is_empty());
            properties.extend(
                parents.map(|(p, names)| (format!("{CAPACITY}.{p}.queues"), names.join(","))),
            );
        }
        text += "[properties]\n";
        text.extend(properties.iter().map(|(key, value)| format!("'{key}' = '{value}'\n")));
        text += &self.tables;
        text += &format!("[[expect]]\nat = '{}s'\ncontainers = [0, 100000000]\n", self.seconds);
        Scenario::parse(&text, Path::new("shape.toml")).unwrap_or_else(|error| panic!("{error}"))
    }
}
