//! Which queue may grow at a sibling's cost, and which is over its share.

use heddle_model::Resources;

use super::{Snapshot, TargetShare};
use crate::cluster::Cluster;
use crate::containers::ContainerKey;
use crate::measure::scale;
use crate::nodes::PartitionId;
use crate::placement::admission::Outlook;
use crate::policy::{Candidate, Spared};
use crate::preemption::Rule;
use crate::queues::Queue;

pub(in crate::policy::capacity) const DEAD_ZONE: Rule = Rule {
    code: "preemption_dead_zone",
    text: "the queues that hold the resources are only a little over their guarantees, and preemption ignores that much",
};

/// As in Hadoop, the dead zone goes by what the leaf holds, marked or not.
pub(in crate::policy::capacity) fn shield(
    cluster: &Cluster,
    leaf: &Queue,
    id: PartitionId,
) -> Spared {
    let (guarantee, zone) = (cluster.guarantee(leaf, id), &cluster.settings.preemption.dead_zone);
    let edge = guarantee + &scale(guarantee, zone.value);
    let is_near = cluster.measure.fits(&cluster.tally(leaf, id).allocated(), &edge);
    Rule::exemption_of(leaf).or_else(|| is_near.then(|| DEAD_ZONE.set_by(&zone.origin)))
}

impl Snapshot {
    pub(super) fn share<'a>(
        &'a self,
        cluster: &Cluster,
        target: TargetShare,
        queue: &'a Queue,
    ) -> &'a Resources {
        match target {
            TargetShare::Ideal => &self.ideals[queue.key].plain,
            TargetShare::Balanced => &self.ideals[queue.key].balanced,
            TargetShare::Guarantee => cluster.guarantee(queue, self.partition),
        }
    }

    /// The ideal of a leaf above its guarantee is only what it may keep. A queue also stays within
    /// its balanced ideal, or balancing would take back what it gains.
    pub(super) fn is_within(
        &self,
        cluster: &Cluster,
        target: TargetShare,
        queue: &Queue,
        more: &Resources,
    ) -> bool {
        let grown = &cluster.tally(queue, self.partition).planned() + more;
        let is_within = |target| cluster.measure.fits(&grown, self.share(cluster, target, queue));
        let bound = if queue.is_leaf { TargetShare::Guarantee } else { TargetShare::Balanced };
        is_within(target) && (target != TargetShare::Ideal || is_within(bound))
    }

    /// Whether a queue is over by any amount, so the container that is taken may straddle the line.
    pub(super) fn is_beyond(
        &self,
        cluster: &Cluster,
        target: TargetShare,
        queue: &Queue,
        taken: &[ContainerKey],
    ) -> bool {
        let planned = Outlook::Planned { taken }.of_queue(cluster, queue, self.partition);
        let is_beyond = |target| {
            let line = self
                .share(cluster, target, queue)
                .max_each(cluster.guarantee(queue, self.partition));
            !cluster.measure.fits(&planned, &line)
        };
        is_beyond(target) && (target != TargetShare::Ideal || is_beyond(TargetShare::Balanced))
    }

    pub(super) fn may_take_from_queue(
        &self,
        cluster: &Cluster,
        target: TargetShare,
        victim: &Candidate,
    ) -> Result<(), Spared> {
        let (id, leaf) = (self.partition, cluster.leaf(victim.app));
        if !victim.losing_queues(cluster).all(|q| self.is_beyond(cluster, target, q, victim.taken))
        {
            return Err(None);
        }
        if let Some(shield) = shield(cluster, leaf, id) {
            return Err(Some(shield));
        }
        if !victim.container.is_master {
            return Ok(());
        }
        // AMs go only while they have more than their share of the guarantee.
        let fraction = &leaf.settings_in(cluster.label(id)).am_fraction;
        let protected = scale(cluster.guarantee(leaf, PartitionId::DEFAULT), fraction.value);
        let apps = cluster.apps_in(leaf).filter(|app| app.master.partition == id);
        // An AM's container is the first of its application.
        let mut going =
            Vec::from_iter(apps.filter_map(|app| cluster.plans.marked_of(app.key).next()));
        going.extend(victim.taken);
        let going =
            cluster.containers.sum(&going, |c| c.is_master && cluster.apps[c.app].leaf == leaf.key);
        if cluster.measure.fits(&(&cluster.account(leaf, id).used_by_masters - &going), &protected)
        {
            return Err(Some(Rule::MASTERS.set_by(&fraction.origin)));
        }
        Ok(())
    }
}
