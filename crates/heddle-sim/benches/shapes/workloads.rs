//! The shapes. In each, the calls and the containers grow in step with the size `n`.

use crate::scenario::{Draft, Policy};

type Workload = fn(Policy, usize) -> Draft;

pub struct Shape {
    pub name: &'static str,
    pub draft: Workload,
    pub size: usize,
    pub policies: &'static [Policy],
}

const BOTH: &[Policy] = &[Policy::Capacity, Policy::Fair];
/// The Fair Scheduler has no labels.
const CAPACITY: &[Policy] = &[Policy::Capacity];
const AM: &str = "; am = { memory = 1024 }";

macro_rules! shapes {
    ($($draft:ident $size:literal $policies:ident,)*) => {
        &[$(Shape { name: stringify!($draft), draft: $draft, size: $size, policies: $policies }),*]
    };
}

pub const SHAPES: &[Shape] = shapes![
    plain 200 BOTH,
    every_host 500 BOTH,
    three_hosts 300 BOTH,
    one_waits_for_a_host 2000 BOTH,
    one_rack_each 500 BOTH,
    many_wait_for_hosts 200 BOTH,
    many_leaves_wait_for_hosts 200 BOTH,
    a_tenth_of_the_racks 500 BOTH,
    many_leaves 1000 BOTH,
    queue_for_each_user 300 BOTH,
    deep_tree 200 BOTH,
    nodes_come_and_go 300 BOTH,
    blocked_backlog 500 BOTH,
    running_limit 2000 BOTH,
    running_limit_of_users 1000 BOTH,
    masters_of_one_user 500 BOTH,
    many_users 300 BOTH,
    many_requests 300 BOTH,
    fits_nowhere 200 BOTH,
    two_sizes_fit_nowhere 200 BOTH,
    many_leaves_fit_nowhere 200 BOTH,
    scarce_gpus 200 BOTH,
    many_reservations 200 BOTH,
    many_labels 10 CAPACITY,
    preemption_under_a_cap 300 BOTH,
    preemption_for_many 200 BOTH,
    preemption_by_priority 200 CAPACITY,
    unmet_constraints 200 BOTH,
    many_leaves_with_unmet_constraints 200 BOTH,
    scarce_attribute 200 BOTH,
    anti_affinity 300 BOTH,
    rack_affinity 500 BOTH,
    packed 200 BOTH,
    least_used 200 BOTH,
    masters_borrow 200 CAPACITY,
];

/// Each of these is compared with itself at size 0.
pub const OVERHEADS: &[Shape] = shapes![unused_resource_type 1 BOTH, unused_labels 100 CAPACITY,];

/// The workloads in which a queue is starved until containers are preempted for it, and that queue.
pub const STARVED: [(&str, Workload, &str); 2] = [
    ("share_under_a_cap", preemption_under_a_cap, "root.p.b"),
    ("share_for_many", preemption_for_many, "root.b"),
];

fn with_leaves(policy: Policy, seconds: usize, names: &[&str]) -> Draft {
    let mut draft = Draft::new(policy, seconds);
    names.iter().for_each(|name| draft.queue(&format!("root.{name}")));
    draft
}

fn hosts(numbers: impl IntoIterator<Item = usize>) -> String {
    let names: Vec<String> = numbers.into_iter().map(|number| format!("n{}", number + 1)).collect();
    format!("; hosts = {names:?}")
}

/// Adds an application that keeps `nodes` nodes busy with short tasks.
fn churn(draft: &mut Draft, queue: &str, nodes: usize) {
    draft.app(queue, "bo", "; at = '2s'");
    draft.tasks(200 * nodes, 1, "; duration = '2s'");
}

/// Nobody names a host or waits at a limit.
fn plain(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 10, &["a"]);
    draft.nodes(n, "");
    churn(&mut draft, "a", n);
    draft
}

/// One request names every host, as Spark's does for a large input.
fn every_host(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 8, &["a"]);
    draft.racks_of_50(n);
    draft.app("a", "ana", "; at = '2s'");
    draft.tasks(4 * n, 4, &hosts(0..n));
    draft
}

/// Many requests name three hosts each, as MapReduce's do.
fn three_hosts(policy: Policy, n: usize) -> Draft {
    let (mut draft, mut rng) = (with_leaves(policy, 15, &["a"]), fastrand::Rng::with_seed(1));
    draft.racks_of_50(n);
    for _ in 0..n {
        draft.app("a", "ana", "");
        draft.tasks(
            60,
            1,
            &format!("; duration = '3s'{}", hosts([(); 3].map(|()| rng.usize(..n)))),
        );
    }
    draft
}

