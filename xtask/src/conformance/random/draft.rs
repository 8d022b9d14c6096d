//! What the random scenarios of both schedulers have in common: a tree, nodes and a backlog.
//!
//! A plug fills every node while the backlog is asked for, and is then killed. No task ends. So the
//! end state follows from the scheduler's order and limits, and not from who called first.

use std::fmt;

use fastrand::Rng;

/// With a label after it, the name of that partition's plug and of its queue, which has no share.
pub const PLUG: &str = "plug";
/// When the backlog asks, in seconds.
const BACKLOG_ASKS: usize = 3;
const PLUG_GOES: usize = 5;
/// Longer than any node takes to fill, at one container a heartbeat.
const LONGEST_RUN: usize = 40;
/// Stock hands containers over a heartbeat later, and spends heartbeats on reservations.
const SECONDS_FOR_STOCK: usize = 8;
const USERS: [&str; 4] = ["ana", "bo", "cy", "di"];

/// How a partition's room is cut into nodes.
#[derive(Clone, Copy, PartialEq)]
pub enum Nodes {
    Several,
    /// The partition is one node, so that the choice of node plays no part.
    One,
}

pub struct Queue {
    pub path: String,
    pub children: Vec<Queue>,
}

/// The containers of a leaf in one partition.
pub struct Subject {
    queue: String,
    label: &'static str,
}

pub struct Draft {
    pub rng: Rng,
    /// Top-level keys.
    pub head: String,
    pub properties: String,
    pub tables: String,
    pub subjects: Vec<Subject>,
    nodes: Nodes,
    /// The sizes of tasks, in GiB.
    task_sizes: &'static [u64],
}

impl Queue {
    pub fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    pub fn leaves(&self) -> Vec<&Queue> {
        if self.children.is_empty() {
            vec![self]
        } else {
            self.children.iter().flat_map(Queue::leaves).collect()
        }
    }
}

impl Draft {
    pub fn new(seed: u64, nodes: Nodes) -> Draft {
        let mut rng = Rng::with_seed(seed);
        let task_sizes = [&[1][..], &[1, 2], &[1, 1, 2, 3]][rng.usize(..3)];
        let (head, properties, tables, subjects) = Default::default();
        let mut draft = Draft { rng, head, properties, tables, subjects, nodes, task_sizes };
        draft.set("yarn.scheduler.maximum-allocation-mb", 1 << 20);
        draft
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn set(&mut self, key: &str, value: impl fmt::Display) {
        self.properties += &format!("\"{key}\" = \"{value}\"\n");
    }

    /// Up to three levels below the root.
    pub fn tree(&mut self, path: String) -> Queue {
        let depth = path.matches('.').count();
        let width = if self.chance([100, 55, 30, 0][depth]) { self.rng.usize(2..=3) } else { 0 };
        let stem = if depth == 0 { "" } else { path.rsplit('.').next().unwrap_or_default() };
        let names = ["a", "b", "c"][..width].iter();
        let children = names.map(|name| self.tree(format!("{path}.{stem}{name}"))).collect();
        Queue { path, children }
    }

    /// Adds nodes with their plug, and gives their memory in GiB.
    pub fn add_nodes(&mut self, label: &str, count: u64) -> u64 {
        let (gib, vcores) = (self.pick(&[8, 10, 12]), self.pick(&[8, 12, 16]));
        let (count, gib, vcores) = match self.nodes {
            Nodes::Several => (count, gib, vcores),
            Nodes::One => (1, count * gib, count * vcores),
        };
        let (memory, name) = (gib * 1024, format!("{PLUG}{label}"));
        let label = if label.is_empty() { String::new() } else { format!("label = \"{label}\"\n") };
        self.tables += &format!(
            "\n[[nodes]]\ncount = {count}\nmemory = {memory}\nvcores = {vcores}\n{label}\
             \n[[apps]]\nname = \"{name}\"\nuser = \"{PLUG}\"\nqueue = \"root.{name}\"\n{label}\
             tasks = [{{ count = {count}, memory = {memory}, vcores = 1 }}]\n\
             \n[[events]]\nat = \"{PLUG_GOES}s\"\nkill = \"{name}\"\n"
        );
        count * gib
    }

    /// Applications of up to three users in most of `leaves`, which want more than `room` GiB.
    pub fn add_backlog(&mut self, leaves: &[&Queue], label: &'static str, room: u64) {
        let mut wanted = 0;
        while wanted <= room * 3 / 2 {
            for leaf in leaves {
                for _ in 0..self.pick(&[0, 1, 1, 2, 3]) {
                    wanted += self.add_app(&leaf.path, label, room);
                }
            }
        }
    }

    fn add_app(&mut self, queue: &str, label: &str, room: u64) -> u64 {
        let (user, memory) = (self.pick(&USERS), self.pick(self.task_sizes));
        let vcores = if self.task_sizes.len() > 1 { self.pick(&[1, 1, 2]) } else { 1 };
        let count = (room / self.pick(&[1, 1, 2, 4, 16]) / memory).max(1);
        let name = self.tables.matches("[[apps]]").count() + 1;
        self.tables += &format!(
            "\n[[apps]]\nname = \"app{name}\"\nuser = \"{user}\"\nqueue = \"{queue}\"\n\
             tasks = [{{ count = {count}, memory = {}, vcores = {vcores}, \
             after = \"{BACKLOG_ASKS}s\" }}]\n",
            memory * 1024
        );
        if !label.is_empty() {
            self.tables += &format!("label = \"{label}\"\n");
        }
        count * memory
    }

    pub fn watch(&mut self, leaves: &[&Queue], label: &'static str) {
        self.subjects.extend(leaves.iter().map(|leaf| Subject { queue: leaf.path.clone(), label }));
    }

    pub fn observed_every_second(&self) -> String {
        let each = |second| self.subjects.iter().map(move |s| s.expect(second, 0, i64::MAX));
        self.text((0..=LONGEST_RUN).flat_map(each))
    }

    pub fn expecting(&self, containers: &[i64], settled: usize) -> String {
        let expect = |(subject, count): (&Subject, &i64)| {
            subject.expect(settled + SECONDS_FOR_STOCK, (count - 1).max(0), count + 1)
        };
        self.text(self.subjects.iter().zip(containers).map(expect))
    }

    fn text(&self, expectations: impl Iterator<Item = String>) -> String {
        let Draft { head, properties, tables, .. } = self;
        format!("{head}\n[properties]\n{properties}{tables}{}", expectations.collect::<String>())
    }
}

impl Subject {
    fn expect(&self, second: usize, least: i64, most: i64) -> String {
        let Subject { queue, label } = self;
        format!(
            "\n[[expect]]\nat = \"{second}s\"\nqueue = \"{queue}\"\nlabel = \"{label}\"\n\
             containers = [{least}, {}]\n",
            most.min(1_000_000)
        )
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.label {
            "" => f.write_str(&self.queue),
            label => write!(f, "{} on {label}", self.queue),
        }
    }
}
