//! Plays random clusters, queue trees and workloads.
//!
//! After every step the manager audits its sums, and at every decision the scheduler checks that
//! the oracle agrees and that no node or maximum is overcommitted. This file adds what can be seen
//! from outside: no container is granted twice or lost, and no node runs more than it has.
//!
//! `HEDDLE_SEEDS` plays more than the usual number, and `HEDDLE_FIRST_SEED` starts elsewhere.

mod settings;
mod steady;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fastrand::Rng;
use heddle_manager::LaunchError;
use heddle_model::settings::Calculator;
use heddle_model::*;

use crate::cluster::{Cluster, Node, user};
use settings::*;

const STEPS: usize = 400;
const SHORT_TURN: usize = 3;
/// These reach what the usual seeds do not: a plan that lets later requests borrow a partition.
const RARE_SEEDS: [u64; 1] = [868];

struct World {
    shape: Shape,
    rng: Rng,
    cluster: Cluster,
    started_masters: BTreeSet<AttemptId>,
    /// The applications whose limit is one attempt.
    single_attempts: BTreeSet<AppId>,
    dominant: bool,
    leaves: Vec<String>,
    /// The containers that each registered AM believes that it has.
    masters: BTreeMap<AttemptId, BTreeSet<ContainerId>>,
    grants: BTreeMap<ContainerId, NodeId>,
    reservations_seen: u64,
    /// AMs that have outlived a manager, which may not know all their containers.
    survivors: BTreeSet<AttemptId>,
    adopted: usize,
    /// By the managers that have crashed.
    preempted: usize,
}

impl World {
    fn new(shape: Shape) -> World {
        let mut rng = Rng::with_seed(!shape.seed);
        let settings = settings(shape, &mut rng);
        let leaves = settings.scheduler.root.flatten().into_iter().flat_map(|queue| {
            let dynamic =
                ["x", "y"].map(|name| queue.auto_create.as_ref().map(|_| queue.path.child(name)));
            dynamic.into_iter().chain([queue.is_leaf().then(|| queue.path.clone())]).flatten()
        });
        let mut world = World {
            shape,
            rng,
            leaves: leaves.map(|path| path.to_string()).collect(),
            dominant: settings.scheduler.calculator == Calculator::Dominant,
            cluster: Cluster::new(settings),
            started_masters: BTreeSet::new(),
            single_attempts: BTreeSet::new(),
            masters: BTreeMap::new(),
            grants: BTreeMap::new(),
            reservations_seen: 0,
            survivors: BTreeSet::new(),
            adopted: 0,
            preempted: 0,
        };
        let labels = [("gpu", true), ("ssd", false)]
            .map(|(l, exclusive)| LabelInfo { label: l.into(), exclusive });
        world
            .cluster
            .manager
            .add_labels(&labels[..if shape.fair { 0 } else { 2 }], &user("yarn"))
            .unwrap();
        world.prepare_manager();
        for number in 0..world.rng.usize(2..=HOSTS) {
            let (id, rng) = (host(number), &mut world.rng);
            let size = Resources::new(pick(rng, &[2048, 4096, 8192, 12288]), rng.i64(2..=8));
            let size = size.with(2, if world.dominant { rng.i64(0..=2) } else { 0 });
            world
                .cluster
                .manager
                .assign_labels(&[(id.clone(), label(shape, rng))], &user("yarn"))
                .unwrap();
            world.cluster.nodes.insert(id.clone(), Node { size, ..Node::default() });
            world.heartbeat(&id);
        }
        world
    }

    fn prepare_manager(&mut self) {
        if self.shape.uniform {
            self.cluster.manager.check_sweeps();
        }
        if self.shape.short_turns {
            self.cluster.manager.shorten_turns(SHORT_TURN);
        }
    }

