//! From the manager's events to entries. Each application's details are gathered for a while, so that
//! an entry holds many containers.

use std::mem::take;
use std::sync::Arc;

use heddle_manager::{Event, Ran, Sample, SampledWait};
use heddle_model::words::both_ends;
use heddle_model::{
    Acl, AppId, AppInfo, AppReport, AppState, AttemptRecord, FinalStatus, Label, ResourceTypes,
    Resources, Timestamp,
};
use rustc_hash::FxHashMap;

use crate::Amounts;
use crate::entry::{AppFacts, Attempt, Container, Entry, Point, Request, Stretch, Totals};

pub(crate) const HOUR: i64 = 3_600_000;
/// A stretch in which something happens is this long or, with many applications, so much for each.
const USUAL_STRETCH: i64 = 60_000;
const STRETCH_PER_APP: i64 = 50;
/// A stretch ends sooner with so many containers and asks, or kinds of them. That bounds the memory.
const MOST_ITEMS: usize = 500;
const MOST_REQUESTS: usize = 32;
const MOST_FAILURES: usize = 3;
const LONGEST_DIAGNOSTICS: usize = 2000;
/// Points are a hundredth of the application's age apart, but no further than this.
const WIDEST_POINTS: i64 = 30_000;

pub struct Recorder {
    types: ResourceTypes,
    live: FxHashMap<AppId, Open>,
    entries: Vec<(i64, Entry)>,
    /// Whether the manager has [retold](Event::Retold) its past, so that `live` is all that it has.
    is_retold: bool,
}

/// An application that has not ended, with its stretch so far.
struct Open {
    info: Arc<AppInfo>,
    view_acl: Acl,
    state: AppState,
    has_new_facts: bool,
    stretch: Stretch,
    /// The size and the label of each of the stretch's requests.
    requests: Vec<(Resources, Label)>,
    items: usize,
    /// The latest sample: its time, what had been used by then, and its point.
    sampled: (i64, Resources, Point),
    /// What it waits for, and since when that has not been counted.
    wait: Option<(String, i64)>,
}

fn pair(resources: &Resources) -> [i64; 2] {
    [resources.memory, resources.vcores]
}

impl Recorder {
    pub fn new(types: ResourceTypes) -> Recorder {
        Recorder { types, live: FxHashMap::default(), entries: Vec::new(), is_retold: false }
    }

    pub fn live_count(&self) -> usize {
        self.live.len()
    }

    pub fn add(&mut self, date: Timestamp, entry: Entry) {
        self.entries.push((date.millis(), entry));
    }

    /// The finished entries with their times, oldest first.
    pub fn take_entries(&mut self) -> Vec<(i64, Entry)> {
        take(&mut self.entries)
    }

    /// Whether the manager has retold its past since the last call.
    pub fn take_retold(&mut self) -> bool {
        take(&mut self.is_retold)
    }

    pub fn live(&self) -> Vec<AppId> {
        let mut all = Vec::from_iter(self.live.keys().copied());
        all.sort_unstable();
        all
    }

    /// What has been gathered of an application and is not in an entry yet.
    pub fn open_stretch(&self, app: AppId) -> Option<Stretch> {
        let open = self.live.get(&app)?;
        let mut stretch = Stretch { app: app.to_string(), ..open.stretch.clone() };
        stretch.points.push(open.sampled.2);
        Some(stretch)
    }

    /// The same of each application that has had a container end on a host.
    pub fn open_stretches_on(&self, host: &str) -> Vec<Stretch> {
        let is_there =
            |own: &Container| own.2.as_ref().is_some_and(|node| node.host.as_str() == host);
        let has_any = |open: &Open| {
            open.stretch.requests.iter().flat_map(|own| &own.containers).any(is_there)
        };
        self.live
            .iter()
            .filter(|(_, open)| has_any(open))
            .filter_map(|(id, _)| self.open_stretch(*id))
            .collect()
    }

    /// Ends each stretch at its latest sample.
    pub fn flush(&mut self) {
        let changed = self
            .live
            .values_mut()
            .filter(|open| open.sampled.0 > open.stretch.start || open.items > 0);
        self.entries.extend(changed.map(|open| open.close(None, &self.types)));
    }

