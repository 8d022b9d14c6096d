//! CPU time for an explanation on 5,000 nodes with 10,000 applications, beside that for the copy of the
//! manager which it starts from, and for the manager's longest turn.

use std::path::Path;
use std::time::Duration;

use cpu_time::ThreadTime;
use heddle_config::edit::ConfCopy;
use heddle_config::{Environment, Properties};
use heddle_manager::{Fork, Manager};
use heddle_model::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const NODES: u32 = 5000;
const APPS: usize = 10_000;
const LEAVES: usize = 100;
const NODE_GIB: i64 = 64;

#[derive(Clone, Copy)]
struct Shape {
    name: &'static str,
    is_fair: bool,
    preempts: bool,
    am_share: f32,
    /// The GiB of an AM and of a task, and the tasks that each application wants.
    master: i64,
    task: i64,
    tasks: u32,
}

const FULL: Shape = Shape {
    name: "full",
    is_fair: false,
    preempts: false,
    am_share: 0.5,
    master: 2,
    task: 4,
    tasks: 20,
};
const SHAPES: [Shape; 6] = [
    FULL,
    Shape { name: "full, preempting", preempts: true, ..FULL },
    Shape { name: "full, Fair", is_fair: true, ..FULL },
    Shape { name: "full, Fair, preempting", is_fair: true, preempts: true, ..FULL },
    Shape { name: "share for AMs", am_share: 0.0002, tasks: 4, ..FULL },
    Shape { name: "deadlock", am_share: 1.0, master: 40, task: 40, tasks: 1, ..FULL },
];

fn conf(shape: Shape) -> ConfCopy {
    let (mut properties, names) =
        (Properties::new(), Vec::from_iter((0..LEAVES).map(|n| format!("q{n}"))));
    let mut set = |key: &str, value: &str| properties.set(&format!("yarn.{key}"), value, None);
    set("scheduler.maximum-allocation-mb", "65536");
    if shape.is_fair {
        set(
            "resourcemanager.scheduler.class",
            "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
        );
        set("scheduler.fair.preemption", &shape.preempts.to_string());
        set("scheduler.fair.assignmultiple", "true");
        let queues: String = names.iter().map(|name| format!("<queue name='{name}'/>")).collect();
        let text = format!(
            "<allocations><defaultFairSharePreemptionTimeout>30</defaultFairSharePreemptionTimeout>{queues}</allocations>"
        );
        properties.set_allocations(&text, Place::new(Path::new("fair-scheduler.xml"), 1));
    } else {
        set("resourcemanager.scheduler.monitor.enable", &shape.preempts.to_string());
        set("scheduler.capacity.root.queues", &names.join(","));
        set("scheduler.capacity.maximum-applications", "1000000");
        set("scheduler.capacity.user-limit-factor", "100");
        set("scheduler.capacity.maximum-am-resource-percent", &shape.am_share.to_string());
        names.iter().for_each(|name| set(&format!("scheduler.capacity.root.{name}.capacity"), "1"));
    }
    ConfCopy::new(properties.into(), &Environment::of_user("yarn"))
}

fn gib(memory: i64, count: u32) -> Ask {
    Ask::anywhere(RequestKey::default(), Resources::new(memory * 1024, 1), count)
}

/// The last leaf's applications come when the others have taken what they can. Returns the last of them.
fn cluster(shape: Shape, conf: &ConfCopy) -> (Fork, AppId) {
    let mut fork =
        Manager::new(conf.settings_with(&[]).expect("it is valid"), Timestamp(1)).into_fork();
    fork.add_nodes(NODES, &Resources::new(NODE_GIB * 1024, 32), &Label::default());
    let submit = |fork: &mut Fork, number: usize, leaf: usize| {
        let master =
            Master::Managed { asks: vec![gib(shape.master, 1)], launch: LaunchContext::default() };
        let submission =
            |id| Submission { queue: format!("root.q{leaf}"), ..Submission::new(id, master) };
        fork.submit(submission, &Caller::without_groups(format!("user{}", number % 700)))
            .expect("it is valid")
    };
    let late = APPS / LEAVES;
    for number in 0..APPS - late {
        submit(&mut fork, number, number % (LEAVES - 1));
    }
    fork.play(u64::MAX, |fork| fork.elapsed().as_secs() > 5);
    for app in Vec::from_iter(fork.granted().iter().map(|grant| grant.app)) {
        fork.ask(app, gib(shape.task, shape.tasks)).expect("it is valid");
    }
    fork.play(u64::MAX, |fork| fork.elapsed().as_secs() > 30);
    let last = (0..late)
        .map(|number| submit(&mut fork, number, LEAVES - 1))
        .last()
        .expect("there are some");
    let end = fork.elapsed();
    fork.play(u64::MAX, |fork| fork.elapsed() > end);
    (fork.manager().fork(), last)
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = ThreadTime::now();
    (work(), start.elapsed())
}

/// A turn that uses up its budget, as one does when many AMs ask at once.
fn full_turn(cluster: &Fork) -> Duration {
    let mut fork = cluster.clone();
    let running = fork
        .manager()
        .standings()
        .into_iter()
        .filter(|app| app.request.as_ref().is_none_or(|own| !own.is_master));
    running.step_by(2).for_each(|app| fork.end_app(app.info.id));
    fork.vary(1);
    fork.add_nodes(NODES, &Resources::new(NODE_GIB * 1024, 32), &Label::default());
    let mut manager = fork.manager().clone();
    timed(|| manager.run()).1
}

fn main() {
    let admin = Caller::without_groups("yarn");
    println!("CPU ms                  copy  turn  one application  the cluster");
    for shape in SHAPES {
        let conf = conf(shape);
        let (cluster, app) = cluster(shape, &conf);
        let copy =
            (0..5).map(|_| timed(|| cluster.manager().clone()).1).min().expect("there are five");
        let (one, of_app) =
            timed(|| heddle_advice::explain(&cluster, &conf, app, &admin).expect("it exists"));
        let (all, of_all) = timed(|| {
            heddle_advice::explain_queue(&cluster, &conf, "root", &admin).expect("it exists")
        });
        let [copy, turn, of_app, of_all] =
            [copy, full_turn(&cluster), of_app, of_all].map(|time| time.as_secs_f64() * 1e3);
        let wait = &one.waits[0];
        let fixes = Vec::from_iter(
            wait.reasons().flat_map(|reason| &reason.remedies).map(|fix| fix.kind.as_str()),
        );
        let codes = Vec::from_iter(wait.reasons().map(|reason| &*reason.code));
        let (outlook, best) =
            (wait.outlook.as_ref().map(|own| own.kind), all.fix.map(|fix| fix.kind));
        println!(
            "{:22} {copy:5.1} {turn:5.1} {of_app:16.0} {of_all:12.0}   {codes:?} {outlook:?} {fixes:?} {best:?}",
            shape.name
        );
    }
}