/// One container waits for a full host, while another queue fills the cluster.
fn one_waits_for_a_host(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 8, &["a", "b"]);
    draft.nodes(n, "; rack = '/r1'");
    draft.table("[[nodes]]; name = 's'; memory = 1024; vcores = 16; rack = '/r2'");
    draft.app("b", "ana", "; at = '1s'");
    draft.tasks(2, 1, "; hosts = ['s1']; relax_locality = false");
    draft.app("a", "ana", "; at = '3s'");
    draft.tasks(n, 1, "");
    draft
}

/// Each application keeps to a rack of its own.
fn one_rack_each(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 8, &["a"]);
    draft.racks_of_50(n);
    // Otherwise each container would wait anew, and larger clusters would grant more for each rack.
    draft.capacity("rack-locality-full-reset", false);
    for rack in 0..n / 50 {
        draft.app("a", "ana", "");
        draft.tasks(
            1000,
            4,
            &format!("; duration = '2s'; racks = ['/r{rack}']; relax_locality = false"),
        );
    }
    draft
}

/// Many applications each wait for a full host, ahead of one that churns.
fn many_wait_for_hosts(policy: Policy, n: usize) -> Draft {
    waiting_for_hosts(with_leaves(policy, 10, &["a"]), n, |_, _| "a".to_owned())
}

/// The same, but each application has a leaf of its own.
fn many_leaves_wait_for_hosts(policy: Policy, n: usize) -> Draft {
    waiting_for_hosts(with_leaves(policy, 10, &["a"]), n, own_leaf)
}

fn own_leaf(draft: &mut Draft, number: usize) -> String {
    draft.queue(&format!("root.q{number}"));
    format!("q{number}")
}

fn waiting_for_hosts(mut draft: Draft, n: usize, leaf: fn(&mut Draft, usize) -> String) -> Draft {
    draft.table(&format!("[[nodes]]; count = {n}; memory = 1024; vcores = 1; rack = '/small'"));
    draft.nodes(n / 4, "; name = 'large'; rack = '/large'");
    for host in 0..n {
        let leaf = leaf(&mut draft, host);
        draft.app(&leaf, "ana", "");
        draft.tasks(2, 1, &format!("{}; relax_locality = false", hosts([host])));
    }
    churn(&mut draft, "a", n);
    draft
}

/// One request takes only the last tenth of the racks, and the others stay empty.
fn a_tenth_of_the_racks(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 10, &["a"]);
    draft.racks_of_50(n);
    draft.capacity("rack-locality-full-reset", false);
    let racks: Vec<String> =
        (n / 50 - n.div_ceil(500)..n / 50).map(|rack| format!("/r{rack}")).collect();
    draft.app("a", "ana", "");
    draft.tasks(
        20 * n,
        1,
        &format!("; duration = '2s'; racks = {racks:?}; relax_locality = false"),
    );
    draft
}

/// Each of many leaves gains and loses its only application.
fn many_leaves(policy: Policy, n: usize) -> Draft {
    let mut draft = Draft::new(policy, 25);
    draft.nodes(n / 5, "");
    for leaf in 0..n {
        draft.queue(&format!("root.q{leaf}"));
        draft.app(&format!("q{leaf}"), "ana", &format!("{AM}; at = '{}s'", leaf % 10));
        draft.tasks(3, 1, "; duration = '4s'");
    }
    draft
}

/// Queues are made on demand.
fn queue_for_each_user(policy: Policy, n: usize) -> Draft {
    let mut draft = Draft::new(policy, 45);
    draft.dynamic_parent("root.p");
    draft.nodes(n / 10, "");
    for user in 0..n {
        let more = format!("{AM}; at = '{}s'", user % 20);
        draft.app(&format!("root.p.u{user}"), &format!("u{user}"), &more);
        draft.tasks(2, 1, "; duration = '3s'");
    }
    draft
}

