//! What a scheduling request may say, and the terms that it gets.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::settings::ConstraintHandler;
use heddle_model::{
    Ask, Constraint, Refusal, RefusalKind, RequestKey, Resources, SchedulingRequest, TagConstraint,
};

use super::{App, AskRules};
use crate::constraints::Terms;
use crate::nodes::PartitionId;

/// Each request is compared with all the constraints that its AM has registered.
const MOST_REGISTERED: usize = 1000;

#[derive(Clone)]
pub(crate) struct CheckedRequest {
    pub key: RequestKey,
    pub size: Resources,
    pub partition: PartitionId,
    pub count: u32,
    pub terms: Arc<Terms>,
}

fn refuse<T>(message: String) -> Result<T, Refusal> {
    Err(RefusalKind::Other.because(message))
}

fn in_use<T>(key: RequestKey, by: &str) -> Result<T, Refusal> {
    let RequestKey { priority, id } = key;
    refuse(format!(
        "request id {id} of priority {priority} is in use by {by}; give this one an id of its own"
    ))
}

impl AskRules<'_> {
    fn check_handler(&self) -> Result<(), Refusal> {
        let handler = &self.cluster.settings.constraint_handler;
        if handler.value != ConstraintHandler::Disabled {
            return Ok(());
        }
        refuse(format!(
            "placement constraints and scheduling requests are off; set {} to scheduler or \
             placement-processor",
            handler.origin
        ))
    }

    pub fn check_registered(&self, constraints: &[TagConstraint]) -> Result<(), Refusal> {
        if constraints.len() > MOST_REGISTERED {
            return refuse(format!(
                "an AM may register {MOST_REGISTERED} constraints; put the others in its requests"
            ));
        }
        if constraints.is_empty() { Ok(()) } else { self.check_handler() }
    }

    /// Checks the scheduling requests of an `allocate` call, and that none shares a key with an ask.
    pub fn check_requests(
        &self,
        app: &App,
        requests: &[SchedulingRequest],
        asks: &[Ask],
    ) -> Result<Vec<CheckedRequest>, Refusal> {
        if !requests.is_empty() {
            self.check_handler()?;
        }
        let adds = matches!(
            self.cluster.settings.constraint_handler.value,
            ConstraintHandler::Processor { .. }
        );
        let (mut checked, mut places) = (Vec::<CheckedRequest>::new(), BTreeMap::new());
        for request in requests {
            let (new, key) = (self.check_request(app, request)?, request.key);
            let waiting = app.requests.get(&key).filter(|old| old.count > 0);
            if waiting.is_some_and(|old| old.terms.is_none()) {
                return in_use(key, "a plain resource request");
            }
            let earlier = places.insert(key, checked.len()).map(|place| &checked[place]);
            let earlier = earlier.map(|old| (&old.size, &old.terms));
            let earlier = earlier.or_else(|| Some((&waiting?.size, waiting?.terms.as_ref()?)));
            if adds && earlier.is_some_and(|old| old != (&new.size, &new.terms)) {
                return in_use(
                    key,
                    "a request with another size, other tags or another constraint",
                );
            }
            checked.push(new);
        }
        let has_terms = |key| {
            places.contains_key(key) || app.requests.get(key).is_some_and(|old| old.terms.is_some())
        };
        match asks.iter().find(|ask| has_terms(&ask.key)) {
            Some(ask) => in_use(ask.key, "a scheduling request"),
            None => Ok(checked),
        }
    }

    fn check_request(
        &self,
        app: &App,
        request: &SchedulingRequest,
    ) -> Result<CheckedRequest, Refusal> {
        let SchedulingRequest { key, count, ref size, ref tags, ref constraint } = *request;
        let registered =
            app.tag_constraints.iter().filter(|own| own.tags.iter().all(|tag| tags.contains(tag)));
        let constraint =
            Constraint::all(registered.map(|own| &own.constraint).chain(constraint).cloned());
        if constraint
            .as_ref()
            .is_some_and(|all| all.conditions().len() > Constraint::MOST_CONDITIONS)
        {
            return refuse(format!(
                "a request's constraints may have {} conditions",
                Constraint::MOST_CONDITIONS
            ));
        }
        let label = constraint.as_ref().and_then(Constraint::partition).cloned();
        let (size, partition) =
            self.check_task(app, &Ask { label, ..Ask::anywhere(key, size.clone(), count) })?;
        Ok(CheckedRequest {
            key,
            size,
            partition,
            count,
            terms: Arc::new(Terms { tags: tags.clone(), constraint }),
        })
    }
}
