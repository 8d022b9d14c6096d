//! One application's stretches, put together: what it held and asked for, why it waited, and what ran.

use std::collections::BTreeMap;
use std::ops::Range;

use heddle_model::{
    AppId, AppInfo, AppReport, AppState, AppStatus, AttemptId, AttemptReport, AttemptState,
    ContainerId, ExitStatus, FinalStatus, NodeId, QueueName, QueuePath, Resources, Timestamp,
};

use crate::entry::{Attempt, Container, Point, Stretch, Totals};
use crate::{Amounts, AppFacts, story};

/// A container that has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct PastContainer {
    pub id: ContainerId,
    pub node: Option<NodeId>,
    pub size: Amounts,
    pub is_master: bool,
    pub time: Range<Timestamp>,
    pub exit: Option<ExitStatus>,
}

/// The memory and the vcores that an application had from one time on, and those that it waited for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub held: [i64; 2],
    pub pending: [i64; 2],
}

#[derive(Default)]
pub struct Life {
    pub facts: AppFacts,
    pub(crate) totals: Totals,
    pub(crate) attempts: Vec<Attempt>,
    /// The first few containers that failed, each with its diagnostics.
    pub failures: Vec<(String, String)>,
    pub levels: BTreeMap<Timestamp, Level>,
    pub containers: BTreeMap<ContainerId, PastContainer>,
    /// Where the detail is too much to read at once, this is the time before which it is left out.
    pub cut_at: Option<Timestamp>,
    /// The end of each wait and its reason, by its start.
    pub(crate) waits: BTreeMap<i64, (i64, String)>,
}

impl Stretch {
    pub fn containers(&self) -> impl Iterator<Item = PastContainer> {
        let app: Option<AppId> = self.app.parse().ok();
        let all = self
            .requests
            .iter()
            .flat_map(|request| request.containers.iter().map(move |own| (request, own)));
        all.filter_map(move |(request, Container(attempt, number, node, start, length, exit))| {
            let at = |offset: i64| Timestamp::of_millis(self.start.saturating_add(offset));
            Some(PastContainer {
                id: ContainerId {
                    attempt: AttemptId { app: app?, number: *attempt },
                    number: *number,
                },
                node: node.clone(),
                size: request.size.clone(),
                is_master: request.is_master,
                time: at(*start)..at(start.saturating_add(*length)),
                exit: exit.map(ExitStatus),
            })
        })
    }
}

impl Life {
    /// A stretch may be added twice, or again once it has grown.
    pub fn add(&mut self, stretch: &Stretch) {
        self.levels.extend(stretch.points.iter().map(|&Point(offset, _, held, pending)| {
            (Timestamp::of_millis(stretch.start + offset), Level { held, pending })
        }));
        self.containers.extend(stretch.containers().map(|own| (own.id, own)));
        for (from, to, reason) in &stretch.wait_spans {
            let end = stretch.start + to;
            let known = self.waits.entry(stretch.start + from).or_insert((end, reason.clone()));
            known.0 = known.0.max(end);
        }
        if self.failures.is_empty() {
            self.failures.clone_from(&stretch.failures);
        }
    }

    pub fn is_end_known(&self) -> bool {
        self.facts.finished.is_some() && AppState::named(&self.facts.state).is_some()
    }

    /// The application as the manager last reported it, as far as the history has that.
    pub fn report(&self, id: AppId) -> AppReport {
        let facts = self.facts.clone();
        let info = AppInfo {
            id,
            name: facts.name,
            app_type: facts.app_type,
            tags: facts.tags,
            user: facts.user.into(),
            queue: QueuePath::parse(&facts.queue)
                .map_or_else(|_| QueueName::Text(facts.queue.into()), QueueName::Path),
            placed_by: facts.placed_by,
            priority: facts.priority,
            label: facts.label.map(Into::into),
            master_label: None,
            unmanaged: facts.unmanaged,
            submitted: Timestamp::of_millis(facts.submitted),
            launched: facts.launched.map(Timestamp::of_millis),
            expires: None,
            resource_seconds: Resources::new(self.totals.used.memory, self.totals.used.vcores),
            preempted: heddle_model::Preempted {
                tasks: self.totals.preempted.cast_unsigned(),
                ..Default::default()
            },
        };
        info.into_report(AppStatus {
            state: AppState::named(&facts.state)
                .filter(|own| own.has_ended())
                .unwrap_or(AppState::Finished),
            final_status: FinalStatus::named(&facts.final_status).unwrap_or(FinalStatus::Undefined),
            diagnostics: facts.diagnostics,
            finished: facts.finished.map(Timestamp::of_millis),
            ..AppStatus::default()
        })
    }

    pub fn attempt_reports(&self, app: AppId) -> Vec<AttemptReport> {
        let report = |own: &Attempt| AttemptReport {
            id: AttemptId { app, number: own.number },
            state: AttemptState::named(&own.state).unwrap_or(AttemptState::Failed),
            diagnostics: own.diagnostics.clone(),
            master: None,
            master_container: None,
            master_site: None,
            blacklist: Vec::new(),
            master_blacklist: Vec::new(),
            started: Timestamp::of_millis(own.started),
            finished: own.finished.map(Timestamp::of_millis),
        };
        self.attempts.iter().map(report).collect()
    }

    /// Each wait in turn, with the words that follow "waited for".
    pub fn waits(&self) -> Vec<(Range<Timestamp>, String)> {
        let mut all = Vec::<(Range<i64>, &str)>::new();
        for (&start, (end, reason)) in &self.waits {
            match all.last_mut() {
                Some((last, same)) if last.end >= start && same == reason => {
                    last.end = last.end.max(*end)
                }
                _ => all.push((start..*end, reason)),
            }
        }
        let time =
            |span: Range<i64>| Timestamp::of_millis(span.start)..Timestamp::of_millis(span.end);
        all.into_iter().map(|(span, reason)| (time(span), story::cause(reason))).collect()
    }
}
