//! What the history makes of the manager's events, through restarts and failovers.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use heddle_history::*;
use heddle_model::settings::ManagerSettings;
use heddle_model::*;
use tempfile::TempDir;

use crate::cluster::*;

const HOUR: i64 = 3_600_000;
/// The first full hour after a test cluster's start is 47 minutes later.
const FIRST_HOUR: i64 = 1_700_002_800_000;

/// Two managers' histories. The active one's is written each second, as the server does.
struct Kept {
    cluster: Cluster,
    settings: ManagerSettings,
    recorder: Recorder,
    databases: [Database; 2],
    active: usize,
    dir: TempDir,
}

impl Kept {
    fn new(settings: ManagerSettings) -> Kept {
        let (dir, mut cluster) = (TempDir::new().unwrap(), Cluster::new(settings.clone()));
        cluster.keep_trail();
        for name in ["n1", "n2"] {
            cluster.nodes.insert(
                node(name),
                Node { size: Resources::new(16 * 1024, 64), ..Node::default() },
            );
            cluster.register(&node(name), Rack::UNMAPPED);
        }
        let databases = ["0", "1"].map(|name| Database::open(&dir.path().join(name)).unwrap());
        Kept {
            cluster,
            settings,
            recorder: Recorder::new(Default::default()),
            databases,
            active: 0,
            dir,
        }
    }

    fn plain() -> Kept {
        Kept::new(settings([queue("root.a", 50.0), queue("root.b", 50.0)]))
    }

    fn write(&mut self) {
        self.cluster.settle();
        self.cluster.events.drain(..).for_each(|(date, event)| self.recorder.take(date, event));
        let database = &mut self.databases[self.active];
        database.append(&format!("rm{}", self.active), &self.recorder.take_entries()).unwrap();
        if self.recorder.take_retold() {
            database.close_all_but(&self.recorder.live()).unwrap();
        }
    }

    fn run_for(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.cluster.run_for(1);
            self.write();
        }
    }

    fn flush(&mut self) {
        self.cluster.manager.sample_all();
        self.write();
        self.recorder.flush();
        self.write();
    }

    fn exchange(&mut self) {
        let mut message = self.databases[0].exchange(None).unwrap();
        for side in [1, 0, 1] {
            message = self.databases[side].exchange(Some(&message)).unwrap();
        }
    }

    /// What the recorder has gathered is lost.
    fn crash(&mut self, fails_over: bool) {
        self.active ^= usize::from(fails_over);
        self.recorder = Recorder::new(Default::default());
        self.cluster.events.clear();
        self.cluster.crash(self.settings.clone());
        self.cluster.keep_trail();
        self.cluster.manager.retell();
        self.cluster.rejoin();
    }

    fn start(&mut self, name: &str, queue: &str, tags: &[&str]) -> AttemptId {
        let edit = |own: &mut Submission| {
            (own.queue, own.tags) =
                (queue.to_owned(), tags.iter().map(|tag| tag.to_string()).collect())
        };
        let attempt = AttemptId {
            app: self.cluster.submit_as(&user(name), Master::Unmanaged, edit).unwrap(),
            number: 1,
        };
        self.cluster.manager.register_master(attempt, MasterRegistration::default()).unwrap();
        attempt
    }

    fn kill(&mut self, attempt: AttemptId) {
        self.cluster.manager.kill(attempt.app, &user("yarn"), "").unwrap();
        self.write();
    }

    fn viewer(&self, name: &str) -> Viewer {
        Viewer::new(user(name), self.cluster.manager.oversight(&user(name)))
    }

    fn now(&self) -> i64 {
        self.cluster.now.0 as i64
    }

    /// Each row's applications and memory-seconds.
    fn usage(
        &self,
        name: &str,
        by: Grouping,
        since: i64,
        until: i64,
    ) -> BTreeMap<String, (i64, i64)> {
        let query = UsageQuery {
            since,
            until,
            by,
            zone: "Asia/Kolkata".to_owned(),
            user: None,
            queue: None,
        };
        let rows = self.databases[self.active].usage(&query, &self.viewer(name)).unwrap();
        rows.into_iter().map(|row| (row.key, (row.applications, row.memory_mib_s))).collect()
    }

    fn list(&self, name: &str, query: AppQuery) -> Vec<AppRow> {
        self.databases[self.active]
            .apps(
                &AppQuery { limit: query.limit.max(100 * usize::from(query.limit == 0)), ..query },
                &self.viewer(name),
            )
            .unwrap()
    }
}

