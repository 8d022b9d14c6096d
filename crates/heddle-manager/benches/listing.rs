//! CPU time for a listing of waiting applications, each with its diagnostics, on a large cluster and
//! on a tenth of it; and for one explanation on the large one.

use std::process::ExitCode;

use cpu_time::ThreadTime;
use heddle_manager::Manager;
use heddle_model::settings::{AssignmentsPerHeartbeat, ManagerSettings};
use heddle_model::*;

const APPS: [usize; 2] = [1000, 10_000];
const ROUNDS: usize = 7;
/// How much dearer a row may be in the large listing. It would be 10 if listings were quadratic.
const TARGET: f64 = 3.0;

/// The reason's code, the share for AMs, and the MiB of an AM. A node has 8 GiB.
const CASES: [(&str, f32, i64); 4] = [
    ("queue_am_share", 0.1, 4096),
    ("partition_full", 100.0, 8192),
    ("fragmented", 100.0, 7168 + 512),
    ("too_large", 100.0, 9216),
];

/// Twice as many applications as nodes, so that at least half of them wait.
fn cluster(apps: usize, am_fraction: f32, memory: i64) -> (Manager, AppId) {
    let mut settings = ManagerSettings::default();
    settings.scheduler.assignments_per_heartbeat = AssignmentsPerHeartbeat::UNLIMITED;
    settings.scheduler.minimum_allocation.memory = 512;
    settings.scheduler.largest_container.value.memory = 16_384;
    let queue = &mut settings.scheduler.root.children[0];
    queue.largest_container.value.memory = 16_384;
    queue.partitions.values_mut().for_each(|own| own.am_fraction.value = am_fraction);
    let mut manager = Manager::new(settings, Timestamp(1));
    for number in 0..apps / 2 {
        let id = NodeId { host: format!("n{number}").into(), port: 1 };
        let registration = NodeRegistration {
            id: id.clone(),
            http_port: 2,
            size: Resources::new(8192, 8),
            version: String::new(),
            label: None,
            running: Vec::new(),
            finished: Vec::new(),
            apps: Vec::new(),
            logs: Vec::new(),
            address: None,
            physical_cores: None,
        };
        manager.register_node(registration, Rack::UNMAPPED.into()).expect("it may join");
        manager.node_heartbeat(NodeHeartbeat {
            grown: Vec::new(),
            id,
            response_id: 0,
            running: Vec::new(),
            finished: Vec::new(),
            healthy: true,
            health_report: String::new(),
            label: None,
            gauges: NodeGauges::default(),
            logs: Vec::new(),
        });
    }
    let submit = |_| {
        let asks = vec![Ask::anywhere(RequestKey::default(), Resources::new(memory, 1), 1)];
        let (id, master) =
            (manager.new_app().0, Master::Managed { asks, launch: Default::default() });
        manager
            .submit(Submission::new(id, master), &Caller::without_groups("ana"))
            .expect("it is valid");
        id
    };
    let ids: Vec<AppId> = (0..apps).map(submit).collect();
    while manager.next_deadline().is_some_and(|at| at <= Moment(1)) {
        manager.run();
    }
    (manager, ids[apps - 1])
}

fn median_micros<T>(work: impl Fn() -> T) -> f64 {
    let mut times = [(); ROUNDS].map(|()| {
        let start = ThreadTime::now();
        std::hint::black_box(work());
        start.elapsed()
    });
    times.sort();
    times[ROUNDS / 2].as_secs_f64() * 1e6
}

fn main() -> ExitCode {
    let (admin, mut exit) = (Caller::without_groups("yarn"), ExitCode::SUCCESS);
    println!(
        "CPU µs, median of {ROUNDS}: a row among {} and {}, and one explanation",
        APPS[0], APPS[1]
    );
    for (code, am_fraction, memory) in CASES {
        let [(small, _), (large, one)] = APPS.map(|apps| {
            let (manager, last) = cluster(apps, am_fraction, memory);
            let explain = || manager.explain_untried(last, &admin).expect("it exists");
            assert_eq!(explain().waits[0].obstacles[0].code, code);
            (median_micros(|| manager.app_reports(&admin)) / apps as f64, median_micros(explain))
        });
        println!("{code:16} {small:8.1} {large:8.1} {one:8.0}");
        if large / small > TARGET {
            println!("the ratio is over the target of {TARGET}");
            exit = ExitCode::FAILURE;
        }
    }
    exit
}
