//! A cluster whose operator and users do just what an explanation tells them.

use std::collections::BTreeMap;

use heddle_model::*;

use super::site::Site;
use crate::cluster::*;

/// Takes the limits on pace, users and AMs out of the way.
pub const FREE: &str = "C.per-node-heartbeat.maximum-offswitch-assignments = 100; \
    C.user-limit-factor = -1; C.maximum-am-resource-percent = 1";
pub const PACE: &str = "C.per-node-heartbeat.maximum-offswitch-assignments = 100";
pub const FAIR_FREE: &str = "F.assignmultiple = true; F.dynamic.max.assign = false";
pub const ONE: &str = "C.root.queues = a; C.root.a.capacity = 100";
pub const HALVES: &str = "C.root.queues = a,b; C.root.a.capacity = 50; C.root.b.capacity = 50";

#[derive(Clone)]
pub struct World {
    pub cluster: Cluster,
    pub site: Site,
    /// The last row for `*` of each request, and the last form of each scheduling request.
    asked: BTreeMap<(AppId, RequestKey), Ask>,
    constrained: BTreeMap<(AppId, RequestKey), SchedulingRequest>,
}

pub fn ask(memory: i64, count: u32) -> Ask {
    Ask::anywhere(RequestKey::default(), gib(memory), count)
}

pub fn attempt(app: AppId) -> AttemptId {
    AttemptId { app, number: 1 }
}

impl World {
    /// Nodes of these sizes in GiB, with 64 vcores each.
    pub fn new(lines: &[&str], sizes: &[i64]) -> World {
        World::on(Site::of(lines), sizes)
    }

    pub fn on(site: Site, sizes: &[i64]) -> World {
        let mut world = World {
            cluster: Cluster::new(site.settings()),
            site,
            asked: BTreeMap::new(),
            constrained: BTreeMap::new(),
        };
        for memory in sizes {
            world.add_node(Resources::new(1024 * memory, 64), "");
        }
        world
    }

    pub fn add_label(&mut self, label: &str, exclusive: bool) {
        let label = LabelInfo { label: label.into(), exclusive };
        self.cluster.manager.add_labels(&[label], &user("yarn")).unwrap();
    }

    pub fn add_node(&mut self, size: Resources, label: &str) {
        let id = node(&format!("n{}", self.cluster.nodes.len() + 1));
        if !label.is_empty() {
            self.cluster
                .manager
                .assign_labels(&[(id.clone(), label.into())], &user("yarn"))
                .unwrap();
        }
        self.cluster.nodes.insert(id.clone(), Node { size, ..Node::default() });
        self.cluster.register(&id, Rack::UNMAPPED);
        self.cluster.heartbeat(&id);
    }

    pub fn submit(&mut self, name: &str, queue: &str, master: Master) -> AppId {
        let edit = |submission: &mut Submission| submission.queue = queue.to_owned();
        self.cluster.submit_as(&user(name), master, edit).unwrap()
    }

    /// An application with an unmanaged AM, which sends these asks.
    pub fn start(&mut self, name: &str, queue: &str, asks: &[Ask]) -> AppId {
        let app = self.submit(name, queue, Master::Unmanaged);
        self.cluster.manager.register_master(attempt(app), MasterRegistration::default()).unwrap();
        self.ask(app, asks);
        app
    }

    /// An application whose AM of 1 GiB is running.
    pub fn launch(&mut self, name: &str, queue: &str) -> AppId {
        self.submit(name, queue, managed(1));
        self.cluster.launch().app()
    }

    pub fn ask(&mut self, app: AppId, asks: &[Ask]) {
        self.asked.extend(asks.iter().map(|ask| ((app, ask.key), ask.clone())));
        self.cluster
            .allocate(attempt(app), AllocateRequest { asks: asks.to_vec(), ..Default::default() });
    }

    /// As [`World::ask`], for asks that may be refused.
    pub fn try_ask(&mut self, app: AppId, asks: &[Ask]) {
        let request = AllocateRequest { asks: asks.to_vec(), ..Default::default() };
        if self.clone().cluster.try_allocate(attempt(app), request).is_ok() {
            self.ask(app, asks);
        }
    }

