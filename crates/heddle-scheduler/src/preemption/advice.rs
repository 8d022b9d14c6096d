//! What would make preemption act for a request. One switch is seldom enough, so the advice has all
//! that can be foreseen.

use heddle_model::settings::{FairPolicy, MANAGER_PACKAGE, MONITOR_PREFIX, PREEMPTION_POLICY};
use heddle_model::{Obstacle, Origin, Quantity, Remedy, RemedyKind, Resources, SettingChange};

use super::Hindrance;
use super::notes::{Lack, Note};
use crate::explain::{number, round_down};
use crate::state::{App, Queue, Request};
use crate::{Reason, Scheduler};

/// Seconds: long enough to ride out a burst.
const TIMEOUT: u32 = 60;

impl Scheduler {
    /// `shortage` is the first of the request's reasons that others' containers cause.
    pub(crate) fn explain_preemption(
        &self,
        app: &App,
        request: &Request,
        binding: &Reason,
        shortage: Option<&Reason>,
    ) -> Option<Obstacle> {
        let switches = self.switches();
        // While it is on, no sweep has looked past a limit that binds.
        let reason = shortage.filter(|_| !switches.enabled).unwrap_or(binding);
        let Some(note) = self.preemption_note(app, request, reason) else {
            let text = "preemption does not help against this";
            return (switches.enabled && !binding.is_shortage())
                .then(|| Obstacle::new("preemption_no_help", text));
        };
        let mut obstacle = self.note_obstacle(app, request, &note);
        if matches!(note, Note::HasShare | Note::Hindered(Hindrance::PastShare(_))) {
            let account = &self.queues[app.leaf].accounts[request.partition];
            let (has, share) = (
                account.tally.allocated(),
                self.guarantee(&self.queues[app.leaf], request.partition).clone(),
            );
            obstacle.figures = Some((Quantity::Resources(has), Quantity::Resources(share)));
        }
        obstacle.remedies = self.note_remedies(app, request, &note).into_iter().flatten().collect();
        Some(obstacle)
    }

    fn note_remedies(&self, app: &App, request: &Request, note: &Note) -> Vec<Option<Remedy>> {
        let wait = |text| Some(Remedy::new(RemedyKind::Wait, text));
        let quicken = || {
            let keys = ["total_preemption_per_round", "natural_termination_factor"];
            let changes = keys.map(|name| self.change(&format!("{MONITOR_PREFIX}{name}"), 1));
            Remedy::set("take all that is owed in one round", changes.into())
        };
        let switch = &self.main_switch().origin;
        let (first, lack) = match note {
            Note::UnderWay(_) => {
                let is_paced =
                    request.hindrance.as_deref() == Some(&Hindrance::Pace) && request.unheld() > 0;
                return vec![wait("wait for the victims to go"), quicken().filter(|_| is_paced)];
            }
            Note::Hindered(Hindrance::Pace) => {
                return vec![quicken(), wait("wait for the next rounds")];
            }
            Note::Hindered(Hindrance::Timeout { .. }) => return vec![wait("wait for the timeout")],
            Note::Searching => return vec![wait("wait for its next round")],
            Note::Hindered(Hindrance::NoNode | Hindrance::NoVictim) => {
                // What its share gains, the others are over by.
                let share = self.guarantee(&self.queues[app.leaf], request.partition);
                let changes =
                    self.raise_guarantee(app, request.partition, &(share + &request.size.times(2)));
                let larger =
                    Remedy::set("put the others further over", changes.unwrap_or_default());
                return vec![
                    Some(self.add_nodes(request)),
                    larger.filter(|_| !self.leaves_over_share(app, request).is_empty()),
                ];
            }
            Note::HasShare => {
                return vec![Remedy::set(
                    "be first for what frees up",
                    self.raise_share(app, request),
                )];
            }
            Note::Hindered(Hindrance::PastShare(_)) => {
                return vec![
                    self.balance(app, request),
                    self.preempt_for_larger_share(app, request),
                ];
            }
            Note::Off(_) if switch.key.ends_with(".policies") => {
                return vec![Some(Remedy::new(
                    RemedyKind::Other,
                    format!("add {MANAGER_PACKAGE}{PREEMPTION_POLICY} to {switch}"),
                ))];
            }
            Note::Off(lack) => (vec![SettingChange::new(switch.clone(), true)], *lack),
            Note::Observing => (Vec::new(), Lack::QueueShare),
            Note::Hindered(Hindrance::InLeaf(_)) => (Vec::new(), Lack::OwnShare),
            Note::Hindered(hindrance) => (self.undo(app, request, hindrance), Lack::QueueShare),
        };
        let mut changes = first;
        for change in self.foreseen(app, request, lack) {
            if changes.iter().all(|known| known.setting.key != change.setting.key) {
                changes.push(change);
            }
        }
        let remedy = Remedy::set("have containers preempted for it", changes);
        vec![remedy.or_else(|| self.preempt_for_larger_share(app, request))]
    }

