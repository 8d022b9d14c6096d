//! Recording scheduling requests, and giving back those that the placement processor cannot serve.

use std::sync::Arc;

use heddle_model::settings::ConstraintHandler;
use heddle_model::{
    Ask, Refusal, RejectedRequest, RequestKey, Resources, SchedulingRequest, TagConstraint,
};

use super::Scheduler;
use crate::cluster::Cluster;
use crate::constraints::{FilterKey, Terms};
use crate::demand::{AppKey, AskRules, CheckedRequest, RequestRef};
use crate::nodes::PartitionId;

impl Scheduler {
    /// Whether an AM may register with these constraints.
    pub fn check_constraints(
        &self,
        app: AppKey,
        constraints: &[TagConstraint],
    ) -> Result<(), Refusal> {
        AskRules::of(&self.cluster, &self.cluster.apps[app]).check_registered(constraints)
    }

    /// The constraints bind the requests that the AM makes from now on.
    pub fn register_constraints(&mut self, app: AppKey, constraints: Vec<TagConstraint>) {
        self.cluster.apps.set_tag_constraints(app, constraints.into());
    }

    pub(super) fn apply_request(&mut self, app: AppKey, new: CheckedRequest) {
        let CheckedRequest { key, size, partition, mut count, terms } = new;
        if let Some(old) = self.cluster.apps[app].requests.get(&key) {
            if let ConstraintHandler::Processor { .. } =
                self.cluster.settings.constraint_handler.value
            {
                count = count.saturating_add(old.count);
            }
            if count == 0 || old.terms.as_ref() != Some(&terms) {
                self.withdraw_request(app, key);
            }
        }
        if count > 0 {
            self.set_request(RequestRef { app, key }, (size, partition), count, terms);
        }
    }

    /// The request must be new, or have these terms already.
    pub(super) fn set_request(
        &mut self,
        at: RequestRef,
        whole: (Resources, PartitionId),
        count: u32,
        terms: Arc<Terms>,
    ) {
        self.apply_ask(at.app, &Ask::anywhere(at.key, whole.0.clone(), count), whole);
        let Cluster { apps, filters, .. } = &mut self.cluster;
        if apps[at].terms.is_none() {
            let filter =
                terms.constraint.as_ref().map(|constraint| filters.acquire(constraint, at.app));
            apps.set_terms(at, terms, filter);
        }
    }

    /// Lets go of the filter that a request had, if the request has gone.
    pub(super) fn release_filter(&mut self, at: RequestRef, filter: Option<FilterKey>) {
        if let Some(filter) =
            filter.filter(|_| !self.cluster.apps[at.app].requests.contains_key(&at.key))
        {
            self.cluster.filters.release(filter, at.app);
        }
    }

    /// For each reply to an AM. A request misses a call if it waits for more than its turn, and
    /// preemption is doing nothing for it.
    pub fn reject_unplaced(&mut self, app: AppKey) -> Vec<RejectedRequest> {
        let ConstraintHandler::Processor { calls } = self.cluster.settings.constraint_handler.value
        else {
            return Vec::new();
        };
        let inquiry = self.inquiry();
        let unplanned = self.cluster.apps[app]
            .waiting()
            .filter(|(_, r)| r.terms.is_some() && r.plans.is_empty());
        let reasons = unplanned.map(|(at, _)| (at.key, inquiry.reason_of(at)));
        let missed: Vec<(RequestKey, bool)> = reasons
            .filter(|(_, why)| !why.awaits_turn())
            .map(|(key, why)| (key, why.is_of_limit()))
            .collect();
        let mut rejected = Vec::new();
        for (key, is_by_limit) in missed {
            if self.cluster.apps.note_miss(RequestRef { app, key }) >= calls {
                let old = &self.cluster.apps[RequestRef { app, key }];
                let Terms { tags, constraint } =
                    old.terms.as_deref().expect("it is a scheduling request");
                let (size, tags, constraint) = (old.size.clone(), tags.clone(), constraint.clone());
                let request = SchedulingRequest { key, size, count: old.count, tags, constraint };
                rejected.push(RejectedRequest { request, is_by_limit });
                self.withdraw_request(app, key);
            }
        }
        rejected
    }
}
