//! The benchmark's shapes, judged by counts of the scheduler's work and by the oracle.

#[expect(dead_code, reason = "only the benchmark plays a workload for longer")]
#[path = "../benches/shapes/scenario.rs"]
mod scenario;
#[expect(dead_code, reason = "only the benchmark measures the other workloads")]
#[path = "../benches/shapes/workloads.rs"]
mod workloads;

use heddle_sim::simulate_with;

use scenario::{Draft, Policy};
use workloads::{SHAPES, Shape};

/// A size that plays quickly, but has two racks, room for an AM, or more nodes than a plan tries
/// or than a request waits for by name.
fn small(shape: &Shape) -> usize {
    match shape.name {
        "every_host"
        | "three_hosts"
        | "one_rack_each"
        | "a_tenth_of_the_racks"
        | "rack_affinity" => 100,
        "blocked_backlog" | "masters_of_one_user" | "scarce_attribute" => 100,
        "preemption_under_a_cap" | "preemption_for_many" | "preemption_by_priority" => 100,
        "many_labels" => 2,
        _ => (shape.size / 20).max(20),
    }
}

fn work(draft: &Draft) -> u64 {
    let mut work = 0;
    simulate_with(&draft.scenario(), |manager| work = manager.work_done()).unwrap();
    work
}

#[test]
fn four_times_the_load_is_at_most_six_times_the_work() {
    let mut steep = Vec::new();
    for shape in SHAPES {
        for &policy in shape.policies {
            let [once, four] = [1, 4].map(|n| work(&(shape.draft)(policy, n * small(shape))));
            if four > 6 * once {
                steep.push((shape.name, policy, once, four));
            }
        }
    }
    assert_eq!(steep, []);
}

#[test]
fn the_oracle_agrees_in_every_shape() {
    for shape in SHAPES {
        for &policy in shape.policies {
            let scenario = (shape.draft)(policy, small(shape)).scenario();
            simulate_with(&scenario, |manager| manager.check_decisions()).unwrap();
        }
    }
}

/// Short turns make these nodes as hard to search as 5,000 are.
#[test]
fn preemption_under_a_cap_takes_as_much_when_its_search_takes_many_turns() {
    let shape = SHAPES.iter().find(|shape| shape.name == "preemption_under_a_cap").unwrap();
    let scenario = (shape.draft)(Policy::Fair, 400).scenario();
    let outcome = simulate_with(&scenario, |manager| manager.shorten_turns(800)).unwrap();
    let (under_the_cap, asked_for_later) = (400 * 16 * 9 / 10, 4 * 400);
    assert_eq!(outcome.totals.containers, under_the_cap + asked_for_later);
}