fn rows<const N: usize>(all: [(&str, i64, i64); N]) -> BTreeMap<String, (i64, i64)> {
    all.into_iter().map(|(key, apps, memory)| (key.to_owned(), (apps, memory))).collect()
}

/// Returns the memory-seconds of all containers by the test's own count, and by the history's.
fn play(seed: u64, crashes: bool) -> (i64, i64, i64) {
    let (mut rng, mut kept) = (Rng::with_seed(seed), Kept::plain());
    let (mut apps, mut running, mut sum, mut doubt) =
        (Vec::new(), BTreeMap::<ContainerId, i64>::new(), 0, 0);
    // What each container that has begun or ended lately holds.
    let mut changes = Vec::<(u32, i64)>::new();
    for second in 0..240 {
        if apps.len() < 6 && rng.u8(..8) == 0 {
            apps.push(kept.start(["ana", "bo"][rng.usize(..2)], ["a", "b"][rng.usize(..2)], &[]));
        }
        for &attempt in &apps {
            // No more than there is room for, so that each is made and handed over at once.
            let wanted = u32::from(running.len() < 12 && second > 0 && rng.u8(..4) == 0);
            let reply = kept.cluster.allocate(attempt, asks(2, wanted));
            kept.cluster.allocate(attempt, asks(2, 0));
            running.extend(reply.granted.iter().map(|grant| (grant.id, grant.size.memory)));
            changes.extend(reply.granted.iter().map(|grant| (second, grant.size.memory)));
        }
        sum += running.values().sum::<i64>();
        for (id, memory) in running.extract_if(.., |_, _| rng.u8(..20) == 0) {
            kept.cluster.exit(id, ExitStatus::SUCCESS);
            changes.push((second, memory));
        }
        kept.run_for(1);
        if let Some(attempt) = apps.pop_if(|_| rng.u8(..15) == 0) {
            running.retain(|id, _| id.attempt != attempt);
            kept.kill(attempt);
        }
        if rng.u8(..10) == 0 {
            kept.exchange();
        }
        if crashes && rng.u8(..60) == 0 {
            // Usage is stored every five seconds, and its rate is trusted for as long.
            doubt += changes
                .iter()
                .filter(|(at, _)| at + 5 >= second)
                .map(|(_, memory)| 5 * memory)
                .sum::<i64>();
            kept.crash(rng.bool());
            for &attempt in &apps {
                kept.cluster
                    .manager
                    .register_master(attempt, MasterRegistration::default())
                    .unwrap();
            }
            changes.extend(running.values().map(|memory| (second, *memory)));
            doubt += 5 * running.values().sum::<i64>();
        }
    }
    apps.into_iter().for_each(|attempt| kept.kill(attempt));
    kept.exchange();
    let reports = kept.cluster.manager.app_reports(&user("yarn"));
    let billed =
        (reports.len() as i64, reports.iter().map(|app| app.resource_seconds.memory).sum::<i64>());
    let mut totals = Vec::new();
    for active in [0, 1] {
        kept.active = active;
        let all = kept.usage("yarn", Grouping::User, 0, i64::MAX).into_values();
        totals.push(all.fold((0, 0), |sum, row| (sum.0 + row.0, sum.1 + row.1)));
        assert!(
            kept.list("yarn", AppQuery::default()).iter().all(|app| app.state == "KILLED"),
            "seed {seed}"
        );
    }
    assert_eq!(totals[0], totals[1], "seed {seed}");
    assert_eq!(totals[0].0, billed.0, "seed {seed}");
    assert!((totals[0].1 - billed.1).abs() <= doubt, "seed {seed}: {totals:?}, {billed:?}");
    (sum, totals[0].1, doubt)
}

#[test]
fn usage_is_the_sum_over_containers_on_both_managers() {
    let seeds = std::env::var("HEDDLE_SEEDS").map_or(4, |text| text.parse().unwrap());
    let (mut all, mut error) = (0, 0);
    for seed in 0..seeds {
        let (sum, billed, _) = play(seed, false);
        assert!(sum > 0 && sum == billed, "seed {seed}: {billed} for {sum}");
        let (sum, billed, doubt) = play(seed, true);
        assert!(
            (sum - billed).abs() <= doubt,
            "seed {seed}: {billed} for {sum}, with {doubt} in doubt"
        );
        (all, error) = (all + sum, error + (sum - billed).abs());
    }
    println!("with a crash each minute, the bill is off by {error} of {all} MiB-seconds");
}

