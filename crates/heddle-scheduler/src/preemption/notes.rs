//! What preemption is doing for a waiting request, or which setting is why it does nothing.

use heddle_model::settings::FairPolicy;
use heddle_model::{Moment, Obstacle, Origin, Resources, Setting};

use crate::state::{App, Request};
use crate::{Reason, Scheduler};

/// Why the last sweep made no more plans for a request that is short of its share.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Hindrance {
    NoTimeout(Origin),
    Timeout {
        until: Moment,
        origin: Origin,
    },
    Utilization(Origin),
    Exempt(Origin),
    DeadZone(Origin),
    Masters(Origin),
    Pace,
    NoNode,
    /// It is within its share, and nobody can spare a container.
    NoVictim,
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

/// Where a request stands with preemption.
pub(crate) enum Note<'a> {
    /// Victims are marked, and the first are killed at this time.
    UnderWay(Moment),
    Off(Lack),
    Observing,
    /// Preemption is not on, and would do nothing for it if it were.
    HasShare,
    Hindered(&'a Hindrance),
    Searching,
}

/// Of what a request that preemption might serve has too little.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lack {
    QueueShare,
    /// Its part of its own leaf.
    OwnShare,
}

impl Scheduler {
    pub(super) fn main_switch(&self) -> &Setting<bool> {
        self.fair().map_or(&self.settings.preemption.enabled, |fair| &fair.preemption.enabled)
    }

    /// Judged from the accounts on its path alone, which is all that there is while no sweep runs.
    fn lack_of(&self, app: &App, request: &Request) -> Option<Lack> {
        let (leaf, partition) = (&self.queues[app.leaf], request.partition);
        // Under Capacity a leaf may pass its own guarantee while an ancestor is short.
        let levels = if self.fair().is_some() { 1 } else { leaf.depth };
        let is_short = self.queues.upward(app.leaf).take(levels).any(|queue| {
            let account = &queue.accounts[partition];
            let after = &account.tally.allocated() + &request.size;
            self.is_within(&after, self.guarantee(queue, partition))
        });
        let (has, sharers, whole) = match self.fair() {
            None => (
                self.users[app.user].accounts[partition].tally.allocated(),
                leaf.users.len() as i64,
                leaf.accounts[partition].tally.allocated(),
            ),
            Some(_) => (
                app.accounts[partition].tally.allocated(),
                if leaf.policy.fair == FairPolicy::Fifo { 0 } else { leaf.parallel_apps.into() },
                self.guarantee(leaf, partition).clone(),
            ),
        };
        let is_short_within =
            sharers > 1 && self.is_within(&(&has + &request.size).times(sharers), &whole);
        is_short.then_some(Lack::QueueShare).or(is_short_within.then_some(Lack::OwnShare))
    }

