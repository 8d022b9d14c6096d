//! The limits on how many applications of a user or of a queue may run at once.

use heddle_model::{Setting, UserName};

use super::App;
use crate::Reason;
use crate::cluster::Cluster;
use crate::queues::QueueKey;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RunningLimit {
    User(UserName),
    Queue(QueueKey),
}

impl RunningLimit {
    /// The limits that an application is under: its user's, then its queues'.
    pub fn over<'a>(cluster: &'a Cluster, app: &App) -> impl Iterator<Item = Self> + use<'a> {
        let queues = cluster.queues.upward(app.leaf).map(|queue| RunningLimit::Queue(queue.key));
        std::iter::once(RunningLimit::User(cluster.user(app).name.clone())).chain(queues)
    }

    /// The first limit that keeps an application from running.
    pub fn first_reached(cluster: &Cluster, app: &App) -> Option<RunningLimit> {
        RunningLimit::over(cluster, app).find(|limit| limit.is_reached(cluster))
    }

    pub fn reason<'a>(cluster: &'a Cluster, app: &App) -> Option<Reason<'a>> {
        let limit = RunningLimit::first_reached(cluster, app)?;
        let Setting { value, origin } = limit.setting(cluster)?;
        let queue = match limit {
            RunningLimit::User(_) => None,
            RunningLimit::Queue(key) => Some(cluster.queues[key].path()),
        };
        Some(Reason::ParallelApps { queue, user: &cluster.user(app).name, limit: *value, origin })
    }

    pub fn is_reached(&self, cluster: &Cluster) -> bool {
        self.setting(cluster).is_some_and(|limit| self.running(cluster) >= limit.value)
    }

    pub fn setting<'a>(&self, cluster: &'a Cluster) -> Option<&'a Setting<u32>> {
        match self {
            RunningLimit::User(user) => {
                let own = cluster.settings.max_parallel_apps_by_user.get(user);
                own.or(cluster.settings.max_parallel_apps_per_user.as_ref())
            }
            RunningLimit::Queue(key) => cluster.queues[*key].settings.max_parallel_apps.as_ref(),
        }
    }

    pub fn running(&self, cluster: &Cluster) -> u32 {
        match self {
            RunningLimit::User(user) => cluster.ledger.running_apps_of(user),
            RunningLimit::Queue(key) => cluster.ledger[*key].running_apps,
        }
    }
}
