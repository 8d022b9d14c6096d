//! Random settings and asks.

use std::time::Duration;

use fastrand::Rng;
use heddle_model::settings::*;
use heddle_model::*;

pub const USERS: [&str; 4] = ["ana", "bo", "cy", "dee"];
/// The default partition, an exclusive one and a shared one.
pub const LABELS: [&str; 3] = ["", "gpu", "ssd"];
pub const HOSTS: usize = 10;

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn one_in(rng: &mut Rng, chances: u32) -> bool {
    rng.u32(..chances) == 0
}

pub fn host(number: usize) -> NodeId {
    NodeId { host: format!("n{number}").into(), port: 1 }
}

pub fn rack_of(node: &NodeId) -> String {
    format!("/r{}", node.host.as_str().bytes().last().unwrap() % 3)
}

pub fn label(rng: &mut Rng) -> Label {
    if one_in(rng, 3) { pick(rng, &LABELS).into() } else { Label::default() }
}

/// What a refresh cannot change comes from `shape`, and all the rest from `rng`.
pub fn settings(shape: u64, rng: &mut Rng) -> ManagerSettings {
    let mut shape = Rng::with_seed(shape);
    let mut settings =
        ManagerSettings { label_source: LabelSource::Administrator, ..Default::default() };
    settings.node_expiry.value = Duration::from_secs(20);
    settings.master_expiry.value = Duration::from_secs(40);
    settings.container_expiry.value = Duration::from_secs(15);
    let scheduler = &mut settings.scheduler;
    if shape.bool() {
        scheduler.calculator = Calculator::Dominant;
        scheduler.resource_types =
            ResourceTypes::new([ResourceType { name: "gpu".into(), unit: "".into() }]);
    }
    scheduler.allowance =
        pick(rng, &[Allowance::UNLIMITED, Allowance::UNLIMITED, scheduler.allowance]);
    scheduler.locality = LocalityDelays {
        node: rng.i32(-1..6),
        rack: pick(rng, &[None, Some(0), Some(3)]),
        rack_resets: rng.bool(),
    };
    scheduler.trade_holds = !one_in(rng, 4);
    scheduler.legacy_queue_mode = !one_in(rng, 4);
    scheduler.max_priority = 2;
    scheduler.max_parallel_apps_per_user = one_in(rng, 4).then(|| Setting::unset("user", 3));
    scheduler.idle_queue_expiry = Some(Duration::from_secs(5));
    scheduler.largest_container.value = Resources::new(8192, 4).with(2, 2);
    scheduler.root = queue(QueuePath::root(), &mut shape, rng);
    settings
}

fn queue(path: QueuePath, shape: &mut Rng, rng: &mut Rng) -> QueueSettings {
    let mut queue = QueueSettings::new(path.clone(), Share::percent(0.0));
    for label in LABELS.map(Label::from) {
        let weight = if label.is_default() { rng.u8(1..5) } else { rng.u8(0..3) };
        let mut partition =
            PartitionSettings::new(&path, &label, Share::Uniform(Part::Weight(weight.into())));
        partition.maximum.value =
            Share::percent(pick(rng, &[100.0, 100.0, 100.0, 70.0, 45.0, 20.0]));
        partition.am_fraction.value = pick(rng, &[1.0, 1.0, 0.5, 0.1]);
        queue.partitions.insert(label, partition);
    }
    queue.accessible_labels.value = one_in(rng, 8).then(|| [Label::from("gpu")].into());
    queue.largest_container.value = Resources::new(8192, 4).with(2, 2);
    queue.child_order = pick(rng, &[ChildOrder::Utilization, ChildOrder::PriorityUtilization]);
    queue.priority = rng.i32(0..2);
    queue.max_parallel_apps = one_in(rng, 8).then(|| Setting::unset("queue", rng.u32(1..6)));
    let leaf = &mut queue.leaf;
    leaf.app_order =
        pick(rng, &[AppOrder::Fifo, AppOrder::Fair { size_based_weight: rng.clone().bool() }]);
    leaf.minimum_user_percent.value = pick(rng, &[100.0, 50.0, 10.0]);
    leaf.user_limit_factor.value = pick(rng, &[None, None, Some(1.0), Some(2.5)]);
    leaf.user_weights
        .insert(pick(rng, &USERS).into(), Setting::unset("weight", pick(rng, &[1.0, 0.5, 0.3])));

    let depth = path.as_str().matches('.').count();
    if depth == 0 || (depth < 3 && one_in(shape, 3)) {
        let names = &["a", "b", "c", "d"][..shape.usize(1..=4)];
        queue.children =
            names.iter().map(|name| self::queue(path.child(name), shape, rng)).collect();
        if one_in(shape, 4) {
            queue.auto_create = Some(AutoCreate {
                kind: AutoCreateKind::Flexible { removes_idle: true },
                max_queues: Setting::unset("max-queues", 6),
                leaves: vec![QueueSettings {
                    path: path.child("*"),
                    children: Vec::new(),
                    ..queue.clone()
                }],
                parents: Vec::new(),
            });
        }
    }
    queue
}

/// The rows of one request, as Hadoop's client would send them.
pub fn request(rng: &mut Rng, has_gpus: bool, count: u32) -> Vec<Ask> {
    let key = RequestKey { priority: rng.i32(0..3), id: 0 };
    let size = Resources::new(pick(rng, &[500, 1024, 1024, 2048, 3072, 6144]), rng.i64(1..=2));
    let size = size.with(2, (has_gpus && one_in(rng, 8)).into());
    let mut rows = vec![Ask { label: Some(label(rng)), ..Ask::anywhere(key, size, count) }];
    if one_in(rng, 4) {
        let (node, relax) = (host(rng.usize(..HOSTS)), !one_in(rng, 3));
        let row = |location, relax_locality| Ask {
            location,
            relax_locality,
            label: None,
            ..rows[0].clone()
        };
        let more = [
            row(Location::Rack(rack_of(&node).into()), relax),
            row(Location::Host(node.host), true),
        ];
        rows[0].relax_locality = relax;
        rows.extend(more);
    }
    rows
}
