//! Which cluster a store belongs to, so that one cluster's jobs never run on another.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use heddle_config::Config;
use heddle_model::{Term, Timestamp};
use serde::{Deserialize, Serialize};

use super::pointer::Pointer;
use super::{DataDir, StateError, inspect};
use crate::ConfSource;

/// The kernel dates files by a coarser clock.
const FILE_TIME_LAG: Duration = Duration::from_millis(50);

/// This is stored, so a field keeps its name and its meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterIdentity {
    /// Whether it is the one-machine cluster of plain `heddle serve`, whose ports may change.
    is_local: bool,
    /// `yarn.resourcemanager.cluster-id`.
    cluster_id: Option<String>,
    /// The hosts and ports at which nodes find its managers.
    trackers: Vec<(String, u16)>,
}

/// The cluster that a manager is about to serve.
#[derive(Clone, Debug)]
pub struct Claim {
    pub cluster: ClusterIdentity,
    /// Whether the operator has said that the store is this cluster's, whatever it says itself.
    pub adopts: bool,
}

fn is_any_host(host: &str) -> bool {
    host.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified())
}

impl ClusterIdentity {
    pub fn of(config: &Config, conf: &ConfSource, is_local: bool) -> ClusterIdentity {
        let managers = match &config.failover {
            Some(failover) => failover.managers.iter().map(|(_, addresses)| addresses).collect(),
            None => vec![&config.addresses],
        };
        let trackers = managers.into_iter().map(|addresses| &addresses.resource_tracker.value);
        let cluster_id = conf
            .properties
            .expanded("yarn.resourcemanager.cluster-id", &conf.environment)
            .ok()
            .flatten();
        ClusterIdentity {
            is_local,
            cluster_id: cluster_id.map(|id| id.trim().to_owned()),
            trackers: trackers.map(|tracker| (tracker.host.to_lowercase(), tracker.port)).collect(),
        }
    }

    pub(crate) fn is_local(&self) -> bool {
        self.is_local
    }

    /// Without a name on both sides, it is the same cluster if the same nodes would come.
    pub(super) fn is_same(&self, other: &ClusterIdentity) -> bool {
        if self.is_local || other.is_local {
            return self.is_local == other.is_local;
        }
        if let (Some(own), Some(other)) = (&self.cluster_id, &other.cluster_id) {
            return own == other;
        }
        let is_shared = |(host, port): &(String, u16)| {
            other.trackers.iter().any(|(other_host, other_port)| {
                port == other_port
                    && (host == other_host || is_any_host(host) || is_any_host(other_host))
            })
        };
        self.trackers.iter().any(is_shared)
    }
}

impl fmt::Display for ClusterIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_local {
            return f.write_str("the one-machine cluster of plain `heddle serve`");
        }
        let name = self.cluster_id.as_ref().map_or(String::new(), |id| format!(" {id:?}"));
        let trackers =
            Vec::from_iter(self.trackers.iter().map(|(host, port)| format!("{host}:{port}")));
        write!(f, "the cluster{name} whose nodes call {}", trackers.join(" or "))
    }
}

/// Checks that the store is the one-machine cluster's, before that writes its conf directory. A store
/// of format 1 does not say whose it is. If it is this cluster's, then the embedded node has run
/// since its last start.
pub async fn check_is_local(data: &DataDir, node_last_ran: Timestamp) -> Result<(), StateError> {
    let cluster = ClusterIdentity { is_local: true, cluster_id: None, trackers: Vec::new() };
    let claim = Claim { cluster, adopts: false };
    if !data.has_store() {
        let pointer = Pointer::read(data)?;
        return pointer.map_or(Ok(()), |own| claim.check(Some(own.cluster()), own.place()));
    }
    // Opening the store says better what is wrong with one that cannot be read.
    let contents = data.read_store(&data.store()).await;
    let Ok(stored) = contents.and_then(|contents| inspect(&contents, "")) else { return Ok(()) };
    let is_later = |term: Term| term.cluster_timestamp > (node_last_ran + FILE_TIME_LAG).0;
    if stored.cluster.is_none()
        && stored.live_apps().next().is_some()
        && stored.records.last_term.is_some_and(is_later)
    {
        return Err(
            claim.mismatch(data.store().display(), "a cluster that was started with --conf")
        );
    }
    claim.check(stored.cluster.as_ref(), data.store().display())
}

impl Claim {
    /// A store of format 1 names no cluster, and becomes that of the first manager to open it.
    pub(crate) fn check(
        &self,
        stored: Option<&ClusterIdentity>,
        place: impl fmt::Display,
    ) -> Result<(), StateError> {
        match stored {
            Some(stored) if !self.adopts && !stored.is_same(&self.cluster) => {
                Err(self.mismatch(place, stored))
            }
            _ => Ok(()),
        }
    }

    fn mismatch(&self, place: impl fmt::Display, owner: impl fmt::Display) -> StateError {
        StateError(format!(
            "not started: the store {place} belongs to {owner}, and this is {}. Give this one a \
             directory of its own with --data. If it is the same cluster, with new addresses or a new \
             name, start once with --adopt-store",
            self.cluster
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cluster(id: Option<&str>, trackers: &[(&str, u16)]) -> ClusterIdentity {
        let trackers = trackers.iter().map(|(host, port)| (host.to_string(), *port)).collect();
        ClusterIdentity { is_local: false, cluster_id: id.map(str::to_owned), trackers }
    }

    #[test]
    fn a_cluster_is_known_by_its_name_or_else_by_where_its_nodes_call() {
        let pair = cluster(Some("prod"), &[("rm1", 8031), ("rm2", 8031)]);
        for (other, is_same) in [
            (cluster(Some("prod"), &[("rm3", 1)]), true),
            (cluster(Some("test"), &[("rm1", 8031)]), false),
            (cluster(None, &[("rm2", 8031)]), true),
            (cluster(None, &[("0.0.0.0", 8031)]), true),
            (cluster(None, &[("rm3", 8031)]), false),
            (cluster(None, &[("rm1", 8025)]), false),
            (ClusterIdentity { is_local: true, ..pair.clone() }, false),
        ] {
            assert_eq!((pair.is_same(&other), other.is_same(&pair)), (is_same, is_same), "{other}");
        }
    }
}
