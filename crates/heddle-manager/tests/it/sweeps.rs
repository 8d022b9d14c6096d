//! The search for victims when it takes many turns, as it does on a large cluster.

use std::time::Duration;

use heddle_model::*;

use crate::explain::world::*;

const NODES: usize = 100;
const ON: &str = "RM.scheduler.monitor.enable = true";
const THREE: &str = "C.root.queues = a,b,c; C.root.a.capacity = 40; C.root.b.capacity = 20; \
    C.root.c.capacity = 40";
const CAPPED: &str = "C.root.queues = p,z; C.root.p.capacity = 50; C.root.z.capacity = 50; \
    C.root.p.maximum-capacity = 50; C.root.p.queues = a,b; C.root.p.a.capacity = 50; \
    C.root.p.b.capacity = 50";
/// Ten turns.
const SOON: Duration = Duration::from_millis(200);

/// Queue `b` has all that it can get of the nodes, and a round is due as soon as another asks.
fn taken(site: &[&str], work: usize) -> (World, AppId) {
    let mut world = World::new(site, &[4; NODES]);
    let hog = world.start("bo", "b", &[ask(1, 4 * NODES as u32)]);
    world.ask(hog, &[ask(1, 0)]);
    world.cluster.run_for(5);
    world.cluster.manager.shorten_turns(work);
    (world, hog)
}

fn marked(world: &mut World, app: AppId) -> usize {
    world.cluster.poll(attempt(app)).preemption.as_ref().map_or(0, |notice| notice.containers.len())
}

fn is_sweeping(world: &World) -> bool {
    world.cluster.next_deadline().is_some_and(|at| at < world.cluster.now + SOON / 2)
}

#[test]
fn victims_under_a_cap_are_not_chosen_anew_for_each_node_with_room() {
    let (mut world, hog) = taken(&[FREE, CAPPED, ON, "P.natural_termination_factor = 1"], 150);
    world.start("ana", "a", &[ask(1, 5)]);
    world.cluster.wait(SOON);
    assert_eq!(marked(&mut world, hog), 5);
}

#[test]
fn nor_are_they_when_the_pace_allows_no_more() {
    let (mut world, hog) = taken(&[FREE, CAPPED, ON, "P.natural_termination_factor = 0.01"], 150);
    world.start("ana", "a", &[ask(1, 50)]);
    world.cluster.wait(SOON);
    assert_eq!((marked(&mut world, hog), is_sweeping(&world)), (1, false));
}

#[test]
fn a_request_for_one_host_is_tried_on_no_other() {
    let (mut world, hog) = taken(&[FREE, THREE, ON], 10);
    let row = |location, relax_locality| Ask { location, relax_locality, ..ask(1, 1) };
    let rack = Location::Rack(Rack::UNMAPPED.into());
    let rows =
        [row(Location::Host("n7".into()), true), row(rack, false), row(Location::Any, false)];
    world.start("ana", "a", &rows);
    assert_eq!((marked(&mut world, hog), is_sweeping(&world)), (1, false));
}

#[test]
fn a_request_need_not_wait_for_the_end_of_a_sweep_that_began_without_it() {
    let (mut world, hog) = taken(&[FREE, THREE, ON], 10);
    let stuck = world.start("cy", "c", &[]);
    let keyed =
        |priority| Ask { key: RequestKey { priority, ..RequestKey::default() }, ..ask(1, 1) };
    let call = AllocateRequest {
        asks: (0..10).map(keyed).collect(),
        blacklist_additions: vec![Location::Rack(Rack::UNMAPPED.into())],
        ..AllocateRequest::default()
    };
    world.cluster.allocate(attempt(stuck), call);
    world.cluster.wait(SOON);
    world.start("ana", "a", &[ask(1, 1)]);
    world.cluster.wait(SOON);
    assert_eq!((marked(&mut world, hog), is_sweeping(&world)), (1, true));
}
