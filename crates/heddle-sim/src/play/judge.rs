//! Holds an expectation against an observation.

use std::collections::BTreeSet;

use heddle_model::{Host, Label, QueuePath};
use serde_json::Value;

use super::observe::{AppView, ContainerView, Observation, find_queue};
use super::{Driver, Player, Unseen};
use crate::Error;
use crate::outcome::{CheckOutcome, ExpectationOutcome, Status};
use crate::scenario::{AppSpec, Check, Expectation, Figure, Subject, Wanted, suggest};

/// Reasons that are shown for one failed expectation.
const MOST_REASONS: usize = 10;

pub struct Judged {
    outcome: ExpectationOutcome,
    /// The queue that it names, if that did not exist at the time.
    absent_queue: Option<String>,
}

/// The part of the cluster that an expectation is about.
struct Selection<'a> {
    apps: Vec<(&'a AppSpec, &'a AppView)>,
    queue: Option<&'a QueuePath>,
    label: Option<&'a Label>,
}

impl Selection<'_> {
    fn views(&self) -> impl Iterator<Item = &AppView> {
        self.apps.iter().map(|(_, view)| *view)
    }

    fn has_label(&self, label: &Label) -> bool {
        self.label.is_none_or(|wanted| wanted == label)
    }

    fn containers(&self) -> impl Iterator<Item = &ContainerView> {
        let all = self.views().flat_map(|app| &app.containers);
        all.filter(|container| self.has_label(&container.label))
    }

    fn tally(&self, counts: impl Fn(&AppView) -> &[(Label, u64)]) -> i64 {
        let counts = self.views().flat_map(counts).filter(|(label, _)| self.has_label(label));
        counts.map(|(_, count)| *count as i64).sum()
    }

    fn total(&self, amount: impl Fn(&ContainerView) -> i64) -> i64 {
        self.containers().map(amount).fold(0, i64::saturating_add)
    }

    fn in_state(&self, state: &str) -> i64 {
        self.views().filter(|app| app.state == state).count() as i64
    }
}

impl<D: Driver> Player<'_, '_, D> {
    pub(super) fn judge(
        &mut self,
        expectation: &Expectation,
        observation: &Observation,
    ) -> Result<Judged, Error> {
        let specs = &self.scenario.apps;
        let copies = |index: usize| observation.apps[index].iter().map(move |v| (&specs[index], v));
        let mut absent_queue = None;
        let mut selection = Selection { apps: Vec::new(), queue: None, label: None };
        let subject = match &expectation.subject {
            Subject::Cluster => {
                selection.apps = (0..specs.len()).flat_map(copies).collect();
                "cluster".to_owned()
            }
            Subject::App(index) => {
                selection.apps = copies(*index).collect();
                format!("app {}", specs[*index].name)
            }
            Subject::Queue { name, user, label } => {
                (selection.queue, selection.label) =
                    (find_queue(&observation.queues, name), label.as_ref());
                absent_queue = selection.queue.is_none().then(|| name.clone());
                let path = selection.queue.map_or(name.as_str(), QueuePath::as_str);
                let is_selected = |(spec, view): &(&AppSpec, &AppView)| {
                    user.as_ref().is_none_or(|user| *user == spec.user)
                        && view.queue.as_ref().is_some_and(|queue| is_within(queue, path))
                };
                selection.apps = (0..specs.len()).flat_map(copies).filter(is_selected).collect();
                let user = user.iter().map(|user| format!(", user {user}"));
                let label = label.iter().map(|label| format!(", label {label:?}"));
                format!("queue {name}{}", user.chain(label).collect::<String>())
            }
        };
        let checks = expectation.checks.iter().map(|check| self.check(check, &selection));
        let mut outcome = ExpectationOutcome {
            at: expectation.at,
            line: expectation.place.line(),
            subject,
            checks: checks.collect::<Result<_, _>>()?,
            reasons: Vec::new(),
        };
        if outcome.status() == Status::Failed {
            outcome.reasons = self.reasons(&selection);
        }
        Ok(Judged { outcome, absent_queue })
    }

