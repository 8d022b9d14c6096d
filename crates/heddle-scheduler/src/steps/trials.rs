//! What a copy of the scheduler needs, to try a remedy and to know when nothing more will come of it.

use std::time::Duration;

use heddle_model::{AllocateRequest, Ask, Label, Moment, Refusal, RequestKey, Resources};

use super::Scheduler;
use crate::demand::{AppKey, RequestRef};

/// How an AM could change a request.
#[derive(Clone, Copy)]
pub enum Rewording<'a> {
    Size(&'a Resources),
    Label(&'a Label),
    /// It drops its hosts, its racks, its constraint and its blacklist.
    Anywhere,
}

/// All that can change in a scheduler while no container starts or ends. Two that are equal show
/// that it has stood still.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// The scheduling opportunities that delays still wait for.
    awaited: u64,
    victims: usize,
}

impl Scheduler {
    /// Changes a request, if it waits, as its AM could.
    pub fn reword(
        &mut self,
        app: AppKey,
        key: RequestKey,
        new: Rewording<'_>,
    ) -> Result<(), Refusal> {
        let Some(old) = self.cluster.apps[app].requests.get(&key) else { return Ok(()) };
        let (size, partition) = (old.size.clone(), old.partition);
        let ask = Ask { relax_locality: old.relax, ..Ask::anywhere(key, size.clone(), old.count) };
        match new {
            Rewording::Size(size) => self.apply_ask(app, &ask, (size.clone(), partition)),
            Rewording::Label(label) => {
                let asks = vec![Ask { label: Some(label.clone()), ..ask }];
                self.update_asks(app, &AllocateRequest { asks, ..AllocateRequest::default() })?;
            }
            Rewording::Anywhere => {
                self.withdraw_request(app, key);
                self.update_blacklist(app, Vec::new(), self.reports().blacklist(app))?;
                self.apply_ask(app, &Ask { relax_locality: true, ..ask }, (size, partition));
            }
        }
        self.end_misplaced_promises(RequestRef { app, key });
        self.note_new_demand(app);
        Ok(())
    }

    pub fn progress(&self) -> Progress {
        let victims = self.cluster.plans.iter().map(|plan| plan.victims.len()).sum();
        Progress { awaited: self.agenda.opportunities_awaited(&self.cluster.nodes), victims }
    }

    /// Leaves out the rounds of preemption before the next victims are due. Returns false if none are marked.
    pub fn rest_until_next_kill(&mut self) -> bool {
        self.rounds.rest_until_next_kill()
    }

    pub fn plan_count(&self) -> usize {
        self.cluster.plans.iter().count()
    }

    /// Whether a search for preemption plans has been cut short, and will go on.
    pub fn is_sweeping(&self) -> bool {
        self.rounds.is_sweeping()
    }

    /// The time between two rounds of preemption, if the policy has them.
    pub fn preemption_interval(&self) -> Option<Duration> {
        Some(self.cluster.policy.preemption()?.switches(&self.cluster).interval)
    }

    /// The first round of preemption that could differ from the last, if nothing else changes.
    pub fn next_new_round(&self) -> Option<Moment> {
        let switches = self.cluster.policy.preemption()?.switches(&self.cluster);
        self.rounds.next_new(&switches).filter(|_| self.next_preemption_round().is_some())
    }
}
