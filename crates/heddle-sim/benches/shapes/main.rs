//! How the CPU time of a simulated run grows with its size, in workloads of many shapes.
//!
//! Each shape is played at one and at ten times its size, under both schedulers. An argument keeps
//! only the rows whose name holds it, as `hosts` or `/fair` does.

mod scenario;
mod workloads;

use cpu_time::ThreadTime;
use heddle_sim::{simulate, simulate_with};

use scenario::{Draft, Policy};
use workloads::{OVERHEADS, SHAPES, STARVED};

/// The allocator is the one that the server uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The least of this many runs counts, since noise only adds. A slow run is not repeated.
const RUNS: usize = 3;
const SLOW_SECONDS: f64 = 1.0;

/// Seconds of CPU, and the containers that were granted.
fn play(draft: &Draft) -> (f64, u64) {
    let (scenario, mut least, mut containers) = (draft.scenario(), f64::INFINITY, 0);
    for _ in 0..RUNS {
        let start = ThreadTime::now();
        containers = simulate(&scenario).expect("the scenario plays").totals.containers;
        least = least.min(start.elapsed().as_secs_f64());
        if least > SLOW_SECONDS {
            break;
        }
    }
    (least, containers)
}

/// The virtual second in which a queue gains its last container, and how many it then has.
fn time_to_share(draft: &Draft, queue: &str) -> (u64, u64) {
    let (mut start, mut second, mut last_gain) = (None, 0, (0, 0));
    let outcome = simulate_with(&draft.scenario(), |manager| {
        let now = manager.clock().moment;
        let elapsed = now.since(*start.get_or_insert(now)).as_secs();
        if std::mem::replace(&mut second, elapsed) < elapsed {
            let report = manager.queue_report(queue).expect("the queue is declared");
            let containers = report.partitions[0].usage.containers;
            if containers > last_gain.1 {
                last_gain = (elapsed, containers);
            }
        }
    });
    outcome.expect("the scenario plays");
    last_gain
}

fn main() {
    let filters: Vec<String> = std::env::args().skip(1).filter(|a| !a.starts_with('-')).collect();
    let row = |name: &str, policy: Policy| {
        let name = format!("{name}/{policy:?}").to_lowercase();
        (filters.is_empty() || filters.iter().any(|filter| name.contains(filter))).then_some(name)
    };
    let compare = |name: &str, policy: Policy, drafts: &dyn Fn() -> [Draft; 2]| {
        if let Some(name) = row(name, policy) {
            let [(first, few), (second, many)] = drafts().map(|draft| play(&draft));
            let times = second / first;
            println!(
                "{name:36} {first:7.3} s {second:7.3} s {times:6.2} times, for {few} and {many} containers"
            );
        }
    };
    println!("At one and at ten times the size:");
    for shape in SHAPES {
        for &policy in shape.policies {
            let drafts = || [1, 10].map(|times| (shape.draft)(policy, times * shape.size));
            compare(shape.name, policy, &drafts);
        }
    }
    println!("Without and with something that nobody uses:");
    for shape in OVERHEADS {
        for &policy in shape.policies {
            compare(shape.name, policy, &|| [0, shape.size].map(|n| (shape.draft)(policy, n)));
        }
    }
    println!(
        "Virtual time until preemption has given a queue its share, on 500 and on 5,000 nodes:"
    );
    for (name, draft, queue) in STARVED {
        for policy in [Policy::Capacity, Policy::Fair] {
            let Some(name) = row(name, policy) else { continue };
            let [(first, few), (second, many)] =
                [500, 5000].map(|nodes| time_to_share(&draft(policy, nodes).lasting(400), queue));
            println!("{name:36} {first:7} s {second:7} s, for {few} and {many} containers");
        }
    }
}