    fn step(&mut self) {
        let (admin, node) = (user("yarn"), host(self.rng.usize(..self.cluster.nodes.len())));
        let master = self.rng.choice(self.masters.keys().copied());
        let manager = &mut self.cluster.manager;
        // Refusals are as good as successes here: neither may break anything.
        match (self.rng.u32(..100), master) {
            (0..10, _) => self.submit(),
            (10..45, Some(master)) => self.allocate(master),
            (45..57, _) => self.exit_on(&node),
            (57..59, Some(master)) => manager.kill(master.app, &admin, "").unwrap(),
            (59..61, Some(master)) => {
                drop(manager.move_app(master.app, &pick(&mut self.rng, &self.leaves), &admin))
            }
            (61, Some(master)) => {
                drop(manager.set_priority(master.app, self.rng.i32(0..4), &admin))
            }
            (62, Some(master)) => {
                let (diagnostics, tracking_url) = Default::default();
                let farewell =
                    UnregisterRequest { status: FinalStatus::Succeeded, diagnostics, tracking_url };
                drop(manager.finish_master(master, farewell));
            }
            (63..65, _) => manager.refresh(settings(self.shape, &mut self.rng), &admin).unwrap(),
            (65, _) => {
                manager.assign_labels(&[(node, label(self.shape, &mut self.rng))], &admin).unwrap()
            }
            (66, _) => manager.unregister_node(&node),
            (67, _) => self.cluster.register(&node, &rack_of(&node)),
            (68, _) => self.cluster.nodes.get_mut(&node).unwrap().unhealthy = true,
            (69, _) => self.pass_time(25, Some(&node)),
            (70..78, _) => self.pass_time(1, None),
            (78, _) => self.cluster.wait(Duration::from_secs(3)),
            (79, _) => self.crash(),
            (80..84, _) if self.shape.placed => {
                let hosts = [(node.host, attributes(&mut self.rng))];
                manager.edit_attributes(AttributeEdit::Replace, &hosts, false, &admin).unwrap();
            }
            (84, _) if self.shape.placed => {
                self.cluster.register(&node, pick(&mut self.rng, &["/r0", "/r1"]))
            }
            _ => self.heartbeat(&node),
        }
        self.cluster.settle();
        self.launch_masters();
        let root = self.cluster.manager.queue_report("root").unwrap();
        self.reservations_seen +=
            root.partitions.iter().map(|partition| partition.usage.reservations).sum::<u64>();
    }

    /// All that has been said of applications and labels stands, and so do the containers of the
    /// nodes that come back.
    fn crash(&mut self) {
        // A server stores a failed launch before it answers anyone.
        self.cluster.settle();
        let admin = user("yarn");
        let known = |manager: &heddle_manager::Manager| {
            let apps = manager.app_reports(&admin).into_iter();
            let apps = apps.map(|app| {
                (
                    app.id,
                    app.queue.clone(),
                    app.priority,
                    app.attempt,
                    app.final_status,
                    app.expires,
                )
            });
            (apps.collect::<Vec<_>>(), manager.labels(), manager.host_attributes())
        };
        let before = known(&self.cluster.manager);
        let mut running: BTreeSet<ContainerId> =
            self.cluster.nodes.values().flat_map(|node| node.running.keys()).copied().collect();
        let listed = |manager: &heddle_manager::Manager, attempt: AttemptId| {
            let is_live =
                manager.app_report(attempt.app, &admin).is_ok_and(|app| !app.state.has_ended());
            manager
                .container_reports(attempt, &admin)
                .ok()
                .filter(|_| is_live)
                .unwrap_or_default()
                .into_iter()
                .map(|container| container.id)
        };
        let counted: BTreeSet<_> = self
            .masters
            .keys()
            .flat_map(|&attempt| listed(&self.cluster.manager, attempt))
            .collect();
        running.retain(|id| counted.contains(id));

        self.preempted += self.cluster.manager.preemptions(&admin).len();
        self.cluster.crash(settings(self.shape, &mut self.rng));
        self.prepare_manager();
        // A lifetime may have run out this very moment.
        let (mut after, mut before) = (known(&self.cluster.manager), before);
        for apps in [&mut before.0, &mut after.0] {
            apps.retain(|app| app.5.is_none_or(|expires| expires > self.cluster.now));
        }
        // Under Fair, the files may have made a leaf a parent while it was in use.
        for (old, new) in
            before.0.iter().zip(&mut after.0).filter(|(_, new)| new.1.as_str() == "root.recovery")
        {
            let queue = self.cluster.manager.queue_report(old.1.as_str());
            assert!(self.shape.fair && !queue.is_ok_and(|queue| queue.is_leaf));
            new.1 = old.1.clone();
        }
        assert_eq!(before, after);
        self.survivors.extend(self.masters.keys());
        if self.rng.bool() {
            for node in (0..self.cluster.nodes.len()).map(host) {
                self.cluster.register(&node, &rack_of(&node));
            }
            for id in running {
                let counted: Vec<_> = listed(&self.cluster.manager, id.attempt).collect();
                assert!(counted.is_empty() || counted.contains(&id), "{id} was not counted again");
                self.adopted += usize::from(!counted.is_empty());
            }
            self.pass_time(11, None);
        }
    }