    /// The leaves other than the application's that are over their shares, furthest first.
    fn leaves_over_share(&self, app: &App, request: &Request) -> Vec<&Queue> {
        let others = self.queues.all().into_iter().filter(|&key| key != app.leaf);
        let account = |queue: &Queue| {
            let account = &queue.accounts[request.partition];
            (account.tally.allocated(), self.guarantee(queue, request.partition).clone())
        };
        let mut leaves: Vec<&Queue> =
            others.map(|key| &self.queues[key]).filter(|q| q.is_leaf).collect();
        leaves.retain(|leaf| !self.is_within(&account(leaf).0, &account(leaf).1));
        leaves.sort_by_key(|leaf| account(leaf).1.memory - account(leaf).0.memory);
        leaves
    }

    /// The changes that remove one hindrance.
    fn undo(&self, app: &App, request: &Request, hindrance: &Hindrance) -> Vec<SettingChange> {
        let (leaf, is_fair) = (&self.queues[app.leaf], self.fair().is_some());
        let set = |origin: &Origin, value: &dyn ToString| {
            SettingChange::new(origin.clone(), value.to_string())
        };
        vec![match hindrance {
            Hindrance::NoTimeout(origin) if origin.key.contains("inShare") => {
                let short = self.queues.upward(app.leaf).find(|queue| queue.policy.has_minimum);
                self.change_in(short.unwrap_or(leaf), "minSharePreemptionTimeout", origin, TIMEOUT)
            }
            Hindrance::NoTimeout(origin) => {
                self.change_in(leaf, "fairSharePreemptionTimeout", origin, TIMEOUT)
            }
            Hindrance::Threshold(origin) => {
                self.change_in(leaf, "fairSharePreemptionThreshold", origin, 1)
            }
            Hindrance::Utilization(origin) => {
                let used =
                    self.queues[self.queues.root].accounts[request.partition].tally.allocated();
                let counted = Resources::new(used.memory, used.vcores);
                set(origin, &round_down(self.measure.share(&counted, &self.cluster_size()) - 0.01))
            }
            Hindrance::Exempt(origin) => set(origin, &is_fair),
            Hindrance::DeadZone(origin) => set(origin, &0),
            Hindrance::AtMinimum(origin) => set(origin, &false),
            Hindrance::Masters(origin) if is_fair => set(origin, &true),
            Hindrance::Masters(origin) => {
                let partition = request.partition;
                let mut over = self.leaves_over_share(app, request).into_iter();
                let Some(victim) =
                    over.find(|over| self.am_share_origin(over, partition) == origin)
                else {
                    return Vec::new();
                };
                let account = &victim.accounts[partition];
                let kept = (account.used_by_masters.memory - request.size.memory) as f64;
                let fraction =
                    round_down(kept / self.guarantee(victim, partition).memory.max(1) as f64);
                self.change_am_share(victim, partition, fraction.min(1.0))
            }
            Hindrance::MemoryOnly => return self.share_all_resources(),
            _ => return Vec::new(),
        }]
    }

    /// Victims are judged by their own queues' policies, so every queue needs `drf`.
    fn share_all_resources(&self) -> Vec<SettingChange> {
        let Some(default) = self.fair().map(|fair| &fair.dynamic_queue.fair) else {
            return Vec::new();
        };
        let key = "<defaultQueueSchedulingPolicy>".into();
        let for_all = (default.policy != FairPolicy::Drf)
            .then(|| Origin { key, place: default.policy_place.clone() });
        let queues = self.queues.all().into_iter().map(|key| &self.queues[key]);
        let own = queues.filter(|queue| {
            !queue.dynamic
                && queue.policy.fair != FairPolicy::Drf
                && queue.settings.fair.policy_place.is_some()
        });
        let origins = for_all.into_iter().chain(own.map(|queue| self.policy_origin(queue)));
        origins.map(|origin| SettingChange::new(origin, "drf")).collect()
    }

