//! Preemption under steady demand, as AMs see it.
//!
//! Applications arrive one after another on a random cluster, and each asks again for whatever it
//! loses. The scheduler checks each plan as it is made; this checks what follows.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::*;

use super::settings::*;
use super::{World, for_each_shape};
use crate::cluster::user;

const APPS: usize = 8;
/// Seconds without a preemption that count as the end of it, and the most to wait for that.
const QUIET: u32 = 30;
const PATIENCE: u32 = 600;

struct Master {
    id: AttemptId,
    /// The request, with the count that it wants to have in all.
    asks: Vec<Ask>,
    has: BTreeMap<ContainerId, Option<Timestamp>>,
    gives_back: bool,
    last_grant: Timestamp,
    must_ask: bool,
}

struct Steady {
    world: World,
    masters: Vec<Master>,
    /// Containers that their AMs saw preempted.
    lost: Vec<ContainerId>,
}

impl Steady {
    fn arrive(&mut self) {
        let world = &mut self.world;
        let caller = user(pick(&mut world.rng, &USERS));
        let submitted =
            world.cluster.submit_as(&caller, heddle_model::Master::Unmanaged, |submission| {
                submission.queue = pick(&mut world.rng, &world.leaves);
                submission.priority = Some(world.rng.i32(0..3));
            });
        let id = AttemptId { app: submitted.unwrap(), number: 1 };
        if world.cluster.manager.register_master(id, MasterRegistration::default()).is_ok() {
            let count = pick(&mut world.rng, &[2, 5, 60, 60]);
            let asks = request(world.shape, &mut world.rng, world.dominant, count);
            let (gives_back, last_grant) = (one_in(&mut world.rng, 4), Timestamp(0));
            self.masters.push(Master {
                id,
                asks,
                has: BTreeMap::new(),
                gives_back,
                last_grant,
                must_ask: true,
            });
        }
    }

    fn second(&mut self) {
        self.world.pass_time(1, None);
        let now = self.world.cluster.now;
        for master in &mut self.masters {
            let mut call = AllocateRequest::default();
            if std::mem::take(&mut master.must_ask) {
                let count = |ask: &Ask| ask.count.saturating_sub(master.has.len() as u32);
                call.asks = master
                    .asks
                    .iter()
                    .map(|ask| Ask { count: count(ask), ..ask.clone() })
                    .collect();
            }
            call.releases.extend(
                master
                    .has
                    .iter()
                    .filter(|(_, warned)| master.gives_back && warned.is_some())
                    .map(|(id, _)| id),
            );
            let Ok(reply) = self.world.cluster.try_allocate(master.id, call) else { continue };
            for grant in &reply.granted {
                self.world.receive(grant, true);
                master.has.insert(grant.id, None);
                // What was granted while the call was on its way is not wanted twice.
                (master.last_grant, master.must_ask) = (now, true);
            }
            for container in &reply.finished {
                let warned = master.has.remove(&container.id).unwrap();
                master.must_ask = true;
                if container.exit == ExitStatus::PREEMPTED {
                    // The AM calls once a second, so it may hear of the mark that much late.
                    let warning = now.since(warned.expect("killed without warning")).as_secs() + 1;
                    assert!(warning >= WARNING.as_secs(), "{} had {warning} s", container.id);
                    assert!(container.diagnostics.contains("preempted for application_"));
                    self.lost.push(container.id);
                }
            }
            let marked = reply.preemption.as_ref().map_or(&[][..], |notice| &notice.containers);
            assert!(
                reply
                    .preemption
                    .as_ref()
                    .is_none_or(|notice| notice.strict == self.world.shape.fair)
            );
            for (id, warned) in &mut master.has {
                *warned = marked.contains(id).then_some(warned.unwrap_or(now));
            }
        }
    }

    fn preemptions(&self) -> Vec<Arc<PreemptionReport>> {
        self.world.cluster.manager.preemptions(&user("yarn"))
    }