/// The leaves hang from a binary tree, and each gains and loses its only application.
fn deep_tree(policy: Policy, n: usize) -> Draft {
    let mut draft = Draft::new(policy, 20);
    draft.nodes(n / 2, "");
    let mut paths = vec![String::new(), "root".to_owned()];
    for number in 2..2 * n {
        paths.push(format!("{}.q{number}", paths[number / 2]));
        draft.queue(&paths[number]);
        if number >= n {
            draft.app(&paths[number], "ana", &format!("; at = '{}s'", number % 10));
            draft.tasks(20, 1, "; duration = '3s'");
        }
    }
    draft
}

/// Nodes join and are lost one by one, under many busy queues.
fn nodes_come_and_go(policy: Policy, n: usize) -> Draft {
    let mut draft = Draft::new(policy, 15);
    draft.set("yarn.nm.liveness-monitor.expiry-interval-ms", 3000);
    (0..10).for_each(|second| draft.nodes(n / 10, &format!("; at = '{second}s'")));
    for node in (0..n).step_by(2) {
        draft.table(&format!(
            "[[events]]; at = '{}s'; lose_node = 'n{}'",
            10 * node / n + 2,
            node + 1
        ));
    }
    for leaf in 0..n / 5 {
        draft.queue(&format!("root.q{leaf}"));
        draft.app(&format!("q{leaf}"), "ana", "");
        draft.tasks(100, 4, "; duration = '3s'");
    }
    draft
}

/// Applications wait at a user's limit, or at the AMs' share, ahead of one that churns.
fn blocked_backlog(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 20, &["a"]);
    draft.capacity("root.a.user-limit-factor", 0.2);
    draft.fair("root.a", "maxAMShare", 0.01);
    draft.nodes(n / 10, "");
    let (busy, waiting, tasks) = match policy {
        Policy::Capacity => ("; at = '2s'".to_owned(), String::new(), 2000),
        Policy::Fair => (AM.to_owned(), format!("{AM}; at = '2s'"), 1),
    };
    draft.app("a", "bo", &busy);
    draft.tasks(20 * n, 1, "; duration = '2s'");
    draft.app("a", "ana", &format!("{waiting}; count = {n}"));
    draft.tasks(tasks, 1, "");
    draft
}

/// A backlog drains through a queue's limit on running applications.
fn running_limit(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 40, &["a"]);
    draft.capacity("root.a.max-parallel-apps", n / 20);
    draft.fair("root.a", "maxRunningApps", n / 20);
    draft.nodes(n / 50, "");
    draft.app("a", "ana", &format!("{AM}; count = {n}"));
    draft.tasks(1, 1, "; duration = '1s'");
    draft
}

/// The backlogs of many users drain through each user's limit on running applications.
fn running_limit_of_users(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 30, &["a"]);
    draft.capacity("user.max-parallel-apps", 1);
    draft.fair("", "userMaxAppsDefault", 1);
    draft.nodes(n / 20, "");
    for user in 0..n / 10 {
        draft.app("a", &format!("u{user}"), &format!("{AM}; count = 10"));
        draft.tasks(1, 1, "; duration = '1s'");
    }
    draft
}

/// One user's backlog drains through that user's part of the AMs' share.
fn masters_of_one_user(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 30, &["a"]);
    draft.capacity("root.a.user-limit-factor", 0.1);
    draft.fair("root.a", "maxAMShare", 0.05);
    draft.nodes(n / 10, "");
    draft.app("a", "ana", &format!("{AM}; count = {n}"));
    draft.tasks(1, 1, "; duration = '1s'");
    draft
}

/// Many users share one leaf evenly, so that most are at their limit.
fn many_users(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 12, &["a"]);
    draft.capacity("root.a.minimum-user-limit-percent", 0.01);
    draft.nodes(n / 2, "");
    for user in 0..n {
        draft.app("a", &format!("u{user}"), "");
        draft.tasks(100, 1, &format!("; duration = '{}s'", 2 + user % 3));
    }
    draft
}

/// One application has a request for each of its tasks.
fn many_requests(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 12, &["a"]);
    draft.nodes(n / 10, "");
    draft.app("a", "ana", "");
    (0..n).for_each(|n| draft.tasks(8, 1, &format!("; duration = '2s'; priority = {n}")));
    draft
}

/// Many applications wait for containers that only one full node could hold.
fn fits_nowhere(policy: Policy, n: usize) -> Draft {
    too_large(policy, n, &[32], |_, _| "a".to_owned())
}

/// The same, but each application asks for two sizes, as for its maps and its reduces.
fn two_sizes_fit_nowhere(policy: Policy, n: usize) -> Draft {
    too_large(policy, n, &[32, 24], |_, _| "a".to_owned())
}