    /// The changes for the hindrances that a sweep would meet next.
    fn foreseen(&self, app: &App, request: &Request, lack: Lack) -> Vec<SettingChange> {
        let leaf = &self.queues[app.leaf];
        let (own, survey) = (&leaf.settings.preemption, self.survey(request.partition));
        let (mut hindrances, mut changes) = (Vec::new(), Vec::new());
        if self.switches().observe_only {
            changes.push(SettingChange::new(
                self.settings.preemption.observe_only.origin.clone(),
                false,
            ));
        }
        if self.fair().is_some() {
            let has_minimum = self.queues.upward(app.leaf).any(|queue| queue.policy.has_minimum);
            if !has_minimum || own.min_share_timeout.value.is_none() {
                let timeout = &own.fair_share_timeout;
                hindrances.extend(
                    timeout.value.is_none().then(|| Hindrance::NoTimeout(timeout.origin.clone())),
                );
                let key = leaf.apps.get(&app.id);
                hindrances
                    .extend(key.and_then(|&key| self.fair_hindrance(&survey, key, &request.size)));
            }
            hindrances.extend(self.utilization_hindrance());
        } else if lack == Lack::OwnShare {
            changes.extend(self.preempt_within(leaf, request));
            return changes;
        }
        let over = self.leaves_over_share(app, request).into_iter();
        let shields: Option<Vec<Hindrance>> = over.map(|over| self.shield(&survey, over)).collect();
        hindrances.extend(shields.into_iter().flatten().take(1));
        changes.extend(hindrances.iter().flat_map(|hindrance| self.undo(app, request, hindrance)));
        changes
    }

    /// Capacity: all that keeps the users of a leaf from being evened out.
    fn preempt_within(&self, leaf: &Queue, request: &Request) -> Vec<SettingChange> {
        let (settings, own) = (&self.settings.preemption.intra_queue, &leaf.settings.preemption);
        let account = &leaf.accounts[request.partition];
        let usage =
            self.measure.share(&account.tally.allocated(), self.guarantee(leaf, request.partition));
        let (least, even) =
            (&leaf.settings.leaf.minimum_user_percent, (100 / leaf.users.len()).max(1));
        let allow = |name, origin| self.change_in(leaf, name, origin, false);
        let changes = [
            (!settings.enabled.value)
                .then(|| SettingChange::new(settings.enabled.origin.clone(), true)),
            (!own.preemptable.value).then(|| allow("disable_preemption", &own.preemptable.origin)),
            (!own.intra_queue.value).then(|| {
                allow("intra-queue-preemption.disable_preemption", &own.intra_queue.origin)
            }),
            (usage > 0.0 && usage < number(settings.threshold.value.into()))
                .then(|| SettingChange::new(settings.threshold.origin.clone(), round_down(usage))),
            (least.value > even as f32)
                .then(|| self.change_in(leaf, "minimum-user-limit-percent", &least.origin, even)),
        ];
        changes.into_iter().flatten().collect()
    }

    /// Capacity: if another leaf would still be further over its guarantee after giving one up.
    fn balance(&self, app: &App, request: &Request) -> Option<Remedy> {
        let switch = Some(&self.settings.preemption.balance)
            .filter(|on| !on.value && self.fair().is_none())?;
        let usage_after = |leaf: &Queue, change: i64| {
            let account = &leaf.accounts[request.partition];
            let usage = &account.tally.allocated() + &request.size.times(change);
            self.measure.times(&usage, self.guarantee(leaf, request.partition))
        };
        let own = usage_after(&self.queues[app.leaf], 1);
        let mut over = self.leaves_over_share(app, request).into_iter();
        over.find(|leaf| {
            own.is_finite()
                && leaf.settings.preemption.preemptable.value
                && usage_after(leaf, -1) >= own
        })?;
        Remedy::set("even out the queues", vec![SettingChange::new(switch.origin.clone(), true)])
    }

    fn preempt_for_larger_share(&self, app: &App, request: &Request) -> Option<Remedy> {
        let mut changes = self.raise_share(app, request);
        if self.fair().is_some() && !changes.is_empty() {
            let own = &self.queues[app.leaf].settings.preemption;
            let (timeout, threshold) = (&own.fair_share_timeout, &own.fair_share_threshold);
            let has_some = !app.accounts[request.partition].usage.allocated.is_zero();
            let hindrances = [
                timeout.value.is_none().then(|| Hindrance::NoTimeout(timeout.origin.clone())),
                (has_some && threshold.value < 1.0)
                    .then(|| Hindrance::Threshold(threshold.origin.clone())),
            ];
            changes
                .extend(hindrances.iter().flatten().flat_map(|next| self.undo(app, request, next)));
        }
        Remedy::set("give it a share that holds it", changes)
    }
}