    fn check(&mut self, check: &Check, selection: &Selection) -> Result<CheckOutcome, Error> {
        let judged = |holds: bool, observed: Value, expected: String| CheckOutcome {
            key: check.key,
            status: if holds { Status::Passed } else { Status::Failed },
            observed,
            expected,
            note: None,
        };
        Ok(match &check.wanted {
            Wanted::Figure(figure, range) => {
                let expected = match (range.start(), range.end()) {
                    (low, high) if low == high => low.to_string(),
                    (low, high) => format!("{low} to {high}"),
                };
                match self.figure(*figure, selection)? {
                    Ok(number) => {
                        judged(number.is_some_and(|n| range.contains(&n)), number.into(), expected)
                    }
                    Err(why) => CheckOutcome {
                        status: Status::Skipped,
                        note: Some(why.to_string()),
                        ..judged(false, Value::Null, expected)
                    },
                }
            }
            Wanted::State(state) => {
                let observed = distinct(selection.views().map(|app| Some(app.state)));
                judged(observed == *state, observed, (*state).to_owned())
            }
            Wanted::PlacedIn(path) => {
                let queues = selection.views().map(|app| app.queue.as_ref().map(QueuePath::as_str));
                let observed = distinct(queues);
                judged(observed == **path, observed, path.clone())
            }
            Wanted::Hosts(allowed) => {
                let used: BTreeSet<Host> = selection.containers().map(|c| c.host.clone()).collect();
                let names: Vec<&str> = allowed.iter().map(Host::as_str).collect();
                let expected = format!("only {}", Value::from(names));
                judged(used.is_subset(allowed), used.iter().map(Host::as_str).collect(), expected)
            }
        })
    }

    /// `Ok(None)` if the queue does not exist, and an inner error if the figure cannot be seen.
    fn figure(
        &mut self,
        figure: Figure,
        selection: &Selection,
    ) -> Result<Result<Option<i64>, Unseen>, Error> {
        let number = match (figure, selection.queue) {
            (Figure::Containers, _) => selection.total(|_| 1),
            (Figure::Memory, _) => selection.total(|container| container.size.memory),
            (Figure::Vcores, _) => selection.total(|container| container.size.vcores),
            (Figure::Pending, _) => selection.tally(|app| &app.pending),
            (Figure::Preempted, _) => selection.tally(|app| &app.preempted),
            (Figure::RunningApps, _) => selection.in_state("RUNNING"),
            (Figure::WaitingApps, _) => selection.in_state("ACCEPTED"),
            (Figure::RefusedTasks, _) => selection.views().map(|a| a.refused_tasks as i64).sum(),
            (Figure::FairShare | Figure::MaxContainerMemory, None) => return Ok(Ok(None)),
            (Figure::FairShare, Some(queue)) => {
                return Ok(self.driver.queue_figures(queue)?.fair_share.map(Some));
            }
            (Figure::MaxContainerMemory, Some(queue)) => {
                return Ok(self.driver.queue_figures(queue)?.max_container_memory.map(Some));
            }
        };
        Ok(Ok(Some(number)))
    }

    /// Why the selected work waits, or was refused. Copies that agree are shown once.
    fn reasons(&mut self, selection: &Selection) -> Vec<String> {
        let mut reasons = Vec::new();
        for (spec, view) in &selection.apps {
            // The report of an application whose AM waits already holds the reason.
            let waits = if view.state == "RUNNING" { self.driver.waits(view.id) } else { vec![] };
            // So does that of a running one, for its most urgent request.
            let is_new = |wait: &&String| !view.remarks.iter().any(|said| said.contains(*wait));
            for remark in view.remarks.iter().chain(waits.iter().filter(is_new)) {
                let reason = format!("{} ({}): {remark}", spec.name, view.state);
                if reasons.len() == MOST_REASONS {
                    reasons.push("(more are left out)".to_owned());
                    return reasons;
                } else if !reasons.contains(&reason) {
                    reasons.push(reason);
                }
            }
        }
        reasons
    }

    /// A queue that does not exist yet, or any more, is empty. One that never shows up in the whole
    /// run is a slip of the pen, which must not pass as empty.
    pub(super) fn conclude(
        &self,
        Judged { mut outcome, absent_queue }: Judged,
    ) -> ExpectationOutcome {
        let Some(name) = absent_queue else { return outcome };
        if !self.known_queues.contains(name.as_str()) {
            for check in &mut outcome.checks {
                (check.status, check.observed) = (Status::Failed, Value::Null);
            }
        }
        if outcome.status() == Status::Failed {
            let others = self.known_queues.iter().map(QueuePath::as_str);
            outcome.reasons.push(if self.known_queues.contains(name.as_str()) {
                format!("there is no queue {name} at this time")
            } else {
                format!("there is no queue {name}; {}", suggest(&name, others))
            });
        }
        outcome
    }
}

fn is_within(queue: &QueuePath, ancestor: &str) -> bool {
    let rest = queue.as_str().strip_prefix(ancestor);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The value that all copies share, or else the list of their values.
fn distinct<'a>(values: impl Iterator<Item = Option<&'a str>>) -> Value {
    match Vec::from_iter(values.collect::<BTreeSet<_>>()) {
        values if values.len() == 1 => values[0].into(),
        values => values.into(),
    }
}
