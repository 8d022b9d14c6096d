//! Applications from their submission on, and what events do to them.

use std::time::Duration;

use heddle_model::{AppId, AttemptId, ContainerId, NodeId, Submission};

use super::Player;
use super::results::Mishap;
use crate::Error;
use crate::play::{self, Accepted, Driver, ManagerRefusal, Master};
use crate::scenario::{Action, AppSpec, Event};
use crate::what_if::tally::Tally;

/// What a client sends to leave the queue to the placement rules.
const NO_QUEUE: &str = "default";

pub struct App<'w> {
    pub id: AppId,
    pub spec: &'w AppSpec,
    /// The latest attempt's.
    pub master: Option<Master<'w>>,
    pub master_container: Option<(NodeId, ContainerId)>,
    /// The last time for which its AM was put on the agenda.
    pub alarm: Option<Duration>,
    /// When it got its first task container.
    pub started: Option<Duration>,
    /// The first reason for which a request was refused.
    pub refusal: Option<String>,
    /// Why it was waiting at the last reading, and the time of that.
    pub reason: Option<(&'static str, Duration)>,
    pub tally: Tally,
}

impl App<'_> {
    /// Whether its AM, or one of its tasks, may have no container.
    pub fn is_waiting(&self) -> bool {
        let master = self.master.as_ref().filter(|master| master.is_alive());
        master.is_none_or(|master| master.pending().next().is_some())
    }

    pub fn count_wait(&mut self, now: Duration) {
        if let Some((why, since)) = self.reason.take().filter(|(_, since)| *since < now) {
            *self.tally.waited.entry(why).or_default() += now - since;
        }
    }

    pub fn has_plans(&self) -> bool {
        self.master.as_ref().is_some_and(|master| master.next_word().is_some())
    }
}

impl<'w: 'd, 'd> Player<'w, 'd> {
    pub(super) fn submit(&mut self, index: usize) -> Result<(), Error> {
        let spec = &self.workload.apps[index];
        for number in (self.first_numbers[index]..).take(spec.copies) {
            self.results.work_done += 1;
            let mut answer = self.submit_to(spec, &spec.queue)?;
            // A history names the queue that an application ended up in, which may be gone, or be
            // one that only a rule can make.
            if let Err(ManagerRefusal(why)) = &answer
                && self.workload.has_own_queues
                && !self.is_declared(&spec.queue)
                && let Ok(accepted) = self.submit_to(spec, NO_QUEUE)?
            {
                let why = why.trim_start_matches("The application was rejected: ");
                self.results.note(Mishap::Rerouted, &spec.name, why);
                answer = Ok(accepted);
            }
            let accepted = match answer {
                Ok(accepted) => accepted,
                Err(ManagerRefusal(why)) => {
                    let is_astray = self.workload.has_own_queues && !self.is_declared(&spec.queue);
                    let help = if is_astray { "; --queues names other queues" } else { "" };
                    self.results.reject(spec, &format!("{}{help}", why.trim_end_matches('.')));
                    continue;
                }
            };
            let app = App {
                id: accepted.report.id,
                spec,
                master: None,
                master_container: None,
                alarm: None,
                started: None,
                refusal: None,
                reason: None,
                tally: Tally::default(),
            };
            self.number_of_id.insert(app.id, number);
            self.apps.insert(number, app);
            if let Some(attempt) = accepted.unmanaged {
                self.start_master(attempt, None);
            }
        }
        Ok(())
    }

    fn is_declared(&self, queue: &str) -> bool {
        let is_named = |path: &str| {
            path.strip_suffix(queue).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        self.setup.leaves().any(|path| is_named(path.as_str()))
    }

    /// The inner error says why it was rejected.
    fn submit_to(
        &mut self,
        spec: &AppSpec,
        queue: &str,
    ) -> Result<Result<Accepted, ManagerRefusal>, Error> {
        let id = self.driver.new_app(&spec.user)?;
        let submission =
            Submission { queue: queue.to_owned(), ..play::submission(id, spec, &self.types) };
        Ok(play::accepted(self.driver.submit(submission, &spec.user)?))
    }

    /// A new attempt starts all its tasks afresh.
    pub(super) fn start_master(
        &mut self,
        attempt: AttemptId,
        container: Option<(NodeId, ContainerId)>,
    ) {
        let Some(&number) = self.number_of_id.get(&attempt.app) else { return };
        if let Some(app) = self.apps.get_mut(&number) {
            app.master = Some(Master::new(attempt, app.spec, &self.types));
            app.master_container = container;
            self.master_agenda.soon(number);
        }
    }

    pub(super) fn act(&mut self, event: &Event) -> Result<(), Error> {
        let user = event.by.clone().unwrap_or_else(|| self.driver.admin());
        let mut answers = Vec::new();
        match &event.action {
            Action::Kill(index) => {
                for id in self.live_copies(*index) {
                    answers.push(self.driver.kill(id, &user)?);
                }
            }
            Action::Move { app, to } => {
                for id in self.live_copies(*app) {
                    answers.push(self.driver.move_app(id, to, &user)?);
                }
            }
            Action::LoseNode(index) => self.nodes[*index].is_heartbeating = false,
            Action::Crash => self.driver.crash()?,
            Action::Refresh(edit) => {
                answers.push(self.driver.refresh(edit)?);
                // The new limit on assignments reaches each node at its next heartbeat.
                self.wake_nodes();
            }
        }
        if let Some(refusal) = answers.into_iter().find_map(Result::err).filter(|_| !event.refused)
        {
            self.results.note(
                Mishap::EventRefused,
                &format!("line {}", event.place.line()),
                &refusal.message,
            );
        }
        Ok(())
    }

    fn live_copies(&self, index: usize) -> Vec<AppId> {
        let first = self.first_numbers[index];
        let copies = self.apps.range(first..first + self.workload.apps[index].copies);
        copies.map(|(_, app)| app.id).collect()
    }
}
