//! Random clusters of both schedulers: every waiting request has a reason, and every fix that is shown
//! starts it within the time that it states. `HEDDLE_SEEDS=N` plays more, and prints how many waits got a fix.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use heddle_model::*;

use super::site::*;
use super::world::*;
use crate::cluster::*;

const LEAVES: [&str; 3] = ["root.a.x", "root.a.y", "root.b"];
const USERS: [&str; 3] = ["ana", "bo", "cy"];
const FAILED: &str = "fixes that did not work";

fn pick<T: Clone>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())].clone()
}

/// Each of `lines`, one time in three.
fn some(rng: &mut Rng, lines: Vec<String>) -> Vec<String> {
    lines.into_iter().filter(|_| rng.u8(..3) == 0).collect()
}

fn capacity_site(rng: &mut Rng, has_label: bool) -> Vec<String> {
    let (top, left, leaf) = (rng.u32(5..95), rng.u32(5..95), pick(rng, &LEAVES));
    let mut lines = vec![
        format!("{HALVES}; C.root.a.capacity = {top}; C.root.b.capacity = {}", 100 - top),
        format!(
            "C.root.a.queues = x,y; C.root.a.x.capacity = {left}; C.root.a.y.capacity = {}",
            100 - left
        ),
        format!("C.user-limit-factor = {}", pick(rng, &["-1", "-1", "0.5", "1", "3"])),
        format!("C.maximum-am-resource-percent = {}", pick(rng, &["0.1", "0.5", "1"])),
    ];
    let sometimes = vec![
        PACE.to_owned(),
        DOMINANT.to_owned(),
        format!("C.root.a.maximum-capacity = {}", rng.u32(top..=100)),
        format!("C.root.a.x.maximum-capacity = {}", rng.u32(left..=100)),
        format!("C.minimum-user-limit-percent = {}", pick(rng, &[10, 25, 50])),
        format!("C.{leaf}.max-parallel-apps = {}", rng.u32(1..3)),
        format!("C.{}.ordering-policy = fair", pick(rng, &LEAVES)),
        format!("C.{}.disable_preemption = true", pick(rng, &LEAVES)),
        "C.root.a.user-settings.ana.weight = 0.5".to_owned(),
        "RM.scheduler.monitor.enable = true".to_owned(),
        "P.intra-queue-preemption.enabled = true".to_owned(),
        format!("P.observe_only = {}", rng.u8(..4) == 0),
    ];
    lines.extend(some(rng, sometimes));
    if has_label {
        lines.push(
            "yarn.node-labels.enabled = true; C.root.accessible-node-labels.ssd.capacity = 100"
                .to_owned(),
        );
        let (top, left) = (pick(rng, &[0, 50, 100]), pick(rng, &[0, 50, 100]));
        let shares = [("a", top), ("b", 100 - top), ("a.x", left), ("a.y", 100 - left)];
        let shares = shares.into_iter().filter(|(path, _)| top > 0 || !path.contains('.'));
        lines.extend(shares.map(|(path, share)| {
            format!("C.root.{path}.accessible-node-labels.ssd.capacity = {share}")
        }));
    }
    lines
}

fn fair_site(rng: &mut Rng) -> Vec<String> {
    let mut lines =
        Vec::from_iter(LEAVES.map(|leaf| format!("<weight> of {leaf} = {}", rng.u32(1..9))));
    let sometimes = vec![
        FAIR_FREE.to_owned(),
        format!("<maxResources> of root.a = {}%", rng.u32(20..100)),
        format!("<maxResources> of root = {}%", rng.u32(60..=100)),
        format!(
            "<maxResources> of root.a.x = memory-mb={}, vcores={}",
            rng.u32(6144..40_000),
            rng.u32(3..20)
        ),
        format!("<minResources> of root.b = {} mb, 0 vcores", rng.u32(1000..9000)),
        format!("<queueMaxAMShareDefault> = {}", pick(rng, &["0.1", "-1"])),
        format!("<userMaxAppsDefault> = {}", rng.u32(1..4)),
        "<defaultQueueSchedulingPolicy> = drf".to_owned(),
        format!("<schedulingPolicy> of {} = fifo", pick(rng, &LEAVES)),
        format!("<allowPreemptionFrom> of {} = false", pick(rng, &LEAVES)),
        format!("F.preemption = true; <defaultFairSharePreemptionTimeout> = {}", rng.u32(1..90)),
        "F.preemption = true".to_owned(),
    ];
    lines.extend(some(rng, sometimes));
    lines.push(FAIR.to_owned());
    lines
}

