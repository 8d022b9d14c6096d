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

pub fn label(shape: Shape, rng: &mut Rng) -> Label {
    if !shape.fair && one_in(rng, if shape.contended { 6 } else { 3 }) {
        pick(rng, &LABELS).into()
    } else {
        Label::default()
    }
}

/// What stays the same through one play.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub seed: u64,
    pub fair: bool,
    /// Whether every container is of one size.
    pub uniform: bool,
    /// Whether preemption is on, with few of the limits that would leave room idle.
    pub contended: bool,
    /// Whether a search for victims takes many turns, with anything happening between them.
    pub short_turns: bool,
    /// Whether there are placement constraints, AMs that borrow, other orders of nodes, and preemption by priority.
    pub placed: bool,
}

/// How long an AM is warned before a kill.
pub const WARNING: Duration = Duration::from_secs(3);

fn capacity_preemption(rng: &mut Rng) -> CapacityPreemption {
    let mut settings = CapacityPreemption {
        interval: Duration::from_secs(1),
        wait_before_kill: WARNING,
        balance_wait: WARNING * 2,
        termination_factor: pick(rng, &[0.2, 1.0]),
        ..CapacityPreemption::default()
    };
    settings.enabled.value = !one_in(rng, 6);
    settings.observe_only.value = one_in(rng, 10);
    settings.budget.value = pick(rng, &[0.1, 1.0]);
    settings.dead_zone.value = pick(rng, &[0.0, 0.1]);
    settings.balance.value = one_in(rng, 3);
    settings.intra_queue.enabled.value = rng.bool();
    settings.intra_queue.priority_first = rng.bool();
    settings
}

fn fair_settings(rng: &mut Rng) -> FairSettings {
    let mut settings = FairSettings {
        size_based_weight: one_in(rng, 4),
        dynamic_max_assign: one_in(rng, 4),
        locality_rounds: rng.bool().then_some((0.5, 0.5)),
        reservable_nodes: pick(rng, &[0.05, 0.5]),
        ..FairSettings::default()
    };
    settings.dynamic_queue.fair.am_share.value = None;
    settings.preemption.enabled.value = !one_in(rng, 6);
    settings.preemption.wait_before_kill = WARNING;
    settings.preemption.utilization_threshold.value = pick(rng, &[0.0, 0.8]);
    settings.preemption.masters.value = rng.bool();
    settings
}

fn fair_queue(rng: &mut Rng, is_leaf: bool) -> FairQueue {
    let mut queue = FairQueue::default();
    queue.weight.value = pick(rng, &[1.0, 1.0, 2.0, 5.0, 0.0]);
    queue.policy = pick(
        rng,
        &[FairPolicy::Fair, FairPolicy::Drf, FairPolicy::Fifo][..2 + usize::from(is_leaf)],
    );
    queue.am_share.value = pick(rng, &[None, Some(1.0), Some(0.5)]);
    if one_in(rng, 3) {
        queue.minimum.value = Resources::new(1024 * rng.i64(0..12), rng.i64(0..4));
    }
    let absolute = Share::Each(vec![
        Part::Absolute(1024 * rng.i64(4..20)),
        FairQueue::UNLIMITED,
        Part::Absolute(2),
    ]);
    queue.maximum.value =
        pick(rng, &[None, None, None, Some(Share::percent(60.0)), Some(absolute)]);
    queue
}

/// What a refresh cannot change comes from `shape`, and all the rest from `rng`.
pub fn settings(
    Shape { seed, fair, contended, placed, .. }: Shape,
    rng: &mut Rng,
) -> ManagerSettings {
    let mut shape = Rng::with_seed(seed);
    let mut settings =
        ManagerSettings { label_source: LabelSource::Administrator, ..Default::default() };
    settings.node_expiry.value = Duration::from_secs(20);
    settings.master_expiry.value = Duration::from_secs(40);
    settings.container_expiry.value = Duration::from_secs(15);
    let scheduler = &mut settings.scheduler;
    scheduler.preemption = capacity_preemption(rng);
    scheduler.fair = fair.then(|| Box::new(fair_settings(rng)));
    if shape.bool() || fair {
        scheduler.calculator = Calculator::Dominant;
        scheduler.resource_types =
            ResourceTypes::new([ResourceType { name: "gpu".into(), unit: "".into() }]);
    }
    scheduler.assignments_per_heartbeat = pick(
        rng,
        &[
            AssignmentsPerHeartbeat::UNLIMITED,
            AssignmentsPerHeartbeat::UNLIMITED,
            scheduler.assignments_per_heartbeat,
        ],
    );
    scheduler.locality = LocalityDelays {
        node: rng.i32(-1..6),
        rack: pick(rng, &[None, Some(0), Some(3)]),
        rack_resets: rng.bool(),
    };
    scheduler.reservations_continue_looking = !one_in(rng, 4);
    scheduler.legacy_queue_mode = !one_in(rng, 4);
    scheduler.max_priority = 2;
    scheduler.max_parallel_apps_per_user = one_in(rng, 4).then(|| Setting::unset("user", 3));
    scheduler.idle_queue_expiry = Some(Duration::from_secs(5));
    scheduler.largest_container.value = Resources::new(8192, 4).with(2, 2);
    scheduler.root = queue(QueuePath::root(), &mut shape, rng);
    if placed {
        scheduler.constraint_handler.value = pick(
            rng,
            &[
                ConstraintHandler::Scheduler,
                ConstraintHandler::Scheduler,
                ConstraintHandler::Processor { calls: 3 },
            ],
        );
        scheduler.node_order =
            pick(rng, &[NodeOrder::Spread, NodeOrder::LeastUsed, NodeOrder::Pack]);
        scheduler.masters_borrow.value = rng.bool();
        scheduler.preemption.by_priority.value = rng.bool();
        scheduler.preemption.priority_delay.value = Duration::from_secs(rng.u64(..3));
    }
    if contended {
        scheduler.preemption.enabled.value = true;
        scheduler.fair.iter_mut().for_each(|fair| fair.preemption.enabled.value = true);
        loosen(&mut scheduler.root, rng);
    }
    settings
}

