use std::sync::Arc;
use std::time::Duration;

use super::{HeartbeatScaling, SchedulerSettings};
use crate::{Acl, NodeState, ResourceProfiles, Setting, Version};

#[derive(Clone, Debug, PartialEq)]
pub struct ManagerSettings {
    /// The limit on attempts of a submission that states none.
    pub default_max_attempts: u32,
    /// The most that a submission may state.
    pub highest_max_attempts: u32,
    /// How long an AM may be silent.
    pub master_expiry: Setting<Duration>,
    /// How long a node may be silent.
    pub node_expiry: Setting<Duration>,
    /// How long an AM may keep a container without starting it.
    pub container_expiry: Setting<Duration>,
    pub node_heartbeat: Duration,
    /// A node takes containers until it has missed so many heartbeats.
    pub missed_heartbeats: u32,
    pub heartbeat_scaling: Option<HeartbeatScaling>,
    /// The earliest version of a node that may register.
    pub minimum_node_version: Option<Setting<Version>>,
    /// Whether a node may register only if its host has an address.
    pub requires_node_address: Setting<bool>,
    /// `None` unless resource profiles are turned on.
    pub profiles: Option<Arc<ResourceProfiles>>,
    /// How long the manager tries to reach a node that is to start an AM, and how often.
    pub launch_timeout: Setting<Duration>,
    pub launch_retry_interval: Duration,
    /// How long a node that has gone is still listed, once the include file no longer names it.
    pub untracked_node_timeout: Duration,
    /// The states in which such a node is forgotten. `None` is all.
    pub untracked_states: Option<Vec<NodeState>>,
    pub finished_apps_kept: usize,
    /// How many of those are stored, and so outlast a restart.
    pub finished_apps_stored: usize,
    /// The most bytes of an attempt's diagnostics.
    pub diagnostics_limit: usize,
    /// The ages, in minutes and in rising order, by which running applications are counted.
    pub age_buckets: Vec<u32>,
    /// Who may view, kill and move every application, and administer the cluster. It holds the
    /// server's own user. Admin commands check it even without [`SchedulerSettings::acls_enabled`].
    pub admins: Setting<Acl>,
    pub label_source: LabelSource,
    /// An AM avoids the hosts on which earlier ones failed, while those are under this fraction of
    /// the nodes.
    pub master_blacklist_limit: f32,
    /// If nodes gather logs: how long after an application's end they may take.
    pub log_gathering: Option<Duration>,
    /// Whether nodes are told that a container has grown. Otherwise its AM tells them.
    pub announces_growth: bool,
    /// Whether a listing has only the applications that its caller may view.
    pub filters_listings: bool,
    /// Whether applications are stored, to go on after a restart.
    pub recovers_apps: bool,
    pub epochs: crate::Epochs,
    /// Whether a stored application whose queue has gone stops the start. Otherwise it is killed.
    pub fail_fast: Setting<bool>,
    pub scheduler: SchedulerSettings,
}

/// Who says which node has which label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelSource {
    /// `yarn.node-labels.enabled` is off.
    Disabled,
    Administrator,
    Nodes,
}

impl Default for ManagerSettings {
    fn default() -> ManagerSettings {
        let minutes = |key: &str, n: u64| Setting::unset(key, Duration::from_secs(60 * n));
        ManagerSettings {
            default_max_attempts: 2,
            highest_max_attempts: 2,
            master_expiry: minutes("yarn.am.liveness-monitor.expiry-interval-ms", 15),
            node_expiry: minutes("yarn.nm.liveness-monitor.expiry-interval-ms", 10),
            container_expiry: minutes(
                "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms",
                10,
            ),
            node_heartbeat: Duration::from_secs(1),
            missed_heartbeats: 2,
            heartbeat_scaling: None,
            minimum_node_version: None,
            requires_node_address: Setting::unset(
                "yarn.resourcemanager.resource-tracker.nm.ip-hostname-check",
                false,
            ),
            profiles: None,
            launch_timeout: minutes("yarn.client.nodemanager-connect.max-wait-ms", 3),
            launch_retry_interval: Duration::from_secs(10),
            untracked_node_timeout: Duration::from_secs(60),
            untracked_states: None,
            finished_apps_kept: 1000,
            finished_apps_stored: 1000,
            diagnostics_limit: 64 * 1024,
            age_buckets: vec![60, 300, 1440],
            admins: Setting::unset("yarn.admin.acl", Acl::Everyone),
            label_source: LabelSource::Disabled,
            master_blacklist_limit: 0.2,
            log_gathering: None,
            announces_growth: false,
            filters_listings: false,
            recovers_apps: true,
            epochs: Default::default(),
            fail_fast: Setting::unset("yarn.scheduler.capacity.application.fail-fast", false),
            scheduler: SchedulerSettings::default(),
        }
    }
}
