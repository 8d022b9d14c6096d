//! Measuring a run: each application as it ends, and the queues at intervals.

use std::collections::BTreeMap;
use std::time::Duration;

use heddle_model::{AppId, AppReport, AppState, Caller, QueuePath, QueueReport, Resources};

use super::Player;
use crate::play::Driver;
use crate::scenario::AppSpec;
use crate::what_if::tally::{Tallies, Tally};
use crate::what_if::timeline::Readings;
use crate::what_if::workload::Workload;
use crate::what_if::{AppFigures, Run, counted};

/// What keeps work from being played as it came.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mishap {
    Rejected,
    Rerouted,
    TasksRefused,
    CutOff,
    Stuck,
    EventRefused,
}

impl Mishap {
    fn describe(self, count: u64) -> String {
        let apps = counted(count, "application");
        match self {
            Mishap::Rejected => format!("The manager rejected {apps}"),
            Mishap::Rerouted => format!("The placement rules chose another queue for {apps}"),
            Mishap::TasksRefused => format!("The manager refused the tasks of {apps}"),
            Mishap::CutOff => format!("{apps} failed or got killed"),
            Mishap::Stuck => format!("The run ended when {apps} could make no more progress"),
            Mishap::EventRefused => format!("The manager refused {}", counted(count, "event")),
        }
    }
}

pub struct Results {
    tallies: Tallies,
    /// The figures of each application, by its number.
    apps: Vec<AppFigures>,
    /// How often each happened, and the first case.
    mishaps: BTreeMap<Mishap, (u64, String)>,
    /// Submissions and started tasks.
    pub work_done: u64,
}

/// The latest reading, which stands for the time up to the next.
pub struct Reading {
    at: u64,
    queues: Option<(QueueReport, Resources)>,
    earlier: Readings,
}

impl Reading {
    pub fn new(expected: Duration) -> Reading {
        Reading { at: 0, queues: None, earlier: Readings::new(expected) }
    }
}

impl Results {
    pub fn new(workload: &Workload) -> Results {
        let copies = |spec: &AppSpec| {
            let app = AppFigures {
                name: spec.name.clone(),
                user: spec.user.to_string(),
                queue: None,
                submitted_s: spec.at.as_secs_f64(),
                start_wait_s: None,
                time_to_finish_s: None,
            };
            std::iter::repeat_n(app, spec.copies)
        };
        let apps = workload.apps.iter().flat_map(copies).collect();
        Results { tallies: Tallies::default(), apps, mishaps: BTreeMap::new(), work_done: 0 }
    }

    pub fn note(&mut self, mishap: Mishap, subject: &str, why: &str) {
        let first = || (0, format!("{subject}: {}", why.trim_end_matches('.')));
        self.mishaps.entry(mishap).or_insert_with(first).0 += 1;
    }

    pub fn reject(&mut self, spec: &AppSpec, why: &str) {
        self.note(Mishap::Rejected, &spec.name, why);
        let tally = Tally { applications: 1, rejected: 1, ..Tally::default() };
        // Left out of the queue that it named, it would make that queue's figures look better.
        let named = Some(QueuePath::from(&*spec.queue)).filter(|path| path.is_within("root"));
        self.tallies.add(&spec.user, named.as_ref(), &tally);
    }
}

impl<'w: 'd, 'd> Player<'w, 'd> {
    pub(super) fn read(&mut self, reading: &mut Reading) {
        self.end_reading(reading);
        let manager = &self.driver.manager;
        reading.queues = manager.uncounted_queues().map(|root| (root, manager.cluster_size()));
        let wait_name = manager.wait_names();
        for app in self.apps.values_mut() {
            app.reason = wait_name(app.id).map(|why| (why, self.now));
        }
    }

    fn end_reading(&mut self, reading: &mut Reading) {
        let from = std::mem::replace(&mut reading.at, self.now.as_secs());
        if let Some((root, cluster)) = reading.queues.take() {
            reading.earlier.add(&root, &cluster, from, reading.at);
        }
        self.apps.values_mut().for_each(|app| app.count_wait(self.now));
    }

    /// Counts an application that has ended, or that the run leaves as it is. A wait that is not
    /// over counts as far as it has come, or starving an application would improve the figures.
    pub(super) fn close(&mut self, report: &AppReport) {
        let Some(number) = self.number_of_id.remove(&report.id) else { return };
        let Some(mut app) = self.apps.remove(&number) else { return };
        app.count_wait(self.now);
        let (spec, tally) = (app.spec, &mut app.tally);
        let end = report.finished.map_or(self.now, |time| self.driver.time_of(time));
        let started = if report.unmanaged {
            app.started
        } else {
            report.launched.map(|time| self.driver.time_of(time))
        };
        let start_wait = started.unwrap_or(end).saturating_sub(spec.at);
        tally.start_waits.add(start_wait, 1);
        for (at, count) in app.master.iter().flat_map(|master| master.asked()) {
            tally.task_waits.add(end.saturating_sub(at), count.into());
        }
        if let Some(why) = &app.refusal {
            self.results.note(Mishap::TasksRefused, &spec.name, why);
        } else if matches!(report.state, AppState::Failed | AppState::Killed) {
            self.results.note(Mishap::CutOff, &spec.name, &report.diagnostics);
        }
        let is_finished = report.state == AppState::Finished && app.refusal.is_none();
        let time_to_finish = is_finished.then(|| end.saturating_sub(spec.at));
        time_to_finish.inspect(|time| tally.times_to_finish.add(*time, 1));
        (tally.applications, tally.finished) = (1, is_finished.into());
        tally.resource_seconds = report.resource_seconds.clone();
        self.results.tallies.add(&spec.user, report.queue.path(), tally);
        let figures = &mut self.results.apps[number];
        figures.queue = Some(report.queue.to_string());
        figures.start_wait_s = Some(start_wait.as_secs_f64());
        figures.time_to_finish_s = time_to_finish.map(|time| time.as_secs_f64());
    }

    pub(super) fn finish(mut self, mut reading: Reading, is_stuck: bool) -> Run {
        self.end_reading(&mut reading);
        let admin = Caller::without_groups(self.driver.admin());
        let left: Vec<AppId> = self.apps.values().map(|app| app.id).collect();
        for id in left {
            let Ok(report) = self.driver.manager.app_report(id, &admin) else { continue };
            if is_stuck {
                let why = self.driver.waits(id).into_iter().next().unwrap_or_default();
                self.results.note(Mishap::Stuck, &report.name, &why);
            }
            self.close(&report);
        }
        let Results { tallies, apps, mishaps, .. } = self.results;
        let mut run = tallies.into_run(&self.setup.name, self.now, reading.earlier.available);
        let is_wanted = |path: &str| path == "root" || run.queues.contains_key(path);
        let timeline = reading.earlier.into_timeline(reading.at, is_wanted);
        for (path, figures) in &mut run.queues {
            let steps = timeline.queues.get(path).into_iter().flat_map(|q| &q.below_guarantee_s);
            figures.below_guarantee_s = Some(steps.sum::<u64>() as f64);
        }
        let mishaps = mishaps
            .into_iter()
            .map(|(mishap, (count, first))| format!("{} (first {first}).", mishap.describe(count)));
        let notes = self.setup.notes.iter().cloned().chain(mishaps).collect();
        Run { notes, timeline: Some(timeline), apps, ..run }
    }
}
