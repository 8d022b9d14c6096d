//! CPU time for one copy of a large and busy manager, which is what a snapshot costs the manager's
//! thread, and for dropping the copy, which another thread does.

use std::collections::BTreeMap;
use std::time::Duration;

use cpu_time::ThreadTime;
use heddle_manager::input::*;
use heddle_manager::{Manager, Outputs, Request};
use heddle_model::settings::{AssignmentsPerHeartbeat, ManagerSettings, QueueSettings, Share};
use heddle_model::*;

const NODES: usize = 5000;
const QUEUES: usize = 100;
const APPS: usize = 2000;
const CONTAINERS_EACH: u32 = 50;
/// Hadoop remembers so many ended applications unless it is told otherwise.
const ENDED_APPS: usize = 1000;
const ROUNDS: usize = 15;

fn call<R: Request>(manager: &mut Manager, request: R) -> R::Reply {
    manager.apply_one(manager.clock(), request, &mut Outputs::default())
}

fn heartbeat(manager: &mut Manager, id: NodeId, response_id: i32, running: Vec<ContainerId>) {
    let heartbeat = NodeHeartbeat {
        id,
        response_id,
        running,
        finished: Vec::new(),
        healthy: true,
        health_report: String::new(),
        label: None,
        gauges: NodeGauges::default(),
        logs: Vec::new(),
        grown: Vec::new(),
    };
    call(manager, Heartbeat { heartbeat });
}

fn join(manager: &mut Manager, number: usize) {
    let id = NodeId { host: format!("n{number}").into(), port: 1 };
    let node = Box::new(NodeRegistration {
        id: id.clone(),
        http_port: 2,
        size: Resources::new(32_768, 32),
        version: "3.4.2".to_owned(),
        label: None,
        running: Vec::new(),
        finished: Vec::new(),
        apps: Vec::new(),
        logs: Vec::new(),
        address: None,
        physical_cores: None,
    });
    let rack = format!("/r{}", number / 50).into();
    call(manager, RegisterNode { node, rack }).reply.expect("it may join");
    heartbeat(manager, id, 0, Vec::new());
}

fn submit(manager: &mut Manager, number: usize) -> (AppId, Caller) {
    let (id, caller) =
        (call(manager, NewApp {}).0, Caller::without_groups(format!("u{}", number % 199)));
    let queue = format!("q{}", number % QUEUES);
    let submission = Box::new(Submission { queue, ..Submission::new(id, Master::Unmanaged) });
    assert_eq!(call(manager, Submit { submission, caller: caller.clone() }), Ok(None));
    (id, caller)
}

fn cluster() -> Manager {
    let mut settings = ManagerSettings::default();
    settings.scheduler.assignments_per_heartbeat = AssignmentsPerHeartbeat::UNLIMITED;
    let queue = |number| {
        let share = Share::percent(100.0 / QUEUES as f32);
        QueueSettings::new(format!("root.q{number}").as_str().into(), share)
    };
    settings.scheduler.root.children = (0..QUEUES).map(queue).collect();
    let mut manager =
        Manager::recover(settings, Records::default(), Timestamp(1)).expect("it is new");
    (0..NODES).for_each(|number| join(&mut manager, number));
    for number in 0..ENDED_APPS {
        let (app, caller) = submit(&mut manager, number);
        call(&mut manager, Kill { app, note: String::new(), caller }).expect("it is the owner");
    }
    let mut running = BTreeMap::<NodeId, Vec<ContainerId>>::new();
    for number in 0..APPS {
        let attempt = AttemptId { app: submit(&mut manager, number).0, number: 1 };
        let registration = MasterRegistration::default();
        call(&mut manager, RegisterMaster { constraints: Vec::new(), attempt, registration })
            .expect("it is accepted");
        let ask = Ask::anywhere(RequestKey::default(), Resources::new(1024, 1), CONTAINERS_EACH);
        let request = AllocateRequest { asks: vec![ask], ..AllocateRequest::default() };
        let answer = call(&mut manager, Allocate { attempt, request }).expect("it is valid");
        assert_eq!(answer.reply.granted.len(), CONTAINERS_EACH as usize);
        for grant in &answer.reply.granted {
            running.entry(grant.node.clone()).or_default().push(grant.id);
        }
    }
    running.into_iter().for_each(|(id, running)| heartbeat(&mut manager, id, 1, running));
    manager
}

fn main() {
    let manager = cluster();
    let rounds = [(); ROUNDS].map(|()| {
        let start = ThreadTime::now();
        let copy = std::hint::black_box(manager.clone());
        let copied = start.elapsed();
        drop(copy);
        [copied, start.elapsed() - copied]
    });
    let [copying, dropping] = [0, 1].map(|step| {
        let mut times: [Duration; ROUNDS] = rounds.map(|round| round[step]);
        times.sort();
        times[ROUNDS / 2]
    });
    let containers = APPS * CONTAINERS_EACH as usize;
    println!(
        "{NODES} nodes, {containers} containers, {APPS} live applications; median of {ROUNDS}"
    );
    println!("a copy takes {copying:.1?} of CPU, and dropping it {dropping:.1?}");
}
