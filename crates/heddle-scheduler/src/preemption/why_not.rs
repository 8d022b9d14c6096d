//! Why the last sweep made no more plans for a request that is short of its share.

use heddle_model::{Moment, Origin};

use crate::queues::Queue;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WhyNotPreempted {
    /// This setting stands in the way, by a rule of the policy's.
    Setting(Rule, Origin),
    /// The request has not been starved for long enough.
    Timeout {
        until: Moment,
        origin: Origin,
    },
    /// The container would take its application or its queue past its share.
    PastShare(Origin),
    /// As much is marked as may be at once.
    Pace,
    NoNode,
    /// The request is within its share, and nobody can spare a container.
    NoVictim,
}

/// A way in which a setting can keep preemption from acting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rule {
    /// The code that `docs/explain.md` lists.
    pub code: &'static str,
    pub text: &'static str,
}

impl Rule {
    pub const EXEMPT: Rule = Rule {
        code: "preemption_exempt",
        text: "the queue that holds the resources is protected from preemption",
    };
    pub const MASTERS: Rule = Rule {
        code: "preemption_only_ams",
        text: "only preempting AMs would free enough, and AMs are protected",
    };

    pub fn set_by(self, origin: &Origin) -> WhyNotPreempted {
        WhyNotPreempted::Setting(self, origin.clone())
    }

    pub fn exemption_of(leaf: &Queue) -> Option<WhyNotPreempted> {
        let preemptable = &leaf.settings.preemption.preemptable;
        (!preemptable.value).then(|| Rule::EXEMPT.set_by(&preemptable.origin))
    }
}