    pub fn ask_constrained(&mut self, app: AppId, request: SchedulingRequest) {
        self.constrained.insert((app, request.key), request.clone());
        let request = AllocateRequest { scheduling_requests: vec![request], ..Default::default() };
        self.cluster.allocate(attempt(app), request);
    }

    /// Asks again for a container, as an AM does that has lost one.
    pub fn ask_again(&mut self, app: AppId, key: RequestKey) {
        let count = self.cluster.manager.pending(app, key) + 1;
        let asks = self.asked.get(&(app, key)).map(|ask| Ask { count, ..ask.clone() });
        let constrained = self.constrained.get(&(app, key));
        let request = AllocateRequest {
            asks: Vec::from_iter(asks),
            scheduling_requests: Vec::from_iter(
                constrained.map(|old| SchedulingRequest { count, ..old.clone() }),
            ),
            ..Default::default()
        };
        // Its AM may be lost too.
        let _ = self.cluster.try_allocate(attempt(app), request);
    }

    pub fn release(&mut self, app: AppId, count: usize) {
        let all = self.cluster.manager.container_reports(attempt(app), &user("yarn")).unwrap();
        self.cluster
            .allocate(attempt(app), releases(all.iter().take(count).map(|c| c.id).collect()));
        self.cluster.run_for(1);
    }

    pub fn has(&self, app: AppId) -> u64 {
        self.cluster.manager.app_report(app, &user("yarn")).unwrap().usage.containers
    }

    /// Checks that `app` has just `containers`, and still has after this long.
    #[track_caller]
    pub fn after(&mut self, seconds: u64, app: AppId, containers: u64) {
        self.cluster.run_for(seconds);
        assert_eq!(self.has(app), containers, "{:#?}", self.explain(app));
    }

    pub fn explain(&self, app: AppId) -> Explanation {
        super::checked(&self.cluster.manager, self.explain_to("yarn", app).unwrap())
    }

    pub fn explain_to(&self, name: &str, app: AppId) -> Result<Explanation, Refusal> {
        heddle_advice::explain(&self.cluster.manager.fork(), &self.site.copy(), app, &user(name))
    }

    pub fn explain_queue(&self, name: &str, queue: &str) -> Result<QueueExplanation, Refusal> {
        heddle_advice::explain_queue(
            &self.cluster.manager.fork(),
            &self.site.copy(),
            queue,
            &user(name),
        )
    }

    /// The reasons of its most urgent request, which must be these.
    #[track_caller]
    pub fn reasons<const N: usize>(&self, app: AppId, codes: [&str; N]) -> [Obstacle; N] {
        let reasons = self.explain(app).waits.remove(0).obstacles;
        assert_eq!(
            reasons.iter().map(|reason| &reason.code).collect::<Vec<_>>(),
            codes,
            "{reasons:#?}"
        );
        reasons.try_into().unwrap()
    }

    #[track_caller]
    pub fn preemption(&self, app: AppId, code: &str) -> Obstacle {
        let wait = self.explain(app).waits.remove(0);
        assert_eq!(wait.preemption.as_ref().map(|note| &*note.code), Some(code), "{wait:#?}");
        wait.preemption.unwrap()
    }

    pub fn refresh(&mut self) {
        self.cluster.manager.refresh(self.site.settings(), &user("yarn")).unwrap();
        self.cluster.settle();
    }

    /// Carries out the first remedy of this kind.
    #[track_caller]
    pub fn follow(&mut self, reason: &Obstacle, kind: RemedyKind) {
        let remedy = reason.remedies.iter().find(|remedy| remedy.kind == kind);
        let Some(remedy) = remedy else { panic!("no remedy is of kind {kind}: {reason:#?}") };
        self.carry_out(remedy);
    }