/// The same, but each application has a leaf of its own.
fn many_leaves_fit_nowhere(policy: Policy, n: usize) -> Draft {
    too_large(policy, n, &[32], own_leaf)
}

fn too_large(
    policy: Policy,
    n: usize,
    gibs: &[usize],
    leaf: fn(&mut Draft, usize) -> String,
) -> Draft {
    let mut draft = with_leaves(policy, 10, &["a"]);
    draft.set("yarn.scheduler.maximum-allocation-mb", 32768);
    draft.nodes(n / 2, "");
    draft.table("[[nodes]]; name = 'large'; memory = 32768; vcores = 16");
    for number in 0..n {
        let leaf = leaf(&mut draft, number);
        draft.app(&leaf, "ana", "");
        gibs.iter().for_each(|&gib| draft.tasks(1, gib, ""));
    }
    churn(&mut draft, "a", n);
    draft
}

/// Many applications wait for the GPUs of a few nodes, ahead of one that needs none.
fn scarce_gpus(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 10, &["a"]);
    draft.set("yarn.resource-types", "gpu");
    draft.dominant_resources();
    draft.nodes(n / 2, "");
    draft.nodes(n / 20, "; resources = { gpu = 2 }");
    draft.app("a", "ana", &format!("; count = {n}"));
    draft.tasks(2, 1, "; duration = '3s'; resources = { gpu = 1 }");
    churn(&mut draft, "a", n);
    draft
}

/// Large containers reserve nodes on which small ones keep ending.
fn many_reservations(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 15, &["a", "b"]);
    draft.nodes(n, "");
    for seconds in 2..6 {
        draft.app("a", "bo", "");
        draft.tasks(50 * n, 2, &format!("; duration = '{seconds}s'"));
    }
    draft.app("b", "ana", &format!("; at = '2s'; count = {}", n / 4));
    draft.tasks(8, 8, "; duration = '2s'");
    draft
}

/// Each label has its own nodes and its own queue.
fn many_labels(policy: Policy, n: usize) -> Draft {
    let mut draft = Draft::new(policy, 10);
    draft.table("[labels]");
    (0..n).for_each(|label| draft.table(&format!("l{label} = 'exclusive'")));
    for label in 0..n {
        let queue = format!("root.q{label}");
        draft.queue(&queue);
        draft.capacity(&format!("{queue}.accessible-node-labels"), format!("l{label}"));
        for path in ["root", &queue] {
            draft.capacity(&format!("{path}.accessible-node-labels.l{label}.capacity"), "1w");
        }
        draft.nodes(20, &format!("; label = 'l{label}'"));
        draft.app(&queue, "ana", "");
        draft.tasks(2000, 1, &format!("; duration = '2s'; label = 'l{label}'"));
    }
    draft
}

/// Two leaves contend under their parent's maximum.
fn preemption_under_a_cap(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 50, &["p", "z", "p.a", "p.b"]);
    draft.preempt();
    draft.capacity("root.p.maximum-capacity", 90);
    draft.fair("root.p", "maxResources", "90%");
    draft.nodes(n, "");
    draft.app("root.p.a", "ana", &format!("; count = {}", n / 50));
    draft.tasks(900, 1, "");
    draft.app("root.p.b", "bo", &format!("; count = {}; at = '10s'", n / 100));
    draft.tasks(400, 1, "");
    draft
}

/// Many small applications take their queue's share back from one that has the whole cluster.
fn preemption_for_many(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 45, &["a", "b"]);
    draft.preempt();
    draft.nodes(n, "");
    draft.app("a", "ana", "");
    draft.tasks(4 * n, 4, "");
    draft.app("b", "bo", &format!("; count = {}; at = '5s'", n / 2));
    draft.tasks(4, 4, "");
    draft
}

/// The cluster has `n` resource types of its own, which no node has and nobody asks for.
fn unused_resource_type(policy: Policy, n: usize) -> Draft {
    let mut draft = plain(policy, 1000);
    draft.dominant_resources();
    if n > 0 {
        draft.set("yarn.resource-types", "gpu");
    }
    draft
}

/// The cluster has `n` labels, which no node has and nobody asks for.
fn unused_labels(policy: Policy, n: usize) -> Draft {
    let mut draft = plain(policy, 1000);
    draft.table("[labels]");
    (0..n).for_each(|label| draft.table(&format!("l{label} = 'exclusive'")));
    draft
}

