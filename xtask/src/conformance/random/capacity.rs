//! A random Capacity Scheduler: every kind of capacity, its limits, a label and either calculator.

use super::dice::Dice;
use super::draft::{Draft, PLUG, Settings, Size};
use super::plan::{LABEL, Plan, Queue, Sequel, USERS};
use super::workload::{self, SMALLEST};

pub const PREFIX: &str = "yarn.scheduler.capacity";
const PREEMPTION: &str = "yarn.resourcemanager.monitor.capacity.preemption";

/// How siblings state their capacities.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Percentages,
    /// Most parents' children have weights, and the others percentages.
    Weights,
    Amounts,
    /// Legacy mode is off, and each queue has a kind of its own.
    Mixed,
}

struct Drawing<'a> {
    dice: &'a mut Dice,
    plan: &'a Plan,
    mode: Mode,
    settings: Settings,
}

pub fn draw(seed: u64) -> Draft {
    use Mode::{Amounts, Mixed, Percentages, Weights};
    let dice = &mut Dice::new(seed);
    let plan = Plan::draw(dice);
    let tips = plan.root.tips();
    let mode = match dice.pick(&[Percentages, Percentages, Weights, Amounts, Mixed]) {
        // In legacy mode, a parent with an amount cannot have the weighted leaves that it makes.
        Amounts if tips.iter().any(|tip| tip.makes_leaves) => Mixed,
        mode => mode,
    };
    let mut draft = Draft { title: format!("{mode:?}, {plan}"), ..Draft::default() };
    workload::add_nodes(&mut draft, dice, &plan, "");
    workload::add_backlog(&mut draft, dice, &plan, &tips, "");
    if tips.iter().all(|tip| tip.is_leaf()) && dice.chance(30) {
        let kind = dice.pick(&["exclusive", "shared"]);
        draft.title += &format!(", {kind} label");
        draft.labels.push((LABEL, kind));
        workload::add_nodes(&mut draft, dice, &plan, LABEL);
        workload::add_backlog(&mut draft, dice, &plan, &tips, LABEL);
    }
    let mut drawing = Drawing { dice, plan: &plan, mode, settings: Settings::default() };
    drawing.queues(&draft);
    let refreshed = std::mem::take(&mut drawing.settings);
    drawing.scheduler();
    drawing.queues(&draft);
    draft.settings = drawing.settings;
    draft.counts_vcores = plan.is_dominant;
    draft.leaves = tips.iter().filter(|tip| tip.is_leaf()).map(|tip| tip.path.clone()).collect();
    draft.reclaimed_percent = (plan.sequel == Sequel::Preemption).then_some(100);
    workload::add_sequel(&mut draft, dice, &plan, refreshed);
    draft
}