    /// Returns the application that is to start, which is a new one if it had to be submitted again.
    pub fn carry_out(&mut self, remedy: &Remedy) -> AppId {
        let &TrialResult { app, request, starts_in, .. } =
            remedy.result.as_ref().expect("it was tried");
        for change in &remedy.changes {
            self.site.set(&change.setting.key.text(), &change.value);
        }
        if !remedy.changes.is_empty() || remedy.kind == RemedyKind::Refresh {
            self.refresh();
        }
        let (admin, manager) = (user("yarn"), &mut self.cluster.manager);
        match remedy.kind {
            RemedyKind::Set | RemedyKind::Refresh => {}
            RemedyKind::Wait => self.cluster.run_for(starts_in.as_secs()),
            RemedyKind::EndApps => {
                remedy.apps.iter().for_each(|&app| manager.kill(app, &admin, "").unwrap())
            }
            RemedyKind::Prioritize => {
                _ = manager.set_priority(app, remedy.priority.unwrap(), &admin).unwrap()
            }
            RemedyKind::Move => {
                manager.move_app(app, remedy.queue.as_ref().unwrap().as_str(), &admin).unwrap()
            }
            RemedyKind::Shrink | RemedyKind::Relabel | RemedyKind::Relax => {
                return self.reword(app, request, remedy);
            }
            RemedyKind::AddNodes => {
                for _ in 0..remedy.count.unwrap() {
                    self.add_node(
                        remedy.size.clone().unwrap(),
                        remedy.label.as_ref().unwrap().as_str(),
                    );
                }
            }
            RemedyKind::RepairNodes => {
                for id in &remedy.nodes {
                    self.cluster.nodes.get_mut(id).unwrap().unhealthy = false;
                    if self.cluster.heartbeat(id).is_none() {
                        self.cluster.register(id, Rack::UNMAPPED);
                        self.cluster.heartbeat(id);
                    }
                }
            }
            RemedyKind::Other => panic!("only a person can follow {remedy:?}"),
        }
        self.cluster.settle();
        app
    }

    fn reword(&mut self, app: AppId, key: RequestKey, remedy: &Remedy) -> AppId {
        let (admin, manager) = (user("yarn"), &mut self.cluster.manager);
        let (count, relaxes) = (manager.pending(app, key), remedy.kind == RemedyKind::Relax);
        let reworded = |ask: &Ask| Ask {
            size: remedy.size.clone().unwrap_or(ask.size.clone()),
            label: remedy.label.clone().or(ask.label.clone()),
            relax_locality: ask.relax_locality || relaxes,
            count,
            ..ask.clone()
        };
        let has_master = manager.app_report(app, &admin).unwrap().master.is_some();
        if let Some(old) = self.constrained.get(&(app, key)).filter(|_| has_master).cloned() {
            let (size, constraint) =
                (remedy.size.clone().unwrap_or(old.size), old.constraint.filter(|_| !relaxes));
            self.ask_constrained(app, SchedulingRequest { size, constraint, count, ..old });
        } else if let Some(old) = self.asked.get(&(app, key)).filter(|_| has_master) {
            let mut request = AllocateRequest::default();
            if relaxes {
                request.blacklist_removals =
                    manager.attempt_report(attempt(app), &admin).unwrap().blacklist;
                request.asks = manager.app_detail(app, &admin, true).unwrap().asks;
                request.asks.retain(|row| row.key == key && row.location != Location::Any);
                request.asks.iter_mut().for_each(|row| (row.count, row.label) = (0, None));
            }
            request.asks.push(reworded(old));
            self.cluster.allocate(attempt(app), request);
        } else {
            let report = manager.app_report(app, &admin).unwrap();
            let asks =
                vec![reworded(manager.app_detail(app, &admin, true).unwrap().asks.last().unwrap())];
            manager.kill(app, &admin, "").unwrap();
            let master = Master::Managed { asks, launch: LaunchContext::default() };
            return self.submit(report.user.as_str(), report.queue.as_str(), master);
        }
        app
    }

    #[track_caller]
    pub fn set(&mut self, reason: &Obstacle) {
        self.follow(reason, RemedyKind::Set);
    }
}

/// The first fix's changes, as `KEY = VALUE` without the keys' common starts.
pub fn changes(reason: &Obstacle) -> Vec<String> {
    let short = |change: &SettingChange| {
        let key = change.setting.key.text().replace(settings::CAPACITY_PREFIX, "");
        format!("{} = {}", key.replace(settings::MONITOR_PREFIX, ""), change.value)
    };
    reason.fixes().take(1).flat_map(|remedy| &remedy.changes).map(short).collect()
}
