//! Who is served before a request, and what would change that.

use heddle_model::settings::{AppOrder, FairPolicy};
use heddle_model::{Obstacle, Remedy, RemedyKind, SettingChange};

use super::{Sight, Viewer};
use crate::admission::Outlook;
use crate::state::{App, Request};
use crate::{Reason, Scheduler};

/// How far down a leaf's line a report looks for an application that its own limits would serve.
const LOOKED_AT: usize = 16;

impl Scheduler {
    /// In a leaf that serves the oldest first: the application that gets what frees up.
    pub(super) fn ahead_of(&self, app: &App, request: &Request) -> Option<&App> {
        let leaf = &self.queues[app.leaf];
        let is_fifo = match self.fair() {
            None => leaf.policy.app_order == AppOrder::Fifo,
            Some(_) => leaf.policy.fair == FairPolicy::Fifo,
        };
        let line = leaf.accounts[request.partition].wanting.iter().take(LOOKED_AT);
        let earlier =
            line.take_while(|(rank, _)| is_fifo && request.unheld() > 0 && *rank < app.rank);
        earlier.map(|&(_, key)| &self.apps[key]).find(|other| {
            let (size, lane) = (&other.master_size, request.partition.0);
            self.check_own_limits(other, size, lane, Outlook::NOW).is_ok()
        })
    }

    /// It names no application, as whoever reads the diagnostics may not be allowed to see it.
    pub(super) fn order_obstacle(&self, app: &App) -> Obstacle {
        let leaf = &self.queues[app.leaf];
        let setting = match self.fair() {
            None => self.queue_key(leaf, "ordering-policy"),
            Some(_) => self.policy_origin(leaf),
        };
        let text = "what frees up goes first to an application ahead of it in its queue";
        Obstacle { setting: Some(setting), ..Obstacle::new("queue_order", text) }
    }

    pub(super) fn explain_order(
        &self,
        app: &App,
        request: &Request,
        viewer: &Viewer,
    ) -> Option<Obstacle> {
        let (first, mut obstacle) = (self.ahead_of(app, request)?, self.order_obstacle(app));
        let has = first.accounts[request.partition].usage.allocated.clone();
        obstacle.holders = self.app_holders([(first, has)].into_iter(), viewer, Sight::Full);
        if app.memory_used() < first.memory_used() {
            let fair = obstacle.setting.iter().map(|key| SettingChange::new(key.clone(), "fair"));
            obstacle.remedies.extend(Remedy::set("serve first whoever has least", fair.collect()));
        }
        if self.fair().is_none() && viewer.sees(first, Sight::Listed) {
            let priority = first.priority.saturating_add(1);
            let command =
                format!("run `yarn application -appId {} -updatePriority {priority}`", app.id);
            let ceiling = (priority > self.settings.max_priority)
                .then(|| self.change("yarn.cluster.max-application-priority", priority));
            let changes = Vec::from_iter(ceiling);
            let text = match changes.is_empty() {
                true => format!("put it first: {command}"),
                false => format!(
                    "put it first: set {}, refresh, and {command}",
                    SettingChange::list(&changes)
                ),
            };
            let priority = Some(priority);
            obstacle.remedies.push(Remedy {
                changes,
                priority,
                ..Remedy::new(RemedyKind::Prioritize, text)
            });
        }
        Some(obstacle)
    }

    /// The nearest application whose next container does not fit under a cap, so that the room that
    /// is left is kept for it, with that request and its reason.
    pub(super) fn blocker_of(
        &self,
        app: &App,
        request: &Request,
    ) -> Option<(&App, &Request, Reason<'_>)> {
        let partition = request.partition;
        let nearest_first = self.queues.keys_upward(app.leaf).flat_map(|top| self.apps_under(top));
        nearest_first.filter(|other| other.accounts[partition].listed).find_map(|other| {
            let next =
                other.requests.values().find(|r| r.partition == partition && r.unheld() > 0)?;
            let refused = self.admit(other, &next.size, partition.0, Outlook::NOW).err()?;
            let capped =
                self.queues.upward(other.leaf).find(|queue| queue.depth == refused.depth)?;
            let shortage = refused.shortage.filter(|lacking| lacking.holds_back(&request.size))?;
            let room = self.room_to_withhold(capped, &self.lanes[partition.0], &shortage);
            (!room.is_zero()).then_some((other, next, refused.reason))
        })
    }
}