/// Large containers of an urgent queue, on nodes where little is over any guarantee.
fn preemption_by_priority(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 60, &["a", "b", "c"]);
    draft.preempt();
    let prefix = "ordering-policy.priority-utilization.underutilized-preemption";
    draft.capacity(&format!("{prefix}.enabled"), true);
    draft.capacity(&format!("{prefix}.reserved-container-delay-ms"), 1000);
    draft.capacity("root.ordering-policy", "priority-utilization");
    draft.capacity("root.c.priority", 1);
    draft.capacity("root.b.disable_preemption", true);
    draft.nodes(n, "");
    draft.app("a", "ana", "");
    draft.tasks(5 * n, 1, "");
    draft.app("b", "bo", "");
    draft.tasks(11 * n, 1, "");
    draft.app("c", "cy", "; at = '5s'");
    draft.tasks(n / 4, 4, "");
    draft
}

/// Gives the latest application a task that no node meets, for want of an attribute or of a neighbour.
fn unmet(draft: &mut Draft, number: usize) {
    let constraint = if number.is_multiple_of(2) { "os=aix" } else { "in,node,all/absent" };
    draft.tasks(1, 1, &format!("; constraint = '{constraint}'"));
}

/// Applications wait with constraints, ahead of one that keeps the nodes busy.
fn unmet_constraints(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 10, &["a"]);
    draft.nodes(n, "");
    for number in 0..n {
        draft.app("a", "ana", "");
        unmet(&mut draft, number);
    }
    churn(&mut draft, "a", n);
    draft
}

fn many_leaves_with_unmet_constraints(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 10, &["a"]);
    draft.nodes(n, "");
    for number in 0..n {
        draft.queue(&format!("root.q{number}"));
        draft.app(&format!("q{number}"), "ana", "");
        unmet(&mut draft, number);
    }
    churn(&mut draft, "a", n);
    draft
}

/// Applications wait for the many nodes that have an attribute, which are full.
fn scarce_attribute(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 10, &["a"]);
    draft.nodes(n / 2, "; attributes = { disk = 'ssd' }");
    draft.nodes(n / 2, "");
    for _ in 0..n {
        draft.app("a", "ana", "");
        draft.tasks(4, 4, "; constraint = 'disk=ssd'");
    }
    churn(&mut draft, "a", n);
    draft
}

/// One task on each node at a time, each of which makes way for the next.
fn anti_affinity(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 15, &["a"]);
    draft.nodes(n, "");
    draft.app("a", "ana", "");
    draft.tasks(10 * n, 1, "; duration = '2s'; tags = ['db']; constraint = 'notin,node,db'");
    churn(&mut draft, "a", n);
    draft
}

/// One server on each rack, and short tasks that must be on a server's rack.
fn rack_affinity(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 10, &["a"]);
    draft.racks_of_50(n);
    draft.app("a", "ana", "");
    draft.tasks(100 * n, 1, "; duration = '2s'; tags = ['task']; constraint = 'in,rack,db'");
    draft.tasks(n / 100, 1, "; priority = 1; tags = ['db']; constraint = 'notin,rack,db'");
    draft
}

fn ordered(policy: Policy, n: usize, order: &str) -> Draft {
    let mut draft = plain(policy, n);
    draft.set("heddle.scheduler.node-order", order);
    draft.tasks(20 * n, 3, "; duration = '3s'; priority = -1");
    draft
}

fn packed(policy: Policy, n: usize) -> Draft {
    ordered(policy, n, "pack")
}

fn least_used(policy: Policy, n: usize) -> Draft {
    ordered(policy, n, "least-used")
}

/// The default partition is full, and AMs borrow a shared one.
fn masters_borrow(policy: Policy, n: usize) -> Draft {
    let mut draft = with_leaves(policy, 12, &["a"]);
    draft.set("yarn.resourcemanager.node-labels.am.allow-non-exclusive-allocation", true);
    draft.table("[labels]; core = 'shared'");
    draft.nodes(n, "");
    draft.nodes(n, "; label = 'core'");
    draft.app("a", "bo", "");
    draft.tasks(16 * n, 1, "");
    draft.app("a", "ana", &format!("; at = '4s'; count = {n}{AM}"));
    draft.tasks(2, 1, "");
    draft
}
