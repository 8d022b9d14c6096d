//! The scheduler alone: CPU time for each allocation, on a large cluster and on a tenth of it.
//!
//! Every application has a backlog, so the cluster is full once it has filled. In the churn that
//! follows, one random container ends, its node heartbeats, its application asks for another, and
//! a pass runs. All of that counts towards the cost.

use std::process::ExitCode;
use std::time::Duration;

use cpu_time::ThreadTime;
use fastrand::Rng;
use heddle_model::settings::{AssignmentsPerHeartbeat, QueueSettings, SchedulerSettings, Share};
use heddle_model::{
    AllocateRequest, AppId, Ask, Caller, Label, Master, NodeId, QueuePath, Rack, RequestKey,
    Resources, Submission,
};
use heddle_scheduler::{Allocation, AppKey, Freed, Scheduler};

const CHURN: usize = 300_000;
const ROUNDS: usize = 7;
const BACKLOG: u32 = 400;
/// How much dearer an allocation may be on the large cluster.
const TARGET: f64 = 2.0;

struct Load {
    nodes: usize,
    /// Children of a queue at each level.
    fan_out: [usize; 3],
    apps: usize,
    users: usize,
}

const SMALL: Load = Load { nodes: 500, fan_out: [4, 5, 5], apps: 200, users: 20 };
const LARGE: Load = Load { nodes: 5000, fan_out: [10, 10, 10], apps: 2000, users: 200 };

fn queue(path: QueuePath, percent: f32, below: &[usize]) -> QueueSettings {
    let mut queue = QueueSettings::new(path.clone(), Share::percent(percent));
    queue.leaf.user_limit_factor.value = Some(4.0);
    queue.leaf.minimum_user_percent.value = 50.0;
    if let [count, deeper @ ..] = below {
        let child = |n| self::queue(path.child(&format!("q{n}")), 100.0 / *count as f32, deeper);
        queue.children = (0..*count).map(child).collect();
    }
    queue
}

struct Cluster {
    scheduler: Scheduler,
    /// By number: each application's key and its ask.
    apps: Vec<(AppKey, AllocateRequest)>,
    containers: Vec<Allocation>,
}

impl Cluster {
    fn new(load: &Load, rng: &mut Rng) -> Cluster {
        let root = queue(QueuePath::root(), 100.0, &load.fan_out);
        let leaves = root.flatten().into_iter().filter(|queue| queue.is_leaf());
        let leaves: Vec<String> = leaves.map(|queue| queue.path.to_string()).collect();
        let settings = SchedulerSettings {
            root,
            assignments_per_heartbeat: AssignmentsPerHeartbeat::UNLIMITED,
            ..Default::default()
        };
        let mut scheduler = Scheduler::new(settings);
        for number in 0..load.nodes {
            let id = NodeId { host: format!("n{number}").into(), port: 1 };
            let size = Resources::new(64 * 1024, 32);
            let node = scheduler.add_node(id, Rack::UNMAPPED.into(), &Label::default(), size);
            scheduler.heartbeat(node);
        }
        let apps = (0..load.apps).map(|number| {
            let id = AppId { cluster: 1, number: number as u32 };
            let queue = leaves[number % leaves.len()].clone();
            let submission = Submission { queue, ..Submission::new(id, Master::Unmanaged) };
            let user = Caller::without_groups(format!("u{}", rng.usize(..load.users)));
            let key = scheduler.add_app(&submission, &user).expect("the queue takes it").key;
            scheduler.start_attempt(key, 1, &[]);
            let size = Resources::new(1024 * [1, 1, 2, 2, 4, 8][rng.usize(..6)], 1);
            let ask = AllocateRequest {
                asks: vec![Ask::anywhere(RequestKey::default(), size, BACKLOG)],
                ..Default::default()
            };
            scheduler.update_asks(key, &ask).expect("the ask is valid");
            (key, ask)
        });
        let apps = apps.collect();
        Cluster { scheduler, apps, containers: Vec::new() }
    }

    /// Returns how many containers it made.
    fn pass(&mut self) -> usize {
        let before = self.containers.len();
        self.scheduler.schedule(u64::MAX, &mut self.containers);
        self.containers.len() - before
    }

    fn end_one(&mut self, rng: &mut Rng) {
        let ended = self.containers.swap_remove(rng.usize(..self.containers.len()));
        let (key, ask) = &self.apps[ended.app.number as usize];
        let container = self.scheduler.release(ended.container, Freed::Now);
        self.scheduler.heartbeat(container.node);
        self.scheduler.update_asks(*key, ask).expect("the ask is valid");
    }
}

/// Nanoseconds for each allocation, in the filling and in the churn.
fn measure(load: &Load) -> [f64; 2] {
    let each = |time: Duration, count: usize| time.as_nanos() as f64 / count as f64;
    let mut rng = Rng::with_seed(1);
    let mut cluster = Cluster::new(load, &mut rng);
    let start = ThreadTime::now();
    let filled = cluster.pass();
    let filling = each(start.elapsed(), filled);

    let (start, mut made) = (ThreadTime::now(), 0);
    for _ in 0..CHURN {
        cluster.end_one(&mut rng);
        made += cluster.pass();
    }
    let churn = each(start.elapsed(), made);
    let root =
        &cluster.scheduler.reports().queue_report("root").expect("there is a root").partitions[0];
    assert!(root.used_capacity > 0.99 && made > CHURN * 9 / 10, "the cluster did not stay full");
    [filling, churn]
}

fn main() -> ExitCode {
    let rounds: Vec<[[f64; 2]; 2]> =
        (0..ROUNDS).map(|_| [measure(&SMALL), measure(&LARGE)]).collect();
    println!("CPU ns for each allocation: median (least to most) of {ROUNDS} rounds");
    println!("{:8} {:>24} {:>24} {:>6}", "", "500 nodes", "5,000 nodes", "ratio");
    let mut exit = ExitCode::SUCCESS;
    for (phase, name) in ["filling", "churn"].into_iter().enumerate() {
        let [(small, small_text), (large, large_text)] = [0, 1].map(|load| {
            let mut costs: Vec<f64> = rounds.iter().map(|round| round[load][phase]).collect();
            costs.sort_by(f64::total_cmp);
            let median = costs[ROUNDS / 2];
            (median, format!("{median:.0} ({:.0} to {:.0})", costs[0], costs[ROUNDS - 1]))
        });
        println!("{name:8} {small_text:>24} {large_text:>24} {:>6.2}", large / small);
        if large / small > TARGET {
            println!("the ratio is over the target of {TARGET}");
            exit = ExitCode::FAILURE;
        }
    }
    exit
}