#[test]
fn a_job_is_split_at_any_boundary_and_when_it_moves() {
    let mut kept = Kept::plain();
    kept.cluster.set_date(Timestamp(FIRST_HOUR as u64 - 100_000));
    kept.run_for(1);
    let (start, job) = (kept.now(), kept.start("ana", "a", &["x", "y"]));
    kept.cluster.allocate(job, asks(1, 1));
    kept.run_for(30);
    kept.cluster.allocate(job, asks(1, 3));
    kept.run_for(120);
    kept.cluster.manager.move_app(job.app, "b", &user("yarn")).unwrap();
    kept.run_for(50);
    kept.kill(job);

    let (all, at) = ((30 + 4 * 170) * 1024, |seconds: i64| start + seconds * 1000);
    let by_user = |since, until| kept.usage("yarn", Grouping::User, since, until);
    assert_eq!(by_user(0, i64::MAX), rows([("ana", 1, all)]));
    assert_eq!(by_user(0, FIRST_HOUR), rows([("ana", 1, (30 + 4 * 69) * 1024)]));
    assert_eq!(by_user(FIRST_HOUR, FIRST_HOUR + HOUR), rows([("ana", 1, 4 * 101 * 1024)]));
    assert_eq!(by_user(at(10), at(20)), rows([("ana", 1, 10 * 1024)]));
    assert_eq!(by_user(at(40), at(110)), rows([("ana", 1, 4 * 70 * 1024)]));
    assert_eq!(by_user(at(201), i64::MAX), rows([]));
    let by = |by| kept.usage("yarn", by, 0, i64::MAX);
    assert_eq!(
        by(Grouping::Queue),
        rows([("root.a", 1, all - 200 * 1024), ("root.b", 1, 200 * 1024)])
    );
    assert_eq!(by(Grouping::Tag), rows([("x", 1, all), ("y", 1, all)]));
    assert_eq!(by(Grouping::Day), rows([("2023-11-15", 1, all)]));
}

#[test]
fn the_past_is_seen_by_whom_the_present_is() {
    let mut settings = settings([queue("root.a", 50.0), queue("root.b", 50.0)]);
    (settings.scheduler.acls_enabled, settings.admins.value) = (true, Acl::parse("yarn"));
    settings.scheduler.root.administer_acl.value = Acl::nobody();
    settings.scheduler.root.children[1].administer_acl.value = Acl::parse("cy");
    for filters_listings in [false, true] {
        let mut kept = Kept::new(ManagerSettings { filters_listings, ..settings.clone() });
        let jobs = [kept.start("ana", "a", &[]), kept.start("bo", "b", &[])];
        kept.run_for(2);
        jobs.into_iter().for_each(|job| kept.kill(job));
        for (name, seen) in
            [("yarn", &["ana", "bo"][..]), ("ana", &["ana"]), ("cy", &["bo"]), ("di", &[])]
        {
            assert_eq!(
                Vec::from_iter(kept.usage(name, Grouping::User, 0, i64::MAX).into_keys()),
                seen
            );
            let listed = kept.list(name, AppQuery::default());
            assert_eq!(listed.len(), if filters_listings { seen.len() } else { 2 });
            assert_eq!(
                Vec::from_iter(
                    listed.iter().filter(|app| !app.diagnostics.is_empty()).map(|app| &app.user)
                ),
                seen
            );
            let story = kept.databases[0].story(jobs[0].app, &kept.viewer(name)).unwrap().unwrap();
            assert_eq!(story.is_some(), seen.contains(&"ana"));
        }
    }
}