    pub fn take(&mut self, date: Timestamp, event: Event) {
        let (now, types) = (date.millis(), &self.types);
        match event {
            Event::Submitted { info, view_acl, .. } => {
                self.live.entry(info.id).or_insert_with(|| {
                    let mut open = Open::new(info, view_acl);
                    self.entries.push(open.close(None, types));
                    open
                });
            }
            Event::Launched(info) => self.change(info.id, |open, _| {
                open.count_wait(now, None);
                (open.info, open.has_new_facts) = (info, true);
            }),
            Event::Updated(info) => {
                if let Some(open) = self.live.get_mut(&info.id) {
                    // What it has used so far is its old queue's.
                    self.entries.push(open.close(None, types));
                    (open.info, open.has_new_facts) = (info, true);
                    self.entries.push(open.close(None, types));
                }
            }
            Event::Registered(attempt) => self.change(attempt.id.app, |open, _| {
                (open.state, open.has_new_facts) = (AppState::Running, true);
            }),
            Event::AttemptEnded(attempt, _) => {
                self.change(attempt.id.app, |open, _| open.end_attempt(&attempt))
            }
            Event::Asked(asked) => self.change(asked.app, |open, types| {
                let offset = now - open.stretch.start;
                open.request((asked.priority, false, asked.label), &asked.size, types)
                    .asks
                    .push((offset, asked.change));
            }),
            Event::Ran(ran) => {
                self.change(ran.id.app(), |open, types| open.add_container(ran, now, types))
            }
            Event::Sampled(samples) => samples.into_iter().for_each(|sample| self.sample(sample)),
            Event::Ended(report) => {
                if let Some(mut open) = self.live.remove(&report.id) {
                    self.entries.push(open.end(&report, now, types));
                }
            }
            Event::Node(node) => self.entries.push((now, Entry::of_node(&node, types))),
            Event::Retold(past) => self.retell(date, past),
            Event::News { .. } | Event::Container { .. } | Event::Preempted { .. } => {}
        }
    }

    fn change(&mut self, app: AppId, change: impl FnOnce(&mut Open, &ResourceTypes)) {
        if let Some(open) = self.live.get_mut(&app) {
            change(open, &self.types);
            if open.items >= MOST_ITEMS || open.requests.len() >= MOST_REQUESTS {
                self.entries.push(open.close(None, &self.types));
            }
        }
    }

    fn retell(&mut self, date: Timestamp, past: Vec<Event>) {
        let told = past.iter().filter_map(|event| match event {
            Event::Submitted { info, .. } => Some(info.id),
            _ => None,
        });
        let mut told = Vec::from_iter(told);
        told.sort_unstable();
        self.live.retain(|id, _| told.binary_search(id).is_ok());
        past.into_iter().for_each(|event| self.take(date, event));
        // The database may have missed the entry that had their facts.
        self.live.values_mut().for_each(|open| open.has_new_facts = true);
        self.is_retold = true;
    }

    fn sample(&mut self, sample: Sample) {
        let length = USUAL_STRETCH.max(self.live.len() as i64 * STRETCH_PER_APP);
        let Some(open) = self.live.get_mut(&sample.info.id) else { return };
        let now = sample.date.millis();
        if now < open.sampled.0 {
            return;
        }
        open.take_sample(sample);
        let has_news = open.items > 0
            || open.has_new_facts
            || open.stretch.points.len().max(open.stretch.wait_spans.len()) > 1;
        if now / HOUR != open.stretch.start / HOUR
            || (has_news && now - open.stretch.start >= length)
        {
            self.entries.push(open.close(None, &self.types));
        }
    }
}

impl Open {
    fn new(info: Arc<AppInfo>, view_acl: Acl) -> Open {
        let start = info.submitted.millis();
        Open {
            state: if info.launched.is_some() { AppState::Running } else { AppState::Accepted },
            stretch: Stretch { start, ..Stretch::default() },
            sampled: (start, Resources::default(), Point::default()),
            info,
            view_acl,
            has_new_facts: true,
            requests: Vec::new(),
            items: 0,
            wait: None,
        }
    }

    fn request(
        &mut self,
        (priority, is_master, label): (i32, bool, Label),
        size: &Resources,
        types: &ResourceTypes,
    ) -> &mut Request {
        let all = &mut self.stretch.requests;
        let is_alike = |(own, (own_size, own_label)): (&Request, &(Resources, Label))| {
            (own.priority, own.is_master) == (priority, is_master)
                && own_size == size
                && *own_label == label
        };
        let place = all.iter().zip(&self.requests).position(is_alike).unwrap_or_else(|| {
            let (amounts, text) = (Amounts::new(size, types), label.to_string());
            all.push(Request {
                priority,
                is_master,
                size: amounts,
                label: text,
                ..Request::default()
            });
            self.requests.push((size.clone(), label));
            all.len() - 1
        });
        self.items += 1;
        &mut all[place]
    }

    fn add_container(&mut self, ran: Ran, now: i64, types: &ResourceTypes) {
        if ran.exit.is_some_and(|exit| exit.is_failure()) {
            self.stretch.failed_containers += 1;
            if self.stretch.failures.len() < MOST_FAILURES {
                self.stretch.failures.push((ran.id.to_string(), ran.diagnostics.clone()));
            }
        }
        let Ran { id, node, created, exit, .. } = ran;
        let container =
            Container::new(id, node, created.millis()..now, exit).after(self.stretch.start);
        self.request((ran.priority, ran.is_master, ran.label), &ran.size, types)
            .containers
            .push(container);
    }

    fn end_attempt(&mut self, attempt: &AttemptRecord) {
        self.items += 1;
        self.stretch.attempts.push(Attempt {
            number: attempt.id.number,
            state: attempt.state.to_string(),
            node: attempt.master_site.as_ref().map(|site| site.node.to_string()),
            started: attempt.started.millis(),
            finished: attempt.finished.map(Timestamp::millis),
            diagnostics: both_ends(&attempt.diagnostics, LONGEST_DIAGNOSTICS),
        });
    }