/// What a random cluster has, beyond queues.
#[derive(Clone, Copy)]
struct Extras {
    label: bool,
    gpus: bool,
    constraints: bool,
}

fn send_request(world: &mut World, rng: &mut Rng, app: AppId, priority: i32, extras: Extras) {
    let (key, count) = (RequestKey { priority, id: 0 }, pick(rng, &[1, 2, 5, 30]));
    let mut size = Resources::new(1024 * pick(rng, &[1, 1, 2, 3, 6]), pick(rng, &[1, 1, 1, 3]));
    if extras.gpus && rng.u8(..3) == 0 {
        size = size.with(2, 1);
    }
    if extras.constraints && rng.bool() {
        let tags = AllocationTags::new(["db"]).unwrap();
        let apart = Cardinality {
            scope: Scope::Node,
            namespace: Namespace::Own,
            tags: tags.clone(),
            least: 0,
            most: Some(0),
        };
        let constraint = Some(Constraint::Cardinality(apart));
        return world.ask_constrained(
            app,
            SchedulingRequest { key, size, count: count.min(5), tags, constraint },
        );
    }
    let label = (extras.label && rng.u8(..4) == 0).then(|| "ssd".into());
    let whole = Ask { label, ..Ask::anywhere(key, size, count) };
    if whole.label.is_none() && rng.u8(..8) == 0 {
        let relax_locality = rng.bool();
        let row = |name: &str, relax_locality| Ask {
            location: name.into(),
            relax_locality,
            ..whole.clone()
        };
        return world.try_ask(
            app,
            &[row("n1", true), row(Rack::UNMAPPED, relax_locality), row("*", relax_locality)],
        );
    }
    world.try_ask(app, &[whole]);
}

fn cluster(rng: &mut Rng) -> (World, Vec<AppId>, Vec<String>) {
    let is_fair = rng.bool();
    let mut one_in = |n| rng.u8(..n) == 0;
    let extras = Extras {
        label: !is_fair && one_in(3),
        gpus: one_in(4),
        constraints: !is_fair && one_in(4),
    };
    let mut lines = if is_fair { fair_site(rng) } else { capacity_site(rng, extras.label) };
    lines.extend(extras.gpus.then(|| format!("yarn.resource-types = yarn.io/gpu; {DOMINANT}")));
    lines.extend(
        extras.constraints.then(|| "RM.placement-constraints.handler = scheduler".to_owned()),
    );
    // Its AMs do not heartbeat, and some fixes take longer than AMs may be silent by default.
    lines.push("yarn.am.liveness-monitor.expiry-interval-ms = 36000000".to_owned());
    let mut world = World::new(&Vec::from_iter(lines.iter().map(String::as_str)), &[]);
    if extras.label {
        world.add_label("ssd", rng.bool());
    }
    for number in 0..rng.u32(1..6) {
        let size = Resources::new(
            1024 * if number == 0 { 8 } else { pick(rng, &[4, 8, 12]) },
            pick(rng, &[4, 16]),
        );
        let gpus = if extras.gpus && (number == 0 || rng.bool()) { 2 } else { 0 };
        world
            .add_node(size.with(2, gpus), if extras.label && number % 2 == 1 { "ssd" } else { "" });
    }
    let mut apps = Vec::new();
    for _ in 0..rng.usize(2..7) {
        let (name, queue) = (pick(rng, &USERS), pick(rng, &LEAVES));
        let master =
            if rng.u8(..4) == 0 { Master::Unmanaged } else { managed(pick(rng, &[1, 1, 2])) };
        let is_unmanaged = master == Master::Unmanaged;
        let app = world.submit(name, queue, master);
        if world.cluster.manager.rejection_of(app).is_some() {
            continue;
        }
        apps.push(app);
        world.cluster.run_for(1);
        let mut started = Vec::from_iter(is_unmanaged.then_some(app));
        if is_unmanaged {
            world
                .cluster
                .manager
                .register_master(attempt(app), MasterRegistration::default())
                .unwrap();
        }
        while let Some(grant) = world.cluster.launches.first() {
            if world.cluster.manager.awaits_launch(grant.id) && grant.id.attempt.number == 1 {
                started.push(world.cluster.launch().app());
            } else {
                world.cluster.launches.remove(0);
            }
        }
        for app in started {
            (0..pick(rng, &[0, 1, 1, 1, 2]))
                .for_each(|priority| send_request(&mut world, rng, app, priority, extras));
        }
        world.cluster.run_for(pick(rng, &[0, 1, 8]));
    }
    if rng.u8(..8) == 0 {
        world.cluster.nodes.values_mut().last().unwrap().unhealthy = true;
    }
    world.cluster.run_for(pick(rng, &[1, 3, 30, 120]));
    (world, apps, lines)
}

