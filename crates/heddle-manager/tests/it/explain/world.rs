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

pub struct World {
    pub cluster: Cluster,
    pub site: Site,
    /// The last row for `*` that each application sent.
    asked: BTreeMap<AppId, Ask>,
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
        let mut world =
            World { cluster: Cluster::new(site.settings()), site, asked: BTreeMap::new() };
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
        self.asked.extend(asks.last().map(|ask| (app, ask.clone())));
        self.cluster
            .allocate(attempt(app), AllocateRequest { asks: asks.to_vec(), ..Default::default() });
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
        super::checked(&self.cluster.manager, app)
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
    pub fn follow(&mut self, app: AppId, reason: &Obstacle, kind: RemedyKind) {
        let remedy = reason.remedies.iter().find(|remedy| remedy.kind == kind);
        let Some(remedy) = remedy else { panic!("no remedy is of kind {kind}: {reason:#?}") };
        for change in &remedy.changes {
            self.site.set(&change.setting.key.text(), &change.value);
        }
        self.refresh();
        let (admin, label) = (user("yarn"), remedy.label.clone());
        match kind {
            RemedyKind::Set | RemedyKind::Refresh => {}
            RemedyKind::Wait => {
                let span = reason.until.unwrap().since(self.cluster.now);
                self.cluster.run_for(span.as_secs() + 1);
            }
            RemedyKind::EndApps => {
                remedy
                    .apps
                    .iter()
                    .for_each(|&app| self.cluster.manager.kill(app, &admin, "").unwrap());
            }
            RemedyKind::Prioritize => {
                self.cluster.manager.set_priority(app, remedy.priority.unwrap(), &admin).unwrap();
            }
            RemedyKind::Shrink => self.ask(
                app,
                &[Ask { size: remedy.size.clone().unwrap(), ..self.asked[&app].clone() }],
            ),
            RemedyKind::Relabel => self.ask(app, &[Ask { label, ..self.asked[&app].clone() }]),
            RemedyKind::Relax => {
                let own =
                    self.cluster.manager.attempt_report(attempt(app), &admin).unwrap().blacklist;
                let asks = vec![Ask { relax_locality: true, ..self.asked[&app].clone() }];
                let request =
                    AllocateRequest { asks, blacklist_removals: own, ..Default::default() };
                self.cluster.allocate(attempt(app), request);
            }
            RemedyKind::AddNodes => {
                self.add_node(remedy.size.clone().unwrap(), label.unwrap().as_str())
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
    }

    #[track_caller]
    pub fn set(&mut self, app: AppId, reason: &Obstacle) {
        self.follow(app, reason, RemedyKind::Set);
    }
}

/// The first remedy's changes, as `KEY = VALUE` without the keys' common starts.
pub fn changes(reason: &Obstacle) -> Vec<String> {
    let short = |change: &SettingChange| {
        let key = change.setting.key.text().replace(settings::CAPACITY_PREFIX, "");
        format!("{} = {}", key.replace(settings::MONITOR_PREFIX, ""), change.value)
    };
    reason.remedies.iter().take(1).flat_map(|remedy| &remedy.changes).map(short).collect()
}