    fn pass_time(&mut self, seconds: u32, silent: Option<&NodeId>) {
        for _ in 0..seconds {
            self.cluster.wait(Duration::from_secs(1));
            for node in (0..self.cluster.nodes.len()).map(host).filter(|node| Some(node) != silent)
            {
                self.heartbeat(&node);
            }
        }
    }

    fn heartbeat(&mut self, id: &NodeId) {
        if self.cluster.heartbeat(id).is_none() {
            self.cluster.register(id, &rack_of(id));
        }
        self.cluster.nodes.get_mut(id).unwrap().unhealthy &= self.rng.bool();
        self.launch_masters();
    }

    fn exit_on(&mut self, node: &NodeId) {
        if let Some(&id) = self.rng.choice(self.cluster.nodes[node].running.keys()) {
            self.cluster.exit(id, ExitStatus(self.rng.i32(0..2)));
        }
    }

    fn submit(&mut self) {
        let master = match self.rng.bool() {
            true => Master::Unmanaged,
            false => Master::Managed {
                asks: request(self.shape, &mut self.rng, false, 1),
                launch: LaunchContext::default(),
            },
        };
        let (unmanaged, caller) = (master == Master::Unmanaged, user(pick(&mut self.rng, &USERS)));
        let submitted = self.cluster.submit_as(&caller, master, |submission| {
            submission.queue = pick(&mut self.rng, &self.leaves);
            submission.max_attempts = self.rng.bool().then_some(1);
            self.single_attempts.extend(submission.max_attempts.map(|_| submission.id));
            submission.keeps_containers = one_in(&mut self.rng, 4);
            submission.priority = Some(self.rng.i32(0..3));
            submission.tags.extend(submission.id.number.is_multiple_of(3).then(|| "db".to_owned()));
            submission.lifetime = one_in(&mut self.rng, 10).then_some(Duration::from_secs(20));
        });
        if let (Ok(app), true) = (submitted, unmanaged) {
            self.register_master(AttemptId { app, number: 1 });
        }
    }

    fn register_master(&mut self, attempt: AttemptId) {
        if let Ok(welcome) = self.cluster.manager.register_master(attempt, Default::default()) {
            self.masters.insert(attempt, welcome.inherited.iter().map(|grant| grant.id).collect());
        }
    }

    fn launch_masters(&mut self) {
        for grant in std::mem::take(&mut self.cluster.launches) {
            let outcome = match self.rng.u8(..20) {
                0 | 1 => Err(LaunchError::Refused("no".into())),
                2 | 3 => Err(LaunchError::NotSent("no".into())),
                4 => Err(LaunchError::Unanswered("no".into())),
                _ => Ok(()),
            };
            let is_wanted = self.cluster.manager.awaits_launch(grant.id);
            let outcome =
                if is_wanted { outcome } else { Err(LaunchError::NotSent("late".into())) };
            let starts = match outcome {
                Ok(()) => true,
                Err(LaunchError::Unanswered(_)) => self.rng.bool(),
                Err(_) => false,
            };
            self.cluster.manager.master_launched(grant.id, outcome);
            if !starts {
                continue;
            }
            assert!(self.started_masters.insert(grant.id.attempt), "{} started twice", grant.id);
            let app = grant.id.app();
            assert!(
                grant.id.attempt.number == 1 || !self.single_attempts.contains(&app),
                "{app} ran twice"
            );
            self.register_master(grant.id.attempt);
            let lives =
                self.masters.get_mut(&grant.id.attempt).map(|own| own.insert(grant.id)).is_some();
            self.receive(&grant, lives);
        }
    }

    fn receive(&mut self, grant: &Grant, starts: bool) {
        assert_eq!(
            self.grants.insert(grant.id, grant.node.clone()),
            None,
            "{} came twice",
            grant.id
        );
        if starts {
            self.cluster.start(grant);
            let node = &self.cluster.nodes[&grant.node];
            let running: Resources = node.running.values().map(|container| &container.size).sum();
            let fits = if self.dominant {
                running.fits_in(&node.size)
            } else {
                running.memory <= node.size.memory
            };
            assert!(fits, "{} runs {running:?} in {:?}", grant.node, node.size);
        }
    }