#[test]
fn a_listing_goes_by_user_queue_state_and_time_a_page_at_a_time() {
    let mut kept = Kept::plain();
    let mut times = Vec::new();
    for (name, queue) in [("ana", "a"), ("bo", "a"), ("ana", "b"), ("ana", "a")] {
        let job = kept.start(name, queue, &[]);
        kept.run_for(10);
        times.push(kept.now());
        (times.len() < 4).then(|| kept.kill(job));
        kept.run_for(10);
    }
    let numbers = |query| {
        Vec::from_iter(
            kept.list("yarn", query).iter().map(|app| app.id.parse::<AppId>().unwrap().number),
        )
    };
    let (all, text) = (AppQuery::default, |text: &str| Some(text.to_owned()));
    assert_eq!(numbers(AppQuery { user: text("ana"), ..all() }), [1, 3, 4]);
    for (queue, wanted) in [
        ("root.a", &[1, 2, 4][..]),
        ("b", &[3]),
        ("root", &[1, 2, 3, 4]),
        ("root.", &[]),
        ("%", &[]),
    ] {
        assert_eq!(numbers(AppQuery { queue: text(queue), ..all() }), wanted, "{queue}");
    }
    assert_eq!(
        numbers(AppQuery { states: vec!["KILLED".to_owned()], user: text("ana"), ..all() }),
        [1, 3]
    );
    assert_eq!(
        numbers(AppQuery { since: Some(times[0] + 1), until: Some(times[2]), ..all() }),
        [2, 3]
    );
    let page = kept.list("yarn", AppQuery { limit: 3, ..all() });
    assert_eq!(numbers(AppQuery { before: text(&page[0].id), ..all() }), [1]);
}

#[test]
fn an_ended_application_is_told_what_it_waited_for() {
    let mut limited = queue("root.a", 12.5);
    limited.leaf.user_limit_factor.value = Some(1.0);
    let mut kept = Kept::new(settings([limited, queue("root.b", 87.5)]));
    kept.run_for(1);
    let (hog, job) = (kept.start("bo", "b", &[]), kept.start("ana", "a", &[]));
    kept.cluster.allocate(hog, asks(4, 8));
    kept.cluster.allocate(job, asks(4, 3));
    kept.run_for(60);
    kept.kill(hog);
    kept.run_for(120);
    let granted = kept.cluster.allocate(job, asks(4, 0)).granted[0].id;
    kept.cluster.exit(granted, ExitStatus(137));
    kept.run_for(20);
    kept.kill(job);
    let story = kept.databases[0].story(job.app, &kept.viewer("ana")).unwrap().unwrap().unwrap();
    let wanted = "It waited 3 min of its 3 min 20 s: 1 min 59 s for the user limit of root.a, 1 min for room in the cluster";
    assert!(story.summary.contains(wanted), "{}", story.summary);
    let codes = Vec::from_iter(story.waits[0].obstacles.iter().map(|own| &*own.code));
    assert_eq!(
        codes,
        ["waited_user_limit", "waited_partition_full", "waited_turn", "containers_failed"]
    );
}

#[test]
fn old_detail_is_summarised_and_then_all_that_is_too_old_or_too_much_goes() {
    let mut kept = Kept::plain();
    kept.run_for(1);
    let job = kept.start("ana", "a", &[]);
    kept.cluster.allocate(job, asks(1, 2));
    kept.run_for(10);
    kept.flush();
    kept.kill(job);
    let state = |kept: &mut Kept, days: u64, bytes: u64| {
        let day = Duration::from_secs(86_400);
        let has_cut = kept.databases[0]
            .keep_within(Bounds { age: day * 400, bytes }, kept.cluster.now + day * days as u32)
            .unwrap();
        let demand = kept.databases[0].demand(0, i64::MAX, None).unwrap();
        let containers = demand
            .apps
            .iter()
            .flat_map(|app| &app.requests)
            .map(|own| own.containers.len())
            .sum::<usize>();
        (has_cut, containers, demand.apps.len(), kept.usage("yarn", Grouping::User, 0, i64::MAX))
    };
    assert_eq!(state(&mut kept, 30, 1 << 30), (false, 2, 1, rows([("ana", 1, 20 * 1024)])));
    assert_eq!(state(&mut kept, 40, 1 << 30), (false, 0, 1, rows([("ana", 1, 20 * 1024)])));
    kept.exchange();
    assert_eq!(state(&mut kept, 402, 1 << 30), (false, 0, 0, rows([])));
    let job = kept.start("ana", "a", &[]);
    kept.kill(job);
    assert_eq!(state(&mut kept, 0, 1), (true, 0, 0, rows([])));
    let mode = std::os::unix::fs::MetadataExt::mode(&kept.dir.path().join("0").metadata().unwrap());
    assert_eq!(mode & 0o077, 0);
}
