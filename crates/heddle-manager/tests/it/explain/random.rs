//! Random settings: a refresh accepts the advice, and following it comes to an end.

use fastrand::Rng;
use heddle_model::*;

use super::site::*;
use super::world::*;
use crate::cluster::*;

fn capacity_site(rng: &mut Rng) -> Vec<String> {
    let (top, left) = (rng.u32(5..95), rng.u32(5..95));
    let mut lines = vec![
        format!("{FREE}; {HALVES}; C.root.a.capacity = {top}; C.root.b.capacity = {}", 100 - top),
        format!(
            "C.global-queue-max-application = 99; C.root.a.queues = x,y; C.root.a.x.capacity = {left}; C.root.a.y.capacity = {}",
            100 - left
        ),
        format!("C.root.a.maximum-capacity = {}", rng.u32(top..=100)),
        format!("C.root.a.x.maximum-capacity = {}", rng.u32(1..=100)),
        format!("C.user-limit-factor = {}", ["-1", "0.3", "1", "2"][rng.usize(..4)]),
        format!("C.minimum-user-limit-percent = {}", [10, 25, 50, 100][rng.usize(..4)]),
        format!("C.maximum-am-resource-percent = 0.0{}", rng.u32(1..10)),
        format!("C.max-parallel-apps = {}", rng.u32(1..9)),
    ];
    lines.extend(rng.bool().then(|| DOMINANT.to_owned()));
    lines.extend(rng.bool().then(|| "C.root.a.user-settings.ana.weight = 0.5".to_owned()));
    lines
}

fn fair_site(rng: &mut Rng) -> Vec<String> {
    vec![
        format!("{FAIR}; {FAIR_FREE}; <weight> of root.a.y = {}", rng.u32(1..50)),
        format!("<maxResources> of root.a = {}%", rng.u32(5..100)),
        format!(
            "<maxResources> of root.a.x = {} mb, {} vcores",
            rng.u32(1..40_000),
            rng.u32(1..20)
        ),
        format!("<queueMaxAMShareDefault> = 0.0{}", rng.u32(1..10)),
        format!("<userMaxAppsDefault> = {}", rng.u32(1..5)),
        format!("<defaultQueueSchedulingPolicy> = {}", ["fair", "drf"][rng.usize(..2)]),
    ]
}

/// A cluster with room. Returns how many pieces of advice it took until nothing waited.
fn play(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let lines = if seed.is_multiple_of(3) { fair_site(&mut rng) } else { capacity_site(&mut rng) };
    let mut world =
        World::new(&Vec::from_iter(lines.iter().map(String::as_str)), &[rng.i64(100..200), 100]);
    let mut apps = Vec::new();
    for _ in 0..rng.usize(2..7) {
        let (name, queue) =
            (["ana", "bo"][rng.usize(..2)], ["root.a.x", "root.a.y"][rng.usize(..2)]);
        apps.push(world.submit(name, queue, managed(rng.i64(1..4))));
    }
    for followed in 0..40 {
        world.cluster.run_for(1);
        while !world.cluster.launches.is_empty() {
            let app = world.cluster.launch().app();
            world.ask(app, &[ask(rng.i64(1..4), rng.u32(1..8))]);
        }
        let mut waits =
            apps.iter().map(|&app| (app, world.explain(app))).filter(|(_, why)| why.is_waiting);
        let Some((app, explanation)) = waits.next() else { return followed };
        let reason = &explanation.waits[0].obstacles[0];
        let kind = reason.remedies.first().map(|remedy| remedy.kind);
        let Some(kind @ (RemedyKind::Set | RemedyKind::Refresh)) = kind else {
            panic!("seed {seed}: no setting is advised: {lines:#?} {explanation:#?}");
        };
        let (had, before) = (world.has(app), format!("{reason:#?}"));
        world.follow(app, reason, kind);
        let after = world.explain(app);
        let is_lifted = world.has(app) > had
            || after.waits[0].obstacles[0].setting != reason.setting
            || after.waits[0].obstacles[0].code != reason.code;
        assert!(is_lifted, "seed {seed}: {lines:#?} {before} {after:#?}");
    }
    panic!("seed {seed}: the advice never comes to an end");
}

/// Others have filled the cluster.
fn contend(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let is_fair = seed.is_multiple_of(2);
    let (top, left) = (rng.u32(1..100), rng.u32(1..100));
    let mut lines = match is_fair {
        true => vec![format!(
            "{FAIR}; {FAIR_FREE}; <weight> of root.b = {top}; <weight> of root.a.y = {left}; <weight> of root.a.x = 1"
        )],
        false => vec![
            format!(
                "{FREE}; {HALVES}; C.root.a.capacity = {top}; C.root.b.capacity = {}",
                100 - top
            ),
            format!(
                "C.global-queue-max-application = 99; C.root.a.queues = x,y; C.root.a.x.capacity = {left}; C.root.a.y.capacity = {}",
                100 - left
            ),
        ],
    };
    let switches = match is_fair {
        true => [
            "F.preemption = true",
            "<defaultFairSharePreemptionTimeout> = 5",
            "<allowPreemptionFrom> of root.b = false",
        ],
        false => [
            "RM.scheduler.monitor.enable = true",
            "P.observe_only = true",
            "C.root.disable_preemption = true",
        ],
    };
    lines.extend(switches.into_iter().filter(|_| rng.bool()).map(str::to_owned));
    let mut world = World::new(&Vec::from_iter(lines.iter().map(String::as_str)), &[20, 20]);
    for count in [rng.u32(0..40), 40] {
        world.start("bo", ["root.a.x", "root.a.y", "root.b"][rng.usize(..3)], &[ask(1, count)]);
    }
    let app = world.start("ana", "root.a.x", &[ask(rng.i64(1..3), 1)]);
    for _ in 0..6 {
        world.cluster.run_for(85);
        let WaitReport { mut obstacles, preemption, .. } = world.explain(app).waits.remove(0);
        let note = preemption
            .filter(|note| note.code != "preemption_no_help")
            .unwrap_or(obstacles.remove(0));
        let kinds = [RemedyKind::Set, RemedyKind::Refresh, RemedyKind::Wait, RemedyKind::AddNodes];
        match kinds.into_iter().find(|&kind| note.remedies.iter().any(|remedy| remedy.kind == kind))
        {
            _ if world.has(app) == 1 => return,
            Some(RemedyKind::Wait) => {}
            Some(kind) => world.follow(app, &note, kind),
            None => panic!("seed {seed}: no advice: {lines:#?} {:#?}", world.explain(app)),
        }
        if note.remedies[0].text.contains("even out") {
            world.cluster.run_for(300);
        }
    }
    panic!("seed {seed}: the advice never comes to an end: {lines:#?} {:#?}", world.explain(app));
}

fn seeds() -> u64 {
    std::env::var("HEDDLE_SEEDS").map_or(100, |number| number.parse().unwrap())
}

#[test]
fn following_the_advice_on_limits_lets_everything_run() {
    assert!((0..seeds()).map(play).sum::<usize>() as u64 > seeds());
}

#[test]
fn following_the_advice_on_preemption_gets_a_container() {
    (0..seeds()).for_each(contend);
}