    fn allocate(&mut self, attempt: AttemptId) {
        let (rng, mut call) = (&mut self.rng, AllocateRequest::default());
        if rng.bool() {
            let count = pick(rng, &[0, 1, 1, 3, 8, 20]);
            call.asks = request(self.shape, rng, self.dominant, count);
            if self.shape.placed && !one_in(rng, 3) {
                let asks = std::mem::take(&mut call.asks);
                call.scheduling_requests.push(scheduling_request(&asks[0], rng, attempt.app));
            }
        }
        call.releases.extend(self.masters[&attempt].iter().skip(1).filter(|_| one_in(rng, 8)));
        let nodes = &self.cluster.nodes;
        let running = self.masters[&attempt]
            .iter()
            .skip(1)
            .filter_map(|&id| Some((id, nodes[self.grants.get(&id)?].running.get(&id)?)));
        for (id, container) in running.filter(|_| !self.shape.uniform) {
            if one_in(rng, 8) {
                let (version, grows) = (container.version, rng.bool());
                let memory = container.size.memory + if grows { 1024 } else { -1024 };
                call.resizes.push(Resize {
                    id,
                    version,
                    grows,
                    size: container.size.clone().with(0, memory),
                });
            }
        }
        let mut some_host =
            |chances| one_in(rng, chances).then(|| Location::Host(host(rng.usize(..HOSTS)).host));
        call.blacklist_additions.extend(some_host(10));
        call.blacklist_removals.extend(some_host(3));
        let reply = match self.cluster.try_allocate(attempt, call) {
            Ok(reply) => reply,
            Err(refusal) if refusal.kind == RefusalKind::AttemptNotFound => {
                return drop(self.masters.remove(&attempt));
            }
            Err(refusal) if refusal.kind == RefusalKind::MasterNotRegistered => {
                return drop(
                    self.cluster.manager.register_master(attempt, MasterRegistration::default()),
                );
            }
            Err(_) => return,
        };
        reply.resized.iter().for_each(|resized| self.cluster.resize(&resized.grant));
        for grant in &reply.granted {
            let starts = !one_in(&mut self.rng, 15);
            self.receive(grant, starts);
        }
        let own = self.masters.get_mut(&attempt).unwrap();
        own.extend(reply.granted.iter().chain(&reply.inherited).map(|grant| grant.id));
        for container in &reply.finished {
            assert!(
                own.remove(&container.id)
                    || self.survivors.contains(&attempt)
                    || container.id.attempt != attempt,
                "{} ended twice, or was never granted",
                container.id
            );
        }
        let listed = self.cluster.manager.container_reports(attempt, &user("yarn")).unwrap();
        let listed = listed.iter().map(|container| container.id).collect();
        assert!(*own == listed || self.survivors.contains(&attempt), "{own:?} are not {listed:?}");
        let manager = &self.cluster.manager;
        crate::explain::checked(
            manager,
            manager.explain_untried(attempt.app, &user("yarn")).unwrap(),
        );
    }
}

/// Each policy in turn, and a third of each with equal containers.
fn shapes() -> impl Iterator<Item = Shape> {
    let number = |name, default| {
        std::env::var(name).map_or(default, |number: String| number.parse().unwrap())
    };
    let (first, count) = (number("HEDDLE_FIRST_SEED", 0), number("HEDDLE_SEEDS", 48));
    (first..first + count).chain(RARE_SEEDS).map(|seed| Shape {
        seed,
        fair: seed % 2 == 1,
        uniform: seed % 3 == 0,
        contended: seed % 5 < 2,
        short_turns: seed % 7 < 2,
        placed: seed % 11 < 5,
    })
}

/// Plays every seed, even after one has failed.
fn for_each_shape(mut play: impl FnMut(Shape)) {
    let mut fails = |shape: &Shape| {
        let failed = catch_unwind(AssertUnwindSafe(|| play(*shape))).is_err();
        failed.then(|| println!("that was {shape:?}")).is_some()
    };
    let failed: Vec<u64> = shapes().filter(&mut fails).map(|shape| shape.seed).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

fn play(shape: Shape) -> World {
    let mut world = World::new(shape);
    (0..STEPS).for_each(|_| world.step());
    world
}

#[test]
fn random_clusters_keep_every_invariant() {
    let mut adopted = 0;
    let (mut plays, mut grants, mut reservations, mut preemptions) = (0, 0, 0, 0);
    for_each_shape(|shape| {
        let world = play(shape);
        (plays, grants, reservations) = (
            plays + 1,
            grants + world.grants.len(),
            reservations + world.reservations_seen as usize,
        );
        adopted += world.adopted;
        preemptions += world.preempted + world.cluster.manager.preemptions(&user("yarn")).len();
    });
    let happened = grants > 30 * plays
        && reservations > 30 * plays
        && preemptions > plays / 2
        && adopted > plays;
    assert!(happened, "too little happened: {grants}, {reservations}, {preemptions} and {adopted}");
}

#[test]
fn the_same_inputs_give_the_same_containers() {
    for shape in shapes().take(6) {
        assert_eq!(play(shape).grants, play(shape).grants);
    }
}
