//! What preemption is doing for a waiting request, or which setting is why it does nothing.

use heddle_model::{Moment, Obstacle, Origin, Quantity, Remedy, SettingChange};

use super::shares::raise_share;
use super::{Case, raise_guarantee};
use crate::Reason;
use crate::policy::{Lack, Preemption, Switches};
use crate::preemption::{PreemptionCause, WhyNotPreempted};

/// Where a request stands with preemption.
enum Note<'a> {
    /// Victims are marked, and the first are killed at this time.
    UnderWay(Moment),
    Off(Lack),
    Observing(&'a Origin),
    /// Preemption is not on, and would do nothing for it if it were.
    HasShare,
    Hindered(&'a WhyNotPreempted),
    Searching,
}

impl Note<'_> {
    fn is_of_share(&self) -> bool {
        matches!(self, Note::HasShare | Note::Hindered(WhyNotPreempted::PastShare(_)))
    }
}

/// One request, under a policy that can preempt.
pub(super) struct Prospect<'a, 'i> {
    case: Case<'a, 'i>,
    policy: &'static dyn Preemption,
    switches: Switches<'a>,
}

impl<'a, 'i> Prospect<'a, 'i> {
    pub fn of(case: Case<'a, 'i>) -> Option<Prospect<'a, 'i>> {
        let policy = case.cluster.policy.preemption()?;
        Some(Prospect { case, policy, switches: policy.switches(case.cluster) })
    }

