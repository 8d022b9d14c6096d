//! Scheduling requests and node attributes: what is placed, what is refused, and what a wait is said to be for.

use heddle_model::*;

use super::world::*;
use crate::cluster::*;

const HANDLER: &str = "RM.placement-constraints.handler = scheduler";
const PROCESSOR: &str = "RM.placement-constraints.handler = placement-processor";

fn tags(tag: &str) -> AllocationTags {
    AllocationTags::new([tag]).unwrap()
}

fn apart(tag: &str) -> Constraint {
    Constraint::Cardinality(Cardinality {
        scope: Scope::Node,
        namespace: Namespace::Own,
        tags: tags(tag),
        least: 0,
        most: Some(0),
    })
}

fn on(key: &str, value: &str) -> Constraint {
    Constraint::Attribute {
        key: AttributeKey::parse(key).unwrap(),
        values: [value.to_owned()].into(),
        is_among: true,
    }
}

fn attributes(key: &str, value: &str) -> Attributes {
    Attributes::new([(AttributeKey::parse(key).unwrap(), value)]).unwrap()
}

fn request(count: u32, constraint: Option<Constraint>) -> AllocateRequest {
    let request = SchedulingRequest {
        key: RequestKey::default(),
        size: gib(1),
        count,
        tags: tags("db"),
        constraint,
    };
    AllocateRequest { scheduling_requests: vec![request], ..Default::default() }
}

impl World {
    fn give(
        &mut self,
        edit: AttributeEdit,
        host: &str,
        attributes: Attributes,
    ) -> Result<(), Refusal> {
        let outcome = self.cluster.manager.edit_attributes(
            edit,
            &[(host.into(), attributes)],
            true,
            &user("yarn"),
        );
        self.cluster.settle();
        outcome
    }
}

#[test]
fn a_constraint_waits_for_an_attribute_then_for_room_and_then_for_another_node() {
    let mut world = World::new(&[ONE, FREE, HANDLER], &[1, 4, 4]);
    let app = world.start("ana", "a", &[]);
    world.cluster.allocate(attempt(app), request(2, Some(on("os", "bsd"))));
    let [impossible] = world.reasons(app, ["constraint_impossible"]);
    assert!(impossible.text.contains("rm.yarn.io/os is \"bsd\""), "{impossible:?}");

    world.give(AttributeEdit::Add, "n1", attributes("os", "bsd")).unwrap();
    world.after(1, app, 1);
    world.reasons(app, ["constraint_nodes_full"]);

    world.cluster.allocate(attempt(app), request(3, Some(apart("db"))));
    world.after(1, app, 3);
    world.reasons(app, ["constraint_unmet"]);
    world.add_node(gib(4), "");
    world.after(1, app, 4);
}

#[test]
fn a_constraint_that_only_a_small_node_meets_is_impossible() {
    let mut world = World::new(&[FREE, ONE, HANDLER], &[2, 8]);
    world.give(AttributeEdit::Add, "n1", attributes("os", "bsd")).unwrap();
    let app = world.start("ana", "a", &[]);
    let mut large = request(1, Some(on("os", "bsd")));
    large.scheduling_requests[0].size = gib(4);
    world.cluster.allocate(attempt(app), large);
    world.after(2, app, 0);
    let [reason] = world.reasons(app, ["constraint_impossible"]);
    assert!(reason.text.contains("No large enough node"), "{reason:#?}");
}

#[test]
fn a_constraint_that_contradicts_itself_is_impossible() {
    let near = |tag, scope| {
        let Constraint::Cardinality(apart) = apart(tag) else { unreachable!() };
        Constraint::Cardinality(Cardinality { scope, least: 1, most: None, ..apart })
    };
    let either = Constraint::Any(vec![near("web", Scope::Node), near("db", Scope::Node)]);
    for (other, code) in [
        (near("web", Scope::Node), "constraint_impossible"),
        (near("web", Scope::Rack), "constraint_unmet"),
        (either, "constraint_unmet"),
    ] {
        let mut world = World::new(&[FREE, ONE, HANDLER], &[4, 4]);
        let app = world.start("ana", "a", &[]);
        let both = Constraint::All(vec![apart("web"), other]);
        world.cluster.allocate(attempt(app), request(1, Some(both)));
        world.reasons(app, [code]);
    }
}

