//! The Fair dialect: shares, order, and the limits on AMs and holds. It has no labels, so all of it
//! is in the default partition.

mod limits;
mod order;
mod shares;

use heddle_model::Resources;
use heddle_model::settings::FairPolicy;

use crate::Scheduler;
use crate::state::PartitionId;

pub(crate) use shares::{ActiveChildren, decimal};

pub(crate) const CLUSTER: PartitionId = PartitionId::DEFAULT;

impl Scheduler {
    /// `amount` as `policy` compares it with a share: the fraction of the cluster's memory or, under
    /// `drf`, the largest fraction of any resource.
    pub(crate) fn weigh(&self, policy: FairPolicy, amount: &Resources) -> f64 {
        let cluster = &self.partitions[CLUSTER].size;
        match policy {
            FairPolicy::Drf => self.measure.share(amount, cluster),
            FairPolicy::Fair | FairPolicy::Fifo => {
                amount.memory as f64 / cluster.memory.max(1) as f64
            }
        }
    }
}
