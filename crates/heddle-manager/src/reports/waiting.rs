//! What all live applications have and wait for, in brief.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_model::{
    AppId, AppInfo, Caller, Obstacle, OldestWaits, QueuePath, Refusal, WaitingRequest,
};

use crate::Manager;
use crate::apps::{Access, App, LiveApp};

/// Where a live application stands with the scheduler.
pub struct Standing {
    pub info: Arc<AppInfo>,
    /// Whether its AM has registered, and it has never had another container.
    pub is_idle: bool,
    /// Its most urgent request that is not met.
    pub request: Option<WaitingRequest>,
}

pub struct WaitingApp {
    pub id: AppId,
    pub queue: QueuePath,
    /// Its most urgent request, and that one's reason without holders and remedies.
    pub request: WaitingRequest,
    pub reason: Obstacle,
    /// Words that are the same for all that wait for the same cause.
    pub cause: String,
}

impl Manager {
    /// In the order of their ids. It asks for no right, so nothing of it may be shown.
    pub fn standings(&self) -> Vec<Standing> {
        let inquiry = self.cx.scheduler.inquiry();
        let standing = |app: &LiveApp| Standing {
            info: app.info().clone(),
            is_idle: app.is_idle(&self.cx),
            request: inquiry.first_request(app.key()),
        };
        let mut all = Vec::from_iter(self.apps.all_live().map(standing));
        all.sort_unstable_by_key(|standing| standing.info.id);
        all
    }

    /// The queues in and below which anything waits. Each application counts with its most urgent
    /// request, as in [`Manager::waiting_in`].
    pub fn oldest_waits(&self) -> BTreeMap<QueuePath, OldestWaits> {
        let (inquiry, mut all) = (self.cx.scheduler.inquiry(), BTreeMap::<_, OldestWaits>::new());
        for app in self.apps.all_live() {
            let (Some(request), Some(leaf)) =
                (inquiry.first_request(app.key()), app.info().queue.path())
            else {
                continue;
            };
            for queue in leaf.upward() {
                let oldest = all.entry(queue).or_default();
                match app.master_wait(&self.cx) {
                    Some(waited) => oldest.master = oldest.master.max(waited),
                    None => oldest.task = oldest.task.max(request.waited),
                }
            }
        }
        all.into_iter().map(|(queue, oldest)| (queue.into(), oldest)).collect()
    }

    /// The queue's path, the applications that wait in it and below it that `caller` may view, in the
    /// order of their ids, and how many others wait there.
    pub fn waiting_in(
        &self,
        queue: &str,
        caller: &Caller,
    ) -> Result<(QueuePath, Vec<WaitingApp>, u32), Refusal> {
        let (scheduler, access) = (&self.cx.scheduler, Access::of(caller, &self.cx));
        let (inquiry, mut waiting, mut others) = (scheduler.inquiry(), Vec::new(), 0);
        for app in
            scheduler.reports().apps_in(queue)?.into_iter().filter_map(|id| self.apps.live(id))
        {
            let Some((mut request, reason, cause)) = inquiry.cause(app.key()) else { continue };
            if !access.may_view(App::Live(app)) {
                others += 1;
                continue;
            }
            request.waited = app.master_wait(&self.cx).unwrap_or(request.waited);
            let (id, queue) = (app.id(), app.info().queue.path_or_root());
            waiting.push(WaitingApp { id, queue, request, reason, cause });
        }
        waiting.sort_unstable_by_key(|app| app.id);
        Ok((scheduler.reports().path_of(queue)?, waiting, others))
    }
}