#[test]
fn tags_and_given_attributes_outlive_a_restart_and_reported_ones_go_with_their_node() {
    let mut world = World::new(&[ONE, FREE, HANDLER], &[4, 4]);
    let app = world.start("ana", "a", &[]);
    world.give(AttributeEdit::Add, "n2", attributes("os", "bsd")).unwrap();
    world
        .cluster
        .manager
        .report_attributes(&node("n1"), attributes("nm.yarn.io/disk", "ssd"))
        .unwrap();
    let granted = world
        .cluster
        .allocate(attempt(app), request(1, Some(on("nm.yarn.io/disk", "ssd"))))
        .granted
        .clone();
    assert_eq!((&granted[0].node, &granted[0].tags), (&node("n1"), &tags("db")));
    assert_eq!(world.cluster.manager.host_attributes().len(), 2);

    world.cluster.crash(world.site.settings());
    world.cluster.rejoin();
    world.cluster.run_for(11);
    let registered = vec![TagConstraint { tags: tags("db"), constraint: apart("db") }];
    world
        .cluster
        .manager
        .register_constrained_master(attempt(app), Default::default(), registered)
        .unwrap();
    let granted = world.cluster.allocate(attempt(app), request(2, None)).granted.clone();
    assert_eq!(Vec::from_iter(granted.iter().map(|grant| &grant.node)), [&node("n2")]);
    let report = world.cluster.manager.report_of_node(&node("n2")).unwrap();
    assert_eq!((report.attributes, report.tags), (attributes("os", "bsd"), vec![("db".into(), 1)]));

    world
        .cluster
        .manager
        .report_attributes(&node("n2"), attributes("nm.yarn.io/disk", "ssd"))
        .unwrap();
    world.cluster.manager.unregister_node(&node("n2"));
    assert_eq!(
        world.cluster.manager.host_attributes(),
        [("n2".into(), attributes("os", "bsd"))].into()
    );
}

#[test]
fn bad_edits_of_attributes_change_nothing() {
    let mut world = World::new(&[ONE, "yarn.admin.acl = ops"], &[4]);
    for (edit, host, given, words) in [
        (AttributeEdit::Add, "n9", attributes("os", "bsd"), "no node on host n9"),
        (AttributeEdit::Add, "n1", attributes("nm.yarn.io/os", "bsd"), "prefix rm.yarn.io"),
        (AttributeEdit::Remove, "n1", attributes("os", ""), "no attribute rm.yarn.io/os"),
    ] {
        assert!(world.give(edit, host, given).unwrap_err().message.contains(words), "{words}");
    }
    let (manager, good) = (&mut world.cluster.manager, ("n1".into(), attributes("os", "bsd")));
    let by_stranger = manager.edit_attributes(
        AttributeEdit::Add,
        std::slice::from_ref(&good),
        false,
        &user("bo"),
    );
    assert_eq!(by_stranger.unwrap_err().kind, RefusalKind::AccessDenied);
    let mixed = [good, ("n9".into(), attributes("os", "bsd"))];
    assert!(manager.edit_attributes(AttributeEdit::Add, &mixed, true, &user("ops")).is_err());
    assert!(manager.report_attributes(&node("n1"), attributes("os", "bsd")).is_err());
    assert!(manager.host_attributes().is_empty());
}

#[test]
fn scheduling_requests_need_a_handler_and_a_key_of_their_own() {
    let mut world = World::new(&[ONE, FREE], &[1]);
    let app = world.start("ana", "a", &[ask(1, 2)]);
    let refusal = |world: &mut World| {
        world.cluster.try_allocate(attempt(app), request(1, None)).unwrap_err().message
    };
    assert!(refusal(&mut world).contains("placement-constraints.handler"));
    world.site.set("yarn.resourcemanager.placement-constraints.handler", "scheduler");
    world.refresh();
    assert!(refusal(&mut world).contains("in use by a plain resource request"));
}

#[test]
fn the_processor_adds_requests_up_and_gives_back_only_what_waits_for_more_than_its_turn() {
    let mut world = World::new(&[ONE, PROCESSOR], &[4, 4]);
    let app = world.start("ana", "a", &[]);
    let calls = |world: &mut World| {
        Vec::from_iter((0..10).flat_map(|_| world.cluster.poll(attempt(app)).rejected.clone()))
    };
    // Each node takes one container for each heartbeat.
    for _ in 0..2 {
        world.cluster.allocate(attempt(app), request(2, None));
    }
    assert_eq!((calls(&mut world), world.has(app)), (vec![], 2));
    world.after(1, app, 4);

    let unmet = request(3, Some(apart("db")));
    world.cluster.allocate(attempt(app), unmet.clone());
    assert_eq!(
        calls(&mut world),
        [RejectedRequest { request: unmet.scheduling_requests[0].clone(), is_by_limit: false }]
    );
    assert!(!world.explain(app).is_waiting);
}