impl Drawing<'_> {
    fn set(&mut self, key: &str, value: impl std::fmt::Display) {
        self.settings.set(&format!("{PREFIX}.{key}"), value);
    }

    fn scheduler(&mut self) {
        self.settings.set("yarn.scheduler.maximum-allocation-mb", 1 << 20);
        self.settings.set("yarn.cluster.max-application-priority", 10);
        self.set("schedule-asynchronously.enable", false);
        self.set("maximum-am-resource-percent", 1);
        self.set("legacy-queue-mode.enabled", self.mode != Mode::Mixed);
        if self.plan.is_dominant {
            let dominant = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
            self.set("resource-calculator", dominant);
        }
        if self.plan.has_gpus {
            self.settings.set("yarn.resource-types", "yarn.io/gpu");
        }
        if self.plan.has_locality {
            let delay = self.dice.pick(&[40, 3, 0]);
            self.set("node-locality-delay", delay);
        }
        if self.plan.sequel == Sequel::Preemption {
            self.settings.set("yarn.resourcemanager.scheduler.monitor.enable", true);
            // At the default pace, and with a dead zone, the end would take minutes and be a range.
            for (key, value) in [
                ("monitoring_interval", 1000),
                ("max_wait_before_kill", 1000),
                ("total_preemption_per_round", 1),
                ("natural_termination_factor", 1),
                ("max_ignored_over_capacity", 0),
            ] {
                self.settings.set(&format!("{PREEMPTION}.{key}"), value);
            }
        }
    }

    /// Sets every key that it may draw, so that a second drawing replaces the first in a refresh.
    fn queues(&mut self, draft: &Draft) {
        let root = &self.plan.root;
        self.limits(root);
        self.divide(root, "", draft.room(""));
        if !draft.labels.is_empty() {
            self.divide(root, LABEL, draft.room(LABEL));
        }
        for label in ["", LABEL] {
            self.set(&format!("root.{PLUG}{label}.maximum-applications"), 1);
            self.set(&format!("root.{PLUG}{label}.user-limit-factor"), -1);
        }
        if self.plan.has_running_limits {
            let (user, most) = (USERS[0], self.dice.pick(&[1, 2, 100]));
            self.set(&format!("user.{user}.max-parallel-apps"), most);
        }
    }

    fn limits(&mut self, queue: &Queue) {
        let path = &queue.path;
        if self.plan.has_running_limits && !queue.is_root() {
            let most = self.dice.pick(&[1, 2, 3, 100, 100]);
            self.set(&format!("{path}.max-parallel-apps"), most);
        }
        if queue.makes_leaves {
            self.set(&format!("{path}.auto-queue-creation-v2.enabled"), true);
            let template = format!("{path}.auto-queue-creation-v2.leaf-template");
            let maximum = self.dice.pick(&[100, 100, 50, 30]);
            return self.set(&format!("{template}.maximum-capacity"), maximum);
        }
        if queue.is_leaf() {
            return self.leaf_limits(path);
        }
        let plugs = format!("{PLUG},{PLUG}{LABEL}");
        let plugs = queue.is_root().then_some(plugs.as_str());
        let names = Vec::from_iter(queue.children.iter().map(Queue::name).chain(plugs));
        self.set(&format!("{path}.queues"), names.join(","));
        if self.plan.has_priorities {
            let order = self.dice.pick(&["utilization", "priority-utilization"]);
            self.set(&format!("{path}.ordering-policy"), order);
            for child in &queue.children {
                let priority = self.dice.between(0, 2);
                self.set(&format!("{}.priority", child.path), priority);
            }
        }
        queue.children.iter().for_each(|child| self.limits(child));
    }

    fn leaf_limits(&mut self, path: &str) {
        let factor = self.dice.pick(&[1.0, 1.5, 2.0, 4.0, -1.0, -1.0]);
        self.set(&format!("{path}.user-limit-factor"), factor);
        let minimum = self.dice.pick(&[100, 100, 50, 25]);
        self.set(&format!("{path}.minimum-user-limit-percent"), minimum);
        let weight = self.dice.pick(&[1.0, 1.0, 1.0, 0.5, 100.0 / f64::from(minimum.max(50))]);
        self.set(&format!("{path}.user-settings.{}.weight", USERS[1]), weight);
        let order = self.dice.pick(&["fifo", "fifo", "fair"]);
        self.set(&format!("{path}.ordering-policy"), order);
        if self.plan.has_masters {
            let fraction = self.dice.pick(&[0.05, 0.1, 0.2, 0.5, 1.0]);
            self.set(&format!("{path}.maximum-am-resource-percent"), fraction);
        }
        if self.plan.sequel == Sequel::Preemption {
            let is_spared = self.dice.chance(15);
            self.set(&format!("{path}.disable_preemption"), is_spared);
        }
    }

    /// Gives the children of `parent`, which is guaranteed `room`, their parts of a partition.
    fn divide(&mut self, parent: &Queue, label: &str, room: Size) {
        let partition = match label {
            "" => String::new(),
            _ => format!("accessible-node-labels.{label}."),
        };
        let has_weights = self.mode == Mode::Weights && !parent.name().ends_with('b');
        let mut left = 100;
        for (index, child) in parent.children.iter().enumerate() {
            let percent = match (parent.children.len() - index - 1) as u64 {
                0 => left,
                later => self.dice.between(15, left - 15 * later),
            };
            left -= percent;
            let part = room.percent(percent);
            let (weight, amounts) = (format!("{}w", percent / 10), amounts(part));
            let vector = format!("[memory={percent}%,vcores={weight}]");
            let capacity = match self.mode {
                Mode::Amounts => amounts,
                // The last child takes what is left, so that no part of the parent is nobody's.
                Mode::Mixed if left > 0 => {
                    self.dice.pick(&[&amounts, &percent.to_string(), &weight, &vector]).clone()
                }
                Mode::Mixed => weight,
                _ if has_weights => weight,
                _ => percent.to_string(),
            };
            self.set(&format!("{}.{partition}capacity", child.path), capacity);
            let cap = self.dice.between(percent, (2 * percent).min(100));
            let maximum = match (self.dice.chance(35), self.mode) {
                (false, _) => "100".to_owned(),
                (true, Mode::Amounts) => self::amounts(room.percent(cap)),
                (true, _) => cap.to_string(),
            };
            self.set(&format!("{}.{partition}maximum-capacity", child.path), maximum);
            self.divide(child, label, part);
        }
        if parent.is_root() {
            let nothing = match self.mode {
                Mode::Amounts => amounts(SMALLEST),
                _ if has_weights => "0w".to_owned(),
                _ => "0".to_owned(),
            };
            for plug in ["", LABEL] {
                self.set(&format!("root.{PLUG}{plug}.{partition}capacity"), &nothing);
            }
        }
    }
}

/// Whether `key` is a setting of `queue`, of a queue above it, or of such a queue's template.
pub fn is_key_above(key: &str, queue: &str) -> bool {
    let parts = key.trim_start_matches(PREFIX).split('.').skip(1);
    let mut path = parts.take_while(|part| !part.contains('-'));
    let mut own = queue.split('.');
    path.all(|part| own.next() == Some(part))
}

fn amounts(size: Size) -> String {
    let gpus = if size.gpus > 0 { format!(",yarn.io/gpu={}", size.gpus) } else { String::new() };
    format!("[memory={},vcores={}{gpus}]", size.gib * 1024, size.vcores)
}