    /// `None` if preemption has no bearing on `reason`.
    fn note(&self, reason: &Reason) -> Option<Note<'a>> {
        let Case { cluster, app, request, .. } = self.case;
        if let Some(first) = request.plans.iter().map(|&plan| cluster.plans[plan].kill_at).min() {
            return Some(Note::UnderWay(first));
        }
        if !reason.is_shortage() {
            return None;
        }
        let has = |queue| cluster.tally(queue, request.partition).allocated();
        let is_on = self.switches.enabled.value;
        let note = match (self.policy.lack(cluster, app, request), self.switches.observe_only) {
            (_, None) if is_on => {
                request.why_not_preempted.as_deref().map_or(Note::Searching, Note::Hindered)
            }
            (Some(_), Some(origin)) if is_on => Note::Observing(origin),
            (Some(lack), _) => Note::Off(lack),
            (None, _) if has(cluster.root()) != has(cluster.leaf(app)) => Note::HasShare,
            (None, _) => {
                let own = cluster.app_tally(app, request.partition).allocated();
                (!is_on && has(cluster.leaf(app)) != own).then_some(Note::Off(Lack::OwnShare))?
            }
        };
        // Others under the same cap may be preempted, but a share does not lift a cap.
        (!note.is_of_share() || !reason.is_cap()).then_some(note)
    }

    /// The note for a sentence that nobody has tried. That preemption is off would read as advice to
    /// turn it on.
    pub fn fact(&self, reason: &Reason) -> Option<Obstacle> {
        let note = self.note(reason).filter(|note| !matches!(note, Note::Off(_)))?;
        Some(self.obstacle(&note))
    }

    /// Its code, words, setting and time.
    fn obstacle(&self, note: &Note) -> Obstacle {
        let Case { cluster, app, request, .. } = self.case;
        let share = cluster.guarantee(cluster.leaf(app), request.partition);
        let share_code = if self.policy.is_within(cluster, &request.size, share) {
            "has_share"
        } else {
            "no_share"
        };
        let seconds_until = |time: Moment| time.since(cluster.now()).as_millis().div_ceil(1000);
        let by = |code, text: &str, origin: &Origin| Obstacle {
            setting: Some(origin.clone()),
            ..Obstacle::new(code, text)
        };
        match *note {
            Note::UnderWay(at) => {
                let text = format!(
                    "preemption has chosen victims for {} of its containers, and kills the first within {} s",
                    request.plans.len(),
                    seconds_until(at)
                );
                Obstacle {
                    until: Some(cluster.clock.date_of(at)),
                    ..Obstacle::new("preemption_under_way", text)
                }
            }
            Note::Off(_) => {
                by("preemption_off", "preemption is off", &self.switches.enabled.origin)
            }
            Note::Observing(origin) => by(
                "preemption_observes",
                "preemption is in a dry run, so it lists its victims but kills none",
                origin,
            ),
            Note::HasShare => {
                let text = format!(
                    "another container would take its queue past its share of {} MiB, so queues that are under their shares are served first",
                    share.memory
                );
                by(
                    share_code,
                    &text,
                    self.policy.share_setting(cluster, cluster.leaf(app), request.partition),
                )
            }
            Note::Searching => {
                Obstacle::new("preemption_searching", "preemption has not looked at it yet")
            }
            Note::Hindered(WhyNotPreempted::Setting(rule, origin)) => {
                by(rule.code, rule.text, origin)
            }
            Note::Hindered(WhyNotPreempted::Timeout { until, origin }) => {
                let text = format!("preemption begins in {} s", seconds_until(*until));
                let wait = self.switches.interval
                    + self.policy.wait_before_kill(cluster, PreemptionCause::default());
                Obstacle {
                    until: Some(cluster.clock.date_of(*until + wait)),
                    ..by("preemption_timeout", &text, origin)
                }
            }
            Note::Hindered(WhyNotPreempted::Pace) => Obstacle {
                setting: self.switches.pace.cloned(),
                ..Obstacle::new(
                    "preemption_pace",
                    "it waits for the preemption that is under way for others",
                )
            },
            Note::Hindered(WhyNotPreempted::PastShare(origin)) => by(
                share_code,
                "nothing is preempted for it, as another container would take its queue past its share",
                origin,
            ),
            Note::Hindered(WhyNotPreempted::NoVictim) => Obstacle::new(
                "preemption_no_victim",
                "nobody is far enough over their share to be preempted",
            ),
            Note::Hindered(WhyNotPreempted::NoNode) => Obstacle::new(
                "preemption_no_node",
                "no node has enough containers that may be preempted",
            ),
        }
    }

    /// `shortage` is the first of the request's reasons that others' containers cause.
    pub fn explain(&self, binding: &Reason, shortage: Option<&Reason>) -> Option<Obstacle> {
        let (Case { cluster, app, request, .. }, is_on) = (self.case, self.switches.enabled.value);
        // While it is on, no sweep has looked past a limit that binds.
        let Some(note) = self.note(shortage.filter(|_| !is_on).unwrap_or(binding)) else {
            let text = "preemption cannot help it while the first reason above applies";
            return (is_on && !binding.is_shortage())
                .then(|| Obstacle::new("preemption_no_help", text));
        };
        let (leaf, id, mut obstacle) = (cluster.leaf(app), request.partition, self.obstacle(&note));
        if note.is_of_share() {
            let (has, share) =
                (cluster.tally(leaf, id).allocated(), cluster.guarantee(leaf, id).clone());
            obstacle.figures = Some((Quantity::Resources(has), Quantity::Resources(share)));
        }
        obstacle.remedies = self.remedies(&note).into_iter().flatten().collect();
        Some(obstacle)
    }

    fn remedies(&self, note: &Note) -> Vec<Option<Remedy>> {
        let (Case { cluster, app, request, .. }, policy) = (self.case, self.policy);
        let other_ways = || policy.other_ways(cluster, app, request).into_iter().map(Remedy::set);
        match *note {
            Note::UnderWay(_) | Note::Hindered(WhyNotPreempted::Pace) => {
                vec![Remedy::set(policy.quicken(cluster))]
            }
            Note::Searching | Note::Hindered(WhyNotPreempted::Timeout { .. }) => Vec::new(),
            Note::HasShare => vec![self.enlarge_share(), self.clear_the_way(Lack::OwnShare, None)],
            Note::Off(lack) => vec![self.clear_the_way(lack, None)],
            Note::Observing(_) => vec![self.clear_the_way(Lack::QueueShare, None)],
            Note::Hindered(why @ WhyNotPreempted::Setting(..)) => {
                vec![self.clear_the_way(Lack::QueueShare, Some(why))]
            }
            Note::Hindered(WhyNotPreempted::PastShare(_)) => {
                [self.enlarge_share()].into_iter().chain(other_ways()).collect()
            }
            Note::Hindered(WhyNotPreempted::NoNode | WhyNotPreempted::NoVictim) => {
                // What its share gains, the others are over by.
                let id = request.partition;
                let wanted = cluster.guarantee(cluster.leaf(app), id) + &request.size.times(2);
                let larger =
                    raise_guarantee(cluster, policy, app, id, &wanted).and_then(Remedy::set);
                [larger].into_iter().chain(other_ways()).collect()
            }
        }
    }

    fn clear_the_way(&self, lack: Lack, why: Option<&WhyNotPreempted>) -> Option<Remedy> {
        let (Case { cluster, app, request, .. }, switch) = (self.case, self.switches.enabled);
        let turn_on = || {
            self.policy
                .switch_on(cluster)
                .unwrap_or(SettingChange::new(switch.origin.clone(), true))
        };
        let mut changes = Vec::from_iter((!switch.value).then(turn_on));
        for change in self.policy.clear_the_way(cluster, app, request, lack, why) {
            if changes.iter().all(|known| known.setting.key != change.setting.key) {
                changes.push(change);
            }
        }
        Remedy::set(changes).or_else(|| self.enlarge_share())
    }

    fn enlarge_share(&self) -> Option<Remedy> {
        let Case { cluster, app, request, .. } = self.case;
        let mut changes = raise_share(cluster, self.policy, app, request);
        if !changes.is_empty() {
            changes.extend(self.policy.with_larger_share(cluster, app, request));
        }
        Remedy::set(changes)
    }
}