/// Whether the request gets a container within the time stated, while victims ask for theirs again.
fn starts(mut world: World, fix: &Remedy) -> bool {
    let (result, admin) = (fix.result.as_ref().unwrap(), user("yarn"));
    let containers = |world: &World, app| {
        let all = world.cluster.manager.container_reports(
            world.cluster.manager.attempt_reports(app, &admin).unwrap().last().unwrap().id,
            &admin,
        );
        BTreeSet::from_iter(
            all.unwrap().into_iter().filter(|own| own.key == result.request).map(|own| own.id),
        )
    };
    let (had, mut victims) =
        (containers(&world, result.app), world.cluster.manager.preemptions(&admin).len());
    let app = if fix.kind == RemedyKind::Wait { result.app } else { world.carry_out(fix) };
    let has_new = |world: &World| !containers(world, app).is_subset(&had);
    let mut requests = BTreeMap::new();
    for _ in 0..result.starts_in.as_secs() {
        if has_new(&world) {
            break;
        }
        let of_app = |number| attempt(AppId { number, ..app });
        let all = (1..10).flat_map(|n| world.cluster.manager.container_reports(of_app(n), &admin));
        requests.extend(all.flatten().map(|own| (own.id, own.key)));
        world.cluster.run_for(1);
        for victim in world.cluster.manager.preemptions(&admin).split_off(victims) {
            victims += 1;
            if victim.outcome == PreemptionOutcome::Killed && !victim.is_master {
                world.ask_again(victim.container.app(), requests[&victim.container]);
            }
        }
    }
    has_new(&world)
}

fn play(seed: u64, counts: &mut BTreeMap<String, u32>) {
    let (world, apps, lines) = cluster(&mut Rng::with_seed(seed));
    let mut count = |what: String| *counts.entry(what).or_default() += 1;
    let overview = world.explain_queue("yarn", "root").unwrap();
    let mut fixes = Vec::from_iter(overview.fix);
    for explanation in apps.into_iter().map(|app| world.explain(app)) {
        for wait in explanation.waits.iter().filter(|wait| wait.request.is_some()) {
            assert!(!wait.obstacles[0].text.is_empty(), "seed {seed}");
            let has_fix = wait.reasons().any(|reason| reason.fixes().next().is_some());
            let starts = wait.outlook.as_ref().is_some_and(|own| own.kind == OutlookKind::Starts);
            count("waits".to_owned());
            count(match (starts, has_fix) {
                (true, _) => "waits that end by themselves".to_owned(),
                (false, true) => "other waits with a fix".to_owned(),
                (false, false) => format!("waits with no fix: {}", wait.obstacles[0].code),
            });
        }
        let all = explanation
            .waits
            .iter()
            .flat_map(WaitReport::reasons)
            .flat_map(|reason| reason.remedies.clone());
        fixes.extend(all.filter(|fix| fix.result.is_some()));
        let of_requests = explanation.waits.iter().filter(|wait| wait.request.is_some());
        let mut untried = of_requests
            .flat_map(WaitReport::reasons)
            .flat_map(|reason| &reason.remedies)
            .filter(|fix| fix.result.is_none());
        assert!(untried.all(|fix| fix.kind == RemedyKind::Other), "seed {seed}: {explanation:#?}");
    }
    for fix in fixes {
        count(format!("fixes of kind {}", fix.kind));
        if !starts(world.clone(), &fix) {
            let result = fix.result.unwrap();
            println!(
                "seed {seed}: {} for {} {:?}: {} {lines:?}",
                fix.text, result.app, result.request, result.text
            );
            count(FAILED.to_owned());
        }
    }
}

#[test]
fn every_wait_has_a_reason_and_every_fix_starts_it_in_the_time_stated() {
    let number =
        |name, default| std::env::var(name).map_or(default, |text: String| text.parse().unwrap());
    let (first, mut counts) = (number("HEDDLE_FIRST_SEED", 0), BTreeMap::new());
    (first..first + number("HEDDLE_SEEDS", 40)).for_each(|seed| play(seed, &mut counts));
    println!("{counts:#?}");
    assert_eq!(counts.get(FAILED), None);
    assert!(counts["other waits with a fix"] * 2 > counts["waits"], "{counts:#?}");
}