    /// The last preemptions, and who has what.
    fn story(&self) -> String {
        let (manager, mut lines) = (&self.world.cluster.manager, Vec::new());
        for kill in self.preemptions().iter().rev().take(8).rev() {
            let PreemptionReport { time, container, node, beneficiary, reason, outcome, .. } =
                &**kill;
            let (from, to) = (container.app().number, beneficiary.number);
            lines.push(format!(
                "{} {outcome} {from} -> {to} on {node}: {reason}",
                time.0 % 1_000_000
            ));
        }
        for Master { id, asks, has, .. } in &self.masters {
            let app = manager.app_report(id.app, &user("yarn")).unwrap();
            let Ask { size, count, label, .. } = &asks[0];
            let who =
                format!("{} {} {} priority {}", id.app.number, app.queue, app.user, app.priority);
            lines.push(format!(
                "{who}: {} of {count} x {size:?} {label:?}, {} rows",
                has.len(),
                asks.len()
            ));
        }
        for queue in manager.queue_report("root").unwrap().flatten() {
            for part in queue
                .partitions
                .iter()
                .filter(|part| part.pending_containers + part.usage.containers > 0)
            {
                let QueuePartitionReport { label, guarantee, cap, usage, .. } = part;
                let (has, held) = (&usage.allocated, &usage.reserved);
                lines.push(format!(
                    "{} {label:?} has {has:?} + {held:?} of {guarantee:?} to {cap:?}",
                    queue.path
                ));
            }
        }
        let nodes = manager.node_reports().into_iter();
        lines.extend(
            nodes.map(|n| format!("{} {:?}: {:?} of {:?}", n.id, n.label, n.allocated, n.size)),
        );
        lines.join("\n")
    }

    /// What sweeps in many turns have left alone, so does one that brute force checks.
    fn check_with_whole_sweeps(&mut self) {
        let before = self.preemptions().len();
        self.world.cluster.manager.shorten_turns(usize::MAX);
        (0..QUIET / 2).for_each(|_| self.second());
        assert_eq!(self.preemptions().len(), before, "a plan was missed\n{}", self.story());
        self.world.prepare_manager();
    }

    /// Runs until nothing has been preempted for a while, and checks that no kill was in vain.
    fn settle(&mut self) {
        let (before, mut quiet, mut seconds) = (self.preemptions().len(), 0, 0);
        while quiet < QUIET {
            let so_far = self.preemptions().len();
            self.second();
            quiet = if self.preemptions().len() == so_far { quiet + 1 } else { 0 };
            seconds += 1;
            assert!(seconds < PATIENCE, "preemption does not stop\n{}", self.story());
        }
        for kill in self.preemptions()[before..]
            .iter()
            .filter(|kill| kill.outcome == PreemptionOutcome::Killed)
        {
            let beneficiary =
                self.masters.iter().find(|master| master.id.app == kill.beneficiary).unwrap();
            assert!(
                beneficiary.last_grant >= kill.time,
                "nothing came of {}\n{}",
                kill.container,
                self.story()
            );
        }
        assert_eq!(
            self.world.cluster.manager.vain_plans(),
            0,
            "a kill was in vain\n{}",
            self.story()
        );
    }
}

#[test]
fn preemption_warns_serves_its_beneficiary_is_recorded_and_stops() {
    let (mut plays, mut kills) = (0, 0);
    for_each_shape(|shape| {
        let shape = Shape { contended: true, ..shape };
        let mut steady = Steady { world: World::new(shape), masters: Vec::new(), lost: Vec::new() };
        for _ in 0..APPS {
            steady.arrive();
            steady.settle();
            if shape.short_turns && shape.uniform {
                steady.check_with_whole_sweeps();
            }
        }
        let recorded: Vec<ContainerId> =
            steady.preemptions().iter().map(|kill| kill.container).collect();
        assert!(steady.lost.iter().all(|id| recorded.contains(id)));
        (plays, kills) = (plays + 1, kills + steady.lost.len());
    });
    assert!(kills > 3 * plays, "too little happened: {kills}");
}