fn loosen(queue: &mut QueueSettings, rng: &mut Rng) {
    let is_root = queue.path.parent().is_none();
    if is_root || !one_in(rng, 4) {
        for partition in queue.partitions.values_mut() {
            (partition.maximum.value, partition.am_fraction.value) = (Share::percent(100.0), 1.0);
        }
        (queue.leaf.user_limit_factor.value, queue.fair.maximum.value) = (None, None);
        (queue.max_parallel_apps, queue.preemption.preemptable.value) = (None, true);
    }
    queue.children.iter_mut().for_each(|child| loosen(child, rng));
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
    queue.accessible_labels.value = one_in(rng, 8).then(|| Shared::from_iter([Label::from("gpu")]));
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
        let names = &["a", "b", "c", "d"][..shape.usize(if depth == 0 { 2 } else { 1 }..=4)];
        queue.children =
            names.iter().map(|name| self::queue(path.child(name), shape, rng)).collect();
        if one_in(shape, 4) {
            queue.auto_create = Some(Shared::from(AutoCreate {
                kind: AutoCreateKind::Flexible { removes_idle: true },
                max_queues: Setting::unset("max-queues", 6),
                leaves: vec![QueueSettings {
                    path: path.child("*"),
                    children: Vec::new(),
                    ..queue.clone()
                }],
                parents: Vec::new(),
            }));
        }
    }
    queue.fair = fair_queue(rng, queue.children.is_empty()).into();
    let timeout = |rng: &mut Rng| (!one_in(rng, 4)).then(|| Duration::from_secs(rng.u64(0..3)));
    let preemption = &mut queue.preemption;
    preemption.preemptable.value = !one_in(rng, 8);
    preemption.up_to_minimum_user_limit.value = one_in(rng, 4);
    (preemption.min_share_timeout.value, preemption.fair_share_timeout.value) =
        (timeout(rng), timeout(rng));
    preemption.fair_share_threshold.value = pick(rng, &[0.5, 1.0]);
    queue
}

/// The rows of one request, as Hadoop's client would send them.
pub fn request(shape: Shape, rng: &mut Rng, has_gpus: bool, count: u32) -> Vec<Ask> {
    let key = RequestKey { priority: rng.i32(0..3), id: 0 };
    let size = Resources::new(pick(rng, &[500, 1024, 1024, 2048, 3072, 6144]), rng.i64(1..=2));
    let size = size.with(2, (has_gpus && one_in(rng, 8)).into());
    let size = if shape.uniform { Resources::new(1024, 1) } else { size };
    let mut rows = vec![Ask { label: Some(label(shape, rng)), ..Ask::anywhere(key, size, count) }];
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

const TAGS: [&str; 3] = ["a", "b", "c"];
const SYSTEMS: [&str; 3] = ["aix", "bsd", "linux"];

pub fn attributes(rng: &mut Rng) -> Attributes {
    let os = (!one_in(rng, 4)).then(|| (AttributeKey::parse("os").unwrap(), pick(rng, &SYSTEMS)));
    Attributes::new(os).unwrap()
}

fn tags(rng: &mut Rng) -> AllocationTags {
    AllocationTags::new((0..pick(rng, &[0, 1, 1, 1, 2])).map(|_| pick(rng, &TAGS))).unwrap()
}

fn constraint(rng: &mut Rng, app: AppId) -> Constraint {
    match rng.u8(..10) {
        0 => Constraint::All(vec![constraint(rng, app), constraint(rng, app)]),
        1 => Constraint::Any(vec![constraint(rng, app), constraint(rng, app)]),
        2 | 3 => {
            let (key, values) =
                (AttributeKey::parse("os").unwrap(), [pick(rng, &SYSTEMS).to_owned()].into());
            Constraint::Attribute { key, values, is_among: !one_in(rng, 3) }
        }
        _ => {
            let (least, most) =
                pick(rng, &[(0, Some(0)), (0, Some(0)), (0, Some(2)), (1, None), (1, Some(3))]);
            let other = Namespace::App(AppId { number: rng.u32(1..=app.number), ..app });
            let namespaces = [
                Namespace::Own,
                Namespace::Own,
                Namespace::Others,
                Namespace::All,
                Namespace::Tagged("db".into()),
                other,
            ];
            let scope = pick(rng, &[Scope::Node, Scope::Node, Scope::Rack]);
            Constraint::Cardinality(Cardinality {
                scope,
                namespace: pick(rng, &namespaces),
                tags: tags(rng),
                least,
                most,
            })
        }
    }
}

/// The size and the label are those of `ask`.
pub fn scheduling_request(ask: &Ask, rng: &mut Rng, app: AppId) -> SchedulingRequest {
    let own = (!one_in(rng, 4)).then(|| constraint(rng, app));
    let partition =
        ask.label.clone().filter(|label| !label.is_default()).map(Constraint::Partition);
    SchedulingRequest {
        key: RequestKey { id: rng.i64(1..3), ..ask.key },
        size: ask.size.clone(),
        count: ask.count,
        tags: tags(rng),
        constraint: Constraint::all(own.into_iter().chain(partition)),
    }
}
