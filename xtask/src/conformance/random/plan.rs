//! What a random scenario is about, and its tree of queues. Both schedulers' settings follow it.

use std::fmt;

use super::dice::Dice;

pub const USERS: [&str; 4] = ["ana", "bo", "cy", "di"];
pub const LABEL: &str = "ssd";

pub struct Plan {
    pub root: Queue,
    /// The sizes of tasks, in GiB.
    pub task_sizes: &'static [u64],
    pub has_masters: bool,
    pub has_running_limits: bool,
    pub has_priorities: bool,
    pub has_gpus: bool,
    pub has_locality: bool,
    pub has_turnover: bool,
    /// Whether the scheduler counts more than memory.
    pub is_dominant: bool,
    pub sequel: Sequel,
}

/// What happens once the cluster has filled.
#[derive(Clone, Copy, PartialEq)]
pub enum Sequel {
    Nothing,
    Move,
    Refresh,
    Preemption,
}

pub struct Queue {
    pub path: String,
    pub children: Vec<Queue>,
    /// Whether a leaf for each user is made below it on demand.
    pub makes_leaves: bool,
}

impl Plan {
    pub fn draw(dice: &mut Dice) -> Plan {
        use Sequel::{Move, Nothing, Preemption, Refresh};
        let on_demand = if dice.chance(30) { 30 } else { 0 };
        let has_gpus = dice.chance(20);
        Plan {
            root: Queue::draw(dice, "root".to_owned(), on_demand),
            task_sizes: dice.pick(&[&[1][..], &[1], &[1, 2], &[1, 1, 2, 3]]),
            has_masters: dice.chance(50),
            has_running_limits: dice.chance(25),
            has_priorities: dice.chance(30),
            has_gpus,
            has_locality: dice.chance(20),
            has_turnover: dice.chance(25),
            is_dominant: dice.chance(40) || has_gpus,
            sequel: dice.pick(&[Nothing, Nothing, Move, Refresh, Preemption, Preemption]),
        }
    }
}

impl Queue {
    /// Up to three levels below the root.
    fn draw(dice: &mut Dice, path: String, on_demand: u32) -> Queue {
        let depth = path.matches('.').count();
        let width = if dice.chance([100, 45, 20, 0][depth]) { dice.between(2, 3) } else { 0 };
        let stem = if depth == 0 { "" } else { path.rsplit('.').next().unwrap_or_default() };
        let names = ["a", "b", "c"].iter().take(width as usize);
        let children = names.map(|name| format!("{path}.{stem}{name}"));
        let children = children.map(|path| Queue::draw(dice, path, on_demand)).collect();
        Queue { makes_leaves: width == 0 && dice.chance(on_demand), path, children }
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    pub fn is_root(&self) -> bool {
        self.path == "root"
    }

    pub fn is_leaf(&self) -> bool {
        self.children.is_empty() && !self.makes_leaves
    }

    /// The queues at and below this one that have no declared children.
    pub fn tips(&self) -> Vec<&Queue> {
        if self.children.is_empty() {
            vec![self]
        } else {
            self.children.iter().flat_map(Queue::tips).collect()
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let features = [
            (self.task_sizes.len() > 1, "mixed sizes"),
            (self.is_dominant, "dominant"),
            (self.has_masters, "AMs"),
            (self.has_running_limits, "running limits"),
            (self.root.tips().iter().any(|tip| tip.makes_leaves), "on demand"),
            (self.has_priorities, "priorities"),
            (self.has_gpus, "GPUs"),
            (self.has_locality, "locality"),
            (self.has_turnover, "turnover"),
            (self.sequel == Sequel::Move, "move"),
            (self.sequel == Sequel::Refresh, "refresh"),
            (self.sequel == Sequel::Preemption, "preemption"),
        ];
        let names = features.iter().filter(|(is_on, _)| *is_on).map(|(_, name)| *name);
        f.write_str(&Vec::from_iter(names).join(", "))
    }
}
