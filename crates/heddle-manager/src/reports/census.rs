//! All applications in brief, from which pages both count and list, so that the two agree.
//!
//! None of this costs more for more queues, and all of it costs less than a copy of the manager.

use std::sync::Arc;

use heddle_model::{
    AppId, AppInfo, AppReport, AppState, Caller, ContainerReport, Label, NodeId, PartitionLoad,
    QueueName, QueuePath, Timestamp, UserName,
};

use crate::Manager;
use crate::apps::{Access, App};

pub struct AppBrief {
    facts: Facts,
    pub state: AppState,
    /// Whether the caller may view it. If not, its load is only for the sums of queues and users.
    pub may_view: bool,
    /// Whether the caller's listings may have it.
    pub is_listed: bool,
    /// Whether its AM has a container, or needs none.
    pub has_started: bool,
    /// The partitions in which it has or wants anything.
    pub loads: Vec<(Label, PartitionLoad)>,
}

enum Facts {
    Live(Arc<AppInfo>),
    Ended(Arc<AppReport>),
}

/// A container that is alive, with its owner.
pub struct Tenant {
    pub report: ContainerReport,
    pub user: UserName,
    pub is_master: bool,
}

/// Each of these is a field of both kinds of facts.
macro_rules! facts {
    ($($name:ident: $kind:ty),*) => {
        impl AppBrief {$(
            pub fn $name(&self) -> &$kind {
                match &self.facts {
                    Facts::Live(info) => &info.$name,
                    Facts::Ended(report) => &report.$name,
                }
            }
        )*}
    };
}

facts!(id: AppId, name: str, app_type: str, user: UserName, queue: QueueName, submitted: Timestamp);
facts!(tags: std::collections::BTreeSet<String>);

impl AppBrief {
    /// `None` while it is live.
    pub fn end(&self) -> Option<&AppReport> {
        match &self.facts {
            Facts::Live(_) => None,
            Facts::Ended(report) => Some(report),
        }
    }

    /// What it has and wants in one partition, or in all.
    pub fn load(&self, label: Option<&Label>) -> PartitionLoad {
        let mut sum = PartitionLoad::default();
        let wanted = self.loads.iter().filter(|(own, _)| label.is_none_or(|label| own == label));
        wanted.for_each(|(_, load)| sum += load);
        sum
    }
}

impl Manager {
    /// The live applications and, `with_ended`, the others that are remembered, in no order.
    pub fn census(&self, caller: &Caller, with_ended: bool) -> Vec<AppBrief> {
        let (access, reports) = (Access::of(caller, &self.cx), self.cx.scheduler.reports());
        let brief = |app: App<'_>| {
            let (facts, state) = match app {
                App::Live(live) => (Facts::Live(live.info().clone()), live.state()),
                App::Ended(ended) => (Facts::Ended(ended.report.clone()), ended.report.state),
            };
            let may_view = access.may_view(app);
            AppBrief {
                facts,
                state,
                may_view,
                is_listed: may_view || !self.cx.settings().filters_listings,
                has_started: app.live().is_none_or(|live| reports.has_started(live.key())),
                loads: app.live().map(|live| reports.loads(live.key())).unwrap_or_default(),
            }
        };
        let ended = self.apps.all_ended().take(if with_ended { usize::MAX } else { 0 });
        self.apps.all_live().map(App::Live).chain(ended).map(brief).collect()
    }

    /// The containers on a node that `caller` may view, and how many others it has.
    pub fn tenants_of(&self, node: &NodeId, caller: &Caller) -> (Vec<Tenant>, usize) {
        let (cx, access) = (&self.cx, Access::of(caller, &self.cx));
        let all =
            self.nodes.key_of(node).map(|key| self.apps.containers_on(key, cx)).unwrap_or_default();
        let tenant = |key: &_| {
            let container = &cx.scheduler.containers()[*key];
            let app = &self.apps[container.app];
            access.may_view(App::Live(app)).then(|| Tenant {
                report: app.container_report(container, &self.nodes, cx.clock()),
                user: app.info().user.clone(),
                is_master: container.is_master,
            })
        };
        let visible = Vec::from_iter(all.iter().filter_map(tenant));
        let hidden = all.len() - visible.len();
        (visible, hidden)
    }

    /// The first few queues that would take an application, or `None` if `caller` cannot move it.
    pub fn move_targets(&self, id: AppId, caller: &Caller, most: usize) -> Option<Vec<QueuePath>> {
        let own =
            self.apps.live(id).filter(|_| self.may_modify_app(id, caller))?.info().queue.path();
        let access = self.cx.scheduler.access();
        Some(
            access
                .open_leaves(caller)
                .filter(|path| Some(*path) != own)
                .take(most)
                .cloned()
                .collect(),
        )
    }
}
