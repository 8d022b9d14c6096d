//! How the CPU time of a simulated run grows with its size, in workloads of many shapes.
//!
//! Each shape is played at one and at ten times its size, under both schedulers. An argument keeps
//! only the rows whose name holds it, as `hosts` or `/fair` does.

mod scenario;
mod workloads;

use cpu_time::ThreadTime;
use heddle_sim::simulate;

use scenario::{Draft, Policy};
use workloads::{OVERHEADS, SHAPES};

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

fn main() {
    let filters: Vec<String> = std::env::args().skip(1).filter(|a| !a.starts_with('-')).collect();
    let compare = |name: &str, policy: Policy, drafts: &dyn Fn() -> [Draft; 2]| {
        let name = format!("{name}/{policy:?}").to_lowercase();
        if filters.is_empty() || filters.iter().any(|filter| name.contains(filter)) {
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
}
