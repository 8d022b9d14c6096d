//! Capacity, between queues: who may grow and who is over, judged where their paths part.

use heddle_model::Resources;

use super::Hindrance;
use super::rules::{Candidate, Spared, Survey};
use crate::Scheduler;
use crate::admission::{Outlook, Taken};
use crate::measure::scale;
use crate::state::{Due, PartitionId, Queue, QueueKey};

impl Scheduler {
    pub(crate) fn due<'a>(&'a self, survey: &'a Survey, due: Due, key: QueueKey) -> &'a Resources {
        match due {
            Due::Ideal => &survey.ideals[key].plain,
            Due::Balanced => &survey.ideals[key].balanced,
            Due::Guarantee => self.guarantee(&self.queues[key], survey.partition),
        }
    }

    /// The ideal of a leaf above its guarantee is only what it may keep. A queue also stays within
    /// its balanced ideal, or balancing would take back what it gains.
    pub(super) fn is_within_due(
        &self,
        survey: &Survey,
        due: Due,
        key: QueueKey,
        more: &Resources,
    ) -> bool {
        let queue = &self.queues[key];
        let grown = &queue.accounts[survey.partition].tally.planned() + more;
        let is_within = |due| self.measure.fits(&grown, self.due(survey, due, key));
        is_within(due)
            && (due != Due::Ideal
                || is_within(if queue.is_leaf { Due::Guarantee } else { Due::Balanced }))
    }

    /// Over by any amount, so the container that is taken may straddle the line.
    pub(super) fn is_over_due(
        &self,
        survey: &Survey,
        due: Due,
        key: QueueKey,
        taken: &[Taken],
    ) -> bool {
        let planned =
            self.usage_of(&self.queues[key], survey.partition, Outlook::Planned { taken });
        let line = self.due(survey, due, key).max_each(self.due(survey, Due::Guarantee, key));
        !self.measure.fits(&planned, &line)
            && (due != Due::Ideal || self.is_over_due(survey, Due::Balanced, key, taken))
    }

    /// As in Hadoop, this goes by what the leaf holds, marked or not.
    pub(super) fn dead_zone(&self, survey: &Survey, leaf: &Queue) -> Option<Hindrance> {
        let (account, zone) =
            (&leaf.accounts[survey.partition], &self.settings.preemption.dead_zone);
        let edge = self.guarantee(leaf, survey.partition)
            + &scale(self.guarantee(leaf, survey.partition), zone.value);
        self.measure
            .fits(&account.tally.allocated(), &edge)
            .then(|| Hindrance::DeadZone(zone.origin.clone()))
    }

    pub(super) fn may_take_from_queue(
        &self,
        survey: &Survey,
        victim: &Candidate<'_>,
    ) -> Result<(), Spared> {
        let leaf = &self.queues[victim.app.leaf];
        if let Some(shield) = self.shield(survey, leaf) {
            return Err(Some(shield));
        }
        if !victim.container.is_master {
            return Ok(());
        }
        // AMs go only while they have more than their share of the guarantee.
        let fraction = &leaf.settings_in(&self.partitions[survey.partition].label).am_fraction;
        let protected = scale(self.guarantee(leaf, PartitionId::DEFAULT), fraction.value);
        let apps =
            leaf.apps.values().filter(|&&app| self.apps[app].master_partition == survey.partition);
        let marked = apps.flat_map(|&app| {
            self.apps[app].marked.first().map(|&number| self.victim((app, number)))
        });
        let taken =
            victim.taken.iter().filter(|taken| taken.is_master && taken.leaf == victim.app.leaf);
        let going = marked
            .filter(|first| first.is_master)
            .map(|c| &c.size)
            .chain(taken.map(|t| &t.size))
            .sum();
        match self
            .measure
            .fits(&(&leaf.accounts[survey.partition].used_by_masters - &going), &protected)
        {
            true => Err(Some(Hindrance::Masters(fraction.origin.clone()))),
            false => Ok(()),
        }
    }

    /// A leaf has only a fraction of its excess marked at once, in the hope that the rest will end
    /// by itself.
    pub(super) fn has_marked_its_debt(&self, survey: &Survey, due: Due, key: QueueKey) -> bool {
        let (tally, total) = (
            &self.queues[key].accounts[survey.partition].tally,
            &self.partitions[survey.partition].size,
        );
        let excess = (&tally.allocated() - self.due(survey, due, key)).at_least_zero();
        let debt = scale(&excess, self.settings.preemption.termination_factor);
        !tally.marked.is_zero()
            && self.measure.share(&tally.marked, total) >= self.measure.share(&debt, total)
    }
}
