//! What preemption is doing for a waiting request, or which setting is why it does nothing.

use heddle_model::{Origin, Timestamp};

use crate::Scheduler;
use crate::state::{App, Request};

/// Why the last sweep made no more plans for a request that is short of its share.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Hindrance {
    NoTimeout(Origin),
    Timeout {
        until: Timestamp,
        origin: Origin,
    },
    Utilization(Origin),
    Exempt(Origin),
    DeadZone(Origin),
    Masters(Origin),
    Pace,
    NoNode,
    /// The container would take its application or its queue past its share.
    PastShare(Origin),
    /// Fair: it is under its share, but not under the threshold.
    Threshold(Origin),
    /// Fair: what has run out is not what is shared.
    MemoryOnly,
    /// Capacity: other users of its leaf have the room, and this setting leaves it with them.
    InLeaf(Origin),
    /// Capacity: its user has as much as is preempted for.
    AtMinimum(Origin),
}

impl Scheduler {
    pub(crate) fn preemption_note(&self, app: &App, request: &Request) -> Option<String> {
        let seconds_until = |time: Timestamp| time.since(self.now).as_millis().div_ceil(1000);
        if let Some(&first) = request.plans.first() {
            let seconds = seconds_until(self.preemption.plans[first].kill_at);
            return Some(format!(
                "preemption makes room for {} within {seconds} s",
                request.plans.len()
            ));
        }
        let account = &self.queues[app.leaf].accounts[request.partition];
        let after = &account.tally.allocated() + &request.size;
        let is_owed = match self.fair() {
            Some(_) => after.memory <= account.entitlement.guarantee.memory,
            None => self.measure.fits(&after, &account.entitlement.guarantee),
        };
        let capacity = &self.settings.preemption;
        let switch = self.fair().map_or(&capacity.enabled, |fair| &fair.preemption.enabled);
        if !switch.value {
            return is_owed.then(|| {
                format!("its queue is under its share, but preemption is off ({})", switch.origin)
            });
        }
        if self.switches().observe_only {
            return is_owed
                .then(|| format!("preemption only observes ({})", capacity.observe_only.origin));
        }
        Some(match request.hindrance.as_deref()? {
            Hindrance::NoTimeout(origin) => {
                format!("nothing is preempted for it without a timeout ({origin})")
            }
            Hindrance::Timeout { until, origin } => {
                format!("preemption begins in {} s ({origin})", seconds_until(*until))
            }
            Hindrance::Utilization(origin) => {
                format!("the cluster is not busy enough for preemption ({origin})")
            }
            Hindrance::Exempt(origin) => {
                format!("a queue that is over its share cannot be preempted ({origin})")
            }
            Hindrance::DeadZone(origin) => {
                format!(
                    "a queue that is over its guarantee is too close to it to be preempted ({origin})"
                )
            }
            Hindrance::Masters(origin) => {
                format!("only AMs could make room, and they are protected ({origin})")
            }
            Hindrance::Pace => {
                "it waits for the preemption that is under way for others".to_owned()
            }
            Hindrance::PastShare(origin) => {
    format!("nothing is preempted for a container that does not fit within its share ({origin})")
}
Hindrance::Threshold(origin) => {
    format!("nothing is preempted for it, as it has reached the threshold of its share ({origin})")
}
Hindrance::MemoryOnly => "only memory is shared out and preempted for, and it lacks another resource (<schedulingPolicy> is not drf)".to_owned(),
Hindrance::InLeaf(origin) => {
    format!("other users of its queue have the room, and are not preempted for it ({origin})")
}
Hindrance::AtMinimum(origin) => {
    format!("nothing is preempted for a user who has their minimum user limit ({origin})")
}
Hindrance::NoNode => "no node has enough containers that may be preempted".to_owned(),
        })
    }
}
