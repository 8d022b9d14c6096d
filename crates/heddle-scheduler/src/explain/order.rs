//! Who is served before a request, and what would change that.

use heddle_model::{Obstacle, Remedy, RemedyKind, SettingChange};

use super::{Case, Sight, Viewer, change};
use crate::Reason;
use crate::demand::App;
use crate::placement::admission::Admission;

/// How far down a leaf's line a report looks for an application that its own limits would serve.
const LOOKED_AT: usize = 16;

impl<'a, 'i> Case<'a, 'i> {
    /// In a leaf that serves the oldest first, the application that gets what frees up.
    pub(super) fn ahead(self) -> Option<&'a App> {
        let Case { cluster, app, request, .. } = self;
        if request.unreserved() == 0 || !cluster.policy.is_fifo(cluster.leaf(app)) {
            return None;
        }
        let line =
            cluster.apps.waiting(app.leaf, request.partition)?.wanting.iter().take(LOOKED_AT);
        let mut earlier =
            line.take_while(|(rank, _)| *rank < app.rank()).map(|&(_, key)| &cluster.apps[key]);
        let admission = Admission::now(cluster, request.partition);
        earlier
            .find(|other| cluster.policy.check_limits(admission, other, &other.master.size).is_ok())
    }

    /// It names no application, as whoever reads the diagnostics may not be allowed to see it.
    pub(super) fn order_obstacle(self) -> Obstacle {
        let setting = self.cluster.policy.order_setting(self.cluster, self.cluster.leaf(self.app));
        let text = "resources that become free go first to an application ahead of it in its queue";
        Obstacle { setting, ..Obstacle::new("queue_order", text) }
    }

    pub(super) fn explain_order(self, viewer: &Viewer) -> Option<Obstacle> {
        let (Case { cluster, app, .. }, first, mut obstacle) =
            (self, self.ahead()?, self.order_obstacle());
        let has = cluster.app_tally(first, self.request.partition).allocated();
        obstacle.holders = viewer.holders(cluster, [(first, has)].into_iter(), Sight::Full);
        if cluster.ledger[app.key].memory_used() < cluster.ledger[first.key].memory_used() {
            let fair = obstacle.setting.iter().map(|key| SettingChange::new(key.clone(), "fair"));
            obstacle.remedies.extend(Remedy::set(fair.collect()));
        }
        if cluster.policy.has_priorities() && viewer.sees(first, Sight::Listed) {
            let priority = first.priority.saturating_add(1);
            let highest = change(cluster, "yarn.cluster.max-application-priority", priority);
            let changes =
                Vec::from_iter((priority > cluster.settings.max_priority).then_some(highest));
            let remedy = Remedy::of(RemedyKind::Prioritize);
            obstacle.remedies.push(Remedy { changes, priority: Some(priority), ..remedy });
        }
        Some(obstacle)
    }

    /// The nearest request whose next container does not fit under a cap, so that the room that is
    /// left is kept for it, and its reason.
    pub(super) fn blocker(self) -> Option<(Case<'a, 'i>, Reason<'a>)> {
        let (cluster, id) = (self.cluster, self.request.partition);
        let admission = Admission::now(cluster, id);
        let nearest_first =
            cluster.queues.upward(self.app.leaf).flat_map(|top| cluster.apps_under(top));
        nearest_first.filter(|other| other.wants[id].is_listed).find_map(|app| {
            let (at, request) = app.unreserved(id).next()?;
            let refused = admission.admit(app, &request.size).err()?;
            let shortage =
                refused.shortage.filter(|lacking| lacking.holds_back(&self.request.size))?;
            let blocks = !admission.headroom_to_block(refused.within, &shortage).is_zero();
            blocks.then_some((Case { app, at, request, ..self }, refused.reason))
        })
    }
}
