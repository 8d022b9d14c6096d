//! A random Fair Scheduler: weights, minimums, maximums and all three policies.

use heddle_interop::FAIR_SCHEDULER;

use super::draft::{Draft, Nodes, Queue};

pub fn draw(seed: u64, nodes: Nodes) -> Draft {
    let mut draft = Draft::new(seed, nodes);
    draft.set(FAIR_SCHEDULER.0, FAIR_SCHEDULER.1);
    if nodes == Nodes::One {
        draft.set("yarn.scheduler.fair.assignmultiple", true);
        draft.set("yarn.scheduler.fair.dynamic.max.assign", false);
    }
    let (root, count) = (draft.tree("root".to_owned()), draft.rng.u64(6..=12));
    let room = draft.add_nodes("", count);
    let is_drf = draft.chance(50);
    let queues = element(&mut draft, &root, is_drf, room);
    draft.head = format!("allocations = '''\n<allocations>\n{queues}</allocations>\n'''\n");
    draft.add_backlog(&root.leaves(), "", room);
    draft.watch(&root.leaves(), "");
    draft
}

/// `room` is the cluster's memory in GiB. Stock creates a `drf` queue only below another.
fn element(draft: &mut Draft, queue: &Queue, may_be_drf: bool, room: u64) -> String {
    let depth = queue.path.matches('.').count();
    let policy = if queue.children.is_empty() && draft.chance(25) {
        "fifo"
    } else if may_be_drf && (depth == 0 || draft.chance(75)) {
        "drf"
    } else {
        "fair"
    };
    let mut settings = vec![("schedulingPolicy", policy.to_owned())];
    let amount = |gib: u64| format!("{} mb, {gib} vcores", gib * 1024);
    if depth > 0 {
        settings.push(("weight", draft.pick(&[0.5, 1.0, 1.0, 2.0, 3.0, 5.0]).to_string()));
        let minimum = if draft.chance(30) { draft.rng.u64(2..=room / 4) } else { 0 };
        settings.push(("minResources", amount(minimum)));
        match draft.rng.u32(..100) {
            0..20 => {
                settings.push(("maxResources", amount(draft.rng.u64(minimum.max(4)..=room / 2))))
            }
            20..35 => settings.push(("maxResources", format!("{}%", draft.rng.u32(40..=60)))),
            _ => {}
        }
    }
    let indent = "  ".repeat(depth + 1);
    let mut text = format!("{indent}<queue name=\"{}\">\n", queue.name());
    for (name, value) in settings {
        text += &format!("{indent}  <{name}>{value}</{name}>\n");
    }
    for child in &queue.children {
        text += &element(draft, child, policy == "drf", room);
    }
    text + &indent + "</queue>\n"
}