    /// `None` if preemption has no bearing on `reason`.
    pub(crate) fn preemption_note<'a>(
        &self,
        app: &App,
        request: &'a Request,
        reason: &Reason,
    ) -> Option<Note<'a>> {
        let marking = request.plans.iter().map(|&plan| &self.preemption.plans[plan]);
        if let Some(first) = marking.map(|plan| plan.kill_at).min() {
            return Some(Note::UnderWay(first));
        }
        let (switches, lack) = (self.switches(), self.lack_of(app, request));
        let held = |key| self.queues[key].accounts[request.partition].tally.allocated();
        let has_rivals = held(self.queues.root) != held(app.leaf);
        let note = match (request.hindrance.as_deref(), lack) {
            _ if !reason.is_shortage() => return None,
            (_, Some(lack)) if !switches.enabled => Note::Off(lack),
            (_, Some(_)) if switches.observe_only => Note::Observing,
            _ if !switches.enabled || switches.observe_only => {
                has_rivals.then_some(Note::HasShare)?
            }
            (Some(hindrance), _) => Note::Hindered(hindrance),
            (None, _) => Note::Searching,
        };
        // Others under the same cap may be preempted, but a share does not lift a cap.
        let is_of_share = matches!(note, Note::HasShare | Note::Hindered(Hindrance::PastShare(_)));
        (!is_of_share || !reason.is_cap()).then_some(note)
    }

    /// Its code, words, setting and time.
    pub(crate) fn note_obstacle(&self, app: &App, request: &Request, note: &Note) -> Obstacle {
        let leaf = &self.queues[app.leaf];
        let share: &Resources = self.guarantee(leaf, request.partition);
        let share_code =
            if self.is_within(&request.size, share) { "has_share" } else { "no_share" };
        let seconds_until = |time: Moment| time.since(self.now).as_millis().div_ceil(1000);
        let by = |code, text: &str, origin: &Origin| Obstacle {
            setting: Some(origin.clone()),
            ..Obstacle::new(code, text)
        };
        let hindrance = match note {
            Note::Hindered(hindrance) => hindrance,
            Note::UnderWay(at) => {
                let (count, seconds) = (request.plans.len(), seconds_until(*at));
                let text = format!("preemption makes room for {count} within {seconds} s");
                return Obstacle {
                    until: Some(self.clock().date_of(*at)),
                    ..Obstacle::new("preemption_under_way", text)
                };
            }
            Note::Off(lack) => {
                let text = match lack {
                    Lack::QueueShare => "its queue is under its share, but preemption is off",
                    Lack::OwnShare => {
                        "it has less than an even part of its queue, but preemption is off"
                    }
                };
                return by("preemption_off", text, &self.main_switch().origin);
            }
            Note::Observing => {
                let origin = &self.settings.preemption.observe_only.origin;
                return by("preemption_observes", "preemption only observes", origin);
            }
            Note::HasShare => {
                let origin = match self.fair() {
                    None => {
                        &leaf.settings_in(&self.partitions[request.partition].label).capacity.origin
                    }
                    Some(_) => &leaf.settings.fair.weight.origin,
                };
                let text = format!(
                    "it does not fit within its queue's share of {} MiB, so those under theirs come first",
                    share.memory
                );
                return by(share_code, &text, origin);
            }
            Note::Searching => {
                return Obstacle::new(
                    "preemption_searching",
                    "preemption has not looked at it yet",
                );
            }
        };
        match hindrance {
            Hindrance::NoTimeout(origin) => {
                by("preemption_no_timeout", "nothing is preempted for it without a timeout", origin)
            }
            Hindrance::Timeout { until, origin } => {
                let text = format!("preemption begins in {} s", seconds_until(*until));
                let wait = self.wait_before_kill(crate::state::Ground::FairShare);
                let until = Some(self.clock().date_of(*until + self.switches().interval + wait));
                Obstacle { until, ..by("preemption_timeout", &text, origin) }
            }
            Hindrance::Utilization(origin) => {
                by("preemption_low_use", "the cluster is not busy enough for preemption", origin)
            }
            Hindrance::Exempt(origin) => by(
                "preemption_exempt",
                "a queue that is over its share cannot be preempted",
                origin,
            ),
            Hindrance::DeadZone(origin) => {
                let text = "a queue that is over its guarantee is too close to it to be preempted";
                by("preemption_dead_zone", text, origin)
            }
            Hindrance::Masters(origin) => by(
                "preemption_only_ams",
                "only AMs could make room, and they are protected",
                origin,
            ),
            Hindrance::Pace => {
                let text = "it waits for the preemption that is under way for others";
                by("preemption_pace", text, &self.settings.preemption.budget.origin)
            }
            Hindrance::PastShare(origin) => {
                let text =
                    "nothing is preempted for a container that does not fit within its share";
                by(share_code, text, origin)
            }
            Hindrance::Threshold(origin) => {
                let text =
                    "nothing is preempted for it, as it has reached the threshold of its share";
                by("preemption_threshold", text, origin)
            }
            Hindrance::MemoryOnly => {
                let text =
                    "only memory is shared out and preempted for, and it lacks another resource";
                let mut path = self.queues.upward(app.leaf);
                let queue = path.find(|queue| queue.policy.fair != FairPolicy::Drf).unwrap_or(leaf);
                by("preemption_memory_only", text, &self.policy_origin(queue))
            }
            Hindrance::InLeaf(origin) => {
                let text = "other users of its queue have the room, and are not preempted for it";
                by("preemption_within_queue", text, origin)
            }
            Hindrance::AtMinimum(origin) => {
                let text = "nothing is preempted for a user who has their minimum user limit";
                by("preemption_at_minimum", text, origin)
            }
            Hindrance::NoVictim => Obstacle::new(
                "preemption_no_victim",
                "nobody is far enough over their share to be preempted",
            ),
            Hindrance::NoNode => Obstacle::new(
                "preemption_no_node",
                "no node has enough containers that may be preempted",
            ),
        }
    }
}
