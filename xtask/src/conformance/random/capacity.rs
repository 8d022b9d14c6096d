//! A random Capacity Scheduler: maximums, user limits, a label, and either calculator.

use super::draft::{Draft, Nodes, PLUG, Queue};

const PREFIX: &str = "yarn.scheduler.capacity";
const LABEL: &str = "ssd";

pub fn draw(seed: u64, nodes: Nodes) -> Draft {
    let mut draft = Draft::new(seed, nodes);
    draft.set(&format!("{PREFIX}.schedule-asynchronously.enable"), false);
    draft.set(&format!("{PREFIX}.maximum-am-resource-percent"), 1);
    if nodes == Nodes::One {
        draft.set(&format!("{PREFIX}.per-node-heartbeat.maximum-offswitch-assignments"), 100);
    }
    if draft.chance(50) {
        let dominant = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
        draft.set(&format!("{PREFIX}.resource-calculator"), dominant);
    }
    let (root, has_label) = (draft.tree("root".to_owned()), draft.chance(40));
    configure(&mut draft, &root, has_label);
    for label in ["", LABEL] {
        draft.set(&format!("{PREFIX}.root.{PLUG}{label}.capacity"), 0);

        draft.set(&format!("{PREFIX}.root.{PLUG}{label}.maximum-applications"), 1);
    }

    let (leaves, count) = (root.leaves(), draft.rng.u64(6..=12));
    let room = draft.add_nodes("", count);
    draft.add_backlog(&leaves, "", room);
    draft.watch(&leaves, "");
    if has_label {
        draft.set(
            &format!("{PREFIX}.root.{PLUG}{LABEL}.accessible-node-labels.{LABEL}.capacity"),
            0,
        );
        let (kind, count) = (draft.pick(&["exclusive", "shared"]), draft.rng.u64(3..=6));
        draft.tables += &format!("\n[labels]\n{LABEL} = \"{kind}\"\n");
        let room = draft.add_nodes(LABEL, count);
        draft.add_backlog(&leaves, LABEL, room);
        draft.watch(&leaves, LABEL);
    }
    draft
}

fn configure(draft: &mut Draft, queue: &Queue, has_label: bool) {
    let key = |name: &str| format!("{PREFIX}.{}.{name}", queue.path);
    if queue.children.is_empty() {
        let factor = draft.pick(&[1.0, 1.5, 2.0, 4.0, -1.0, -1.0]);
        draft.set(&key("user-limit-factor"), factor);
        let minimum = draft.pick(&[100, 100, 50, 25]);
        draft.set(&key("minimum-user-limit-percent"), minimum);
        let order = draft.pick(&["fifo", "fifo", "fair"]);
        return draft.set(&key("ordering-policy"), order);
    }
    let plugs = format!("{PLUG},{PLUG}{LABEL}");
    let plug = (queue.path == "root").then_some(plugs.as_str());
    let names: Vec<&str> = queue.children.iter().map(Queue::name).chain(plug).collect();
    draft.set(&key("queues"), names.join(","));
    divide(draft, queue, "");
    if has_label {
        divide(draft, queue, &format!("accessible-node-labels.{LABEL}."));
    }
    queue.children.iter().for_each(|child| configure(draft, child, has_label));
}

fn divide(draft: &mut Draft, parent: &Queue, partition: &str) {
    let mut left = 100;
    for (index, child) in parent.children.iter().enumerate() {
        let key = |name: &str| format!("{PREFIX}.{}.{partition}{name}", child.path);
        let capacity = match parent.children.len() - index - 1 {
            0 => left,
            later => draft.rng.usize(15..=left - 15 * later),
        };
        left -= capacity;
        draft.set(&key("capacity"), capacity);
        if draft.chance(35) {
            let maximum = draft.rng.usize(capacity..=(2 * capacity).min(100));
            draft.set(&key("maximum-capacity"), maximum);
        }
    }
}
