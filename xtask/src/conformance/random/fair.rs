//! A random Fair Scheduler: weights, minimums, maximums, its limits and all three policies.

use heddle_interop::FAIR_SCHEDULER;

use super::dice::Dice;
use super::draft::{Draft, Settings};
use super::plan::{Plan, Queue, Sequel, USERS};
use super::workload;

pub const PREFIX: &str = "yarn.scheduler.fair";

struct Drawing<'a> {
    dice: &'a mut Dice,
    plan: &'a Plan,
    /// The cluster's memory, in GiB.
    room: u64,
    /// The threshold of the allocations that were drawn last.
    threshold_percent: Option<u64>,
}

pub fn draw(seed: u64) -> Draft {
    let dice = &mut Dice::new(seed);
    let plan = Plan::draw(dice);
    let mut draft = Draft { title: plan.to_string(), ..Draft::default() };
    workload::add_nodes(&mut draft, dice, &plan, "");
    workload::add_backlog(&mut draft, dice, &plan, &plan.root.tips(), "");
    workload::hold_masters_back(&mut draft);

    let mut drawing =
        Drawing { dice, plan: &plan, room: draft.room("").gib, threshold_percent: None };
    draft.settings = Settings { allocations: Some(drawing.allocations()), ..drawing.scheduler() };
    draft.counts_vcores = true;
    draft.reclaimed_percent = drawing.threshold_percent;
    let refreshed = Settings { allocations: Some(drawing.allocations()), ..Settings::default() };
    workload::add_sequel(&mut draft, dice, &plan, refreshed);
    draft
}

impl Drawing<'_> {
    fn scheduler(&mut self) -> Settings {
        let mut settings = Settings::default();
        settings.set(FAIR_SCHEDULER.0, FAIR_SCHEDULER.1);
        settings.set("yarn.scheduler.maximum-allocation-mb", 1 << 20);
        if self.plan.has_gpus {
            settings.set("yarn.resource-types", "yarn.io/gpu");
        }
        if self.plan.has_locality && self.dice.chance(70) {
            for level in ["node", "rack"] {
                let threshold = self.dice.pick(&[0.3, 1.0]);
                settings.set(&format!("{PREFIX}.locality.threshold.{level}"), threshold);
            }
        }
        if self.plan.sequel == Sequel::Preemption {
            settings.set(&format!("{PREFIX}.preemption"), true);
            settings.set(&format!("{PREFIX}.waitTimeBeforeKill"), 1000);
            settings.set(&format!("{PREFIX}.waitTimeBeforeNextStarvationCheck"), 0);
        }
        settings
    }

    fn allocations(&mut self) -> String {
        let mut text = format!("<allocations>\n{}", self.queue(&self.plan.root, true));
        if self.plan.has_running_limits {
            let most = element("maxRunningApps", self.dice.pick(&[1, 2, 100]));
            text += &format!("  <user name=\"{}\">{most}</user>\n", USERS[0]);
        }
        if self.plan.sequel == Sequel::Preemption {
            let percent = *self.threshold_percent.insert(self.dice.pick(&[50, 80, 100]));
            let threshold = percent as f64 / 100.0;
            text += &format!("  {}\n", element("defaultFairSharePreemptionThreshold", threshold));
            text += &format!("  {}\n", element("defaultFairSharePreemptionTimeout", 2));
            if self.dice.chance(40) {
                text += &format!("  {}\n", element("defaultMinSharePreemptionTimeout", 2));
            }
        }
        text + "</allocations>\n"
    }

    /// Stock creates a `drf` queue only below another.
    fn queue(&mut self, queue: &Queue, is_below_drf: bool) -> String {
        // The name decides, and not the dice, so that a refresh changes no parent's policy.
        let is_drf = self.plan.is_dominant && is_below_drf && !queue.name().ends_with('c');
        let policy = match is_drf {
            _ if queue.is_leaf() && self.dice.chance(20) => "fifo",
            true => "drf",
            false => "fair",
        };
        let mut elements = vec![element("schedulingPolicy", policy)];
        if !queue.is_root() {
            elements.extend(self.shares());
            elements.extend(self.limits(queue));
        }
        let indent = "  ".repeat(queue.path.matches('.').count() + 1);
        let kind = if queue.makes_leaves { " type=\"parent\"" } else { "" };
        let mut text = format!("{indent}<queue name=\"{}\"{kind}>\n", queue.name());
        for element in elements {
            text += &format!("{indent}  {element}\n");
        }
        for child in &queue.children {
            text += &self.queue(child, is_drf);
        }
        text + &indent + "</queue>\n"
    }

    fn shares(&mut self) -> Vec<String> {
        let weight = self.dice.pick(&[0.5, 1.0, 1.0, 2.0, 3.0, 5.0]);
        let minimum = if self.dice.chance(30) { self.dice.between(2, self.room / 4) } else { 0 };
        let mut elements =
            vec![element("weight", weight), element("minResources", amount(minimum))];
        let maximum = match self.dice.between(1, 100) {
            ..=20 => amount(self.dice.between(minimum.max(4), self.room / 2)),
            21..=35 => format!("{}%", self.dice.between(40, 60)),
            _ => return elements,
        };
        elements.push(element("maxResources", maximum));
        elements
    }

    fn limits(&mut self, queue: &Queue) -> Vec<String> {
        let mut elements = Vec::new();
        if self.plan.has_running_limits && self.dice.chance(60) {
            elements.push(element("maxRunningApps", self.dice.between(1, 3)));
        }
        if self.plan.has_masters && queue.is_leaf() && self.dice.chance(70) {
            elements.push(element("maxAMShare", self.dice.pick(&[0.1, 0.2, 0.8, -1.0])));
        }
        if queue.makes_leaves && self.dice.chance(50) {
            let most = self.dice.between(4, self.room / 4);
            elements.push(element("maxChildResources", amount(most)));
        }
        if self.plan.sequel == Sequel::Preemption && self.dice.chance(10) {
            elements.push(element("allowPreemptionFrom", false));
        }
        elements
    }
}

fn element(name: &str, value: impl std::fmt::Display) -> String {
    format!("<{name}>{value}</{name}>")
}

fn amount(gib: u64) -> String {
    format!("memory-mb={}, vcores={gib}", gib * 1024)
}
