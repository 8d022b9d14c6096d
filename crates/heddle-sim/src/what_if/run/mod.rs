//! Plays a workload by the rules of `simulate`, with its nodes, AMs and driver, but leaves out each
//! heartbeat that would change nothing. The manager's events say who has news.

mod agenda;
mod apps;
mod peers;
mod record;
mod results;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use heddle_config::Diagnostic;
use heddle_history::Recorder;
use heddle_manager::{Event, Interests, Manager, Outputs};
use heddle_model::settings::ConstraintHandler;
use heddle_model::{AppId, Host, NodeId, ResourceTypes, Timestamp};
use rustc_hash::FxHashMap;

use super::setup::Setup;
use super::workload::Workload;
use super::{Options, Run};
use crate::Error;
use crate::play::{Driver, HEARTBEAT, Node, QUIET_LIMIT};
use crate::scenario::Action;
use crate::virtual_time::{START, Simulator};
use agenda::{Agenda, whole_second};
use apps::App;
pub use record::record;
use results::{Reading, Results};

/// The queues are read every second for this long, and this many times in all in a longer run.
const READINGS: u64 = 3600;
/// Work may wait this long for its schedule.
const WEEK: Duration = Duration::from_secs(7 * 86_400);

/// Something that the workload makes happen, with an index into the workload. The variants are in
/// the order in which they happen at one instant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cue {
    Join(usize),
    Event(usize),
    Submit(usize),
}

struct Player<'w, 'd> {
    workload: &'w Workload,
    setup: &'w Setup,
    types: ResourceTypes,
    driver: Simulator<'d>,
    now: Duration,
    /// What is still to come, the next last.
    cues: Vec<(Duration, Cue)>,
    nodes: Vec<Node>,
    node_of_host: FxHashMap<Host, usize>,
    /// Each copy of each application has a number, in the workload's order. These are the firsts.
    first_numbers: Vec<usize>,
    /// The applications that have not ended, by number.
    apps: BTreeMap<usize, App<'w>>,
    number_of_id: FxHashMap<AppId, usize>,
    node_agenda: Agenda,
    master_agenda: Agenda,
    /// Whether everyone heartbeats every second, as they must to be missed, or to find a new manager.
    is_eager: bool,
    /// Whether a request may be waiting for a count of heartbeats: for its hosts, or to borrow.
    counts_offers: bool,
    last_change: Duration,
    results: Results,
    /// The buffer for the manager's events, which is empty between readings of them.
    events: Vec<Event>,
    recorder: Option<&'d mut Recorder>,
}

pub fn play(
    workload: &Workload,
    setup: &Setup,
    options: &Options,
    progress: &dyn Fn(f64),
) -> Result<Run, Error> {
    let mut events = workload.stage.events.iter();
    // The placement processor counts the calls of each AM.
    let handler = setup.config.manager.scheduler.constraint_handler.value;
    let is_eager = matches!(handler, ConstraintHandler::Processor { .. })
        || !events.all(|event| {
            matches!(event.action, Action::Kill(_) | Action::Move { .. } | Action::Refresh(_))
        });
    let mut after_turn = |_: &mut Manager| {};
    Player::new(workload, setup, is_eager, None, &mut after_turn)?.run(options, progress)
}