    fn count_wait(&mut self, now: i64, next: Option<String>) {
        if let Some((reason, since)) = self.wait.take().filter(|(_, since)| *since < now) {
            let Stretch { start, waits, wait_spans, .. } = &mut self.stretch;
            match wait_spans.last_mut() {
                Some((_, end, same)) if *end == since - *start && *same == reason => {
                    *end = now - *start
                }
                _ => wait_spans.push((since - *start, now - *start, reason.clone())),
            }
            *waits.entry(reason).or_default() += now - since;
        }
        self.wait = next.map(|reason| (reason, now));
    }

    fn take_sample(&mut self, sample: Sample) {
        let (now, submitted) = (sample.date.millis(), self.info.submitted.millis());
        let reason = match sample.wait {
            SampledWait::NotLookedAt => self.wait.as_ref().map(|(reason, _)| reason.clone()),
            SampledWait::None => None,
            SampledWait::For(name, None) => Some(name.to_owned()),
            SampledWait::For(name, Some(queue)) => Some(format!("{name} {queue}")),
        };
        // An AM has waited since its submission. An earlier manager has counted an older one's wait.
        if self.sampled.0 == submitted
            && self.info.launched.is_none()
            && now - submitted < USUAL_STRETCH
        {
            self.wait = reason.clone().map(|reason| (reason, submitted));
        }
        self.count_wait(now, reason);
        let point = Point(
            now - self.stretch.start,
            pair(&sample.used),
            pair(&sample.held),
            pair(&sample.pending),
        );
        let spacing = ((now - submitted) / 100).min(WIDEST_POINTS);
        let is_news =
            |last: &Point| (last.2, last.3) != (point.2, point.3) && point.0 - last.0 >= spacing;
        if self.stretch.points.last().is_none_or(is_news) {
            self.stretch.points.push(point);
        }
        (self.info, self.sampled) = (sample.info, (now, sample.used, point));
    }

    fn end(&mut self, report: &AppReport, now: i64, types: &ResourceTypes) -> (i64, Entry) {
        // An AM that has unregistered still holds its container. One of the past has no later time.
        let was_seen = self.sampled.0 > report.submitted.millis() || self.items > 0;
        let end = if was_seen { now } else { report.finished.map_or(now, Timestamp::millis) }
            .max(self.sampled.0);
        self.count_wait(end, None);
        let point = Point(end - self.stretch.start, pair(&report.resource_seconds), [0; 2], [0; 2]);
        self.info = AppReport::clone(report).into_parts().0.into();
        (self.state, self.has_new_facts, self.sampled) =
            (report.state, true, (end, report.resource_seconds.clone(), point));
        self.close(Some(report), types)
    }

    fn close(&mut self, last: Option<&AppReport>, types: &ResourceTypes) -> (i64, Entry) {
        let (end, used, point) = &mut self.sampled;
        let next = Stretch {
            start: *end,
            points: vec![Point(0, point.1, point.2, point.3)],
            ..Stretch::default()
        };
        let mut stretch = std::mem::replace(&mut self.stretch, next);
        if stretch.points.last() != Some(point) && point.0 > 0 {
            stretch.points.push(*point);
        }
        point.0 = 0;
        let preempted = &self.info.preempted;
        stretch.app = self.info.id.to_string();
        stretch.totals = Totals {
            used: Amounts::new(used, types),
            preempted: (preempted.tasks + preempted.masters).cast_signed(),
            lost_mib_s: preempted.resource_seconds.memory,
        };
        let end = *end;
        stretch.facts = take(&mut self.has_new_facts).then(|| self.facts(last));
        self.requests.clear();
        self.items = 0;
        (end, Entry::App(stretch.into()))
    }

    fn facts(&self, last: Option<&AppReport>) -> AppFacts {
        let info = &*self.info;
        AppFacts {
            name: format!("{:.1000}", info.name),
            app_type: info.app_type.clone(),
            user: info.user.to_string(),
            queue: info.queue.to_string(),
            tags: info.tags.clone(),
            placed_by: info.placed_by.clone(),
            priority: info.priority,
            label: info.label.as_ref().map(Label::to_string),
            unmanaged: info.unmanaged,
            view_acl: self.view_acl.to_string(),
            state: self.state.to_string(),
            final_status: last.map_or(FinalStatus::Undefined, |own| own.final_status).to_string(),
            diagnostics: last
                .map(|own| both_ends(&own.diagnostics, LONGEST_DIAGNOSTICS))
                .unwrap_or_default(),
            tracking_url: last
                .and_then(|own| Some(own.master.as_ref()?.tracking_url.clone()))
                .filter(|url| !url.is_empty()),
            submitted: info.submitted.millis(),
            launched: info.launched.map(Timestamp::millis),
            finished: last.and_then(|own| own.finished).map(Timestamp::millis),
        }
    }
}