impl<'w: 'd, 'd> Player<'w, 'd> {
    /// With a `history`, time zero has its date, and its recorder gets the manager's events.
    fn new(
        workload: &'w Workload,
        setup: &'w Setup,
        is_eager: bool,
        history: Option<(Timestamp, &'d mut Recorder)>,
        after_turn: &'d mut dyn FnMut(&mut Manager),
    ) -> Result<Player<'w, 'd>, Error> {
        let (stage, types) = (&setup.stage, setup.config.manager.scheduler.resource_types.clone());
        let (start, recorder) = history.unzip();
        let mut driver = Simulator::new(
            stage,
            &setup.conf,
            setup.config.clone(),
            Outputs::for_interests(Interests {
                news: true,
                trail: recorder.is_some(),
                containers: false,
            }),
            start.unwrap_or(START),
            after_turn,
        )?;
        if !is_eager {
            driver.manager.presume_alive();
            driver.manager.keep_no_records();
        }
        let mut cues = Vec::new();
        cues.extend(stage.nodes.iter().enumerate().map(|(i, node)| (node.at, Cue::Join(i))));
        cues.extend(stage.events.iter().enumerate().map(|(i, event)| (event.at, Cue::Event(i))));
        cues.extend(workload.apps.iter().enumerate().map(|(i, app)| (app.at, Cue::Submit(i))));
        cues.sort_unstable_by(|a, b| b.cmp(a));
        let nodes = stage.nodes.iter().enumerate().map(|(index, node)| {
            let id = NodeId { host: node.host.clone(), port: driver.port_of(index) };
            let node = Node::new(id, node.size.resolve(&types));
            if is_eager { node } else { node.reporting_only_ends() }
        });
        let firsts = workload
            .apps
            .iter()
            .scan(0, |next, app| Some(std::mem::replace(next, *next + app.copies)));
        let mut groups = workload.apps.iter().flat_map(|app| &app.tasks);
        Ok(Player {
            nodes: nodes.collect(),
            node_of_host: stage.nodes.iter().map(|node| node.host.clone()).zip(0..).collect(),
            first_numbers: firsts.collect(),
            apps: BTreeMap::new(),
            number_of_id: FxHashMap::default(),
            node_agenda: Agenda::default(),
            master_agenda: Agenda::default(),
            counts_offers: stage.labels.iter().any(|label| !label.exclusive)
                || groups.any(|group| !group.racks.is_empty()),
            now: Duration::ZERO,
            last_change: Duration::ZERO,
            results: Results::new(workload),
            events: Vec::new(),
            recorder,
            workload,
            setup,
            types,
            driver,
            cues,
            is_eager,
        })
    }

    fn run(mut self, options: &Options, progress: &dyn Fn(f64)) -> Result<Run, Error> {
        let end = options.until.or(self.workload.end).map(whole_second);
        let last_cue = self.cues.first().map_or(Duration::ZERO, |(at, _)| *at);
        let expected = end.unwrap_or(last_cue);
        let work = (self.workload.tasks() + self.workload.applications()).max(1) as f64;
        let (mut reading, mut next_reading) = (Reading::new(expected), Duration::ZERO);
        loop {
            self.driver.wait_until(self.now)?;
            if self.driver.take_switch() {
                self.wake_nodes();
            }
            self.read_events();
            while let Some((_, cue)) = self.cues.pop_if(|(at, _)| *at <= self.now) {
                self.follow(cue)?;
            }
            if self.now.subsec_nanos() == 0 {
                self.node_round()?;
                self.master_round()?;
                let is_done = self.cues.is_empty() && self.apps.is_empty();
                let is_stuck = end.is_none() && self.is_stuck();
                if is_done || is_stuck || Some(self.now) == end {
                    progress(1.0);
                    return Ok(self.finish(reading, is_stuck));
                }
                if self.now >= next_reading {
                    if options.deadline.is_some_and(|deadline| Instant::now() > deadline) {
                        let error = Diagnostic::error("playing it takes too long");
                        return Err(error.help("play it with `heddle what-if`").into());
                    }
                    self.read(&mut reading);
                    let interval = expected.max(self.now).as_secs().div_ceil(READINGS).max(1);
                    next_reading = self.now + Duration::from_secs(interval);
                    let by_time = end.map_or(0.0, |end| self.now.div_duration_f64(end));
                    progress((self.results.work_done as f64 / work).max(by_time).min(1.0));
                }
            }
            let next = self.next_round().into_iter().chain(end).fold(next_reading, Duration::min);
            let next = next.max(Duration::from_secs(self.now.as_secs()) + HEARTBEAT);
            self.now = self.cues.last().map_or(next, |(at, _)| next.min(*at));
        }
    }

    /// When anyone may next have something to say. It may be past.
    fn next_round(&self) -> Option<Duration> {
        let manager = self.driver.next_deadline().map(|at| whole_second(self.driver.time_of(at)));
        let at_once = self.all_nodes_heartbeat().then_some(Duration::ZERO);
        let times =
            [at_once, manager, self.node_agenda.next_time(), self.master_agenda.next_time()];
        times.into_iter().flatten().min()
    }

    /// Whether all that is left waits for room that will never come.
    fn is_stuck(&self) -> bool {
        let patience = if self.driver.has_schedules() { WEEK } else { QUIET_LIMIT };
        self.cues.is_empty()
            && self.now - self.last_change >= patience
            && !self.nodes.iter().any(|node| node.is_heartbeating && node.has_news_ahead())
            && !self.apps.values().any(App::has_plans)
    }

    fn follow(&mut self, cue: Cue) -> Result<(), Error> {
        self.last_change = self.now;
        match cue {
            Cue::Join(index) => self.join(index)?,
            Cue::Event(index) => self.act(&self.setup.stage.events[index])?,
            Cue::Submit(index) => self.submit(index)?,
        }
        self.read_events();
        Ok(())
    }

    fn read_events(&mut self) {
        let mut events = std::mem::take(&mut self.events);
        self.driver.swap_events(&mut events);
        for change in events.drain(..) {
            if let Some(recorder) = &mut self.recorder {
                recorder.take(self.driver.now(), change.clone());
            }
            match change {
                Event::News { app, host } => {
                    let node = host.and_then(|host| self.node_of_host.get(&host));
                    node.inspect(|&&node| self.node_agenda.soon(node));
                    self.number_of_id.get(&app).inspect(|&&app| self.master_agenda.soon(app));
                }
                Event::Preempted { app, work_lost } => {
                    if let Some(app) =
                        self.number_of_id.get(&app).and_then(|n| self.apps.get_mut(n))
                    {
                        app.tally.preempted += 1;
                        app.tally.work_lost = app.tally.work_lost.saturating_add(work_lost);
                    }
                }
                Event::Ended(report) => self.close(&report),
                _ => continue,
            }
            self.last_change = self.now;
        }
        self.events = events;
    }
}
